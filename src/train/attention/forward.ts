/** Softmax attention a few keys at a time, with a running maximum and sum for each query (Milakov and Gimelshein). */

import { logarithm } from "../../execute/model/exponential.ts";
import type { Value } from "../../kernel/builder.ts";
import type { KernelRoutine, RoutineFrame, Stored } from "../graph/routine.ts";
import { eachSegment, type Run, roomForOrders, type Segment } from "./segments.ts";
import { type Head, type Matrix, mostLines, queryVectors, Tiles } from "./tiles.ts";
import { hiddenScore, type Problem } from "./types.ts";
import { cyclesPerRow, mostKeys, Workspace } from "./workspace.ts";

/** Their scores fit in the first cache. */
const keysAtOnce = 128;

function workspaceOf({ keySize, valueSize }: Problem) {
  return new Workspace({
    keys: { lines: "keys", size: keySize },
    values: { lines: "keys", size: valueSize },
    queries: { lines: "queries", size: keySize },
    queryColumns: { lines: keySize, size: "queries" },
    weights: { lines: keysAtOnce, size: "queries" },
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
      const corrections = this.#weigh(tiles.from(work.keys, start), count, softmax, meanwhile);
      tiles.multiply({
        lines: valueSize,
        terms: count,
        width,
        scalars: tiles.from(work.values, start),
        sumsAlongLines: false,
        vectors: work.weights,
        result: work.outputColumns,
        start: (old, column) => builder.multiply(old, corrections[column]),
      });
    });
    this.#normalise(softmax);
  }

  /** Writes the weights of these keys, and gives the factors that put earlier sums on the same scale. */
  #weigh(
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
    const corrections = tiles.powersOfTwo(
      softmax.map(({ highest }, at) => builder.subtract(before[at], highest)),
    );
    for (const [column, { sum }] of softmax.entries())
      builder.assign(sum, builder.multiply(sum, corrections[column]));
    tiles.eachCell(count, softmax.length, (cells) => {
      const places = cells.map((cell) => cell.in(work.weights));
      const scores = cells.map(({ column }, at) =>
        builder.subtract(builder.load(tiles.vector, places[at]), softmax[column].highest),
      );
      for (const [at, weight] of tiles.powersOfTwo(scores).entries()) {
        const { sum } = softmax[cells[at].column];
        builder.store(places[at], weight);
        builder.assign(sum, builder.add(sum, weight));
      }
    });
    return corrections;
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
