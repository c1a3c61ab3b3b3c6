/** The meaning of each operation, in `bigint` arithmetic. */

import { larger, smaller, wrapTo } from "../tensor/integers.ts";
import { pick } from "../tensor/layout.ts";
import { roundQuotient } from "../tensor/rounding.ts";
import { sizeOf } from "../tensor/shape.ts";
import type { BinaryKind, NodeOf, Operation, ProgramNode, ScatterKind } from "./types.ts";

export type Codes = readonly bigint[];
type Combine = (left: bigint, right: bigint) => bigint;
type Computed = Exclude<Operation["op"], "input" | "state">;

export const binaryValue: Record<BinaryKind, Combine> = {
  add: (left, right) => left + right,
  subtract: (left, right) => left - right,
  multiply: (left, right) => left * right,
  minimum: smaller,
  maximum: larger,
  less: (left, right) => (left < right ? 1n : 0n),
  equal: (left, right) => (left === right ? 1n : 0n),
  and: (left, right) => left & right,
  or: (left, right) => left | right,
  xor: (left, right) => left ^ right,
};

export const scatterValue: Record<ScatterKind, Combine> = {
  add: binaryValue.add,
  maximum: larger,
  replace: (_, update) => update,
};

export function joined<Item>(lists: readonly (readonly Item[])[]): readonly Item[] {
  if (lists.length === 1) return lists[0];
  // concat is far quicker, but each list takes room on the stack.
  return lists.length > 10_000 ? lists.flat() : ([] as Item[]).concat(...lists);
}

/** Cuts a list into `count` rows of equal length. */
export function rowsOf<Item>(items: readonly Item[], count: number): Item[][] {
  const length = items.length / count;
  return Array.from({ length: count }, (_, row) => items.slice(row * length, (row + 1) * length));
}

/** How many rows lie along the last axis. */
export function rowCount(node: Pick<ProgramNode, "shape">): number {
  return sizeOf(node.shape.slice(0, -1));
}

export function countReached(ascending: Codes, value: bigint): bigint {
  let [low, high] = [0, ascending.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (ascending[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return BigInt(low);
}

function rowTimesMatrix(row: Codes, weights: Codes): bigint[] {
  const columns = weights.length / row.length;
  const sums = new Array<bigint>(columns).fill(0n);
  row.forEach((value, position) => {
    if (value === 0n) return;
    for (let column = 0; column < columns; column++)
      sums[column] += value * weights[position * columns + column];
  });
  return sums;
}

function scatter(node: NodeOf<"scatter">, [base, indices, updates]: readonly Codes[]): Codes {
  const rows = rowsOf(base, rowCount(node));
  const perRow = indices.length / rows.length;
  indices.forEach((index, at) => {
    const row = rows[Math.floor(at / perRow)];
    if (index < 0n || index >= row.length) return;
    row[Number(index)] = scatterValue[node.kind](row[Number(index)], updates[at]);
  });
  return rows.flat();
}

function largestFirst(row: Codes): bigint[] {
  return [...row.keys()].sort((left, right) => Number(row[right] - row[left]) || left - right).map(BigInt);
}

const rules: { [Op in Computed]: (node: NodeOf<Op>, operands: readonly Codes[]) => Codes } = {
  constant: (node) => node.values,
  rearrange: (node, operands) => pick(joined(operands), node.indices),
  binary: (node, [left, right]) => left.map((value, at) => binaryValue[node.kind](value, right[at])),
  select: (_, [condition, chosen, other]) => condition.map((bit, at) => (bit ? chosen[at] : other[at])),
  shiftRight: (node, [data]) =>
    data.map((value, at) => roundQuotient(value, 1n << BigInt(node.amounts[at]), node.rounding)),
  wrap: (node, [data]) => data.map((value, at) => wrapTo(value, node.bits[at], node.signed[at])),
  matrix: (node, [data]) => rowsOf(data, rowCount(node)).flatMap((row) => rowTimesMatrix(row, node.weights)),
  reduce: (node, [data]) => rowsOf(data, sizeOf(node.shape)).map((row) => row.reduce(binaryValue[node.kind])),
  lookup: (node, [data]) =>
    data.map((value, at) => {
      const table = node.tables[node.tableOf[at]];
      return table.values[Number(value - table.first)];
    }),
  thresholds: (node, [data]) => data.map((value, at) => countReached(node.lists[node.listOf[at]], value)),
  take: (node, [data, indices]) => {
    const rows = rowsOf(data, rowCount(node));
    const perRow = indices.length / rows.length;
    return indices.map((index, at) => rows[Math.floor(at / perRow)][Number(index)] ?? 0n);
  },
  scatter,
  topK: (node, [data]) =>
    rowsOf(data, rowCount(node)).flatMap((row) => largestFirst(row).slice(0, node.shape.at(-1))),
  map: (node, operands) => {
    const slices = operands.map((operand) => rowsOf(operand, node.shape[0]));
    return slices[0].flatMap((_, slice) => {
      const inputs = slices.map((operand) => operand[slice]);
      return evaluateNodes(node.body, [], inputs)[node.body.length - 1];
    });
  },
};

function nodeValue(node: NodeOf<Computed>, operands: readonly Codes[]): Codes {
  const rule = rules[node.op] as (node: ProgramNode, operands: readonly Codes[]) => Codes;
  return rule(node, operands);
}

/** The value of every node in one step. */
export function evaluateNodes(
  nodes: readonly ProgramNode[],
  state: readonly Codes[],
  inputs: readonly Codes[],
): Codes[] {
  const values: Codes[] = [];
  for (const node of nodes) {
    if (node.op === "input") values.push(inputs[node.port]);
    else if (node.op === "state") values.push(state[node.slot]);
    else
      values.push(
        nodeValue(
          node,
          node.operands.map((operand) => values[operand]),
        ),
      );
  }
  return values;
}
