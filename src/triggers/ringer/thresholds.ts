/** A threshold for each bin of ET and |eta|, which may slope with pile-up. */

import { z } from "zod";
import { binCount } from "../calorimeter/bins.ts";
import { Roc } from "../calorimeter/roc.ts";
import { bestSp } from "./sp.ts";

function edges(values: number[], most: number): z.ZodDefault<z.ZodArray<z.ZodNumber>> {
  return z
    .array(z.number().min(0).max(most))
    .min(2)
    .max(17)
    .refine((list) => list.every((edge, at) => at === 0 || edge > list[at - 1]), "the edges must ascend")
    .default(values)
    .describe("A bin holds low < value <= high. A candidate outside every bin is rejected");
}

export const thresholdsSchema = z.strictObject({
  etEdgesGeV: edges([15, 20, 30, 40, 50, 4000], 4000),
  etaEdges: edges([0, 0.8, 1.37, 1.54, 2.37, 2.5], 7),
  criterion: z
    .enum(["efficiency", "sp", "sp2007"])
    .default("efficiency")
    .describe("What sets each bin's threshold"),
  efficiency: z.number().gt(0).lt(1).default(0.964).describe("The share of electrons to keep"),
  maxPileup: z.int().min(0).max(511).default(200).describe("Thresholds stop moving here"),
  leastElectrons: z
    .int()
    .min(1)
    .default(200)
    .describe("A bin with fewer takes the threshold of all bins together"),
});
export type ThresholdsConfig = z.infer<typeof thresholdsSchema>;

/** A candidate passes if its score is above offset + slope · min(pile-up, maxPileup). `electrons` were in this bin. */
export type Threshold = Readonly<{ offset: number; slope: number; electrons: number }>;

/** `bin` counts from 1 with eta running fastest, and is 0 outside every bin. */
export type Binned = Readonly<Record<"score" | "bin" | "pileup" | "isSignal" | "weight", ArrayLike<number>>>;

/** A slope is fitted only if a flat threshold fails unevenly by this many standard deviations: else it would be noise. */
const slopeSignificance = 2.5;

type Electron = Readonly<{ score: number; pileup: number }>;

/** Just under the lowest score that has to pass. */
function offsetFor(electrons: readonly Electron[], slope: number, efficiency: number): number {
  const levels = Float64Array.from(electrons, ({ score, pileup }) => score - slope * pileup).sort();
  return levels[Math.floor((1 - efficiency) * levels.length + 1e-9)] - 1e-6;
}

function failsUnevenly(electrons: readonly Electron[], efficiency: number): boolean {
  const offset = offsetFor(electrons, 0, efficiency);
  const mean = electrons.reduce((sum, { pileup }) => sum + pileup, 0) / electrons.length;
  const spread = electrons.reduce((sum, { pileup }) => sum + (pileup - mean) ** 2, 0);
  const excess = electrons.reduce((sum, { score, pileup }) => sum + (score > offset ? 0 : pileup - mean), 0);
  return (
    spread > 1e-9 &&
    excess ** 2 > slopeSignificance ** 2 * efficiency * (1 - efficiency) * spread &&
    excess !== 0
  );
}

/** Quantile regression. Its loss is convex in the slope, so thirds of the interval can be discarded. */
function fitSlope(electrons: readonly Electron[], efficiency: number): number {
  const loss = (slope: number): number => {
    const offset = offsetFor(electrons, slope, efficiency);
    const margins = electrons.map(({ score, pileup }) => score - slope * pileup - offset);
    return margins.reduce((sum, margin) => sum + margin * (margin > 0 ? 1 - efficiency : -efficiency), 0);
  };
  let [low, high] = [-1, 1];
  while (high - low > 1e-4) {
    const third = (high - low) / 3;
    if (loss(low + third) < loss(high - third)) high -= third;
    else low += third;
  }
  return (low + high) / 2;
}

function fitLine(
  binned: Binned,
  rows: readonly number[],
  config: ThresholdsConfig,
): Omit<Threshold, "electrons"> {
  const electrons = rows
    .filter((row) => binned.isSignal[row])
    .map((row) => ({ score: binned.score[row], pileup: Math.min(binned.pileup[row], config.maxPileup) }));
  const bySp = config.criterion !== "efficiency" && electrons.length < rows.length;
  const { efficiency } = bySp
    ? bestSp(new Roc(binned, rows), config.criterion === "sp" ? "current" : "2007")
    : config;
  const slope = failsUnevenly(electrons, efficiency) ? fitSlope(electrons, efficiency) : 0;
  return { offset: offsetFor(electrons, slope, efficiency), slope };
}

/** The scores of `rows` should come from networks that did not train on them. There is at least one electron. */
export function fitThresholds(
  binned: Binned,
  rows: readonly number[],
  config: ThresholdsConfig,
): Threshold[] {
  const inclusive = fitLine(binned, rows, config);
  return Array.from({ length: binCount(config) }, (_, at) => {
    const inBin = rows.filter((row) => binned.bin[row] === at + 1);
    const electrons = inBin.filter((row) => binned.isSignal[row]).length;
    return { ...(electrons < config.leastElectrons ? inclusive : fitLine(binned, inBin, config)), electrons };
  });
}
