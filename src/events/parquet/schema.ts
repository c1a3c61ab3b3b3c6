import type { FileMetaData, SchemaElement, SchemaTree } from "hyparquet";
import { parquetSchema } from "hyparquet/src/metadata.js";
import { quote } from "../errors.ts";
import type { ValueType } from "../types.ts";
import { arrowListLengths, type ListLengths } from "./arrow-schema.ts";

/** Where our own files note the lengths of their fixed lists, for each column in order. */
export const lengthsKey = "trigsmith:lengths";

export type Leaf = Readonly<{
  /** Its place among the columns of each row group. */
  index: number;
  name: string;
  element: SchemaElement;
  /** Undefined if it cannot be read. */
  type: ValueType | undefined;
  maxDefinition: number;
  /** For each level of lists, the least definition level at which it has an item. */
  itemDefinitions: readonly number[];
  lengths: ListLengths;
}>;

export function decimalScale({ converted_type, logical_type, scale }: SchemaElement): number | undefined {
  if (logical_type?.type === "DECIMAL") return logical_type.scale;
  return converted_type === "DECIMAL" ? (scale ?? 0) : undefined;
}

/** Dates and times are read as the integers that they are stored as. */
export function storedType(element: SchemaElement): ValueType | undefined {
  const { type, logical_type: logical, converted_type: converted = "" } = element;
  if (decimalScale(element) !== undefined) return "float64";
  if (logical?.type === "FLOAT16") return "float32";
  if (type === "INT32" || type === "INT64") {
    const declared = integerName(element) ?? converted;
    return (
      /^U?INT_(8|16|32|64)$/.test(declared) ? declared.replace("_", "") : type
    ).toLowerCase() as ValueType;
  }
  return ({ BOOLEAN: "bool", FLOAT: "float32", DOUBLE: "float64", BYTE_ARRAY: "string" } as const)[
    type as "FLOAT"
  ];
}

/** The names along a path, without those that only spell out a list (LogicalTypes.md, "Lists"). */
function nameOf(path: readonly SchemaTree[]): string {
  const isList = (node?: SchemaTree): boolean =>
    node?.element.converted_type === "LIST" || node?.element.logical_type?.type === "LIST";
  const isWrapper = (depth: number): boolean =>
    isList(path[depth - 1]) &&
    path[depth].children.length === 1 &&
    !/^array$|_tuple$/.test(path[depth].element.name);
  const kept = path.filter((_, depth) => !isList(path[depth - 1]) && !isWrapper(depth - 1));
  return (
    kept
      .map(({ element }) => element.name)
      .filter(Boolean)
      .join(".") || "array"
  );
}

function leafPaths(node: SchemaTree, above: readonly SchemaTree[]): (readonly SchemaTree[])[] {
  const path = [...above, node];
  return node.children.length > 0 ? node.children.flatMap((child) => leafPaths(child, path)) : [path];
}

function notedLengths(
  { key_value_metadata: notes = [] }: FileMetaData,
  count: number,
): readonly ListLengths[] {
  const [ours, arrow] = [lengthsKey, "ARROW:schema"].map(
    (wanted) => notes.find(({ key }) => key === wanted)?.value,
  );
  // Tools that choose columns may copy our note unchanged, but Arrow writes its own anew.
  const lengths = arrow ? arrowListLengths(arrow, count) : ours && JSON.parse(ours);
  return lengths?.length === count ? lengths : [];
}

function integerName({ logical_type: logical }: SchemaElement): string | undefined {
  return logical?.type === "INTEGER" ? `${logical.isSigned ? "" : "U"}INT_${logical.bitWidth}` : undefined;
}

/** The footer has no checksum, but says several things twice. */
function checkAgreement({ row_groups }: FileMetaData, { index, element, maxDefinition, name }: Leaf): void {
  const [logical, converted] = [integerName(element), element.converted_type];
  const agrees = row_groups.every(({ columns }) => {
    const { type = element.type, size_statistics: sizes } = columns[index].meta_data ?? {};
    const levels = sizes?.definition_level_histogram?.length || maxDefinition + 1;
    return type === element.type && levels === maxDefinition + 1;
  });
  if (!agrees || (logical && converted && logical !== converted))
    throw new Error(`its footer describes ${quote(name)} in two ways`);
}

export function findLeaves(metadata: FileMetaData): Leaf[] {
  const paths = parquetSchema(metadata).children.flatMap((child) => leafPaths(child, []));
  const noted = notedLengths(metadata, paths.length);
  const leaves = paths.map((path, index): Leaf => {
    const levels = path.map(({ element }) => element.repetition_type).filter((kind) => kind !== "REQUIRED");
    const itemDefinitions = levels.flatMap((kind, level) => (kind === "REPEATED" ? [level + 1] : []));
    const { element } = path[path.length - 1];
    const type = storedType(element);
    const hasNulls = metadata.row_groups.some(
      ({ columns }) => columns[index].meta_data?.statistics?.null_count,
    );
    // Only floats can hold NaN for a missing value. The counts of lists include the empty ones, so they say nothing.
    const needsNaN = hasNulls && itemDefinitions.length === 0 && /int|bool/.test(type ?? "");
    const lengths = noted[index]?.length === itemDefinitions.length ? noted[index] : [];
    return {
      index,
      name: nameOf(path),
      element,
      type: needsNaN ? "float64" : type,
      maxDefinition: levels.length,
      itemDefinitions,
      lengths: itemDefinitions.map((_, level) => lengths[level] || undefined),
    };
  });
  for (const leaf of leaves) checkAgreement(metadata, leaf);
  return leaves;
}
