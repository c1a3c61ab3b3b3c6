import type { BinaryKind, NodeOf, Operation, ProgramNode } from "../../program/types.ts";
import type { Rounding } from "../../tensor/rounding.ts";
import { lastAxis, sizeOf } from "../../tensor/shape.ts";
import { indent } from "../text.ts";
import {
  assign,
  declareArray,
  type Elements,
  type HeaderContext,
  loop,
  type Variable,
  workingIn,
} from "./body.ts";

export type Step<Op extends Operation["op"]> = Readonly<{
  context: HeaderContext;
  node: NodeOf<Op>;
  operands: readonly Elements[];
  operandNodes: readonly ProgramNode[];
  result: Variable;
}>;

/** The operations that fill an array from other arrays. */
export type ComputedOp = Exclude<Operation["op"], "input" | "state" | "constant" | "map">;
type Statements = Readonly<{ workingBits: number; lines: readonly string[] }>;

/** Operands are already of type T. Only `<` and `==` compare, which keeps the wide type small. */
const binaryRules: Record<BinaryKind, (left: string, right: string) => string> = {
  add: (left, right) => `${left} + ${right}`,
  subtract: (left, right) => `${left} - ${right}`,
  multiply: (left, right) => `${left} * ${right}`,
  minimum: (left, right) => `${right} < ${left} ? ${right} : ${left}`,
  maximum: (left, right) => `${left} < ${right} ? ${right} : ${left}`,
  less: (left, right) => `${left} < ${right} ? 1 : 0`,
  equal: (left, right) => `${left} == ${right} ? 1 : 0`,
  and: (left, right) => `${left} & ${right}`,
  or: (left, right) => `${left} | ${right}`,
  xor: (left, right) => `${left} ^ ${right}`,
};

/** What to add before rounding down. `unit` is 2^amount, and the amount is at least 1. */
const roundingBias: Record<Exclude<Rounding, "floor">, string> = {
  ceil: "unit - T(1)",
  toZero: "x < T(0) ? T(unit - T(1)) : T(0)",
  away: "x < T(0) ? T(0) : T(unit - T(1))",
  halfCeil: "unit >> 1",
  halfFloor: "(unit >> 1) - T(1)",
  halfAway: "(unit >> 1) - T(x < T(0) ? 1 : 0)",
  halfToZero: "(unit >> 1) - T(x < T(0) ? 0 : 1)",
  halfEven: "(unit >> 1) - T(1) + T((x >> amount) & T(1))",
};

const widestOf = (...arrays: readonly Elements[]): number => Math.max(...arrays.map(({ bits }) => bits));
const rowsOf = ({ shape }: ProgramNode): number => sizeOf(shape.slice(0, -1));
/** Extra bits that hold every partial sum of so many terms. */
const growthOf = (terms: number): number => Math.ceil(Math.log2(terms + 1));
const read = (array: Elements, index: string): string => `T(${array.at(index)})`;

function startsOf(lengths: readonly number[]): number[] {
  let total = 0;
  return lengths.map((length) => {
    total += length;
    return total - length;
  });
}

function rearrange({ context, node, operands, result }: Step<"rearrange">): Statements {
  const isInOrder = node.indices.every((source, index) => source === index);
  const source = isInOrder ? "i" : context.table("indices", node.indices).at("i");
  const gather = (from: Elements): string[] =>
    loop("i", result.size, [assign(result, "i", read(from, source))]);
  const workingBits = widestOf(result, ...operands);
  if (operands.length === 1) return { workingBits, lines: gather(operands[0]) };
  const sizes = operands.map(({ size }) => size);
  const starts = startsOf([...sizes, 0]);
  const [joined, declaration] = declareArray(context, "joined", workingBits, starts[sizes.length]);
  const copies = operands.flatMap((operand, index) =>
    loop("i", operand.size, [`${joined.at(`${starts[index]} + i`)} = ${read(operand, "i")};`]),
  );
  return { workingBits, lines: [...declaration, ...copies, ...gather(joined)] };
}

function binary({ node, operands: [left, right], result }: Step<"binary">): Statements {
  const value = binaryRules[node.kind](read(left, "i"), read(right, "i"));
  return {
    workingBits: widestOf(left, right, result),
    lines: loop("i", result.size, [assign(result, "i", value)]),
  };
}

