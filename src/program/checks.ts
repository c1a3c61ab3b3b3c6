/** What makes a node well formed. The builder and stored designs both pass through here. */

import { InputError } from "../tensor/errors.ts";
import { describeShape, type Shape, sameShape, sizeOf } from "../tensor/shape.ts";
import { liesWithin, overallBounds, sliceRanges } from "./ranges.ts";
import type { NodeOf, Operation, ProgramNode } from "./types.ts";

export const programLimits = {
  elementsInNode: 2 ** 23,
  elementsInAll: 2 ** 26,
  bits: 4096,
  tableEntries: 2 ** 22,
  mapDepth: 8,
} as const;

/** A reason and a remedy. */
type Fault = readonly [string, string];
type Rule<Op extends Operation["op"]> = (
  node: NodeOf<Op>,
  operands: readonly ProgramNode[],
) => Fault | undefined;

export function refuse(origin: string, reason: string, remedy: string): never {
  throw new InputError(`layer "${origin}"`, reason, remedy);
}

export function checkShape(origin: string, shape: Shape): void {
  if (!shape.every((length) => Number.isInteger(length) && length > 0)) {
    refuse(
      origin,
      `the shape ${describeShape(shape)} is not possible`,
      "Each length must be a whole number above 0.",
    );
  }
  if (sizeOf(shape) > programLimits.elementsInNode) {
    const reason = `it has ${sizeOf(shape)} elements, past the limit of ${programLimits.elementsInNode}`;
    refuse(origin, reason, "The design is too large to build: use a smaller model.");
  }
}

function mismatch(node: ProgramNode, operands: readonly ProgramNode[], fits: boolean): Fault | undefined {
  if (fits) return undefined;
  const shapes = operands.map(({ shape }) => describeShape(shape)).join(" and ");
  return [
    `${node.op} cannot make ${describeShape(node.shape)} from ${shapes || "nothing"}`,
    "Check the shapes.",
  ];
}

function elementWise(
  node: ProgramNode,
  operands: readonly ProgramNode[],
  count: number,
  ...lists: readonly (readonly unknown[])[]
): Fault | undefined {
  const sizes = [...operands.map(({ shape }) => sizeOf(shape)), ...lists.map(({ length }) => length)];
  return mismatch(
    node,
    operands,
    operands.length === count && sizes.every((size) => size === sizeOf(node.shape)),
  );
}

/** Whether there are `count` operands, and all agree with the node on every axis but the last. */
function sameRows(node: ProgramNode, operands: readonly ProgramNode[], count: number): boolean {
  const agrees = ({ shape }: ProgramNode): boolean =>
    shape.length > 0 && sameShape(shape.slice(0, -1), node.shape.slice(0, -1));
  return operands.length === count && [node, ...operands].every(agrees);
}

function lastLength({ shape }: ProgramNode): number {
  return shape[shape.length - 1];
}

function bitCounts(counts: readonly number[]): Fault | undefined {
  const wrong = counts.find((count) => !Number.isInteger(count) || count < 0 || count > programLimits.bits);
  if (wrong === undefined) return undefined;
  return [`${wrong} is not a count of bits`, `Give a whole number from 0 to ${programLimits.bits}.`];
}

function conditionFault(condition: ProgramNode): Fault | undefined {
  const { min, max } = overallBounds(condition.ranges);
  if (min >= 0n && max <= 1n) return undefined;
  return [
    `a condition runs from ${min} to ${max}, but must be 0 or 1`,
    "Compare it first, as in .notEqual(0).",
  ];
}

function tableFault(node: NodeOf<"lookup">, { ranges }: ProgramNode): Fault | undefined {
  const at = node.tableOf.findIndex((index, element) => {
    const table = node.tables[index];
    return (
      !table || ranges.min[element] < table.first || ranges.max[element] - table.first >= table.values.length
    );
  });
  if (at < 0) return undefined;
  return [
    `a table does not cover ${ranges.min[at]} to ${ranges.max[at]}`,
    "Lengthen it, or .clamp() its index.",
  ];
}

