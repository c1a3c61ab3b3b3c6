/** What a second thread gains in emulation, in memory and from file to file. */

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { openEmulator } from "../src/api/emulate.ts";
import { sampleFor, writeRepeated } from "./support/events.ts";
import {
  bestSeconds,
  cli,
  hasSharedData,
  inScratchFolder,
  printTable,
  rounded,
  sharedData,
  timeNode,
} from "./support.ts";

type Engine = "wasm" | "native";

const model = sharedData("models/qkeras_mnist_cnn.json");
const weights = sharedData("models/qkeras_mnist_cnn_weights.h5");
const format = "ufixed<8,0>";

/** Some seconds of one thread, so that loading the model is a small part. */
const eventsInFile: Readonly<Record<Engine, number>> = { wasm: 500_000, native: 1_000_000 };

async function secondsInMemory(engine: Engine, threads: number): Promise<number> {
  const emulator = await openEmulator(model, { engine, threads, weights, inputFormats: [format] });
  const batch = sampleFor(emulator.inputs[0], 4096);
  return bestSeconds(20, () => emulator.run(batch)).finally(() => emulator.close());
}

async function compareThreads(engine: Engine, folder: string): Promise<string[][]> {
  const inMemory = [await secondsInMemory(engine, 1), await secondsInMemory(engine, 2)];
  const [spec] = (await openEmulator(model, { weights, inputFormats: [format] })).inputs;
  const data = await writeRepeated(join(folder, "images.npy"), spec, sampleFor(spec), eventsInFile[engine]);
  const outputs = [1, 2].map((threads) => join(folder, `${threads}.npy`));
  const options = ["--weights", weights, "--input-format", format, "--engine", engine];
  const fromFile: number[] = [];
  for (const [at, out] of outputs.entries()) {
    const command = [cli, "emulate", model, data, "-o", out, ...options, "--threads", `${at + 1}`];
    fromFile.push(await bestSeconds(3, () => timeNode(command)));
  }
  if (!readFileSync(outputs[0]).equals(readFileSync(outputs[1])))
    throw new Error("Threads changed the output");
  const row = (job: string, [one, two]: readonly number[]): string[] => [
    engine,
    job,
    ...[one, two, one / two].map(rounded),
  ];
  return [
    row("4,096 events in memory", inMemory),
    row(`${eventsInFile[engine]} events, whole command`, fromFile),
  ];
}

export async function run(): Promise<void> {
  if (!hasSharedData()) return;
  const rows = [["engine", "MNIST convolutional network", "one thread s", "two threads s", "gain"]];
  for (const engine of ["wasm", "native"] as const)
    rows.push(...(await inScratchFolder((folder) => compareThreads(engine, folder))));
  console.log(printTable(rows));
}
