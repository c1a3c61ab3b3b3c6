import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import fc from "fast-check";
import { snappyCompress } from "hysnappy";
import { describe, expect, test } from "vitest";
import { decodeThrough } from "../../src/events/parquet/runs.ts";
import { unsnap } from "../../src/events/parquet/snappy.ts";
import { describeEventFile, readColumns } from "../../src/host/events.ts";
import { InputError } from "../../src/tensor/errors.ts";
import { hasSharedData, sharedData } from "../support/data.ts";
import { fixture, readInputs, readPlain, saved } from "./support.ts";

const each = (value) => Array.from({ length: 40 }, (_, k) => value(k));
const fixed = {
  x: each((k) => k / 4),
  half: each((k) => k / 2),
  small: each((k) => (k % 3) - 1),
  big: each((k) => 2n ** 64n - 1n - BigInt(k)),
  flag: each((k) => +(k % 3 === 0)),
  name: each((k) => `é${k % 4}`),
  grid: each((k) => [0, 1, 2, 3, 4, 5].map((j) => k + j)),
};
const table = { ...fixed, hits: each((k) => Array.from({ length: k % 5 }, (_, j) => k + j / 2)) };
const parquetFiles = ["snappy", "zstd", "gzip", "brotli", "lz4"].map((codec) => `table-${codec}.parquet`);

test.each([...parquetFiles, "table.h5", "table.npz"])(
  "%s gives the values and types written",
  async (name) => {
    expect(await readPlain(fixture(name))).toEqual(name.endsWith("npz") ? fixed : table);
    const { rows, columns } = await describeEventFile(fixture(name));
    expect(rows).toBe(40);
    expect(columns).toContainEqual({ name: "grid", type: "float32", shape: [2, 3], ragged: false });
    expect(columns).toContainEqual({ name: "flag", type: "bool", shape: [], ragged: false });
  },
);

test.each([...parquetFiles, "table.h5", "table.npz", "fortran.npy"])(
  "%s, cut short, is refused",
  async (name) => {
    const bytes = readFileSync(fixture(name));
    for (const length of [3, bytes.length >> 1, bytes.length - 9])
      await expect(readColumns(saved(name, bytes.subarray(0, length)))).rejects.toThrow(InputError);
  },
);

test.each(["parquet", "h5", "npz", "npy"])("a foreign .%s file is named as such", async (extension) => {
  const path = saved(`foreign.${extension}`, "pt,eta\n1,2\n".repeat(9));
  await expect(readColumns(path)).rejects.toThrow(/this is not an? /);
});

describe("NumPy", () => {
  test("Fortran order and records", async () => {
    expect(await readPlain(fixture("fortran.npy"))).toEqual({ array: fixed.grid });
    expect(await readPlain(fixture("records.npy"))).toEqual({
      id: [1, 2],
      pt: [1.5, 2.5],
      v: [
        [1, 2],
        [3, 4],
      ],
    });
  });

  test("axes in another order are refused", async () => {
    await expect(readInputs(fixture("fortran.npy"), [3, 2])).rejects.toThrow("has the shape [40, 2, 3]");
  });
});

