import { describeShape, type Shape, sameShape } from "../../tensor/shape.ts";
import { expand, multiply, reduce, reshape, subtract } from "../graph/operations.ts";
import { callRoutine } from "../graph/routine.ts";
import { literal, type Tensor } from "../graph/tensor.ts";
import { requireCount } from "../layers/layer.ts";
import type { Network } from "../network.ts";
import { events, type Rows } from "../network-graph.ts";
import { backwardRoutine } from "./backward.ts";
import { forwardRoutine } from "./forward.ts";
import type { Problem } from "./types.ts";

export type AttendOptions = Readonly<{
  /** Multiplies the scores. By default, 1 over the root of the keys' size. */
  scale?: number | undefined;
  /** Ranks from `rankOf`, [tables, heads] or [tables, 1]. In each table, a query sees the keys of its own run of `size`. */
  blocks?: Readonly<{ size: number; queryRanks: number; keyRanks: number }> | undefined;
  /** A number for each row. A query sees the keys that have its own. */
  groups?: Readonly<{ queries: number; keys: number }> | undefined;
}>;

export type Attended = Readonly<{ output: number; logSumExp: number }>;

/** No event has more rows, and sums of such sizes still fit in 32 bits. */
const largestBlock = 2 ** 29;

function lowerAttention(problem: Problem, operands: readonly Tensor[]): Tensor[] {
  const { queryRows, keyRows, tables, heads, valueSize, blockSize } = problem;
  const onRows = (tensor: Tensor, rows: Rows): Tensor => expand(tensor, tensor.shape.with(0, rows));
  const data = [queryRows, keyRows, keyRows].map((rows, at) => onRows(operands[at], rows));
  const selectors = operands.slice(3).map((tensor, at) => onRows(tensor, at % 2 === 0 ? queryRows : keyRows));
  const eachHead = [queryRows, tables, heads];
  const shapes = [[...eachHead, valueSize], eachHead];
  const results = callRoutine(
    forwardRoutine(problem),
    [...data, ...selectors],
    shapes,
    ([ofOutput = literal(0, shapes[0]), ofLogSumExp = literal(0, eachHead)], [output, logSumExp]) => {
      const baseline = subtract(reduce("add", multiply(ofOutput, output), [0, 1, 2]), ofLogSumExp);
      return callRoutine(
        backwardRoutine(problem),
        [...data, ofOutput, logSumExp, baseline, ...selectors],
        data.map(({ shape }) => shape),
      );
    },
  );
  return blockSize === undefined
    ? results.map((result) => reshape(result, result.shape.toSpliced(1, 1)))
    : results;
}

function problemOf(net: Network, data: readonly number[], { scale, blocks, groups }: AttendOptions): Problem {
  const [queries, keys, values] = data.map((tensor) => net.shapeOf(tensor));
  if (queries.length !== 2 || !sameShape(queries, keys) || values.length !== 2 || values[0] !== keys[0]) {
    const shapes = [queries, keys, values].map((shape) => describeShape(shape)).join(", ");
    net.refuse(
      `its queries, keys and values have the shapes ${shapes}`,
      "Reshape each to [heads, features], with as many features in the keys as in the queries.",
    );
  }
  const [queryRows, keyRows, valueRows] = data.map((tensor) => net.rowsOf(tensor) ?? events);
  if (keyRows !== valueRows)
    net.refuse(
      `its keys are on the ${keyRows.name}, and its values on the ${valueRows.name}`,
      "Give a value for each key.",
    );
  if (blocks && groups) net.refuse("it has both blocks and groups", "Give one of them.");
  if (blocks) requireCount(net, "size of a block", blocks.size);
  if (scale !== undefined && !Number.isFinite(scale))
    net.refuse(`${scale} is no scale`, "Give a finite number.");
  return {
    queryRows,
    keyRows,
    tables: blocks ? (net.shapeOf(blocks.queryRanks)[0] ?? 1) : 1,
    heads: queries[0],
    keySize: queries[1],
    valueSize: values[1],
    scale: scale ?? queries[1] ** -0.5,
    blockSize: blocks && Math.min(blocks.size, largestBlock),
    hasGroups: groups !== undefined,
    hasOneOrder: blocks ? blocks.queryRanks === blocks.keyRanks : groups?.queries === groups?.keys,
  };
}

/** The nodes that say which keys a query sees, each for the queries and then for the keys. */
function selectorsOf(net: Network, problem: Problem, { blocks, groups }: AttendOptions): number[] {
  const checked = (what: string, nodes: readonly number[], ...shapes: readonly Shape[]): number[] =>
    nodes.map((node, side) => {
      const [whose, rows] = side === 0 ? ["queries", problem.queryRows] : ["keys", problem.keyRows];
      const shape = net.shapeOf(node);
      if (net.rowsOf(node) === rows && shapes.some((allowed) => sameShape(allowed, shape))) return node;
      return net.refuse(
        `the ${what} of its ${whose} have the shape ${describeShape(shape)}, on ${net.rowsOf(node)?.name ?? "no rows"}`,
        `Give the shape ${describeShape(shapes[0])} for each of the ${rows.name}.`,
      );
    });
  const { tables, heads } = problem;
  if (blocks) return checked("ranks", [blocks.queryRanks, blocks.keyRanks], [tables, heads], [tables, 1]);
  const numbers = groups ? checked("groups", [groups.queries, groups.keys], []) : [];
  return [...numbers, ...numbers.map((node) => net.rankOf(net.reshape(node, [1])))];
}

/**
 * Softmax attention among the rows of each event, with no matrix of scores in memory. Queries and keys are
 * [heads, size] and values [heads, any size]. With blocks, both results gain a first axis for the tables.
 * A query that sees no key gets the output 0 and the log-sum-exp -1e30.
 */
export function attend(
  net: Network,
  queries: number,
  keys: number,
  values: number,
  options: AttendOptions = {},
): Attended {
  const data = [queries, keys, values];
  const problem = problemOf(net, data, options);
  const { queryRows: rows, tables, heads, valueSize, scale, blockSize, hasGroups } = problem;
  const shape = blockSize === undefined ? [heads] : [tables, heads];
  const [output, logSumExp] = net.custom({
    operands: [...data, ...selectorsOf(net, problem, options)],
    results: [
      { shape: [...shape, valueSize], rows },
      { shape, rows },
    ],
    lower: (operands) => lowerAttention(problem, operands),
    meaning: { kind: "attend", scale, blockSize, hasGroups },
  });
  return { output, logSumExp };
}
