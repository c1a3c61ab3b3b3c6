/** Matrix products between an event's rows and a matrix of its own. Each is the other's gradient. */

import type { Index } from "../../kernel/builder.ts";
import { bytesOf } from "../../kernel/types.ts";
import { transpose } from "../graph/operations.ts";
import { callRoutine, type RoutineFrame, type Stored } from "../graph/routine.ts";
import type { Tensor } from "../graph/tensor.ts";
import { events, type Rows } from "../network-graph.ts";
import { Nest } from "./nest.ts";
import { emitProduct } from "./product.ts";
import type { Access, Expression, Loop } from "./steps.ts";

/** A tensor, and its stride along each loop of the product. */
type Factor = readonly [Stored, readonly number[]];

/** `factors` are the scalars, the vectors and the result. */
function emitByEvent(
  frame: RoutineFrame,
  rows: Rows,
  loops: readonly Loop[],
  factors: readonly Factor[],
): void {
  const { builder } = frame;
  const storage = { elements: 0, address: 0, isTemporary: false };
  const accesses = factors.map(([, strides]): Access => ({ storage, offset: 0, strides }));
  const [scalars, vectors, destination] = accesses;
  const result: Expression = { kind: "load", access: destination };
  builder.loop(0, frame.countOf(events), 1, (event) => {
    const first = frame.startOf(rows, event);
    const count = builder.subtract(frame.startOf(rows, builder.add(event, 1)), first);
    const start = factors.map(([{ address, shape, strides }], at): [Access, Index] => [
      accesses[at],
      builder.scaled(
        { base: shape[0] === rows ? first : event, offset: 0 },
        strides[0] * bytesOf(frame.element),
        address,
      ),
    ]);
    const nest = new Nest(
      { ...frame, countOf: () => count },
      { loops, destination, value: result },
      new Map(start),
    );
    emitProduct(nest, { scalars, vectors, result });
  });
}

const transposed = (matrices: Tensor): Tensor => transpose(matrices, [0, 2, 1]);

/** [rows, K] times [events, K, S] is [rows, S]. K and S must be above 1. */
export function matMulByEvent(left: Tensor, right: Tensor): Tensor {
  const [rows, terms, columns] = [left.shape[0], ...right.shape.slice(1)] as [Rows, number, number];
  const emit = (frame: RoutineFrame): void => {
    const [[values, matrices], [product]] = [frame.operands, frame.results];
    emitByEvent(
      frame,
      rows,
      [{ count: 1, rows }, { count: columns }, { count: terms }],
      [
        [values, [values.strides[0], 0, 1]],
        [matrices, [0, 1, matrices.strides[1]]],
        [product, [product.strides[0], 1, 0]],
      ],
    );
  };
  return callRoutine(
    { emit, cyclesPerRow: (terms * columns) / 16 },
    [left, right],
    [[rows, columns]],
    ([outer]) => (outer ? [matMulByEvent(outer, transposed(right)), outerSum(left, outer)] : []),
  )[0];
}

/** [rows, K] and [rows, S] give [events, K, S]. K and S must be above 1. */
export function outerSum(left: Tensor, right: Tensor): Tensor {
  const [rows, height, width] = [...left.shape, right.shape[1]] as [Rows, number, number];
  const emit = (frame: RoutineFrame): void => {
    const [[down, across], [sums]] = [frame.operands, frame.results];
    emitByEvent(
      frame,
      rows,
      [{ count: height }, { count: width }, { count: 1, rows }],
      [
        [down, [1, 0, down.strides[0]]],
        [across, [0, 1, across.strides[0]]],
        [sums, [sums.strides[1], 1, 0]],
      ],
    );
  };
  return callRoutine({ emit }, [left, right], [[events, height, width]], ([outer]) =>
    outer ? [matMulByEvent(right, transposed(outer)), matMulByEvent(left, outer)] : [],
  )[0];
}
