import { ByteReader, viewOf } from "../byte-reader.ts";
import { type Key, type RootFile, readKey } from "../file.ts";
import type { Branch } from "./structure.ts";

/** Some entries of one branch. `table` tells where they start, if they vary in size, and is decoded only on demand. */
export type Basket = Readonly<{ header: BasketHeader; data: Uint8Array; table: Uint8Array | undefined }>;

/** `storesSizes` is ROOT's kGenerateOffsetMap feature: a table holds sizes, and a counted array has none. */
type BasketHeader = Readonly<{
  key: Key;
  entries: number;
  dataBytes: number;
  storesSizes: boolean;
  flag: number;
}>;

function readHeader(reader: ByteReader): BasketHeader {
  const key = readKey(reader);
  const [_version, _capacity, entryBytes] = [reader.uint16(), reader.int32(), reader.int32()];
  const features = entryBytes < 0 ? reader.uint8() : 0;
  const [entries, last, flag] = [reader.int32(), reader.int32(), reader.uint8()];
  if (key.className !== "TBasket" || features > 1 || entries < 0)
    throw new Error("a basket's header is not valid");
  return { key, entries, dataBytes: last - key.headerBytes, storesSizes: features === 1, flag };
}

const readTable = (reader: ByteReader): Uint8Array => reader.take(4 * reader.int32());

/** Entry e is the bytes from starts[e] up to starts[e + 1]. */
export function startsOf({ header: { key, entries, dataBytes, storesSizes }, table }: Basket): Int32Array {
  if (!table || table.length < 4 * entries) throw new RangeError("a basket does not list its entries");
  const [view, starts, origin] = [viewOf(table), new Int32Array(entries + 1), key.headerBytes];
  let previous = 0;
  for (let entry = 0; entry < entries; entry++) {
    const start = view.getInt32(4 * entry) + (storesSizes ? previous : -origin);
    if (start < previous || start > dataBytes) throw new RangeError("an entry lies outside its basket");
    starts[entry] = start;
    previous = start;
  }
  starts[entries] = dataBytes;
  return starts;
}

/** A basket that was not yet full when the tree was saved is stored inside the tree's own record. */
export function readEmbeddedBasket(reader: ByteReader): Basket | undefined {
  const header = readHeader(reader);
  // The flag's last digit is 1 with a table of starts. It adds 10 for data, 40 for a second table, and 80 to drop the first.
  const [hasNoTable, flag] = [header.flag >= 80, header.flag % 80];
  if (header.entries === 0 || (flag !== 1 && flag <= 10)) return undefined;
  const table = hasNoTable || flag % 10 === 2 ? undefined : readTable(reader);
  if (table && flag > 40) readTable(reader);
  reader.skip(header.key.headerBytes);
  return { header: { ...header, storesSizes: false }, data: reader.take(header.dataBytes), table };
}

async function readStoredBasket(file: RootFile, position: number, length: number): Promise<Basket> {
  const record = file.read(position, length);
  const header = readHeader(new ByteReader(record));
  const { headerBytes, unpackedBytes } = header.key;
  const content = new ByteReader(await file.unpack(record.subarray(headerBytes), unpackedBytes));
  const data = content.take(header.dataBytes);
  return { header, data, table: data.length < unpackedBytes ? readTable(content) : undefined };
}

/** A basket's number, and its first entry. */
export type BasketPlace = Readonly<{ index: number; entry: number }>;

/** The last stored basket that starts at or before an entry. */
export function basketAt({ fBasketEntry, fWriteBasket }: Branch, entry: number): BasketPlace {
  const index = entry > 0 ? fBasketEntry.slice(0, fWriteBasket).findLastIndex((first) => first <= entry) : 0;
  return index > 0 ? { index, entry: fBasketEntry[index] } : { index: 0, entry: 0 };
}

/** The table of first entries matters only where baskets are skipped, and is then checked against the first one read. */
function checkPlace(
  { fBasketEntry, fEntries }: Branch,
  { index, entry }: BasketPlace,
  { header }: Basket,
): void {
  if (index > 0 && ![fBasketEntry[index + 1], fEntries].includes(entry + header.entries))
    throw new Error(`basket ${index} does not hold the entries that its branch lists for it`);
}

export async function* readBaskets(
  file: RootFile,
  branch: Branch,
  start: BasketPlace,
): AsyncGenerator<Basket> {
  for (let index = start.index; index <= branch.fWriteBasket; index++) {
    const isStored = index < branch.fWriteBasket && branch.fBasketSeek[index] !== 0;
    const basket = isStored
      ? await readStoredBasket(file, branch.fBasketSeek[index], branch.fBasketBytes[index])
      : branch.fBaskets[index]?.basket;
    if (basket && index === start.index) checkPlace(branch, start, basket);
    if (basket) yield basket;
    else if (index < branch.fWriteBasket) throw new Error(`basket ${index} is missing`);
  }
}
