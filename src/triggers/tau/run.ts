import { tallied } from "../../toolkit.ts";
import { countOf, writeDecisions } from "../calorimeter/run.ts";
import type { RunRequest, ShardOutcome } from "../types.ts";
import type { Config } from "./config.ts";
import { openTau } from "./decide.ts";
import { emptyScore } from "./formats.ts";
import { largestPixel, pixelsOf } from "./image.ts";
import { readWeights } from "./weights.ts";

export async function run(request: RunRequest<Config>): Promise<ShardOutcome> {
  const weights = await readWeights(request.weights, request.config);
  const tau = await openTau(weights, request.options);
  let saturated = 0;
  const { counts, warnings = [] } = await writeDecisions(request, (regions) => {
    const pixels = pixelsOf(regions, weights.layout);
    const { score, accept, bin } = tau.decide({ ...regions, pixels });
    for (let at = 0; at < pixels.length; at++) if (pixels[at] === largestPixel) saturated++;
    return {
      score,
      accept,
      counts: {
        "outside every bin": countOf(bin, (value) => value === 0),
        empty: countOf(score, (value) => value === emptyScore),
      },
    };
  }).finally(() => tau.close());
  const note = tallied`${[saturated, "pixel"]} did not fit 16 bits, and saturated. A study with a larger "image.stepMeV" reaches further.`;
  return { counts, warnings: [...warnings, note] };
}
