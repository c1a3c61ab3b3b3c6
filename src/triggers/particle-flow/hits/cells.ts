/** What the tracker and calorimeter features share: each hit's coordinates, and statistics of the hits in a cell. */

import { clamped, groupBy } from "../../../toolkit.ts";
import type { FlowEvent } from "../types.ts";
import { hitColumns, lightMmPerNs } from "./columns.ts";

export const lengthUnitMm = 3000;
export const timeUnitNs = 10;
const mostEta = 5;
/** More than there are cells around the beam, at the smallest size. */
const phiCells = 256;

type Measured = Exclude<keyof typeof hitColumns, "pt">;

/** One array for each quantity. `lateness` is the time beyond that of light, in units of `timeUnitNs`. */
export type Coordinates = Readonly<Record<Measured | "phi" | "rho" | "radius" | "lateness", Float64Array>>;

/** Takes some features of one hit, the first of which has this place in its block. */
export type Write = (hit: number, place: number, features: readonly number[]) => void;

/** Within `limit` of 0, on either side. */
export function capped(value: number, limit: number): number {
  return clamped(value, -limit, limit);
}

export function coordinatesOf({ elements, width, count }: FlowEvent): Coordinates {
  const each = (value: (hit: number) => number): Float64Array => {
    const values = new Float64Array(count);
    for (let hit = 0; hit < count; hit++) values[hit] = value(hit);
    return values;
  };
  const measured = Object.fromEntries(
    Object.entries(hitColumns).map(([name, column]) => [name, each((hit) => elements[hit * width + column])]),
  ) as Record<Measured, Float64Array>;
  const { x, y, z, time, eta, sinPhi, cosPhi, energy } = measured;
  const phi = each((hit) => Math.atan2(sinPhi[hit], cosPhi[hit]));
  const rho = each((hit) => Math.sqrt(x[hit] ** 2 + y[hit] ** 2));
  const radius = each((hit) => Math.sqrt(rho[hit] ** 2 + z[hit] ** 2));
  return {
    ...measured,
    eta: each((hit) => Math.min(capped(eta[hit], mostEta), mostEta - 1e-6)),
    energy: each((hit) => Math.max(energy[hit], 0)),
    // The file's own pair is rounded, which would give a lone hit a spread.
    sinPhi: phi.map(Math.sin),
    cosPhi: phi.map(Math.cos),
    phi,
    rho,
    radius,
    lateness: each((hit) => capped((time[hit] - radius[hit] / lightMmPerNs) / timeUnitNs, 10)),
  };
}

export function hitsOfType({ type }: Coordinates, wanted: number): number[] {
  const hits: number[] = [];
  for (let hit = 0; hit < type.length; hit++) if (type[hit] === wanted) hits.push(hit);
  return hits;
}

/** The hits of each occupied cell of a grid in eta and phi. */
export function cellsOf(hits: readonly number[], { eta, phi }: Coordinates, size: number): number[][] {
  const cellOf = (hit: number): number =>
    Math.floor((eta[hit] + mostEta) / size) * phiCells + Math.floor((phi[hit] + Math.PI) / size);
  return [...groupBy(hits, cellOf).values()];
}

export type Spread = Readonly<{ mean: number; sigma: number }>;

export function meanOf(cell: readonly number[], values: Float64Array, weights?: Float64Array): number {
  // Counting from the first value keeps the mean of equal values exact.
  const first = values[cell[0]];
  let [sum, total] = [0, 0];
  for (const hit of cell) {
    const weight = weights ? weights[hit] : 1;
    sum += weight * (values[hit] - first);
    total += weight;
  }
  return first + sum / total;
}

export function spreadOf(cell: readonly number[], values: Float64Array, weights?: Float64Array): Spread {
  const mean = meanOf(cell, values, weights);
  let [squares, total] = [0, 0];
  for (const hit of cell) {
    const weight = weights ? weights[hit] : 1;
    squares += weight * (values[hit] - mean) ** 2;
    total += weight;
  }
  return { mean, sigma: Math.sqrt(squares / total) };
}

export function phiSpreadOf(cell: readonly number[], at: Coordinates, weights?: Float64Array): Spread {
  const sin = meanOf(cell, at.sinPhi, weights);
  const cos = meanOf(cell, at.cosPhi, weights);
  const length = Math.sqrt(sin * sin + cos * cos);
  return { mean: Math.atan2(sin, cos), sigma: Math.sqrt(2 * Math.max(0, 1 - length)) };
}

export function rangeOf(
  cell: readonly number[],
  values: Float64Array,
): Readonly<{ least: number; most: number; span: number }> {
  let [least, most] = [Infinity, -Infinity];
  for (const hit of cell) {
    least = Math.min(least, values[hit]);
    most = Math.max(most, values[hit]);
  }
  return { least, most, span: most - least };
}

export function sumOver(cell: readonly number[], value: (hit: number) => number): number {
  let sum = 0;
  for (const hit of cell) sum += value(hit);
  return sum;
}
