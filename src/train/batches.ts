import { InputError } from "../tensor/errors.ts";
import { identityIndices } from "../tensor/layout.ts";
import type { Random } from "../tensor/random.ts";
import { describeShape, sizeOf } from "../tensor/shape.ts";
import { events as eventRows, type NetworkGraph, type Rows } from "./network-graph.ts";
import type { Batches, Examples, Numbers } from "./types.ts";

/** An array with `size` values in each row. Event `i` has the rows from `starts[i]` up to `starts[i + 1]`. */
type Column = Readonly<{
  name: string;
  values: Float32Array | Float64Array;
  size: number;
  starts: Int32Array | undefined;
}>;

/** Where each event's rows start, and where the last event's end. */
export function startsOf({ events, counts }: Examples, { name, count }: Rows): Int32Array {
  if (count !== undefined) return Int32Array.from({ length: events + 1 }, (_, event) => event * count);
  const own = counts?.[name];
  if (own?.length !== events) {
    const reason = own ? `it has ${own.length} entries for ${events} events` : "it is missing";
    throw new InputError(`counts.${name}`, reason, `Give the number of ${name} in each event.`);
  }
  const starts = new Int32Array(events + 1);
  for (let event = 0; event < events; event++) {
    if (!Number.isInteger(own[event]) || own[event] < 0)
      throw new InputError(
        `counts.${name}, event ${event}`,
        `${own[event]} is no count`,
        "Give a whole number from 0 up.",
      );
    starts[event + 1] = starts[event] + own[event];
  }
  return starts;
}

export function checkEventCount({ events }: Examples): void {
  if (!Number.isInteger(events) || events < 0)
    throw new InputError(
      "the data",
      `${events} is no number of events`,
      "Give { events, values }, with one flat array for each input and target.",
    );
}

/** The array of this name, which must hold `rows` rows of `shape`. */
export function arrayOf(
  { values }: Examples,
  name: string,
  kind: Rows,
  rows: number,
  shape: readonly number[],
): Numbers {
  const array = Object.hasOwn(values, name) ? values[name] : undefined;
  if (array?.length === rows * sizeOf(shape)) return array;
  const reason = array
    ? `${rows} ${kind.name} of shape ${describeShape(shape)} take ${rows * sizeOf(shape)} values, but ${array.length} were given`
    : `the data have no such array, only ${
        Object.keys(values)
          .map((key) => `"${key}"`)
          .join(", ") || "none"
      }`;
  throw new InputError(`"${name}"`, reason, "Give one flat array under that name, row after row.");
}

export function firstNonFinite(values: Float32Array | Float64Array): number {
  for (let at = 0; at < values.length; at++) if (values[at] - values[at] !== 0) return at;
  return -1;
}

/** Unlike a typed array's own conversion, this makes no 0 of null or of empty text. */
export function asFloats(values: Numbers): Float32Array | Float64Array {
  if (values instanceof Float32Array || values instanceof Float64Array) return values;
  if (ArrayBuffer.isView(values) && typeof values[0] === "number") return new Float64Array(values);
  return Float64Array.from(values, (value) =>
    ["number", "bigint", "boolean"].includes(typeof value) ? Number(value) : Number.NaN,
  );
}

export function notFinite(place: string, value: number): InputError {
  return new InputError(
    place,
    `the value is ${value}`,
    "Replace values that are not finite in float32, or cut the events that have them.",
  );
}

type Structure = Pick<NetworkGraph, "feeds" | "links">;

function columnsOf(data: Examples, net: Structure | undefined): Column[] {
  checkEventCount(data);
  if (data.counts && !net)
    throw new InputError(
      "the data",
      "they have counts, so not every array has a row for each event",
      "Give the network too, which knows the rows of each.",
    );
  return Object.entries(data.values).map(([name, given]) => {
    const rows =
      net?.feeds.find((feed) => feed.name === name)?.rows ??
      net?.links.find((link) => link.name === name)?.from ??
      eventRows;
    const starts = rows === eventRows ? undefined : startsOf(data, rows);
    const count = starts?.[data.events] ?? data.events;
    const size = given.length === 0 ? 0 : given.length / count;
    if (!Number.isInteger(size))
      throw new InputError(
        `"${name}"`,
        `its ${given.length} values cannot be shared among ${count} ${rows.name}`,
        "Give one flat array, row after row.",
      );
    const values = asFloats(given);
    const bad = firstNonFinite(values);
    if (bad >= 0)
      throw notFinite(`"${name}", row ${Math.floor(bad / size)}, element ${bad % size}`, given[bad]);
    return { name, values, size, starts };
  });
}

