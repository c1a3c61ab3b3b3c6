/** Runs a Program that tries each of a few things against each of a few others, on lists of any length. */

import type { Emulator } from "../../index.ts";
import { sizeOf } from "../../toolkit.ts";

/** `ports` has a number, or a few, for each of the input ports that describe the item. */
export type Slot<Item> = Readonly<{ item: Item; ports: readonly (number | readonly number[])[] }>;

/** Hears of a pair whose first output is set. `flags` has all the outputs. */
type Listener<Row, Column> = (row: Row, column: Column, flags: readonly number[]) => void;

type Step<Row, Column> = Readonly<{
  rows: readonly Slot<Row>[];
  columns: readonly Slot<Column>[];
  listener: Listener<Row, Column>;
}>;

const stepsPerBatch = 2048;

/** The Program's outputs are [row, column]. Slots that are left over hold zeros. */
export class Pairings<Row, Column> {
  readonly #emulator: Emulator;
  readonly #firstPorts: "rows" | "columns";
  readonly #steps: Step<Row, Column>[] = [];

  /** `firstPorts` says whose input ports come first. */
  constructor(emulator: Emulator, firstPorts: "rows" | "columns") {
    this.#emulator = emulator;
    this.#firstPorts = firstPorts;
  }

  /** The listener may not be called until `flush`. */
  add(rows: readonly Slot<Row>[], columns: readonly Slot<Column>[], listener: Listener<Row, Column>): void {
    const [height, width] = this.#emulator.outputs[0].shape;
    for (let row = 0; row < rows.length; row += height) {
      for (let column = 0; column < columns.length; column += width) {
        const step = {
          rows: rows.slice(row, row + height),
          columns: columns.slice(column, column + width),
          listener,
        };
        if (this.#steps.push(step) === stepsPerBatch) this.flush();
      }
    }
  }

  flush(): void {
    const steps = this.#steps.splice(0);
    if (steps.length === 0) return;
    const [height, width] = this.#emulator.outputs[0].shape;
    const { tensors } = this.#emulator.run({ events: steps.length, tensors: this.#inputsOf(steps) });
    for (let at = tensors[0].indexOf(1); at >= 0; at = tensors[0].indexOf(1, at + 1)) {
      const { rows, columns, listener } = steps[Math.floor(at / (height * width))];
      const flags = tensors.map((output) => output[at]);
      listener(rows[Math.floor(at / width) % height].item, columns[at % width].item, flags);
    }
  }

  close(): void {
    this.#emulator.close();
  }

  #inputsOf(steps: readonly Step<Row, Column>[]): Float64Array[] {
    const sizes = this.#emulator.inputs.map(({ shape }) => sizeOf(shape));
    const tensors = sizes.map((size) => new Float64Array(size * steps.length));
    const fill = (slots: readonly Slot<unknown>[], step: number, firstPort: number): void => {
      for (const [slot, { ports }] of slots.entries()) {
        ports.forEach((value, at) => {
          const [tensor, start] = [tensors[firstPort + at], step * sizes[firstPort + at]];
          if (typeof value === "number") tensor[start + slot] = value;
          else tensor.set(value, start + slot * value.length);
        });
      }
    };
    for (const [step, { rows, columns }] of steps.entries()) {
      const [first, second] = this.#firstPorts === "rows" ? [rows, columns] : [columns, rows];
      fill(first, step, 0);
      fill(second, step, first[0].ports.length);
    }
    return tensors;
  }
}
