/**
 * The small matrices that attention works on. Queries run across the lanes, so that the softmax needs no
 * sums within a vector and no head size leaves lanes idle.
 */

import {
  type Index,
  type KernelBuilder,
  type Kind,
  scalarInt,
  shifted,
  type Value,
} from "../../kernel/builder.ts";
import { bytesOf, maskOf } from "../../kernel/types.ts";
import type { RoutineFrame, Stored } from "../graph/routine.ts";
import { addressIn, partOf, type Run } from "./segments.ts";

/** Lines that start `pitch` bytes apart. */
export type Matrix = Readonly<{ address: Index; pitch: number }>;
/** One head of a tensor: `size` neighbouring elements in each row, at this position on the axes between. */
export type Head = Readonly<{ tensor: Stored; position: readonly Value[]; size: number }>;

/** The same vector of several matrices. */
type Cell = Readonly<{ column: number; in(matrix: Matrix): Index }>;

/** A sum over `terms` lines of `vectors`, each times one element of `scalars`. */
type Product = Readonly<{
  /** The result's lines. A run-time number is rounded up to whole tiles. */
  lines: Value | number;
  terms: Value | number;
  /** Vectors in each line. */
  width: number;
  scalars: Matrix;
  /** Whether the terms run along the lines of `scalars`, rather than down them. */
  sumsAlongLines: boolean;
  vectors: Matrix;
  result: Matrix;
  /** What a sum starts from, given what the result holds. By default, zero. */
  start?(old: Value, column: number): Value;
  /** What is stored for a sum. */
  finish?(sum: Value, column: number): Value;
  /** Work to spread among the tiles. */
  meanwhile?: (() => void) | undefined;
  /** Runs when a line of `vectors` is first read, if the result has a fixed number of lines. */
  onFirstUse?: ((line: Index, vectors: readonly Value[]) => void) | undefined;
}>;

/** Vectors of queries that are taken at once, and the most lines in a tile. */
export const queryVectors = 2;
export const mostLines = 8;

const cacheLineBytes = 64;
/** Enough to have asked for a whole block of 100 rows by the end of the one before. */
const rowsEachTime = 3;

export function padded(length: number, lanes: number): number {
  return Math.ceil(length / lanes) * lanes;
}

/** Minimax coefficients of 2^x from -0.5 to 0.5, within 2e-7, and Taylor's for float64. */
const powerFormats = {
  f32: {
    least: -64,
    fractionBits: 23,
    bias: 127,
    coefficients: [1, 0.693146978, 0.240222421, 0.0555073374, 0.00967151264, 0.00132647272],
  },
  f64: { least: -500, fractionBits: 52, bias: 1023, coefficients: taylorOfPower(14) },
};

function taylorOfPower(terms: number): number[] {
  const coefficients = [1];
  while (coefficients.length < terms)
    coefficients.push((coefficients[coefficients.length - 1] * Math.LN2) / coefficients.length);
  return coefficients;
}

export class Tiles {
  readonly builder: KernelBuilder;
  readonly vector: Kind;
  readonly lanes: number;
  readonly elementBytes: number;
  readonly vectorBytes: number;
  readonly #frame: RoutineFrame;

  constructor(frame: RoutineFrame) {
    this.#frame = frame;
    this.builder = frame.builder;
    this.vector = { element: frame.element, vector: true };
    this.lanes = frame.builder.target.lanes;
    this.elementBytes = bytesOf(frame.element);
    this.vectorBytes = this.lanes * this.elementBytes;
  }

  /** The matrix from this line on. */
  from({ address, pitch }: Matrix, line: Value): Matrix {
    return { address: this.builder.scaled({ base: line, offset: 0 }, pitch, address), pitch };
  }

  column(address: Index, column: number): Index {
    return shifted(address, column * this.vectorBytes);
  }

  /** Sets `count` elements to zero, and the rest of their last vector. */
  clear(address: Index, count: Value | number): void {
    const { builder } = this;
    builder.loop(0, count, this.lanes, (base) =>
      builder.store(
        builder.scaled({ base, offset: 0 }, this.elementBytes, address),
        builder.constant(this.vector, 0),
      ),
    );
  }

  /** Visits the first `width` vectors of each line, two lines at a time. */
  eachCell(lines: Value | number, width: number, emit: (cells: readonly Cell[]) => void): void {
    const { builder } = this;
    const visit = (start: Value | number, end: Value, height: number): void =>
      builder.loop(start, end, height, (base) => {
        const cells = Array.from({ length: height * width }, (_, at): Cell => {
          const [line, column] = [{ base, offset: Math.floor(at / width) }, at % width];
          return {
            column,
            in: ({ address, pitch }) => this.column(builder.scaled(line, pitch, address), column),
          };
        });
        emit(cells);
      });
    const height = 2;
    const count = typeof lines === "number" ? builder.constant(scalarInt, lines) : lines;
    const whole = builder.and(count, -height);
    visit(0, whole, height);
    visit(whole, count, 1);
  }

