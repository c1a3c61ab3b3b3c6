/** Calorimeter regions in memory, as flat arrays in GeV and radians. */

import { concatenated } from "../../toolkit.ts";

/** Region r has the cells from offsets[r] up to offsets[r + 1]. `layer` indexes the geometry's layers. */
export type Cells = Readonly<{
  offsets: Int32Array;
  layer: Uint8Array;
  eta: Float32Array;
  phi: Float32Array;
  etGeV: Float32Array;
}>;

export type Regions = Readonly<{
  count: number;
  eta: Float64Array;
  phi: Float64Array;
  etGeV: Float64Array;
  /** Further columns that were asked for, in that order. */
  extra: readonly Float64Array[];
  cells: Cells;
  /** Ready energy sums in GeV, region after region. It is empty if cells were read, as they are if it is not. */
  sumsGeV: Float64Array;
}>;

/** The layer of cells that the geometry ignores. */
export const noLayer = 255;

type Numbers = Uint8Array | Float32Array | Float64Array;

/** The given rows of an array that has `width` values in each. */
export function pickRows<List extends Numbers>(values: List, rows: ArrayLike<number>, width = 1): List {
  const picked = new (values.constructor as new (length: number) => List)(rows.length * width);
  for (let row = 0; row < rows.length; row++)
    for (let at = 0; at < width; at++) picked[row * width + at] = values[rows[row] * width + at];
  return picked;
}

function offsetsOf(lengths: readonly number[]): Int32Array {
  const offsets = new Int32Array(lengths.length + 1);
  for (const [row, length] of lengths.entries()) offsets[row + 1] = offsets[row] + length;
  return offsets;
}

/** Copies the given rows. */
export function pickRegions(
  { count, cells, sumsGeV, ...columns }: Regions,
  rows: readonly number[],
): Regions {
  const pickCells = <List extends Numbers>(kind: new (length: number) => List, values: List): List =>
    concatenated(
      kind,
      rows.map((row) => values.subarray(cells.offsets[row], cells.offsets[row + 1])),
    );
  return {
    count: rows.length,
    eta: pickRows(columns.eta, rows),
    phi: pickRows(columns.phi, rows),
    etGeV: pickRows(columns.etGeV, rows),
    extra: columns.extra.map((values) => pickRows(values, rows)),
    sumsGeV: pickRows(sumsGeV, rows, count && sumsGeV.length / count),
    cells: {
      offsets: offsetsOf(rows.map((row) => cells.offsets[row + 1] - cells.offsets[row])),
      layer: pickCells<Uint8Array>(Uint8Array, cells.layer),
      eta: pickCells<Float32Array>(Float32Array, cells.eta),
      phi: pickCells<Float32Array>(Float32Array, cells.phi),
      etGeV: pickCells<Float32Array>(Float32Array, cells.etGeV),
    },
  };
}

/** There is at least one part. */
export function joinRegions(parts: readonly Regions[]): Regions {
  const join = <List extends Numbers>(
    kind: new (length: number) => List,
    of: (part: Regions) => List,
  ): List => concatenated(kind, parts.map(of));
  const lengths = parts.flatMap(({ count, cells: { offsets } }) =>
    Array.from({ length: count }, (_, row) => offsets[row + 1] - offsets[row]),
  );
  return {
    count: lengths.length,
    eta: join<Float64Array>(Float64Array, ({ eta }) => eta),
    phi: join<Float64Array>(Float64Array, ({ phi }) => phi),
    etGeV: join<Float64Array>(Float64Array, ({ etGeV }) => etGeV),
    extra: parts[0].extra.map((_, column) => join<Float64Array>(Float64Array, ({ extra }) => extra[column])),
    sumsGeV: join<Float64Array>(Float64Array, ({ sumsGeV }) => sumsGeV),
    cells: {
      offsets: offsetsOf(lengths),
      layer: join<Uint8Array>(Uint8Array, ({ cells }) => cells.layer),
      eta: join<Float32Array>(Float32Array, ({ cells }) => cells.eta),
      phi: join<Float32Array>(Float32Array, ({ cells }) => cells.phi),
      etGeV: join<Float32Array>(Float32Array, ({ cells }) => cells.etGeV),
    },
  };
}
