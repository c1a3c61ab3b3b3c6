/** Events from files with MLPF's columns: tracks and clusters, hits, or CMS's elements. See docs/flow-data.md. */

import { type Column, InputError, type SampleBatch } from "../../index.ts";
import { elementTypes, signedCode } from "./classes.ts";
import { hitColumnNames, hitColumns, hitTypes, olderHitWidth, subdetectors } from "./hits/columns.ts";
import {
  clusterNames,
  cmsNames,
  collections,
  jetNames,
  originColumn,
  targetNames,
  trackNames,
} from "./mlpf-columns.ts";
import { particleColumns, particlesAt } from "./particle-lists.ts";
import type { FlowEvent, Jet, Particle, Target, Truth } from "./types.ts";

export type MlpfKind = keyof typeof collections;

const particleNumber = targetNames.indexOf("particle_number");
/** From the PDG code to the energy. */
const particleWidth = 7;

/** What a column's rows hold, and the widths that they may have. */
type RowLayout = Readonly<{ noun: string; names: readonly string[]; widths: readonly number[] }>;

const hitLayout = { noun: "hit", names: hitColumnNames, widths: [hitColumnNames.length, olderHitWidth] };
const elementLayouts: Readonly<Record<string, RowLayout>> = {
  track: {
    noun: "track",
    names: [...trackNames, "padding"],
    widths: [trackNames.length, clusterNames.length],
  },
  cluster: { noun: "cluster", names: clusterNames, widths: [clusterNames.length] },
  hit_tracker: hitLayout,
  hit_calo: hitLayout,
  cms: { noun: "element", names: cmsNames, widths: [cmsNames.length] },
};
/** The columns of a `FlowEvent`'s elements, before any derived ones. */
export const measuredWidths: Readonly<Record<MlpfKind, number>> = {
  tracks: clusterNames.length,
  hits: hitColumnNames.length,
  cms: cmsNames.length,
};
const particleLayout = { noun: "particle", names: targetNames, widths: [targetNames.length, particleNumber] };
const jetLayout = { noun: "jet", names: jetNames, widths: [jetNames.length] };

/** The rows that one event has in one column. */
class Matrix {
  readonly count: number;
  readonly width: number;
  readonly #values: ArrayLike<number>;
  readonly #start: number;
  readonly #layout: RowLayout;
  readonly #place: () => string;

  constructor({ values, shape, offsets }: Column, row: number, layout: RowLayout, place: () => string) {
    // Where all events have as many rows, a file may store an array in place of a list.
    const [count, ...item] = offsets ? [offsets[row + 1] - offsets[row], ...shape] : shape;
    this.count = count;
    this.width = item[0] ?? 0;
    this.#values = values as ArrayLike<number>;
    this.#start = (offsets ? offsets[row] : row * count) * this.width;
    this.#layout = layout;
    this.#place = place;
    // A list that is empty in every event has no width.
    if (count !== 0 && (item.length !== 1 || !layout.widths.includes(this.width) || Array.isArray(values)))
      this.refuse(
        `it does not hold a row of ${layout.widths.join(" or ")} numbers for each ${layout.noun}`,
        `Store these, in order: ${layout.names.slice(0, layout.widths[0]).join(", ")}.`,
      );
  }

