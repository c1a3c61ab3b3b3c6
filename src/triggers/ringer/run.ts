import { type EventOptions, InputError } from "../../index.ts";
import { tallied } from "../../toolkit.ts";
import type { ReadOptions } from "../calorimeter/read.ts";
import { countOf, writeDecisions } from "../calorimeter/run.ts";
import type { RunRequest, ShardOutcome } from "../types.ts";
import type { Config } from "./config.ts";
import { openRinger, type RingCandidates, type RingerDecisions } from "./decide.ts";
import { type RingLayout, ringLayout } from "./layout.ts";
import { emptyScore } from "./program.ts";
import { ringsOfRegions } from "./rings.ts";
import { designOf, readWeights } from "./weights.ts";

export function readySums(
  { ringColumns }: Config,
  { columns = ringColumns }: EventOptions,
  { count }: RingLayout,
): ReadOptions["sums"] {
  return columns.length > 0 ? { columns, count } : undefined;
}

function applyTo(
  request: RunRequest<Config>,
  layout: RingLayout,
  pileup: string | number,
  decide: (candidates: RingCandidates) => RingerDecisions & Readonly<{ counts: Record<string, number> }>,
): Promise<ShardOutcome> {
  const reading = {
    sums: readySums(request.config, request.options, layout),
    extra: typeof pileup === "string" ? [pileup] : [],
  };
  let spare: Float64Array | undefined;
  return writeDecisions(
    request,
    (regions) => {
      const { count, etGeV, eta, extra } = regions;
      const pileups = typeof pileup === "string" ? extra[0] : new Float64Array(count).fill(pileup);
      const rings = ringsOfRegions(regions, layout, spare);
      if (rings.length > (spare?.length ?? 0)) spare = rings;
      const { score, accept, bin, counts } = decide({
        rings,
        etGeV,
        eta,
        pileup: pileups,
      });
      return {
        score,
        accept,
        counts: { "outside every bin": countOf(bin, (index) => index === 0), ...counts },
      };
    },
    reading,
  );
}

async function runAtlasSet(request: RunRequest<Config>, path: string): Promise<ShardOutcome> {
  const { pileup, rings, geometry } = request.config;
  if (pileup === undefined)
    throw new InputError(
      path,
      "its thresholds depend on pile-up",
      'Set "pileup" in the config to a column, such as "avgmu", or a number.',
    );
  const { openAtlasSet, undefinedScore } = await import("./atlas.ts");
  const layout = ringLayout(rings, geometry);
  const set = await openAtlasSet(path, layout);
  return applyTo(request, layout, pileup, (candidates) => {
    const decisions = set.decide(candidates);
    const empty = decisions.score.filter(
      (score, row) => score === undefinedScore && decisions.bin[row] > 0,
    ).length;
    return { ...decisions, counts: { empty } };
  }).finally(() => set.close());
}

export async function run(request: RunRequest<Config>): Promise<ShardOutcome> {
  const { config, options } = request;
  if (config.atlasSet !== undefined) return runAtlasSet(request, config.atlasSet);
  const weights = readWeights(request.weights);
  const design = designOf(weights, config);
  const ringer = await openRinger(design, options);
  const untrained = "in bins with no training electrons";
  const { counts, warnings = [] } = await applyTo(
    request,
    design.layout,
    config.pileup ?? weights.meanPileup,
    (candidates) => {
      const { score, accept, bin } = ringer.decide(candidates);
      const empty = countOf(score, (value) => value === emptyScore);
      return {
        score,
        accept,
        bin,
        counts: {
          empty,
          [untrained]: countOf(bin, (index) => design.thresholds[index - 1]?.electrons === 0),
        },
      };
    },
  ).finally(() => ringer.close());
  const saturated = ringer.saturatedRings();
  const note = tallied`${[saturated, "ring sum"]} did not fit the firmware's input, and saturated. A study with more "ringBits" widens it.`;
  return { counts, warnings: [...warnings, note] };
}
