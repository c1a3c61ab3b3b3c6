/** Softmax attention a few keys at a time, with a running maximum and sum for each query (Milakov and Gimelshein). */

import { logarithm } from "../../execute/model/exponential.ts";
import { type Index, shifted, type Value } from "../../kernel/builder.ts";
import type { KernelRoutine, RoutineFrame, Stored } from "../graph/routine.ts";
import { eachSegment, type Run, roomForOrders, type Segment } from "./segments.ts";
import { type Head, type Matrix, mostLines, queryVectors, Tiles } from "./tiles.ts";
import { hiddenScore, type Problem } from "./types.ts";
import { cyclesPerRow, mostKeys, Workspace } from "./workspace.ts";

/** Their scores fit in the first cache. */
const keysAtOnce = 128;
/** Weights are made this far ahead of their use, so that products fill the waits within each exponential. */
const keysAhead = 4;
/** With fewer registers, the two would not fit together. */
const leastSumsToOverlap = 24;

function workspaceOf({ keySize, valueSize }: Problem) {
  return new Workspace({
    keys: { lines: "keys", size: keySize },
    values: { lines: "keys", size: valueSize },
    queries: { lines: "queries", size: keySize },
    queryColumns: { lines: keySize, size: "queries" },
    weights: { lines: keysAtOnce + keysAhead, size: "queries" },
    outputColumns: { lines: valueSize, size: "queries" },
    outputs: { lines: "queries", size: valueSize },
    logSumExps: { lines: 1, size: "queries" },
  });
}

type Matrices = ReturnType<ReturnType<typeof workspaceOf>["matrices"]>;

/** Scores are in base 2. */
type Softmax = Readonly<{ highest: Value; sum: Value }>;

class Forward {
  readonly #frame: RoutineFrame;
  readonly #problem: Problem;
  readonly #tiles: Tiles;
  readonly #work: Matrices;

