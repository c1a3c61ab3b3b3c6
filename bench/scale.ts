/**
 * The largest jobs, through the command line: `npm run bench -- scale [stream|counts|files]`. It needs 15 GB of
 * temporary space, and throws if a result is wrong.
 */

import { deepStrictEqual, ok, strictEqual } from "node:assert";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import {
  closeSync,
  createReadStream,
  ftruncateSync,
  openSync,
  readdirSync,
  readFileSync,
  statSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { join, resolve } from "node:path";
import { formatHeader } from "../src/events/numpy/header.ts";
import {
  compile,
  createEventWriter,
  type Evaluation,
  openEmulator,
  ProgramBuilder,
  Random,
} from "../src/index.ts";
import {
  type Cost,
  cli,
  inScratchFolder,
  printTable,
  python,
  rounded,
  runPython,
  timeNode,
} from "./support.ts";

type Row = readonly string[];

/** Eight float32 values for each make one array of over 4 GiB. */
const streamedEvents = 135_000_000;
const batchEvents = 100_000;

function rowOf(job: string, { seconds, cpuSeconds, megabytes }: Cost): Row {
  return [job, rounded(seconds), rounded(cpuSeconds), String(Math.round(megabytes))];
}

function commandIn(folder: string): (line: string) => Cost {
  return (line) => timeNode([cli, ...line.split(" ")], folder);
}

async function hashOf(path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const bytes of createReadStream(path, { highWaterMark: 2 ** 22 })) hash.update(bytes);
  return hash.digest("hex");
}

function metricsIn(folder: string): Evaluation {
  return JSON.parse(readFileSync(join(folder, "metrics.json"), "utf8"));
}

function sizeOf(folder: string): number {
  const paths = readdirSync(folder, { recursive: true, encoding: "utf8" });
  return paths.reduce((bytes, path) => bytes + statSync(join(folder, path)).size, 0);
}

/** Each batch moves along a pool of numbers by one, so that events do not repeat. One in four is signal. */
async function writeEvents(path: string, events: number, first = 0): Promise<void> {
  const [random, size] = [new Random(1 + first), Math.min(events, batchEvents)];
  const pool = new Float32Array(8 * size + events / size).map(() => random.uniform());
  const [x, label] = [
    new Float32Array(8 * size),
    new Uint8Array(size).map((_, row) => Number(row % 4 === 0)),
  ];
  const weight = new Float32Array(size).map(() => 0.5 + random.uniform());
  const writer = await createEventWriter(path, [
    { name: "cluster", shape: [8] },
    { name: "label", shape: [], type: "uint8" },
    { name: "weight", shape: [] },
  ]);
  for (let batch = 0; batch < events / size; batch++) {
    x.set(pool.subarray(batch, batch + x.length));
    for (let row = 0; row < size; row++) x[8 * row] = pool[8 * row] + label[row] / 2;
    writer.write({ events: size, tensors: [x, label, weight] });
  }
  writer.finish();
}

/** NumPy reads our archive, which compares its checksums, and writes the same arrays in its own way. */
const rewriteWithNumpy = `
import sys, numpy
arrays = dict(numpy.load(sys.argv[1]))
assert arrays["cluster"].shape == (${streamedEvents}, 8) and arrays["cluster"].nbytes > 2**32
assert arrays["label"].sum(dtype="int64") == ${streamedEvents / 4}
numpy.savez(sys.argv[1], **arrays)
`;

async function stream(folder: string): Promise<Row[]> {
  const [command, path] = [commandIn(folder), (name: string): string => join(folder, name)];
  await compile(resolve("examples/electron/electron_6bit.onnx"), path("build"));
  await writeEvents(path("events.npz"), streamedEvents);
  const rows = [
    rowOf("emulate: 135 million events, an .npz of 5.0 GB", command("emulate build events.npz -o out.npz")),
  ];
  const evaluate = "evaluate build events.npz --label label --weight weight --rate-khz 10 -o";
  rows.push(rowOf("evaluate: the same, weighted", command(`${evaluate} whole`)));
  strictEqual(metricsIn(path("whole")).fixed?.workingPoint?.rateKHz.total, 0.75 * streamedEvents);

  command(`submit --scheduler local --shards 7 --keep-shards ${evaluate} split`);
  const bytesPerRow = rounded(sizeOf(path("split.shards")) / streamedEvents);
  rows.push(
    rowOf(
      `its merge from 7 shards, of ${bytesPerRow} bytes a row`,
      command(`submit --merge-only ${evaluate} split`),
    ),
  );
  strictEqual(await hashOf(path("split/metrics.json")), await hashOf(path("whole/metrics.json")));

  if (!python) return [...rows, ["NumPy's check of the archive: skipped"]];
  runPython(rewriteWithNumpy, path("events.npz"));
  rows.push(
    rowOf("emulate: the archive as NumPy rewrote it", command("emulate build events.npz -o again.npz")),
  );
  strictEqual(await hashOf(path("again.npz")), await hashOf(path("out.npz")));
  return rows;
}

