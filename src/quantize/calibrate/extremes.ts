import type { Batch, TensorSpec } from "../../tensor/batch.ts";
import { sizeOf } from "../../tensor/shape.ts";

/** An input with more elements than this has them watched in runs of neighbours. */
const mostWatched = 128;

/** One event's values, for each input. */
type Event = readonly Float64Array[];

/** `least` and `greatest` have one entry for each run of `width` elements. */
type Watch = Readonly<{ width: number; least: Float64Array; greatest: Float64Array; holders: Event[] }>;

/** The events of a stream in which some feature is at its least or its greatest. A random draw would lose them. */
export class Extremes {
  readonly #sizes: readonly number[];
  readonly #watches: readonly Watch[];

  constructor(inputs: readonly TensorSpec[]) {
    this.#sizes = inputs.map(({ shape }) => sizeOf(shape));
    this.#watches = this.#sizes.map((size) => {
      const width = Math.ceil(size / mostWatched);
      const ends = (start: number): Float64Array => new Float64Array(Math.ceil(size / width)).fill(start);
      return { width, least: ends(Infinity), greatest: ends(-Infinity), holders: [] };
    });
  }

  add({ events, tensors }: Batch): void {
    const copyOf = (event: number): Event =>
      this.#sizes.map((size, input) =>
        Float64Array.from(
          tensors[input].subarray(event * size, (event + 1) * size) as ArrayLike<number>,
          Number,
        ),
      );
    for (let event = 0; event < events; event++) {
      let copy: Event | undefined;
      for (let input = 0; input < tensors.length; input++) {
        const [size, values] = [this.#sizes[input], tensors[input]];
        const { width, least, greatest, holders } = this.#watches[input];
        for (let element = 0; element < size; element++) {
          const value = Number(values[event * size + element]);
          const run = (element / width) | 0;
          if (value >= least[run] && value <= greatest[run]) continue;
          copy ??= copyOf(event);
          if (value < least[run]) [least[run], holders[2 * run]] = [value, copy];
          if (value > greatest[run]) [greatest[run], holders[2 * run + 1]] = [value, copy];
        }
      }
    }
  }

  get batch(): Batch {
    const events = [...new Set(this.#watches.flatMap(({ holders }) => holders))];
    const tensors = this.#sizes.map((size, input) => {
      const values = new Float64Array(events.length * size);
      for (const [at, event] of events.entries()) values.set(event[input], at * size);
      return values;
    });
    return { events: events.length, tensors };
  }
}
