import { describe, expect, test } from "vitest";
import { Random } from "../../src/tensor/random.ts";
import { attend, attention, Network, rowAttention, Trainer } from "../../src/train.ts";
import { expectGradientsToMatch, largestGap, minimizeMixture, normals } from "./support.ts";

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const upTo = (length) => [...new Array(length).keys()];

/** Counts on both sides of every tile's edge, and events that lack queries, keys or both. */
const counts = { slots: [3, 0, 37, 5, 0, 1, 16], hits: [1, 4, 150, 0, 0, 9, 64] };

function caseOf({ heads, size, valueSize, tables = 1, blockSize, rankHeads = heads, hasGroups, spread = 1 }) {
  const net = new Network("attend", { seed: 2 });
  const random = new Random(4);
  const values = {};
  const input = (name, rows, shape, draw) => {
    values[name] = Float32Array.from(
      { length: sum(counts[rows.name]) * shape.reduce((a, b) => a * b, 1) },
      draw,
    );
    return net.rowInput(name, shape, rows);
  };
  const learned = (name, rows, width, factor = 1) =>
    net.multiply(
      input(name, rows, [heads, width], () => factor * random.normal()),
      net.parameter(`${name} gain`, [heads, width], 1),
    );
  const [slots, hits] = [net.rows("slots"), net.rows("hits")];
  const data = [learned("q", slots, size, spread), learned("k", hits, size), learned("v", hits, valueSize)];
  const ranks = (name, rows) => net.rankOf(input(name, rows, [tables, rankHeads, 1], () => random.normal()));
  const { output, logSumExp } = attend(net, ...data, {
    blocks: blockSize && { size: blockSize, queryRanks: ranks("qs", slots), keyRanks: ranks("ks", hits) },
    groups: hasGroups && {
      queries: input("qs", slots, [], () => random.integer(-1, 3)),
      keys: input("ks", hits, [], () => 2 * random.integer(-1, 1)),
    },
  });
  net.output("output", output);
  net.output("logSumExp", logSumExp);
  minimizeMixture(net, output);
  minimizeMixture(net, net.clip(logSumExp, -100, 100));
  return { net, batch: { events: counts.slots.length, counts, values } };
}

/** The definition, one query at a time. */
function denseAttention({ q, k, v, qs, ks }, options) {
  const { heads, size, valueSize, tables = 1, blockSize, rankHeads = heads, hasGroups } = options;
  const [output, logSumExp] = [[], []];
  counts.slots.forEach((_, event) => {
    const [queries, keys] = [counts.slots, counts.hits].map((each) =>
      upTo(each[event]).map((row) => row + sum(each.slice(0, event))),
    );
    const partOf = (sorts, rows, row, table, head) => {
      if (!blockSize) return hasGroups ? sorts[row] : 0;
      const sortOf = (each) => sorts[(each * tables + table) * rankHeads + (head % rankHeads)];
      return Math.floor(rows.filter((other) => sortOf(other) < sortOf(row)).length / blockSize);
    };
    const parts = upTo(tables * heads).map((at) => [Math.floor(at / heads), at % heads]);
    const keyParts = parts.map((part) => keys.map((key) => partOf(ks, keys, key, ...part)));
    for (const query of queries)
      parts.forEach(([table, head], at) => {
        const own = partOf(qs, queries, query, table, head);
        const seen = keys.filter((_, place) => keyParts[at][place] === own);
        const scores = seen.map(
          (key) =>
            sum(
              upTo(size).map(
                (d) => q[(query * heads + head) * size + d] * k[(key * heads + head) * size + d],
              ),
            ) / Math.sqrt(size),
        );
        const highest = Math.max(...scores);
        const total = highest + Math.log(sum(scores.map((score) => Math.exp(score - highest))));
        logSumExp.push(seen.length > 0 ? total : Math.fround(-1e30));
        for (const d of upTo(valueSize))
          output.push(
            sum(
              seen.map(
                (key, place) => Math.exp(scores[place] - total) * v[(key * heads + head) * valueSize + d],
              ),
            ),
          );
      });
  });
  return { output, logSumExp };
}

const cases = {
  "whole events": { heads: 2, size: 16, valueSize: 16 },
  "heads of one feature": { heads: 3, size: 1, valueSize: 1 },
  groups: { heads: 1, size: 5, valueSize: 18, hasGroups: true },
  "blocks sorted for each head": { heads: 2, size: 19, valueSize: 3, tables: 3, blockSize: 10 },
  "blocks shared by the heads": { heads: 2, size: 4, valueSize: 33, tables: 2, blockSize: 35, rankHeads: 1 },
};

describe.each(Object.entries(cases))("%s", (_, options) => {
  test("give the dense calculation", async () => {
    const { net, batch } = caseOf(options);
    const found = await new Trainer(net, { engine: "wasm" }).predict(batch);
    for (const [name, expected] of Object.entries(denseAttention(batch.values, options)))
      expect(largestGap(found[name], expected), name).toBeLessThan(1e-5);
  });

  test("have the gradients of finite differences", async () => {
    const { net, batch } = caseOf(options);
    await expectGradientsToMatch(net, batch);
  });
});

