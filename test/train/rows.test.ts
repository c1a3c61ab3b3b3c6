import { availableParallelism } from "node:os";
import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { Thread } from "../../src/host/threads.ts";
import { printWasm, wasmTarget } from "../../src/kernel/wasm.ts";
import { createJob } from "../../src/train/graph/job.ts";
import { lowerJob } from "../../src/train/kernels/lower.ts";
import { Machine } from "../../src/train/machine.ts";
import { events } from "../../src/train/network-graph.ts";
import { cutsOf } from "../../src/train/pieces.ts";
import { Shipment } from "../../src/train/replica.ts";
import { adam, batchNorm, dense, dropout, Network, sequence, Trainer } from "../../src/train.ts";
import { around, cloud, cloudNetwork, shifts } from "./clouds.ts";
import { expectGradientsToMatch, largestGap, minimizeMixture } from "./support.ts";

const lexically = (left, right) => left.map((key, at) => Math.sign(key - right[at]) || 0).find(Boolean) ?? 0;
const orderOf = (keys) => [...keys.keys()].sort((left, right) => lexically(keys[left], keys[right]));

function eachEvent({ values, counts }, work) {
  let first = 0;
  return counts.points.flatMap((count) => {
    const rows = (array, width) =>
      Array.from({ length: count }, (_, row) => [
        ...array.slice((first + row) * width, (first + row + 1) * width),
      ]);
    const result = work(rows(values.x, 3), rows(values.cell, 2));
    first += count;
    return result.flat(3);
  });
}

const sumOf = (rows) => [0, 1, 2].map((at) => rows.reduce((sum, row) => sum + row[at], 0));

test("ranks agree with a stable comparison sort, for every size of digit", async () => {
  const net = new Network("ranks");
  net.output("ranks", net.rankOf(net.rowInput("keys", [2], net.rows("points"))));
  const trainer = new Trainer(net, { engine: "wasm" });
  const numbers = [
    fc.integer({ min: -3, max: 3 }),
    fc.integer().map(Math.fround),
    fc.float({ noNaN: true, noDefaultInfinity: true }),
  ];
  for (const number of numbers) {
    const key = fc.tuple(fc.constantFrom(-1, -0, 0, 2 ** 40), number);
    const lists = [0, 1, 20, 100, 300, 1600].map((numRuns) => fc.sample(key, { seed: 1, numRuns }));
    const counts = { points: lists.map(({ length }) => length) };
    const { ranks } = await trainer.predict({
      events: lists.length,
      values: { keys: lists.flat(2) },
      counts,
    });
    expect([...ranks]).toEqual(lists.map(orderOf).flatMap((order) => orderOf(order.map((row) => [row]))));
  }
});

test("in float64, ranks tell apart keys that float32 cannot", async () => {
  const net = new Network("close ranks");
  const x = net.rowInput("x", [1], net.rows("points"));
  const ranks = net.rankOf(net.affine(x, 2 ** -40, -1));
  net.minimize(net.multiply(net.multiply(ranks, net.reshape(x, [])), net.parameter("gain", [], 1)));
  const batch = { events: 1, values: { x: [3, -2, 5, 1] }, counts: { points: [4] } };
  expect((await new Trainer(net).gradients(batch)).objective).toBe((3 * 2 + 5 * 3 + 1) / 4);
});