  /** Cuts a run into parts of at most `size` rows. */
  eachPart(run: Run, size: number, emit: (part: Run, start: Value) => void): void {
    const { builder } = this;
    builder.loop(0, run.count, size, (start) =>
      emit(partOf(builder, run, start, builder.add(start, size)), start),
    );
  }

  /** Emits the code for each number of vectors that the queries may fill, and runs the one that fits. */
  withWidthOf(queries: Run, emit: (width: number) => void): void {
    const { builder, lanes } = this;
    const needed = builder.shift("shiftRight", builder.add(queries.count, lanes - 1), Math.log2(lanes));
    for (let width = 1; width <= queryVectors; width++)
      builder.when(builder.compare("equal", needed, width), () => emit(width));
  }

  /** Copies rows into `to`. The last is repeated up to a multiple of `unit`, where it can raise no maximum. */
  pack(run: Run, unit: number, from: Head, to: Matrix, factor = 1): void {
    const { builder } = this;
    const last = builder.subtract(run.count, 1);
    const source = this.#rowsOf(from);
    builder.loop(0, builder.and(builder.add(last, unit), -unit), 1, (line) => {
      const row = source(run.rowAt(builder.arithmetic("minimum", line, last)));
      const { address } = this.from(to, line);
      this.#eachColumn(from.size, (kind, column) => {
        const value = builder.load(kind, this.column(row, column));
        builder.store(this.column(address, column), factor === 1 ? value : builder.multiply(value, factor));
      });
    });
  }

  /** Copies lines back to their rows. With a `factor`, it adds that multiple to what they hold. */
  unpack(run: Run, from: Matrix, to: Head, factor?: number): void {
    const { builder } = this;
    const destination = this.#rowsOf(to);
    builder.loop(0, run.count, 1, (line) => {
      const [row, { address }] = [destination(run.rowAt(line)), this.from(from, line)];
      this.#eachColumn(to.size, (kind, column) => {
        const [value, place] = [builder.load(kind, this.column(address, column)), this.column(row, column)];
        builder.store(
          place,
          factor === undefined ? value : builder.multiplyAdd(value, factor, builder.load(kind, place)),
        );
      });
    });
  }

  /**
   * Gives a function that asks for a few more of these rows each time that its code runs. A block's rows lie all
   * over a large event's memory, and fetching them would otherwise take longer than the work on them.
   */
  lookAhead(wanted: readonly (readonly [Run, Head])[]): () => void {
    const { builder } = this;
    const sources = wanted.map(([, head]) => this.#rowsOf(head));
    const done = builder.variable(builder.constant(scalarInt, 0));
    return () => {
      const end = builder.add(done, rowsEachTime);
      wanted.forEach(([run, { size }], at) => {
        builder.loop(done, builder.arithmetic("minimum", end, run.count), 1, (position) => {
          const row = sources[at](run.rowAt(position));
          for (let offset = 0; offset < size * this.elementBytes; offset += cacheLineBytes)
            builder.prefetch(shifted(row, offset));
        });
      });
      builder.assign(done, end);
    };
  }

  /** Transposes whole squares of `lanes` lines. */
  transpose(from: Matrix, to: Matrix, lines: Value | number, columns: Value | number): void {
    const { builder, lanes } = this;
    const corner = (matrix: Matrix, line: Value, base: Value): Matrix => ({
      ...matrix,
      address: builder.scaled({ base, offset: 0 }, this.elementBytes, this.from(matrix, line).address),
    });
    builder.loop(0, lines, lanes, (line) =>
      builder.loop(0, columns, lanes, (column) =>
        this.#transposeSquare(corner(from, line, column), corner(to, column, line)),
      ),
    );
  }

  multiply(product: Product): void {
    const { builder } = this;
    const { lines, width } = product;
    const sums = (builder.target.accumulators * 4) / this.elementBytes;
    const widest = Math.min(width, queryVectors);
    const height = Math.min(mostLines, 2 ** Math.floor(Math.log2(sums / widest)));
    const strips = (start: number, end: Value | number, size: number): void =>
      builder.loop(start, end, size, (line) => {
        product.meanwhile?.();
        const own = start === 0 ? product : { ...product, onFirstUse: undefined };
        for (let column = 0; column < width; column += widest)
          this.#multiplyTile(own, line, size, column, Math.min(widest, width - column));
      });
    if (typeof lines !== "number") {
      strips(0, lines, height);
      return;
    }
    // Even strips, such as 9 and 9 for 18 lines, leave none too low to hide the latency of its sums.
    const size = Math.ceil(lines / Math.ceil(lines / Math.min(12, Math.floor(sums / widest))));
    const whole = lines - (lines % size);
    const first = product.onFirstUse ? size : whole;
    strips(0, first, size);
    if (first < whole) strips(first, whole, size);
    if (whole < lines) strips(whole, lines, lines - whole);
  }

  /** 2^x for x up to 0. It stops falling where it no longer matters, well before products turn subnormal. */
  powersOfTwo(exponents: readonly Value[]): Value[] {
    const { builder, vector } = this;
    const { least, fractionBits, bias, coefficients } =
      powerFormats[vector.element === "f32" ? "f32" : "f64"];
    // Adding this rounds to a whole number, and leaves the biased exponent in the low bits.
    const large = 1.5 * 2 ** fractionBits + bias;
    // All take each step together: one at a time, the processor would wait for most results.
    const limited = exponents.map((x) => builder.arithmetic("maximum", least, x));
    const rounded = limited.map((x) => builder.add(x, large));
    const wholes = rounded.map((x) => builder.subtract(x, large));
    const rests = limited.map((x, at) => builder.subtract(x, wholes[at]));
    let sums = rests.map(() => builder.constant(vector, coefficients[coefficients.length - 1]));
    for (const coefficient of coefficients.slice(0, -1).reverse())
      sums = sums.map((sum, at) => builder.multiplyAdd(sum, rests[at], coefficient));
    return sums.map((sum, at) => {
      const power = builder.shift(
        "shiftLeft",
        builder.bitCast(rounded[at], maskOf(vector.element)),
        fractionBits,
      );
      return builder.multiply(sum, builder.bitCast(power, vector.element));
    });
  }

  #rowsOf({ tensor, position }: Head): (row: Value) => Index {
    const [rowStride, ...strides] = tensor.strides;
    const first = addressIn(this.#frame, { ...tensor, strides }, position);
    return (base) => this.builder.scaled({ base, offset: 0 }, rowStride * this.elementBytes, first);
  }

  /** A head of one element has no padding for a vector to run into. */
  #eachColumn(size: number, emit: (kind: Kind, column: number) => void): void {
    for (let column = 0; column * this.lanes < size; column++)
      emit({ ...this.vector, vector: size > 1 }, column);
  }

  #transposeSquare(from: Matrix, to: Matrix): void {
    const { builder, lanes, vector } = this;
    if (vector.element !== "f32") {
      const firsts = builder.add(builder.ramp(from.pitch), builder.valueOf(from.address));
      for (let line = 0; line < lanes; line++)
        builder.store(
          shifted(to.address, line * to.pitch),
          builder.gather(vector.element, firsts, line * this.elementBytes),
        );
      return;
    }
    let lines = Array.from({ length: lanes }, (_, line) =>
      builder.load(vector, shifted(from.address, line * from.pitch)),
    );
    for (let width = 1; width < lanes; width *= 2)
      lines = lines.slice(0, lanes / 2).flatMap((upper, line) => builder.zip(upper, lines[line + lanes / 2]));
    for (const [line, value] of lines.entries()) builder.store(shifted(to.address, line * to.pitch), value);
  }

  #multiplyTile(product: Product, line: Value, height: number, firstColumn: number, width: number): void {
    const { builder, vector } = this;
    const { scalars, vectors, result, start, finish } = product;
    const [lineStride, termStride] = product.sumsAlongLines
      ? [scalars.pitch, this.elementBytes]
      : [this.elementBytes, scalars.pitch];
    const corner = this.from(result, line).address;
    const columns = Array.from({ length: width }, (_, at) => firstColumn + at);
    const cells = Array.from({ length: height }, (_, at) =>
      columns.map((column) => {
        const place = this.column(shifted(corner, at * result.pitch), column);
        const first = start ? start(builder.load(vector, place), column) : builder.constant(vector, 0);
        return { place, column, sum: builder.variable(first) };
      }),
    );
    const [scalarsAt, vectorsAt] = [this.from({ ...scalars, pitch: lineStride }, line), vectors].map(
      ({ address }) => builder.variable(builder.valueOf(address)),
    );
    builder.loop(0, product.terms, 1, () => {
      const loaded = columns.map((column) =>
        builder.load(vector, this.column({ base: vectorsAt, offset: 0 }, column)),
      );
      product.onFirstUse?.({ base: vectorsAt, offset: 0 }, loaded);
      cells.forEach((own, at) => {
        const factor = builder.loadSplat(vector, { base: scalarsAt, offset: at * lineStride });
        for (const [side, { sum }] of own.entries())
          builder.assign(sum, builder.multiplyAdd(loaded[side], factor, sum));
      });
      builder.assign(scalarsAt, builder.add(scalarsAt, termStride));
      builder.assign(vectorsAt, builder.add(vectorsAt, vectors.pitch));
    });
    for (const { place, column, sum } of cells.flat())
      builder.store(place, finish ? finish(sum, column) : sum);
  }
}
