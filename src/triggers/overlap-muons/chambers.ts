/** Turns a muon into stubs. Resolutions and tails are round numbers, read from fully simulated single muons. */

import type { Random } from "../../index.ts";
import { clamped, wrapPhi } from "../../toolkit.ts";
import { type Crossing, type Muon, Tracer } from "../muons/index.ts";
import {
  bendUnitsPerRadian,
  type Detector,
  etaUnit,
  layers,
  limits,
  phiUnitsPerRadian,
  type StubLayer,
} from "./layers.ts";
import type { Stub } from "./sectors.ts";

/** In the hardware's units. `pitch` is the step of phi, and `second` the chance of another stub close by. */
const responses: Readonly<
  Record<Detector, Record<"efficiency" | "phi" | "pitch" | "eta" | "second", number>>
> = {
  DT: { efficiency: 0.9, phi: 0.2, pitch: 1, eta: 3, second: 0.002 },
  CSC: { efficiency: 0.92, phi: 0.3, pitch: 1, eta: 1.5, second: 0.03 },
  RPC: { efficiency: 0.9, phi: 1.1, pitch: 4.6875, eta: 5, second: 0.005 },
};
/** Delta rays and showers move some stubs. */
const strays = { share: 0.01, phi: 6 };
/** A drift tube stub from one superlayer has a poor bend. */
const bends = { resolution: 1.2, poorShare: 0.04, poorResolution: 10 };
const secondStubPhi = 12;
const loneBend = 150;

const barrelSectorRadians = Math.PI / 6;
/** The dead share of each barrel sector, which lies at another angle in each station. */
const barrelGaps: readonly Readonly<{ belowCm: number; at: number; share: number }>[] = [
  { belowCm: 460, at: 0.12, share: 0.11 },
  { belowCm: 535, at: 0.87, share: 0.08 },
  { belowCm: Infinity, at: 0, share: 0.1 },
];
const wheelGapCm = [393, 408];
/** ME1/3 alone has no overlap between its 10 degree chambers. */
const gappedRing = { name: "ME1/3", share: 0.2 };

const fraction = (value: number): number => value - Math.floor(value);

function codeWithin(value: number, [least, most]: readonly [number, number]): number {
  return clamped(Math.round(value), least, most);
}

type Position = Readonly<{ phi: number; r: number; z: number }>;

/** Barrel chambers are flat, so the muon goes on from the cylinder to the plane that touches it. */
function inBarrel({ atCm, spanCm }: StubLayer, { x, y, z, ux, uy, uz }: Crossing): Position | undefined {
  const facing = barrelSectorRadians * Math.round(Math.atan2(y, x) / barrelSectorRadians);
  const [cos, sin] = [Math.cos(facing), Math.sin(facing)];
  const outward = ux * cos + uy * sin;
  const ahead = (atCm - x * cos - y * sin) / outward;
  const [hitX, hitY, hitZ] = [x + ahead * ux, y + ahead * uy, Math.abs(z + ahead * uz)];
  const phi = Math.atan2(hitY, hitX);
  const gap = barrelGaps.find(({ belowCm }) => atCm < belowCm);
  if (gap && fraction(phi / barrelSectorRadians + 0.5 - gap.at) < gap.share) return undefined;
  if (outward < 0.3 || hitZ > spanCm[1] || (hitZ > wheelGapCm[0] && hitZ < wheelGapCm[1])) return undefined;
  return { phi, r: Math.sqrt(hitX * hitX + hitY * hitY), z: hitZ };
}

function inEndcap({ name, spanCm }: StubLayer, { x, y, z }: Crossing): Position | undefined {
  const r = Math.sqrt(x * x + y * y);
  if (r < spanCm[0] || r > spanCm[1]) return undefined;
  const phi = Math.atan2(y, x);
  if (name === gappedRing.name && fraction((3 * phi) / barrelSectorRadians) < gappedRing.share)
    return undefined;
  return { phi, r, z: Math.abs(z) };
}

export class Chambers {
  readonly #random: Random;
  readonly #tracer: Tracer;
  readonly #crossings: readonly Crossing[];

  constructor(random: Random) {
    const [cylinders, discs] = [true, false].map((kind) =>
      layers.filter(({ isBarrel }) => isBarrel === kind),
    );
    this.#random = random;
    this.#tracer = new Tracer({
      discsZCm: discs.map(({ atCm }) => atCm),
      cylindersRCm: cylinders.map(({ atCm }) => atCm),
    });
    this.#crossings = layers.map((layer) =>
      layer.isBarrel
        ? this.#tracer.cylinders[cylinders.indexOf(layer)]
        : this.#tracer.discs[discs.indexOf(layer)],
    );
  }

  /** Their phi is global, from -2700 to 2700. */
  stubsOf(muon: Muon, owner: number): Stub[] {
    const random = this.#random;
    this.#tracer.trace(muon, random);
    const stubs: Stub[] = [];
    for (let layer = 0; layer < layers.length; layer++) {
      const [crossing, { isBarrel, detector }] = [this.#crossings[layer], layers[layer]];
      const position = crossing.isReached && (isBarrel ? inBarrel : inEndcap)(layers[layer], crossing);
      if (!position || random.uniform() >= responses[detector].efficiency) continue;
      const strayPhi = random.uniform() < strays.share ? strays.phi : 0;
      stubs.push(this.#measure(layer, position, crossing, strayPhi, owner));
      if (random.uniform() < responses[detector].second)
        stubs.push(this.#measure(layer, position, crossing, secondStubPhi, owner));
    }
    return stubs;
  }

  #measure(
    layer: number,
    { phi, r, z }: Position,
    { ux, uy }: Crossing,
    strayPhi: number,
    owner: number,
  ): Stub {
    const [random, { detector }] = [this.#random, layers[layer]];
    const response = responses[detector];
    const smeared = phi * phiUnitsPerRadian + (response.phi + strayPhi) * random.normal();
    let bend = 0;
    if (detector === "DT") {
      const resolution =
        strayPhi > 0 || random.uniform() < bends.poorShare ? bends.poorResolution : bends.resolution;
      bend = codeWithin(
        wrapPhi(Math.atan2(uy, ux) - phi) * bendUnitsPerRadian + resolution * random.normal(),
        limits.bend,
      );
    }
    return {
      layer,
      phi: Math.round(response.pitch * Math.round(smeared / response.pitch)),
      bend,
      eta: codeWithin(Math.asinh(z / r) / etaUnit + response.eta * random.normal(), [1, limits.eta[1]]),
      owner,
    };
  }
}

/** A stub that belongs to no muon, anywhere in a layer's part of the overlap. */
export function loneStub(phi: number, owner: number, random: Random): Stub {
  const layer = random.integer(0, layers.length - 1);
  const { isBarrel, atCm, spanCm, detector } = layers[layer];
  const [from, to] = isBarrel ? [0.9 * atCm, spanCm[1]] : spanCm;
  const along = from + (to - from) * random.uniform();
  const eta =
    Math.asinh(isBarrel ? along / atCm : atCm / along) / etaUnit + responses[detector].eta * random.normal();
  const bend = detector === "DT" ? codeWithin(loneBend * random.normal(), limits.bend) : 0;
  return { layer, phi, bend, eta: codeWithin(eta, [1, limits.eta[1]]), owner };
}
