import { type Shape, sizeOf } from "../../tensor/shape.ts";
import { viewBytes } from "../columns.ts";
import { commonRows, damaged } from "../errors.ts";
import { chunkBytes, decodeField, rowsPerChunk, specOf, wordType } from "../records.ts";
import type { Chunk, Column, EventReader, OpenReader, Stretch, UnreadableColumn } from "../types.ts";
import { type Header, headerLength, parseHeader, preambleBytes } from "./header.ts";
import { type Member, storedStream } from "./streams.ts";

type StoredArray = Readonly<{ name: string; member: Member; header: Header; rows: number; rowBytes: number }>;

/** Compressed columns cannot be read side by side, so such an array is inflated again for each block this large. */
const inflatedBlockBytes = 2 ** 27;

async function readStart(member: Member, length: number): Promise<Uint8Array> {
  const [stream, bytes] = [member.open(), new Uint8Array(Math.min(length, member.size))];
  try {
    await stream.fill(bytes);
    return bytes;
  } finally {
    await stream.close();
  }
}

async function openArray(name: string, member: Member): Promise<StoredArray> {
  const length = headerLength(member.place, await readStart(member, preambleBytes));
  const header = parseHeader(member.place, await readStart(member, length));
  const [rows = 1, ...shape] = header.shape;
  const rowBytes = sizeOf(shape) * header.elementBytes;
  if (length + rows * rowBytes > member.size)
    throw damaged(
      member.place,
      `it holds ${Math.floor((member.size - length) / rowBytes)} of its ${rows} rows`,
    );
  return { name, member, header, rows, rowBytes };
}

async function* rowMajorRecords(array: StoredArray, from: number, step: number): AsyncGenerator<Uint8Array> {
  const { member, header, rows, rowBytes } = array;
  const [stream, buffer] = [member.open(), new Uint8Array(Math.min(step, rows) * rowBytes)];
  try {
    await stream.fill(new Uint8Array(header.length));
    await stream.skip(from * rowBytes);
    for (let row = from; row < rows; row += step) {
      const records = buffer.subarray(0, Math.min(step, rows - row) * rowBytes);
      await stream.fill(records);
      yield records;
    }
  } finally {
    await stream.close();
  }
}

/** Fills `block` with `count` rows of each element in turn. */
async function readFortranBlock(
  array: StoredArray,
  first: number,
  count: number,
  block: Uint8Array,
): Promise<void> {
  const { elementBytes, length } = array.header;
  const [stream, run] = [array.member.open(), count * elementBytes];
  try {
    await stream.fill(new Uint8Array(length));
    for (let start = 0; start < count * array.rowBytes; start += run) {
      await stream.skip((start === 0 ? first : array.rows - count) * elementBytes);
      await stream.fill(block.subarray(start, start + run));
    }
  } finally {
    await stream.close();
  }
}

/** For each element of a row in row-major order, its place in column-major order. */
function fortranPlaces(shape: Shape): Int32Array {
  return Int32Array.from({ length: sizeOf(shape) }, (_, index) => {
    let [place, rest] = [0, index];
    for (const length of shape.toReversed())
      [place, rest] = [place * length + (rest % length), Math.floor(rest / length)];
    return place;
  });
}

async function* columnMajorRecords(
  array: StoredArray,
  from: number,
  step: number,
): AsyncGenerator<Uint8Array> {
  const { member, header, rows, rowBytes } = array;
  const blockRows =
    step * Math.ceil((member.compressed ? inflatedBlockBytes : 16 * chunkBytes) / (step * rowBytes));
  const [block, buffer] = [blockRows, step].map((count) => new Uint8Array(Math.min(count, rows) * rowBytes));
  const places = fortranPlaces(header.shape.slice(1));
  const [type, wordBytes] = wordType(header.elementBytes);
  const [source, target, words] = [
    viewBytes(block, type),
    viewBytes(buffer, type),
    header.elementBytes / wordBytes,
  ];
  const transpose = (held: number, first: number, end: number): void => {
    for (let row = first, to = 0; row < end; row++)
      for (let element = 0; element < places.length; element++)
        for (let word = 0; word < words; word++)
          target[to++] = source[(places[element] * held + row) * words + word];
  };
  for (let first = from; first < rows; first += blockRows) {
    const held = Math.min(blockRows, rows - first);
    await readFortranBlock(array, first, held, block);
    for (let row = 0; row < held; row += step) {
      transpose(held, row, Math.min(row + step, held));
      yield buffer.subarray(0, Math.min(step, held - row) * rowBytes);
    }
  }
}

