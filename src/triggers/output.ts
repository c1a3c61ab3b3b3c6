/** The event files that triggers write. */

import { setImmediate } from "node:timers/promises";
import { type Batch, createEventWriter, InputError, type Program } from "../index.ts";
import type { EventWriter, OutputSpec, WriterOptions } from "../toolkit.ts";
import type { RunRequest } from "./types.ts";

type Write = (batch: Parameters<EventWriter["write"]>[0]) => Promise<void>;

/** `columns` follow `event`. They hold 32-bit integers, but for the `reals` and the 64-bit `longs`. */
export type RowColumns = Readonly<{
  columns: readonly string[];
  reals?: readonly string[];
  longs?: readonly string[];
}>;

/** The file appears once `fill` has ended well, and otherwise not at all. */
export async function writeEvents(
  out: string,
  specs: readonly OutputSpec[],
  options: WriterOptions,
  fill: (write: Write) => Promise<void>,
): Promise<void> {
  const writer = await createEventWriter(out, specs, options);
  try {
    await fill(async (batch) => {
      if (batch.events > 0) writer.write(batch);
      // Reading and emulating are synchronous, so an interrupt gets its turn only here.
      await setImmediate();
    });
    writer.finish();
  } finally {
    writer.abort();
  }
}

/** Events as the firmware's ports take them, for `verify --data` and `emulate`. */
export function writeTestVectors(out: string, { inputs }: Program, events: Batch): Promise<void> {
  const specs = inputs.map(({ name, shape }) => ({ name, shape }));
  return writeEvents(out, specs, {}, (write) => write(events));
}

/** Each row starts with its event. Gives the number of rows. */
export async function writeRows(
  out: string,
  { columns, reals = [], longs = [] }: RowColumns,
  batches: Iterable<readonly ArrayLike<number>[]>,
  inputs: readonly string[] = [],
): Promise<number> {
  const specs = ["event", ...columns].map((name): OutputSpec => {
    const isLong = name === "event" || longs.includes(name);
    return { name, shape: [], type: reals.includes(name) ? "float64" : isLong ? "int64" : "int32" };
  });
  let written = 0;
  await writeEvents(out, specs, { inputs }, async (write) => {
    for (const rows of batches) {
      const tensors = specs.map(() => new Float64Array(rows.length));
      // Adding 0 turns -0 into 0.
      for (let at = 0; at < rows.length; at++)
        for (let column = 0; column < specs.length; column++) tensors[column][at] = rows[at][column] + 0;
      await write({ events: rows.length, tensors });
      written += rows.length;
    }
  });
  return written;
}

/** For a trigger whose output has other rows than its input. */
export function refuseKeep({ options }: RunRequest<unknown>, reason: string): void {
  if (options.keep?.length)
    throw new InputError("--keep", reason, 'Leave it out, and join the tables on "event".');
}
