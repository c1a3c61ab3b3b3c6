/**
 * Particle-flow inference on one thread: against ONNX Runtime on our own exports, and from 1,000 to 100,000
 * elements. `flow-speed peer` and `flow-speed scaling` run one part.
 */

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { FlowModel } from "../src/triggers/particle-flow/model.ts";
import { type Backbone, bestMilliseconds, eventOf, modelOf, predictor } from "./flow-speed/workload.ts";
import { inScratchFolder, printTable, rounded, runPython, timeNode } from "./support.ts";

type Outputs = Readonly<Record<string, ArrayLike<number>>>;
type PeerRun = Readonly<{ version: string; milliseconds: number; outputs: Outputs }>;

const publishedSize = 4000;
const sizes = [1000, 10_000, 100_000];
/** The contestants take turns, so that a busy spell of the machine falls on all. */
const rounds = 3;
const runsInRound = 4;

/** Rounding may move an element into another hashed block, so a few outputs may differ. */
function checkAgreement(ours: Outputs, theirs: Outputs): void {
  const agree = Object.entries(ours).flatMap(([name, values]) =>
    Array.from(values, (value, at) => Math.abs(value - theirs[name][at]) < 1e-3 * (1 + Math.abs(value))),
  );
  if (agree.filter(Boolean).length < 0.9 * agree.length) throw new Error("ONNX Runtime gives other outputs");
}

async function runPeer(model: FlowModel): Promise<PeerRun | undefined> {
  const printed = await inScratchFolder(async (folder) => {
    writeFileSync(join(folder, "model.onnx"), await model.trainer.onnx());
    writeFileSync(join(folder, "features.f32"), eventOf(publishedSize).elements);
    return runPython(
      readFileSync("bench/peers/flow_speed_onnxruntime.py", "utf8"),
      folder,
      `${runsInRound + 1}`,
    );
  });
  return printed === undefined ? undefined : JSON.parse(printed);
}

async function againstPeer(backbone: Backbone): Promise<string[]> {
  const models = (["native", "wasm"] as const).map((engine) => modelOf(backbone, engine));
  const predictors = models.map((model) => predictor(model, publishedSize));
  const [ours, theirs] = [predictors.map(() => Infinity), [] as PeerRun[]];
  for (let round = 0; round < rounds; round++) {
    const peer = await runPeer(models[0]);
    if (peer) theirs.push(peer);
    for (const [at, predict] of predictors.entries()) {
      const outputs = await predict();
      if (peer) checkAgreement(outputs, peer.outputs);
      ours[at] = Math.min(ours[at], await bestMilliseconds(runsInRound, predict));
    }
  }
  const best = Math.min(...theirs.map(({ milliseconds }) => milliseconds));
  return [
    backbone,
    theirs.length > 0 ? `${rounded(best)} (${theirs[0].version})` : "skipped",
    ...ours.flatMap((milliseconds) => [
      rounded(milliseconds),
      theirs.length > 0 ? rounded(best / milliseconds) : "",
    ]),
  ];
}

/** The peak of a fresh process that builds the model and reconstructs one event. */
function peakMegabytes(backbone: Backbone, size: number): number {
  const workload = JSON.stringify(new URL("flow-speed/workload.js", import.meta.url).href);
  const script = `const { modelOf, predictor } = await import(${workload});
    await predictor(modelOf("${backbone}", "native"), ${size})();`;
  return timeNode(["--input-type=module", "--eval", script]).megabytes;
}

async function scaling(backbone: Backbone): Promise<string[]> {
  const predictors = sizes.map((size) => predictor(modelOf(backbone, "native"), size));
  const times = sizes.map(() => Infinity);
  for (const predict of predictors) await predict();
  for (let round = 0; round < rounds; round++)
    for (const [at, predict] of predictors.entries())
      times[at] = Math.min(times[at], await bestMilliseconds(sizes[at] < 100_000 ? runsInRound : 1, predict));
  const growths = times.slice(1).map((time, at) => time / times[at]);
  return [backbone, ...[...times, ...growths, peakMegabytes(backbone, 100_000)].map(rounded)];
}

export async function run(): Promise<void> {
  const part = process.argv[3];
  if (part !== "scaling") {
    const rows = [["4,000 elements", "ONNX Runtime, ms", "native, ms", "ratio", "WebAssembly, ms", "ratio"]];
    for (const backbone of ["attention", "heptv2"] as const) rows.push(await againstPeer(backbone));
    console.log(printTable(rows));
  }
  if (part !== "peer") {
    const rows = [
      ["backbone", "1,000, ms", "10,000, ms", "100,000, ms", "first 10x", "second 10x", "peak, MB"],
    ];
    for (const backbone of ["gnnlsh", "hept", "heptv2"] as const) rows.push(await scaling(backbone));
    console.log(printTable(rows));
  }
}
