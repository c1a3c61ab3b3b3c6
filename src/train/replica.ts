import type { FloatArray } from "../execute/types.ts";
import { InputError } from "../tensor/errors.ts";
import { type Shape, sizeOf } from "../tensor/shape.ts";
import { arrayOf, asFloats, checkEventCount, firstNonFinite, notFinite, startsOf } from "./batches.ts";
import type { HostEvent, HostRoutine } from "./graph/routine.ts";
import { longAxes, rowsIn } from "./graph/tensor.ts";
import { readStrided, type Strided } from "./host/strided.ts";
import { rowFields } from "./kernels/emit.ts";
import type { Plan } from "./kernels/lower.ts";
import type { Place } from "./kernels/ports.ts";
import type { Argument, Call } from "./kernels/steps.ts";
import { events, type Feed, type Link, type NetworkGraph, type Rows } from "./network-graph.ts";
import type { Examples, Numbers } from "./types.ts";

/** A batch, with where each event's rows start. */
export class Shipment {
  readonly examples: Examples;
  readonly #starts: ReadonlyMap<Rows, Int32Array>;

  constructor(net: NetworkGraph, examples: Examples) {
    checkEventCount(examples);
    this.examples = examples;
    this.#starts = new Map(
      kindsOfRows(net)
        .filter((rows) => rows !== events && !rows.derived)
        .map((rows) => [rows, startsOf(examples, rows)]),
    );
  }

  /** The rows that come before an event. By default, all of them. */
  before(rows: Rows, event = this.examples.events): number {
    return this.#starts.get(rows)?.[event] ?? event;
  }

  /** Past 2^24, float32 would confuse neighbouring rows in an index. */
  refuseLongEvents(): void {
    for (const [{ name }, starts] of this.#starts) {
      const event = starts.findIndex((start, at) => starts[at + 1] - start > 2 ** 24);
      if (event >= 0)
        throw new InputError(
          `event ${event} of a batch`,
          `it has more ${name} than the ${2 ** 24} that an index can tell apart`,
          "Split the event into regions.",
        );
    }
  }

  /** Names the first value of this feed that is not finite in float32, if there is one. */
  refuseNonFinite({ name, shape }: Feed): void {
    const given = this.examples.values[name];
    const [bad, size] = [
      firstNonFinite(given instanceof Float32Array ? given : new Float32Array(asFloats(given))),
      sizeOf(shape),
    ];
    if (bad >= 0)
      throw notFinite(
        `"${name}", row ${Math.floor(bad / size)} of a batch, element ${bad % size}`,
        given[bad],
      );
  }
}

/** Derived rows come after those that they are made from. */
export function kindsOfRows({ links }: NetworkGraph): Rows[] {
  return [events, ...links.filter(({ to }) => to === events).map(({ from }) => from)];
}

/** The memory for one piece of a batch. */
export class Replica {
  readonly floats: FloatArray;
  readonly #integers: Int32Array;
  readonly #plan: Plan;
  /** Each event's first row, counted from the piece's first, and the end. Kernels read these too. */
  readonly #starts = new Map<Rows, Int32Array>();

  constructor(plan: Plan, floats: FloatArray) {
    this.#plan = plan;
    this.floats = floats;
    this.#integers = new Int32Array(floats.buffer);
  }

  indexOf(address: number): number {
    return address / this.floats.BYTES_PER_ELEMENT;
  }

  numberAt(address: number): number {
    return this.floats[this.indexOf(address)];
  }

  /** Takes the events from `first` up to `end`. */
  load(shipment: Shipment, first: number, end: number, noiseKey: number): void {
    this.#integers[this.#plan.noiseKey / 4] = noiseKey;
    for (const [rows, address] of this.#plan.starts) {
      const starts = this.#integers.subarray(address / 4, address / 4 + end - first + 1);
      this.#starts.set(rows, starts);
      this.#integers[this.#fieldOf(rows, "starts")] = address;
      if (rows.derived) continue;
      const before = shipment.before(rows, first);
      for (let event = first; event <= end; event++)
        starts[event - first] = shipment.before(rows, event) - before;
      this.#setCount(rows, before);
    }
    for (const [source, { address }] of this.#plan.sources) {
      if ("from" in source) this.#loadLink(source, address, shipment, first, end);
      else this.#loadFeed(source, address, shipment, first, end);
    }
  }

