import type { FileMetaData, RowGroup } from "hyparquet";
import { parquetMetadata } from "hyparquet/src/metadata.js";
import { InputError } from "../../tensor/errors.ts";
import type { Shape } from "../../tensor/shape.ts";
import { alignPieces } from "../columns.ts";
import { asDamage, damaged, quote } from "../errors.ts";
import type { ByteSource, Chunk, Column, ColumnSpec, OpenReader, UnreadableColumn, Zlib } from "../types.ts";
import { firstItemShape, flatPieces, listPieces, shapeChecker } from "./assemble.ts";
import { loadCodec } from "./codecs.ts";
import { countOuterItems, isOneRowLayout, outerItemsAsRows, withoutOuterList } from "./one-row.ts";
import { bitWidth, type Page, type PageBuffers, pageBuffers, readPages } from "./pages.ts";
import { maxLevelBits } from "./runs.ts";
import { findLeaves, type Leaf } from "./schema.ts";

type ParquetFile = Readonly<{
  source: ByteSource;
  zlib: Zlib;
  buffers: PageBuffers;
  groups: readonly RowGroup[];
  /** The leaves as they are stored, if their outermost list is read as the rows. */
  wrapped?: readonly Leaf[];
}>;

function readMetadata(source: ByteSource): FileMetaData {
  const tail = source.read(Math.max(source.size - 8, 0), Math.min(source.size, 8));
  const magic = new TextDecoder().decode(tail.subarray(4));
  if (magic === "PARE")
    throw new InputError(source.name, "the file is encrypted", "Write it without encryption.");
  if (magic !== "PAR1")
    throw new InputError(
      source.name,
      "this is not a Parquet file, or it is truncated",
      "Copy it again, or give it the extension of its real format.",
    );
  const length = new DataView(tail.buffer).getUint32(0, true) + 8;
  return parquetMetadata(source.read(source.size - length, length), { geoparquet: false });
}

async function openPages(
  { source, zlib, buffers, wrapped }: ParquetFile,
  group: RowGroup,
  leaf: Leaf,
): Promise<Iterable<Page>> {
  const place = `${source.name}, column ${quote(leaf.name)}`;
  const { meta_data: metadata, file_path: elsewhere } = group.columns[leaf.index];
  if (elsewhere || !metadata)
    throw new InputError(
      place,
      "its data is encrypted or in another file",
      "Name plain Parquet files that hold the data.",
    );
  const decompress = await loadCodec(place, metadata.codec, zlib);
  const stored = wrapped?.[leaf.index] ?? leaf;
  const pages = readPages({ place, source, zlib, leaf: stored, metadata, decompress, buffers });
  return wrapped ? outerItemsAsRows(pages) : pages;
}

function rowsOf({ groups }: Pick<ParquetFile, "groups">): number {
  return groups.reduce((rows, { num_rows }) => rows + Number(num_rows), 0);
}

/** Gives a file in MLPF's layout a row for each event. */
async function unwrap(file: ParquetFile, leaves: readonly Leaf[]): Promise<[ParquetFile, readonly Leaf[]]> {
  if (!isOneRowLayout(leaves, rowsOf(file))) return [file, leaves];
  const [[group], [first]] = [file.groups, leaves];
  const events = first.lengths[0] ?? countOuterItems(await openPages(file, group, first), first);
  const groups = events > 0 ? [{ ...group, num_rows: BigInt(events) }] : [];
  return [{ ...file, groups, wrapped: leaves }, leaves.map(withoutOuterList)];
}

/** Inner lists can be read if they all have one length, which is taken from the first unless the file notes it. */
async function findItemShape(file: ParquetFile, leaf: Leaf): Promise<Shape | undefined> {
  const noted = leaf.lengths.slice(1);
  if (noted.every((length) => length !== undefined)) return noted;
  for (const group of file.groups)
    for (const page of await openPages(file, group, leaf)) {
      const shape = firstItemShape(page, leaf);
      if (shape)
        return shape.every(Number.isInteger) && shapeChecker(leaf, shape)(page) === undefined
          ? shape
          : undefined;
    }
  return noted.map((length) => length ?? 1);
}

