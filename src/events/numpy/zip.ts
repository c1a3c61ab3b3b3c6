import { InputError } from "../../tensor/errors.ts";
import { asDamage, damaged, quote } from "../errors.ts";
import type { ByteSink, ByteSource, Zlib } from "../types.ts";
import { type ByteStream, inflatedStream, type Member, storedStream } from "./streams.ts";

// The layouts are those of PKWARE's APPNOTE. Zip libraries for JavaScript want the whole archive in memory, or
// cannot write members over 4 GiB.
const signatures = {
  local: 0x04034b50,
  central: 0x02014b50,
  end: 0x06054b50,
  end64: 0x06064b50,
  locator64: 0x07064b50,
};
const inZip64Field = 0xffffffff;
const [stored, deflated] = [0, 8];

export type ZipRoutines = Pick<Zlib, "inflateStream" | "crc32">;

type Entry = Readonly<{ name: string; crc: number; size: number; position: number }>;
type ListedEntry = Entry & Readonly<{ method: number; encrypted: boolean; storedSize: number }>;

function viewOf(source: ByteSource, position: number, length: number): DataView {
  return new DataView(source.read(position, length).buffer, 0, length);
}

function uint64(view: DataView, position: number): number {
  return Number(view.getBigUint64(position, true));
}

function readDirectory(source: ByteSource): DataView {
  const tailLength = Math.min(source.size, 2 ** 16 + 42);
  const tail = viewOf(source, source.size - tailLength, tailLength);
  let end = tailLength - 22;
  while (end >= 0 && tail.getUint32(end, true) !== signatures.end) end--;
  if (end < 0)
    throw new InputError(
      source.name,
      "this is not an npz archive, or it is truncated",
      "Write it with numpy.savez, or give the file the extension of its real format.",
    );
  if (end < 20 || tail.getUint32(end - 20, true) !== signatures.locator64)
    return viewOf(source, tail.getUint32(end + 16, true), tail.getUint32(end + 12, true));
  const end64 = viewOf(source, uint64(tail, end - 12), 56);
  return viewOf(source, uint64(end64, 48), uint64(end64, 40));
}

function* listEntries(directory: DataView): Generator<ListedEntry> {
  for (let at = 0; at < directory.byteLength; ) {
    if (directory.getUint32(at, true) !== signatures.central) throw new Error("its directory is not valid");
    const [nameLength, extraLength, commentLength] = [28, 30, 32].map((field) =>
      directory.getUint16(at + field, true),
    );
    const extraEnd = at + 46 + nameLength + extraLength;
    let extra = extraEnd - extraLength;
    while (extra < extraEnd && directory.getUint16(extra, true) !== 1)
      extra += 4 + directory.getUint16(extra + 2, true);
    let wideFields = 0;
    const [size, storedSize, position] = [24, 20, 42]
      .map((field) => directory.getUint32(at + field, true))
      .map((value) => (value === inZip64Field ? uint64(directory, extra + 4 + 8 * wideFields++) : value));
    yield {
      name: new TextDecoder().decode(new Uint8Array(directory.buffer, at + 46, nameLength)),
      encrypted: (directory.getUint16(at + 8, true) & 1) === 1,
      method: directory.getUint16(at + 10, true),
      crc: directory.getUint32(at + 16, true),
      size,
      storedSize,
      position,
    };
    at = extraEnd + commentLength;
  }
}

/** Compares the checksum once every byte has been read. */
function withChecksum(stream: ByteStream, place: string, entry: Entry, zlib: ZipRoutines): ByteStream {
  let [crc, seen] = [0, 0];
  return {
    ...stream,
    async fill(target) {
      await stream.fill(target);
      crc = zlib.crc32(target, crc);
      seen += target.length;
      if (seen === entry.size && crc !== entry.crc) throw damaged(place, "its checksum is wrong");
    },
  };
}