test("operations on rows equal their definitions, with empty events and batches", async () => {
  const { net, points, x, cell } = cloudNetwork();
  const rank = net.rankOf(cell);
  const cells = net.groupRows("cells", cell);
  const bins = net.binRows("bins", rank, 4);
  const found = net.findRows(around(net, cell), cell);
  const [total] = net.hostStep("total", [x], [{ shape: [] }], ([given], [sum]) => {
    sum[0] = given.reduce((left, right) => left + right, 0);
  });
  const distinct = (keys) =>
    orderOf(keys)
      .map((row) => keys[row])
      .filter((key, at, all) => at === 0 || lexically(key, all[at - 1]));
  const finds = (keys) =>
    keys.map(([a, b]) => shifts.map(([u, v]) => keys.findIndex((key) => !lexically(key, [a + u, b + v]))));
  const cases = {
    position: [net.positionOf(points), (rows) => [...rows.keys()]],
    count: [net.countOf(cells.rows), (_, keys) => [distinct(keys).length]],
    rank: [rank, (_, keys) => keys.map((_key, row) => orderOf(keys).indexOf(row))],
    ranks: [
      net.rankOf(net.reshape(x, [3, 1])),
      (rows) => rows.map((row) => row.map((value, at) => rows.filter((other) => other[at] < value).length)),
    ],
    found: [found, (_, keys) => finds(keys)],
    gathered: [
      net.gatherRows(x, found),
      (rows, keys) => finds(keys).map((three) => three.map((row) => rows[row] ?? [0, 0, 0])),
    ],
    largest: [
      net.scatterRows("maximum", x, found, points),
      (rows, keys) =>
        rows.map((_, row) => {
          const index = finds(keys).flat();
          const pointing = rows.flat().filter((_value, at) => index[at] === row);
          return pointing.length > 0 ? Math.max(...pointing) : 0;
        }),
    ],
    pooled: [
      net.segment("sum", x, cells.link),
      (rows, keys) => distinct(keys).map((key) => sumOf(rows.filter((_, row) => !lexically(keys[row], key)))),
    ],
    members: [bins.members, (_, keys) => [...orderOf(keys), ...new Array(-keys.length & 3).fill(-1)]],
    unbinned: [
      net.scatterRows("mean", net.gatherRows(x, bins.members), bins.members, points),
      (rows) => rows,
    ],
    total: [total, (rows) => [sumOf(rows).reduce((left, right) => left + right)]],
  };
  for (const [name, [node]] of Object.entries(cases)) net.output(name, node);
  const trainer = new Trainer(net, { engine: "wasm" });
  for (const counts of [[5, 0, 17, 1], [0, 0], [35]]) {
    const data = cloud(counts);
    const outputs = await trainer.predict(data);
    for (const [name, [, reference]] of Object.entries(cases))
      expect(largestGap(outputs[name], eachEvent(data, reference)), name).toBeLessThan(1e-5);
  }
});

/** A small U-Net on cells, attention-like mixing in bins, and slots. */
function deepNetwork(width) {
  const { net, points, x, cell } = cloudNetwork();
  const fine = net.chain(x, dense(width, { activation: "tanh" }));
  const cells = net.groupRows("cells", cell);
  const keys = net.segment("maximum", cell, cells.link);
  const near = net.gatherRows(
    net.segment("maximum", fine, cells.link),
    net.findRows(around(net, keys), keys),
  );
  const coarse = net.chain(
    net.reshape(near, [3 * width]),
    dense(width, { bias: false }),
    batchNorm(),
    dropout(0.2),
  );
  const mixed = net.add(fine, net.take(coarse, cells.link));
  const { members } = net.binRows("bins", net.rankOf(net.slice(x, 0, 0, 1)), 4);
  const binned = net.gatherRows(mixed, members);
  const spread = net.scatterRows("sum", net.attention(binned, binned, binned, 1 / width), members, points);
  const slots = net.rows("slots", { count: 2 });
  const learned = net.parameter("queries", [2, width], (random) => random.normal());
  const own = net.scatterRows("sum", learned, net.constant([0, 1]), slots);
  minimizeMixture(
    net,
    net.multiply(own, net.take(net.segment("mean", spread, net.eventOf(points)), net.eventOf(slots))),
  );
  return net;
}

test("gradients pass through derived rows and indices", async () => {
  await expectGradientsToMatch(deepNetwork(3), cloud([9, 0, 14]));
});

test.each([
  [1, 2],
  [5, 19],
])(
  "products with an event's %i by %i matrix equal those with copies, and have gradients",
  async (height, width) => {
    const { net, points, x } = cloudNetwork();
    const [left, right] = [height, width].map((units) => net.chain(x, dense(units, { activation: "tanh" })));
    const link = net.eventOf(points);
    const copied = net.segment("sum", net.multiply(net.reshape(left, [height, 1]), right), link);
    const product = net.matMulByEvent(left, net.outerSum(left, right));
    net.output("product", product);
    net.output("copied", net.matMul(left, net.take(copied, link)));
    minimizeMixture(net, net.affine(product, 0.01));
    const batch = cloud([3, 0, 140, 1]);
    const outputs = await new Trainer(net, { engine: "wasm" }).predict(batch);
    expect(largestGap(outputs.product, outputs.copied)).toBeLessThan(1e-3);
    await expectGradientsToMatch(net, batch);
  },
);

