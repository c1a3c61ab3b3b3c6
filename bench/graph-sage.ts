/** The GraphSAGE study on Cora, for seeds 1 to 10. The first compares every variant. */

import { join } from "node:path";
import { Moments, whole } from "../src/toolkit.ts";
import { study } from "../src/triggers.ts";
import { hasSharedData, inScratchFolder, printTable, sharedData } from "./support.ts";

const seeds = 10;

type Figures = Readonly<{
  testAccuracy: number;
  subgraphAccuracyByRule: Readonly<Record<string, number>>;
  lut: number;
  ff: number;
  dsp: number;
  cycles: number;
  variants: readonly Figures[];
}>;

function spreadOf(values: readonly number[], print: (value: number) => string): string[] {
  const moments = new Moments();
  for (const value of values) moments.add(value);
  const deviation = moments.deviation.value * Math.sqrt(values.length / (values.length - 1));
  return [moments.mean.value, deviation, Math.min(...values), Math.max(...values)].map(print);
}

async function studySeed(seed: number): Promise<Figures> {
  const options = { data: sharedData("cora"), seed, config: seed === 1 ? {} : { compare: [] } };
  const { metrics, summary } = await inScratchFolder((folder) =>
    study("graph-sage", join(folder, "study"), options),
  );
  if (seed === 1) console.log(`Seed 1\n${printTable(summary)}\n`);
  return metrics as Figures;
}

export async function run(): Promise<void> {
  if (!hasSharedData()) return;
  const all: Figures[] = [];
  for (let seed = 1; seed <= seeds; seed++) all.push(await studySeed(seed));
  const accuracy = (label: string, read: (figures: Figures) => number): string[] => [
    label,
    ...spreadOf(all.map(read), (share) => `${(100 * share).toFixed(1)}%`),
  ];
  console.log(
    printTable([
      [`${seeds} seeds`, "Mean", "Deviation", "Least", "Most"],
      accuracy("Float, whole graph", ({ variants }) => variants[0].testAccuracy),
      accuracy("Design, whole graph", ({ testAccuracy }) => testAccuracy),
      ...["nearest", "lowest-ids"].map((rule) =>
        accuracy(`Design, 8 nodes, ${rule}`, ({ subgraphAccuracyByRule }) => subgraphAccuracyByRule[rule]),
      ),
      ...(["lut", "ff", "dsp", "cycles"] as const).map((name) => [
        name,
        ...spreadOf(
          all.map((figures) => figures[name]),
          whole,
        ),
      ]),
    ]),
  );
}
