import { expect, test } from "vitest";
import { wasmTarget } from "../../src/kernel/wasm.ts";
import { createJob } from "../../src/train/graph/job.ts";
import { lowerJob } from "../../src/train/kernels/lower.ts";
import { events } from "../../src/train/network-graph.ts";
import { batchNorm, dense, dropout, layerNorm, Network, selectEvents, Trainer } from "../../src/train.ts";
import { expectGradientsToMatch, largestGap, minimizeMixture, normals } from "./support.ts";

/** Wide enough that a block has few rows. Links, sums over rows and noise all lie between its row-wise steps. */
function wideNetwork(...extra) {
  const net = new Network("wide", { seed: 1 });
  const hits = net.rows("hits");
  const hidden = net.chain(
    net.rowInput("x", [3], hits),
    dense(515, { activation: "tanh" }),
    layerNorm(),
    dense(5),
    ...extra,
  );
  const partner = net.take(hidden, net.link("partner", hits, hits));
  const highest = net.take(net.segment("maximum", hidden, net.eventOf(hits)), net.eventOf(hits));
  const result = net.chain(net.add(net.multiply(hidden, partner), highest), dense(515), dense(2));
  net.output("y", result);
  minimizeMixture(net, result);
  return { net, hits };
}

const counts = [70, 0, 61, 90];
const batch = {
  events: counts.length,
  counts: { hits: counts },
  values: { x: normals(221 * 3), partner: counts.flatMap((count) => [...new Array(count).keys()].reverse()) },
};

test("a batch of several blocks gives what its events give alone", async () => {
  const { net } = wideNetwork();
  const trainer = new Trainer(net, { engine: "wasm" });
  const [{ y }, alone] = [await trainer.predict(batch), []];
  for (const event of counts.keys())
    alone.push(...(await trainer.predict(selectEvents(batch, [event], net))).y);
  expect(largestGap(y, alone)).toBe(0);
});

test("gradients add up over blocks", async () => {
  await expectGradientsToMatch(
    wideNetwork(dropout(0.2), (net, x) => net.apply("sin", x), batchNorm({ center: false })).net,
    batch,
  );
});

test("wide layers in between take no memory for each row", () => {
  const { net, hits } = wideNetwork();
  const job = createJob(net, "evaluation", [net.outputs[0].node]);
  const capacities = new Map([
    [events, 1],
    [hits, 100_000],
  ]);
  const { kernel } = lowerJob(net, job, { element: "f32", capacities }, wasmTarget);
  expect(kernel.memoryBytes / 100_000).toBeLessThan(200);
});
