/**
 * Whether ONNX Runtime gives our outputs on the exports of each particle-flow backbone and of the set model.
 * `npm run bench -- flow-onnx [NAME...]` keeps to some.
 */

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Random } from "../src/tensor/random.ts";
import { type Config, configSchema } from "../src/triggers/particle-flow/config.ts";
import { readDelphes } from "../src/triggers/particle-flow/delphes.ts";
import { withHitFeatures } from "../src/triggers/particle-flow/hits/features.ts";
import { hitEvents } from "../src/triggers/particle-flow/hits/simulate.ts";
import { createModel, type FlowModel, layoutOf } from "../src/triggers/particle-flow/model.ts";
import type { FlowEvent } from "../src/triggers/particle-flow/types.ts";
import {
  hasSharedData,
  inScratchFolder,
  printTable,
  python,
  rounded,
  runPython,
  sharedData,
} from "./support.ts";

const eventCount = 6;
/** A gap counts as a share of the output's root mean square. */
const tolerance = 1e-3;

const configs: Readonly<Record<string, object>> = {
  attention: { conv_type: "attention" },
  gnnlsh: { conv_type: "gnnlsh" },
  hept: { conv_type: "hept" },
  heptv2: { conv_type: "heptv2" },
  litept: { conv_type: "litept" },
  set: { output_mode: "set" },
  "hit-set": { preset: "pyg-cld-hits-heptv2-set-v1" },
};

type Outputs = Readonly<Record<string, ArrayLike<number>>>;
type PeerResult = Readonly<{ outputs: Outputs; paddingGap: number }>;

async function eventsFor(config: Config): Promise<FlowEvent[]> {
  if (config.dataset !== "delphes") {
    const events = await hitEvents(config.simulation, { seed: 1, first: 0, count: 2 });
    return events.map((event) => withHitFeatures(event, config.hit_feature_engineering));
  }
  for await (const { events } of readDelphes(sharedData("simulated/flow_ttbar.parquet"), config, {
    withTruth: false,
  }))
    return events.slice(0, eventCount);
  return [];
}

/** Layers that start at zero would hide all that comes before them. */
function disturb({ net, trainer }: FlowModel): void {
  const random = new Random(1);
  const parameters = net.variables.filter(({ isParameter }) => isParameter);
  trainer.load(
    Object.fromEntries(
      parameters.map(({ name, initial }) => [name, initial.map((value) => value + 0.02 * random.normal())]),
    ),
  );
}

function askPeer({ trainer, layout }: FlowModel, events: readonly FlowEvent[]): Promise<PeerResult> {
  return inScratchFolder(async (folder) => {
    writeFileSync(join(folder, "packed.onnx"), await trainer.onnx());
    writeFileSync(join(folder, "padded.onnx"), await trainer.onnx({ padded: true }));
    const features = events.map(({ elements, count, width }) => [...elements.subarray(0, count * width)]);
    writeFileSync(join(folder, "events.json"), JSON.stringify({ width: layout.width, events: features }));
    return JSON.parse(
      runPython(readFileSync("bench/peers/flow_outputs_onnxruntime.py", "utf8"), folder) as string,
    );
  });
}

/** Smallest first. */
function gapsBetween(ours: Readonly<Record<string, Float64Array>>, theirs: Outputs): Float64Array {
  const gaps = Object.entries(ours).flatMap(([name, values]) => {
    if (theirs[name].length !== values.length) throw new Error(`The output "${name}" has another size`);
    const size = Math.sqrt(values.reduce((sum, value) => sum + value ** 2, 0) / values.length) || 1;
    return Array.from(values, (value, at) => Math.abs(value - theirs[name][at]) / size);
  });
  return Float64Array.from(gaps).sort();
}

async function compare(name: string): Promise<string[]> {
  const config = configSchema.parse(configs[name]);
  const filled = await eventsFor(config);
  const events = [...filled, { ...filled[0], count: 0 }];
  const model = createModel(config, layoutOf(events, config), { threads: 1 });
  disturb(model);
  const ours = await model.trainer.predict(model.examples(events, false));
  const { outputs, paddingGap } = await askPeer(model, events);
  model.trainer.close();
  const gaps = gapsBetween(ours, outputs);
  const beyond = gaps.filter((gap) => !(gap <= tolerance)).length;
  const figures = [gaps[gaps.length >> 1], gaps[gaps.length - 1]].map((gap) => gap.toExponential(0));
  return [name, String(gaps.length), ...figures, String(beyond), rounded(paddingGap)];
}

export async function run(): Promise<void> {
  if (!python) console.log("Skipped: TRIGSMITH_PYTHON names no Python with ONNX Runtime.");
  if (!python || !hasSharedData()) return;
  const chosen = Object.keys(configs).filter((name) => process.argv.includes(name));
  const rows: string[][] = [];
  for (const name of chosen.length > 0 ? chosen : Object.keys(configs)) rows.push(await compare(name));
  console.log(
    printTable([
      ["model", "values", "median gap", "largest gap", `beyond ${tolerance}`, "gap from padding"],
      ...rows,
    ]),
  );
}
