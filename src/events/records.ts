import { InputError } from "../tensor/errors.ts";
import { halfValue } from "../tensor/reals.ts";
import { type Shape, sizeOf } from "../tensor/shape.ts";
import { viewBytes } from "./columns.ts";
import type { Column, ColumnSpec, NumericType, Values } from "./types.ts";

/** A field of fixed-size binary records, as NumPy and HDF5 store them. A plain array has one field. */
export type Field = Readonly<{
  name: string;
  shape: Shape;
  /** Bytes from the start of the record. */
  offset: number;
  /** Bytes in one element. */
  width: number;
  encoding: NumericType | "float16" | "utf8" | "utf32";
  bigEndian: boolean;
}>;

/** Small enough to stay in the processor's cache between reading and computing. */
export const chunkBytes = 2 ** 20;
const maxRowBytes = 2 ** 30;

export function rowsPerChunk(place: string, rowBytes: number): number {
  if (rowBytes > maxRowBytes)
    throw new InputError(place, "one event is larger than 1 GiB", "The first axis must count the events.");
  return Math.max(1, Math.floor(chunkBytes / Math.max(rowBytes, 1)));
}

export function specOf({ name, shape, encoding }: Field): ColumnSpec {
  if (encoding === "utf8" || encoding === "utf32") return { name, type: "string", shape, ragged: false };
  return { name, type: encoding === "float16" ? "float32" : encoding, shape, ragged: false };
}

/** Where the field fills its records and is little-endian, the result is a view of `records`. */
export function decodeField(records: Uint8Array, recordBytes: number, field: Field): Column {
  const fieldBytes = field.width * sizeOf(field.shape);
  const packed =
    fieldBytes === recordBytes ? records : gather(records, recordBytes, field.offset, fieldBytes);
  const unit = field.encoding === "utf32" ? 4 : field.width;
  const swapped = field.bigEndian && field.encoding !== "utf8" ? swapBytes(packed, unit) : packed;
  return { values: decodeValues(swapped, field), shape: field.shape };
}

/** The widest of 4, 2 and 1 bytes that divides all of `lengths`, for copying by words. */
export function wordType(...lengths: readonly number[]): readonly [type: NumericType, bytes: number] {
  if (lengths.every((length) => length % 4 === 0)) return ["int32", 4];
  return lengths.every((length) => length % 2 === 0) ? ["int16", 2] : ["uint8", 1];
}

function gather(records: Uint8Array, recordBytes: number, offset: number, length: number): Uint8Array {
  const packed = new Uint8Array((records.length / recordBytes) * length);
  const [type, bytes] = wordType(recordBytes, offset, length);
  const [source, target] = [viewBytes(records, type), viewBytes(packed, type)];
  const [stride, words] = [recordBytes / bytes, length / bytes];
  for (let from = offset / bytes, to = 0; to < target.length; from += stride)
    for (let word = 0; word < words; word++) target[to++] = source[from + word];
  return packed;
}

function swapBytes(bytes: Uint8Array, width: number): Uint8Array {
  const swapped = new Uint8Array(bytes.length);
  for (let start = 0; start < bytes.length; start += width)
    for (let k = 0; k < width; k++) swapped[start + k] = bytes[start + width - 1 - k];
  return swapped;
}

function decodeValues(bytes: Uint8Array, { encoding, width }: Field): Values {
  if (encoding === "float16") return widenHalves(viewBytes(bytes, "uint16") as Uint16Array);
  if (encoding !== "utf8" && encoding !== "utf32") return viewBytes(bytes, encoding);
  const decoder = new TextDecoder();
  return Array.from({ length: bytes.length / width }, (_, index) => {
    const padded = bytes.subarray(index * width, (index + 1) * width);
    if (encoding === "utf8") return decoder.decode(withoutPadding(padded));
    const points = withoutPadding(viewBytes(padded, "uint32") as Uint32Array);
    return Array.from(points, (point) => String.fromCodePoint(point > 0x10ffff ? 0xfffd : point)).join("");
  });
}

function withoutPadding<Units extends Uint8Array | Uint32Array>(units: Units): Units {
  return units.subarray(0, units.findLastIndex((unit) => unit !== 0) + 1) as Units;
}

let halfTable: Float32Array | undefined;

export function widenHalves(halves: Uint16Array): Float32Array {
  halfTable ??= Float32Array.from({ length: 2 ** 16 }, (_, bits) => halfValue(bits));
  const values = new Float32Array(halves.length);
  for (let i = 0; i < halves.length; i++) values[i] = halfTable[halves[i]];
  return values;
}
