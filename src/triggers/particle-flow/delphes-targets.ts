/** What a model should find among Delphes's tracks and towers. */

import { deltaR, fourMomentum } from "../../toolkit.ts";
import type { Target, Truth } from "./types.ts";

function merged(main: Target, added: Target): Target {
  const [first, second] = [fourMomentum(main), fourMomentum(added)];
  const [px, py, pz] = [first.px + second.px, first.py + second.py, first.pz + second.pz];
  const pt = Math.hypot(px, py);
  return {
    ...main,
    pt,
    eta: Math.asinh(pz / pt),
    phi: Math.atan2(py, px),
    energy: main.energy + added.energy,
  };
}

function nearestNeutral(lost: Target, particles: readonly Target[], radius: number): number {
  let [nearest, least] = [-1, radius];
  for (const [at, { element, charge, eta, phi }] of particles.entries()) {
    if (element < 0 || charge !== 0 || Math.abs(eta - lost.eta) >= least) continue;
    const distance = deltaR(eta, phi, lost.eta, lost.phi);
    if (distance < least) [nearest, least] = [at, distance];
  }
  return nearest;
}

/**
 * A particle without an element, such as a photon below the towers' threshold, is added to the nearest neutral one
 * that has an element, so that the targets keep its momentum. `makers` is each element's particle, or -1.
 */
export function delphesTruth(
  particles: readonly Target[],
  makers: readonly number[],
  mergeRadius: number,
): Truth {
  const sums = [...particles];
  const homes = particles.map((particle, at) => {
    const home = particle.element < 0 ? nearestNeutral(particle, particles, mergeRadius) : -1;
    if (home < 0) return at;
    sums[home] = merged(sums[home], particle);
    return home;
  });
  const kept = homes.filter((home, at) => home === at);
  const places = new Map(kept.map((particle, place) => [particle, place]));
  return {
    targets: kept.map((particle) => sums[particle]),
    owners: Int32Array.from(makers, (maker) => places.get(homes[maker]) ?? -1),
    particles,
  };
}
