/** Chooses the smallest table that keeps a function within a tolerance, and fills it. */

import type { Bounds } from "../tensor/integers.ts";
import { bitLength, larger, smaller } from "../tensor/integers.ts";
import { extremesOf } from "../tensor/lists.ts";
import type { Interval } from "./function-bounds.ts";
import {
  type Cells,
  cheapestPieces,
  type Pieces,
  piecesLuts,
  pieceValue,
  tableLuts,
} from "./interpolation.ts";

export const mostTableEntries = 1 << 16;

/** A plain table up to this size is smaller than the shifter that octaves need. */
const plainTableEntries = 2048;

/** Straight pieces need few entries, but each cell that they serve is checked. */
const mostCells = 1 << 18;

/** Pieces add the delay of a multiplier, so they must save at least this many LUTs, and half of the table. */
const leastSavedLuts = 64;

type TableJob = Readonly<{
  codes: Bounds;
  /** What the function can give for the codes from `first` to `last`. */
  bounds(first: number, last: number): Interval;
  /** The error allowed to a value of this size. It never falls as the size grows. */
  tolerance(size: number): number;
  /** The value of one unit of the entries: at most half of the least tolerance. */
  step: number;
}>;

/**
 * A code loses `shift` low bits, or gains some if that is negative. With `mantissaBits`, it then keeps only that many bits after its leading
 * one, like a float, so that each octave has the same number of entries.
 */
export type Indexing = Readonly<{ shift: number; mantissaBits?: number }>;

/** An index outside `indices` reads the nearest end. `results` bounds all that the table gives. */
export type TablePlan = Indexing &
  Readonly<{ indices: Bounds; results: Bounds; content: readonly number[] | Pieces }>;

type Filled = Indexing & Readonly<{ cells: Cells }>;

export function octaveOf(coarse: bigint, mantissaBits: number): number {
  return Math.max(0, bitLength(coarse) - mantissaBits - 1);
}

function indexOf(code: bigint, { shift, mantissaBits }: Indexing): bigint {
  const coarse = code >> BigInt(shift);
  if (mantissaBits === undefined) return coarse;
  const octave = octaveOf(coarse, mantissaBits);
  return (coarse >> BigInt(octave)) + (BigInt(coarse < 0n ? -octave : octave) << BigInt(mantissaBits));
}

function firstCodeOf(index: number, { shift, mantissaBits }: Indexing): number {
  if (mantissaBits === undefined) return index * 2 ** shift;
  const perOctave = 2 ** mantissaBits;
  const octave = Math.max(0, Math.floor(Math.abs(index) / perOctave) - 1);
  return (index - Math.sign(index) * octave * perOctave) * 2 ** (octave + shift);
}

function isEmpty(index: number, indexing: Indexing): boolean {
  return indexing.shift < 0 && !Number.isInteger(firstCodeOf(index, indexing));
}

function toleranceOver(job: TableJob, [low, high]: Interval): number {
  return job.tolerance(low > 0 ? low : Math.max(-high, 0));
}

function fits(job: TableJob, bounds: Interval): boolean {
  return bounds[0] === bounds[1] || (bounds[1] - bounds[0] + job.step) / 2 <= toleranceOver(job, bounds);
}

/** The last value from `good` toward `bad` that passes, where those that pass lie together. */
export function lastPassing(good: bigint, bad: bigint, passes: (value: bigint) => boolean): bigint {
  let [passed, failed] = [good, bad];
  while (passed - failed > 1n || failed - passed > 1n) {
    const middle = (passed + failed) >> 1n;
    if (passes(middle)) passed = middle;
    else failed = middle;
  }
  return passed;
}

/** The codes left when the flat tail at each end, which one entry serves, is taken away. */
function curvedPart(job: TableJob): Bounds {
  const { min, max } = job.codes;
  const isFlat = (first: bigint, last: bigint): boolean => fits(job, job.bounds(Number(first), Number(last)));
  const lowTail = lastPassing(min, max + 1n, (code) => isFlat(min, code));
  return { min: lowTail + 1n, max: lastPassing(max, lowTail, (code) => isFlat(code, max)) - 1n };
}

function indexRange({ codes }: TableJob, curved: Bounds, indexing: Indexing): Bounds {
  const min = larger(indexOf(curved.min, indexing) - 1n, indexOf(codes.min, indexing));
  return { min, max: larger(min, smaller(indexOf(curved.max, indexing) + 1n, indexOf(codes.max, indexing))) };
}

