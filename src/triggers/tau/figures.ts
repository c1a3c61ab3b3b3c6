/** The physics figures of a study. Jets are reweighted to the taus' ET in all of them. */

import type { Estimate } from "../../toolkit.ts";
import { meanOfFolds } from "../calorimeter/figures.ts";
import { pickRows } from "../calorimeter/regions.ts";
import { Roc } from "../calorimeter/roc.ts";
import type { Contender, Sample } from "./compare.ts";
import { type Binning, fitThresholds } from "./thresholds.ts";

export type ScoreFigures = Readonly<{ auc: Estimate; aucByFold: readonly number[]; falseAlarm: Estimate }>;

export function scoreFigures(sample: Sample, { score }: Contender, efficiency: number): ScoreFigures {
  const rocs = sample.folds.map((rows) => new Roc({ ...sample, score }, rows));
  const aucByFold = rocs.map(({ area }) => area.value);
  const falseAlarm = meanOfFolds(rocs.map((roc) => roc.atEfficiency(efficiency).falseAlarm));
  return { auc: meanOfFolds(aucByFold), aucByFold, falseAlarm };
}

/** Taken fold by fold, so that what the two share of the sample's fluctuation cancels. */
export function aucDifference(own: ScoreFigures, other: ScoreFigures): Estimate {
  return meanOfFolds(own.aucByFold.map((auc, fold) => auc - other.aucByFold[fold]));
}

export function thresholdsOn(
  sample: Sample,
  { score, bin }: Contender,
  rows: readonly number[],
  binning: Binning,
): number[] {
  const taus = rows.filter((row) => sample.isSignal[row]);
  return fitThresholds(pickRows(score, taus), pickRows(bin, taus), binning);
}

/** Each half of a fold is cut with the thresholds of the other, so that no region helps to decide on itself. */
export function heldOutDecisions(sample: Sample, contender: Contender, binning: Binning): Uint8Array {
  const { score, bin } = contender;
  const accept = new Uint8Array(score.length);
  for (const rows of sample.folds) {
    const byClass = rows.toSorted((left, right) => sample.isSignal[left] - sample.isSignal[right]);
    const halves = [0, 1].map((half) => byClass.filter((_, at) => at % 2 === half));
    for (const [half, own] of halves.entries()) {
      const thresholds = thresholdsOn(sample, contender, halves[1 - half], binning);
      for (const row of own) accept[row] = Number(bin[row] > 0 && score[row] >= thresholds[bin[row] - 1]);
    }
  }
  return accept;
}