function select({ operands: [condition, whenSet, whenClear], result }: Step<"select">): Statements {
  const value = `${read(condition, "i")} == T(0) ? ${read(whenClear, "i")} : ${read(whenSet, "i")}`;
  return {
    workingBits: widestOf(condition, whenSet, whenClear),
    lines: loop("i", result.size, [assign(result, "i", value)]),
  };
}

function shiftRight({ context, node, operands: [value], result }: Step<"shiftRight">): Statements {
  // Past this amount every quotient lies within a quarter of zero, so longer shifts round alike.
  const clamped = node.amounts.map((amount) => Math.min(amount, value.bits + 1));
  const start = [
    `const int amount = ${context.table("shifts", clamped).at("i")};`,
    `const T x = ${read(value, "i")};`,
  ];
  const finish =
    node.rounding === "floor"
      ? [assign(result, "i", "x >> amount")]
      : [
          "const T unit = T(T(1) << amount);",
          `const T bias = T(${roundingBias[node.rounding]});`,
          assign(result, "i", "amount == 0 ? x : T(T(x + bias) >> amount)"),
        ];
  return { workingBits: value.bits + 3, lines: loop("i", result.size, [...start, ...finish]) };
}

function wrap({ context, node, operands: [value], result }: Step<"wrap">): Statements {
  const [bits, signed] = [context.table("widths", node.bits), context.table("signs", node.signed)];
  const kept = `lowBits(${read(value, "i")}, ${bits.at("i")}, ${signed.at("i")})`;
  const lines = loop("i", result.size, [assign(result, "i", kept)]);
  return { workingBits: node.bits.reduce((widest, width) => Math.max(widest, width + 2), value.bits), lines };
}

function matrix({ context, node, operands: [value], operandNodes, result }: Step<"matrix">): Statements {
  const [inner, columns] = [lastAxis(operandNodes[0]), lastAxis(node)];
  const weights = context.table("weights", node.weights);
  const workingBits = Math.max(result.bits, value.bits + weights.bits + growthOf(inner) - 1);
  const [sums, declaration] = declareArray(context, "sums", workingBits, columns);
  const product = `${read(value, `row * ${inner} + k`)} * ${read(weights, `k * ${columns} + i`)}`;
  const lines = loop("row", rowsOf(node), [
    ...declaration,
    ...loop("i", columns, ["sums[i] = T(0);"]),
    ...loop("k", inner, loop("i", columns, [`sums[i] = T(sums[i] + ${product});`])),
    ...loop("i", columns, [assign(result, `row * ${columns} + i`, sums.at("i"))]),
  ]);
  return { workingBits, lines };
}

function reduce({ node, operands: [value], operandNodes, result }: Step<"reduce">): Statements {
  const length = lastAxis(operandNodes[0]);
  const lines = loop("i", result.size, [
    `T total = ${node.kind === "add" ? "T(0)" : read(value, `i * ${length}`)};`,
    ...loop("k", length, [
      `total = T(${binaryRules[node.kind]("total", read(value, `i * ${length} + k`))});`,
    ]),
    assign(result, "i", "total"),
  ]);
  return { workingBits: value.bits + (node.kind === "add" ? growthOf(length) : 0), lines };
}

function lookup({ context, node, operands: [value], result }: Step<"lookup">): Statements {
  const starts = startsOf(node.tables.map(({ values }) => values.length));
  const entries = context.table(
    "table",
    node.tables.flatMap(({ values }) => values),
  );
  const offsets = context.table(
    "offsets",
    node.tableOf.map((table) => BigInt(starts[table]) - node.tables[table].first),
  );
  const lines = loop("i", result.size, [
    `const int at = int(T(${read(value, "i")} + ${read(offsets, "i")}));`,
    "(void)at;",
    assign(result, "i", read(entries, "at")),
  ]);
  return { workingBits: widestOf(value, offsets, entries) + 1, lines };
}

