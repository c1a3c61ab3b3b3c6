/** The figures that the studies of both calorimeter triggers give. */

import { type Estimate, Moments, type Proportion, shareOf, upTo, withError } from "../../toolkit.ts";
import type { Labelled } from "./labelled.ts";

export type DecisionFigures = Readonly<Record<"efficiency" | "falseAlarm", Proportion>>;

/** The weighted shares of signal and of background that are accepted, among some `rows` or all. */
export function decisionFigures(
  { isSignal, weight }: Pick<Labelled, "isSignal" | "weight">,
  accept: ArrayLike<number>,
  rows: readonly number[] = upTo(accept.length),
): DecisionFigures {
  const [falseAlarm, efficiency] = [0, 1].map((kind) =>
    shareOf(
      rows.length,
      (at) => accept[rows[at]] > 0,
      (at) => (isSignal[rows[at]] === kind ? weight[rows[at]] : 0),
    ),
  );
  return { efficiency, falseAlarm };
}

/** The mean of one figure from each fold, with its standard error. */
export function meanOfFolds(values: readonly number[]): Estimate {
  const moments = new Moments();
  for (const value of values) moments.add(value);
  return { value: moments.mean.value, error: moments.deviation.value / Math.sqrt(values.length - 1) };
}

export function percentWithError({ value, error }: Estimate): string {
  return withError({ value: 100 * value, error: 100 * error });
}
