import type { NumericArray } from "../../../tensor/batch.ts";
import { arrayTypes, convertValues } from "../../columns.ts";
import type { Column, NumericType } from "../../types.ts";
import { viewOf } from "../byte-reader.ts";
import type { RootFile } from "../file.ts";
import type { Description, StoredColumn } from "./description.ts";
import { type Encoding, encodingOf } from "./encodings.ts";
import { checksumBytes, Envelope, type Locator, unsupported, withoutChecksum } from "./envelopes.ts";
import type { Representations } from "./fields.ts";

type Page = Locator & Readonly<{ count: number; hasChecksum: boolean }>;

/** The pages of one cluster, by column. A column that is suppressed, not yet added or not wanted has none. */
export type Cluster = readonly (readonly Page[] | undefined)[];

const zerosAtOnce = 2 ** 16;

function readPage(list: Envelope): Page {
  const count = list.int32();
  return { count: Math.abs(count), hasChecksum: count < 0, ...list.locator() };
}

/** Leaves out the clusters that end before the row `from`. `firstRow` is where the rest start. */
export async function readClusters(
  file: RootFile,
  { pageLists }: Description,
  wanted: ReadonlySet<number>,
  from: number,
): Promise<Readonly<{ clusters: Cluster[]; firstRow: number }>> {
  const [groups, starts]: [Cluster[][], number[]] = [[], [0]];
  for (const link of pageLists) {
    const list = await Envelope.open(file, link);
    list.skip(checksumBytes);
    // A summary is the first row, and then the number of rows in seven bytes and flags in one.
    for (const summary of list.frames(() => viewOf(list.take(16)).getBigUint64(8, true))) {
      if ((summary >> 56n) & 1n) throw unsupported(file.name, "sharded clusters");
      starts.push(starts[starts.length - 1] + Number(BigInt.asUintN(56, summary)));
    }
    const pagesOf = (column: number): Page[] | undefined =>
      wanted.has(column) ? list.list(list.uint32(), () => readPage(list)) : undefined;
    groups.push(list.frame(() => list.list(list.uint32(), () => list.frames(pagesOf))));
  }
  const skipped = from > 0 ? starts.findLastIndex((start) => start <= from) : 0;
  return { clusters: groups.flat().slice(skipped), firstRow: starts[skipped] };
}

/** What the pages of a sequence take when unpacked. */
export function unpackedBytes(clusters: readonly Cluster[], columns: Representations): number {
  let bytes = 0;
  for (const { id, bits } of columns)
    for (const cluster of clusters) for (const { count } of cluster[id] ?? []) bytes += (count * bits) / 8;
  return bytes;
}

async function decodePage(
  file: RootFile,
  page: Page,
  column: StoredColumn,
  { decode }: Encoding,
): Promise<NumericArray> {
  const stored = file.read(page.position, page.storedBytes + (page.hasChecksum ? checksumBytes : 0));
  const packed = page.hasChecksum ? await withoutChecksum(stored, "a page") : stored;
  return decode(await file.unpack(packed, Math.ceil((page.count * column.bits) / 8)), page.count, column);
}

/** Turns ends into lengths in place, and gives the last end. */
function toLengths(ends: Int32Array, start: number): number {
  let previous = start;
  for (let i = 0; i < ends.length; i++) {
    const length = (ends[i] - previous) | 0;
    previous = ends[i];
    ends[i] = length;
  }
  return previous;
}

/** The values of a sequence, page by page. An index column gives the length of each list. */
export async function* readPages(
  file: RootFile,
  clusters: readonly Cluster[],
  columns: Representations,
  type: NumericType,
): AsyncGenerator<Column> {
  for (let zeros = columns[0].firstElement; zeros > 0; zeros -= zerosAtOnce) {
    yield { values: new arrayTypes[type](Math.min(zeros, zerosAtOnce)), shape: [] };
  }
  for (const cluster of clusters) {
    const column = columns.find(({ id }) => cluster[id]?.length) ?? columns[0];
    const encoding = encodingOf(column) as Encoding;
    let end = 0;
    for (const page of cluster[column.id] ?? []) {
      if (page.count === 0) continue;
      const values = await decodePage(file, page, column, encoding);
      if (encoding.isIndex) end = toLengths(values as Int32Array, end);
      yield { values: convertValues(values, type), shape: [] };
    }
  }
}
