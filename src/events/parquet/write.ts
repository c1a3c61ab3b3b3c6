import { ByteWriter } from "hyparquet-writer/src/bytewriter.js";
import { writeRleBitPackedHybrid } from "hyparquet-writer/src/encoding.js";
import { writeMetadata } from "hyparquet-writer/src/metadata.js";
import { serializeTCompactProtocol } from "hyparquet-writer/src/thrift.js";
import { snappyCompressor } from "hysnappy";
import type { NumericArray } from "../../tensor/batch.ts";
import { sizeOf } from "../../tensor/shape.ts";
import { bytesOf, concatRows, convertValues, isText, rowsIn, sliceColumns } from "../columns.ts";
import type { Column, ColumnSpec, CreateWriter, Values, ValueType } from "../types.ts";
import { bitWidth } from "./pages.ts";
import { lengthsKey } from "./schema.ts";

// hyparquet-writer's own columns take an object for each list and several passes over each value, so it writes
// only the headers and levels here.

// The writer has its own version of hyparquet, whose types differ from those that we read with.
type Metadata = Parameters<typeof writeMetadata>[1];
type SchemaElement = Metadata["schema"][number];
type RowGroup = Metadata["row_groups"][number];
type ColumnChunk = RowGroup["columns"][number];

const magic = new TextEncoder().encode("PAR1");
const [groupValues, mostHeldPieces] = [2 ** 20, 2 ** 12];
const [dataPage, plain, runLength] = [0, 0, 3];

function leafElement(type: ValueType): Omit<SchemaElement, "name"> {
  if (type === "string") return { type: "BYTE_ARRAY", converted_type: "UTF8" };
  if (type === "bool") return { type: "BOOLEAN" };
  if (type === "float32" || type === "float64") return { type: type === "float32" ? "FLOAT" : "DOUBLE" };
  const converted = type.toUpperCase().replace("INT", "INT_") as "INT_8";
  return { type: type.endsWith("64") ? "INT64" : "INT32", converted_type: converted };
}

function lengthsOf({ shape, ragged }: ColumnSpec): (number | null)[] {
  return ragged ? [null, ...shape] : [...shape];
}

/** The elements from the column down to its leaf, with a list for each axis. */
function schemaPath(spec: ColumnSpec): SchemaElement[] {
  const lists = lengthsOf(spec).flatMap((): SchemaElement[] => [
    { name: "element", repetition_type: "REQUIRED", converted_type: "LIST", num_children: 1 },
    { name: "list", repetition_type: "REPEATED", num_children: 1 },
  ]);
  const [first, ...rest]: SchemaElement[] = [
    ...lists,
    { name: "element", repetition_type: "REQUIRED", ...leafElement(spec.type) },
  ];
  return [{ ...first, name: spec.name }, ...rest];
}

function findLevels(
  column: Column,
  depth: number,
): readonly [repetitions: Uint8Array, definitions: Uint8Array] {
  const { shape, offsets, values } = column;
  const [rows, size] = [rowsIn(column), sizeOf(shape)];
  const sizes = [...shape.map((_, axis) => sizeOf(shape.slice(axis))), 1].slice(offsets ? 0 : 1);
  const pattern = Uint8Array.from(
    { length: size },
    (_, element) => 1 + sizes.findIndex((inner) => element % inner === 0),
  );
  const [repetitions, definitions] = [
    new Uint8Array(values.length + rows),
    new Uint8Array(values.length + rows).fill(depth),
  ];
  let level = 0;
  for (let row = 0; row < rows; row++) {
    const [first, items] = [level, offsets ? offsets[row + 1] - offsets[row] : 1];
    if (items === 0) definitions[level++] = 0;
    for (let item = 0; item < items; item++) for (let k = 0; k < size; k++) repetitions[level++] = pattern[k];
    repetitions[first] = 0;
  }
  return [repetitions.subarray(0, level), definitions.subarray(0, level)];
}

function appendValues(page: ByteWriter, values: Values, type: ValueType): void {
  if (isText(values)) {
    const encoder = new TextEncoder();
    for (const bytes of values.map((text) => encoder.encode(text))) {
      page.appendUint32(bytes.length);
      page.appendBytes(bytes);
    }
  } else if (type === "bool") {
    const bits = new Uint8Array(Math.ceil(values.length / 8));
    for (let i = 0; i < values.length; i++) if (values[i]) bits[i >> 3] |= 1 << (i & 7);
    page.appendBytes(bits);
  } else
    page.appendBytes(
      bytesOf(values.BYTES_PER_ELEMENT < 4 ? (convertValues(values, "int32") as NumericArray) : values),
    );
}

