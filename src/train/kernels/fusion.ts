/** Chooses which tensors are written to memory. The others are computed inside the steps that read them. */

import { repeats, resolve } from "../graph/index-map.ts";
import { reachable, rowsIn, sameExtent, type Tensor } from "../graph/tensor.ts";
import type { Layouts } from "./layouts.ts";
import { type Access, costOf, isScattered, partsOf, readsOf, type Step, type Storage } from "./steps.ts";

/** Instructions that are cheaper to repeat in each reader than a pass through memory. */
const mostRepeatedCost = 3;
/** An epilogue is written out once for each accumulator. */
const mostEpilogueCost = 6;
/** Bounds the depth of recursion, and the length of a compiled function. */
const mostFusedDepth = 100;

type Demand = { readonly readers: Set<Tensor>; isForced: boolean; repeatedCost: number; depth: number };

function isCheapToRepeat(tensor: Tensor, { repeatedCost }: Demand): boolean {
  if (tensor.op !== "map") return tensor.op !== "noise";
  const large = new Set(
    tensor.operands.flatMap((operand) => {
      const { base, map } = resolve(operand);
      return base.op === "literal" || repeats(map, operand.shape) ? [] : [base];
    }),
  );
  // A matrix product's reader is stored, because it then costs no pass of its own.
  return (
    repeatedCost + tensor.cost <= mostRepeatedCost && large.size <= 1 && [...large][0]?.op !== "contract"
  );
}

/** With `keepsLayers`, each layer's result is stored, so that it can be looked at. */
export function chooseStored(roots: readonly Tensor[], layouts: Layouts, keepsLayers: boolean): Tensor[] {
  const demands = new Map<Tensor, Demand>();
  const demandOn = (tensor: Tensor): Demand => {
    const demand = demands.get(tensor) ?? { readers: new Set(), isForced: false, repeatedCost: 0, depth: 0 };
    demands.set(tensor, demand);
    return demand;
  };
  for (const root of roots) demandOn(root).isForced = true;
  const stored: Tensor[] = [];
  const all = reachable(roots, ({ operands }) => operands.map((operand) => resolve(operand).base));
  for (const tensor of all.reverse()) {
    const own = demandOn(tensor);
    const isShared = own.readers.size > 1;
    const isStored =
      own.isForced ||
      !["map", "literal", "noise", "take"].includes(tensor.op) ||
      own.depth > mostFusedDepth ||
      (isShared && !isCheapToRepeat(tensor, own));
    if (isStored) stored.push(tensor);
    const needsMemory =
      ["contract", "take", "call"].includes(tensor.op) || layouts.sharedBy(tensor) !== undefined;
    for (const operand of tensor.operands) {
      const { base, map } = resolve(operand);
      const demand = demandOn(base);
      const isBoundary = repeats(map, operand.shape) || (keepsLayers && base.origin !== tensor.origin);
      demand.isForced ||= needsMemory || (isBoundary && base.op !== "literal");
      for (const reader of isStored ? [tensor] : own.readers) demand.readers.add(reader);
      if (isStored) continue;
      demand.depth = Math.max(demand.depth, own.depth + 1);
      if (isShared && tensor.op === "map")
        demand.repeatedCost = Math.max(demand.repeatedCost, own.repeatedCost + tensor.cost);
    }
  }
  return stored.reverse();
}

/** Whether each thread holds only its own rows' share of the result. */
export function isPartial({ loops, tensor, call }: Step): boolean {
  if (call) return call.operands.some(({ shape }) => rowsIn(shape)) && !rowsIn(call.results[0].shape);
  return loops.some(({ rows }) => rows) && !rowsIn(tensor.shape);
}

function canBeEpilogue(step: Step, source: Step, load: Access, lanes: number): boolean {
  const kept = source.destination.strides.filter((stride) => stride !== 0);
  const last = kept.length - 1;
  const sameLoops = step.loops.every(
    ({ count, rows }, at) => count === source.loops[at]?.count && rows === source.loops[at].rows,
  );
  if (!sameLoops || !sameExtent(load.strides, kept) || load.offset !== 0 || load.lookup || isPartial(source))
    return false;
  // Tiles are not written in order, so their last vector may run over only into padding.
  const mayRunOver = step.accumulates !== undefined || step.destination.strides[last - 1] % lanes === 0;
  const isContiguous = [step.destination, ...readsOf(step)].every((access) => !isScattered(access, last));
  return (
    mayRunOver &&
    isContiguous &&
    step.destination.strides[last] === 1 &&
    costOf(step.value) <= mostEpilogueCost
  );
}

/** Computes an element-wise step from the sums of a matrix product while they are in registers. */
export function fuseEpilogues(steps: readonly Step[], lanes: number): Step[] {
  const readers = new Map<Storage, number>();
  for (const { storage } of steps.flatMap(readsOf)) readers.set(storage, (readers.get(storage) ?? 0) + 1);
  const products = new Map<Storage, Step>();
  for (const step of steps) {
    const { storage } = step.destination;
    if (step.product && storage.isTemporary && readers.get(storage) === 1) products.set(storage, step);
  }
  const absorbed = new Set<Step>();
  const fused = steps.map((step): Step => {
    if (step.product || step.reduces) return step;
    for (const result of partsOf(step.value)) {
      const source = result.kind === "load" ? products.get(result.access.storage) : undefined;
      if (result.kind !== "load" || !source?.product || !canBeEpilogue(step, source, result.access, lanes))
        continue;
      absorbed.add(source);
      const { destination } = step;
      for (const access of [
        destination,
        ...(destination.lookup ? [destination.lookup.index] : []),
        ...readsOf(step),
      ])
        access.strides = source.loops.map((_, loop) => access.strides[loop] ?? 0);
      return { ...step, loops: source.loops, product: { ...source.product, result } };
    }
    return step;
  });
  return fused.filter((step) => !absorbed.has(step));
}
