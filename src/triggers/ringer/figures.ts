/** The study's figures, all from held-out rows. */

import type { Estimate, Proportion } from "../../toolkit.ts";
import { type DecisionFigures, decisionFigures, meanOfFolds } from "../calorimeter/figures.ts";
import { Roc } from "../calorimeter/roc.ts";
import type { Fold, StudySample } from "./sample.ts";
import { bestSp } from "./sp.ts";

/** Each is a mean over folds. `falseAlarm` is at the config's efficiency. */
export type ScoreFigures = Readonly<Record<"auc" | "falseAlarm" | "sp" | "sp2007", Estimate>>;

/** A selection by cuts, and the integer network at the same efficiency. */
export type CutFigures = DecisionFigures &
  Readonly<{ ringerFalseAlarm: Proportion; timesFewerJets?: Estimate }>;

export function scoreFigures(
  sample: StudySample,
  folds: readonly Fold[],
  score: Float64Array,
  efficiency: number,
): ScoreFigures {
  const rocs = folds.map(({ test }) => new Roc({ ...sample, score }, test));
  const mean = (figure: (roc: Roc) => number): Estimate => meanOfFolds(rocs.map(figure));
  return {
    auc: mean((roc) => roc.area.value),
    falseAlarm: mean((roc) => roc.atEfficiency(efficiency).falseAlarm),
    sp: mean((roc) => bestSp(roc).sp),
    sp2007: mean((roc) => bestSp(roc, "2007").sp),
  };
}

export function cutFigures(
  sample: StudySample,
  folds: readonly Fold[],
  accept: Float64Array,
  score: Float64Array,
): CutFigures {
  const figures = decisionFigures(sample, accept);
  const { threshold } = new Roc({ ...sample, score }).atEfficiency(figures.efficiency.value);
  const ringerFalseAlarm = decisionFigures(
    sample,
    score.map((value) => Number(value >= threshold)),
  ).falseAlarm;
  if (ringerFalseAlarm.value === 0) return { ...figures, ringerFalseAlarm };
  const ratioOn = (rows?: readonly number[]): number => {
    const cuts = new Roc({ ...sample, score: accept }, rows).atEfficiency(Number.MIN_VALUE);
    return cuts.falseAlarm / new Roc({ ...sample, score }, rows).atEfficiency(cuts.efficiency).falseAlarm;
  };
  // One fold may pass no jet at all, so the error is that of the jackknife, which leaves out a fold at a time.
  const error = (folds.length - 1) * meanOfFolds(folds.map(({ training }) => ratioOn(training))).error;
  return {
    ...figures,
    ringerFalseAlarm,
    timesFewerJets: { value: figures.falseAlarm.value / ringerFalseAlarm.value, error },
  };
}