  /** Runs a host step on each of its events. `previous` is the replica with the events before them. */
  call({ routine, operands, results }: Call<HostRoutine>, previous: Replica | undefined): void {
    const [inputs, outputs] = [operands, results].map((list) =>
      list.map((argument) => new Float64Array(sizeOf(this.#strided(argument).lengths))),
    );
    for (const [at, operand] of operands.entries())
      readStrided(this.#memoryOf(operand), this.#strided(operand), inputs[at]);
    const made = routine.creates && this.#startsOf(routine.creates);
    for (let event = 0; event < this.#countOf(events); event++) {
      const count = routine.compute(
        inputs.map((array, at) => this.#partOf(array, operands[at], event)),
        outputs.map((array, at) => this.#partOf(array, results[at], event)),
        this.#describe(event),
      );
      if (made) made[event + 1] = made[event] + (count as number);
    }
    for (const [at, result] of results.entries())
      this.#memoryOf(result).set(outputs[at], this.#strided(result).start);
    if (routine.creates) this.#setCount(routine.creates, previous ? previous.#endOf(routine.creates) : 0);
  }

  /** The tensor without its padding, with as many rows as were loaded. */
  read({ address, width, pitch, shape }: Place, arena = 0): FloatArray {
    const lengths = shape.map((length) => (typeof length === "number" ? length : this.#countOf(length)));
    const [start, size] = [this.indexOf(arena + address), sizeOf(lengths)];
    if (longAxes(shape).length < 2 || width === pitch) return this.floats.slice(start, start + size);
    const result = this.floats.slice(start, start + size);
    for (let line = 1; line * width < size; line++)
      result.set(this.floats.subarray(start + line * pitch, start + line * pitch + width), line * width);
    return result;
  }

  write({ address, width, pitch }: Place, arena: number, values: Numbers): void {
    const start = this.indexOf(arena + address);
    for (let from = 0, line = start; from < values.length; line += pitch)
      for (let column = 0; column < width; column++) this.floats[line + column] = values[from++];
  }

  #fieldOf(rows: Rows, name: keyof typeof rowFields): number {
    return (this.#plan.rows.get(rows) as number) / 4 + rowFields[name];
  }

  #startsOf(rows: Rows): Int32Array {
    return this.#starts.get(rows) as Int32Array;
  }

  #countOf(rows: Rows): number {
    return this.#integers[this.#fieldOf(rows, "count")];
  }

  /** The rows of this piece and of all before it. */
  #endOf(rows: Rows): number {
    return this.#integers[this.#fieldOf(rows, "before")] + this.#countOf(rows);
  }

  #setCount(rows: Rows, before: number): void {
    this.#integers[this.#fieldOf(rows, "count")] = this.#startsOf(rows).at(-1) as number;
    this.#integers[this.#fieldOf(rows, "before")] = before;
  }

  #describe(event: number): HostEvent {
    return {
      number: this.#endOf(events) - this.#countOf(events) + event,
      countOf: (rows) => this.#startsOf(rows)[event + 1] - this.#startsOf(rows)[event],
      startOf: (rows) => this.#startsOf(rows)[event],
    };
  }

  #memoryOf({ access }: Argument): FloatArray | Int32Array {
    return access.isIndex ? this.#integers : this.floats;
  }

  #strided(argument: Argument): Strided {
    const { storage, offset, strides } = argument.access;
    return {
      start: storage.address / this.#memoryOf(argument).BYTES_PER_ELEMENT + offset,
      lengths: argument.shape.map((length) => (typeof length === "number" ? length : this.#countOf(length))),
      strides,
    };
  }

  #partOf(whole: Float64Array, { shape }: Argument, event: number): Float64Array {
    const rows = rowsIn(shape);
    if (!rows) return whole;
    const [starts, size] = [this.#startsOf(rows), sizeOf(shape.slice(1) as Shape)];
    return whole.subarray(starts[event] * size, starts[event + 1] * size);
  }

  #loadFeed(
    { name, shape, rows, classes }: Feed,
    address: number,
    shipment: Shipment,
    first: number,
    end: number,
  ): void {
    const given = arrayOf(shipment.examples, name, rows, shipment.before(rows), shape);
    const size = sizeOf(shape);
    const [start, stop] = [shipment.before(rows, first) * size, shipment.before(rows, end) * size];
    const own = this.floats.subarray(this.indexOf(address), this.indexOf(address) + stop - start);
    own.set(asFloats(given).subarray(start, stop));
    for (let at = 0; classes !== undefined && at < own.length; at++) {
      if (own[at] >= 0 && own[at] < classes && Number.isInteger(own[at])) continue;
      throw new InputError(
        `"${name}", row ${Math.floor((start + at) / size)} of a batch`,
        `${own[at]} is none of the ${classes} classes`,
        `Number the classes from 0 to ${classes - 1}.`,
      );
    }
  }

  /** Kernels trust these indices, so each is checked. */
  #loadLink({ name, from, to }: Link, address: number, shipment: Shipment, first: number, end: number): void {
    const array =
      to === events ? undefined : arrayOf(shipment.examples, name, from, shipment.before(from), []);
    const given = array instanceof Int32Array ? array : array && asFloats(array);
    const integers = this.#integers;
    const shift = address / 4 - shipment.before(from, first);
    for (let event = first; event < end; event++) {
      const base = shipment.before(to, event) - shipment.before(to, first);
      const count = shipment.before(to, event + 1) - shipment.before(to, event);
      for (
        let row = shipment.before(from, event), stop = shipment.before(from, event + 1);
        row < stop;
        row++
      ) {
        const index = given ? given[row] : 0;
        if (index >= 0 && index < count && (index | 0) === index) {
          integers[shift + row] = base + index;
          continue;
        }
        const reason = `it points to ${index}, and the event has ${count} ${to.name}`;
        throw new InputError(
          `link "${name}", event ${event} of a batch`,
          reason,
          `Count ${to.name} from 0 within each event.`,
        );
      }
    }
  }
}