function thresholds({ context, node, operands: [value], result }: Step<"thresholds">): Statements {
  const lengths = node.lists.map(({ length }) => length);
  const starts = startsOf(lengths);
  const levels = context.table("thresholds", node.lists.flat());
  const start = context.table(
    "starts",
    node.listOf.map((list) => starts[list]),
  );
  const length = context.table(
    "lengths",
    node.listOf.map((list) => lengths[list]),
  );
  const reaches = `!(${read(value, "i")} < ${read(levels, `${start.at("i")} + probe - 1`)})`;
  // A binary search of fixed depth, which high-level synthesis can unroll.
  const lines = loop("i", result.size, [
    "int count = 0;",
    `for (int stride = ${2 ** Math.max(0, length.bits - 2)}; stride > 0; stride /= 2) {`,
    ...indent([
      "const int probe = count + stride;",
      `if (probe <= ${length.at("i")} && ${reaches}) count = probe;`,
    ]),
    "}",
    assign(result, "i", "count"),
  ]);
  return { workingBits: widestOf(value, levels), lines };
}

/** Opens a block that runs only for an index inside a row, with `at` as its place in the flat array. */
function whenInRange(index: string, length: number, statement: string): string[] {
  return [
    `const T index = ${index};`,
    `if (!(index < T(0)) && index < T(${length})) {`,
    ...indent([`const int at = row * ${length} + int(index);`, "(void)at;", statement]),
    "}",
  ];
}

function take({ node, operands: [values, indices], operandNodes, result }: Step<"take">): Statements {
  const [length, count] = [lastAxis(operandNodes[0]), lastAxis(node)];
  const place = `row * ${count} + i`;
  const body = [
    assign(result, place, "0"),
    ...whenInRange(read(indices, place), length, assign(result, place, read(values, "at"))),
  ];
  return {
    workingBits: Math.max(widestOf(values, indices), growthOf(length) + 1),
    lines: loop("row", rowsOf(node), loop("i", count, body)),
  };
}

function scatter({
  context,
  node,
  operands: [base, indices, updates],
  operandNodes,
  result,
}: Step<"scatter">): Statements {
  const [length, count] = [lastAxis(node), lastAxis(operandNodes[1])];
  const place = `row * ${count} + i`;
  const workingBits = Math.max(widestOf(base, updates) + growthOf(count), indices.bits, growthOf(length) + 1);
  const [slots, declaration] = declareArray(context, "slots", workingBits, result.size);
  const update = read(updates, place);
  const merged = node.kind === "replace" ? update : `T(${binaryRules[node.kind]("slots[at]", update)})`;
  const lines = [
    ...declaration,
    ...loop("i", result.size, [`slots[i] = ${read(base, "i")};`]),
    ...loop(
      "row",
      rowsOf(node),
      loop("i", count, whenInRange(read(indices, place), length, `slots[at] = ${merged};`)),
    ),
    ...loop("i", result.size, [assign(result, "i", slots.at("i"))]),
  ];
  return { workingBits, lines };
}

function topK({ node, operands: [values], operandNodes, result }: Step<"topK">): Statements {
  const [length, count] = [lastAxis(operandNodes[0]), lastAxis(node)];
  const valueAt = (index: string): string => read(values, `row * ${length} + ${index}`);
  const lines = loop("row", rowsOf(node), [
    `bool taken[${Math.max(1, length)}] = {};`,
    "TRIGSMITH_PARTITION(taken)",
    ...loop("i", count, [
      "int best = 0;",
      ...loop("k", length, [
        `if (!taken[k] && (taken[best] || ${valueAt("best")} < ${valueAt("k")})) best = k;`,
      ]),
      "taken[best] = true;",
      assign(result, `row * ${count} + i`, "best"),
    ]),
  ]);
  return { workingBits: values.bits, lines };
}

const rules: { [Op in ComputedOp]: (step: Step<Op>) => Statements } = {
  rearrange,
  binary,
  select,
  shiftRight,
  wrap,
  matrix,
  reduce,
  lookup,
  thresholds,
  take,
  scatter,
  topK,
};

export function printOperation<Op extends ComputedOp>(op: Op, step: Step<Op>): string[] {
  const { workingBits, lines } = rules[op](step);
  return workingIn(step.context, workingBits, lines);
}
