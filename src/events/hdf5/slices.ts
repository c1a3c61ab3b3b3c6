import type { Dataset, Metadata } from "h5wasm";
import { InputError } from "../../tensor/errors.ts";
import { sizeOf } from "../../tensor/shape.ts";
import { scratch } from "../columns.ts";
import { decodeField, rowsPerChunk } from "../records.ts";
import type { Column } from "../types.ts";
import type { Member } from "./members.ts";
import type { Hdf5File } from "./open.ts";

const maxSliceBytes = 2 ** 28;
/** A pointer stands for a list of unknown length, so fewer rows are taken at once. */
const bytesPerList = 1024;

function decodeMember(
  { library }: Hdf5File,
  records: Uint8Array,
  recordBytes: number,
  { field, indirect }: Member,
): Column {
  if (!indirect) return decodeField(records, recordBytes, field);
  const [view, rows] = [new DataView(records.buffer), records.length / recordBytes];
  const word = (row: number, index: number): number =>
    view.getUint32(row * recordBytes + field.offset + 4 * index, true);
  if (indirect === "text")
    return {
      values: Array.from({ length: rows }, (_, row) => library.UTF8ToString(word(row, 0))),
      shape: [],
    };
  const offsets = new Int32Array(rows + 1);
  for (let row = 0; row < rows; row++) offsets[row + 1] = offsets[row] + word(row, 0);
  const items = new Uint8Array(offsets[rows] * field.width);
  for (let row = 0; row < rows; row++)
    items.set(
      library.HEAPU8.subarray(word(row, 1), word(row, 1) + word(row, 0) * field.width),
      offsets[row] * field.width,
    );
  return { ...decodeField(items, field.width, { ...field, offset: 0 }), offsets };
}

function hasPointers({ vlen, vlen_type, array_type, compound_type }: Metadata): boolean {
  return vlen || !!vlen_type || [array_type ?? [], compound_type?.members ?? []].flat().some(hasPointers);
}

/** Whole stored chunks where memory allows, since the library inflates a chunk again for each slice that touches it. */
function rowsPerSlice(place: string, metadata: Metadata): number {
  const rowBytes = metadata.size * sizeOf(metadata.shape?.slice(1) ?? []);
  const wanted = rowsPerChunk(place, rowBytes + (hasPointers(metadata) ? bytesPerList : 0));
  const stored = metadata.chunks?.[0] ?? 1;
  return Math.max(
    wanted,
    Math.min(Math.ceil(wanted / stored) * stored, Math.floor(maxSliceBytes / rowBytes)),
  );
}

/** Slices of the members of a dataset. h5wasm's own `slice` makes an object of each record, and lacks float16. */
export function* readSlices(
  place: string,
  opened: Hdf5File,
  dataset: Dataset,
  members: readonly Member[],
  from: number,
): Generator<Column[]> {
  const [{ library }, { metadata, file_id: file, path }] = [opened, dataset];
  const [rows, ...rowShape] = metadata.shape ?? [0];
  const [step, storage] = [rowsPerSlice(place, metadata), scratch(Uint8Array)];
  // Slices end where they would from row 0, which is where stored chunks do.
  for (let first = from; first < rows; first += step - (first % step)) {
    const shape = [Math.min(step - (first % step), rows - first), ...rowShape];
    const [count, start, length] = [
      shape.map(BigInt),
      shape.map((_, axis) => BigInt(axis ? 0 : first)),
      sizeOf(shape) * metadata.size,
    ];
    const pointer = library._malloc(length) >>> 0;
    if (!pointer)
      throw new InputError(place, "one slice of it does not fit in memory", "Store it in smaller chunks.");
    let columns: Column[];
    try {
      // Chunks that were never written leave the memory as it is.
      library.HEAPU8.fill(0, pointer, pointer + length);
      library.get_dataset_data(
        file,
        path,
        count,
        start,
        shape.map(() => 1n),
        BigInt(pointer),
      );
      const records = storage(length);
      records.set(library.HEAPU8.subarray(pointer, pointer + length));
      columns = members.map((member) =>
        member.spansRow
          ? decodeField(records, length / shape[0], member.field)
          : {
              ...decodeMember(opened, records, metadata.size, member),
              shape: [...rowShape, ...member.field.shape],
            },
      );
      if (hasPointers(metadata)) library.reclaim_vlen_memory_count(file, path, "", BigInt(pointer), count);
    } finally {
      library._free(pointer);
    }
    yield columns;
  }
}
