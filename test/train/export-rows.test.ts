import { env, InferenceSession, Tensor } from "onnxruntime-web";
import { describe, expect, test } from "vitest";
import { evaluateModel } from "../../src/model/evaluate.ts";
import { attend, batchNorm, dense, gatherProduct, layerNorm, rmsNorm, Trainer } from "../../src/train.ts";
import { around, cloud, cloudNetwork } from "./clouds.ts";
import { graphNetwork, largestGap, normals, randomGraphs } from "./support.ts";

env.wasm.numThreads = 1;

const drawn = (random) => random.normal();

function attentionsOf({ net, points, cell }, features, slots) {
  const own = net.scatterRows(
    "sum",
    net.parameter("slots", [5, 2, 2], drawn),
    net.constant([0, 1, 2, 3, 4]),
    slots,
  );
  const heads = net.reshape(features, [2, 2]);
  const ranksOf = (value, shape) => net.rankOf(net.reshape(value, [...shape, 1]));
  const [byHead, shared] = [ranksOf(heads, [2, 2]), ranksOf(cell, [2, 1])];
  const side = net.reshape(net.slice(cell, 0, 0, 1), []);
  return {
    self: attend(net, heads, heads, heads),
    cross: attend(net, own, heads, heads),
    learned: attend(net, net.parameter("query", [2, 2], drawn), heads, heads),
    blocks: attend(net, heads, heads, heads, { blocks: { size: 3, queryRanks: byHead, keyRanks: shared } }),
    crossBlocks: attend(net, own, heads, heads, {
      blocks: { size: 3, queryRanks: ranksOf(own, [2, 2]), keyRanks: byHead },
    }),
    groups: attend(net, own, heads, heads, { groups: { queries: net.positionOf(slots), keys: side } }),
    halves: attend(net, heads, heads, heads, { groups: { queries: side, keys: net.positionOf(points) } }),
  };
}

/** An output for each operation on rows. Those that make rows are left out unless `makesRows`. */
function everyOperation(makesRows) {
  const parts = cloudNetwork();
  const { net, points, x, cell } = parts;
  const features = net.chain(
    x,
    dense(4),
    layerNorm(),
    batchNorm(),
    dense(4, { activation: "gelu" }),
    rmsNorm(),
  );
  const found = net.findRows(around(net, cell), cell);
  const rank = net.rankOf(cell);
  const event = net.eventOf(points);
  const outputs = {
    features,
    found,
    rank,
    count: net.countOf(points),
    gathered: net.gatherRows(features, found),
    convolved: gatherProduct(net, features, found, net.parameter("taps", [3, 4, 2], drawn)),
    largest: net.scatterRows("maximum", x, found, points),
    mean: net.scatterRows("mean", x, found, points),
    pooled: net.segment("maximum", x, event),
    joined: net.concat([net.take(net.segment("mean", x, event), event), net.constant([1, 2])], 0),
    product: net.matMulByEvent(x, net.outerSum(x, features)),
  };
  for (const [name, { output, logSumExp }] of Object.entries(
    attentionsOf(parts, features, net.rows("slots", { count: 5 })),
  ))
    Object.assign(outputs, { [name]: output, [`${name}Total`]: net.clip(logSumExp, -99, Infinity) });
  if (makesRows) {
    const cells = net.groupRows("cells", cell);
    const { members } = net.binRows("bins", rank, 4);
    const perCell = net.segment("mean", features, cells.link);
    Object.assign(outputs, { members, perCell, back: net.take(perCell, cells.link) });
    Object.assign(outputs, { overCells: net.segment("sum", perCell, net.eventOf(cells.rows)) });
  }
  for (const [name, node] of Object.entries(outputs)) net.output(name, node);
  const trainer = new Trainer(net, { engine: "wasm" });
  const nudged = Object.entries(trainer.weights()).map(([name, values], at) => [
    name,
    normals(values.length, at).map((nudge, element) => values[element] + 0.1 * nudge),
  ]);
  trainer.load(Object.fromEntries(nudged));
  return { net, points, trainer };
}

const floats = (values, ...shape) => new Tensor("float32", Float32Array.from(values), shape);
const indices = (values) => new Tensor("int64", BigInt64Array.from(values, BigInt), [values.length]);

describe("ONNX Runtime", () => {
  test("gives what predict does, for any number of rows", async () => {
    const { trainer } = everyOperation(true);
    const session = await InferenceSession.create(await trainer.onnx());
    for (const count of [23, 12, 1, 0]) {
      const data = cloud([count], count);
      const theirs = await session.run({
        x: floats(data.values.x, count, 3),
        cell: floats(data.values.cell, count, 2),
      });
      for (const [name, ours] of Object.entries(await trainer.predict(data)))
        expect(largestGap(theirs[name].data, ours), `${name} of ${count}`).toBeLessThan(2e-4);
    }
  });

  test("ignores padding, wherever it lies and whatever it holds, and gives zeros there", async () => {
    const { net, source, destination, x } = graphNetwork(2);
    net.output("y", net.segment("maximum", net.chain(net.take(x, source), dense(1)), destination));
    const trainer = new Trainer(net, { engine: "wasm" });
    const data = randomGraphs(1, 2, 4);
    const { x: given, source: starts, destination: ends } = data.values;
    const maskOf = ([count]) => floats([0, ...new Array(count).fill(1), 0], count + 2);
    const shifted = (link) => indices([99, ...link.map((row) => row + 1), -7]);
    const session = await InferenceSession.create(await trainer.onnx({ padded: true }));
    const { y } = await session.run({
      x: floats([Number.NaN, 9, ...given, 9, Infinity], data.counts.nodes[0] + 2, 2),
      source: shifted(starts),
      destination: shifted(ends),
      nodes_mask: maskOf(data.counts.nodes),
      edges_mask: maskOf(data.counts.edges),
    });
    expect(starts.length).toBeGreaterThan(2);
    expect(largestGap(y.data, [0, ...(await trainer.predict(data)).y, 0])).toBeLessThan(1e-6);
  });
});

test("a Model of fixed size gives what predict does, whatever its absent rows hold", async () => {
  const { net, points, trainer } = everyOperation(false);
  const model = trainer.model({ sizes: { points: 8 } });
  for (const count of [8, 5, 0]) {
    const data = cloud([count]);
    const padded = (values, width) => [...values, ...normals((8 - count) * width).map(Math.round)];
    const given = { x: padded(data.values.x, 3), cell: padded(data.values.cell, 2), points: [count] };
    const fixed = evaluateModel(
      model,
      model.inputs.map(({ name }) => given[name]),
    );
    const ours = await trainer.predict(data);
    for (const [at, { name, node }] of net.outputs.entries()) {
      const present = net.rowsOf(node) === points ? fixed[at].slice(0, ours[name].length) : fixed[at];
      expect(largestGap(present, ours[name]), `${name} of ${count}`).toBeLessThan(2e-4);
    }
  }
});

test("what a form cannot hold is refused, with a way out", async () => {
  const grouped = cloudNetwork();
  grouped.net.output("y", grouped.net.countOf(grouped.net.groupRows("cells", grouped.cell).rows));
  expect(() => new Trainer(grouped.net).model({ sizes: { points: 4 } })).toThrow(/these cells.*onnx\(\)/s);
  const { net, x } = cloudNetwork();
  net.output("y", net.hostStep("fit", [x], [{ shape: [] }], () => {})[0]);
  expect(() => new Trainer(net).model({ sizes: { points: 4 } })).toThrow(/host step "fit"/);
  await expect(new Trainer(net).onnx()).rejects.toThrow(/host step "fit"/);
});
