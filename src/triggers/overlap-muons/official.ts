/** A finder against the official one, on the test rows where that has an answer. */

import { Random } from "../../index.ts";
import { type Point, type Proportion, shareOf, upTo } from "../../toolkit.ts";
import { efficiencyAgainst, pointsOf, quantiles } from "../muons/index.ts";
import type { Scored } from "./labelled.ts";

const officialThresholdGeV = 20;
const hardFromGeV = 25;
const softGeV = [5, 15];
const resamples = 1000;

type Answer = Readonly<Record<"pt" | "charge", ArrayLike<number>>>;

/** At the highest threshold that keeps as many muons above 25 GeV as the official finder does at 20 GeV. */
export type Comparison = Readonly<{
  thresholdGeV: number;
  hardKept: Proportion;
  softPassed: Proportion;
  /** Soft muons passed, over the official count. The 68% interval is from resampling rows, threshold and all. */
  softRatio: Readonly<Record<"value" | "low" | "high", number>>;
  /** A row with no track counts as wrong. */
  chargeRight: Proportion;
  turnOn: Point[];
}>;

export function compareWithOfficial(
  { sectors, official }: Scored,
  { pt, charge }: Answer,
  seed: number,
): Comparison {
  const { truth, count } = sectors;
  const hasAnswer = (row: number): boolean => official.pt[row] > 0;
  const isHard = (row: number): boolean => hasAnswer(row) && truth.ptGeV[row] > hardFromGeV;
  const isSoft = (row: number): boolean =>
    hasAnswer(row) && truth.ptGeV[row] >= softGeV[0] && truth.ptGeV[row] < softGeV[1];
  const passesOfficial = (row: number): boolean => official.pt[row] >= officialThresholdGeV;
  const match = (rows: readonly number[]): Readonly<{ thresholdGeV: number; ratio: number }> => {
    const [hard, soft] = [rows.filter(isHard), rows.filter(isSoft)];
    const thresholdGeV = hard.map((row) => pt[row]).sort((left, right) => right - left)[
      hard.filter(passesOfficial).length - 1
    ];
    return {
      thresholdGeV,
      ratio: soft.filter((row) => pt[row] >= thresholdGeV).length / soft.filter(passesOfficial).length,
    };
  };
  const [rows, random] = [upTo(count).filter(hasAnswer), new Random(seed)];
  const { thresholdGeV, ratio } = match(rows);
  const [low, high] = quantiles(
    Array.from({ length: resamples }, () => match(rows.map(() => random.choice(rows))).ratio),
    [0.16, 0.84],
  );
  const passes = (row: number): boolean => pt[row] >= thresholdGeV;
  return {
    thresholdGeV,
    hardKept: shareOf(count, passes, (row) => Number(isHard(row))),
    softPassed: shareOf(count, passes, (row) => Number(isSoft(row))),
    softRatio: { value: ratio, low, high },
    chargeRight: shareOf(
      count,
      (row) => charge[row] === truth.charge[row],
      (row) => Number(hasAnswer(row)),
    ),
    turnOn: pointsOf(
      efficiencyAgainst(
        truth.ptGeV.map((value, row) => (hasAnswer(row) ? value : -1)),
        [2, 5, 8, 10, 12, 15, 18, 21, 25, 30, 40, 60],
        passes,
      ),
    ),
  };
}