function encodePage(column: Column, spec: ColumnSpec): readonly [bytes: Uint8Array, count: number] {
  const [page, depth] = [new ByteWriter(), lengthsOf(spec).length];
  const bothLevels = depth > 0 ? findLevels(column, depth) : [];
  for (const levels of bothLevels) {
    const runs = new ByteWriter();
    writeRleBitPackedHybrid(runs, levels, bitWidth(depth));
    page.appendUint32(runs.offset);
    page.appendBytes(runs.getBytes());
  }
  appendValues(page, column.values, spec.type);
  return [page.getBytes(), (bothLevels[0] ?? column.values).length];
}

function pageHeader(size: number, storedSize: number, count: number, crc: number): Uint8Array {
  const header = new ByteWriter();
  const data = { field_1: count, field_2: plain, field_3: runLength, field_4: runLength };
  serializeTCompactProtocol(header, {
    field_1: dataPage,
    field_2: size,
    field_3: storedSize,
    field_4: crc | 0,
    field_5: data,
  });
  return header.getBytes();
}

function footer(specs: readonly ColumnSpec[], groups: RowGroup[]): Uint8Array {
  const writer = new ByteWriter();
  writeMetadata(writer, {
    version: 1,
    created_by: "trigsmith",
    schema: [{ name: "schema", num_children: specs.length }, ...specs.flatMap(schemaPath)],
    num_rows: groups.reduce((rows, { num_rows }) => rows + num_rows, 0n),
    row_groups: groups,
    key_value_metadata: [{ key: lengthsKey, value: JSON.stringify(specs.map(lengthsOf)) }],
    metadata_length: 0,
  });
  writer.appendBytes(magic);
  return writer.getBytes();
}

/** A row counts its values, and one more for each list, so that empty lists also fill a group. */
function valuesBefore(columns: readonly Column[], row: number): number {
  return columns.reduce(
    (total, { shape, offsets }) =>
      total + (offsets ? offsets[row] * sizeOf(shape) + row : row * sizeOf(shape)),
    0,
  );
}

/** The fewest rows that hold so many values, or else all. */
function rowsToFill(columns: readonly Column[], rows: number, values: number): number {
  let [low, high] = [1, rows];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (valuesBefore(columns, middle) >= values) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Row groups end where the rows say, however they arrive, so that equal rows give equal bytes. */
export const createParquetWriter: CreateWriter = (sink, specs, zlib) => {
  const [compress, groups, held] = [snappyCompressor(), [] as RowGroup[], specs.map((): Column[] => [])];
  let [position, heldRows, heldValues] = [magic.length, 0, 0];
  sink.write(magic);

  function writeColumn(
    spec: ColumnSpec,
    column: Column,
  ): Required<Pick<ColumnChunk, "file_offset" | "meta_data">> {
    const [bytes, count] = encodePage(column, spec);
    const stored = compress(bytes);
    const [header, path, start] = [
      pageHeader(bytes.length, stored.length, count, zlib.crc32(stored, 0)),
      schemaPath(spec),
      position,
    ];
    sink.write(header);
    sink.write(stored);
    position += header.length + stored.length;
    return {
      file_offset: 0n,
      meta_data: {
        type: path[path.length - 1].type ?? "FLOAT",
        encodings: ["PLAIN", "RLE"],
        path_in_schema: path.map(({ name }) => name),
        codec: "SNAPPY",
        num_values: BigInt(count),
        total_uncompressed_size: BigInt(header.length + bytes.length),
        total_compressed_size: BigInt(position - start),
        data_page_offset: BigInt(start),
      },
    };
  }

  function writeGroup(): void {
    if (heldRows === 0) return;
    const columns = specs.map((spec, index) => writeColumn(spec, concatRows(held[index].splice(0))));
    const size = columns.reduce((bytes, { meta_data }) => bytes + meta_data.total_uncompressed_size, 0n);
    groups.push({ columns, num_rows: BigInt(heldRows), total_byte_size: size });
    [heldRows, heldValues] = [0, 0];
  }

  function hold(columns: readonly Column[], rows: number): void {
    for (const [index, column] of columns.entries()) {
      const pieces = held[index];
      pieces.push(concatRows([{ ...column, values: convertValues(column.values, specs[index].type) }]));
      if (pieces.length === mostHeldPieces) pieces.push(concatRows(pieces.splice(0)));
    }
    heldRows += rows;
    heldValues += valuesBefore(columns, rows);
  }

  return {
    write({ rows, columns }) {
      for (let start = 0; start < rows; ) {
        const rest = sliceColumns(columns, start, rows);
        const taken = rowsToFill(rest, rows - start, groupValues - heldValues);
        hold(sliceColumns(rest, 0, taken), taken);
        if (heldValues >= groupValues) writeGroup();
        start += taken;
      }
    },
    finish() {
      writeGroup();
      sink.write(footer(specs, groups));
    },
  };
};
