/** Emulator speed: events per second in memory, single events, first predictions, and file to file. */

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { openEmulator } from "../src/api/emulate.ts";
import type { Emulator } from "../src/execute/types.ts";
import type { Batch } from "../src/tensor/batch.ts";
import { sizeOf } from "../src/tensor/shape.ts";
import { sampleFor, writeRepeated } from "./support/events.ts";
import {
  cli,
  hasSharedData,
  inScratchFolder,
  printTable,
  python,
  rounded,
  runPython,
  sharedData,
  timeNode,
} from "./support.ts";

type Case = Readonly<{ file: string; weights?: string; format?: string; output?: string }>;

const models = sharedData("models");
const peerScript = "bench/peers/jet_onnxruntime.py";

const jet: Case = { file: "qkeras_jettagging.onnx", format: "fixed<16,6>", output: "Add_3_out0" };
const cases: readonly Case[] = [
  jet,
  { file: "hgq2_jet_ebops2571.keras" },
  {
    file: "KERAS_3layer_ternary_small.json",
    weights: "KERAS_3layer_ternary_small_weights.h5",
    format: "fixed<16,6>",
  },
  { file: "TFC_1W1A.onnx" },
  { file: "TFC_2W2A.onnx" },
  { file: "unsw_nb15-mlp-w2a2.onnx" },
  { file: "qkeras_mnist_cnn.json", weights: "qkeras_mnist_cnn_weights.h5", format: "ufixed<8,0>" },
  { file: "L1_TrackQuality_GBDT_emulation_digitized.json" },
  { file: "compositeID_EE_v1.json", format: "fixed<16,8>" },
];

const eventsInFile = 10_000_000;

function open({ file, weights, format, output }: Case, engine: "wasm" | "native"): Promise<Emulator> {
  return openEmulator(join(models, file), {
    engine,
    threads: 1,
    weights: weights && join(models, weights),
    inputFormats: format ? [format] : [],
    outputs: output ? [output] : [],
  });
}

function emulateCommand({ file, weights, format, output }: Case, data: string, out: string): string[] {
  const options = {
    "--weights": weights && join(models, weights),
    "--input-format": format,
    "--output": output,
  };
  const given = Object.entries(options).flatMap(([option, value]) => (value ? [option, value] : []));
  return [cli, "emulate", join(models, file), data, "-o", out, ...given];
}

/** The quickest of many repeats is the one that other processes disturbed least. */
function leastSeconds(work: () => void, repeats = 5): number {
  let least = Infinity;
  for (let done = 0, spent = 0; done < repeats || spent < 0.4; done++) {
    const started = performance.now();
    work();
    const seconds = (performance.now() - started) / 1000;
    least = Math.min(least, seconds);
    spent += seconds;
  }
  return least;
}

function rateOf(emulator: Emulator, batch: Batch): number {
  return batch.events / leastSeconds(() => emulator.run(batch));
}

function secondsForOneEvent(emulator: Emulator, { tensors }: Batch): number {
  const event = [tensors[0].slice(0, sizeOf(emulator.inputs[0].shape))];
  const calls = 200;
  const work = (): void => {
    for (let call = 0; call < calls; call++) emulator.runEvent(event);
  };
  return leastSeconds(work) / calls;
}

type Usage = Readonly<{ seconds: number; cpuSeconds: number }>;

/** The least wall and CPU time of several runs of a process. `work` gives its CPU seconds. */
function leastUsage(work: () => number): Usage {
  const cpuSeconds: number[] = [];
  return { seconds: leastSeconds(() => cpuSeconds.push(work())), cpuSeconds: Math.min(...cpuSeconds) };
}

function measureProcess(command: readonly string[]): Usage & Readonly<{ megabytes: number }> {
  let megabytes = 0;
  const usage = leastUsage(() => {
    const once = timeNode(command);
    megabytes = Math.max(megabytes, once.megabytes);
    return once.cpuSeconds;
  });
  return { ...usage, megabytes };
}

const heading = ["model", "wasm M/s", "native M/s", "one event us", "first prediction s", "its CPU s"];

async function measureCase(model: Case, folder: string): Promise<string[]> {
  const [wasm, native] = [await open(model, "wasm"), await open(model, "native")];
  const batch = sampleFor(wasm.inputs[0]);
  const data = await writeRepeated(join(folder, "one.npy"), wasm.inputs[0], batch, 1);
  const { seconds, cpuSeconds } = measureProcess(emulateCommand(model, data, join(folder, "one.npz")));
  const rates = [wasm, native].map((emulator) => rateOf(emulator, batch) / 1e6);
  return [model.file, ...[...rates, secondsForOneEvent(wasm, batch) * 1e6, seconds, cpuSeconds].map(rounded)];
}

function valuesIn(npy: string): Float32Array {
  const bytes = readFileSync(npy);
  return new Float32Array(Uint8Array.from(bytes.subarray(10 + bytes.readUInt16LE(8))).buffer);
}

async function compareWithOnnxRuntime(folder: string): Promise<void> {
  const native = await open(jet, "native");
  const [spec] = native.inputs;
  const batch = sampleFor(spec);
  const [ours, theirs] = [join(folder, "ours.npy"), join(folder, "theirs.npy")];
  const peer = (data: string, ...flags: string[]): string | undefined =>
    runPython(readFileSync(peerScript, "utf8"), join(models, jet.file), data, theirs, ...flags);

  const peerRate = Number(
    peer(await writeRepeated(join(folder, "small.npy"), spec, batch, batch.events), "--rate"),
  );
  const [expected] = native.run(batch).tensors;
  if (valuesIn(theirs).some((value, at) => value !== expected[at]))
    throw new Error("ONNX Runtime's logits differ");
  const rate = rateOf(native, batch);
  console.log(
    `Jet tagger in memory: ${rounded(rate / 1e6)} M/s, ONNX Runtime ${rounded(peerRate / 1e6)} M/s: ${rounded(rate / peerRate)}x`,
  );

  const large = await writeRepeated(join(folder, "large.npy"), spec, batch, eventsInFile);
  const own = measureProcess([...emulateCommand(jet, large, ours), "--threads", "1"]);
  const peers = leastUsage(() => Number(peer(large)));
  const compared = (kind: keyof Usage): string =>
    `${rounded(own[kind])} s against ${rounded(peers[kind])} s (${rounded(peers[kind] / own[kind])}x)`;
  console.log(
    `${eventsInFile} events, .npy to .npy, against NumPy and ONNX Runtime: ` +
      `${compared("seconds")}, CPU ${compared("cpuSeconds")}, in ${rounded(own.megabytes)} MB`,
  );
}

export async function run(): Promise<void> {
  if (!hasSharedData()) return;
  await inScratchFolder(async (folder) => {
    const rows = [heading];
    for (const model of cases) rows.push(await measureCase(model, folder));
    console.log(printTable(rows));
    if (python) await compareWithOnnxRuntime(folder);
    else console.log("ONNX Runtime skipped: set TRIGSMITH_PYTHON to a Python with onnx and onnxruntime.");
  });
}
