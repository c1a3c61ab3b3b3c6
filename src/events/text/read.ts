import { InputError } from "../../tensor/errors.ts";
import { arrayTypes, sliceValues } from "../columns.ts";
import { quote } from "../errors.ts";
import { chunkBytes, rowsPerChunk } from "../records.ts";
import type { ByteSource, Chunk, ColumnSpec, EventReader, OpenReader, Values, ValueType } from "../types.ts";
import { findLayout, isComment, type Layout } from "./layout.ts";
import { adviseOnNumber, parseCell } from "./numbers.ts";
import { Scanner } from "./scanner.ts";

type TextFile = Readonly<{
  source: ByteSource;
  layout: Layout;
  names: readonly string[];
  keepsEmptyRows: boolean;
}>;

const decoder = new TextDecoder();
const strictDecoder = new TextDecoder("utf-8", { fatal: true });
const [hash, backtick] = [35, 96];

function isSkipped(scanner: Scanner, width: number): boolean {
  if (scanner.isEmptyFrom(0)) return !(width === 1 && scanner.startsWithQuote());
  const first = scanner.bytes[scanner.starts[0]];
  if ((first !== hash && first !== backtick) || scanner.startsWithQuote()) return false;
  // A full row is an event even if its first cell starts like a comment.
  return (scanner.count !== width || width === 1) && isComment(scanner.text(0, decoder));
}

function scanEvents({ source, layout, keepsEmptyRows }: TextFile): Scanner {
  const heading = keepsEmptyRows ? layout.headingStart : undefined;
  const scanner = new Scanner(source, layout.separator, heading ?? layout.dataStart);
  if (heading) scanner.next();
  return scanner;
}

function nextEvent(scanner: Scanner, { source, layout, names, keepsEmptyRows }: TextFile): boolean {
  while (scanner.next()) {
    const isEmptyEvent = keepsEmptyRows && scanner.count >= names.length && scanner.isEmptyFrom(0);
    if (!isEmptyEvent && isSkipped(scanner, names.length)) continue;
    if (scanner.count >= names.length && scanner.isEmptyFrom(names.length)) return true;
    const other = layout.headerLine ? `the header on line ${layout.headerLine} has` : "other rows have";
    throw new InputError(
      `${source.name}, line ${scanner.line}`,
      `the row has ${scanner.count} ${scanner.count === 1 ? "cell" : "cells"}, but ${other} ${names.length}`,
      `Give each row one cell for each column, and put quotes around a cell that holds ${quote(layout.separator)}.`,
    );
  }
  return false;
}

function cellError(
  scanner: Scanner,
  file: TextFile,
  cell: number,
  reason: string,
  remedy: string,
): InputError {
  return new InputError(
    `${file.source.name}, line ${scanner.line}, column ${quote(file.names[cell])}`,
    reason,
    remedy,
  );
}

function notANumber(scanner: Scanner, file: TextFile, cell: number): never {
  const text = scanner.text(cell, decoder);
  const remedy =
    text === file.names[cell] ? "Remove the repeated header." : adviseOnNumber(text, file.layout.mark);
  throw cellError(scanner, file, cell, `${quote(text)} is not a number`, remedy);
}

function readText(scanner: Scanner, file: TextFile, cell: number): string {
  try {
    return scanner.text(cell, strictDecoder);
  } catch {
    throw cellError(scanner, file, cell, "the text is not UTF-8", "Save the file as CSV in UTF-8.");
  }
}

/** What the cells of a column have in common, to choose a type that loses nothing. */
class TypeSurvey {
  private allBooleans = true;
  private allIntegers = true;
  private needsText = false;
  private negative = false;
  private beyondFloat64 = false;
  private beyondInt64 = false;

  add(text: string, value: number | undefined): void {
    const isInteger = /^-?\d+$/.test(text);
    this.allIntegers &&= isInteger;
    this.allBooleans &&= /^(true|false)$/i.test(text);
    this.needsText ||= value === undefined || /^0\d/.test(text);
    this.negative ||= text.startsWith("-");
    if (!isInteger || Number.isSafeInteger(value)) return;
    const integer = BigInt(text);
    this.beyondFloat64 = true;
    this.beyondInt64 ||= integer >= 2n ** 63n;
    this.needsText ||= integer >= 2n ** 64n || integer < -(2n ** 63n);
  }

  choose(mustBeNumeric: boolean): ValueType {
    const inexact = mustBeNumeric ? "float64" : "string";
    if (this.needsText || (this.beyondInt64 && this.negative)) return inexact;
    if (this.allIntegers) return this.beyondInt64 ? "uint64" : "int64";
    if (this.allBooleans) return "bool";
    return this.beyondFloat64 ? inexact : "float64";
  }
}

