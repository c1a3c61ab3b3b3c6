/** The events with truth that a study can read: hit tables as `simulate` writes them, or muons in flat slabs. */

import { type Column, InputError, inspect, openSample, type Paths } from "../../index.ts";
import { repeatWarnings } from "../../toolkit.ts";
import type { SharedOptions } from "../types.ts";
import {
  barrel,
  type Chamber,
  cellHeightCm,
  cellWidthCm,
  collisionBx,
  crossingNs,
  type Detector,
  type Layer,
} from "./geometry.ts";
import { checkCell, checkTime, readHits } from "./hit-files.ts";
import type { Line } from "./stub-fit.ts";
import { type TruthEvent, type TruthHit, truthColumns } from "./truth.ts";

export type TruthSample = Readonly<{
  name: string;
  detector: Detector;
  events: Iterable<TruthEvent> | AsyncIterable<TruthEvent>;
  warnings?: readonly string[];
}>;

const lightCmPerNs = 29.98;
const slabHalfLengthCm = (57 * cellWidthCm) / 2;

function slabLayers(wires: number, outwardCm: number): Layer[] {
  return [0, 1, 2, 3].map((layer) => ({
    firstWire: 1,
    lastWire: wires,
    origin: ((layer % 2 === 0 ? -0.25 : 0.25) - (wires + 1) / 2) * cellWidthCm,
    z: (1.5 - layer) * cellHeightCm - outwardCm,
  }));
}

/** One sector of four flat stations. */
const slabs: Detector = {
  driftCmPerNs: 0.0054,
  chambers: [433, 513, 618, 720].map((radius, index) => {
    const wires = [49, 60, 72, 96][index];
    const layers = [
      slabLayers(wires, -11.75),
      index === 3 ? [] : slabLayers(57, 6.4),
      slabLayers(wires, 11.75),
    ];
    return { index, wheel: 0, sector: 1, station: index + 1, radius, offset: 0, beamZ: 0, sign: 1, layers };
  }),
};

const digiColumns = ["station", "superlayer", "layer", "wire", "time", "pdg"].map((name) => `digi_${name}`);
const stationColumns = ["reached", "x", "y", "dxdz"].map((name) => `station_${name}`);

/** One event's lists, which must be as long as each other. */
function listsAt(columns: readonly Column[], row: number, place: () => string): number[][] {
  const lists = columns.map(({ values, offsets, shape: [length = 1] }) => {
    const [start, end] = offsets ? [offsets[row], offsets[row + 1]] : [row * length, (row + 1) * length];
    return Array.from({ length: end - start }, (_, at) => Number(values[start + at]));
  });
  if (lists.every(({ length }) => length === lists[0].length)) return lists;
  throw new InputError(place(), "lists of one prefix differ in length", "Write the file again.");
}

function slabHits(
  [station, sl, layer, wire, time, pdg]: readonly number[][],
  place: () => string,
): TruthHit[] {
  return station.map((number, at) => {
    const chamber = slabs.chambers[number - 1];
    if (!chamber) throw new InputError(place(), `there is no station ${number}`, "Stations are 1 to 4.");
    checkCell(chamber, sl[at], layer[at], wire[at], place);
    checkTime(time[at], place);
    // A front end's delays are set to take out the flight from the collision.
    const shiftNs = collisionBx * crossingNs - chamber.radius / lightCmPerNs;
    return { chamber, sl: sl[at], layer: layer[at], wire: wire[at], time: time[at] + shiftNs, pdg: pdg[at] };
  });
}

/** The file's lengths are in mm, and its z points away from the beam. */
function slabCrossings([reached, x, y, dxdz]: readonly number[][]): Map<Chamber, Line> {
  const isCrossed = ({ index, layers }: Chamber): boolean =>
    reached[index] === 1 &&
    Math.abs(x[index] / 10) <= (layers[0][0].lastWire * cellWidthCm) / 2 &&
    Math.abs(y[index] / 10) <= slabHalfLengthCm;
  return new Map(
    slabs.chambers
      .filter(isCrossed)
      .map((chamber) => [chamber, { x: x[chamber.index] / 10, z: 0, slope: -dxdz[chamber.index] }]),
  );
}

async function* slabEvents(data: Paths, { tree }: SharedOptions): AsyncIterable<TruthEvent> {
  const sample = await openSample(data, {
    inputs: [],
    keep: [...digiColumns, ...stationColumns],
    extra: ["muon_p"],
    tree,
  });
  for await (const { events, kept, extra, placeOf } of sample.batches()) {
    for (let row = 0; row < events; row++) {
      const place = (): string => placeOf(row);
      yield {
        hits: slabHits(listsAt(kept.slice(0, digiColumns.length), row, place), place),
        momentumGeV: extra[0][row],
        muon: slabCrossings(listsAt(kept.slice(digiColumns.length), row, place)),
      };
    }
  }
}

async function* tableEvents(data: Paths, options: SharedOptions): AsyncIterable<TruthEvent> {
  for (const { hits } of (await readHits(data, options, truthColumns)).events()) {
    const crossing = hits.filter(({ extra: [, crossed] }) => crossed === 1);
    yield {
      hits: hits.map(({ extra: [pdg], ...hit }) => ({ ...hit, pdg })),
      momentumGeV: hits[0].extra[2],
      muon: new Map(crossing.map(({ chamber, extra: [, , , x, slope] }) => [chamber, { x, z: 0, slope }])),
    };
  }
}

export async function openTruthSample(data: Paths, options: SharedOptions): Promise<TruthSample> {
  const { files, repeated } = await openSample(data, { inputs: [], tree: options.tree });
  const first = await inspect(files[0], { tree: options.tree });
  const has = (wanted: string): boolean =>
    first.kind === "events" && first.columns.some(({ name }) => name.toLowerCase() === wanted);
  const name = files[0].replace(/^.*[\\/]/, "") + (files.length > 1 ? ` and ${files.length - 1} more` : "");
  const warnings = repeatWarnings(repeated);
  if (has("digi_wire")) return { name, warnings, detector: slabs, events: slabEvents(data, options) };
  if (has("pdg")) return { name, warnings, detector: barrel, events: tableEvents(data, options) };
  const remedy =
    'Give muons with digi_ lists, or hits from "trigsmith simulate dt-showers". For plain hits, use "trigsmith run".';
  throw new InputError(files[0], "it has no truth, which a study needs", remedy);
}
