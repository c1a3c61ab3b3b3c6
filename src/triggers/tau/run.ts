import { tallied } from "../../toolkit.ts";
import { writeDecisions } from "../calorimeter/run.ts";
import type { Findings, RunRequest } from "../types.ts";
import type { Config } from "./config.ts";
import { openTau } from "./decide.ts";
import { emptyScore } from "./formats.ts";
import { largestPixel, pixelsOf } from "./image.ts";
import { readWeights } from "./weights.ts";

function countOf(values: ArrayLike<number>, wanted: number): number {
  let count = 0;
  for (let at = 0; at < values.length; at++) if (values[at] === wanted) count++;
  return count;
}

export async function run(request: RunRequest<Config>): Promise<Findings> {
  const weights = await readWeights(request.weights, request.config);
  const tau = await openTau(weights, request.options);
  let saturated = 0;
  const { counts, warnings = [] } = await writeDecisions(request, (regions) => {
    const pixels = pixelsOf(regions, weights.layout);
    const { score, accept, bin } = tau.decide({ ...regions, pixels });
    saturated += countOf(pixels, largestPixel);
    return {
      score,
      accept,
      counts: { "outside every bin": countOf(bin, 0), empty: countOf(score, emptyScore) },
    };
  }).finally(() => tau.close());
  const note = tallied`${[saturated, "pixel"]} did not fit 16 bits, and saturated. A study with a larger "image.stepMeV" reaches further.`;
  return { counts, warnings: [...warnings, note] };
}
