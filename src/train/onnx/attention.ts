/** `attend` in ONNX, with its scores in memory. */

import type { Wire } from "../../formats/onnx/write/graph.ts";
import { hiddenScore } from "../attention/types.ts";
import type { Meaning } from "../network-graph.ts";
import type { DynamicWriter } from "./dynamic.ts";
import { inverseOf } from "./indices.ts";

type Attention = Extract<Meaning, { kind: "attend" }> &
  Readonly<{
    /** Queries and keys are the same rows, so each query sees a key unless groups keep them apart. */
    isAmongEquals: boolean;
  }>;

function hiding(to: DynamicWriter, isSeen: Wire): Wire {
  return to.op("Where", [isSeen, to.graph.scalar(0), to.graph.scalar(hiddenScore)]);
}

/** Queries [..., Q, D], keys [..., D, K] and values [..., K, E] give [..., Q, E] and [..., Q, 1]. */
function weigh(
  to: DynamicWriter,
  [queries, keys, values]: readonly Wire[],
  bias: Wire | undefined,
  seesSome: boolean,
): Wire[] {
  const products = to.op("MatMul", [queries, keys]);
  const scores = bias ? to.op("Add", [products, bias]) : products;
  const weights = to.op("Softmax", [scores]);
  const [output, best] = [to.op("MatMul", [weights, values]), to.reduce("Max", scores, -1)];
  // The best key's weight gives the log-sum-exp, with no second pass of exponentials.
  const logSumExp = to.op("Sub", [best, to.op("Log", [to.reduce("Max", weights, -1)])]);
  if (seesSome) return [output, logSumExp];
  const isBlind = to.op("Less", [best, to.graph.scalar(hiddenScore / 2)]);
  return [0, hiddenScore].map((blank, at) =>
    to.op("Where", [isBlind, to.graph.scalar(blank), [output, logSumExp][at]]),
  );
}

/** Hides the keys from `count` on, which only pad. */
function hidingPadding(to: DynamicWriter, padded: Wire, count: Wire): Wire {
  return hiding(to, to.op("Less", [to.range(padded), count]));
}

function attendToAll(to: DynamicWriter, operands: readonly Wire[], attention: Attention): Wire[] {
  // ONNX Runtime 1.24 divides by zero in a transposed product with no rows, so an empty event gets one.
  const [queries, keys, values, queryGroups, keyGroups] = operands
    .slice(0, 5)
    .map((operand) =>
      to.withZeroRows(operand, to.toIntegers(to.op("Equal", [to.lengthOf(operand), to.integers(0)]))),
    );
  const byHead = [to.transpose(queries, 1, 0, 2), to.transpose(keys, 1, 2, 0), to.transpose(values, 1, 0, 2)];
  const seesSome = attention.isAmongEquals && operands[3] === operands[4];
  const biases = [
    ...(attention.hasGroups
      ? [hiding(to, to.op("Equal", [to.reshape(queryGroups, [-1, 1]), keyGroups]))]
      : []),
    ...(attention.isAmongEquals ? [] : [hidingPadding(to, to.lengthOf(keys), to.lengthOf(operands[1]))]),
  ];
  return weigh(to, byHead, biases.length > 1 ? to.op("Min", biases) : biases[0], seesSome).map((result) =>
    to.slice(to.transpose(result, 1, 0, 2), 0, 0, to.lengthOf(operands[0])),
  );
}

/** Rows are sorted, padded to whole blocks and reshaped to [tables, heads, blocks, size, features]. */
function attendInBlocks(
  to: DynamicWriter,
  operands: readonly Wire[],
  attention: Attention,
  size: number,
): Wire[] {
  const [queries, keys, values, queryRanks, keyRanks] = operands;
  const [tables, heads] = [queryRanks.shape[1], queries.shape[1]];
  const most = to.op("Max", [to.lengthOf(queries), to.lengthOf(keys)]);
  const padded = to.op("Mul", [to.runsOf(most, size), to.integers(size)]);
  const counting = (count: number, shape: readonly number[]): Wire =>
    to.reshape(to.integers(...new Array(count).keys()), shape);
  const sourcesOf = (ranks: Wire): Wire => {
    const sorts = tables * ranks.shape[2];
    const order = inverseOf(to, to.reshape(to.toIntegers(ranks), [-1, sorts]), sorts, padded);
    const rows = to.reshape(to.transpose(order, 1, 0), [tables, ranks.shape[2], -1, size]);
    return to.op("Add", [to.op("Mul", [rows, to.integers(heads)]), counting(heads, [heads, 1, 1])]);
  };
  const ofQueries = sourcesOf(queryRanks);
  const ofKeys = keyRanks === queryRanks ? ofQueries : sourcesOf(keyRanks);
  const [sortedQueries, sortedKeys, sortedValues] = [queries, keys, values].map((data, at) => {
    const lines = to.reshape(attention.isAmongEquals ? data : to.withZeroRows(data, 1), [-1, data.shape[2]]);
    return to.op("Gather", [lines, at === 0 ? ofQueries : ofKeys]);
  });
  const bias = to.reshape(hidingPadding(to, padded, to.lengthOf(keys)), [-1, 1, size]);
  const blocks = [sortedQueries, to.transpose(sortedKeys, 0, 1, 2, 4, 3), sortedValues];
  const starts = to.op("Mul", [counting(tables * heads, [tables, heads]), padded]);
  const places = to.op("Add", [to.toIntegers(queryRanks), starts]);
  return weigh(to, blocks, bias, attention.isAmongEquals).map((result, at) =>
    to.op("Gather", [to.reshape(result, [-1, at === 0 ? values.shape[2] : 1]), places]),
  );
}

/** The output and the log-sum-exp, with the queries' rows first. */
export function writeAttention(to: DynamicWriter, operands: readonly Wire[], attention: Attention): Wire[] {
  const { scale, blockSize } = attention;
  const scaled = operands.with(0, to.graph.node("Mul", [operands[0], to.graph.scalar(scale)]));
  return blockSize === undefined
    ? attendToAll(to, scaled, attention)
    : attendInBlocks(to, scaled, attention, blockSize);
}