function thresholdFault({ lists, listOf }: NodeOf<"thresholds">): Fault | undefined {
  const ascend = lists.every((list) => list.every((value, at) => at === 0 || list[at - 1] <= value));
  if (ascend && listOf.every((index) => lists[index])) return undefined;
  return ["thresholds are missing or not in ascending order", "Give a sorted list for each element."];
}

function bodyFits({ body, shape }: NodeOf<"map">, operands: readonly ProgramNode[]): boolean {
  const readsSlice = (node: ProgramNode): boolean => {
    if (node.op !== "input") return node.op !== "state";
    const operand = operands[node.port];
    if (!operand || !sameShape(node.shape, operand.shape.slice(1))) return false;
    return liesWithin(sliceRanges(operand.ranges, shape[0]), node.ranges);
  };
  const slicesAgree = operands.length > 0 && operands.every((operand) => operand.shape[0] === shape[0]);
  const result = body.at(-1);
  return slicesAgree && !!result && sameShape([shape[0], ...result.shape], shape) && body.every(readsSlice);
}

const rules: { [Op in Operation["op"]]: Rule<Op> } = {
  input: (node, operands) => elementWise(node, operands, 0, node.ranges.min, node.ranges.max),
  state: (node, operands) => elementWise(node, operands, 0, node.ranges.min, node.ranges.max),
  constant: (node, operands) => elementWise(node, operands, 0, node.values),
  rearrange: (node, operands) => {
    const size = operands.reduce((total, { shape }) => total + sizeOf(shape), 0);
    const inside = node.indices.every((index) => index >= 0 && index < size);
    return mismatch(node, operands, inside && node.indices.length === sizeOf(node.shape));
  },
  binary: (node, operands) => elementWise(node, operands, 2),
  select: (node, operands) => elementWise(node, operands, 3) ?? conditionFault(operands[0]),
  shiftRight: (node, operands) => elementWise(node, operands, 1, node.amounts) ?? bitCounts(node.amounts),
  wrap: (node, operands) => elementWise(node, operands, 1, node.bits, node.signed) ?? bitCounts(node.bits),
  matrix: (node, operands) =>
    mismatch(
      node,
      operands,
      sameRows(node, operands, 1) && node.weights.length === lastLength(operands[0]) * lastLength(node),
    ),
  reduce: (node, operands) =>
    mismatch(
      node,
      operands,
      operands.length === 1 && sameShape(operands[0].shape, [...node.shape, lastLength(operands[0])]),
    ),
  lookup: (node, operands) => elementWise(node, operands, 1, node.tableOf) ?? tableFault(node, operands[0]),
  thresholds: (node, operands) => elementWise(node, operands, 1, node.listOf) ?? thresholdFault(node),
  take: (node, operands) =>
    mismatch(node, operands, sameRows(node, operands, 2) && sameShape(operands[1].shape, node.shape)),
  scatter: (node, operands) => {
    const [base, indices, updates] = operands;
    const fits =
      sameRows(node, operands, 3) &&
      sameShape(base.shape, node.shape) &&
      sameShape(indices.shape, updates.shape);
    return mismatch(node, operands, fits);
  },
  topK: (node, operands) =>
    mismatch(node, operands, sameRows(node, operands, 1) && lastLength(node) <= lastLength(operands[0])),
  map: (node, operands) => mismatch(node, operands, bodyFits(node, operands)),
};

export function checkNode(node: ProgramNode, operands: readonly ProgramNode[]): void {
  checkShape(node.origin, node.shape);
  const rule = rules[node.op] as (node: ProgramNode, operands: readonly ProgramNode[]) => Fault | undefined;
  const fault = rule(node, operands);
  if (fault) refuse(node.origin, ...fault);
}
