/**
 * The graph that is differentiated and compiled: a network over a whole batch, in few operations.
 * Each tensor is made together with the rule for its gradient.
 */

import type { KernelBuilder, Value } from "../../kernel/builder.ts";
import type { Shape } from "../../tensor/shape.ts";
import type { Feed, Link, Rows, Variable } from "../network-graph.ts";
import type { HostRoutine, KernelRoutine } from "./routine.ts";

/** Rows have a length that only the batch knows. */
export type Length = number | Rows;
export type Extent = readonly Length[];
export type Combination = "add" | "minimum" | "maximum";

/** A step along an axis of the view is `step` steps along `axis` of its source. */
export type Move = Readonly<{ axis: number; step: number }>;
/** Transposes, broadcasts, slices and windows. `moves` follows the view's axes, and `offsets` the source's. */
export type IndexMap = Readonly<{ moves: readonly (Move | undefined)[]; offsets: readonly number[] }>;

export type Emit = (builder: KernelBuilder, operands: readonly Value[]) => Value;

export type Operation = Readonly<
  | { op: "feed"; feed: Feed }
  | { op: "link"; link: Link }
  | { op: "variable"; variable: Variable }
  | { op: "table"; values: ArrayLike<number>; isIndex: boolean }
  | { op: "literal"; value: number }
  | { op: "noise"; salt: number }
  /** `cost` is about how many instructions it takes. */
  | { op: "map"; emit: Emit; cost: number; isProduct?: boolean }
  /** With `hasOwnRule`, it is there for its gradient, and other views must not skip it. */
  | { op: "view"; map: IndexMap; hasOwnRule?: boolean }
  | { op: "reshape" }
  /** Keeps these axes of the operand, in this order. */
  | { op: "reduce"; combination: Combination; kept: readonly number[] }
  /** A sum of products. Along the last axis, the first operand stands still and the second is contiguous. */
  | { op: "contract"; kept: readonly number[] }
  /** Combines each operand into the places that its map names. The others hold the combination's identity. */
  | { op: "fold"; combination: Combination; maps: readonly IndexMap[] }
  /** The second operand lists positions on `axis`: of the source for `take`, and of the result for `scatter`. Its own axes stand in that one's place on the other side. */
  | { op: "take"; axis: number }
  | { op: "scatter"; axis: number; combination: Combination }
  /** A call has no value of its own. Each of its results, which have these shapes, has it as an operand. */
  | { op: "call"; routine: KernelRoutine | HostRoutine; shapes: readonly Extent[] }
  | { op: "result"; place: number }
  /** The gradient of a call: its operands are the gradients of the results at `places`. */
  | { op: "bundle"; places: readonly number[] }
>;

/** Given the gradient of the tensor that has the rule, `gradient` gives the share of `input`, if any. */
export type Rule = Readonly<{ input: Tensor; gradient(outer: Tensor): Tensor | undefined }>;

/** Operands have lower ids. `origin` names the user's layer. */
export type Tensor = Operation &
  Readonly<{ id: number; shape: Extent; operands: readonly Tensor[]; rules: readonly Rule[] }> & {
    origin?: string;
  };

export const identities: Readonly<Record<Combination, number>> = {
  add: 0,
  minimum: Infinity,
  maximum: -Infinity,
};

let lastId = 0;

function learns(tensor: Tensor): boolean {
  return tensor.op === "variable" ? tensor.variable.rateFactor !== 0 : tensor.rules.length > 0;
}

/** Rules that lead to no parameter are dropped. */
export function createTensor(
  operation: Operation,
  shape: Extent,
  operands: readonly Tensor[] = [],
  rules: readonly Rule[] = [],
): Tensor {
  return { ...operation, id: ++lastId, shape, operands, rules: rules.filter(({ input }) => learns(input)) };
}

export function literal(value: number, shape: Extent = []): Tensor {
  return createTensor({ op: "literal", value }, shape);
}

/** All that `roots` lead to, oldest first. */
export function reachable(roots: readonly Tensor[], next: (tensor: Tensor) => readonly Tensor[]): Tensor[] {
  const found = new Set(roots);
  for (const tensor of found) for (const other of next(tensor)) found.add(other);
  return [...found].sort((left, right) => left.id - right.id);
}

/** Gives an origin to `tensor`, and to the tensors behind it that have none yet. */
export function attribute(tensor: Tensor, origin: string | undefined): Tensor {
  if (tensor.origin !== undefined || origin === undefined) return tensor;
  tensor.origin = origin;
  for (const operand of tensor.operands) attribute(operand, origin);
  return tensor;
}

/** The shape of one row, for a tensor whose first axis is its rows. */
export function ownShape({ shape }: Tensor): Shape {
  return shape.slice(1) as Shape;
}

export function rowsIn(shape: Extent): Rows | undefined {
  return shape.find((length) => typeof length !== "number");
}

export function longAxes(shape: Extent): number[] {
  return [...shape.keys()].filter((axis) => shape[axis] !== 1);
}

export function sameExtent(left: Extent, right: Extent): boolean {
  return left.length === right.length && left.every((length, axis) => length === right[axis]);
}
