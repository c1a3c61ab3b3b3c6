import { sizeOf } from "../../../tensor/shape.ts";
import { arrayTypes } from "../../columns.ts";
import { asDamage } from "../../errors.ts";
import type { Chunk, Column, EventReader, NumericType, Values } from "../../types.ts";
import { decodeText } from "../byte-reader.ts";
import { type ColumnStream, readChunks } from "../chunks.ts";
import type { Key, RootFile } from "../file.ts";
import { offsetsOf, PieceStream, SharedOffsets, type Take } from "../streams.ts";
import { type Description, readDescription } from "./description.ts";
import { listColumns, type NtupleColumn, type Representations } from "./fields.ts";
import { type Cluster, readClusters, readPages, unpackedBytes } from "./pages.ts";

/** One pass over some columns of an RNTuple. */
class Pass {
  readonly #file: RootFile;
  readonly #clusters: readonly Cluster[];
  readonly #lists = new SharedOffsets<number>();

  constructor(file: RootFile, clusters: readonly Cluster[]) {
    this.#file = file;
    this.#clusters = clusters;
  }

  stream({ spec: { name, type, shape }, values, lists, lengths = [] }: NtupleColumn): ColumnStream {
    const takeValues = type === "string" ? this.#strings(lengths, values) : this.#numbers(values, type);
    const takeOffsets = lists && this.#lists.of(lists[0].id, () => this.#lengths(lists));
    const take = async (rows: number): Promise<Column> => {
      const offsets = await takeOffsets?.(rows);
      const column = { values: await takeValues((offsets?.[rows] ?? rows) * sizeOf(shape)), shape };
      return offsets ? { ...column, offsets } : column;
    };
    return { name, bytes: unpackedBytes(this.#clusters, values), take };
  }

  #numbers(columns: Representations, type: NumericType): Take<Values> {
    const pages = new PieceStream(readPages(this.#file, this.#clusters, columns, type), {
      values: new arrayTypes[type](0),
      shape: [],
    });
    return async (count) => (await pages.take(count)).values;
  }

  #lengths(columns: Representations): Take<Int32Array> {
    return this.#numbers(columns, "int32") as Take<Int32Array>;
  }

  #strings(lengths: Representations, characters: Representations): Take<Values> {
    const [takeLengths, takeBytes] = [this.#lengths(lengths), this.#numbers(characters, "uint8")];
    return async (count) => {
      const offsets = offsetsOf(await takeLengths(count));
      const bytes = (await takeBytes(offsets[count])) as Uint8Array;
      return Array.from({ length: count }, (_, item) =>
        decodeText(bytes.subarray(offsets[item], offsets[item + 1])),
      );
    };
  }
}

async function* readColumns(
  file: RootFile,
  description: Description,
  columns: readonly NtupleColumn[],
  from = 0,
): AsyncGenerator<Chunk> {
  const stored = columns.flatMap(({ values, lists = [], lengths = [] }) => [...values, ...lists, ...lengths]);
  // A column that was added late counts its leading zeros from the start of the file.
  const canSkip = stored.every(({ firstElement }) => firstElement === 0);
  const { clusters, firstRow } = await readClusters(
    file,
    description,
    new Set(stored.map(({ id }) => id)),
    canSkip ? from : 0,
  ).catch((error) => {
    throw asDamage(file.name, error);
  });
  const pass = new Pass(file, clusters);
  // Streams know the bytes of the clusters that are left, and a chunk's length is judged by those of all rows.
  const scale = description.rows / Math.max(description.rows - firstRow, 1);
  yield* readChunks(
    file.name,
    description.rows,
    columns
      .map((column) => pass.stream(column))
      .map((stream) => ({ ...stream, bytes: stream.bytes * scale })),
    firstRow,
  );
}

export async function openNtuple(file: RootFile, key: Key): Promise<EventReader> {
  const description = await readDescription(file, key);
  const listed = listColumns(description);
  const uses = new Map<string, number>();
  const readable = listed.filter((column) => "spec" in column);
  for (const { spec } of readable) uses.set(spec.name, (uses.get(spec.name) ?? 0) + 1);
  const columns = new Map(
    readable.filter(({ spec }) => uses.get(spec.name) === 1).map((column) => [column.spec.name, column]),
  );
  const ambiguous = [...uses]
    .filter(([, count]) => count > 1)
    .map(([name, count]) => ({ name, what: `the name of ${count} fields` }));
  return {
    format: "ROOT RNTuple",
    rows: description.rows,
    columns: [...columns.values()].map(({ spec }) => spec),
    unreadable: [...listed.filter((column) => "what" in column), ...ambiguous],
    chunks: (names, wanted) =>
      readColumns(
        file,
        description,
        names.map((name) => columns.get(name) as NtupleColumn),
        wanted?.from,
      ),
  };
}
