import { asDamage, quote } from "../errors.ts";
import type { Chunk, Column } from "../types.ts";
import type { Take } from "./streams.ts";

/** `bytes` is about what the whole column takes when unpacked. */
export type ColumnStream = Readonly<{ name: string; bytes: number; take: Take<Column> }>;

const chunkBytes = 2 ** 22;
const maxChunkRows = 2 ** 16;

/** Chunks have one length, however each column's baskets fall, so that many columns do not make them tiny. The streams start at the row `from`. */
export async function* readChunks(
  file: string,
  rows: number,
  streams: readonly ColumnStream[],
  from: number,
): AsyncGenerator<Chunk> {
  const rowBytes = streams.reduce((sum, { bytes }) => sum + bytes, 1) / rows;
  const step = streams.length === 0 ? maxChunkRows : Math.min(Math.ceil(chunkBytes / rowBytes), maxChunkRows);
  for (let first = from; first < rows; first += step) {
    const count = Math.min(step, rows - first);
    const columns: Column[] = [];
    for (const { name, take } of streams) {
      try {
        columns.push(await take(count));
      } catch (error) {
        throw asDamage(`${file}, column ${quote(name)}`, error);
      }
    }
    yield { rows: count, columns, firstRow: first };
  }
}
