import { asDamage, damaged } from "../errors.ts";
import { chunkBytes } from "../records.ts";
import type { ByteSource, Zlib } from "../types.ts";

/** Bytes that can only be read forwards. */
export type ByteStream = Readonly<{
  fill(target: Uint8Array): void | Promise<void>;
  skip(length: number): void | Promise<void>;
  close(): void | Promise<void>;
}>;

/** A whole file, or a member of an archive. */
export type Member = Readonly<{
  place: string;
  size: number;
  compressed: boolean;
  hasChecksum: boolean;
  open(): ByteStream;
}>;

export function storedStream(source: ByteSource, start: number): ByteStream {
  let position = start;
  return {
    fill(target) {
      source.readInto(target, position);
      position += target.length;
    },
    skip(length) {
      position += length;
    },
    close() {},
  };
}

function* piecesOf(source: ByteSource, start: number, end: number): Generator<Uint8Array> {
  // The first piece is short because often only a header is wanted.
  for (let position = start, length = 1024; position < end; position += length, length = chunkBytes / 4)
    yield source.read(position, Math.min(length, end - position));
}

export function inflatedStream(
  source: ByteSource,
  start: number,
  length: number,
  zlib: Pick<Zlib, "inflateStream">,
): ByteStream {
  const pieces = zlib.inflateStream(piecesOf(source, start, start + length))[Symbol.asyncIterator]();
  let piece: Uint8Array = new Uint8Array(0);
  async function advance(wanted: number, target?: Uint8Array): Promise<void> {
    for (let done = 0; done < wanted; ) {
      if (piece.length === 0) {
        const next = await pieces.next().catch((error) => Promise.reject(asDamage(source.name, error)));
        if (next.done) throw damaged(source.name, "an array ends early");
        piece = next.value;
      }
      const count = Math.min(piece.length, wanted - done);
      target?.set(piece.subarray(0, count), done);
      piece = piece.subarray(count);
      done += count;
    }
  }
  return {
    fill: (target) => advance(target.length, target),
    skip: advance,
    close: async () => void (await pieces.return?.()),
  };
}