function recordsOf(array: StoredArray, from: number, step: number): AsyncGenerator<Uint8Array> {
  const { fortranOrder, shape } = array.header;
  return fortranOrder && shape.length > 1
    ? columnMajorRecords(array, from, step)
    : rowMajorRecords(array, from, step);
}

function whyUnreadable({ header, rowBytes }: StoredArray): string | undefined {
  if (Number.isNaN(rowBytes)) return "an array of pickled Python objects";
  if (header.shape.length === 0) return "a single value, with no axis for events";
  return rowBytes === 0 ? "an array with no values in a row" : undefined;
}

function readerOf(place: string, format: string, arrays: readonly StoredArray[]): EventReader {
  const nameOf = (array: StoredArray, field: string): string =>
    field === "" ? array.name : arrays.length === 1 ? field : `${array.name}.${field}`;
  const readable = arrays.filter((array) => !whyUnreadable(array));
  const sources = new Map(
    readable.flatMap((array) =>
      array.header.fields.map((field) => {
        const name = nameOf(array, field.name);
        const spec = { ...specOf(field), name, shape: [...array.header.shape.slice(1), ...field.shape] };
        return [name, { array, field, spec }] as const;
      }),
    ),
  );
  const unreadable = arrays.flatMap((array): UnreadableColumn[] => {
    const what = whyUnreadable(array);
    if (what) return [{ name: array.name, what }];
    return array.header.unreadable.map((field) => ({ ...field, name: nameOf(array, field.name) }));
  });
  const sourcesOf = (names: readonly string[]) => names.flatMap((name) => sources.get(name) ?? []);
  const arraysOf = (names: readonly string[]): StoredArray[] => [
    ...new Set(sourcesOf(names).map(({ array }) => array)),
  ];

  async function* chunks(names: readonly string[], stretch?: Stretch): AsyncGenerator<Chunk> {
    const [wanted, used] = [sourcesOf(names), arraysOf(names)];
    const rows = commonRows(place, used);
    const step = rowsPerChunk(
      place,
      used.reduce((bytes, { rowBytes }) => bytes + rowBytes, 0),
    );
    // A checksum covers a whole array, so whoever wants its end reads it all.
    const isChecked = stretch?.to === rows && used.some(({ member }) => member.hasChecksum);
    const from = stretch && !isChecked ? stretch.from : 0;
    const streams = used.map((array) => recordsOf(array, from, step));
    try {
      for (let row = from; row < rows; row += step) {
        const records: Uint8Array[] = [];
        for (const stream of streams) records.push((await stream.next()).value);
        const columns = wanted.map(({ array, field, spec }): Column => {
          const { values } = decodeField(records[used.indexOf(array)], array.header.elementBytes, field);
          return { values, shape: spec.shape };
        });
        yield { rows: Math.min(step, rows - row), columns, firstRow: row };
      }
    } finally {
      for (const stream of streams) await stream.return(undefined);
    }
  }

  return {
    format,
    columns: [...sources.values()].map(({ spec }) => spec),
    unreadable,
    rows: readable.reduce((most, { rows }) => Math.max(most, rows), 0),
    rowsOf: (names) => commonRows(place, arraysOf(names)),
    chunks,
  };
}

export const openNpy: OpenReader = async (source) => {
  const member = {
    place: source.name,
    size: source.size,
    compressed: false,
    hasChecksum: false,
    open: () => storedStream(source, 0),
  };
  return readerOf(source.name, "npy", [await openArray("array", member)]);
};

export const openNpz: OpenReader = async (source, { zlib }) => {
  const { readZip } = await import("./zip.ts");
  const arrays: StoredArray[] = [];
  for (const [name, member] of readZip(source, zlib))
    if (name.endsWith(".npy") && !name.startsWith("__MACOSX/"))
      arrays.push(await openArray(name.slice(0, -4), member));
  return readerOf(source.name, "npz", arrays);
};
