/** The finders' figures on our simulation. */

import {
  areaUnderCurve,
  type Estimate,
  type Point,
  type Proportion,
  scaled,
  scanScores,
  shareOf,
} from "../../toolkit.ts";
import { efficiencyAgainst, pointAt, pointsOf, ratesAbove, resolutionAgainst } from "../muons/index.ts";
import type { Config } from "./config.ts";
import type { Muons, Stage } from "./emulation.ts";
import { isTrueEdge } from "./graph-data.ts";
import { acceptedEta, edges } from "./layers.ts";
import { displacedSignal } from "./objective.ts";
import type { Sectors } from "./sectors.ts";
import { sectorsInDetector } from "./simulation.ts";
import type { Finder } from "./training.ts";

export const pileups = [140, 200, 250, 300];
const ptEdgesGeV = [2.5, 5, 8, 10, 12, 14, 16, 18, 20, 22, 25, 30, 35, 40, 50, 60];
const thresholdsGeV = [5, 8, 10, 12, 14, 17, 20, 25, 30, 40];
const etaEdges = Array.from(
  { length: 11 },
  (_, at) => acceptedEta[0] + (at * (acceptedEta[1] - acceptedEta[0])) / 10,
);
const d0EdgesCm = [0, 10, 20, 30, 45, 60, 75, 90, 105, 120];
/** The plateau starts at this many times the threshold. */
const plateauFactor = 1.25;

/** `rate` is at the study's pile-up, and `scan` at each of `pileups`. */
export type Samples = Readonly<
  Record<"prompt" | "displaced" | "rate", Sectors> & { scan: readonly Sectors[] }
>;

export type Accuracy = Readonly<{
  /** Half the central 68% of ln(measured pT / true pT). */
  ptResolution: Point[];
  chargeRight: Proportion;
}>;

export type PromptFigures = Accuracy &
  Readonly<
    Record<"turnOn" | "againstEta" | "againstD0" | "rateAgainstThreshold" | "rateAgainstPileup", Point[]>
  > &
  Readonly<Record<"plateau" | "rateKhz" | "displacedEfficiency", Proportion>>;

export type DisplacedFigures = Readonly<{
  threshold: number;
  /** The threshold of the prompt trigger beside it, if any. */
  promptGeV: number | undefined;
  plateau: Proportion;
  againstD0: Point[];
  efficiency: Proportion;
  rateKhz: Proportion;
}>;

/** A finder whose tracks with too few layers count as none. */
export function withLeastLayers(finder: Finder, { leastLayers }: Config): Finder {
  return (sectors) => {
    const muons = finder(sectors);
    const cut = (values: Float32Array, none: number): Float32Array =>
      values.map((value, event) => (muons.layers[event] < leastLayers ? none : value));
    return {
      ...muons,
      pt: cut(muons.pt, 0),
      freePt: cut(muons.freePt, 0),
      displaced: cut(muons.displaced, -Infinity),
    };
  };
}

function ratesOf({ truth }: Sectors, values: ArrayLike<number>, thresholds: readonly number[]): Proportion[] {
  return ratesAbove(values, thresholds, truth.weight).map((rate) => scaled(rate, sectorsInDetector));
}

export function accuracyOf({ truth, count }: Sectors, { pt, charge }: Muons): Accuracy {
  return {
    ptResolution: resolutionAgainst(truth.ptGeV, [4, 6, 8, 11, 15, 20, 28, 40, 60], (event) =>
      pt[event] > 0 ? Math.log(pt[event] / truth.ptGeV[event]) : Number.NaN,
    ),
    chargeRight: shareOf(
      count,
      (event) => charge[event] === truth.charge[event],
      (event) => Number(pt[event] > 0),
    ),
  };
}

/** Of muons above the displaced trigger's pT. */
export function d0Resolution({ truth }: Sectors, { pt, d0 }: Muons): Point[] {
  return resolutionAgainst(truth.d0Cm.map(Math.abs), d0EdgesCm, (event) =>
    pt[event] > 0 && truth.ptGeV[event] >= displacedSignal.leastPtGeV
      ? d0[event] - truth.d0Cm[event]
      : Number.NaN,
  );
}

function displacedShares(
  { truth, count }: Sectors,
  passes: (event: number) => boolean,
): Pick<DisplacedFigures, "againstD0" | "efficiency"> {
  const sizes = truth.d0Cm.map((d0, event) =>
    truth.ptGeV[event] >= displacedSignal.leastPtGeV ? Math.abs(d0) : -1,
  );
  return {
    againstD0: pointsOf(efficiencyAgainst(sizes, d0EdgesCm, passes)),
    efficiency: shareOf(count, passes, (event) => Number(sizes[event] >= displacedSignal.leastD0Cm)),
  };
}