async function describeLeaf(file: ParquetFile, leaf: Leaf): Promise<ColumnSpec | UnreadableColumn> {
  const { name, type, lengths, element } = leaf;
  if (!type) return { name, what: `a column of type ${element.logical_type?.type ?? element.type}` };
  if (bitWidth(leaf.maxDefinition) > maxLevelBits)
    return { name, what: "a column nested over 15 levels deep" };
  const shape = await findItemShape(file, leaf);
  if (!shape) return { name, what: "a list of lists of different lengths" };
  const [outer] = lengths;
  return { name, type, shape: outer ? [outer, ...shape] : shape, ragged: lengths.length > 0 && !outer };
}

async function* readChunks(
  file: ParquetFile,
  wanted: readonly (readonly [Leaf, ColumnSpec])[],
  fromRow = 0,
): AsyncGenerator<Chunk> {
  const { name } = file.source;
  let done = 0;
  try {
    for (const group of file.groups) {
      if (done + Number(group.num_rows) <= fromRow) {
        done += Number(group.num_rows);
        continue;
      }
      const [firstRow, streams] = [done, [] as Iterable<Column>[]];
      for (const [leaf, spec] of wanted) {
        const pages = await openPages(file, group, leaf);
        const placeOf = (row: number): string =>
          `${name}, row ${firstRow + row} (counting from 0), column ${quote(leaf.name)}`;
        streams.push(
          leaf.lengths.length > 0 ? listPieces(pages, leaf, spec, placeOf) : flatPieces(pages, leaf, placeOf),
        );
      }
      for (const chunk of wanted.length > 0
        ? alignPieces(streams)
        : [{ rows: Number(group.num_rows), columns: [] }]) {
        yield { ...chunk, firstRow: done };
        done += chunk.rows;
      }
      if (done - firstRow !== Number(group.num_rows))
        throw damaged(name, `a row group of ${group.num_rows} rows gave ${done - firstRow}`);
    }
  } catch (error) {
    throw asDamage(name, error);
  }
}

export const openParquet: OpenReader = async (source, { zlib }) => {
  try {
    const metadata = readMetadata(source);
    const groups = metadata.row_groups.filter(({ num_rows }) => num_rows > 0n);
    // Some old writers leave the total at 0.
    if (metadata.num_rows > 0n && Number(metadata.num_rows) !== rowsOf({ groups }))
      throw damaged(source.name, `its row groups do not hold its ${metadata.num_rows} rows`);
    const [file, leaves] = await unwrap(
      { source, zlib, buffers: pageBuffers(), groups },
      findLeaves(metadata),
    );
    const [readable, unreadable] = [
      new Map<string, readonly [Leaf, ColumnSpec]>(),
      new Map<string, UnreadableColumn>(),
    ];
    for (const leaf of leaves) {
      const { name } = leaf;
      const isRepeated = readable.delete(name) || unreadable.has(name);
      const found = isRepeated
        ? { name, what: "a name that several columns have" }
        : await describeLeaf(file, leaf);
      if ("what" in found) unreadable.set(name, found);
      else readable.set(name, [leaf, found]);
    }
    return {
      format: file.wrapped ? "Parquet in MLPF's layout" : "Parquet",
      columns: [...readable.values()].map(([, spec]) => spec),
      unreadable: [...unreadable.values()],
      rows: rowsOf(file),
      chunks: (names, wanted) =>
        readChunks(
          file,
          names.map((name) => readable.get(name) as readonly [Leaf, ColumnSpec]),
          wanted?.from,
        ),
    };
  } catch (error) {
    throw asDamage(source.name, error);
  }
};
