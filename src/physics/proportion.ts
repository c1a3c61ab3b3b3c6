import { betaBound } from "./beta.ts";

/** Entries, the sum of their weights, and the sum of the squares of those. */
export type Tally = { count: number; weight: number; square: number };

/** `passed` and `total` count entries without their weights. */
export type Proportion = Readonly<{
  value: number;
  low: number;
  high: number;
  passed: number;
  total: number;
}>;

export function emptyTally(): Tally {
  return { count: 0, weight: 0, square: 0 };
}

export function addWeight(tally: Tally, weight: number): void {
  tally.count++;
  tally.weight += weight;
  tally.square += weight * weight;
}

/** How many unweighted entries would be as precise. */
export function effectiveCount({ weight, square }: Tally): number {
  return weight > 0 ? (weight * weight) / square : 0;
}

function clopperPearson(passed: number, total: number): [number, number] {
  return [
    passed > 0 ? betaBound(-1, passed, total - passed + 1) : 0,
    passed < total ? betaBound(1, passed + 1, total - passed) : 1,
  ];
}

/**
 * The weighted share that passes, with its 68.3% Clopper-Pearson interval. Under weights, the interval is that of
 * the unweighted sample with the same variance (Korn and Graubard), so a few heavy entries widen it.
 */
export function proportion(passed: Tally, all: Tally): Proportion {
  const counts = { passed: passed.count, total: all.count };
  if (all.count === 0) return { value: 0, low: 0, high: 1, ...counts };
  const value = passed.weight / all.weight;
  const spread = passed.square * (1 - value) ** 2 + Math.max(0, all.square - passed.square) * value ** 2;
  const variance = spread / all.weight ** 2;
  const isInside = value > 0 && value < 1 && passed.count < all.count;
  const size = isInside ? (value * (1 - value)) / variance : effectiveCount(all);
  const [low, high] = clopperPearson(isInside ? value * size : value > 0 ? size : 0, size);
  if (isInside) return { value, low, high, ...counts };
  // Negative weights can cancel, or push the share past 0 or 1, which no binomial describes.
  const deviation = Math.sqrt(variance);
  return { value, low: Math.min(low, value - deviation), high: Math.max(high, value + deviation), ...counts };
}

export function proportionOfCounts(passed: number, total: number): Proportion {
  const unweighted = (count: number): Tally => ({ count, weight: count, square: count });
  return proportion(unweighted(passed), unweighted(total));
}

/** The weighted share of `rows` rows that pass. Rows of weight 0 are left out. */
export function shareOf(
  rows: number,
  passes: (row: number) => boolean,
  weightOf: (row: number) => number = () => 1,
): Proportion {
  const [passed, all] = [emptyTally(), emptyTally()];
  for (let row = 0; row < rows; row++) {
    const weight = weightOf(row);
    if (weight === 0) continue;
    addWeight(all, weight);
    if (passes(row)) addWeight(passed, weight);
  }
  return proportion(passed, all);
}

export function scaled(share: Proportion, factor: number): Proportion {
  return { ...share, value: share.value * factor, low: share.low * factor, high: share.high * factor };
}
