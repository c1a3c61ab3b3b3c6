/** Files with one row for each event, and lists of `element_`, `particle_` and `candidate_` values. */

import { type Column, type EventOptions, InputError, inspect, openSample, type Paths } from "../../index.ts";
import { listSampleFiles, recipeOf } from "../../toolkit.ts";
import type { RunRequest } from "../types.ts";
import type { Config } from "./config.ts";
import { delphesFeatureNames, delphesFeatures, delphesTypes, type Measurement } from "./delphes-features.ts";
import { delphesTruth } from "./delphes-targets.ts";
import { particleColumns, particlesAt } from "./particle-lists.ts";
import type { FlowEvent, Particle, Target, Truth } from "./types.ts";

export type DelphesOptions = EventOptions &
  Pick<RunRequest<unknown>["options"], "shard"> &
  Readonly<{ withTruth: boolean }>;
export type FlowBatch = Readonly<{ events: FlowEvent[]; progress: number }>;

const measuredNames = ["type", "pt", "eta", "phi", "energy", "charge", "eta_calo", "phi_calo"].map(
  (name) => `element_${name}`,
);
/** They repeat a tower's energy, so no feature needs them. Where a file has them, they must still be sound. */
const depositNames = ["element_ecal", "element_hcal"];
const [makerName, carrierName] = ["element_particle", "particle_element"];
const truthNames = [makerName, carrierName, ...particleColumns("particle")];
const candidateNames = particleColumns("candidate");

const eventsPerBatch = 128;
const mostElements = 100_000;

type Range = Readonly<{ least: number; most: number; remedy: string }>;

/** Beyond these, float32 overflows on the way to a particle, or the value is in other units or stands for none. */
const energies: Range = { least: 0, most: 1e7, remedy: "Give GeV, from 0 to 10 million." };
const etas: Range = { least: -20, most: 20, remedy: "Give an eta within ±20." };
const phis: Range = { least: -4 * Math.PI, most: 4 * Math.PI, remedy: "Give radians, within ±4π." };

/** One event's lists. */
class Lists {
  readonly #columns: ReadonlyMap<string, Column>;
  readonly #row: number;
  readonly #place: () => string;

