import { expect, test } from "vitest";
import { Random } from "../../src/index.ts";
import { adam, gatherProduct, Network, Trainer } from "../../src/train.ts";

const taps = 3;

/** The same network with the sparse product, or with a gather and a dense one. */
function trainerOf(isSparse: boolean, [inputs, outputs]: number[], threads = 1) {
  const net = new Network("sparse");
  const [sources, readers] = [net.rows("sources"), net.rows("readers")];
  const gain = net.parameter("gain", [inputs], (random) => random.normal());
  const value = net.multiply(net.rowInput("x", [inputs], sources), gain);
  const index = net.rowInput("index", [taps], readers);
  const weights = net.parameter("weights", [taps, inputs, outputs], (random) => random.normal());
  const result = isSparse
    ? gatherProduct(net, value, index, weights)
    : net.matMul(
        net.reshape(net.gatherRows(value, index), [taps * inputs]),
        net.reshape(weights, [taps * inputs, outputs]),
      );
  net.minimize(net.apply("sin", result));
  // With a large epsilon, a step follows the gradient's size too.
  return new Trainer(net, { engine: "wasm", threads, optimizer: adam({ learningRate: 1, epsilon: 1 }) });
}

function drawBatch(inputs: number, counts: { sources: number[]; readers: number[] }) {
  const random = new Random(1);
  const x = counts.sources.flatMap((count) => Array.from({ length: count * inputs }, () => random.normal()));
  const index = counts.readers.flatMap((count, event) =>
    Array.from({ length: count * taps }, () => Math.max(-1, random.integer(-3, counts.sources[event] - 1))),
  );
  return { events: counts.sources.length, values: { x, index }, counts };
}

const closeTo = (arrays, digits: number) =>
  Object.fromEntries(
    Object.entries(arrays).map(([name, values]) => [
      name,
      [...values].map((value) => expect.closeTo(value, digits)),
    ]),
  );
const plain = (arrays) =>
  Object.fromEntries(Object.entries(arrays).map(([name, values]) => [name, [...values]]));

test.each([[[13, 19]], [[1, 5]], [[5, 1]]])(
  "channels %j give what a gather and a product do",
  async (sizes) => {
    const batch = drawBatch(sizes[0], { sources: [9, 0, 4, 2], readers: [150, 2, 0, 7] });
    const [sparse, dense] = [
      await trainerOf(true, sizes).gradients(batch),
      await trainerOf(false, sizes).gradients(batch),
    ];
    expect(sparse.objective).toBeCloseTo(dense.objective, 12);
    expect(plain(sparse.gradients)).toEqual(closeTo(dense.gradients, 12));
  },
);

test("threads add up their shares of the weights' gradient", async () => {
  const batch = drawBatch(4, { sources: [50, 50, 50, 50], readers: [8000, 8000, 8000, 8000] });
  const [shared, single] = [trainerOf(true, [4, 4], 2), trainerOf(false, [4, 4])];
  for (const trainer of [shared, single]) await trainer.step(batch);
  expect(plain(shared.weights())).toEqual(closeTo(single.weights(), 4));
  shared.close();
});
