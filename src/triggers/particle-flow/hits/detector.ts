/** A detector of ideal cylinders and discs, with about the dimensions of CLD, and the helices that cross it. In mm. */

import type { Particle } from "../types.ts";
import { lightMmPerNs, subdetectors } from "./columns.ts";

export type Point = Readonly<{ x: number; y: number; z: number }>;

/** `side` is 0 in a barrel, and the sign of z in an endcap. */
type Place = Readonly<{ subdetector: number; system: number; side: number; layer: number }>;

type Barrel = Readonly<{ system: number; layer: number; rho: number; halfLength: number }>;
type Disc = Readonly<{ system: number; layer: number; z: number; leastRho: number; mostRho: number }>;

function barrelsOf(system: number, radii: readonly number[], halfLength: number): Barrel[] {
  return radii.map((rho, layer) => ({ system, layer, rho, halfLength }));
}

function discsOf(system: number, places: readonly number[], leastRho: number, mostRho: number): Disc[] {
  return places.map((z, layer) => ({ system, layer, z, leastRho, mostRho }));
}

const trackerBarrels = [
  ...barrelsOf(1, [13, 35, 57], 125),
  ...barrelsOf(3, [127, 400, 670], 500),
  ...barrelsOf(5, [1000, 1570, 2100], 1260),
];

const trackerDiscs = [
  ...discsOf(2, [160, 230, 300], 25, 102),
  ...discsOf(4, [525, 810, 1095, 1380, 1660, 1945, 2190], 110, 690),
  ...discsOf(6, [1310, 1620, 1885, 2190], 720, 2080),
];

/** The calorimeters are a closed can around the tracker, but for a hole for the beam. */
export const calorimeterFace = { rho: 2150, z: 2300, holeRho: 250 };

/** From the inside out. Depths count from the face, and cells are cubes. The endcaps are the next system. */
export const calorimeters = [
  { subdetector: subdetectors.ecal, system: 20, from: 0, to: 200, cell: 20 },
  { subdetector: subdetectors.hcal, system: 10, from: 200, to: 1400, cell: 60 },
  { subdetector: subdetectors.other, system: 13, from: 2300, to: 3800, cell: 100 },
];

export type Cell = Point & Place;

/** The calorimeter or muon cell that holds a point, if any. */
export function cellAt({ x, y, z }: Point): Cell | undefined {
  const rho = Math.sqrt(x * x + y * y);
  const [inBarrel, inEndcap] = [rho - calorimeterFace.rho, Math.abs(z) - calorimeterFace.z];
  const depth = Math.max(inBarrel, inEndcap);
  const part = calorimeters.find(({ from, to }) => depth >= from && depth < to);
  if (!part || rho < calorimeterFace.holeRho) return undefined;
  const centre = (mm: number): number => (Math.floor(mm / part.cell) + 0.5) * part.cell;
  const side = inEndcap > inBarrel ? Math.sign(z) : 0;
  return {
    x: centre(x),
    y: centre(y),
    z: centre(z),
    subdetector: part.subdetector,
    system: part.system + Math.abs(side),
    side,
    layer: Math.floor((depth - part.from) / part.cell),
  };
}

/** A path from the origin. A place on it is an `arc`: the length so far, seen along the beam. */
export class Helix {
  readonly #phi: number;
  readonly #slope: number;
  /** Radians turned for each mm of arc. */
  readonly #curvature: number;

  constructor({ charge, pt, eta, phi }: Pick<Particle, "charge" | "pt" | "eta" | "phi">, fieldTesla: number) {
    this.#phi = phi;
    this.#slope = Math.sinh(eta);
    this.#curvature = (-charge * fieldTesla * lightMmPerNs * 1e-6) / pt;
  }

  pointAt(arc: number): Point {
    const halfTurn = (this.#curvature * arc) / 2;
    const chord = halfTurn === 0 ? arc : (arc * Math.sin(halfTurn)) / halfTurn;
    const towards = this.#phi + halfTurn;
    return { x: chord * Math.cos(towards), y: chord * Math.sin(towards), z: arc * this.#slope };
  }

  /** Of unit length. */
  directionAt(arc: number): Point {
    const [phi, length] = [this.#phi + this.#curvature * arc, this.lengthOf(1)];
    return { x: Math.cos(phi) / length, y: Math.sin(phi) / length, z: this.#slope / length };
  }

  lengthOf(arc: number): number {
    return arc * Math.sqrt(1 + this.#slope ** 2);
  }

  /** Infinite if it curls up before. */
  #arcToRho(rho: number): number {
    const sine = Math.abs(this.#curvature * rho) / 2;
    if (sine > 1) return Infinity;
    return sine === 0 ? rho : (rho * Math.asin(sine)) / sine;
  }

  arcToCalorimeter(barrelRho = calorimeterFace.rho): number {
    return Math.min(this.#arcToRho(barrelRho), calorimeterFace.z / Math.abs(this.#slope));
  }

  /** The surfaces that it meets on its way out, in that order. One that curls is not followed back in. */
  trackerCrossings(): (Omit<Place, "subdetector"> & Readonly<{ arc: number }>)[] {
    const barrels = trackerBarrels.map(({ system, layer, rho, halfLength }) => {
      const arc = this.#arcToRho(rho);
      return { system, layer, side: 0, arc, isInside: Math.abs(arc * this.#slope) <= halfLength };
    });
    const discs = trackerDiscs.map(({ system, layer, z, leastRho, mostRho }) => {
      const [arc, side] = [z / Math.abs(this.#slope), Math.sign(this.#slope)];
      const goesOut = Math.abs(this.#curvature * arc) <= Math.PI;
      const isInside = goesOut && arc >= this.#arcToRho(leastRho) && arc <= this.#arcToRho(mostRho);
      return { system, layer, side, arc, isInside };
    });
    return [...barrels, ...discs]
      .filter(({ isInside }) => isInside)
      .sort((first, second) => first.arc - second.arc);
  }
}
