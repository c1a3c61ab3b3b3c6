/** A threshold on the score for each bin of ET and |eta|. */

import { z } from "zod";
import { binCount } from "../calorimeter/bins.ts";
import { emptyScore, scoreStep } from "./formats.ts";

/** The firmware's ports for ET, in GeV, and for |eta|. Edges are put on their grids. */
export const etPort = { bits: 17, scale: 2 ** -4 };
export const etaPort = { bits: 13, scale: 2 ** -10 };

function edgesOn({ bits, scale }: typeof etPort, usual: number[]): z.ZodDefault<z.ZodArray<z.ZodNumber>> {
  return z
    .array(
      z
        .number()
        .min(0)
        .max((2 ** bits - 2) * scale),
    )
    .min(2)
    .max(33)
    .refine(
      (edges) => edges.slice(1).every((edge, at) => edge - edges[at] >= scale),
      `edges must rise by ${scale} or more`,
    )
    .default(usual);
}

export const binningSchema = z.strictObject({
  efficiency: z.number().gt(0).max(1).default(0.9).describe("The share of taus that each bin keeps"),
  etEdgesGeV: edgesOn(etPort, [5, 10, 15, 20, 4000]).describe("A bin holds low < ET <= high"),
  etaEdges: edgesOn(etaPort, [0, 1.4]).describe("Of |eta|. A region outside every bin is rejected"),
  leastTaus: z.int().min(1).default(50).describe("A bin with fewer takes the threshold of all bins together"),
});
export type Binning = z.infer<typeof binningSchema>;

/** The lowest score that passes in each bin, from the scores and bins (counted from 1) of taus that no fit has seen. */
export function fitThresholds(
  scores: ArrayLike<number>,
  bins: ArrayLike<number>,
  binning: Binning,
): number[] {
  const all = Float64Array.from(scores);
  const cutOf = (kept: Float64Array): number =>
    Math.max(
      kept.toSorted()[Math.floor(kept.length * (1 - binning.efficiency) + 1e-9)],
      emptyScore + scoreStep,
    );
  return Array.from({ length: binCount(binning) }, (_, bin) => {
    const own = all.filter((_, row) => bins[row] === bin + 1);
    return cutOf(own.length >= binning.leastTaus ? own : all);
  });
}
