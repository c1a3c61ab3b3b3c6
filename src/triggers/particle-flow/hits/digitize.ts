/** From an event's particles to its hits, their owners and the targets. */

import type { Random } from "../../../index.ts";
import { groupBy } from "../../../toolkit.ts";
import type { FlowEvent, Particle, Target, Truth } from "../types.ts";
import { hitColumnNames, hitTypes, subdetectors } from "./columns.ts";
import type { HitSimulationConfig } from "./config.ts";
import { type Deposit, depositsOf, noiseDeposits } from "./deposits.ts";

/** An event's particles, and the row of the file or the draw that they come from. */
export type Collision = Readonly<{ particles: readonly Particle[]; origin: number }>;
export type SimulatedEvent = FlowEvent & Readonly<{ truth: Truth & Collision }>;

/** `particle` is -1 for noise. */
type Hit = Deposit & Readonly<{ particle: number }>;

function isInTracker({ cell }: Deposit): boolean {
  return cell.subdetector === subdetectors.tracker;
}

/** Deposits in one cell make one hit, with the earliest time. It belongs to the particle that gave it the most. */
function merged(deposits: readonly Hit[]): Hit {
  if (deposits.length === 1) return deposits[0];
  const shares = new Map<number, number>();
  for (const { particle, energy } of deposits) shares.set(particle, (shares.get(particle) ?? 0) + energy);
  return {
    cell: deposits[0].cell,
    energy: deposits.reduce((sum, { energy }) => sum + energy, 0),
    time: deposits.reduce((first, { time }) => Math.min(first, time), Infinity),
    particle: [...shares].reduce((most, share) => (share[1] > most[1] ? share : most))[0],
  };
}

function calorimeterHits(deposits: readonly Hit[]): Hit[] {
  // Centres are whole millimetres, within 8 m of the origin.
  const cells = groupBy(
    deposits,
    ({ cell: { x, y, z, subdetector } }) => ((x * 2 ** 14 + y) * 2 ** 14 + z) * 4 + subdetector,
  );
  return [...cells.values()].map(merged);
}

function rowOf(hit: Hit): number[] {
  const { x, y, z, subdetector, system, side, layer } = hit.cell;
  const rho = Math.sqrt(x * x + y * y);
  const type = isInTracker(hit) ? hitTypes.tracker : hitTypes.calorimeter;
  const [et, eta] = [(hit.energy * rho) / Math.sqrt(rho * rho + z * z), Math.asinh(z / rho)];
  return [
    type,
    et,
    eta,
    y / rho,
    x / rho,
    hit.energy,
    x,
    y,
    z,
    hit.time,
    subdetector,
    0,
    system,
    side,
    layer,
  ];
}

/** A particle is carried by its innermost tracker hit, or else by its hottest calorimeter hit. */
function isBetterCarrier(hit: Hit, other: Hit): boolean {
  if (isInTracker(hit) !== isInTracker(other)) return isInTracker(hit);
  const reach = ({ cell: { x, y, z } }: Hit): number => x * x + y * y + z * z;
  return isInTracker(hit) ? reach(hit) < reach(other) : hit.energy > other.energy;
}

function carriersOf(hits: readonly Hit[], particles: number): Int32Array {
  const carriers = new Int32Array(particles).fill(-1);
  for (const [index, hit] of hits.entries()) {
    if (hit.particle < 0) continue;
    const best = carriers[hit.particle];
    if (best < 0 || isBetterCarrier(hit, hits[best])) carriers[hit.particle] = index;
  }
  return carriers;
}

/** Tracker hits come first. The targets are the particles that own a hit. */
export function digitize(
  id: number,
  { particles, origin }: Collision,
  config: HitSimulationConfig,
  random: Random,
): SimulatedEvent {
  const ownedBy = (particle: number, own: readonly Deposit[]): Hit[] =>
    own.map(({ cell, energy, time }) => ({ cell, energy, time, particle }));
  const deposits = particles
    .flatMap((particle, index) => ownedBy(index, depositsOf(particle, config, random)))
    .concat(ownedBy(-1, noiseDeposits(config, random)));
  // In the order of their making, hits would give their owners away.
  const hits = [
    ...random.shuffle(deposits.filter(isInTracker)),
    ...random.shuffle(calorimeterHits(deposits.filter((deposit) => !isInTracker(deposit)))),
  ];
  const targets: Target[] = [];
  const targetOf = carriersOf(hits, particles.length).map((element, index) =>
    element < 0 ? -1 : targets.push({ ...particles[index], element }) - 1,
  );
  const width = hitColumnNames.length;
  const elements = new Float32Array(hits.length * width);
  for (const [index, hit] of hits.entries()) elements.set(rowOf(hit), index * width);
  const owners = Int32Array.from(hits.map(({ particle }) => targetOf[particle] ?? -1));
  return { id, count: hits.length, elements, width, truth: { targets, owners, particles, origin } };
}
