/** Tables with one row for each stub or track, grouped by an event number. Rows may come in any order. */

import { InputError, type Paths } from "../../index.ts";
import { type RowLayout, type RowOptions, readEventRows } from "../event-rows.ts";

/** A column of whole numbers with both limits included, or of any finite number. */
export type Limits = Readonly<Record<string, readonly [least: number, most: number] | "real">>;
export type Row = readonly number[];

export type EventTable = Readonly<{
  eventCount: number;
  rowCount: number;
  warnings: readonly string[];
  /** In the order of their numbers. A row leaves out the event. */
  events(): Iterable<readonly [event: number, rows: Row[]]>;
}>;

function checkValue(name: string, limits: Limits[string], value: number, place: () => string): void {
  if (
    limits === "real"
      ? Number.isFinite(value)
      : Number.isInteger(value) && value >= limits[0] && value <= limits[1]
  )
    return;
  const remedy =
    limits === "real" ? "Give a finite number." : `Give a whole number from ${limits[0]} to ${limits[1]}.`;
  throw new InputError(place(), `a ${name} of ${value} is out of range`, remedy);
}

/** `options.columns` renames "event" and then the columns of `limits`, in order. `check` sees each row that is in range. */
export async function readTable(
  data: Paths,
  limits: Limits,
  options: RowOptions,
  check?: (row: Row, place: () => string) => void,
): Promise<EventTable> {
  const fields = Object.entries({ event: [0, Number.MAX_SAFE_INTEGER], ...limits } satisfies Limits);
  const names = fields.map(([name]) => name);
  const width = names.length - 1;
  const pack: RowLayout["pack"] = (columns, row, place, numbers) => {
    for (let at = 0; at < fields.length; at++)
      checkValue(fields[at][0], fields[at][1], columns[at][row], place);
    for (let at = 1; at < fields.length; at++) numbers.push(columns[at][row]);
    check?.(numbers.slice(-width), place);
  };
  const table = await readEventRows(data, { columns: names, task: "Reading stubs", pack }, options);
  return {
    ...table,
    *events() {
      for (const [event, numbers] of table.events()) {
        const rows: Row[] = [];
        for (let at = 0; at < numbers.length; at += width) rows.push(numbers.slice(at, at + width));
        yield [event, rows];
      }
    },
  };
}