test("scores far beyond the range of exp stay exact", async () => {
  const options = { ...cases["whole events"], spread: 300 };
  const { net, batch } = caseOf(options);
  const { output } = await new Trainer(net, { engine: "wasm" }).predict(batch);
  expect(largestGap(output, denseAttention(batch.values, options).output)).toBeLessThan(1e-3);
});

test("this machine's engine finds the losses and takes the steps that WebAssembly does", async () => {
  const results = [];
  for (const engine of ["wasm", "auto"]) {
    const { net, batch } = caseOf({ heads: 2, size: 19, valueSize: 16, tables: 2, blockSize: 140 });
    const trainer = new Trainer(net, { engine, threads: 1 });
    const losses = [];
    for (const share of [0, 0.3, 0.6]) losses.push((await trainer.step(batch, share)).loss);
    expect(losses[2]).toBeLessThan(losses[0]);
    results.push([...losses, ...Object.values(trainer.weights()).flatMap((values) => [...values])]);
    trainer.close();
  }
  expect(largestGap(results[0], results[1])).toBeLessThan(1e-5);
});

test("the layer on rows equals the layer on padded tokens", async () => {
  const [lengths, tokens, features] = [[5, 0, 2], 5, 6];
  const x = normals(lengths.length * tokens * features);
  const mask = lengths.flatMap((length) => upTo(tokens).map((token) => Number(token < length)));
  const valid = (values) => values.filter((_, at) => mask[Math.floor(at / features)]);
  const [padded, packed] = [new Network("padded", { seed: 1 }), new Network("packed", { seed: 2 })];
  const input = padded.input("x", [tokens, features]);
  padded.output("y", attention(2, { mask: padded.input("mask", [tokens]) })(padded, input));
  packed.output("y", rowAttention(2)(packed, packed.rowInput("x", [features], packed.rows("hits"))));
  const [reference, trainer] = [padded, packed].map((net) => new Trainer(net, { engine: "wasm" }));
  trainer.load(reference.weights());
  const expected = await reference.predict({ events: 3, values: { x, mask } });
  const found = await trainer.predict({ events: 3, values: { x: valid(x) }, counts: { hits: lengths } });
  expect(largestGap(found.y, valid(expected.y))).toBeLessThan(1e-5);
});

test("blocks that hold whole events change nothing, in any shared order", async () => {
  const net = new Network("one order", { seed: 1 });
  const x = net.rowInput("x", [2, 3], net.rows("hits"));
  const ranks = net.rankOf(net.reshape(x, [1, 2, 3]));
  net.output("whole", attend(net, x, x, x).output);
  net.output(
    "blocked",
    attend(net, x, x, x, { blocks: { size: 2 ** 40, queryRanks: ranks, keyRanks: ranks } }).output,
  );
  const batch = { events: 3, values: { x: normals(6 * 47) }, counts: { hits: [7, 0, 40] } };
  const { whole, blocked } = await new Trainer(net, { engine: "wasm" }).predict(batch);
  expect(largestGap(whole, blocked)).toBeLessThan(1e-5);
});

test("a parameter asks each event one question", async () => {
  const net = new Network("pooling", { seed: 1 });
  const context = net.rowInput("x", [4], net.rows("hits"));
  const pooled = rowAttention(2, { context, bias: false })(
    net,
    net.parameter("query", [4], (random) => random.normal()),
  );
  net.output("y", pooled);
  minimizeMixture(net, pooled);
  const batch = { events: 3, values: { x: normals(28) }, counts: { hits: [4, 0, 3] } };
  const { y } = await new Trainer(net, { engine: "wasm" }).predict(batch);
  expect([...y].map((value) => value === 0)).toEqual(upTo(12).map((at) => at >= 4 && at < 8));
  await expectGradientsToMatch(net, batch);
});

test("operands that do not fit together are refused", () => {
  const net = new Network("refusals");
  const [slots, hits] = [net.rows("slots"), net.rows("hits")];
  const [q, k] = [net.rowInput("q", [2, 4], slots), net.rowInput("k", [2, 4], hits)];
  const ranks = net.rowInput("ranks", [3, 1], slots);
  const blocks = { size: 4, queryRanks: ranks, keyRanks: ranks };
  expect(() => attend(net, q, net.reshape(k, [4, 2]), k)).toThrow("[heads, features]");
  expect(() => attend(net, q, k, q)).toThrow("its keys are on the hits, and its values on the slots");
  expect(() => attend(net, q, k, k, { blocks })).toThrow("for each of the hits");
  expect(() => attend(net, q, q, q, { blocks: { ...blocks, size: 0 } })).toThrow("0 is no size of a block");
  expect(() => attend(net, q, q, q, { blocks, groups: { queries: q, keys: q } })).toThrow(
    "both blocks and groups",
  );
});