/** The cells, or nothing if one of them misses the tolerance or there are too many. */
function fill(job: TableJob, curved: Bounds, indexing: Indexing, limit: number): Filled | undefined {
  const range = indexRange(job, curved, indexing);
  if (range.max - range.min >= limit) return undefined;
  const [first, last, min, max] = [range.min, range.max, job.codes.min, job.codes.max].map(Number);
  const boundsAt = (index: number): Interval => {
    const start = index === first ? min : firstCodeOf(index, indexing);
    const end = index === last ? max : Math.ceil(firstCodeOf(index + 1, indexing)) - 1;
    return job.bounds(start, Math.max(start, end));
  };
  // Most trials fail, and a few cells nearly always show it.
  for (let index = first + 1; index < last; index += Math.ceil((last - first) / 16))
    if (!fits(job, boundsAt(index)) || !fits(job, boundsAt(first + last - index))) return undefined;

  const [exact, least, most] = [0, 1, 2].map(() => new Float64Array(last - first + 1));
  for (let cell = 0; cell < exact.length; cell++) {
    const bounds = boundsAt(first + cell);
    const [low, high] = bounds;
    exact[cell] = (low + high) / 2 / job.step;
    if (!fits(job, bounds) || !Number.isFinite(exact[cell])) return undefined;
    const slack =
      cell > 0 && cell < exact.length - 1 && isEmpty(first + cell, indexing)
        ? Infinity
        : toleranceOver(job, bounds);
    least[cell] = Math.min(Math.round(exact[cell]), Math.ceil((high - slack) / job.step));
    most[cell] = Math.max(Math.round(exact[cell]), Math.floor((low + slack) / job.step));
  }
  return { ...indexing, cells: { first, exact, least, most } };
}

function coarsest(job: TableJob, curved: Bounds, limit: number, mantissaBits?: number): Filled | undefined {
  for (let shift = Math.max(bitLength(curved.min), bitLength(curved.max)); shift >= 0; shift--) {
    const filled = fill(job, curved, { shift, mantissaBits }, limit);
    if (filled) return filled;
  }
  return undefined;
}

function fewestCells(job: TableJob, curved: Bounds): Filled | undefined {
  const plain = coarsest(job, curved, mostTableEntries);
  if (plain && plain.cells.exact.length <= plainTableEntries) return plain;
  for (let mantissaBits = 0; 2 ** mantissaBits < mostCells; mantissaBits++) {
    const byOctave = coarsest(job, curved, mostCells, mantissaBits);
    if (byOctave)
      return plain && plain.cells.exact.length <= 8 * byOctave.cells.exact.length ? plain : byOctave;
  }
  return plain;
}

function planOf({ shift, mantissaBits, cells }: Filled, content: TablePlan["content"]): TablePlan {
  const { first, exact } = cells;
  const results = exact.map((_, cell) =>
    "bases" in content ? pieceValue(content, first, first + cell) : content[cell],
  );
  const [min, max] = extremesOf(results).map(BigInt);
  const indices = { min: BigInt(first), max: BigInt(first + exact.length - 1) };
  return { shift, mantissaBits, indices, results: { min, max }, content };
}

/**
 * Cells and flat tails half as wide leave room for the pieces' own error. Octaves go on below one code, where
 * most cells are empty, so that even the smallest codes get pieces as short as they need.
 */
function inPieces(job: TableJob, { shift, mantissaBits }: Indexing): TablePlan | undefined {
  const finer =
    mantissaBits === undefined
      ? { shift: Math.max(0, shift - 1) }
      : { shift: shift - 1 - (shift === 0 ? mantissaBits >> 1 : 0), mantissaBits: mantissaBits + 1 };
  const curved = curvedPart({ ...job, tolerance: (size) => job.tolerance(size) / 2 });
  const filled = fill(job, curved, finer, 4 * mostCells);
  if (!filled || filled.cells.exact.length < 4) return undefined;
  const { exact, least, most } = filled.cells;
  // An end cell stands for a whole tail, whose middle lies off the curve.
  for (const [end, inner] of [
    [0, 1],
    [exact.length - 1, exact.length - 2],
  ])
    if (exact[inner] > least[end] && exact[inner] < most[end]) exact[end] = exact[inner];
  const pieces = cheapestPieces(filled.cells);
  return pieces && pieces.bases.length <= mostTableEntries ? planOf(filled, pieces) : undefined;
}

export function planTable(job: TableJob): TablePlan | undefined {
  const curved = curvedPart(job);
  const filled = fewestCells(job, curved);
  if (!filled) return undefined;
  const values = Array.from(filled.cells.exact, Math.round);
  const luts = values.length > mostTableEntries ? Infinity : tableLuts(values);
  const plan = luts > 2 * leastSavedLuts ? inPieces(job, filled) : undefined;
  if (plan && piecesLuts(plan.content as Pieces) <= luts / 2) return plan;
  return luts < Infinity ? planOf(filled, values) : undefined;
}
