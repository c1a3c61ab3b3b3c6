/** Turns a batch of columns into regions in GeV, and refuses what cannot be one. */

import { type Column, InputError, type SampleBatch } from "../../index.ts";
import { significant } from "../../toolkit.ts";
import type { RegionConfig } from "./config.ts";
import { type Cells, noLayer, type Regions } from "./regions.ts";

const unknownLayer = 254;
const [maxEta, maxPhi] = [10, 2 * Math.PI + 0.5];
/** A region's hottest deposit is within these factors of its ET, unless one of them is in the wrong unit. */
const plausibleShare = { least: 1 / 300, most: 30 };
const leastPlausibleEtGeV = 0.5;
export const regionsToJudge = 200;

export function cellColumnsOf({ columns }: RegionConfig): string[] {
  return [columns.cellLayer, columns.cellEta, columns.cellPhi, columns.cellEnergy];
}

function layerTable({ geometry }: RegionConfig): Uint8Array {
  const table = new Uint8Array(256).fill(unknownLayer);
  for (const id of geometry.ignoredIds) table[id] = noLayer;
  for (const [index, { ids }] of geometry.layers.entries()) for (const id of ids) table[id] = index;
  return table;
}

function asFloat32({ values }: Column): Float32Array {
  if (values instanceof Float32Array) return values;
  const isBig = values instanceof BigInt64Array || values instanceof BigUint64Array;
  return isBig ? Float32Array.from(values, Number) : new Float32Array(values as ArrayLike<number>);
}

/** Arrays of fixed length serve as lists too. */
function sharedOffsets(batch: SampleBatch, names: readonly string[]): Int32Array {
  const all = names.map((_, at) => {
    const { offsets, values } = batch.kept[at];
    return (
      offsets ??
      Int32Array.from({ length: batch.events + 1 }, (_, row) => (row * values.length) / batch.events)
    );
  });
  for (const [at, offsets] of all.entries()) {
    const end = offsets === all[0] ? -1 : offsets.findIndex((offset, row) => offset !== all[0][row]);
    if (end < 0) continue;
    const [first, other] = [all[0], offsets].map((each) => each[end] - each[end - 1]);
    const reason = `"${names[0]}" has ${first} cells, and "${names[at]}" has ${other}`;
    throw new InputError(batch.placeOf(end - 1), reason, "Name lists that belong together.");
  }
  return all[0];
}

function refuseValue(place: string, name: string, value: number, remedy: string): never {
  throw new InputError(place, `"${name}" is ${significant(value, 6).replace(/^-$/, String(value))}`, remedy);
}

function unitRemedy({ unit, maxEtGeV }: RegionConfig): string {
  const limit = `above the config's maxEtGeV of ${maxEtGeV}`;
  return unit === "GeV"
    ? `As GeV, that is ${limit}. If energies are in MeV, set "unit": "MeV" in the config.`
    : `That is ${limit}. Check its unit.`;
}

function checkPoint(
  place: string,
  names: readonly string[],
  point: readonly number[],
  config: RegionConfig,
): void {
  const [eta, phi, energy] = point;
  for (const [at, value] of point.entries())
    if (!Number.isFinite(value)) refuseValue(place, names[at], value, "Correct or remove this region.");
  if (Math.abs(eta) > maxEta) refuseValue(place, names[0], eta, "Give a pseudorapidity, not a cell's index.");
  if (Math.abs(phi) > maxPhi) refuseValue(place, names[1], phi, "Give radians.");
  refuseValue(place, names[2], energy, unitRemedy(config));
}

function isPlausible(eta: number, phi: number, etGeV: number, maxEtGeV: number): boolean {
  return Math.abs(eta) <= maxEta && Math.abs(phi) <= maxPhi && Math.abs(etGeV) <= maxEtGeV;
}