  constructor(columns: ReadonlyMap<string, Column>, row: number, place: () => string) {
    [this.#columns, this.#row, this.#place] = [columns, row, place];
  }

  refuse(name: string, reason: string, remedy: string): never {
    throw new InputError(`${this.#place()}, column "${name}"`, reason, remedy);
  }

  /** Lists that must be equally long and finite. */
  parallel(names: readonly string[]): number[][] {
    const lists = names.map((name) => this.#list(name));
    const odd = lists.findIndex(({ length }) => length !== lists[0].length);
    if (odd >= 0)
      this.refuse(
        names[odd],
        `it has ${lists[odd].length} entries, and "${names[0]}" has ${lists[0].length}`,
        "Give lists of one length.",
      );
    return lists;
  }

  require(
    name: string,
    list: readonly number[],
    isAllowed: (value: number, at: number) => boolean,
    remedy: string,
  ): void {
    const bad = list.findIndex((value, at) => !isAllowed(value, at));
    if (bad >= 0) this.refuse(name, `entry ${bad} (counting from 0) is ${list[bad]}`, remedy);
  }

  particles(prefix: string): Particle[] {
    const columns = particleColumns(prefix).flatMap((name) => this.#columns.get(name) ?? []);
    return particlesAt(columns, this.#row, prefix, this.#place);
  }

  #list(name: string): number[] {
    const { values = [], offsets, shape = [] } = this.#columns.get(name) ?? {};
    // Events that are padded to one length may be stored as arrays.
    if (shape.length !== (offsets ? 0 : 1))
      this.refuse(
        name,
        "it holds no plain lists",
        "Give one row for each event, with a list in this column.",
      );
    const list: number[] = [];
    const startOf = (row: number): number => (offsets ? offsets[row] : row * shape[0]);
    for (let at = startOf(this.#row), end = startOf(this.#row + 1); at < end; at++)
      list.push(Number(values[at]));
    this.require(
      name,
      list,
      Number.isFinite,
      "Replace values that are not finite, or cut the events that have them.",
    );
    return list;
  }
}

function measurementsIn(lists: Lists, deposits: readonly string[]): Measurement[] {
  const [types, pt, eta, phi, energy, charge, etaCalo, phiCalo] = lists.parallel([
    ...measuredNames,
    ...deposits,
  ]);
  if (types.length > mostElements)
    lists.refuse(
      "element_type",
      `it has ${types.length} elements`,
      `Give at most ${mostElements} in an event.`,
    );
  const isType = (type: number): boolean => type === 0 || Object.values<number>(delphesTypes).includes(type);
  lists.require(
    "element_type",
    types,
    isType,
    "Give 1 for a track, 2 for an ECAL tower, 3 for an HCAL tower or 0 for padding.",
  );
  const requireWithin = ({ least, most, remedy }: Range, named: Readonly<Record<string, number[]>>): void => {
    for (const [name, list] of Object.entries(named))
      lists.require(name, list, (value, at) => types[at] === 0 || (value >= least && value <= most), remedy);
  };
  requireWithin(energies, { element_pt: pt, element_energy: energy });
  requireWithin(etas, { element_eta: eta, element_eta_calo: etaCalo });
  requireWithin(phis, { element_phi: phi, element_phi_calo: phiCalo });
  return types.map((type, at) => ({
    type,
    pt: pt[at],
    eta: eta[at],
    phi: phi[at],
    energy: energy[at],
    charge: charge[at],
    etaCalo: etaCalo[at],
    phiCalo: phiCalo[at],
  }));
}

/** `order` lists the file's elements that are kept, in their new order. */
function truthIn(lists: Lists, order: readonly number[], mergeRadius: number): Truth {
  const [types, makers] = lists.parallel(["element_type", makerName]);
  const [, carriers] = lists.parallel(["particle_pid", carrierName]);
  const isIndexIn =
    ({ length }: readonly number[]) =>
    (value: number): boolean =>
      Number.isInteger(value) && value >= -1 && value < length;
  lists.require(
    makerName,
    makers,
    isIndexIn(carriers),
    "Give the index of one of the event's particles, or -1.",
  );
  const taken = new Set<number>();
  const isFree = (value: number): boolean => value < 0 || taken.size < taken.add(value).size;
  lists.require(
    carrierName,
    carriers,
    (value) => isIndexIn(types)(value) && isFree(value),
    "Give the index of an element that no other particle has, or -1.",
  );
  const places = new Map(order.map((element, place) => [element, place]));
  const particles = lists
    .particles("particle")
    .map((particle, at): Target => ({ ...particle, element: places.get(carriers[at]) ?? -1 }));
  return delphesTruth(
    particles,
    order.map((element) => makers[element]),
    mergeRadius,
  );
}

/** Sums are rounded in this order, so that the order in the file changes no bit of a result. */
function compareElements(left: Measurement, right: Measurement): number {
  return (
    left.type - right.type ||
    right.pt - left.pt ||
    left.eta - right.eta ||
    left.phi - right.phi ||
    left.energy - right.energy ||
    left.charge - right.charge ||
    left.etaCalo - right.etaCalo ||
    left.phiCalo - right.phiCalo
  );
}

function eventOf(
  id: FlowEvent["id"],
  lists: Lists,
  names: readonly string[],
  mergeRadius: number,
): FlowEvent {
  const measured = measurementsIn(
    lists,
    depositNames.filter((name) => names.includes(name)),
  );
  const order = [...measured.keys()]
    .filter((at) => measured[at].type !== 0)
    .sort((left, right) => compareElements(measured[left], measured[right]));
  const ordered = order.map((at) => measured[at]);
  const atCalorimeter = new Float32Array(2 * ordered.length);
  for (const [at, { etaCalo, phiCalo }] of ordered.entries()) {
    atCalorimeter[2 * at] = etaCalo;
    atCalorimeter[2 * at + 1] = phiCalo;
  }
  return {
    id,
    count: order.length,
    elements: delphesFeatures(ordered),
    atCalorimeter,
    width: delphesFeatureNames.length,
    truth: names.includes(makerName) ? truthIn(lists, order, mergeRadius) : undefined,
    candidates: names.includes(candidateNames[0]) ? lists.particles("candidate") : undefined,
  };
}

function idIn({ values, offsets }: Column, row: number, place: string): FlowEvent["id"] {
  const id = values[row];
  if (!offsets && (typeof id === "bigint" || (typeof id === "number" && Number.isSafeInteger(id)))) return id;
  throw new InputError(
    `${place}, column "event"`,
    "this is no event number",
    "Give one whole number in each row.",
  );
}

async function namesToRead(data: Paths, { withTruth, tree }: DelphesOptions): Promise<string[]> {
  const found = await inspect(listSampleFiles(data).files[0], { tree });
  const has = (wanted: string): boolean =>
    found.kind === "events" && found.columns.some(({ name }) => name.toLowerCase() === wanted);
  const measured = ["event", ...measuredNames, ...depositNames.filter(has)];
  return withTruth
    ? [...measured, ...truthNames, ...(has(candidateNames[0]) ? candidateNames : [])]
    : measured;
}

/** Without `withTruth`, only `event` and the measured `element_` columns are read. */
export async function* readDelphes(
  data: Paths,
  { merge_radius }: Pick<Config, "merge_radius">,
  options: DelphesOptions,
): AsyncIterable<FlowBatch> {
  const names = await namesToRead(data, options);
  const { features } = await recipeOf(options);
  const sample = await openSample(data, {
    inputs: [],
    keep: names,
    tree: options.tree,
    features,
    shard: options.shard,
  });
  let progress = 0;
  for await (const batch of sample.batches()) {
    const columns = new Map(names.map((name, at) => [name, batch.kept[at]]));
    for (let first = 0; first < batch.events; first += eventsPerBatch) {
      const events = Array.from({ length: Math.min(eventsPerBatch, batch.events - first) }, (_, at) => {
        const row = first + at;
        const id = idIn(batch.kept[0], row, batch.placeOf(row));
        return eventOf(
          id,
          new Lists(columns, row, () => `${batch.placeOf(row)}, event ${id}`),
          names,
          merge_radius,
        );
      });
      yield {
        events,
        progress: progress + ((batch.progress - progress) * (first + events.length)) / batch.events,
      };
    }
    progress = batch.progress;
  }
}
