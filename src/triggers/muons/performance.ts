/** What the studies of both muon finders measure. A trigger pT of 0 means no track. */

import { type Point, type Proportion, scaled, shareOf, type TurnOn, TurnOnCounter } from "../../toolkit.ts";

type Values = ArrayLike<number>;

/** 2,808 bunches, 11,246 times a second. */
export const crossingRateKhz = 2808 * 11.246;

/** Sorts a copy, and takes the nearest rank. */
export function quantiles(values: Values, shares: readonly number[]): number[] {
  const sorted = Float64Array.from(values).sort();
  return shares.map((share) => sorted[Math.round(share * (sorted.length - 1))] ?? Number.NaN);
}

/** The share of rows for which `passes` holds, in bins of `values`. Rows outside the edges are left out. */
export function efficiencyAgainst(
  values: Values,
  edges: readonly number[],
  passes: (row: number) => boolean,
): TurnOn {
  const counter = new TurnOnCounter(edges);
  for (let row = 0; row < values.length; row++) counter.add(values[row], passes(row), 1);
  return counter.result;
}

export function pointAt(x: number, { value, low, high }: Proportion): Point {
  return { x, y: value, low, high };
}

export function pointsOf({ bins }: TurnOn): Point[] {
  return bins.map(({ from, to, efficiency: { value, low, high } }) => ({
    x: (from + to) / 2,
    y: value,
    low,
    high,
    from,
    to,
  }));
}

/** The rate in kHz at each threshold, from the highest trigger pT of each crossing. */
export function ratesAbove(
  highestPt: Values,
  thresholdsGeV: readonly number[],
  weights?: Values,
): Proportion[] {
  const weightOf = (row: number): number => weights?.[row] ?? 1;
  return thresholdsGeV.map((threshold) =>
    scaled(
      shareOf(highestPt.length, (row) => highestPt[row] >= threshold, weightOf),
      crossingRateKhz,
    ),
  );
}

/** Points of a rising curve from a finder's raw pT to the trigger's scaled pT. */
export type PtScale = readonly (readonly [rawGeV: number, scaledGeV: number])[];

const scalePointsGeV = [2, 3, 4, 5, 6, 8, 10, 12, 14, 17, 20, 25, 30, 40, 50, 70, 100];
/** Muons within this factor of a point of the scale count as being at it. */
const scaleWindow = 1.08;
const leastMuons = 20;

/** The scale on which a muon at a threshold passes it with the chance `efficiency`, if it has a track. */
export function fitPtScale(truePt: Values, rawPt: Values, efficiency = 0.9): PtScale {
  const ratios = scalePointsGeV.map((): number[] => []);
  for (let row = 0; row < truePt.length; row++) {
    const point = scalePointsGeV.findIndex(
      (pt) => truePt[row] < pt * scaleWindow && truePt[row] * scaleWindow > pt,
    );
    if (point >= 0 && rawPt[row] > 0) ratios[point].push(rawPt[row] / truePt[row]);
  }
  const scale: [number, number][] = [];
  for (const [point, pt] of scalePointsGeV.entries()) {
    const raw = pt * quantiles(ratios[point], [1 - efficiency])[0];
    if (ratios[point].length >= leastMuons && raw > (scale.at(-1)?.[0] ?? 0)) scale.push([raw, pt]);
  }
  return scale;
}

/** Linear between the points, and in proportion beyond them. */
export function scalePt(scale: PtScale, rawGeV: number): number {
  const next = scale.findIndex(([raw]) => raw > rawGeV);
  if (next <= 0) {
    const [raw, pt] = scale.at(next) ?? [1, 1];
    return (rawGeV * pt) / raw;
  }
  const [[from, low], [to, high]] = [scale[next - 1], scale[next]];
  return low + ((high - low) * (rawGeV - from)) / (to - from);
}

/** Half the central 68% of `residual` in bins of `values`, with the error that a Gaussian would give. NaN is left out. */
export function resolutionAgainst(
  values: Values,
  edges: readonly number[],
  residual: (row: number) => number,
): Point[] {
  const bins = edges.slice(1).map((): number[] => []);
  for (let row = 0; row < values.length; row++) {
    const [bin, value] = [edges.findLastIndex((edge) => edge <= values[row]), residual(row)];
    if (!Number.isNaN(value)) bins[bin]?.push(value);
  }
  return bins.flatMap((residuals, bin) => {
    if (residuals.length < leastMuons) return [];
    const [lower, upper] = quantiles(residuals, [0.16, 0.84]);
    const [from, to, y] = [edges[bin], edges[bin + 1], (upper - lower) / 2];
    const error = (0.96 * y) / Math.sqrt(residuals.length);
    return [{ x: (from + to) / 2, y, low: y - error, high: y + error, from, to }];
  });
}
