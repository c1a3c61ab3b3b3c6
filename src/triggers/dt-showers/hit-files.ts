/** Reads tables with one row for each hit. Rows may come in any order. */

import { InputError, type Paths } from "../../index.ts";
import { type RowLayout, type RowOptions, readEventRows } from "../event-rows.ts";
import { barrel, type Chamber, describeChamber, findChamber } from "./geometry.ts";
import type { Hit } from "./link.ts";

const hitColumns = ["event", "wheel", "sector", "station", "sl", "layer", "wire", "time"] as const;

/** `extra` has the further columns that were asked for. */
type TableHit = Hit & Readonly<{ extra: readonly number[] }>;
type HitEvent = Readonly<{ event: number; hits: TableHit[] }>;

export type HitTable = Readonly<{
  hitCount: number;
  eventCount: number;
  warnings: readonly string[];
  /** In the order of their numbers. */
  events(): Iterable<HitEvent>;
}>;

/** Past this, whole nanoseconds are no longer exact when counted in places on a link. */
const latestTimeNs = 2 ** 48;
const noExtra: readonly number[] = [];

export function checkCell(
  chamber: Chamber,
  sl: number,
  layer: number,
  wire: number,
  place: () => string,
): void {
  const found = chamber.layers[sl - 1]?.[layer - 1];
  if (found && Number.isInteger(wire) && wire >= found.firstWire && wire <= found.lastWire) return;
  const [missing, remedy] = found
    ? [
        `wire ${wire} in superlayer ${sl}, layer ${layer}`,
        `That layer has wires ${found.firstWire} to ${found.lastWire}.`,
      ]
    : [
        `superlayer ${sl}, layer ${layer}`,
        "Superlayers are 1 to 3, with no 2 in station 4, and layers are 1 to 4.",
      ];
  throw new InputError(place(), `${describeChamber(chamber)} has no ${missing}`, remedy);
}

export function checkTime(time: number, place: () => string): void {
  if (!(Math.abs(time) <= latestTimeNs))
    throw new InputError(
      place(),
      `a time of ${time} is out of range`,
      "Give ns from the start of the event.",
    );
}

/** A hit's cell as one number, since an object for each of millions of hits would fill the memory. */
function checkedCell(columns: readonly Float64Array[], row: number, place: () => string): number {
  const [event, wheel, sector, station, sl, layer, wire, time] = columns;
  if (!Number.isSafeInteger(event[row]))
    throw new InputError(place(), `${event[row]} is not an event number`, "Give a whole number below 2^53.");
  const chamber = findChamber(wheel[row], sector[row], station[row]);
  if (!chamber) {
    const name = describeChamber({ wheel: wheel[row], sector: sector[row], station: station[row] });
    const remedy =
      "Wheels are -2 to 2, stations 1 to 4, and sectors 1 to 12, with 13 and 14 in station 4 only.";
    throw new InputError(place(), `there is no chamber at ${name}`, remedy);
  }
  checkCell(chamber, sl[row], layer[row], wire[row], place);
  checkTime(time[row], place);
  return (chamber.index << 11) | (sl[row] << 9) | ((layer[row] - 1) << 7) | wire[row];
}

function unpack(numbers: readonly number[], width: number): TableHit[] {
  const hits: TableHit[] = [];
  for (let at = 0; at < numbers.length; at += width) {
    const cell = numbers[at];
    hits.push({
      chamber: barrel.chambers[cell >> 11],
      sl: (cell >> 9) & 3,
      layer: ((cell >> 7) & 3) + 1,
      wire: cell & 127,
      time: numbers[at + 1],
      extra: width > 2 ? numbers.slice(at + 2, at + width) : noExtra,
    });
  }
  return hits;
}

const pack: RowLayout["pack"] = (columns, row, place, numbers) => {
  numbers.push(checkedCell(columns, row, place));
  for (let column = hitColumns.length - 1; column < columns.length; column++)
    numbers.push(columns[column][row]);
};

/** `options.columns` gives other names for `hitColumns`, in that order. */
export async function readHits(
  data: Paths,
  options: RowOptions = {},
  further: readonly string[] = [],
): Promise<HitTable> {
  const table = await readEventRows(
    data,
    { columns: hitColumns, further, task: "Reading hits", pack },
    options,
  );
  return {
    hitCount: table.rowCount,
    eventCount: table.eventCount,
    warnings: table.warnings,
    *events() {
      for (const [event, numbers] of table.events())
        yield { event, hits: unpack(numbers, 2 + further.length) };
    },
  };
}
