import { existsSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { quote } from "../events/errors.ts";
import type { Chunk, Column, ColumnSpec, NumericType } from "../events/types.ts";
import type { Batch, TensorSpec } from "../tensor/batch.ts";
import { InputError } from "../tensor/errors.ts";
import { sizeOf } from "../tensor/shape.ts";
import { formatToWrite, zlib } from "./events-formats.ts";
import { columnsOfPart, isPartPath, partWriter, readPart } from "./events-parts.ts";
import { listSampleFiles } from "./events-paths.ts";
import { createAtomicFile, identityOf } from "./files.ts";
import { announceEventDraft } from "./temporary.ts";

/** Values are converted to `type`, which is float32 unless given. */
export type OutputSpec = TensorSpec & Readonly<{ type?: NumericType | undefined }>;

export type WriterOptions = Readonly<{
  /** Columns written before the outputs, such as `sample.kept`. They may hold text or lists. */
  kept?: readonly ColumnSpec[] | undefined;
  /** Files, or "@lists" of them, that must not be replaced. */
  inputs?: readonly string[] | undefined;
}>;

/** The path is untouched until `finish`. `abort` does nothing after that, so it suits a `finally`. */
export type EventWriter = Readonly<{
  write(batch: Batch & Readonly<{ kept?: readonly Column[] }>): void;
  finish(): void;
  abort(): void;
}>;

export function refuseInput(path: string, inputs: readonly string[]): void {
  if (!existsSync(path)) return;
  const files = inputs.flatMap((input) =>
    input.startsWith("@") ? [input.slice(1), ...listSampleFiles(input).files] : [input],
  );
  const identity = identityOf(path);
  if (files.some((file) => existsSync(file) && identityOf(file) === identity))
    throw new InputError(path, "the output would replace one of the inputs", "Write to another file.");
}

function checkColumns(path: string, columns: readonly ColumnSpec[], writesLists: boolean): void {
  if (columns.length === 0)
    throw new InputError(path, "there are no columns to write", "Choose at least one.");
  const seen = new Set<string>();
  for (const { name, ragged } of columns) {
    if (seen.has(name))
      throw new InputError(
        path,
        `two columns would be named ${quote(name)}`,
        'Keep the column under another name, given by "define" in a features file.',
      );
    if (ragged && !writesLists)
      throw new InputError(
        path,
        `${quote(name)} holds lists, which this format cannot`,
        "Write a .parquet file.",
      );
    seen.add(name);
  }
}

/** The extension of `path` chooses the format. */
export async function createEventWriter(
  path: string,
  specs: readonly OutputSpec[],
  { kept = [], inputs = [] }: WriterOptions = {},
): Promise<EventWriter> {
  const format = formatToWrite(path);
  const columns = [
    ...kept,
    ...specs.map(({ name, shape, type = "float32" }) => ({ name, shape, type, ragged: false })),
  ];
  checkColumns(path, columns, format.writesLists ?? false);
  refuseInput(path, inputs);
  const createWhole = await format.writer();
  const createWriter = isPartPath(path) ? partWriter(createWhole, format.isText ?? false) : createWhole;
  announceEventDraft(path);
  const file = createAtomicFile(path);
  const guarded = <Result>(work: () => Result): Result => {
    try {
      return work();
    } catch (error) {
      file.discard();
      throw error;
    }
  };
  const writer = guarded(() => createWriter(file, columns, zlib));
  let ended = false;
  const whileOpen = (work: () => void, ends: boolean): void => {
    if (ended) throw new Error(`The writer of ${path} has already ended`);
    ended = true;
    guarded(work);
    ended = ends;
  };
  return {
    write: (batch) =>
      whileOpen(() => writer.write({ rows: batch.events, columns: columnsOf(batch, specs, kept) }), false),
    finish: () =>
      whileOpen(() => {
        writer.finish();
        file.commit();
      }, true),
    abort() {
      ended = true;
      file.discard();
    },
  };
}

function columnsOf(
  batch: Parameters<EventWriter["write"]>[0],
  specs: readonly OutputSpec[],
  keptSpecs: readonly ColumnSpec[],
): Column[] {
  const kept = keptSpecs.length > 0 ? (batch.kept ?? []) : [];
  if (kept.length !== keptSpecs.length) throw new RangeError("The batch lacks its kept columns");
  const outputs = specs.map(({ name, shape }, index) => {
    const length = batch.events * sizeOf(shape);
    if (!(batch.tensors[index]?.length >= length))
      throw new RangeError(`The batch has too few values of ${name}`);
    return { values: batch.tensors[index].subarray(0, length), shape };
  });
  return [...kept, ...outputs];
}

/** Writes the rows of `parts`, of which there is at least one, as one file. `onPart` is told the share done. */
export async function joinParts(
  parts: readonly string[],
  path: string,
  onPart: (share: number) => void,
): Promise<void> {
  const { writer: load, isText } = formatToWrite(path);
  const [createWriter, columns] = [await load(), columnsOfPart(parts[0])];
  announceEventDraft(path);
  const file = createAtomicFile(path);
  try {
    const writer = createWriter(file, columns, zlib);
    if (isText) writer.finish();
    for (const [index, part] of parts.entries()) {
      onPart(index / parts.length);
      const records = readPart(part);
      if (!isDeepStrictEqual(records.next().value, columns)) {
        records.return(undefined);
        throw new InputError(part, `its columns are not those of ${parts[0]}`, "Run the shards again.");
      }
      for (const record of records) {
        if (isText) file.write(record as Uint8Array);
        else writer.write(record as Chunk);
        // Gives an interrupt its turn.
        await setImmediate();
      }
    }
    if (!isText) writer.finish();
    file.commit();
  } finally {
    file.discard();
  }
}
