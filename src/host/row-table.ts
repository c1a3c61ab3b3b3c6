/** Named columns of numbers, kept in files so that several passes need no memory for the rows. */

import { mkdtempSync, openSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { bytesOf } from "../events/columns.ts";
import { explainFileErrors, type OpenFile } from "./files.ts";

const chunkRows = 2 ** 16;

/** Labels, unit weights and most scores are exact in fewer than eight bytes. The first of these that is exact is used. */
const storages = { int8: Int8Array, float32: Float32Array, float64: Float64Array };
type Storage = keyof typeof storages;

/** A column is the one number that all its rows have, or lies at `position`. */
type StoredColumn = number | Readonly<{ storage: Storage; position: number }>;
export type StoredChunk = Readonly<{ rows: number; columns: readonly StoredColumn[] }>;

export type Segment = Readonly<{
  chunks: readonly StoredChunk[];
  open(): Pick<OpenFile, "readInto" | "close">;
}>;

/** The file has no name once open, so it goes even if the process is killed. */
export function openNamelessFile(): number {
  return explainFileErrors(tmpdir(), () => {
    const folder = mkdtempSync(join(tmpdir(), "trigsmith-"));
    const descriptor = openSync(join(folder, "rows"), "wx+");
    rmSync(folder, { recursive: true });
    return descriptor;
  });
}

/** Compares bits, so that NaN equals itself and -0 is not 0. */
function haveSameBits(left: Float64Array, right: Float64Array): boolean {
  return Buffer.compare(bytesOf(left), bytesOf(right)) === 0;
}

export class RowWriter {
  private readonly names: readonly string[];
  private readonly write: (bytes: Uint8Array) => void;
  private readonly pending: Float64Array[];
  private readonly narrowed = new ArrayBuffer(Float32Array.BYTES_PER_ELEMENT * chunkRows);
  private readonly widened = new Float64Array(chunkRows);
  private readonly chunks: StoredChunk[] = [];
  private pendingRows = 0;
  private position = 0;

  /** `write` appends to a file that is empty at first. */
  constructor(names: readonly string[], write: (bytes: Uint8Array) => void) {
    this.names = names;
    this.write = write;
    this.pending = names.map(() => new Float64Array(chunkRows));
  }

  append(columns: Readonly<Record<string, Float64Array>>, count: number): void {
    for (let done = 0; done < count; ) {
      const taken = Math.min(count - done, chunkRows - this.pendingRows);
      for (const [column, name] of this.names.entries())
        this.pending[column].set(columns[name].subarray(done, done + taken), this.pendingRows);
      done += taken;
      this.pendingRows += taken;
      if (this.pendingRows === chunkRows) this.flush();
    }
  }

  /** Where the rows since the last call are stored. */
  endSegment(): StoredChunk[] {
    if (this.pendingRows > 0) this.flush();
    return this.chunks.splice(0);
  }

  private flush(): void {
    const rows = this.pendingRows;
    this.chunks.push({ rows, columns: this.pending.map((values) => this.store(values.subarray(0, rows))) });
    this.pendingRows = 0;
  }

  private store(values: Float64Array): StoredColumn {
    if (haveSameBits(values.subarray(1), values.subarray(0, -1))) return values[0];
    const [storage, stored] = this.narrowest(values);
    this.write(bytesOf(stored));
    this.position += stored.byteLength;
    return { storage, position: this.position - stored.byteLength };
  }

  private narrowest(values: Float64Array): readonly [Storage, Int8Array | Float32Array | Float64Array] {
    const holds = (storage: "int8" | "float32", length: number): boolean => {
      const narrow = new storages[storage](this.narrowed, 0, length);
      narrow.set(values.subarray(0, length));
      this.widened.set(narrow);
      return haveSameBits(this.widened.subarray(0, length), values.subarray(0, length));
    };
    // The first few values mostly show that a storage is too narrow.
    const storage = (["int8", "float32"] as const).find(
      (each) => holds(each, Math.min(values.length, 64)) && holds(each, values.length),
    );
    return storage ? [storage, new storages[storage](this.narrowed, 0, values.length)] : ["float64", values];
  }
}

/** The rows of some segments, one after another. */
export class RowTable {
  readonly rows: number;
  private readonly names: readonly string[];
  private readonly segments: readonly Segment[];

  constructor(names: readonly string[], segments: readonly Segment[]) {
    this.names = names;
    this.segments = segments;
    this.rows = segments.flatMap(({ chunks }) => chunks).reduce((total, { rows }) => total + rows, 0);
  }

  /** The arrays are the caller's to change, until it asks for the next chunk. Nothing may depend on where chunks end. */
  *chunks(...names: readonly string[]): Iterable<Float64Array[]> {
    const wanted = names.map((name) => this.names.indexOf(name));
    const [spare, ...buffers] = [0, ...wanted].map(() => new Float64Array(Math.min(chunkRows, this.rows)));
    for (const { chunks, open } of this.segments) {
      const file = open();
      const read = (column: StoredColumn, values: Float64Array): Float64Array => {
        if (typeof column === "number") return values.fill(column);
        const isWide = column.storage === "float64";
        const stored = isWide ? values : new storages[column.storage](spare.buffer, 0, values.length);
        file.readInto(bytesOf(stored), column.position);
        if (!isWide) values.set(stored);
        return values;
      };
      try {
        for (const { rows, columns } of chunks)
          yield wanted.map((column, at) => read(columns[column], buffers[at].subarray(0, rows)));
      } finally {
        file.close();
      }
    }
  }
}
