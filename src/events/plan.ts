import type { NumericArray } from "../tensor/batch.ts";
import { InputError } from "../tensor/errors.ts";
import { describeShape, sizeOf } from "../tensor/shape.ts";
import { columnsNamedAsInputs, columnsNamedAsTrained, guessColumns } from "./choose-columns.ts";
import type { Features, InputEntry } from "./features/schema.ts";
import { FileColumns } from "./file-columns.ts";
import { type Frame, type KeptColumn, type Part, plainRows, type RowMaker } from "./frame.ts";
import type { SampleOptions } from "./sample-types.ts";
import { dealParts, partsByName, partsFromNames, tensorReader } from "./tensors.ts";
import type { EventReader } from "./types.ts";

/** How one file gives what was asked for. */
export type FilePlan = Readonly<{
  file: string;
  reader: EventReader;
  /** The columns to read. */
  names: readonly string[];
  /** Those that fill the inputs, unless the features do, and those kept: later files must have the same. */
  inputColumns: readonly string[];
  keep: readonly string[];
  rows: RowMaker;
  inputs: readonly Readonly<{ parts: readonly Part[]; read(frame: Frame, rows: number): NumericArray }>[];
  extra: readonly Part[];
  kept: readonly KeptColumn[];
}>;

/** The expression parser is loaded only where something is not a plain column. */
async function chooseRowMaker(columns: FileColumns, options: SampleOptions): Promise<RowMaker> {
  const names = [...columns.expand(options.columns ?? []), ...(options.extra ?? [])];
  if (!options.features && names.every((name) => columns.find(name))) return plainRows(columns);
  const { FeatureRows } = await import("./features/rows.ts");
  return new FeatureRows(columns, options.features ?? {});
}

function chooseInputColumns(
  columns: FileColumns,
  options: SampleOptions,
  keep: readonly string[],
  first?: FilePlan,
): readonly string[] {
  if (options.inputs.length === 0) return [];
  if (options.columns) return first?.inputColumns ?? columns.expand(options.columns);
  const named =
    columnsNamedAsInputs(columns, options.inputs) ?? columnsNamedAsTrained(columns, options.trainedColumns);
  if (named) return named;
  const unnamed = [columns.reader, first?.reader].some(
    (reader) => reader?.format === "npy" && reader.columns.length === 1,
  );
  if (first && !unnamed) return first.inputColumns;
  const storedNames = (names: readonly string[]): string[] =>
    names.flatMap((name) => columns.find(name)?.stored.name ?? []);
  const inExpressions = (options.extra ?? []).flatMap((text) =>
    columns.find(text) ? [text] : (text.match(/[\p{L}_][\p{L}\d_.]*/gu) ?? []),
  );
  return guessColumns(
    columns,
    options.inputs,
    new Set(storedNames(inExpressions)),
    new Set(storedNames(keep)),
  );
}

function extraPart(file: string, rows: RowMaker, name: string): Part {
  const part = rows.part(name, 1);
  if (sizeOf(part.shape) === 1) return part;
  throw new InputError(
    file,
    `${JSON.stringify(name)} has the shape ${describeShape(part.shape)} where one number is needed for each row`,
    `Choose one element, as in ${name}[0], or use argmax(${name}) for one-hot labels.`,
  );
}

function featureInputs(
  columns: FileColumns,
  rows: RowMaker,
  given: NonNullable<Features["inputs"]>,
  { inputs, columns: named }: SampleOptions,
): (readonly Part[])[] {
  if (named)
    throw new InputError("--columns", 'the features already list the "inputs"', "Give one or the other.");
  const expand = (entries: readonly InputEntry[]): InputEntry[] =>
    entries.flatMap<InputEntry>((entry) => (typeof entry === "string" ? columns.expand([entry]) : entry));
  if (Array.isArray(given))
    return dealParts(columns.file, inputs, partsFromNames(rows, inputs, expand(given)));
  const byName = new Map(Object.entries(given).map(([name, entries]) => [name, expand(entries)]));
  return partsByName(columns.file, rows, inputs, byName);
}

type Choice = Pick<FilePlan, "rows" | "extra" | "keep" | "kept" | "inputColumns"> &
  Readonly<{ inputs: readonly (readonly Part[])[] }>;

async function chooseColumns(
  columns: FileColumns,
  options: SampleOptions,
  first?: FilePlan,
): Promise<Choice> {
  const { file } = columns;
  const rows = await chooseRowMaker(columns, options);
  const extra = (options.extra ?? []).map((name) => extraPart(file, rows, name));
  const keep = first?.keep ?? [...new Set(columns.expand(options.keep ?? []))];
  const kept = keep.map((name) => rows.kept(name));
  const listed = options.inputs.length > 0 ? options.features?.inputs : undefined;
  const inputColumns = listed ? [] : chooseInputColumns(columns, options, keep, first);
  const inputs = listed
    ? featureInputs(columns, rows, listed, options)
    : dealParts(file, options.inputs, partsFromNames(rows, options.inputs, inputColumns));
  rows.seal();
  return { rows, extra, keep, kept, inputColumns, inputs };
}

function blameColumns(error: unknown): never {
  throw error instanceof InputError
    ? new InputError(error.place, error.reason, error.remedy, "columns")
    : error;
}

export async function planFile(
  file: string,
  opened: EventReader,
  options: SampleOptions,
  first?: FilePlan,
): Promise<FilePlan> {
  const columns = new FileColumns(file, opened);
  const { rows, extra, keep, kept, inputColumns, inputs } = await chooseColumns(
    columns,
    options,
    first,
  ).catch(blameColumns);
  const reader = opened.settleTypes?.(columns.used("numeric"), columns.used("exact")) ?? opened;
  const settled = (column: KeptColumn): KeptColumn => {
    const { type } = reader.columns.find(({ name }) => name === column.stored) ?? column.spec;
    return { ...column, spec: { ...column.spec, type } };
  };
  return {
    file,
    reader,
    // Rows can only be counted by reading something.
    names: columns.used().length > 0 ? columns.used() : columns.names.slice(0, 1),
    inputColumns,
    keep,
    rows,
    inputs: inputs.map((parts) => ({ parts, read: tensorReader(parts) })),
    extra,
    kept: kept.map(settled),
  };
}
