/** A Program as JSON. Derived ranges are not stored: loading derives them again, and checks every node. */

import { z } from "zod";
import { InputError } from "../tensor/errors.ts";
import { boundsOf } from "../tensor/integers.ts";
import { type Rational, rational } from "../tensor/rational.ts";
import { roundingModes } from "../tensor/rounding.ts";
import { parseJson } from "../tensor/schema.ts";
import { sizeOf } from "../tensor/shape.ts";
import { checkProgram } from "./check-program.ts";
import { checkShape, programLimits, refuse } from "./checks.ts";
import { type Draft, NodeList } from "./node-list.ts";
import { uniformRanges } from "./ranges.ts";
import type { Program, ProgramNode } from "./types.ts";

function isRational(value: object): value is Rational {
  return "denominator" in value;
}

/** Lists that have one entry for each element, and often the same one throughout. */
const repetitive = new Set([
  "values",
  "min",
  "max",
  "scale",
  "offset",
  "amounts",
  "bits",
  "signed",
  "tableOf",
  "listOf",
  "initial",
]);

function plain(value: unknown, key = ""): unknown {
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof Int32Array) return [...value];
  if (Array.isArray(value)) {
    const items = value.map((item) => plain(item));
    const repeats = repetitive.has(key) && items.length > 2 && items.every((item) => item === items[0]);
    return repeats ? { count: items.length, each: items[0] } : items;
  }
  if (isRational(value)) return `${value.numerator}/${value.denominator}`;
  const hasDerivedRanges = "op" in value && value.op !== "input";
  const fields = Object.entries(value).filter(([name]) => !(hasDerivedRanges && name === "ranges"));
  return Object.fromEntries(fields.map(([name, field]) => [name, plain(field, name)]));
}

/** Integers past 2^53 and fractions become strings, and a list of one repeated value becomes `{count, each}`. */
export function exactJson(value: unknown): unknown {
  return plain(value);
}

function listOf<Item>(item: z.ZodType<Item>): z.ZodType<Item[]> {
  const repeated = z.object({ count: z.int().min(0).max(programLimits.elementsInNode), each: item });
  return z.union([z.array(item), repeated.transform(({ count, each }) => new Array<Item>(count).fill(each))]);
}

function fractionOf(text: string): Rational {
  const [numerator, denominator] = text.split("/").map(BigInt);
  return rational(numerator, denominator);
}

const index = z.int().min(0);
const integerSchema = z
  .union([z.int(), z.string().regex(/^-?\d{1,1300}$/)])
  .transform((value) => BigInt(value));
const integers = listOf(integerSchema);
export const fractionsSchema = listOf(
  z
    .string()
    .regex(/^-?\d{1,4000}\/[1-9]\d{0,4000}$/)
    .transform(fractionOf),
);
const shape = z.array(index);
export const rangesSchema = z.object({ min: integers, max: integers });
const rounding = z.enum(roundingModes);

function nodeSchema<Op extends string, Fields extends z.ZodRawShape>(op: Op, fields: Fields) {
  return z.object({ op: z.literal(op), ...fields, operands: z.array(index), shape, origin: z.string() });
}

const binaryKinds = [
  "add",
  "subtract",
  "multiply",
  "minimum",
  "maximum",
  "less",
  "equal",
  "and",
  "or",
  "xor",
] as const;

const storedNodes = z.array(
  z.discriminatedUnion("op", [
    nodeSchema("input", { port: index, ranges: rangesSchema }),
    nodeSchema("state", { slot: index }),
    nodeSchema("constant", { values: integers }),
    nodeSchema("rearrange", { indices: z.array(z.int32()).transform((list) => Int32Array.from(list)) }),
    nodeSchema("binary", { kind: z.enum(binaryKinds) }),
    nodeSchema("select", {}),
    nodeSchema("shiftRight", { amounts: listOf(index), rounding }),
    nodeSchema("wrap", { bits: listOf(index), signed: listOf(z.boolean()) }),
    nodeSchema("matrix", { weights: integers }),
    nodeSchema("reduce", { kind: z.enum(["add", "minimum", "maximum"]) }),
    nodeSchema("lookup", {
      tables: z.array(z.object({ first: integerSchema, values: integers })),
      tableOf: listOf(index),
    }),
    nodeSchema("thresholds", { lists: z.array(integers), listOf: listOf(index) }),
    nodeSchema("take", {}),
    nodeSchema("scatter", { kind: z.enum(["add", "maximum", "replace"]) }),
    nodeSchema("topK", {}),
    nodeSchema("map", { body: z.unknown() }),
  ]),
);

const port = {
  name: z.string(),
  shape,
  bits: z.int().min(1).max(programLimits.bits),
  signed: z.boolean(),
  scale: fractionsSchema,
  offset: fractionsSchema,
};

const storedProgram = z.object({
  name: z.string(),
  inputs: z.array(
    z.object({ ...port, codes: rangesSchema, rounding, overflow: z.enum(["saturate", "wrap"]) }),
  ),
  outputs: z.array(z.object({ ...port, node: index })),
  state: z.array(z.object({ name: z.string(), shape, ranges: rangesSchema, initial: integers, next: index })),
  nodes: z.unknown(),
});

const remedy = "Compile the design again.";

/** Gives an input or state node the shape and ranges of its port or slot. */
function tied(draft: Draft, { inputs, state }: Pick<Program, "inputs" | "state">): Draft {
  if (draft.op !== "input" && draft.op !== "state") return draft;
  const source = draft.op === "input" ? inputs[draft.port] : state[draft.slot];
  if (!source) refuse(draft.origin, `its ${draft.op} is missing`, remedy);
  checkShape(draft.origin, source.shape);
  const held = "ranges" in source ? source.ranges : uniformRanges(boundsOf(source), sizeOf(source.shape));
  return { ...draft, shape: source.shape, ranges: held };
}

function nodesFromJson(json: unknown, depth: number, tie: (draft: Draft) => Draft): ProgramNode[] {
  if (depth > programLimits.mapDepth)
    refuse("map", `it is nested over ${programLimits.mapDepth} deep`, remedy);
  const list = new NodeList();
  for (const node of parseJson(storedNodes, json, "program nodes", remedy)) {
    if (node.op !== "map") list.append(tie(node));
    else list.append({ ...node, body: nodesFromJson(node.body, depth + 1, (draft) => draft) });
  }
  return list.nodes;
}

/** How many values the short forms of lists stand for. */
function repeatedValues(json: unknown): number {
  if (typeof json !== "object" || json === null) return 0;
  if ("each" in json && "count" in json) return Math.abs(Number(json.count)) || 0;
  return (Array.isArray(json) ? json : Object.values(json)).reduce(
    (total: number, part) => total + repeatedValues(part),
    0,
  );
}

export function programFromJson(json: unknown): Program {
  if (repeatedValues(json) > 2 * programLimits.elementsInAll)
    throw new InputError("program", `it passes the limit of ${programLimits.elementsInAll} elements`, remedy);
  const stored = parseJson(storedProgram, json, "program", remedy);
  const program = { ...stored, nodes: nodesFromJson(stored.nodes, 0, (draft) => tied(draft, stored)) };
  checkProgram(program);
  return program;
}
