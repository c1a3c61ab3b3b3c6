/** What a unary function can give over an interval, which is what makes a table's error a bound. */

import { type FunctionName, unaryFunctions } from "../model/functions.ts";
import { clamped } from "../tensor/reals.ts";
import type { Bend } from "./curve.ts";

export type Interval = readonly [low: number, high: number];

/** Where each function that has one minimum has it. */
const minima: Partial<Record<FunctionName, number>> = {
  abs: 0,
  leakyRelu: 0,
  elu: 0,
  power: 0,
  cosh: 0,
  hardSwish: -1.5,
  gelu: -0.7517915246935645,
  geluTanh: -0.7524614220710162,
  silu: -1.278464542761074,
  mish: -1.1924312145154952,
};

const domains: Partial<Record<FunctionName, Interval>> = {
  log: [0, Infinity],
  sqrt: [0, Infinity],
  asin: [-1, 1],
  acos: [-1, 1],
  atanh: [-1, 1],
  acosh: [1, Infinity],
};

/** Outside this interval the function is NaN. */
export function domainOf({ name, parameter }: Bend): Interval {
  if (name === "power" && !Number.isInteger(parameter)) return [0, Infinity];
  return domains[name] ?? [-Infinity, Infinity];
}

/** The first two points from `low` on that lie a multiple of pi from `phase`. */
function halfTurnsFrom(low: number, phase: number): number[] {
  const first = phase + Math.ceil((low - phase) / Math.PI) * Math.PI;
  return [first, first + Math.PI];
}

function hasPole({ name, parameter }: Bend, low: number, high: number): boolean {
  if (name === "tan") return low < high && halfTurnsFrom(low, Math.PI / 2)[0] <= high;
  return name === "power" && parameter < 0 && low < 0 && high >= 0;
}

/** The least and greatest value from `from` to `to`. An argument outside the domain counts as its nearest end. */
export type BoundsOver = (from: number, to: number) => Interval;

/** Tables call the result for every cell, so all that depends on the function alone is settled first. */
export function functionBounds(bend: Bend): BoundsOver {
  const { name, parameter } = bend;
  const [[least, most], apply, minimum] = [domainOf(bend), unaryFunctions[name], minima[name] ?? Number.NaN];
  const [canHavePole, isWave] = [name === "tan" || name === "power", name === "sin" || name === "cos"];
  return (from, to) => {
    const low = clamped(from, least, most);
    const high = clamped(to, least, most);
    if (canHavePole && hasPole(bend, low, high)) return [-Infinity, Infinity];
    const atLow = apply(low, parameter);
    const atHigh = high === low ? atLow : apply(high, parameter);
    if (!isWave && !(minimum > low && minimum < high))
      return [Math.min(atLow, atHigh), Math.max(atLow, atHigh)];
    const turns = isWave ? halfTurnsFrom(low, name === "sin" ? Math.PI / 2 : 0) : [minimum];
    const values = [
      atLow,
      atHigh,
      ...turns.filter((turn) => turn < high).map((turn) => apply(turn, parameter)),
    ];
    return [Math.min(...values), Math.max(...values)];
  };
}
