/** Finds which values a pinned output format cannot hold, so that the emulator can count them. */

import type { ProgramBuilder } from "../program/builder.ts";
import type { Signal } from "../program/signal.ts";
import type { Program, Ranges } from "../program/types.ts";
import type { Bounds } from "../tensor/integers.ts";
import { difference, quotient, rational } from "../tensor/rational.ts";
import { type Line, lineAt } from "./curve.ts";

import type { Grid } from "./settings.ts";
import { roundRational } from "./staircase.ts";
import type { Value } from "./value.ts";

export type Overflowing = Readonly<{ codes: Signal; held: Ranges }>;

/** The least code that passes a test which all greater codes pass too, or one more than the greatest. */
function firstPassing({ min, max }: Bounds, passes: (code: bigint) => boolean): bigint {
  let [low, high] = [min, max + 1n];
  while (low < high) {
    const middle = (low + high) >> 1n;
    if (passes(middle)) high = middle;
    else low = middle + 1n;
  }
  return low;
}

function heldCodes(codes: Bounds, curve: Line, grid: Grid): Bounds {
  const onGrid = (code: bigint): bigint =>
    roundRational(
      quotient(difference(lineAt(curve, rational(code)), grid.offset), grid.scale),
      grid.rounding,
    );
  const rises = curve.scale.numerator >= 0n;
  return {
    min: firstPassing(codes, (code) => (rises ? onGrid(code) >= grid.min : onGrid(code) <= grid.max)),
    max: firstPassing(codes, (code) => (rises ? onGrid(code) > grid.max : onGrid(code) < grid.min)) - 1n,
  };
}

/** `curves` are all lines. Nothing is returned if every value fits. */
export function findOverflowing({ codes, curves }: Value, grids: readonly Grid[]): Overflowing | undefined {
  const { min, max } = codes.ranges;
  const held = grids.map((grid, at) => heldCodes({ min: min[at], max: max[at] }, curves[at] as Line, grid));
  if (held.every((bounds, at) => bounds.min === min[at] && bounds.max === max[at])) return undefined;
  return { codes, held: { min: held.map(({ min }) => min), max: held.map(({ max }) => max) } };
}

/** Adds an output to a builder whose own Program is already built. */
export function endingIn(builder: ProgramBuilder, codes: Signal, name: string): Program {
  builder.output(name, codes);
  return builder.build();
}
