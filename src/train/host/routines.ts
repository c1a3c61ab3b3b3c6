/** What the host works out about an event's rows between kernels. */

import { InputError } from "../../tensor/errors.ts";
import type { HostRoutine } from "../graph/routine.ts";
import type { Rows } from "../network-graph.ts";

export const positions: HostRoutine = {
  compute(_, [result]) {
    for (let row = 0; row < result.length; row++) result[row] = row;
  },
};

export function counts(rows: Rows): HostRoutine {
  return { compute: (_, [result], event) => result.fill(event.countOf(rows)) };
}

function areEqual(
  left: Float64Array,
  at: number,
  right: Float64Array,
  other: number,
  width: number,
): boolean {
  for (let column = 0; column < width; column++)
    if (left[at * width + column] !== right[other * width + column]) return false;
  return true;
}

/** Numbers the distinct keys, given their ranks. Each becomes one of `rows`. */
export function groups(rows: Rows, width: number): HostRoutine {
  return {
    creates: rows,
    compute([values, ranks], [result]) {
      const order = new Int32Array(ranks.length);
      for (let row = 0; row < ranks.length; row++) order[ranks[row]] = row;
      let found = 0;
      for (let at = 0; at < result.length; at++) {
        if (at === 0 || !areEqual(values, order[at], values, order[at - 1], width)) found++;
        result[order[at]] = found - 1;
      }
      return found;
    },
  };
}

export function bins(rows: Rows, binned: Rows, size: number): HostRoutine {
  return { creates: rows, compute: (_, __, event) => Math.ceil(event.countOf(binned) / size) };
}

/** The inverse of the ranks, filled up with -1. */
export function rowsInOrder(origin: string): HostRoutine {
  return {
    compute([given], [result], event) {
      result.fill(-1);
      for (let row = 0; row < given.length; row++) {
        if (given[row] >= given.length || result[given[row]] !== -1)
          throw new InputError(
            `${origin}, event ${event.number} of a batch`,
            `${given[row]} is no free rank among ${given.length} rows`,
            "Give each row its own rank, as rankOf does.",
          );
        result[given[row]] = row;
      }
    },
  };
}

const single = new Float32Array(1);
const singleBits = new Int32Array(single.buffer);

function hashOf(values: Float64Array, row: number, width: number): number {
  let hash = 0;
  for (let at = row * width; at < (row + 1) * width; at++) {
    // Adding 0 makes -0 into 0. The second term tells apart whole numbers that float32 cannot.
    single[0] = values[at] + 0;
    hash = Math.imul(hash ^ (singleBits[0] + (values[at] | 0)), 0x9e37_79b1);
    hash ^= hash >>> 15;
  }
  return hash;
}

/** For each wanted key, the first row that has it, or -1. */
export function matches(width: number): HostRoutine {
  return {
    compute([wanted, keys], [result]) {
      const count = keys.length / width;
      const table = new Int32Array(2 ** Math.ceil(Math.log2(4 * count + 1))).fill(-1);
      const mask = table.length - 1;
      const slotOf = (values: Float64Array, row: number): number => {
        let slot = hashOf(values, row, width) & mask;
        while (table[slot] >= 0 && !areEqual(values, row, keys, table[slot], width)) slot = (slot + 1) & mask;
        return slot;
      };
      for (let row = count - 1; row >= 0; row--)
        // A key that is not a number equals none, and many of them would crowd the table.
        if (areEqual(keys, row, keys, row, width)) table[slotOf(keys, row)] = row;
      for (let at = 0; at < result.length; at++) result[at] = table[slotOf(wanted, at)];
    },
  };
}

/** Counts an index from the thread's first row. Kernels trust it, so it is checked, and -1 becomes row 0. */
export function addresses(origin: string, rows: Rows): HostRoutine {
  return {
    isIndex: true,
    compute([given], [result], event) {
      const [start, count] = [event.startOf(rows), event.countOf(rows)];
      for (let at = 0; at < given.length; at++) {
        const index = given[at];
        if (index >= 0 && index < count && (index | 0) === index) result[at] = start + index;
        else if (index !== -1)
          throw new InputError(
            `${origin}, event ${event.number} of a batch`,
            `an index points to ${index}, and the event has ${count} ${rows.name}`,
            `Count ${rows.name} from 0 within each event, and give -1 for none.`,
          );
      }
    },
  };
}
