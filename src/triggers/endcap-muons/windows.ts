/**
 * The image of a sector and the windows that slide over it. Sixteen columns share a word, so that one operation of
 * the emulator serves them all. In firmware each bit is a wire as ever, and the words can take turns on one circuit.
 */

import type { ProgramBuilder, Signal } from "../../index.ts";
import { upTo } from "../../toolkit.ts";
import { anyOf, withLastAxis } from "./logic.ts";

const wordBits = 4;
export const wordColumns = 2 ** wordBits;
/** Two runs of a word's length cover a window. */
export const widestWindow = 2 * wordColumns;

/** At key column c it fires if its row has a mark from c + low to c + high. */
export type Window = Readonly<{ row: number; low: number; high: number }>;

export type Image = Readonly<{
  /** Of each stub, counted from the first key column. */
  columns: Signal;
  /** The stubs that can mark each row, and a flag for each that says whether it does. */
  rows: readonly Readonly<{ stubs: readonly number[]; isMarked: Signal }>[];
  /** How many words of key columns there are. */
  words: number;
}>;

/** A word of a row, counted from the word of the key columns. */
type Spot = Readonly<{ row: number; word: number }>;

const wordOf = (column: number): number => Math.floor(column / wordColumns);

/** Gives [rows, words]. */
function draw(builder: ProgramBuilder, image: Image, words: readonly number[]): Signal {
  const rows = image.rows.map(({ stubs, isMarked }) => {
    const columns = withLastAxis(image.columns.gather(stubs));
    const bit = columns.wrap(wordBits).lookup((place) => 2 ** place);
    const isInWord = columns.shiftRight(wordBits).equal(builder.constant(words));
    return anyOf(withLastAxis(isMarked).and(isInWord).select(bit, 0));
  });
  return builder.stack(rows);
}

function spotsUnder(windows: readonly Window[], rows: number): Spot[] {
  return upTo(rows).flatMap((row) => {
    const own = windows.filter((window) => window.row === row);
    const first = wordOf(Math.min(0, ...own.map(({ low }) => low)));
    const last = wordOf(Math.max(0, ...own.map(({ high }) => high)) + wordColumns - 1);
    return upTo(last - first + 1).map((step) => ({ row, word: first + step }));
  });
}

/** Each window is two overlapping runs whose length is a power of two. All windows of a row share those runs. */
function fire(
  builder: ProgramBuilder,
  near: Signal,
  spots: readonly Spot[],
  windows: readonly Window[],
): Signal {
  const levelOf = ({ low, high }: Window): number =>
    Math.min(wordBits, Math.floor(Math.log2(high - low + 1)));
  const following = upTo(spots.length).map((at) => (spots[at + 1]?.row === spots[at].row ? at + 1 : at));
  const joined = (words: Signal): Signal =>
    words.or(
      words
        .gather(following)
        .wrap(wordColumns - 1)
        .shiftLeft(wordColumns),
    );
  const runs = [joined(near)];
  for (let level = 0; level < Math.max(...windows.map(levelOf)); level++)
    runs.push(joined(runs[level].or(runs[level].shiftRight(2 ** level)).wrap(wordColumns)));

  const all = builder.concat(runs);
  const read = (startOf: (window: Window) => number): Signal => {
    const places = windows.map((window) => {
      const spot = spots.findIndex(({ row, word }) => row === window.row && word === wordOf(startOf(window)));
      return levelOf(window) * spots.length + spot;
    });
    return all.gather(places).shiftRight(windows.map((window) => startOf(window) & (wordColumns - 1)));
  };
  return read(({ low }) => low)
    .or(read((window) => window.high + 1 - 2 ** levelOf(window)))
    .wrap(wordColumns);
}

/** Calls `judge` on each word of key columns, with a word for each window. */
export function scanImage(
  builder: ProgramBuilder,
  image: Image,
  windows: readonly Window[],
  judge: (fired: Signal) => Signal,
): Signal {
  const keyOf = (window: Window): string => `${window.row} ${window.low} ${window.high}`;
  const distinct = new Map(windows.map((window) => [keyOf(window), window]));
  const placeOf = new Map([...distinct.keys()].map((key, at) => [key, at]));
  const spots = spotsUnder([...distinct.values()], image.rows.length);
  const [first, last] = [Math.min, Math.max].map((end) => end(...spots.map(({ word }) => word)));
  const words = upTo(image.words + last - first).map((at) => first + at);

  const drawn = builder.layer("image", () => draw(builder, image, words));
  const near = drawn
    .reshape([-1])
    .gather(
      upTo(image.words).flatMap((key) =>
        spots.map(({ row, word }) => row * words.length + key + word - first),
      ),
    )
    .reshape([image.words, spots.length]);
  return builder.layer("patterns", () =>
    builder.map([near], (slice) => {
      const fired = fire(builder, slice, spots, [...distinct.values()]);
      return judge(fired.gather(windows.map((window) => placeOf.get(keyOf(window)) as number)));
    }),
  );
}