/** Copying words keeps one compiled loop for every type of array. */
function wordsOf({ buffer, byteOffset, byteLength }: Column["values"]): Int32Array {
  return new Int32Array(buffer, byteOffset, byteLength / 4);
}

function copyRows(target: Int32Array, source: Int32Array, size: number, rows: Int32Array): void {
  for (let at = 0, to = 0; at < rows.length; at++, to += size) {
    const from = rows[at] * size;
    // A view costs more than a short loop.
    if (size > 64) target.set(source.subarray(from, from + size), to);
    else for (let word = 0; word < size; word++) target[to + word] = source[from + word];
  }
}

function gather({ values, size, starts }: Column, chosen: Int32Array, spare: Numbers | undefined): Numbers {
  const rows = starts
    ? chosen.reduce((count, event) => count + starts[event + 1] - starts[event], 0)
    : chosen.length;
  const type = values instanceof Float32Array ? Float32Array : Float64Array;
  const result = spare instanceof type && spare.length === rows * size ? spare : new type(rows * size);
  if (!starts) {
    copyRows(wordsOf(result), wordsOf(values), (size * type.BYTES_PER_ELEMENT) / 4, chosen);
    return result;
  }
  let filled = 0;
  for (const event of chosen) {
    result.set(values.subarray(starts[event] * size, starts[event + 1] * size), filled);
    filled += (starts[event + 1] - starts[event]) * size;
  }
  return result;
}

function select(data: Examples, columns: readonly Column[], chosen: Int32Array, spare?: Examples): Examples {
  const counts = Object.entries(data.counts ?? {}).map(([name, all]) => [
    name,
    Int32Array.from(chosen, (event) => all[event]),
  ]);
  return {
    events: chosen.length,
    values: Object.fromEntries(
      columns.map((column) => [column.name, gather(column, chosen, spare?.values[column.name])]),
    ),
    ...(data.counts && { counts: Object.fromEntries(counts) }),
  };
}

/** A copy of these events, in this order. Data with `counts` need their network. */
export function selectEvents(data: Examples, chosen: Numbers, net?: Structure): Examples {
  const stray = Array.from(chosen).find(
    (event) => !Number.isInteger(event) || event < 0 || event >= data.events,
  );
  if (stray !== undefined)
    throw new InputError(
      "the data",
      `there is no event ${stray} among ${data.events}`,
      "Count events from 0.",
    );
  return select(data, columnsOf(data, net), Int32Array.from(chosen));
}

/**
 * Events in memory, shuffled anew for each epoch. Batches hold at most `batchSize` events and differ by at most one,
 * so that no last few upset a batch norm. Data with `counts` need their network.
 */
export function inBatches(
  data: Examples,
  batchSize: number,
  { shuffle = true, net }: Readonly<{ shuffle?: boolean; net?: Structure }> = {},
): Batches {
  if (!Number.isInteger(batchSize) || batchSize < 1)
    throw new InputError("the batch size", `${batchSize} is no size`, "Give a whole number from 1 up.");
  const columns = columnsOf(data, net);
  const length = Math.ceil(data.events / batchSize);
  const [least, larger] = [Math.floor(data.events / length), data.events % length];
  const startOf = (batch: number): number => batch * least + Math.min(batch, larger);
  const whole = { ...data, values: Object.fromEntries(columns.map(({ name, values }) => [name, values])) };
  function* read(random: Random): Iterable<Examples> {
    if (length === 1) {
      yield whole;
      return;
    }
    const order = shuffle ? random.shuffle(identityIndices(data.events)) : identityIndices(data.events);
    let last: Examples | undefined;
    for (let batch = 0; batch < length; batch++) {
      last = select(data, columns, order.subarray(startOf(batch), startOf(batch + 1)), last);
      yield last;
    }
  }
  return { length, read, content: [shuffle, columns] };
}
