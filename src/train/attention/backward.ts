/** The gradients of attention. The weights are made again from the log-sum-exp, a few keys at a time (Dao et al.). */

import type { Value } from "../../kernel/builder.ts";
import type { KernelRoutine, RoutineFrame } from "../graph/routine.ts";
import { eachSegment, type Run, roomForOrders, type Segment } from "./segments.ts";
import { type Head, type Matrix, mostLines, queryVectors, Tiles } from "./tiles.ts";
import type { Problem } from "./types.ts";
import { cyclesPerRow, mostKeys, Workspace } from "./workspace.ts";

/** Their weights and the scores' slopes fit in the first cache. */
const keysAtOnce = 64;

/** A slope is the gradient of the thing that it is named after. */
function workspaceOf({ keySize, valueSize }: Problem) {
  return new Workspace({
    keys: { lines: "keys", size: keySize },
    values: { lines: "keys", size: valueSize },
    keySlopes: { lines: "keys", size: keySize },
    valueSlopes: { lines: "keys", size: valueSize },
    queries: { lines: "queries", size: keySize },
    queryColumns: { lines: keySize, size: "queries" },
    querySlopeColumns: { lines: keySize, size: "queries" },
    outputSlopes: { lines: "queries", size: valueSize },
    outputSlopeColumns: { lines: valueSize, size: "queries" },
    weights: { lines: keysAtOnce, size: "queries" },
    scoreSlopes: { lines: keysAtOnce, size: "queries" },
    logSumExps: { lines: 1, size: "queries" },
    baselines: { lines: 1, size: "queries" },
  });
}

type Matrices = ReturnType<ReturnType<typeof workspaceOf>["matrices"]>;

class Backward {
  readonly #frame: RoutineFrame;
  readonly #problem: Problem;
  readonly #tiles: Tiles;
  readonly #work: Matrices;