function readCells(batch: SampleBatch, config: RegionConfig, toGeV: number): Cells {
  const names = cellColumnsOf(config);
  const offsets = sharedOffsets(batch, names);
  const [ids, eta, phi, energy] = names.map((_, at) => asFloat32(batch.kept[at]));
  const isTotal = config.cellEnergy === "total";
  const etGeV =
    toGeV === 1 && !isTotal
      ? energy
      : energy.map((value, cell) => (value * toGeV) / (isTotal ? Math.cosh(eta[cell]) : 1));
  const [table, layer, { maxEtGeV }] = [layerTable(config), new Uint8Array(ids.length), config];
  for (let cell = 0; cell < ids.length; cell++) {
    const id = ids[cell];
    layer[cell] = (id & 255) === id ? table[id & 255] : unknownLayer;
    if (layer[cell] !== unknownLayer && isPlausible(eta[cell], phi[cell], etGeV[cell], maxEtGeV)) continue;
    const place = batch.placeOf(offsets.findIndex((offset) => offset > cell) - 1);
    if (layer[cell] === unknownLayer)
      refuseValue(
        place,
        names[0],
        id,
        "Add it to the ids of a layer in the config's geometry, or to ignoredIds.",
      );
    checkPoint(place, names.slice(1), [eta[cell], phi[cell], energy[cell]], config);
  }
  return { offsets, layer, eta, phi, etGeV };
}

function noCells(count: number): Cells {
  const none = new Float32Array(0);
  return { offsets: new Int32Array(count + 1), layer: new Uint8Array(0), eta: none, phi: none, etGeV: none };
}

function hottestOf({ count, cells, sumsGeV }: Regions, row: number): number {
  const width = sumsGeV.length / count;
  const deposits = width
    ? sumsGeV.subarray(row * width, (row + 1) * width)
    : cells.etGeV.subarray(cells.offsets[row], cells.offsets[row + 1]);
  let hottest = 0;
  for (const deposit of deposits) hottest = Math.max(hottest, deposit);
  return hottest;
}

/** Any one region may be odd, so only a clear majority of the first ones shows a mistake of units. */
export function checkUnits(regions: Regions, place: string, { columns, unit }: RegionConfig): void {
  const filled = Array.from(regions.etGeV.subarray(0, regionsToJudge), (et, row) => [
    et,
    hottestOf(regions, row),
  ]).filter(([et, hottest]) => et > 0 && hottest > 0);
  const isUsual = (holds: (et: number, hottest: number) => boolean): boolean =>
    filled.filter(([et, hottest]) => holds(et, hottest)).length > 0.75 * filled.length;
  if (unit === "MeV" && isUsual((et) => et < leastPlausibleEtGeV))
    throw new InputError(
      place,
      `as MeV, "${columns.et}" is mostly below ${leastPlausibleEtGeV} GeV`,
      'If energies are in GeV, set "unit": "GeV" in the config.',
    );
  const isMixed =
    unit === "MeV"
      ? isUsual((et, hottest) => hottest < plausibleShare.least * et)
      : isUsual((et, hottest) => hottest > plausibleShare.most * Math.max(et, 1));
  if (isMixed)
    throw new InputError(
      place,
      `the deposits and "${columns.et}" differ by a large factor, as if one were in MeV and the other in GeV`,
      `Set "unit" in the config to that of the deposits, and scale the other in its "columns", as in "${columns.et} * 1000".`,
    );
}

/** The batch's `extra` starts with eta, phi and ET. It holds ready sums as its one tensor, or keeps the cell lists. */
export function toRegions(batch: SampleBatch, config: RegionConfig): Regions {
  const { events: count, tensors } = batch;
  const { columns, unit, maxEtGeV } = config;
  const toGeV = unit === "MeV" ? 1e-3 : 1;
  const [eta, phi, et, ...extra] = batch.extra.map((values) => values.subarray(0, count));
  const etGeV = et.map((value) => value * toGeV);
  for (let row = 0; row < count; row++)
    if (!isPlausible(eta[row], phi[row], etGeV[row], maxEtGeV))
      checkPoint(
        batch.placeOf(row),
        [columns.eta, columns.phi, columns.et],
        [eta[row], phi[row], et[row]],
        config,
      );
  const sums = tensors.length > 0 ? tensors[0] : [];
  const sumsGeV = new Float64Array(sums.length);
  for (let at = 0; at < sums.length; at++) sumsGeV[at] = Number(sums[at]) * toGeV;
  const cells = tensors.length > 0 ? noCells(count) : readCells(batch, config, toGeV);
  return { count, eta, phi, etGeV, extra, cells, sumsGeV };
}
