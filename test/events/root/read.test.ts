import { describe, expect, test } from "vitest";
import { describeColumnType } from "../../../src/events/columns.ts";
import { readChunks } from "../../../src/events/root/chunks.ts";
import { offsetsOf, PieceStream, SharedOffsets } from "../../../src/events/root/streams.ts";
import { fixture, open, readRows } from "./support.ts";

// The formulas of fixtures/make.C.
const each = <Value>(length: number, make: (index: number) => Value) =>
  Array.from({ length }, (_, index) => make(index));
const rows = <Value>(make: (e: number) => Value) => each(300, make);
const lists = <Value>(make: (e: number, k: number) => Value) =>
  rows((e) => each(e % 4, (k) => make(e, k)).flat());
const item = (e: number, k: number) => e - 100 + k / 4;
const label = (e: number) => (e % 7 ? `µ${e}` : "x".repeat(e === 7 ? 300 : 0));

const common = {
  big: rows((e) => -(2n ** 60n) - BigInt(e)),
  small: rows((e) => 65535 - e),
  flag: rows((e) => Number(e % 3 === 0)),
  grid: rows((e) => each(6, (k) => item(e, k))),
  cut: rows((e) => item(e, 1)),
  ranged: rows((e) => item(e, 1)),
  word: rows(label),
  floats: lists(item),
  ints: lists((e, k) => k - e),
  words: lists((e, k) => label(e + k)),
};

describe("TTree", () => {
  test.each(["zlib", "lz4", "lzma", "zstd"])("every kind of branch reads from %s baskets", async (codec) => {
    expect(await readRows(await open(fixture(`tree-${codec}.root`)))).toEqual({
      ...common,
      n: rows((e) => e % 4),
      counted: lists(item),
      pairs: lists((e, k) => [item(e, k), k]),
      text: rows(label),
      "list.x": rows((e) => item(e, 1)),
      "list.y": rows((e) => 0 - e),
      "list.z": rows((e) => [item(e, 0), item(e, 1)]),
      flags: lists((_, k) => Number(k === 1)),
      Point_: rows((e) => e % 4),
      "Point.fUniqueID": lists(() => 0),
      "Point.fX": lists(item),
      "Point.fY": lists((_, k) => k),
    });
  });

  test("types are described, and those that cannot be read are named", async () => {
    const { columns, unreadable } = await open(fixture("tree-zlib.root"));
    expect(Object.fromEntries(columns.map((spec) => [spec.name, describeColumnType(spec)]))).toMatchObject({
      small: "uint16",
      grid: "float32[2, 3]",
      pairs: "list of float32[2]",
      flags: "list of bool",
      ranged: "float64",
    });
    expect(unreadable).toContainEqual({ name: "nested", what: "a branch of type vector<vector<float> >" });
  });

  test("only the latest cycle counts, with its embedded baskets and those without offsets", async () => {
    const reader = await open(fixture("cycles.root"), "ana/tree");
    expect(reader.trees?.toSorted()).toEqual(["ana/tree", "other"]);
    expect(await readRows(reader)).toEqual({
      n: rows((e) => e % 4),
      counted: lists(item),
      floats: lists(item),
    });
  });

  test("a tree is found by its cycle or its last name, and a TNtuple is a tree", async () => {
    const rowsOf = async (tree: string) => (await open(fixture("cycles.root"), tree)).rows;
    expect(await Promise.all(["ana/tree;1", "tree", "/ana/tree", "other"].map(rowsOf))).toEqual([
      100, 300, 300, 1,
    ]);
  });
});

describe("RNTuple", () => {
  test.each(["zstd", "plain"])("every kind of field reads from %s pages", async (kind) => {
    const reader = await open(fixture(`ntuple-${kind}.root`));
    expect(await readRows(reader)).toEqual({
      ...common,
      half: rows((e) => item(e, 1)),
      "points._0": lists(item),
      "points._1": lists((e, k) => k - e),
      late: rows((e) => (e < 150 ? 0 : e)),
      lateFloats: lists(item).map((list, e) => (e < 150 ? [] : list)),
    });
    expect(reader.unreadable).toEqual([
      { name: "nested", what: "a field of type std::vector<float> inside a collection" },
      { name: "either", what: "a field of type std::variant<std::int32_t,float>" },
    ]);
  });
});

test.each(["tree-zlib.root", "ntuple-plain.root"])(
  "%s gives up only the columns asked for, any number of times",
  async (file) => {
    const reads: number[] = [];
    const reader = await open(fixture(file), undefined, reads);
    reads.length = 0;
    expect(await readRows(reader, ["small"])).toEqual({ small: common.small });
    expect(reads.reduce((sum, length) => sum + length)).toBeLessThan(fixture(file).length / 6);
    expect(await readRows(reader, ["floats", "small"])).toEqual({
      floats: common.floats,
      small: common.small,
    });
  },
);

test("runs of any length are cut from pieces of any length", async () => {
  async function* pieces() {
    for (const list of [[1, 2, 3], [], [4], [5, 6]]) {
      yield {
        values: Int32Array.from(list),
        shape: [],
        offsets: Int32Array.from([0, ...list.map((_, at) => at + 1)]),
      };
    }
  }
  const stream = new PieceStream(pieces(), { values: [], shape: [] });
  const take = (count: number) => stream.take(count);
  expect([...(await take(2)).values]).toEqual([1, 2]);
  expect(await take(3)).toEqual({
    values: Int32Array.of(3, 4, 5),
    shape: [],
    offsets: Int32Array.of(0, 1, 2, 3),
  });
  await expect(take(2)).rejects.toThrow("fewer values");
});

test("wide rows come in small chunks, and the members of a collection share each chunk's offsets", async () => {
  const [shared, lengths] = [new SharedOffsets<string>(), [2, 0, 1, 3, 4]];
  const member = (name: string) => {
    const takeOffsets = shared.of("jets", () => async (count) => Int32Array.from(lengths.splice(0, count)));
    return {
      name,
      bytes: 5 * 2 ** 20,
      take: async (count: number) => ({ values: [], shape: [], offsets: await takeOffsets(count) }),
    };
  };
  const seen: number[][] = [];
  for await (const { columns } of readChunks("test.root", 5, [member("pt"), member("eta")], 0)) {
    expect(columns[1].offsets).toBe(columns[0].offsets);
    seen.push([...(columns[0].offsets ?? [])]);
  }
  expect(seen).toEqual([
    [0, 2, 2],
    [0, 1, 4],
    [0, 4],
  ]);
  expect(() => offsetsOf(Int32Array.of(3, -1))).toThrow("impossible length");
});