  constructor(frame: RoutineFrame, problem: Problem) {
    [this.#frame, this.#problem, this.#tiles] = [frame, problem, new Tiles(frame)];
    this.#work = workspaceOf(problem).matrices(this.#tiles, frame.scratch.slice(2));
  }

  emitSegment({ table, head, queries, keys, next }: Segment): void {
    const [tiles, work] = [this.#tiles, this.#work];
    const { keySize, valueSize, scale } = this.#problem;
    const { operands, results } = this.#frame;
    const given = (operand: number, size: number): Head => ({
      tensor: operands[operand],
      position: [head],
      size,
    });
    const result = (tensor: Stored, size: number): Head => ({ tensor, position: [table, head], size });
    const ahead =
      next &&
      tiles.lookAhead([
        [next.queries, given(0, keySize)],
        [next.keys, given(1, keySize)],
        [next.keys, given(2, valueSize)],
        [next.queries, result(results[0], valueSize)],
        [next.queries, result(results[1], 1)],
      ]);
    tiles.pack(keys, mostLines, given(1, keySize), work.keys);
    tiles.pack(keys, 1, given(2, valueSize), work.values);
    tiles.eachPart(queries, queryVectors * tiles.lanes, (part) => {
      tiles.pack(part, tiles.lanes, given(0, keySize), work.queries, scale * Math.LOG2E);
      tiles.transpose(work.queries, work.queryColumns, part.count, keySize);
      tiles.withWidthOf(part, (width) => this.#attend(keys, width, ahead));
      tiles.transpose(work.outputColumns, work.outputs, valueSize, part.count);
      tiles.unpack(part, work.outputs, result(results[0], valueSize));
      tiles.unpack(part, { ...work.logSumExps, pitch: tiles.elementBytes }, result(results[1], 1));
    });
  }

  #attend(keys: Run, width: number, meanwhile: (() => void) | undefined): void {
    const [tiles, work] = [this.#tiles, this.#work];
    const { builder, vector } = tiles;
    const { valueSize } = this.#problem;
    const softmax = Array.from({ length: width }, (): Softmax => {
      const [highest, sum] = [-Infinity, 0].map((value) => builder.variable(builder.constant(vector, value)));
      return { highest, sum };
    });
    tiles.clear(work.outputColumns.address, valueSize * queryVectors * tiles.lanes);
    tiles.eachPart(keys, keysAtOnce, ({ count }, start) => {
      const corrections = this.#score(tiles.from(work.keys, start), count, softmax, meanwhile);
      this.#addValues(tiles.from(work.values, start), count, softmax, corrections);
    });
    this.#normalise(softmax);
  }

  /** Writes the scores of these keys, and gives the factors that put earlier sums on the scale of the new maximum. */
  #score(
    keys: Matrix,
    count: Value,
    softmax: readonly Softmax[],
    meanwhile: (() => void) | undefined,
  ): Value[] {
    const [tiles, work] = [this.#tiles, this.#work];
    const { builder } = tiles;
    const before = softmax.map(({ highest }) => builder.variable(highest));
    tiles.multiply({
      lines: count,
      terms: this.#problem.keySize,
      width: softmax.length,
      scalars: keys,
      sumsAlongLines: true,
      vectors: work.queryColumns,
      result: work.weights,
      meanwhile,
      finish: (score, column) => {
        const { highest } = softmax[column];
        builder.assign(highest, builder.arithmetic("maximum", score, highest));
        return score;
      },
    });
    return tiles.powersOfTwo(softmax.map(({ highest }, at) => builder.subtract(before[at], highest)));
  }

  #addValues(values: Matrix, count: Value, softmax: readonly Softmax[], corrections: readonly Value[]): void {
    const [tiles, { weights, outputColumns }] = [this.#tiles, this.#work];
    const { builder } = tiles;
    for (const [column, { sum }] of softmax.entries())
      builder.assign(sum, builder.multiply(sum, corrections[column]));
    const addUp = (vectors: readonly Value[]): void => {
      for (const [column, { sum }] of softmax.entries())
        builder.assign(sum, builder.add(sum, vectors[column]));
    };
    const weighAhead = (line: Index, vectors: readonly Value[]): void => {
      this.#weigh(shifted(line, keysAhead * weights.pitch), softmax);
      addUp(vectors);
    };
    const overlaps = builder.target.accumulators >= leastSumsToOverlap;
    builder.loop(0, overlaps ? keysAhead : count, 1, (line) => {
      const made = this.#weigh(tiles.from(weights, line).address, softmax);
      if (!overlaps) addUp(made);
    });
    tiles.multiply({
      lines: this.#problem.valueSize,
      terms: count,
      width: softmax.length,
      scalars: values,
      sumsAlongLines: false,
      vectors: weights,
      result: outputColumns,
      start: (old, column) => builder.multiply(old, corrections[column]),
      onFirstUse: overlaps ? weighAhead : undefined,
    });
  }

  /** Turns one key's scores into weights. */
  #weigh(line: Index, softmax: readonly Softmax[]): Value[] {
    const tiles = this.#tiles;
    const { builder, vector } = tiles;
    const excesses = softmax.map(({ highest }, column) =>
      builder.subtract(builder.load(vector, tiles.column(line, column)), highest),
    );
    const weights = tiles.powersOfTwo(excesses);
    for (const [column, weight] of weights.entries()) builder.store(tiles.column(line, column), weight);
    return weights;
  }

  #normalise(softmax: readonly Softmax[]): void {
    const [tiles, work] = [this.#tiles, this.#work];
    const { builder } = tiles;
    const factors = softmax.map(({ highest, sum }, column) => {
      const hasNoKey = builder.compare("equal", sum, 0);
      const logSumExp = builder.multiplyAdd(highest, Math.LN2, logarithm(builder, sum));
      builder.store(
        tiles.column(work.logSumExps.address, column),
        builder.select(hasNoKey, hiddenScore, logSumExp),
      );
      return builder.select(hasNoKey, 0, builder.divide(1, sum));
    });
    tiles.eachCell(this.#problem.valueSize, softmax.length, (cells) => {
      for (const cell of cells) {
        const place = cell.in(work.outputColumns);
        builder.store(place, builder.multiply(builder.load(tiles.vector, place), factors[cell.column]));
      }
    });
  }
}

/** From queries, keys, values and selectors to the output [tables, heads, size] and the log-sum-exp [tables, heads]. */
export function forwardRoutine(problem: Problem): KernelRoutine {
  return {
    cyclesPerRow: cyclesPerRow(problem),
    scratch: (room, lanes) => [
      ...roomForOrders(problem, room),
      ...workspaceOf(problem).room(mostKeys(problem, room), lanes),
    ],
    emit(frame) {
      const forward = new Forward(frame, problem);
      eachSegment(frame, problem, frame.operands.slice(3), frame.scratch, (segment) =>
        forward.emitSegment(segment),
      );
    },
  };
}
