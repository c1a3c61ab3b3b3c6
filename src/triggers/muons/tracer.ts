/** Steps a muon through the field and the material, and notes where it first crosses each surface. */

import type { Random } from "../../index.ts";
import { fieldAt, materialAt } from "./detector.ts";
import { bendingConstant, type Muon } from "./gun.ts";

/** Discs at a |z| and cylinders of a radius, in any order. They have no edges: those belong to the chambers. */
export type Surfaces = Readonly<{ discsZCm: readonly number[]; cylindersRCm?: readonly number[] }>;

/** A position in cm, a unit direction and what is left of the momentum. They mean nothing unless `isReached`. */
export type Crossing = { isReached: boolean } & Record<
  "x" | "y" | "z" | "ux" | "uy" | "uz" | "momentumGeV",
  number
>;

const cellCm = 2;
const [worldRCm, worldZCm] = [760, 1120];
const cellsInR = worldRCm / cellCm;
/** A cell holds Br / r, Bz, the loss for each cm, and 1 / sqrt(X0). */
const cellSize = 4;
const stepCm = 5;
/** The tracker is empty, and its field is nearly uniform. */
const tracker = { rCm: 110, zCm: 300, stepCm: 20 };
const stoppedGeV = 0.1;
/** Ends the path of a muon that circles in the tracker. */
const mostSteps = 600;
/** Kicks are uniform, since the dozens along a path add up to a Gaussian. This gives them Highland's width. */
const kickGeV = 0.0136 * Math.sqrt(12);

let sharedMap: Float32Array | undefined;

function buildMap(): Float32Array {
  const map = new Float32Array((cellSize * cellsInR * worldZCm) / cellCm);
  for (let cell = 0; cell < map.length / cellSize; cell++) {
    const [r, z] = [((cell % cellsInR) + 0.5) * cellCm, (Math.floor(cell / cellsInR) + 0.5) * cellCm];
    const [{ radial, axial }, material] = [fieldAt(r, z), materialAt(r, z)];
    const [loss, scattering] = material
      ? [material.lossGeVPerCm, material.radiationLengthCm ** -0.5]
      : [0, 0];
    map.set([radial / r, axial, loss, scattering], cell * cellSize);
  }
  return map;
}

function emptyCrossing(): Crossing {
  return { isReached: false, x: 0.5, y: 0.5, z: 0.5, ux: 0.5, uy: 0.5, uz: 0.5, momentumGeV: 0.5 };
}

/** The surfaces of one kind, from the inside out, and the next one that the muon will meet. */
class Ladder {
  readonly crossings: readonly Crossing[];
  nextCm = Infinity;
  readonly #sorted: readonly Readonly<{ atCm: number; crossing: Crossing }>[];
  #next = 0;

  constructor(positionsCm: readonly number[]) {
    this.crossings = positionsCm.map(emptyCrossing);
    this.#sorted = positionsCm
      .map((atCm, index) => ({ atCm, crossing: this.crossings[index] }))
      .sort((left, right) => left.atCm - right.atCm);
  }

  start(fromCm: number): void {
    for (const crossing of this.crossings) crossing.isReached = false;
    this.#next = -1;
    do this.#advance();
    while (this.nextCm < fromCm);
  }

  /** Notes the next crossing, which lies `backCm` behind the muon. */
  note({ x, y, z, ux, uy, uz, momentumGeV }: Crossing, backCm: number): void {
    const { crossing } = this.#sorted[this.#next];
    crossing.isReached = true;
    crossing.x = x - backCm * ux;
    crossing.y = y - backCm * uy;
    crossing.z = z - backCm * uz;
    crossing.ux = ux;
    crossing.uy = uy;
    crossing.uz = uz;
    crossing.momentumGeV = momentumGeV;
    this.#advance();
  }

  #advance(): void {
    this.#next++;
    this.nextCm = this.#next < this.#sorted.length ? this.#sorted[this.#next].atCm : Infinity;
  }
}

/** `discs` and `cylinders` are in the order of the surfaces given, and each `trace` overwrites them. */
export class Tracer {
  readonly discs: readonly Readonly<Crossing>[];
  readonly cylinders: readonly Readonly<Crossing>[];
  readonly #discs: Ladder;
  readonly #cylinders: Ladder;
  readonly #map: Float32Array;
  readonly #state = emptyCrossing();

