import { concatRows, rowsIn, sliceRows } from "../columns.ts";
import type { Column } from "../types.ts";

/** Gives the next `count` rows of something that is read from start to end. */
export type Take<Result> = (count: number) => Promise<Result>;

const skippedAtOnce = 2 ** 16;

/** Cuts and joins baskets or pages into runs of any length, holding one at a time. */
export class PieceStream {
  readonly #pieces: AsyncIterator<Column>;
  readonly #empty: Column;
  #piece: Column;
  #used = 0;

  /** `empty` is what a run of no rows looks like. */
  constructor(pieces: AsyncIterator<Column>, empty: Column) {
    this.#pieces = pieces;
    this.#empty = empty;
    this.#piece = empty;
  }

  async hasMore(): Promise<boolean> {
    while (this.#used === rowsIn(this.#piece)) {
      const next = await this.#pieces.next();
      if (next.done) return false;
      this.#piece = next.value;
      this.#used = 0;
    }
    return true;
  }

  async skip(rows: number): Promise<void> {
    for (let left = rows; left > 0; left -= skippedAtOnce) await this.take(Math.min(left, skippedAtOnce));
  }

  async take(rows: number): Promise<Column> {
    const parts: Column[] = [];
    for (let wanted = rows; wanted > 0; ) {
      if (!(await this.hasMore())) throw new RangeError("it holds fewer values than it should");
      const count = Math.min(wanted, rowsIn(this.#piece) - this.#used);
      parts.push(sliceRows(this.#piece, this.#used, this.#used + count));
      this.#used += count;
      wanted -= count;
    }
    return parts.length > 1 ? concatRows(parts) : (parts[0] ?? this.#empty);
  }
}

export function offsetsOf(lengths: Int32Array): Int32Array {
  const offsets = new Int32Array(lengths.length + 1);
  let total = 0;
  // A negative length, or a total that wraps around, leaves its sign bit here.
  let signs = 0;
  for (let row = 0; row < lengths.length; row++) {
    total = (total + lengths[row]) | 0;
    signs |= total | lengths[row];
    offsets[row + 1] = total;
  }
  if (signs < 0) throw new RangeError("a list has an impossible length");
  return offsets;
}

type Collection = { take: Take<Int32Array>; chunks: number; offsets: Int32Array };

/** The members of a collection have the same offsets, which are made once for each chunk. */
export class SharedOffsets<Key> {
  readonly #collections = new Map<Key, Collection>();

  /** Gives one member's view. `openLengths` is called only for the first. */
  of(key: Key, openLengths: () => Take<Int32Array>): Take<Int32Array> {
    const collection = this.#collections.get(key) ?? {
      take: openLengths(),
      chunks: 0,
      offsets: new Int32Array(1),
    };
    this.#collections.set(key, collection);
    let chunks = 0;
    return async (rows) => {
      if (++chunks > collection.chunks)
        Object.assign(collection, { chunks, offsets: offsetsOf(await collection.take(rows)) });
      return collection.offsets;
    };
  }
}
