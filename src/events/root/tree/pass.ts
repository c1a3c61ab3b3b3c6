import { arrayTypes, convertValues } from "../../columns.ts";
import type { Column } from "../../types.ts";
import type { ColumnStream } from "../chunks.ts";
import type { RootFile } from "../file.ts";
import { offsetsOf, PieceStream, SharedOffsets, type Take } from "../streams.ts";
import { type Basket, type BasketPlace, basketAt, readBaskets } from "./baskets.ts";
import { decodeBasket, decodeItems, type EntryLayout } from "./entries.ts";
import type { NumberFormat } from "./numbers.ts";
import type { Branch, Leaf } from "./structure.ts";

export type TreeColumn = Readonly<{ branch: Branch; layout: EntryLayout }>;

const isCount = ({ branch, layout: { format, shape, ragged } }: TreeColumn): boolean =>
  branch.fLeaves.length === 1 &&
  format !== "string" &&
  format.type.includes("int") &&
  !ragged &&
  shape.length === 0;

/** One pass over some columns of a tree. */
export class TreePass {
  readonly #file: RootFile;
  readonly #from: number;
  readonly #counters: ReadonlyMap<Leaf | undefined, TreeColumn>;
  readonly #lists = new SharedOffsets<TreeColumn>();

  /** `columns` are all that the tree has. The pass starts at the entry `from`. */
  constructor(file: RootFile, columns: readonly TreeColumn[], from: number) {
    this.#from = from;
    this.#file = file;
    this.#counters = new Map(columns.filter(isCount).map((column) => [column.branch.fLeaves[0], column]));
  }

  stream(name: string, column: TreeColumn): ColumnStream {
    const { branch, layout } = column;
    const counter = this.#counters.get(branch.fLeaves[0]?.fLeafCount);
    if (!counter || !layout.ragged || layout.skip > 0 || layout.format === "string") {
      return { name, bytes: branch.fTotBytes, take: this.#entries(column, this.#from) };
    }
    const tableBytes = 4 * branch.fEntries;
    return {
      name,
      bytes: Math.max(branch.fTotBytes - tableBytes, branch.fTotBytes / 8),
      take: this.#counted(column, layout.format, counter),
    };
  }

  async *#decoded(
    branch: Branch,
    start: BasketPlace,
    decode: (basket: Basket) => Column,
  ): AsyncGenerator<Column> {
    for await (const basket of readBaskets(this.#file, branch, start)) yield decode(basket);
  }

  #entries({ branch, layout }: TreeColumn, from: number): Take<Column> {
    const start = basketAt(branch, from);
    const baskets = new PieceStream(
      this.#decoded(branch, start, (basket) => decodeBasket(basket, layout)),
      { values: [], shape: [] },
    );
    let skipped: Promise<void> | undefined;
    return async (rows) => {
      skipped ??= baskets.skip(from - start.entry);
      await skipped;
      return baskets.take(rows);
    };
  }

  #lengths(counter: TreeColumn, from: number): Take<Int32Array> {
    const take = this.#entries(counter, from);
    return async (rows) => convertValues((await take(rows)).values, "int32") as Int32Array;
  }

  /** Goes by the counter, as ROOT does. A basket's own table would cost a pass for each branch, and may be left out. */
  #counted(
    { branch, layout: { shape } }: TreeColumn,
    format: NumberFormat,
    counter: TreeColumn,
  ): Take<Column> {
    const takeOffsets = this.#lists.of(counter, () => this.#lengths(counter, this.#from));
    const start = basketAt(branch, this.#from);
    const items = new PieceStream(
      this.#decoded(branch, start, (basket) => decodeItems(basket, format, shape)),
      { values: new arrayTypes[format.type](0), shape },
    );
    let [rowsBefore, rowsLeft] = [this.#from - start.entry, branch.fEntries - this.#from];
    return async (rows) => {
      if (rowsBefore > 0)
        await items.skip(offsetsOf(await this.#lengths(counter, start.entry)(rowsBefore))[rowsBefore]);
      rowsBefore = 0;
      const offsets = await takeOffsets(rows);
      const { values } = await items.take(offsets[rows]);
      rowsLeft -= rows;
      if (rowsLeft === 0 && (await items.hasMore()))
        throw new RangeError(`it holds more values than ${counter.branch.fName} counts`);
      return { values, shape, offsets };
    };
  }
}