/** One byte for each crossing, in a sparse file. */
function writeCrossings(path: string, count: number, filled: ReadonlyMap<number, number>): void {
  const [header, file] = [formatHeader("|u1", count, []), openSync(path, "w")];
  writeSync(file, header);
  ftruncateSync(file, header.length + count);
  for (const [crossing, value] of filled)
    writeSync(file, Uint8Array.of(value), 0, 1, header.length + crossing);
  closeSync(file);
}

/** Every value saturates, in memory. */
async function checkOverflows(): Promise<void> {
  const builder = new ProgramBuilder("narrow");
  builder.output("y", builder.input("x", { shape: [64], bits: 2 }).sum());
  const emulator = await openEmulator(builder.build());
  const batch = { events: 2 ** 14, tensors: [new Float32Array(2 ** 20).fill(9)] };
  for (let round = 0; round <= 2 ** 12; round++) emulator.run(batch);
  emulator.close();
  strictEqual(emulator.overflows[0], 2 ** 32 + 2 ** 20);
}

async function counts(folder: string): Promise<Row[]> {
  await checkOverflows();
  const [command, path] = [commandIn(folder), (name: string): string => join(folder, name)];
  const builder = new ProgramBuilder("through");
  builder.output("y", builder.input("x", { bits: 8 }));
  await compile(builder.build(), path("build"));
  const crossings = 2 ** 32 + 3;
  writeCrossings(
    path("all.npy"),
    crossings,
    new Map([
      [0, 1],
      [2 ** 24 + 1, 2],
      [2 ** 31, 3],
      [2 ** 32 + 2, 4],
    ]),
  );
  writeCrossings(
    path("signal.npy"),
    2,
    new Map([
      [0, 5],
      [1, 2],
    ]),
  );
  writeFileSync(path("cut.json"), JSON.stringify({ cut: "array > 0", inputs: ["array"] }));
  const emulated = command("emulate build all.npy --features cut.json -o out.csv");
  strictEqual(readFileSync(path("out.csv"), "utf8").split("\n").slice(1).join(), "1,2,3,4,");
  const evaluated = command(
    "evaluate build --signal signal.npy --background all.npy --features cut.json --threshold 3 -o out",
  );
  const { samples, fixed, bunchRateKHz } = metricsIn(path("out"));
  deepStrictEqual([samples[1].eventsRead, samples[1].eventsCut], [crossings, crossings - 4]);
  strictEqual(fixed?.workingPoint?.rateKHz.total, crossings);
  ok(Math.abs(fixed.workingPoint.rateKHz.value / ((2 / crossings) * bunchRateKHz) - 1) < 1e-14);
  return [
    rowOf("emulate: 2^32 + 3 crossings, of which 4 pass a cut", emulated),
    rowOf("evaluate: the same", evaluated),
  ];
}

async function files(folder: string): Promise<Row[]> {
  const [command, path] = [commandIn(folder), (name: string): string => join(folder, name)];
  await compile(resolve("examples/electron/electron_6bit.onnx"), path("build"));
  const names = Array.from({ length: 5000 }, (_, at) => `${at}.${at % 2 ? "npz" : "parquet"}`);
  for (const [at, name] of names.entries()) await writeEvents(path(name), 200, at);
  writeFileSync(path("files.txt"), names.join("\n"));
  const emulate = "emulate build @files.txt --keep label -o";
  const rows = [
    rowOf("emulate: 5,000 files of 200 events, with --keep", command(`${emulate} whole.parquet`)),
    rowOf("evaluate: the same", command("evaluate build @files.txt --label label -o out")),
  ];
  strictEqual(metricsIn(path("out")).samples[0].rows, 200 * names.length);
  const words = `submit --scheduler local --shards 4 ${emulate} split.parquet`.split(" ");
  execFileSync("sh", ["-c", 'ulimit -n 128 && exec "$@"', "sh", process.execPath, cli, ...words], {
    cwd: folder,
    stdio: "pipe",
  });
  strictEqual(await hashOf(path("split.parquet")), await hashOf(path("whole.parquet")));
  return rows;
}

export async function run(): Promise<void> {
  const chosen = process.argv.slice(3);
  for (const [name, job] of Object.entries({ files, counts, stream })) {
    if (chosen.length > 0 && !chosen.includes(name)) continue;
    console.log(`${printTable([["Job", "s", "CPU s", "MB"], ...(await inScratchFolder(job))])}\n`);
  }
}