test("more layers of a kind, and room for more rows, need no more code", () => {
  const kernelOf = (layers, room) => {
    const { net, points, x } = cloudNetwork();
    const stack = Array.from({ length: layers }, () =>
      sequence(dense(8, { activation: "gelu" }), dropout(0.1)),
    );
    minimizeMixture(net, net.chain(x, ...stack));
    const capacities = new Map([
      [events, room],
      [points, 10 * room],
    ]);
    const request = { element: "f32", capacities, optimizer: adam() };
    return lowerJob(net, createJob(net, "training", []), request, wasmTarget).kernel;
  };
  expect(kernelOf(9, 4).functions.length).toBe(kernelOf(4, 4).functions.length);
  expect(printWasm(kernelOf(4, 900), false)).toEqual(printWasm(kernelOf(4, 4), false));
});

test("pieces of a batch give the loss and gradients of the whole", async () => {
  const net = deepNetwork(16);
  const [job, shipment] = [
    createJob(net, "training", []),
    new Shipment(net, cloud([9000, 0, 7000, 5, 3000])),
  ];
  const weights = new Trainer(net).weights();
  const whole = await Machine.probe(net, job, shipment, weights, "f64");
  const cut = await Machine.start(net, job, shipment, { element: "f64", engine: "wasm", threads: 1 });
  cut.load(weights);
  cut.run(shipment);
  expect(cutsOf(cut.plan, shipment).length).toBeGreaterThan(2);
  const [found, expected] = [cut, whole].map((machine) => [
    machine.number(0),
    ...net.variables.flatMap((variable) => [...machine.read("changes", variable)]),
  ]);
  expect(largestGap(found, expected)).toBeLessThan(1e-10);
});

test("the number of threads changes no bit", async () => {
  const batches = [cloud([9000, 0, 7000, 5, 3000]), cloud([4]), cloud([8000, 8000])];
  const starts = vi.spyOn(Thread.prototype, "start");
  const results = [];
  for (const threads of [1, 2, undefined]) {
    const trainer = new Trainer(deepNetwork(16), { engine: "wasm", threads });
    for (const batch of batches) await trainer.step(batch);
    results.push(trainer.weights());
    trainer.close();
    expect(starts.mock.calls.length > 0).toBe(threads !== 1 && availableParallelism() > 1);
  }
  for (const result of results.slice(1)) expect(result).toEqual(results[0]);
});

test("a prediction needs counts only of the rows that it reads, and sees new weights", async () => {
  const { net } = cloudNetwork();
  const factor = net.parameter("factor", [], 1);
  net.output("y", net.multiply(factor, net.segment("sum", net.scalar(1), net.eventOf(net.rows("jets")))));
  const trainer = new Trainer(net, { engine: "wasm" });
  const data = { events: 2, values: {}, counts: { jets: [3, 0] } };
  expect([...(await trainer.predict(data)).y]).toEqual([3, 0]);
  trainer.write(factor, [2]);
  expect([...(await trainer.predict(data)).y]).toEqual([6, 0]);
  await expect(trainer.predict({ ...data, counts: {} })).rejects.toThrow(/counts.jets/);
});

test("equal keys are sorted once, and other keys again", () => {
  const { net, x } = cloudNetwork();
  const sorted = (factor) => net.rankOf(net.affine(net.slice(x, 0, 0, 1), factor));
  expect(sorted(2)).toBe(sorted(2));
  expect(sorted(2)).not.toBe(sorted(-2));
});

describe("refusals", () => {
  test("an index outside its event names the event", async () => {
    const { net, points, x } = cloudNetwork();
    net.output("y", net.gatherRows(x, net.affine(net.positionOf(points), 1, 1)));
    await expect(new Trainer(net, { engine: "wasm" }).predict(cloud([0, 3]))).rejects.toThrow(
      /event 1 of a batch.*points to 3, and the event has 3 points/s,
    );
  });

  test("a value that is not finite is named before a host step sees it", async () => {
    const { net, x } = cloudNetwork();
    net.minimize(net.gatherRows(net.chain(x, dense(1)), x));
    const batch = cloud([2]);
    batch.values.x[4] = Number.NaN;
    await expect(new Trainer(net, { engine: "wasm" }).step(batch)).rejects.toThrow(/"x", row 1.*element 1/);
  });

  test("batches cannot feed derived rows", () => {
    const { net, cell } = cloudNetwork();
    expect(() => net.rowInput("z", [], net.groupRows("cells", cell).rows)).toThrow(/which the network makes/);
  });
});
