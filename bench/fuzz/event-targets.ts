import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { gunzipSync } from "node:zlib";
import { describeEventFile, openSample, readColumns, readFeatures } from "../../src/host/events.ts";
import type { Specimen, Target } from "./case.ts";
import {
  changeEnvelope,
  changeNpyHeader,
  changeParquetFooter,
  changeRootBlock,
  inZip,
} from "./containers.ts";
import { changeJson, changeText, encode, type Mutation, overwrite, splice } from "./mutate.ts";

export function fixture(folder: string, source: string): Pick<Specimen, "path" | "bytes"> {
  const bytes = readFileSync(source);
  return {
    path: join(folder, basename(source, ".gz")),
    bytes: source.endsWith(".gz") ? gunzipSync(bytes) : bytes,
  };
}

/** Asks for the sound file's columns, as a user would. */
function eventFile(
  file: Pick<Specimen, "path" | "bytes">,
  edits: readonly Mutation[],
  isSealed = false,
  tree?: string,
): Specimen {
  let names: string[] | undefined;
  const read = async (path: string): Promise<unknown> => {
    const { columns } = await describeEventFile(path, { tree });
    names ??= columns.map(({ name }) => name);
    const numbers = columns.filter(
      ({ type, shape, ragged }) => type !== "string" && shape.length === 0 && !ragged,
    );
    const extra = numbers.map(({ name }) => name).filter((name) => names?.includes(name));
    // Numbers that feed a model take another path than those that are copied.
    const sample = await openSample(path, {
      inputs: [],
      extra: extra.slice(0, 3),
      tree,
      allowNonFinite: true,
    });
    for await (const _ of sample.batches());
    return readColumns(path, names, { tree });
  };
  return { ...file, read, edits, isSealed, knowsItsEnd: true };
}

const events = (folder: string, name: string): Pick<Specimen, "path" | "bytes"> =>
  fixture(folder, `test/events/fixtures/${name}`);
const root = (folder: string, name: string): Pick<Specimen, "path" | "bytes"> =>
  fixture(folder, `test/events/root/fixtures/${name}.root`);

const rows = Array.from({ length: 230 }, (_, row) => [row, row / 8 - 3, `"jet ""${row}"""`, row % 2 === 0]);
const tables = [
  `event,pt,name,flag\n${rows.map((row) => row.join(",")).join("\n")}\n`,
  `sep=;\r\nJets\r\n\r\nevent;pt;name;flag\r\n${rows
    .slice(0, 9)
    .map((row) => row.join(";").replace(".", ","))
    .join("\r\n")}`,
  `# event pt\n${rows
    .slice(0, 9)
    .map((row) => row.slice(0, 2).join("   "))
    .join("\n")}\n`,
];

const features = {
  objects: {
    hit: { from: "Cluster", cut: ["et > 12", "!(abs(eta) >= 0.7)"], sortBy: "et", leading: 2 },
    near: { from: "Cluster", cut: "nearestDeltaR(eta, phi, hit.eta, hit.phi) < 0.4" },
  },
  define: {
    total: "sum(near.et) + hit.et[0]",
    scaled: "total > 30 ? log(1 + total) * 2 ** 3 : max(total, -1)",
  },
  cut: "count(hit) >= 1 && event % 7 != 3",
  inputs: ["total", "scaled", { each: "hit", values: ["et / 2", "deltaPhi(phi, 1)", "mask"] }],
};

async function readWithFeatures(data: string, path: string, width: number): Promise<unknown> {
  const sample = await openSample(data, {
    inputs: [{ name: "x", shape: [width] }],
    features: await readFeatures(path),
  });
  const batches: unknown[] = [];
  for await (const { events: count, tensors } of sample.batches())
    batches.push(tensors[0].slice(0, count * width));
  return batches;
}

export const eventTargets: Readonly<Record<string, Target>> = {
  text: async (folder) =>
    tables.map((table, at) => ({
      ...eventFile({ path: join(folder, `table${at}.csv`), bytes: encode(table) }, [changeText]),
      knowsItsEnd: false,
    })),
  npy: async (folder) =>
    ["fortran.npy", "records.npy"].map((name) => eventFile(events(folder, name), [changeNpyHeader])),
  npz: async (folder) => [
    eventFile(
      events(folder, "table.npz"),
      [changeNpyHeader, overwrite, splice].map((edit) => inZip(/./, edit)),
      true,
    ),
  ],
  parquet: async (folder) =>
    [
      ...["snappy", "zstd", "gzip", "lz4", "brotli"].map((codec) => events(folder, `table-${codec}.parquet`)),
      fixture(folder, "test/triggers/particle-flow/fixtures/mlpf-older-hits.parquet"),
    ].map((file) => eventFile(file, [changeParquetFooter, overwrite])),
  hdf5: async (folder) => [
    eventFile(events(folder, "table.h5"), []),
    ...["fixed", "table"].map((tree) => eventFile(events(folder, "pandas.h5.gz"), [], false, tree)),
  ],
  ttree: async (folder) => [
    ...["zstd", "lz4", "lzma"].map((codec) => eventFile(root(folder, `tree-${codec}`), [])),
    ...[0, 1, 2].map(() => eventFile(root(folder, "tree-zlib"), [changeRootBlock])),
  ],
  rntuple: async (folder) => [
    eventFile(root(folder, "ntuple-plain"), [changeEnvelope], true),
    eventFile(root(folder, "ntuple-zstd"), [], true),
  ],
  features: async (folder) => [
    {
      ...fixture(folder, "examples/electron/features.json"),
      read: (path) => readWithFeatures("examples/electron/signal.root", path, 8),
      edits: [changeJson],
    },
    {
      path: join(folder, "jets.json"),
      bytes: encode(JSON.stringify(features)),
      read: (path) => readWithFeatures("examples/electron/signal.root", path, 8),
      edits: [changeJson],
    },
  ],
};