export function measurePrompt(
  finder: Finder,
  { prompt, displaced, rate, scan }: Samples,
  { thresholdGeV }: Config,
): PromptFigures {
  const [found, foundDisplaced, ratePt] = [finder(prompt), finder(displaced), finder(rate).pt];
  const passes = (event: number): boolean => found.pt[event] >= thresholdGeV;
  const isOnPlateau = (event: number): boolean => prompt.truth.ptGeV[event] >= plateauFactor * thresholdGeV;
  const { againstD0, efficiency } = displacedShares(
    displaced,
    (event) => foundDisplaced.pt[event] >= thresholdGeV,
  );
  return {
    ...accuracyOf(prompt, found),
    plateau: shareOf(prompt.count, passes, (event) => Number(isOnPlateau(event))),
    rateKhz: ratesOf(rate, ratePt, [thresholdGeV])[0],
    displacedEfficiency: efficiency,
    turnOn: pointsOf(efficiencyAgainst(prompt.truth.ptGeV, ptEdgesGeV, passes)),
    againstEta: pointsOf(
      efficiencyAgainst(
        prompt.truth.eta.map((eta, event) => (isOnPlateau(event) ? eta : 0)),
        etaEdges,
        passes,
      ),
    ),
    againstD0,
    rateAgainstThreshold: ratesOf(rate, ratePt, thresholdsGeV).map((each, at) =>
      pointAt(thresholdsGeV[at], each),
    ),
    rateAgainstPileup: scan.map((events, at) =>
      pointAt(pileups[at], ratesOf(events, events === rate ? ratePt : finder(events).pt, [thresholdGeV])[0]),
    ),
  };
}

/** The lowest of the scores at which the rate stays within a budget, by bisection. */
function thresholdWithin(events: Sectors, scores: Float32Array, budgetKhz: number): number {
  const steps = [...Float32Array.from(new Set(scores)).sort().filter(Number.isFinite), Number.MAX_VALUE];
  let [low, high] = [0, steps.length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (ratesOf(events, scores, [steps[middle]])[0].value <= budgetKhz) high = middle;
    else low = middle + 1;
  }
  return steps[low];
}

/**
 * The trigger on the displaced score, alone or beside a prompt trigger that has half of the rate.
 * Its threshold gives it the baseline's rate on `validation`, and its figures are from `test`.
 */
export function measureDisplaced(
  finder: Finder,
  baseline: Finder,
  validation: Sectors,
  test: Samples,
  { thresholdGeV }: Config,
): Readonly<Record<"alone" | "withPrompt", DisplacedFigures>> {
  const budgetKhz = ratesOf(validation, baseline(validation).pt, [thresholdGeV])[0].value;
  const found = [validation, test.rate, test.displaced, test.prompt].map(finder);
  const sharedGeV = Math.max(thresholdGeV, thresholdWithin(validation, found[0].pt, budgetKhz / 2));
  const [alone, withPrompt] = [Infinity, sharedGeV].map((promptGeV): DisplacedFigures => {
    const [tuning, rate, signal, prompt] = found.map(({ pt, displaced }) =>
      displaced.map((score, event) => (pt[event] >= promptGeV ? Infinity : score)),
    );
    const threshold = thresholdWithin(validation, tuning, budgetKhz);
    return {
      threshold,
      promptGeV: Number.isFinite(promptGeV) ? promptGeV : undefined,
      plateau: shareOf(
        test.prompt.count,
        (event) => prompt[event] >= threshold,
        (event) => Number(test.prompt.truth.ptGeV[event] >= plateauFactor * thresholdGeV),
      ),
      rateKhz: ratesOf(test.rate, rate, [threshold])[0],
      ...displacedShares(test.displaced, (event) => signal[event] >= threshold),
    };
  });
  return { alone, withPrompt };
}

export function edgeArea(scores: ArrayLike<number>, isTrue: ArrayLike<number>): Estimate {
  const [rows, score, isSignal] = [scores.length, Float64Array.from(scores), Float64Array.from(isTrue)];
  const chunk = {
    score,
    isSignal,
    weight: new Float64Array(rows).fill(1),
    eventWeight: new Float64Array(rows),
  };
  return areaUnderCurve(scanScores({ rows, chunks: () => [chunk] }));
}

/** `tracks` is the stage of `trackProgram`. */
export function firmwareEdgeArea(tracks: Stage, sectors: Sectors): Estimate {
  const [scores, isTrue]: number[][] = [[], []];
  tracks(sectors, ([isEdge, codes], first, count) => {
    for (let at = 0; at < count * edges.length; at++) {
      if (!isEdge[at]) continue;
      scores.push(codes[at]);
      isTrue.push(Number(isTrueEdge(sectors, first + Math.floor(at / edges.length), at % edges.length)));
    }
  });
  return edgeArea(scores, isTrue);
}