  constructor(frame: RoutineFrame, problem: Problem) {
    [this.#frame, this.#problem, this.#tiles] = [frame, problem, new Tiles(frame)];
    this.#work = workspaceOf(problem).matrices(this.#tiles, frame.scratch.slice(2));
  }

  /** Tables add up, and some keys are seen by no query. */
  clearResults(): void {
    const { builder, results, countOf } = this.#frame;
    const { queryRows, keyRows } = this.#problem;
    [queryRows, keyRows, keyRows].forEach((rows, at) => {
      this.#tiles.clear(results[at].address, builder.multiply(countOf(rows), results[at].strides[0]));
    });
  }

  emitSegment(segment: Segment): void {
    const [tiles, work] = [this.#tiles, this.#work];
    const { keySize, valueSize, scale } = this.#problem;
    const { builder, operands, results } = this.#frame;
    const { head, queries, keys } = segment;
    const [given, slopes] = [operands, results].map((tensors) =>
      [keySize, keySize, valueSize].map(
        (size, at): Head => ({ tensor: tensors[at], position: [head], size }),
      ),
    );
    tiles.pack(keys, mostLines, given[1], work.keys);
    tiles.pack(keys, mostLines, given[2], work.values);
    const lines = builder.and(builder.add(keys.count, mostLines - 1), -mostLines);
    for (const { address, pitch } of [work.keySlopes, work.valueSlopes])
      tiles.clear(address, builder.multiply(lines, pitch / tiles.elementBytes));
    tiles.eachPart(queries, queryVectors * tiles.lanes, (part) => {
      this.#packQueries({ ...segment, queries: part }, given[0]);
      tiles.clear(work.querySlopeColumns.address, keySize * queryVectors * tiles.lanes);
      tiles.eachPart(keys, keysAtOnce, ({ count }, start) => {
        tiles.withWidthOf(part, (width) => this.#passToQueries(start, count, width));
        this.#passToKeys(start, count, part);
      });
      tiles.transpose(work.querySlopeColumns, work.queries, keySize, part.count);
      tiles.unpack(part, work.queries, slopes[0], scale);
    });
    // The packed queries hold the scale, in base 2.
    tiles.unpack(keys, work.keySlopes, slopes[1], Math.LN2);
    tiles.unpack(keys, work.valueSlopes, slopes[2], 1);
  }

  #packQueries({ table, head, queries }: Segment, given: Head): void {
    const [tiles, work] = [this.#tiles, this.#work];
    const { keySize, valueSize, scale } = this.#problem;
    const pack = (operand: number, size: number, to: Matrix, factor?: number): void => {
      const from = { tensor: this.#frame.operands[operand], position: [table, head], size };
      tiles.pack(queries, tiles.lanes, from, to, factor);
    };
    tiles.pack(queries, tiles.lanes, given, work.queries, scale * Math.LOG2E);
    pack(3, valueSize, work.outputSlopes);
    pack(4, 1, { ...work.logSumExps, pitch: tiles.elementBytes }, Math.LOG2E);
    pack(5, 1, { ...work.baselines, pitch: tiles.elementBytes });
    tiles.transpose(work.queries, work.queryColumns, queries.count, keySize);
    tiles.transpose(work.outputSlopes, work.outputSlopeColumns, queries.count, valueSize);
  }

  /** Writes the weights and the scores' slopes for `count` keys, and adds their share to the queries' slopes. */
  #passToQueries(start: Value, count: Value, width: number): void {
    const [tiles, work] = [this.#tiles, this.#work];
    const { builder, vector } = tiles;
    const { keySize, valueSize } = this.#problem;
    const [keys, values] = [work.keys, work.values].map((matrix) => tiles.from(matrix, start));
    const ofQuery = ({ address }: Matrix, column: number): Value =>
      builder.load(vector, tiles.column(address, column));
    const byKey = { lines: count, width, sumsAlongLines: true };
    tiles.multiply({
      ...byKey,
      terms: keySize,
      scalars: keys,
      vectors: work.queryColumns,
      result: work.weights,
    });
    tiles.multiply({
      ...byKey,
      terms: valueSize,
      scalars: values,
      vectors: work.outputSlopeColumns,
      result: work.scoreSlopes,
    });
    tiles.eachCell(count, width, (cells) => {
      const less = (matrix: Matrix, others: Matrix): Value[] =>
        cells.map((cell) =>
          builder.subtract(builder.load(vector, cell.in(matrix)), ofQuery(others, cell.column)),
        );
      // Rounding may leave a very large score above its log-sum-exp.
      const weights = tiles.powersOfTwo(
        less(work.weights, work.logSumExps).map((x) => builder.arithmetic("minimum", 0, x)),
      );
      for (const [at, slope] of less(work.scoreSlopes, work.baselines).entries()) {
        builder.store(cells[at].in(work.weights), weights[at]);
        builder.store(cells[at].in(work.scoreSlopes), builder.multiply(weights[at], slope));
      }
    });
    tiles.multiply({
      lines: keySize,
      terms: count,
      width,
      scalars: keys,
      sumsAlongLines: false,
      vectors: work.scoreSlopes,
      result: work.querySlopeColumns,
      start: (old) => old,
    });
  }

  /** These sums run over the queries, so the features go across the lanes. */
  #passToKeys(start: Value, count: Value, queries: Run): void {
    const [tiles, work] = [this.#tiles, this.#work];
    for (const [scalars, vectors, slopes] of [
      [work.scoreSlopes, work.queries, work.keySlopes],
      [work.weights, work.outputSlopes, work.valueSlopes],
    ])
      tiles.multiply({
        lines: count,
        terms: queries.count,
        width: vectors.pitch / tiles.vectorBytes,
        scalars,
        sumsAlongLines: true,
        vectors,
        result: tiles.from(slopes, start),
        start: (old) => old,
      });
  }
}

/**
 * From queries, keys, values, the output's gradient, the log-sum-exp, the baseline and the selectors to the
 * gradients of the first three. A score's gradient is its weight times (the weight's gradient - the baseline).
 */
export function backwardRoutine(problem: Problem): KernelRoutine {
  return {
    cyclesPerRow: 2.5 * cyclesPerRow(problem),
    scratch: (room, lanes) => [
      ...roomForOrders(problem, room),
      ...workspaceOf(problem).room(mostKeys(problem, room), lanes),
    ],
    emit(frame) {
      const backward = new Backward(frame, problem);
      backward.clearResults();
      eachSegment(frame, problem, frame.operands.slice(6), frame.scratch, (segment) =>
        backward.emitSegment(segment),
      );
    },
  };
}
