/** A step is one nest of loops, which writes one tensor. */

import type { HostRoutine, KernelRoutine } from "../graph/routine.ts";
import type { Combination, Emit, Extent, Tensor } from "../graph/tensor.ts";
import type { Rows } from "../network-graph.ts";

/** Room for one tensor. Its address is known once all steps are, and it may turn out to need less. */
export type Storage = { elements: number; address: number; readonly isTemporary: boolean };

/** Rows along the last axis that is longer than 1 start `pitch` elements apart. Padding may hold anything. */
export type Layout = Readonly<{ storage: Storage; pitch: number }>;

/** Where each pass of a step's loops reads or writes, in elements. `lookup` adds an index times a stride. */
export type Access = {
  readonly storage: Storage;
  readonly offset: number;
  strides: readonly number[];
  readonly isIndex?: boolean;
  readonly lookup?: Readonly<{ index: Access; stride: number }>;
};

export type Expression = Readonly<
  | { kind: "literal"; value: number }
  | { kind: "load"; access: Access }
  /** `access` counts elements from the first of this thread's rows, of which each has `rowSize`. */
  | { kind: "noise"; access: Access; salt: number; rows: Rows | undefined; rowSize: number }
  | { kind: "apply"; emit: Emit; cost: number; operands: readonly Expression[] }
>;

/** `count` passes, times the number of `rows` if there are any. */
export type Loop = Readonly<{ count: number; rows?: Rows | undefined }>;

/** A whole tensor, with a stride for each of its axes. */
export type Argument = Readonly<{ access: Access; shape: Extent }>;

export type Call<Routine = KernelRoutine | HostRoutine> = Readonly<{
  routine: Routine;
  operands: readonly Argument[];
  results: readonly Argument[];
  scratch: readonly Access[];
}>;

/** The destination does not move along the loops that a step reduces. They come last. */
export type Step = Readonly<{
  tensor: Tensor;
  loops: readonly Loop[];
  destination: Access;
  value: Expression;
  reduces?: Combination | undefined;
  /** Combines the value with what the destination holds. */
  accumulates?: Combination | undefined;
  /** The step is a matrix product, and `value` is computed from each sum as if it were loaded by `result`. */
  product?: Readonly<{ scalars: Access; vectors: Access; result: Expression }> | undefined;
  /** The step is a routine's work, and has no loops of its own. Its destination is the first result. */
  call?: Call | undefined;
}>;

/** What is left of a step once it is planned. */
export type Work = Omit<Step, "tensor">;

export function partsOf(value: Expression): Expression[] {
  const parts = new Set([value]);
  for (const part of parts)
    if (part.kind === "apply") for (const operand of part.operands) parts.add(operand);
  return [...parts];
}

export function costOf(value: Expression): number {
  return partsOf(value).reduce(
    (total, part) => total + (part.kind === "apply" ? part.cost : 12 * Number(part.kind === "noise")),
    0,
  );
}

const withLookups = (accesses: readonly Access[]): Access[] =>
  accesses.flatMap((access) => (access.lookup ? [access, access.lookup.index] : [access]));

export function readsOf({ value, product, call }: Work): Access[] {
  if (call) return call.operands.map(({ access }) => access);
  const loads = partsOf(value).flatMap((part) =>
    "access" in part && part !== product?.result ? [part.access] : [],
  );
  return withLookups(product ? [...loads, product.scalars, product.vectors] : loads);
}

export function accessesOf(step: Step): Access[] {
  const { call } = step;
  if (call) return [...[...call.operands, ...call.results].map(({ access }) => access), ...call.scratch];
  return [...withLookups([step.destination]), ...readsOf(step)];
}

/** Whether neighbouring lanes along a loop are neither the same element nor neighbours. */
export function isScattered({ strides, lookup }: Access, loop: number): boolean {
  return (
    (strides[loop] !== 0 && strides[loop] !== 1) || (lookup !== undefined && lookup.index.strides[loop] !== 0)
  );
}
