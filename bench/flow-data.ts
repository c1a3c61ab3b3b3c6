/** The simple hit simulation, the hit features against the size of an event, and the firmware's area and physics. */

import { join } from "node:path";
import { withError } from "../src/toolkit.ts";
import { hitFeaturesConfig, hitSimulationConfig } from "../src/triggers/particle-flow/hits/config.ts";
import { withHitFeatures } from "../src/triggers/particle-flow/hits/features.ts";
import { hitEvents } from "../src/triggers/particle-flow/hits/simulate.ts";
import type { FlowMetrics } from "../src/triggers/particle-flow/measure.ts";
import { simulate, study } from "../src/triggers.ts";
import { hasSharedData, inScratchFolder, printTable, rounded, sharedData } from "./support.ts";

const simulatedEvents = 1000;
const hitsPerTiming = 200_000;

async function cpuSeconds(work: () => unknown): Promise<number> {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1e6;
}

async function timeFeatures(): Promise<void> {
  const features = hitFeaturesConfig.parse({ tracker_neighborhood: true });
  const rows = [["Hits in the event", "CPU µs per hit, 154 columns"]];
  for (const jets of [10, 100, 1000]) {
    const [event] = await hitEvents(hitSimulationConfig.parse({ jet_gun: { jets } }), {
      seed: 1,
      first: 0,
      count: 1,
    });
    const rounds = Math.ceil(hitsPerTiming / event.count);
    const work = (): void => {
      for (let round = 0; round < rounds; round++) withHitFeatures(event, features);
    };
    const seconds = Math.min(await cpuSeconds(work), await cpuSeconds(work));
    rows.push([String(event.count), rounded((1e6 * seconds) / (rounds * event.count))]);
  }
  console.log(printTable(rows));
}

async function measureFirmware(folder: string): Promise<void> {
  // The large model is not at issue here.
  const options = { data: sharedData("simulated/flow_ttbar.parquet"), config: { num_steps: 1 } };
  const { metrics, sample } = await study("particle-flow", join(folder, "study"), options);
  const rows = ["firmware", "firmwareInFloat", "candidates"].map((name) => {
    const { jets, missingPt, particles } = metrics[name] as Required<FlowMetrics>;
    const figures = [jets.median, jets.iqrOverMedian, jets.matched, missingPt.errorGeV.iqr, particles.f1];
    return [name, ...figures.map(withError)];
  });
  const heading = ["", "Jet median", "IQR / median", "Matched", "Missing pT IQR (GeV)", "F1"];
  console.log(`${sample}\n${printTable([heading, ...rows])}\n${JSON.stringify(metrics.hardware)}`);
}

export async function run(): Promise<void> {
  await inScratchFolder(async (folder) => {
    const out = join(folder, "hits.parquet");
    const seconds = await cpuSeconds(() =>
      simulate("particle-flow", out, { events: simulatedEvents, threads: 1 }),
    );
    console.log(`Simulated and written: ${rounded(simulatedEvents / seconds)} top pairs per CPU second\n`);
    await timeFeatures();
    if (hasSharedData() && process.argv[3] !== "hits") await measureFirmware(folder);
  });
}