function memberOf(source: ByteSource, entry: ListedEntry, zlib: ZipRoutines): Member {
  const place = `${source.name}, member ${quote(entry.name)}`;
  const open = (): ByteStream => {
    if (entry.encrypted || (entry.method !== stored && entry.method !== deflated)) {
      const method = { 12: "bzip2", 14: "LZMA", 93: "Zstandard" }[entry.method] ?? `method ${entry.method}`;
      const reason = entry.encrypted ? "it is encrypted" : `it is compressed with ${method}`;
      throw new InputError(place, reason, "Write it with numpy.savez or numpy.savez_compressed.");
    }
    const local = viewOf(source, entry.position, 30);
    const start = entry.position + 30 + local.getUint16(26, true) + local.getUint16(28, true);
    const stream =
      entry.method === stored
        ? storedStream(source, start)
        : inflatedStream(source, start, entry.storedSize, zlib);
    return withChecksum(stream, place, entry, zlib);
  };
  return { place, size: entry.size, compressed: entry.method !== stored, hasChecksum: true, open };
}

export function readZip(source: ByteSource, zlib: ZipRoutines): Map<string, Member> {
  try {
    const entries = [...listEntries(readDirectory(source))];
    return new Map(entries.map((entry) => [entry.name, memberOf(source, entry, zlib)]));
  } catch (error) {
    throw asDamage(source.name, error);
  }
}

type Part = Uint8Array | readonly [bytes: 2 | 4 | 8, value: number];

function pack(...parts: readonly Part[]): Uint8Array {
  return Uint8Array.from(
    parts.flatMap((part) =>
      part instanceof Uint8Array
        ? [...part]
        : Array.from({ length: part[0] }, (_, index) => Math.floor(part[1] / 256 ** index) % 256),
    ),
  );
}

const zip64Version: Part = [2, 45];
const [utf8Names, firstOfJanuary1980] = [0x800, 0x21];

/** Always Zip64, so that there is one path for every size. The date is fixed, so equal arrays give equal bytes. */
function entryHeader({ name, crc, size, position }: Entry, central: boolean): Uint8Array {
  const nameBytes = new TextEncoder().encode(name);
  const wide = (central ? [size, size, position] : [size, size]).map((value): Part => [8, value]);
  const extra = pack([2, 1], [2, 8 * wide.length], ...wide);
  const kind = pack(zip64Version, [2, utf8Names], [2, stored], [2, 0], [2, firstOfJanuary1980]);
  const sizes = pack(
    [4, crc],
    [4, inZip64Field],
    [4, inZip64Field],
    [2, nameBytes.length],
    [2, extra.length],
  );
  if (!central) return pack([4, signatures.local], kind, sizes, nameBytes, extra);
  const noAttributes = new Uint8Array(10);
  return pack(
    [4, signatures.central],
    zip64Version,
    kind,
    sizes,
    noAttributes,
    [4, inZip64Field],
    nameBytes,
    extra,
  );
}

function endRecords(count: number, start: number, end: number): Uint8Array {
  const totals = pack([8, 0], [8, count], [8, count], [8, end - start], [8, start]);
  const shortCount: Part = [2, Math.min(count, 0xffff)];
  return pack(
    pack([4, signatures.end64], [8, 44], zip64Version, zip64Version, totals),
    pack([4, signatures.locator64], [4, 0], [8, end], [4, 1]),
    pack(
      [4, signatures.end],
      [4, 0],
      shortCount,
      shortCount,
      [4, end - start],
      [4, Math.min(start, inZip64Field)],
      [2, 0],
    ),
  );
}

export function writeZip(
  sink: ByteSink,
  members: ReadonlyMap<string, Iterable<Uint8Array>>,
  zlib: Zlib,
): void {
  let written = 0;
  const write = (bytes: Uint8Array): void => {
    sink.write(bytes);
    written += bytes.length;
  };
  const entries = [...members].map(([name, pieces]) => {
    const entry = { name, crc: 0, size: 0, position: written };
    write(entryHeader(entry, false));
    for (const piece of pieces) {
      write(piece);
      entry.crc = zlib.crc32(piece, entry.crc);
      entry.size += piece.length;
    }
    sink.overwrite(entryHeader(entry, false), entry.position);
    return entry;
  });
  const directoryStart = written;
  for (const entry of entries) write(entryHeader(entry, true));
  write(endRecords(entries.length, directoryStart, written));
}