  constructor({ discsZCm, cylindersRCm = [] }: Surfaces) {
    sharedMap ??= buildMap();
    this.#map = sharedMap;
    this.#discs = new Ladder(discsZCm);
    this.#cylinders = new Ladder(cylindersRCm);
    this.discs = this.#discs.crossings;
    this.cylinders = this.#cylinders.crossings;
  }

  /** Without `random` the muon loses energy, but does not scatter. */
  trace(muon: Muon, random?: Random): void {
    const [state, map, discs, cylinders] = [this.#state, this.#map, this.#discs, this.#cylinders];
    const sinTheta = 1 / Math.cosh(muon.eta);
    let { xCm: x, yCm: y, zCm: z } = muon;
    let ux = sinTheta * Math.cos(muon.phi);
    let uy = sinTheta * Math.sin(muon.phi);
    let uz = Math.tanh(muon.eta);
    let momentum = muon.ptGeV / sinTheta;
    let r = Math.sqrt(x * x + y * y);
    discs.start(Math.abs(z));
    cylinders.start(r);
    // Each turn of direction stands for the half of the drift before it and the half after it.
    let before = 0;
    // The locals are unpacked and the loop is in one piece, since it runs some 150 times for each muon.
    for (let step = 0; step < mostSteps && r < worldRCm && Math.abs(z) < worldZCm; step++) {
      const drift = r < tracker.rCm && Math.abs(z) < tracker.zCm ? tracker.stepCm : stepCm;
      const length = (before + drift) / 2;
      const cell = cellSize * (((Math.abs(z) / cellCm) | 0) * cellsInR + ((r / cellCm) | 0));
      const turn = (bendingConstant * muon.charge * length) / momentum;
      const radial = (z < 0 ? -turn : turn) * map[cell];
      const bx = radial * x;
      const by = radial * y;
      const bz = turn * map[cell + 1];
      // Boris's rotation keeps the length of the direction.
      const hx = ux + (uy * bz - uz * by) / 2;
      const hy = uy + (uz * bx - ux * bz) / 2;
      const hz = uz + (ux * by - uy * bx) / 2;
      const shrink = 1 / (1 + (bx * bx + by * by + bz * bz) / 4);
      ux += shrink * (hy * bz - hz * by);
      uy += shrink * (hz * bx - hx * bz);
      uz += shrink * (hx * by - hy * bx);
      if (map[cell + 2] > 0) {
        if (random) {
          const width = (kickGeV * map[cell + 3] * Math.sqrt(length)) / momentum;
          const across = Math.sqrt(ux * ux + uy * uy);
          // One draw has bits enough for both planes.
          const draw = random.uniform() * 2 ** 26;
          const sideways = (width * (draw / 2 ** 26 - 0.5)) / across;
          const polar = width * (draw - Math.floor(draw) - 0.5);
          const stretch = 1 + (polar * uz) / across;
          const norm = 1 / Math.sqrt(1 + polar * polar + sideways * sideways * across * across);
          const turnedX = ux * stretch - uy * sideways;
          uy = norm * (uy * stretch + ux * sideways);
          ux = norm * turnedX;
          uz = norm * (uz - polar * across);
        }
        momentum -= map[cell + 2] * length;
        if (momentum < stoppedGeV) return;
      }
      const rBefore = r;
      x += ux * drift;
      y += uy * drift;
      z += uz * drift;
      r = Math.sqrt(x * x + y * y);
      before = drift;
      if (Math.abs(z) < discs.nextCm && r < cylinders.nextCm) continue;
      state.x = x;
      state.y = y;
      state.z = z;
      state.ux = ux;
      state.uy = uy;
      state.uz = uz;
      state.momentumGeV = momentum;
      while (Math.abs(z) >= discs.nextCm) discs.note(state, (Math.abs(z) - discs.nextCm) / Math.abs(uz));
      while (r >= cylinders.nextCm) cylinders.note(state, (drift * (r - cylinders.nextCm)) / (r - rBefore));
      if (discs.nextCm === Infinity && cylinders.nextCm === Infinity) return;
    }
  }
}
