import type { Batch } from "../../index.ts";
import { upTo } from "../../toolkit.ts";
import { bendCount, bendLayers, limits, nodeCount, slots } from "./layers.ts";

/** The owner of the muon that the truth describes. Other muons count up from it. */
export const leadingMuon = 0;
export const noMuon = -1;

/** In the hardware's units. An `eta` of 0 is unknown, and only drift tubes have a `bend`. */
export type Stub = Readonly<{ layer: number; phi: number; bend: number; eta: number; owner: number }>;

const truthNames = ["ptGeV", "charge", "eta", "d0Cm", "weight"] as const;
const stubNames = ["isPresent", "phi", "bend", "eta", "owner"] as const;

/** What one processor receives in each of `count` crossings, as [event, layer, slot]. */
export class Sectors {
  readonly count: number;
  readonly isPresent: Uint8Array;
  readonly phi: Int16Array;
  readonly bend: Int16Array;
  readonly eta: Uint8Array;
  readonly owner: Int8Array;
  /** Of the leading muon. Its pT is 0 if there is none, or if it is not known. */
  readonly truth: Readonly<Record<(typeof truthNames)[number], Float32Array>>;
  stubs = 0;
  stubsCut = 0;

  constructor(count: number) {
    this.count = count;
    this.isPresent = new Uint8Array(count * nodeCount);
    this.phi = new Int16Array(count * nodeCount);
    this.bend = new Int16Array(count * bendCount);
    this.eta = new Uint8Array(count * nodeCount);
    this.owner = new Int8Array(count * nodeCount);
    const [ptGeV, charge, eta, d0Cm, weight] = truthNames.map(() => new Float32Array(count));
    this.truth = { ptGeV, charge, eta, d0Cm, weight: weight.fill(1) };
  }

  /** A layer keeps the first two stubs that it is given. Later ones are cut, and counted. */
  add(event: number, { layer, phi, bend, eta, owner }: Stub): void {
    const first = event * nodeCount + slots * layer;
    let slot = 0;
    while (slot < slots && this.isPresent[first + slot]) slot++;
    this.stubs++;
    if (slot === slots) {
      this.stubsCut++;
      return;
    }
    this.isPresent[first + slot] = 1;
    this.phi[first + slot] = phi;
    this.eta[first + slot] = eta;
    this.owner[first + slot] = owner;
    if (layer < bendLayers) this.bend[event * bendCount + slots * layer + slot] = bend;
  }

  /** The firmware's inputs. */
  batch(from = 0, to = this.count): Batch {
    const tensors = [this.isPresent, this.phi, this.bend, this.eta].map((values) => {
      const width = values.length / this.count;
      return values.subarray(from * width, to * width);
    });
    return { events: to - from, tensors };
  }

  /** These events, then their mirror images in phi, which are muons of the other charge. */
  withMirrors(): Sectors {
    const both = joinSectors([this, this]);
    for (const values of [both.phi, both.bend, both.truth.charge, both.truth.d0Cm])
      for (let at = values.length / 2; at < values.length; at++) values[at] = -values[at];
    // The lowest code has no negative.
    for (const [values, most] of [
      [both.phi, limits.phi[1]],
      [both.bend, limits.bend[1]],
    ] as const)
      for (let at = 0; at < values.length; at++) values[at] = Math.min(values[at], most);
    return both;
  }

  pick(isPicked: (event: number) => boolean): Sectors {
    const events = upTo(this.count).filter(isPicked);
    const picked = new Sectors(events.length);
    for (const [at, event] of events.entries()) picked.copy(at, this, event, 1);
    return picked;
  }

  copy(at: number, source: Sectors, from: number, count: number): void {
    for (const name of stubNames) {
      const width = name === "bend" ? bendCount : nodeCount;
      this[name].set(source[name].subarray(from * width, (from + count) * width), at * width);
    }
    for (const name of truthNames) this.truth[name].set(source.truth[name].subarray(from, from + count), at);
  }
}

export function joinSectors(parts: readonly Sectors[]): Sectors {
  const joined = new Sectors(parts.reduce((sum, { count }) => sum + count, 0));
  let at = 0;
  for (const part of parts) {
    joined.copy(at, part, 0, part.count);
    joined.stubs += part.stubs;
    joined.stubsCut += part.stubsCut;
    at += part.count;
  }
  return joined;
}
