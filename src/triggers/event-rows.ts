/** Tables with one row for each hit or stub, grouped by an event number. Rows may come in any order. */

import { InputError, openSample, type Paths, type Sample } from "../index.ts";
import { recipeOf, repeatWarnings, type Shard, stretchOf } from "../toolkit.ts";
import type { SharedOptions } from "./types.ts";

export type RowLayout = Readonly<{
  /** The event's column comes first. `--columns` gives other names for these, in order. */
  columns: readonly string[];
  further?: readonly string[];
  task: string;
  /** Checks a row, and adds what is to be kept of it to its event's numbers. */
  pack(columns: readonly Float64Array[], row: number, place: () => string, numbers: number[]): void;
}>;

export type EventRows = Readonly<{
  eventCount: number;
  rowCount: number;
  warnings: readonly string[];
  /** In the order of their numbers. */
  events(): Iterable<readonly [event: number, numbers: readonly number[]]>;
}>;

export type RowOptions = SharedOptions & Readonly<{ shard?: Shard }>;

/** An event's rows may lie anywhere, so a shard takes a range of event numbers, and looks through all the rows. */
async function rangeOfEvents(sample: Sample, shard: Shard): Promise<readonly [least: number, end: number]> {
  const numbers: number[] = [];
  for await (const { events: rows, extra } of sample.batches())
    for (let row = 0; row < rows; row++) if (extra[0][row] !== numbers.at(-1)) numbers.push(extra[0][row]);
  const sorted = Float64Array.from(numbers).sort();
  const { from, to } = stretchOf(shard, sorted.length);
  return [sorted[from] ?? Infinity, sorted[to] ?? Infinity];
}

class EventStore {
  readonly events = new Map<number, Readonly<{ file: string; numbers: number[] }>>();
  rowCount = 0;
  readonly #layout: RowLayout;
  readonly #range: readonly number[];
  #latest = Number.NaN;
  #numbers: number[] | undefined;

  constructor(layout: RowLayout, range: readonly number[]) {
    [this.#layout, this.#range] = [layout, range];
  }

  async read(sample: Sample): Promise<void> {
    const unfinished = this.#latest;
    for await (const { events: rows, extra, placeOf } of sample.batches()) {
      let row = 0;
      const place = (): string => placeOf(row);
      for (; row < rows; row++) {
        if (extra[0][row] !== this.#latest) this.#turnTo(extra[0][row], sample.files[0], unfinished, place);
        if (!this.#numbers) continue;
        this.#layout.pack(extra, row, place, this.#numbers);
        this.rowCount++;
      }
    }
  }

  /** Files that each count their events from the same number must not have them merged. */
  #turnTo(event: number, file: string, unfinished: number, place: () => string): void {
    [this.#latest, this.#numbers] = [event, undefined];
    if (event < this.#range[0] || event >= this.#range[1]) return;
    const stored = this.events.get(event) ?? { file, numbers: [] };
    if (stored.file !== file && event !== unfinished) {
      const remedy =
        "Run the files one at a time, or join them into one if they hold parts of the same events.";
      throw new InputError(place(), `event ${event} is also in ${stored.file}`, remedy);
    }
    this.events.set(event, stored);
    this.#numbers = stored.numbers;
  }
}

export async function readEventRows(data: Paths, layout: RowLayout, options: RowOptions): Promise<EventRows> {
  const { shard, tree, onProgress } = options;
  const { columns = layout.columns, features } = await recipeOf(options);
  if (columns.length !== layout.columns.length)
    throw new InputError(
      "--columns",
      `${columns.length} are named`,
      `Name those for ${layout.columns.join(", ")}.`,
    );
  const request = { inputs: [], extra: [...columns, ...(layout.further ?? [])], tree, features };
  const { files, repeated } = await openSample(data, request);
  const isEmpty = shard !== undefined && shard.index >= shard.count;
  const range =
    shard && !isEmpty
      ? await rangeOfEvents(await openSample(data, { ...request, extra: columns.slice(0, 1) }), shard)
      : [-Infinity, Infinity];
  const store = new EventStore(layout, range);
  for (const [done, file] of isEmpty ? [] : files.entries()) {
    onProgress?.({ task: layout.task, share: done / files.length });
    await store.read(await openSample(file, request));
  }
  return {
    eventCount: store.events.size,
    rowCount: store.rowCount,
    warnings: repeatWarnings(repeated),
    *events() {
      for (const [event, { numbers }] of [...store.events].sort(([left], [right]) => left - right))
        yield [event, numbers];
    },
  };
}
