/** Work that the other operations cannot state: a hand-written emitter, or TypeScript between kernels. */

import type { Index, KernelBuilder, Value } from "../../kernel/builder.ts";
import type { Element } from "../../kernel/types.ts";
import type { Rows } from "../network-graph.ts";
import { resolve } from "./index-map.ts";
import { copy } from "./operations.ts";
import { createTensor, type Extent, longAxes, type Rule, type Tensor } from "./tensor.ts";

/** A tensor in memory. Strides count elements: 1 on the last long axis, and 0 where it is short or repeats. */
export type Stored = Readonly<{ address: Index; shape: Extent; strides: readonly number[] }>;

/** What the code of every step can ask for. */
export type Frame = Readonly<{
  builder: KernelBuilder;
  element: Element;
  /** How many this thread has. */
  countOf(rows: Rows): Value;
  /** How many the threads before this one have. */
  rowsBefore(rows: Rows): Value;
  /** An event's first row. One past the last event, it is the end. */
  startOf(rows: Rows, event: Value): Value;
  noiseKeyWith(salt: number): Value;
}>;

/** The results' lines are padded to whole vectors. They and the scratch start out holding anything. */
export type RoutineFrame = Frame &
  Readonly<{ operands: readonly Stored[]; results: readonly Stored[]; scratch: readonly Index[] }>;

export type KernelRoutine = Readonly<{
  emit(frame: RoutineFrame): void;
  /** The elements of each scratch area. `room` gives the most rows of a kind. */
  scratch?(room: (rows: Rows) => number, lanes: number): number[];
  /** For each row of the first result. It decides whether threads repay their cost. */
  cyclesPerRow?: number;
}>;

/** One event's rows of each tensor, row-major. A tensor that no event reaches is given whole. */
export type HostArrays = readonly Float64Array[];

export type HostRoutine = Readonly<{
  /** Fills `results`, which start as zeros. With `creates`, it returns how many of those the event has. */
  compute(operands: HostArrays, results: HostArrays, event: HostEvent): unknown;
  creates?: Rows | undefined;
  /** The results are 32-bit integers, which only `take`, `scatter` and routines can read. */
  isIndex?: boolean | undefined;
}>;

/** `number` counts within the batch, and `startOf` within the thread's rows. */
export type HostEvent = Readonly<{
  number: number;
  countOf(rows: Rows): number;
  startOf(rows: Rows): number;
}>;

/** Given the gradient of each result that has one, it gives that of each operand that has one. */
type Backward = (outers: readonly (Tensor | undefined)[], results: Tensor[]) => (Tensor | undefined)[];

function withUnitStride(tensor: Tensor): Tensor {
  const { base, map } = resolve(tensor);
  const last = longAxes(tensor.shape).at(-1);
  if (last === undefined) return tensor;
  const move = map.moves[last];
  return move?.step === 1 && move.axis === longAxes(base.shape).at(-1) ? tensor : copy(tensor);
}

/** The gradient of a call is a bundle of its results' gradients, so that `backward` runs once for all. */
export function callRoutine(
  routine: KernelRoutine,
  operands: readonly Tensor[],
  shapes: readonly Extent[],
  backward?: Backward,
): Tensor[] {
  let shares: ReturnType<Backward> | undefined;
  const rules = operands.flatMap((input, at): Rule[] => {
    if (!backward) return [];
    const gradient = (bundle: Tensor): Tensor | undefined => {
      const places = bundle.op === "bundle" ? bundle.places : [];
      shares ??= backward(
        shapes.map((_, place) => bundle.operands[places.indexOf(place)]),
        results,
      );
      return shares[at];
    };
    return [{ input, gradient }];
  });
  const call = createTensor({ op: "call", routine, shapes }, [], operands.map(withUnitStride), rules);
  const results = shapes.map((shape, place) => {
    const gradient = (outer: Tensor): Tensor => createTensor({ op: "bundle", places: [place] }, [], [outer]);
    return createTensor({ op: "result", place }, shape, [call], [{ input: call, gradient }]);
  });
  return results;
}

/** The results have no gradient. */
export function callHost(
  routine: HostRoutine,
  operands: readonly Tensor[],
  shapes: readonly Extent[],
): Tensor[] {
  const call = createTensor({ op: "call", routine, shapes }, [], operands);
  return shapes.map((shape, place) => createTensor({ op: "result", place }, shape, [call]));
}
