import fc from "fast-check";
import { expect, test } from "vitest";
import { concatenated, extremesOf, groupBy, inChunks } from "../../src/tensor/lists.ts";
import { halfValue, modulo } from "../../src/tensor/reals.ts";

test("chunks keep every item in order, and each but the last has just reached the size", () => {
  const total = (sizes) => sizes.reduce((sum, size) => sum + size, 0);
  fc.assert(
    fc.property(fc.array(fc.nat(9)), fc.integer({ min: 1, max: 20 }), (items, size) => {
      const chunks = [...inChunks(items, size, (item) => item)];
      expect(chunks.flat()).toEqual(items);
      for (const chunk of chunks) expect(total(chunk.slice(0, -1))).toBeLessThan(size);
      for (const chunk of chunks.slice(0, -1)) expect(total(chunk)).toBeGreaterThanOrEqual(size);
    }),
    { seed: 1 },
  );
});

test("groups come in the order of their first items", () => {
  expect([...groupBy([-1, 3, 2, 5], (item) => modulo(item, 3))]).toEqual([
    [2, [-1, 2, 5]],
    [0, [3]],
  ]);
});

test("long lists are joined and searched", () => {
  const all = concatenated(Float64Array, [new Float32Array(500_000), [-2, 7]]);
  expect([all.length, ...extremesOf(all)]).toEqual([500_002, -2, 7]);
});

test("float16 has its subnormals and infinities", () => {
  expect([0x3c00, 0xc000, 0x7bff, 0x0001, 0xfc00, 0x7e00].map(halfValue)).toEqual([
    1,
    -2,
    65504,
    2 ** -24,
    -Infinity,
    Number.NaN,
  ]);
});
