/** A random choice of rows that does not depend on how they were split: those whose places hash to the lowest keys. */

import type { SampleBatch } from "../../host/events.ts";
import type { Batch, TensorSpec } from "../../tensor/batch.ts";
import { scrambled } from "../../tensor/random.ts";
import { sizeOf } from "../../tensor/shape.ts";

/** Rows in the order that they were read. */
export type KeyedRows = Batch & Readonly<{ keys: Int32Array }>;

const goldenStep = 0x9e3779b9;

/** A row's place is its sample, its file, its event in that file, and its number in that event. */
export function keyedRows(batch: SampleBatch, sample: number): KeyedRows {
  const { events, tensors, source } = batch;
  const keys = new Int32Array(events);
  const ofFile = scrambled(scrambled(sample + 1) + source.file);
  for (let row = 0, latest = -1, number = 0; row < events; row++) {
    const event = batch.eventOf(row) - source.first + source.firstInFile;
    number = event === latest ? number + 1 : 0;
    latest = event;
    const high = Math.imul(Math.floor(event / 2 ** 32), 0x10001);
    keys[row] = scrambled((scrambled(event) ^ ofFile) + Math.imul(number + high, goldenStep));
  }
  return { events, tensors, keys };
}

export class RowChooser {
  private readonly capacity: number;
  private readonly sizes: readonly number[];
  private readonly keys: Int32Array;
  private readonly tensors: Float64Array[];
  private count = 0;
  /** No key from this up can be chosen any more. */
  private bound = Infinity;

  constructor(specs: readonly TensorSpec[], capacity: number) {
    this.capacity = capacity;
    this.sizes = specs.map(({ shape }) => sizeOf(shape));
    // The spare room fills between one thinning and the next.
    this.keys = new Int32Array(Math.ceil(1.25 * capacity));
    this.tensors = this.sizes.map((size) => new Float64Array(this.keys.length * size));
  }

  /** Rows must come in the order of the files, since the earlier of two with one key is preferred. */
  add(rows: KeyedRows): void {
    for (let row = 0; row < rows.events; row++) {
      if (rows.keys[row] >= this.bound) continue;
      this.append(rows, row);
      if (this.count === this.keys.length) this.thin();
    }
  }

  get chosen(): KeyedRows {
    if (this.count > this.capacity) this.thin();
    const tensors = this.tensors.map((values, input) => values.subarray(0, this.count * this.sizes[input]));
    return { events: this.count, tensors, keys: this.keys.subarray(0, this.count) };
  }

  private append({ keys, tensors }: Pick<KeyedRows, "keys" | "tensors">, row: number): void {
    for (let input = 0; input < this.sizes.length; input++) {
      const [size, kept, given] = [this.sizes[input], this.tensors[input], tensors[input]];
      for (let at = 0; at < size; at++) kept[this.count * size + at] = Number(given[row * size + at]);
    }
    this.keys[this.count++] = keys[row];
  }

  private thin(): void {
    const { keys, tensors, count, capacity } = this;
    const sorted = keys.slice(0, count).sort();
    this.bound = sorted[capacity - 1];
    let tiesLeft = capacity - sorted.indexOf(this.bound);
    this.count = 0;
    for (let row = 0; row < count; row++)
      if (keys[row] < this.bound || (keys[row] === this.bound && tiesLeft-- > 0))
        this.append({ keys, tensors }, row);
  }
}
