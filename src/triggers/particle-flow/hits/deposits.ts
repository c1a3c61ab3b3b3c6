/** What one particle leaves in the detector of the simple simulation. The numbers are typical ones, tuned to nothing. */

import type { Random } from "../../../index.ts";
import type { Particle } from "../types.ts";
import { lightMmPerNs, subdetectors } from "./columns.ts";
import type { HitSimulationConfig } from "./config.ts";
import { type Cell, calorimeterFace, calorimeters, cellAt, Helix, type Point } from "./detector.ts";

export type Deposit = Readonly<{ cell: Cell; energy: number; time: number }>;

/** A shower's spots lie `stages` exponential steps of `stepMm` past its start, and `widthMm` to each side. */
const showers = {
  electromagnetic: { stochastic: 0.15, constant: 0.01, startMm: 9, stages: 4, stepMm: 18, widthMm: 12 },
  hadronic: { stochastic: 0.55, constant: 0.03, startMm: 200, stages: 2, stepMm: 110, widthMm: 70 },
};
const tracker = { resolutionMm: 0.007, depositGeV: 1e-4 };
const muon = { stepMm: 250, depositGeV: 0.03, lossGeVPerMm: 1e-3, reachMm: 4000 };
const noiseGeV = 0.03;
const timeResolutionNs = 0.1;
const mostSpots = 10_000;

function along(from: Point, direction: Point, mm: number): Point {
  return { x: from.x + mm * direction.x, y: from.y + mm * direction.y, z: from.z + mm * direction.z };
}

function smeared({ x, y, z }: Point, sigmaMm: number, random: Random): Point {
  return {
    x: x + sigmaMm * random.normal(),
    y: y + sigmaMm * random.normal(),
    z: z + sigmaMm * random.normal(),
  };
}

/** `depthMm` counts from the calorimeter's face, along the particle's direction there. */
type Spot = Readonly<{ depthMm: number; widthMm: number; energy: number }>;

function showerSpots({ pid, energy }: Particle, config: HitSimulationConfig, random: Random): Spot[] {
  const shower = [11, 22].includes(Math.abs(pid)) ? showers.electromagnetic : showers.hadronic;
  const resolution = Math.hypot(shower.stochastic / Math.sqrt(energy), shower.constant);
  // A log-normal response with a mean of 1 keeps soft showers positive.
  const logVariance = Math.log1p(resolution ** 2);
  const seen = energy * Math.exp(Math.sqrt(logVariance) * random.normal() - logVariance / 2);
  const count = Math.min(mostSpots, Math.ceil(config.spots_per_shower * Math.sqrt(seen)));
  const shares = Array.from({ length: count }, () => random.exponential());
  const total = shares.reduce((sum, share) => sum + share, 0);
  const startMm = shower.startMm * random.exponential();
  return shares.map((share) => {
    let depthMm = startMm;
    for (let stage = 0; stage < shower.stages; stage++) depthMm += shower.stepMm * random.exponential();
    return { depthMm, widthMm: shower.widthMm, energy: (seen * share) / total };
  });
}

function muonSpots({ energy }: Particle, random: Random): Spot[] {
  const rangeMm = Math.min(muon.reachMm, energy / muon.lossGeVPerMm);
  return Array.from({ length: Math.ceil(rangeMm / muon.stepMm) }, (_, step) => ({
    depthMm: (step + 0.25) * muon.stepMm,
    widthMm: 0,
    energy: muon.depositGeV * (0.5 + random.exponential() / 2),
  }));
}

/** Tracker hits from the inside out, and then calorimeter spots. */
export function depositsOf(particle: Particle, config: HitSimulationConfig, random: Random): Deposit[] {
  const helix = new Helix(particle, config.field_tesla);
  const speed = lightMmPerNs * Math.min(1, (particle.pt * Math.cosh(particle.eta)) / particle.energy);
  const timeAt = (mm: number): number => mm / speed + timeResolutionNs * random.normal();
  const deposits: Deposit[] = [];
  for (const { arc, system, side, layer } of particle.charge === 0 ? [] : helix.trackerCrossings()) {
    if (random.uniform() >= config.hit_efficiency) continue;
    const { x, y, z } = smeared(helix.pointAt(arc), tracker.resolutionMm, random);
    deposits.push({
      cell: { x, y, z, subdetector: subdetectors.tracker, system, side, layer },
      energy: tracker.depositGeV * (0.5 + random.exponential() / 2),
      time: timeAt(helix.lengthOf(arc)),
    });
  }
  const arc = helix.arcToCalorimeter();
  if (!Number.isFinite(arc)) return deposits;
  const [entry, direction] = [helix.pointAt(arc), helix.directionAt(arc)];
  const isMuon = Math.abs(particle.pid) === 13;
  for (const spot of isMuon ? muonSpots(particle, random) : showerSpots(particle, config, random)) {
    const cell = cellAt(smeared(along(entry, direction, spot.depthMm), spot.widthMm, random));
    if (cell) deposits.push({ cell, energy: spot.energy, time: timeAt(helix.lengthOf(arc) + spot.depthMm) });
  }
  return deposits;
}

/** Soft hits anywhere in the barrel of the ECAL. */
export function noiseDeposits(config: HitSimulationConfig, random: Random): Deposit[] {
  return Array.from({ length: random.poisson(config.noise_hits) }).flatMap(() => {
    const rho = calorimeterFace.rho + calorimeters[0].to * random.uniform();
    const [phi, z] = [2 * Math.PI * random.uniform(), calorimeterFace.z * (2 * random.uniform() - 1)];
    const cell = cellAt({ x: rho * Math.cos(phi), y: rho * Math.sin(phi), z });
    return cell ? [{ cell, energy: noiseGeV * (0.5 + random.uniform()), time: 25 * random.uniform() }] : [];
  });
}