  refuse(reason: string, remedy: string): never {
    throw new InputError(this.#place(), reason, remedy);
  }

  /** Networks take float32, so a larger number counts as infinite. */
  at(row: number, column: number): number {
    const value = Number(this.#values[this.#start + row * this.width + column]);
    if (Number.isFinite(Math.fround(value))) return value;
    const { noun, names } = this.#layout;
    return this.refuse(
      `feature "${names[column]}" of ${noun} ${row} is ${value}`,
      `Give it a finite float32 value, or leave the ${noun} out.`,
    );
  }

  particleAt(row: number): Particle | undefined {
    if (this.at(row, 0) === 0) return undefined;
    const [code, charge, pt, eta, sin, cos, energy] = Array.from({ length: particleWidth }, (_, column) =>
      this.at(row, column),
    );
    return { pid: signedCode(Math.abs(code), charge), charge, pt, eta, phi: Math.atan2(sin, cos), energy };
  }
}

/** One event of a batch, with its columns by name. */
class EventRow {
  readonly batch: SampleBatch;
  readonly row: number;
  readonly #names: readonly string[];

  constructor(batch: SampleBatch, row: number, names: readonly string[]) {
    [this.batch, this.row, this.#names] = [batch, row, names];
  }

  has(name: string): boolean {
    return this.#names.includes(name);
  }

  column(name: string): Column {
    return this.batch.kept[this.#names.indexOf(name)];
  }

  placeOf(name: string): string {
    return `${this.batch.placeOf(this.row)}, column "${name}"`;
  }

  matrix(name: string, layout: RowLayout): Matrix {
    return new Matrix(this.column(name), this.row, layout, () => this.placeOf(name));
  }

  /** Some writers wrap an event's one number in a list. */
  number(name: string): number | bigint | undefined {
    if (!this.has(name)) return undefined;
    const { values, offsets, shape } = this.column(name);
    const isSingle =
      shape.every((size) => size === 1) && (!offsets || offsets[this.row + 1] - offsets[this.row] === 1);
    const value = values[offsets?.[this.row] ?? this.row];
    if (isSingle && typeof value !== "string" && Number.isFinite(Number(value))) return value;
    throw new InputError(this.placeOf(name), "it is not one finite number", "Give each event one.");
  }
}

/** A collection's elements, and which of its rows are not padding. */
type Part = Readonly<{ name: string; matrix: Matrix; valid: readonly number[] }>;

function partOf(event: EventRow, name: string): Part {
  const matrix = event.matrix(`X_${name}`, elementLayouts[name]);
  const types = name === "cms" ? elementTypes.cms : elementTypes.clic;
  const valid: number[] = [];
  for (let row = 0; row < matrix.count; row++) {
    const type = matrix.at(row, hitColumns.type);
    if (types.includes(type)) valid.push(row);
    else if (type !== 0)
      matrix.refuse(`row ${row} has type ${type}`, `Give one of ${types.join(", ")}, or 0 to leave it out.`);
  }
  return { name, matrix, valid };
}

function elementsOf(parts: readonly Part[], kind: MlpfKind): Pick<FlowEvent, "count" | "elements" | "width"> {
  const width = measuredWidths[kind];
  const count = parts.reduce((sum, { valid }) => sum + valid.length, 0);
  const elements = new Float32Array(count * width);
  let start = 0;
  for (const { matrix, valid } of parts)
    for (const row of valid) {
      for (let column = 0; column < matrix.width; column++) elements[start + column] = matrix.at(row, column);
      // Older files give every hit the calorimeter's type.
      if (kind === "hits" && elements[start + hitColumns.subdetector] === subdetectors.tracker)
        elements[start + hitColumns.type] = hitTypes.tracker;
      start += width;
    }
  return { count, elements, width };
}

function targetsOf(event: EventRow, parts: readonly Part[]): Pick<Truth, "targets" | "owners"> {
  const [targets, numbers] = [[] as Target[], [] as number[]];
  for (const { name, matrix: elements, valid } of parts) {
    const matrix = event.matrix(`ytarget_${name}`, particleLayout);
    if (matrix.count !== elements.count)
      matrix.refuse(
        `it has ${matrix.count} rows, and X_${name} has ${elements.count}`,
        "Give each element one row.",
      );
    for (const row of valid) {
      const particle = matrix.particleAt(row);
      if (particle) targets.push({ ...particle, element: numbers.length });
      numbers.push(matrix.width > particleNumber ? matrix.at(row, particleNumber) : 0);
    }
  }
  const targetOf = new Map(targets.map(({ element }, target) => [numbers[element], target]));
  const owners = Int32Array.from(numbers.map((number) => (number > 0 ? (targetOf.get(number) ?? -1) : -1)));
  for (const [target, { element }] of targets.entries()) owners[element] = target;
  return { targets, owners };
}

function jetsOf(event: EventRow): Jet[] {
  const matrix = event.matrix("genjet", jetLayout);
  return Array.from({ length: matrix.count }, (_, row) => {
    const [pt, eta, phi, energy] = jetNames.map((_, column) => matrix.at(row, column));
    return { pt, eta, phi, energy };
  }).filter(({ pt }) => pt > 0);
}

function truthOf(event: EventRow, parts: readonly Part[]): Truth {
  const [missingPt, origin] = ["genmet", originColumn].map((name) =>
    event.has(name) ? Number(event.number(name)) : undefined,
  );
  const lists = particleColumns("particle");
  const place = (): string => event.batch.placeOf(event.row);
  return {
    ...targetsOf(event, parts),
    particles: event.has(lists[0])
      ? particlesAt(
          lists.map((name) => event.column(name)),
          event.row,
          "particle",
          place,
        )
      : undefined,
    jets: event.has("genjet") ? jetsOf(event) : undefined,
    missingPt,
    origin,
  };
}

/** MLPF's rule-based candidates hang on tracks and clusters, also in a file that has hits. */
function candidateColumns(kind: MlpfKind): string[] {
  return collections[kind === "hits" ? "tracks" : kind].map((name) => `ycand_${name}`);
}

function candidatesOf(event: EventRow, kind: MlpfKind): Particle[] {
  return candidateColumns(kind).flatMap((name) => {
    const matrix = event.matrix(name, particleLayout);
    return Array.from({ length: matrix.count }, (_, row) => matrix.particleAt(row) ?? []).flat();
  });
}

/** The columns to keep: those that are needed, and those of the others that the file `has`. */
export function mlpfColumns(kind: MlpfKind, withTruth: boolean, has: (name: string) => boolean): string[] {
  const prefixes = withTruth ? ["X", "ytarget"] : ["X"];
  const ofTruth = [
    candidateColumns(kind),
    particleColumns("particle"),
    ["genjet"],
    ["genmet"],
    [originColumn],
  ];
  return [
    ...prefixes.flatMap((prefix) => collections[kind].map((name) => `${prefix}_${name}`)),
    ...[["event"], ...(withTruth ? ofTruth : [])].filter((group) => group.some(has)).flat(),
  ];
}

/** `names` are those of the batch's kept columns. Hits have their measured columns only. */
export function mlpfEvent(
  batch: SampleBatch,
  row: number,
  names: readonly string[],
  kind: MlpfKind,
): FlowEvent {
  const event = new EventRow(batch, row, names);
  const parts = collections[kind].map((name) => partOf(event, name));
  return {
    id: event.number("event") ?? batch.eventOf(row),
    ...elementsOf(parts, kind),
    truth: event.has(`ytarget_${parts[0].name}`) ? truthOf(event, parts) : undefined,
    candidates: event.has(candidateColumns(kind)[0]) ? candidatesOf(event, kind) : undefined,
  };
}
