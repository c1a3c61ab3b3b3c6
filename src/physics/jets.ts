/** Sequential recombination of particles into jets, with FastJet's definitions. */

import { InputError } from "../tensor/errors.ts";

export type FourMomentum = Readonly<{ px: number; py: number; pz: number; energy: number }>;
export type Kinematics = Readonly<{ pt: number; eta: number; phi: number; energy: number }>;

/** `constituents` are indices of the particles that were given. `phi` lies from -π to π. */
export type ClusteredJet = FourMomentum &
  Kinematics &
  Readonly<{ rapidity: number; constituents: readonly number[] }>;

export const jetAlgorithms = ["anti-kt", "ee-genkt"] as const;

/** `ee-genkt` is the e+e- generalised kT algorithm with p = -1. */
export type JetDefinition = Readonly<{
  algorithm: (typeof jetAlgorithms)[number];
  radius: number;
  /** Jets at or below this are left out. */
  minPtGeV: number;
}>;

/** FastJet's stand-in for the rapidity of a particle along the beam. */
const beamRapidity = 1e5;

export function fourMomentum({ pt, eta, phi, energy }: Kinematics): FourMomentum {
  return { px: pt * Math.cos(phi), py: pt * Math.sin(phi), pz: pt * Math.sinh(eta), energy };
}

/** A mass that rounding has made imaginary counts as zero. */
function rapidityOf({ px, py, pz, energy }: FourMomentum): number {
  const transverseMassSquared = Math.max(px * px + py * py, (energy + pz) * (energy - pz));
  if (transverseMassSquared === 0) return Math.sign(pz || 1) * (beamRapidity + Math.abs(pz));
  return -0.5 * Math.sign(pz) * Math.log(transverseMassSquared / (energy + Math.abs(pz)) ** 2);
}

/** The distance of two protojets is the lesser `scale` times their `separation`, which is 1 at the jet radius. */
type Protojet = {
  momentum: FourMomentum;
  constituents: number[];
  scale: number;
  /** Rapidity and azimuth, or the unit vector of the momentum. */
  x: number;
  y: number;
  z: number;
  /** The closest one within the radius. Without one, `gap` is 1, which gives the distance to the beam. */
  nearest: Protojet | undefined;
  gap: number;
};

type Geometry = Readonly<{
  place(momentum: FourMomentum): Pick<Protojet, "scale" | "x" | "y" | "z">;
  separation(left: Protojet, right: Protojet): number;
}>;

function inverse(square: number): number {
  return 1 / Math.max(square, 1e-300);
}

function cylinder(radius: number): Geometry {
  return {
    place(momentum) {
      const { px, py } = momentum;
      return { scale: inverse(px * px + py * py), x: rapidityOf(momentum), y: Math.atan2(py, px), z: 0 };
    },
    separation(left, right) {
      const turn = Math.PI - Math.abs(Math.PI - Math.abs(left.y - right.y));
      return ((left.x - right.x) ** 2 + turn * turn) / (radius * radius);
    },
  };
}

function sphere(radius: number): Geometry {
  const reach = 1 - Math.cos(radius);
  return {
    place({ px, py, pz, energy }) {
      const [scale, length] = [inverse(energy * energy), Math.hypot(px, py, pz)];
      return length > 0
        ? { scale, x: px / length, y: py / length, z: pz / length }
        : { scale, x: 0, y: 0, z: 1 };
    },
    separation: (left, right) => (1 - left.x * right.x - left.y * right.y - left.z * right.z) / reach,
  };
}

/** The closest pair of all is always a pair of geometric neighbours, so only those are kept up to date. */
class Clustering {
  readonly #geometry: Geometry;
  readonly #live: Protojet[] = [];

  constructor(geometry: Geometry) {
    this.#geometry = geometry;
  }

  add(momentum: FourMomentum, constituents: number[]): void {
    const { scale, x, y, z } = this.#geometry.place(momentum);
    const added: Protojet = { momentum, constituents, scale, x, y, z, nearest: undefined, gap: 1 };
    this.#meetOthers(added);
    this.#live.push(added);
  }

  *jets(): Generator<Protojet> {
    while (this.#live.length > 0) {
      const first = this.#closest();
      const second = first.nearest;
      this.#remove(first, second);
      if (second)
        this.add(sumOf(first.momentum, second.momentum), first.constituents.concat(second.constituents));
      else yield first;
    }
  }

  #meetOthers(own: Protojet): void {
    for (const other of this.#live) {
      const gap = this.#geometry.separation(own, other);
      if (gap >= 1 || other === own) continue;
      if (gap < own.gap) [own.gap, own.nearest] = [gap, other];
      if (gap < other.gap) [other.gap, other.nearest] = [gap, own];
    }
  }

  #closest(): Protojet {
    let [best, least] = [this.#live[0], Infinity];
    for (const each of this.#live) {
      const distance = each.gap * Math.min(each.scale, (each.nearest ?? each).scale);
      if (distance < least) [best, least] = [each, distance];
    }
    return best;
  }

  #remove(first: Protojet, second: Protojet = first): void {
    for (const gone of new Set([first, second])) this.#live.splice(this.#live.indexOf(gone), 1);
    const orphans = this.#live.filter(({ nearest }) => nearest === first || nearest === second);
    for (const orphan of orphans) [orphan.gap, orphan.nearest] = [1, undefined];
    for (const orphan of orphans) this.#meetOthers(orphan);
  }
}

function sumOf(left: FourMomentum, right: FourMomentum): FourMomentum {
  return {
    px: left.px + right.px,
    py: left.py + right.py,
    pz: left.pz + right.pz,
    energy: left.energy + right.energy,
  };
}

function describeJet({ momentum, constituents }: Protojet): ClusteredJet {
  const { px, py, pz, energy } = momentum;
  const pt = Math.hypot(px, py);
  const direction = { eta: Math.asinh(pz / pt), phi: Math.atan2(py, px), rapidity: rapidityOf(momentum) };
  return { px, py, pz, energy, pt, ...direction, constituents: constituents.sort((a, b) => a - b) };
}

/** Inclusive jets in falling pT. Merging adds four-momenta. The time grows as the square of the particles. */
export function clusterJets(particles: readonly FourMomentum[], definition: JetDefinition): ClusteredJet[] {
  const { algorithm, radius, minPtGeV } = definition;
  if (!jetAlgorithms.includes(algorithm))
    throw new InputError("jets", `"${algorithm}" is no algorithm`, `Choose ${jetAlgorithms.join(" or ")}.`);
  if (!(radius > 0 && radius <= Math.PI))
    throw new InputError("jets", `${radius} is no jet radius`, "Give one above 0 and at most π.");
  const clustering = new Clustering(algorithm === "anti-kt" ? cylinder(radius) : sphere(radius));
  particles.forEach((particle, index) => {
    if (!Number.isFinite(particle.px + particle.py + particle.pz + particle.energy))
      throw new InputError(
        `particle ${index}`,
        "its four-momentum is not finite",
        "Leave it out of the jets.",
      );
    clustering.add(particle, [index]);
  });
  return Array.from(clustering.jets(), describeJet)
    .filter(({ pt }) => pt > minPtGeV)
    .sort((left, right) => right.pt - left.pt);
}

/** The length of the summed transverse momentum. */
export function missingPt(particles: readonly FourMomentum[]): number {
  const { px, py } = particles.reduce(sumOf, { px: 0, py: 0, pz: 0, energy: 0 });
  return Math.hypot(px, py);
}