describe("Parquet", () => {
  const nested = fixture("nested.parquet");

  test("nulls are NaN, null lists are empty, and records give dotted names", async () => {
    expect(await readPlain(nested, ["x", "n", "jet.pt", "pairs", "price"])).toEqual({
      x: [1.5, NaN, 3.5],
      n: [1, NaN, 3],
      "jet.pt": [[1, NaN], [], [3]],
      pairs: [[1n, 2n, 3n, 4n], [], [5n, 6n]],
      price: [1.25, -2.5, 0.1],
    });
  });

  test("what has no faithful form is refused where it is", async () => {
    await expect(readColumns(nested, ["jet.id"])).rejects.toThrow(
      'row 2 (counting from 0), column "jet.id": a value is missing',
    );
    await expect(readColumns(nested, ["uneven"])).rejects.toThrow("a list of lists of different lengths");
    await expect(readColumns(fixture("late-uneven.parquet"))).rejects.toThrow(/row 2 .* shape \[2\]/);
    await expect(readInputs(nested, 1, { columns: ["x"] })).rejects.toThrow(
      'row 1 (counting from 0), column "x": the value is missing',
    );
  });

  test("page checksums are compared, and only needed columns are read", async () => {
    const bytes = readFileSync(fixture("table-brotli.parquet"));
    const path = saved("changed.parquet", bytes.with(60, bytes[60] ^ 1));
    await expect(readColumns(path, ["x"])).rejects.toThrow("checksum");
    expect(await readPlain(path, ["hits"])).toEqual({ hits: table.hits });
  });

  test("an unsupported codec is named", async () => {
    const bytes = Buffer.from(readFileSync(fixture("table-snappy.parquet")));
    const codecOfX = bytes.indexOf(Buffer.from([0x18, 1, "x".charCodeAt(0), 0x15, 2])) + 4;
    await expect(readColumns(saved("lzo.parquet", bytes.with(codecOfX, 6)), ["x"])).rejects.toThrow(
      "compressed with LZO",
    );
  });

  test("Snappy undoes another library's compression, and never overruns", () => {
    const piece = fc.tuple(
      fc.uint8Array({ minLength: 1, maxLength: 300, size: "max" }),
      fc.integer({ min: 1, max: 30 }),
      fc.nat(300),
    );
    fc.assert(
      fc.property(fc.array(piece, { minLength: 1 }), (pieces) => {
        const bytes = Buffer.concat(
          pieces.flatMap(([some, times, length]) => Array(times).fill(some.subarray(0, length + 1))),
        );
        const block = snappyCompress(bytes);
        expect(bytes.equals(unsnap(block, new Uint8Array(bytes.length)))).toBe(true);
        expect(() => unsnap(block, new Uint8Array(bytes.length - 1))).toThrow();
      }),
      { seed: 1 },
    );
  });

  test("packed indices of every width are found", () => {
    const entries = Int32Array.from({ length: 64 }, (_, index) => 100 + index);
    for (let width = 6; width <= 32; width++) {
      const indices = [63, 0, 21, 42, 1, 32, 7];
      const bits = indices.reduce((all, index, at) => all | (BigInt(index) << BigInt(at * width)), 0n);
      const run = Uint8Array.from([
        3,
        ...Array.from({ length: width }, (_, at) => Number((bits >> BigInt(8 * at)) & 255n)),
      ]);
      const out = new Int32Array(7);
      decodeThrough(entries, run, width, out);
      expect([...out]).toEqual(indices.map((index) => 100 + index));
      expect(() => decodeThrough(entries.subarray(0, 63), run, width, out)).toThrow("outside");
    }
  });

  test.skipIf(!hasSharedData)("a simulated sample has pyarrow's sums", async () => {
    const { columns } = await readColumns(sharedData("simulated/dt_muons.parquet"), ["digi_wire"]);
    expect([
      columns.digi_wire.values.length,
      columns.digi_wire.values.reduce((sum, wire) => sum + wire, 0),
    ]).toEqual([953314, 31577481]);
  });
});

describe("HDF5", () => {
  const groups = fixture("groups.h5");

  test("a group is chosen as a tree, with records in any byte order", async () => {
    expect(await readPlain(groups, ["id", "pt"], { tree: "train" })).toEqual({ id: [1, 2], pt: [1.5, 2.5] });
    expect(await readPlain(groups, ["pt", "v"], { tree: "/test" })).toEqual({
      pt: [2.5, 1.5],
      v: [
        [3, 4],
        [1, 2],
      ],
    });
    await expect(readColumns(groups, ["pt"], { tree: "trian" })).rejects.toThrow('nearest names are "train"');
  });

  test.each([
    ["packed", "compressed with lzf"],
    ["virtual", "a virtual dataset"],
    ["outside", "a link to something outside"],
  ])("%s is refused, not read as garbage", async (name, reason) => {
    await expect(readColumns(groups, [name])).rejects.toThrow(reason);
  });

  test("datasets of different lengths are not joined", async () => {
    await expect(readColumns(groups, ["short", "train/jets.pt"])).rejects.toThrow("has 1 rows but");
  });

  test.each(["fixed", "table"])("a pandas frame in the %s format has its names", async (tree) => {
    const path = saved("pandas.h5", gunzipSync(readFileSync(fixture("pandas.h5.gz"))));
    expect(await readPlain(path, ["η", "n", "pt"], { tree })).toEqual({
      pt: [1.5, 2.5],
      n: [1n, 2n],
      η: [0.25, 0.5],
    });
  });
});
