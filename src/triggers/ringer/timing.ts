/** What each step costs on this machine. */

import { type EngineOptions, upTo } from "../../toolkit.ts";
import { pickRegions } from "../calorimeter/regions.ts";
import { classify } from "./classifier.ts";
import { openRinger } from "./decide.ts";
import { type Projection, project } from "./ica.ts";
import { normalizeRings } from "./normalize.ts";
import type { Design } from "./program.ts";
import { findPeaks, ringsOfRegions, sumRings } from "./rings.ts";
import { type StudySample, subset } from "./sample.ts";

/** Microseconds for each region. The float steps are for comparison: the integer design does the work of all three. */
export type Timing = Readonly<
  Record<"normalization" | "network" | "integerDesign" | "total", number> &
    Partial<Record<"peaks" | "rings" | "ica", number>>
>;

const regionsTimed = 2048;
const repeats = 30;

/** CPU time, in the best of several runs: the first ones compile, and other work only ever adds time. */
function microseconds(regions: number, work: () => unknown): number {
  let best = Infinity;
  for (let repeat = 0; repeat < repeats; repeat++) {
    const start = process.cpuUsage();
    work();
    const { user, system } = process.cpuUsage(start);
    best = Math.min(best, user + system);
  }
  return best / regions;
}

export async function timeSteps(
  sample: StudySample,
  design: Design,
  ica: Projection | undefined,
  { engine }: EngineOptions,
): Promise<Timing> {
  const rows = upTo(Math.min(regionsTimed, sample.regions.count));
  const [regions, candidates] = [pickRegions(sample.regions, rows), subset(sample, rows)];
  const { layout, normalization, classifier } = design;
  const ringer = await openRinger(design, { engine, threads: 1 });
  const time = (work: () => unknown): number => microseconds(rows.length, work);
  const [peaks, spare] = [findPeaks(regions, layout), candidates.rings.slice()];
  const timing = {
    ...(sample.hasCells && {
      peaks: time(() => findPeaks(regions, layout)),
      rings: time(() => sumRings(regions, layout, peaks, spare)),
    }),
    normalization: time(() => normalizeRings(candidates.rings, layout, normalization)),
    ica: ica && time(() => project(ica, candidates.normalized)),
    network: time(() => classify(classifier, candidates)),
    integerDesign: time(() => ringer.decide(candidates)),
    total: time(() => ringer.decide({ ...candidates, rings: ringsOfRegions(regions, layout, spare) })),
  };
  ringer.close();
  return timing;
}