function surveyColumns(file: TextFile, cells: readonly number[]): TypeSurvey[] {
  const { mark } = file.layout;
  const scanner = scanEvents(file);
  const surveys = cells.map(() => new TypeSurvey());
  while (cells.length > 0 && nextEvent(scanner, file))
    for (let i = 0; i < cells.length; i++)
      surveys[i].add(scanner.ascii(cells[i]), parseCell(scanner, cells[i], mark));
  return surveys;
}

/** Parses rows into `targets` and notes their lines, until those are full or a few megabytes have been read. */
function readRows(
  scanner: Scanner,
  file: TextFile,
  cells: readonly number[],
  targets: readonly Values[],
  lines: Float64Array,
  endByte: number,
): number {
  const { mark } = file.layout;
  const kinds = targets.map((target) => (Array.isArray(target) ? "text" : typeof target[0]));
  const lastByte = Math.min(scanner.position.byte + 8 * chunkBytes, endByte - 1);
  let row = 0;
  for (; row < lines.length && scanner.position.byte <= lastByte && nextEvent(scanner, file); row++) {
    lines[row] = scanner.line;
    for (let i = 0; i < cells.length; i++) {
      const cell = cells[i];
      if (kinds[i] === "number")
        (targets[i] as Float64Array)[row] = parseCell(scanner, cell, mark) ?? notANumber(scanner, file, cell);
      else if (kinds[i] === "text") (targets[i] as string[])[row] = readText(scanner, file, cell);
      else (targets[i] as BigInt64Array)[row] = BigInt(scanner.ascii(cell));
    }
  }
  return row;
}

function readerOf(file: TextFile, types: readonly ValueType[]): EventReader {
  const { source, layout, names } = file;
  const cellsByName = new Map(names.map((name, cell) => [name, cell]));
  const repeated = new Set(names.filter((name, cell) => cellsByName.get(name) !== cell));
  const cellsOf = (wanted: readonly string[]): number[] =>
    wanted.flatMap((name) => cellsByName.get(name) ?? []);
  const specs = names.map(
    (name, cell): ColumnSpec => ({ name, type: types[cell], shape: [], ragged: false }),
  );
  let latest = { firstRow: 0, lines: new Float64Array(0), byte: 0 };
  return {
    format: layout.separator === "\t" ? "TSV" : "CSV",
    columns: specs.filter(({ name }) => !repeated.has(name)),
    unreadable: [...repeated].map((name) => ({
      name,
      what: "a name that the header gives to several columns",
    })),
    rows: undefined,
    *chunks(wanted, bytes = { from: 0, to: source.size }): Generator<Chunk> {
      const [scanner, cells] = [scanEvents(file), cellsOf(wanted)];
      const lines = new Float64Array(Math.min(rowsPerChunk(source.name, 8 * cells.length + 8), source.size));
      const targets = cells
        .map((cell) => types[cell])
        .map((type) => (type === "string" ? [] : new arrayTypes[type](lines.length)));
      let firstRow = 0;
      // Quotes may hold line breaks, so only scanning from the start can tell where a row begins.
      while (scanner.position.byte < bytes.from && nextEvent(scanner, file)) firstRow++;
      for (;;) {
        const rows = readRows(scanner, file, cells, targets, lines, bytes.to);
        if (rows === 0) return;
        latest = { firstRow, lines, byte: scanner.position.byte };
        yield {
          rows,
          firstRow,
          columns: targets.map((values) => ({ values: sliceValues(values, 0, rows), shape: [] })),
        };
        firstRow += rows;
      }
    },
    settleTypes(numeric, exact) {
      const settled = [...types];
      for (const cell of cellsOf(numeric)) settled[cell] = "float64";
      const surveyed = cellsOf(exact);
      for (const [index, survey] of surveyColumns(file, surveyed).entries())
        settled[surveyed[index]] = survey.choose(numeric.includes(names[surveyed[index]]));
      return readerOf(file, settled);
    },
    progress: () => latest.byte / source.size,
    describeRow: (row) => `line ${latest.lines[row - latest.firstRow]}`,
  };
}

export const openText: OpenReader = (source, { keepsEmptyRows = false }) => {
  const layout = findLayout(source);
  const names = layout.names.map((name, column) => name || `Unnamed: ${column}`);
  return readerOf(
    { source, layout, names, keepsEmptyRows },
    layout.holdsText.map((isText) => (isText ? "string" : "float64")),
  );
};
