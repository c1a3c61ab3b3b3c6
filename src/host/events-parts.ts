/** A part is one shard's rows of an event file, held so that joining the parts gives the bytes of an unsplit run. */

import { extname, join } from "node:path";
import { deserialize, serialize } from "node:v8";
import { bytesOf } from "../events/columns.ts";
import type { ByteSink, Chunk, ColumnSpec, CreateWriter } from "../events/types.ts";
import { openFile } from "./files.ts";

/** A part starts with its columns. Then come chunks of rows, or pieces of text that is already formatted. */
export type PartRecord = readonly ColumnSpec[] | Chunk | Uint8Array;

const marker = ".trigsmith-part";

/** It keeps the extension of `out`, so whatever writes there needs no word about parts. */
export function partPath(folder: string, out: string): string {
  return join(folder, `rows${marker}${extname(out)}`);
}

export function isPartPath(path: string): boolean {
  return path.endsWith(marker + extname(path));
}

function append(sink: ByteSink, record: PartRecord): void {
  const bytes = serialize(record);
  sink.write(bytesOf(Float64Array.of(bytes.length)));
  sink.write(bytes);
}

export function* readPart(path: string): Generator<PartRecord> {
  const file = openFile(path);
  try {
    for (let position = 0; position < file.size; ) {
      const [length] = new Float64Array(file.read(position, Float64Array.BYTES_PER_ELEMENT).buffer);
      position += Float64Array.BYTES_PER_ELEMENT + length;
      yield deserialize(file.read(position - length, length));
    }
  } finally {
    file.close();
  }
}

export function columnsOfPart(path: string): readonly ColumnSpec[] {
  const [columns] = readPart(path);
  return columns as readonly ColumnSpec[];
}

/** A sink that hands on what is appended, and keeps nothing. */
function passingSink(name: string, write: ByteSink["write"]): ByteSink {
  return { name, write, overwrite() {}, openScratch: () => ({ write() {}, readInto() {} }) };
}

/** Formatting is most of the work of writing text, so each shard does its own, less the header. */
export function partWriter(createWriter: CreateWriter, isText: boolean): CreateWriter {
  return (sink, specs, zlib) => {
    let headerLeft = 0;
    // An empty file shows at once what the format refuses, and how long its header is.
    createWriter(
      passingSink(sink.name, ({ length }) => (headerLeft += length)),
      specs,
      zlib,
    ).finish();
    append(sink, specs);
    if (!isText) return { write: (chunk) => append(sink, chunk), finish() {} };
    const appendRows = (bytes: Uint8Array): void => {
      append(sink, bytes.subarray(headerLeft));
      headerLeft = Math.max(0, headerLeft - bytes.length);
    };
    return createWriter(passingSink(sink.name, appendRows), specs, zlib);
  };
}
