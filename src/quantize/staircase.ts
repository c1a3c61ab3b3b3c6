/** Finds the codes at which a rounded curve changes its value. */

import { type Bounds, clamp } from "../tensor/integers.ts";
import { numberOf, type Rational, rationalOf } from "../tensor/rational.ts";
import { clamped } from "../tensor/reals.ts";
import { type Rounding, roundNumber, roundQuotient } from "../tensor/rounding.ts";
import { type Bent, type Line, lineAt } from "./curve.ts";
import { floorDivide } from "./exact.ts";
import { type BoundsOver, functionBounds, type Interval } from "./function-bounds.ts";
import type { Stairs } from "./multiplier.ts";
import { mostTableEntries } from "./table-plan.ts";

/** The value is `levels[n]`, where n counts the ascending `thresholds` that the code reaches. */
export type Staircase = Readonly<{ thresholds: readonly bigint[]; levels: readonly bigint[] }>;

export function roundRational({ numerator, denominator }: Rational, rounding: Rounding): bigint {
  return roundQuotient(numerator, denominator, rounding);
}

/** A line as one fraction, less its limits. */
export function fractionOf({ scale, offset }: Line): Stairs {
  const divisor =
    scale.denominator === offset.denominator ? scale.denominator : scale.denominator * offset.denominator;
  return {
    slope: scale.numerator * (divisor / scale.denominator),
    intercept: offset.numerator * (divisor / offset.denominator),
    divisor,
  };
}

/** The first code whose rounded value lies past the border between `level` and the level above. */
export function crossing({ slope, intercept, divisor }: Stairs, level: bigint, rounding: Rounding): bigint {
  const goesUp = roundQuotient(2n * level + 1n, 2n, rounding) > level;
  const doubledBorder = 2n * level + (rounding.startsWith("half") ? 1n : goesUp ? 0n : 2n);
  const atBorder = floorDivide(doubledBorder * divisor - 2n * intercept, 2n * slope);
  const isAbove = roundQuotient(slope * atBorder + intercept, divisor, rounding) > level;
  return isAbove === slope > 0n ? atBorder : atBorder + 1n;
}

/** `from` and `to` are the rounded values at the two ends of the codes. */
export function lineStaircase(fraction: Stairs, from: bigint, to: bigint, rounding: Rounding): Staircase {
  const direction = to < from ? -1n : 1n;
  const levels = Array.from(
    { length: Number((to - from) * direction) + 1 },
    (_, stair) => from + direction * BigInt(stair),
  );
  const thresholds = levels
    .slice(1)
    .map((level) => crossing(fraction, direction > 0n ? level - 1n : level, rounding));
  return { thresholds, levels };
}

type FloatLine = Readonly<{ scale: number; offset: number; low: number; high: number }>;

function floatLine({ scale, offset, low, high }: Line): FloatLine {
  return {
    scale: numberOf(scale),
    offset: numberOf(offset),
    low: low ? numberOf(low) : -Infinity,
    high: high ? numberOf(high) : Infinity,
  };
}

function through({ scale, offset, low, high }: FloatLine, from: number, to: number): Interval {
  const first = clamped(from * scale + offset, low, high);
  const last = clamped(to * scale + offset, low, high);
  return scale < 0 ? [last, first] : [first, last];
}

function curveBounds(curve: Line | Bent): BoundsOver {
  const last = floatLine(curve.kind === "line" ? curve : curve.outer);
  if (curve.kind === "line") return (from, to) => through(last, from, to);
  const ofFunction = bendBounds(curve);
  return (from, to) => through(last, ...ofFunction(from, to));
}

function bendBounds(curve: Bent): BoundsOver {
  const [inner, ofFunction] = [curveBounds(curve.inner), functionBounds(curve)];
  return (from, to) => ofFunction(...inner(from, to));
}

/** Rounds in float64, and again exactly where that lands close to a border. */
function levelFinder(outer: Line, rounding: Rounding): (value: number) => number {
  const { scale, offset, low, high } = floatLine(outer);
  return (value) => {
    const scaled = value * scale + offset;
    const doubt = 1e-12 * (Math.abs(scaled) + Math.abs(offset));
    if (Math.abs(2 * scaled - Math.round(2 * scaled)) <= doubt && scaled > low - 1 && scaled < high + 1) {
      return Number(roundRational(lineAt(outer, rationalOf(value)), rounding));
    }
    return roundNumber(clamped(scaled, low, high), rounding);
  };
}

/** Nothing if there are more stairs than a table may hold, or if a value has no bound. */
export function bentStaircase(curve: Bent, codes: Bounds, rounding: Rounding): Staircase | undefined {
  const reach = 1n << 52n;
  if (clamp(codes.min, -reach, reach) !== codes.min || codes.max > reach) return undefined;
  const [bounds, levelOf] = [bendBounds(curve), levelFinder(curve.outer, rounding)];
  const [starts, levels]: number[][] = [[], []];
  // A piece on which the function may cross several borders is halved, so work is bounded apart from the stairs found.
  let visitsLeft = 32 * mostTableEntries;
  const visit = (first: number, last: number): boolean => {
    const [low, high] = bounds(first, last);
    const level = levelOf(low);
    if (first < last && low !== high && level !== levelOf(high)) {
      const middle = Math.floor((first + last) / 2);
      return visitsLeft-- > 0 && visit(first, middle) && visit(middle + 1, last);
    }
    if (level !== levels.at(-1)) {
      starts.push(first);
      levels.push(level);
    }
    return Number.isSafeInteger(level) && levels.length <= mostTableEntries;
  };
  if (!visit(Number(codes.min), Number(codes.max))) return undefined;
  return { thresholds: starts.slice(1).map(BigInt), levels: levels.map(BigInt) };
}
