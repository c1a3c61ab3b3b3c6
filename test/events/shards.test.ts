import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { emptyShard, stretchOf } from "../../src/events/shard.ts";
import { createEventWriter, describeEventFile, openSample } from "../../src/host/events.ts";
import { Random } from "../../src/tensor/random.ts";
import { inPackage } from "../support/command.ts";
import { hasSharedData, sharedData } from "../support/data.ts";
import { fixture, folder, rowsOf, saved, written } from "./support.ts";

/** Each row as text, after its place in the sample. */
async function linesOf(paths, keep, shard?, tree?) {
  const sample = await openSample(paths, { inputs: [], keep, shard, tree, numbersEvents: true });
  const lines = [];
  for await (const batch of sample.batches()) {
    const columns = batch.kept.map(rowsOf);
    for (let row = 0; row < batch.events; row++)
      lines.push(`${batch.eventOf(row)} ${batch.placeOf(row)} ${columns.map((rows) => rows[row]).join("|")}`);
  }
  return lines;
}

async function expectSameInShards(paths, keep, counts, tree?) {
  const whole = await linesOf(paths, keep, undefined, tree);
  expect(whole.length).toBeGreaterThan(0);
  for (const count of counts) {
    const shards = [];
    for (let index = 0; index < count; index++)
      shards.push(await linesOf(paths, keep, { index, count }, tree));
    expect(shards.flat().join("\n") === whole.join("\n"), `${count} shards`).toBe(true);
    expect(Math.max(...shards.map(({ length }) => length))).toBeLessThan(Math.max(whole.length, 2));
  }
}

async function expectFileSplits(path, counts, tree?, wanted = /./) {
  const { columns } = await describeEventFile(path, { tree });
  const names = columns.map(({ name }) => name).filter((name) => wanted.test(name));
  await expectSameInShards(path, names, counts, tree);
}

const numbers = (length, first = 0) => Array.from({ length }, (_, at) => first + at);

describe("shards hold every event once, in order", () => {
  test.each(["table-snappy.parquet", "fortran.npy", "records.npy"])("of %s", (name) =>
    expectFileSplits(fixture(name), [2, 5]),
  );

  test.each(["tree-zlib.root", "ntuple-zstd.root"])("of %s", (name) =>
    expectFileSplits(inPackage(`test/events/root/fixtures/${name}`), [2, 7]),
  );

  test("of HDF5 and a compressed archive", async () => {
    for (const name of ["table.h5", "table.npz"]) {
      const { columns } = await describeEventFile(fixture(name));
      for (const column of columns.slice(0, 4)) await expectSameInShards(fixture(name), [column.name], [3]);
    }
  });

  test.skipIf(!hasSharedData)("of public ROOT files with lists", async () => {
    await expectFileSplits(sharedData("root/uproot-HZZ-zlib.root"), [5], undefined, /Jet_P|Muon_C|MET/);
    await expectFileSplits(sharedData("root/ntpl001_staff_rntuple_v1-0-0-0.root"), [3]);
  });

  test("of text with quoted line breaks, comments and empty rows, cut at every byte", async () => {
    const text = 'A title\n\nx,note\n1,"a\n2,b"\n\n# 9,9\n3,c\r\n4,"""\n"\n5,e';
    await expectSameInShards(saved("awkward.csv", text), ["x", "note"], [2, 3, text.length, 100]);
  });

  test("of files in several formats, one of them with no rows", async () => {
    const files = [
      await written("a.npz", { x: numbers(50) }),
      saved("b.csv", `x\n${numbers(300, 50).join("\n")}\n`),
      saved("none.csv", "x\n"),
      await written("c.parquet", { x: numbers(7, 350) }),
    ];
    await expectSameInShards(files, ["x"], [2, 3, 11]);
    expect(await linesOf(files, ["x"], emptyShard)).toEqual([]);
  });
});

test("stretches stay exact far past 2^32 events", () => {
  const [total, count] = [2 ** 52 + 12345, 99_991];
  const stretches = numbers(count).map((index) => stretchOf({ index, count }, total));
  expect(stretches.every(({ from }, at) => from === (stretches[at - 1]?.to ?? 0))).toBe(true);
  expect(stretches.at(-1).to).toBe(total);
});

test("the shard that has the end of an archive compares its checksum", async () => {
  const bytes = readFileSync(await written("sound.npz", { x: numbers(1000) }));
  bytes[400] ^= 1;
  const path = saved("flipped.npz", bytes);
  await expect(linesOf(path, ["x"], { index: 3, count: 4 })).rejects.toThrow(/checksum/);
});

test("Parquet's bytes do not depend on how its rows arrive", async () => {
  const [rows, width] = [9000, 250];
  const values = Float32Array.from({ length: rows * width }, (_, at) => at % 1001);
  const write = async (name, nextLength) => {
    const writer = await createEventWriter(join(folder, name), [{ name: "y", shape: [width] }]);
    for (let row = 0, events = 0; row < rows; row += events) {
      events = Math.min(nextLength(), rows - row);
      writer.write({ events, tensors: [values.subarray(row * width)] });
    }
    writer.finish();
    return readFileSync(join(folder, name));
  };
  const random = new Random(1);
  const whole = await write("whole.parquet", () => rows);
  expect(whole.equals(await write("pieces.parquet", () => random.integer(0, 700)))).toBe(true);
  expect(whole.equals(await write("rows.parquet", () => 1))).toBe(true);
  await expectSameInShards(
    await written("groups.parquet", { x: numbers(3), y: [[], [1], [2, 3]] }),
    ["y"],
    [3],
  );
});
