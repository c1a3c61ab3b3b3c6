import type { NumericArray } from "../tensor/batch.ts";
import type { Shape } from "../tensor/shape.ts";

/** A file that can be read at any position. Reading past its end is an `InputError` about truncation. */
export type ByteSource = Readonly<{
  /** What errors call the file. */
  name: string;
  size: number;
  /** Fresh bytes, at the start of a buffer of their own, so that any typed array can view them. */
  read(position: number, length: number): Uint8Array;
  readInto(target: Uint8Array, position: number): void;
}>;

export type ByteSink = Readonly<{
  name: string;
  /** Appends. The caller may reuse `bytes` at once. */
  write(bytes: Uint8Array): void;
  /** Replaces bytes written earlier, such as a header whose counts were not yet known. */
  overwrite(bytes: Uint8Array, position: number): void;
  /** Temporary storage, for formats that keep whole arrays one after another. */
  openScratch(): Readonly<{
    write(bytes: Uint8Array): void;
    readInto(target: Uint8Array, position: number): void;
  }>;
}>;

/** Routines that the host does several times faster than JavaScript can. They throw on damaged data. */
export type Zlib = Readonly<{
  /** Inflates a zlib or gzip block of at most `size` bytes. */
  inflate(block: Uint8Array, size: number): Uint8Array;
  /** Inflates a raw deflate stream of any length. */
  inflateStream(pieces: Iterable<Uint8Array>): AsyncIterable<Uint8Array>;
  crc32(bytes: Uint8Array, previous: number): number;
}>;

/** "bool" is held in a Uint8Array, and float16 is read as "float32". */
export type NumericType =
  | "bool"
  | "int8"
  | "uint8"
  | "int16"
  | "uint16"
  | "int32"
  | "uint32"
  | "int64"
  | "uint64"
  | "float32"
  | "float64";
export type ValueType = NumericType | "string";
export type Values = NumericArray | readonly string[];

/** Each row holds one item or, if `ragged`, any number of items. `shape` is that of an item: [] for a scalar. */
export type ColumnSpec = Readonly<{ name: string; type: ValueType; shape: Shape; ragged: boolean }>;

/** A column that cannot be read, and what it is ("a std::map<int,int> branch"). It is an error only when asked for. */
export type UnreadableColumn = Readonly<{ name: string; what: string }>;

/**
 * Some rows of one column: items one after another, each row-major, in an array of just that length.
 * A ragged column has `offsets`, one more than it has rows and starting at 0: row r holds the items from
 * offsets[r] up to offsets[r + 1].
 */
export type Column = Readonly<{ values: Values; shape: Shape; offsets?: Int32Array }>;

/** The same rows of several columns. Its arrays may be reused once the next chunk is asked for. */
export type Chunk = Readonly<{
  rows: number;
  columns: readonly Column[];
  /** Its place in the file. A reader that has skipped rows must give it. */
  firstRow?: number;
}>;

/** From `from` up to, but not including, `to`. */
export type Stretch = Readonly<{ from: number; to: number }>;

export type EventReader = Readonly<{
  /** Such as "npz" or "ROOT TTree". */
  format: string;
  /** The tree or group being read, and the others in the file. */
  tree?: string;
  trees?: readonly string[];
  columns: readonly ColumnSpec[];
  unreadable: readonly UnreadableColumn[];
  /** Unknown for text until it has been read. */
  rows: number | undefined;
  /**
   * Streams every row of the named columns, which are distinct and all in `columns`. May be called again.
   * It may skip rows before those `wanted`. Where `rows` is unknown, `wanted` is in bytes, and it gives just their rows.
   */
  chunks(names: readonly string[], wanted?: Stretch): Iterable<Chunk> | AsyncIterable<Chunk>;
  /** The rows of these columns, in formats whose arrays need not all have one length. */
  rowsOf?(names: readonly string[]): number;
  /** Set where the file gives its columns no order, so that their order cannot stand in for names. */
  unordered?: boolean;
  /**
   * For text, whose types are only guesses: a reader that parses `numeric` columns as numbers, and gives each
   * `exact` column a type that holds all of its cells.
   */
  settleTypes?(numeric: readonly string[], exact: readonly string[]): EventReader;
  /** The share of the file read so far, where `rows` is unknown. */
  progress?(): number;
  /** Names a row, counted from 0, of the latest chunk's file as its user would find it: "line 12". */
  describeRow?(row: number): string;
}>;

export type ReadOptions = Readonly<{
  tree?: string | undefined;
  keepsEmptyRows?: boolean | undefined;
  zlib: Zlib;
}>;

/** The entry point of each format. Its errors start with `source.name`. */
export type OpenReader = (source: ByteSource, options: ReadOptions) => EventReader | Promise<EventReader>;

/** Takes chunks whose columns match the specs that it was made with, converting numbers to the types in those. */
export type ChunkWriter = Readonly<{ write(chunk: Chunk): void; finish(): void }>;
export type CreateWriter = (sink: ByteSink, specs: readonly ColumnSpec[], zlib: Zlib) => ChunkWriter;
