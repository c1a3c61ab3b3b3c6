import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import {
  compile,
  createEventWriter,
  inspect,
  loadModel,
  openEmulator,
  openSample,
  ProgramBuilder,
  readColumns,
} from "../../src/index.ts";
import { fixture } from "../events/support.ts";
import { workspace } from "../support/command.ts";

const changed = (name, change) => workspace().write(name, change(readFileSync(fixture(name))));

test("an HDF5 heap that the library would walk for ever is refused, and the next file is read", async () => {
  await expect(readColumns(changed("table.h5", (bytes) => bytes.fill(0, 8024, 8026)))).rejects.toThrow(
    /damaged/,
  );
  expect((await readColumns(fixture("table.h5"))).rows).toBe(40);
});

test.each([
  ["a column that may be null as one that may not", 1331, /describes "x" in two ways/],
  ["an unsigned column as signed", 1388, /describes "big" in two ways/],
  ["a row group as empty", 1862, /damaged/],
])("a Parquet footer that shows %s is refused", async (_, at, message) => {
  await expect(
    readColumns(changed("table-brotli.parquet", (bytes) => bytes.with(at, bytes[at] ^ 2))),
  ).rejects.toThrow(message);
});

test("a changed value in a Parquet file of our own is refused", async () => {
  const { path, write } = workspace();
  const writer = await createEventWriter(path("out.parquet"), [{ name: "y", shape: [], type: "int32" }]);
  writer.write({ events: 1, tensors: [Int32Array.of(0x61626364)] });
  writer.finish();
  const bytes = readFileSync(path("out.parquet"));
  await expect(readColumns(write("out.parquet", bytes.with(bytes.indexOf("dcba"), 0)))).rejects.toThrow(
    /checksum/,
  );
});

test("NumPy text that is no Unicode gets the replacement character", async () => {
  const header = "{'descr': '<U1', 'fortran_order': False, 'shape': (1,)}".padEnd(118);
  const path = workspace().write(
    "text.npy",
    Buffer.from(`\x93NUMPY\x01\x00\x76\x00${header}\xff\xff\xff\xff`, "latin1"),
  );
  expect(Object.values((await readColumns(path)).columns)[0].values).toEqual(["\ufffd"]);
});

test("thousands of cuts all apply, with spaces of any kind", async () => {
  const cut = Array.from({ length: 6000 }, (_, at) => `x\u00a0!= ${at}`);
  const sample = await openSample(workspace().write("x.csv", "x\n0\n5999\n6000\n"), {
    inputs: [],
    extra: ["x"],
    features: { cut },
  });
  for await (const { extra } of sample.batches()) expect([...extra[0]]).toEqual([6000]);
  expect(sample.counts.rows).toBe(1);
});

test("a message stays short, however long the names in a file are", async () => {
  const path = workspace().write("long.csv", `${"a".repeat(100_000)},b\n1,2\n`);
  await expect(readColumns(path, ["c"])).rejects.toThrow(/^.{1,500}$/);
});

const depth = 1001;
const chain = (split, leaf) => [...Array.from({ length: depth }, (_, at) => [split(at), leaf]).flat(), -leaf];
const deepTree = {
  feature: [...Array(depth).fill([0, -2]).flat(), -2],
  threshold: chain((at) => at, 0),
  value: chain(() => 0, 1),
  children_left: [...chain((at) => 2 * at + 1, -1).slice(0, -1), -1],
  children_right: [...chain((at) => 2 * at + 2, -1).slice(0, -1), -1],
};

test.each([
  [
    "cells.csv",
    `a,b\n1,2\n${",".repeat(2 ** 20)}1\n`,
    readColumns,
    /line 3: the row has more than 1048576 cells/,
  ],
  ["nested.json", `${"[".repeat(20_000)}${"]".repeat(20_000)}`, loadModel, /nested more than 200 deep/],
  [
    "tree.json",
    JSON.stringify({ n_features: 1, init_predict: [0], norm: 1, trees: [[deepTree]] }),
    loadModel,
    /more than 1000 levels deep/,
  ],
])("%s is past a limit", async (name, content, read, message) => {
  await expect(read(workspace().write(name, content))).rejects.toThrow(message);
});

test("a path with a zero byte, as a damaged file may hold, is refused", async () => {
  await expect(loadModel("a\0.onnx")).rejects.toThrow(/a character that no path can/);
});

test("a stored design may be laid out anew or lack its checksum, but not be changed", async () => {
  const { path, json, write } = workspace();
  const builder = new ProgramBuilder("count");
  const total = builder.state("total", { bits: 6 });
  total.update(total.value.add(builder.input("x", { bits: 2 })).wrap(6));
  builder.output("y", total.value.add(5));
  await compile(builder.build(), path("build"));
  const opened = async (change) => {
    const design = structuredClone(original);
    change(design, design.program);
    write("build/design.json", JSON.stringify(design, null, 4).replaceAll("\n", "\r\n"));
    return (await openEmulator(path("build"), { engine: "wasm" })).runEvent([[1]])[0][0];
  };
  const unsealed = (change) =>
    opened((design, program) => [delete design.checksum, delete design.pins, change(program)]);
  const original = json("build/design.json");
  expect([await opened(() => {}), await unsealed(() => {})]).toEqual([5, 5]);
  await expect(opened((_, { state }) => state[0].initial.fill(1))).rejects.toThrow(/checksum does not match/);
  await expect(unsealed(({ state }) => state[0].ranges.max.pop())).rejects.toThrow(/state cannot make/);
  const huge = {
    op: "constant",
    values: { count: 2 ** 23, each: 0 },
    operands: [],
    shape: [2 ** 23],
    origin: "",
  };
  await expect(unsealed(({ nodes }) => nodes.push(...Array(1000).fill(huge)))).rejects.toThrow(
    /passes the limit/,
  );
  write("build/report.json", `${"[".repeat(20_000)}${"]".repeat(20_000)}`);
  await expect(inspect(path("build"))).rejects.toThrow(/nested more than 200 deep/);
});
