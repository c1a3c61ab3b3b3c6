/** Sector events: a leading muon, soft muons from pile-up, and stubs that belong to no muon. */

import { Random } from "../../index.ts";
import { d0Of, fire, type Gun } from "../muons/index.ts";
import { Chambers, loneStub } from "./chambers.ts";
import { acceptedEta, sectorUnits } from "./layers.ts";
import { leadingMuon, noMuon, Sectors, type Stub } from "./sectors.ts";

/**
 * For one sector and one collision. The spectrum is a guess, and the lone stubs bring the total to the three stubs
 * that full simulation has at pile-up 200.
 */
const collision = { muons: 0.0015, leastPtGeV: 2, power: 4.5, loneStubs: 0.0125 };
/** Both endcaps. */
export const sectorsInDetector = 6;
/** A processor also receives this much of each neighbour. */
const marginUnits = 150;
const circleUnits = 3 * sectorUnits;
const mostPtGeV = 200;
/** Pile-up muons are drawn from this many, since tracing is most of an event's cost. */
const libraryMuons = 20_000;
/** In a rate sample, muons above this are drawn evenly in log pT, and weighted. */
const hardPtGeV = 3;

export const promptGun: Gun = { ptGeV: [2.5, mostPtGeV], power: 1, eta: acceptedEta };
export const displacedGun: Gun = { ...promptGun, ptGeV: [5, mostPtGeV], maxD0Cm: 120, maxFlightCm: 100 };

/** `pileup` is a number of collisions, or a range to draw it from. */
export type Conditions = Readonly<{ pileup: number | readonly [number, number]; shareWithoutEta?: number }>;

/** Muons in a sector for each collision, above a pT. */
function muonsAbove(ptGeV: number): number {
  return collision.muons * (ptGeV / collision.leastPtGeV) ** (1 - collision.power);
}

/** Moves stubs to the frame of the processor that has the first of them. */
function inOwnSector(stubs: readonly Stub[]): Stub[] {
  const centre = sectorUnits * Math.round((stubs[0]?.phi ?? 0) / sectorUnits);
  return stubs.map((stub) => {
    const phi = stub.phi - centre;
    return { ...stub, phi: phi - circleUnits * Math.round(phi / circleUnits) };
  });
}

export class Simulation {
  readonly #random: Random;
  readonly #chambers: Chambers;
  readonly #library: Readonly<{ ptGeV: number; stubs: readonly Stub[] }>[] = [];

  constructor(seed: number, stream = 0) {
    this.#random = new Random(seed, stream);
    this.#chambers = new Chambers(this.#random);
  }

  /** With no gun, the events hold pile-up alone. */
  events(count: number, gun: Gun | undefined, conditions: Conditions): Sectors {
    const sectors = new Sectors(count);
    for (let event = 0; event < count; event++) this.#fill(sectors, event, gun, conditions, Infinity);
    return sectors;
  }

  /** Crossings with pile-up alone. Every other one has a hard muon, and the weights restore how rare that is. */
  rateEvents(count: number, pileup: number): Sectors {
    const sectors = new Sectors(count);
    const gun: Gun = { ...promptGun, ptGeV: [hardPtGeV, mostPtGeV] };
    const { ptGeV, weight } = sectors.truth;
    for (let event = 0; event < count; event++) {
      const isHard = event % 2 === 0;
      this.#fill(sectors, event, isHard ? gun : undefined, { pileup }, hardPtGeV);
      weight[event] = isHard
        ? pileup * muonsAbove(ptGeV[event]) * (collision.power - 1) * Math.log(mostPtGeV / hardPtGeV)
        : 1 - pileup * muonsAbove(hardPtGeV);
    }
    return sectors;
  }

  #fill(
    sectors: Sectors,
    event: number,
    gun: Gun | undefined,
    conditions: Conditions,
    softBelowGeV: number,
  ): void {
    const [random, { pileup, shareWithoutEta = 0 }] = [this.#random, conditions];
    const stubs = this.#pileupStubs(
      typeof pileup === "number" ? pileup : random.integer(...pileup),
      softBelowGeV,
    );
    if (gun) {
      const muon = fire(gun, random);
      stubs.push(...inOwnSector(this.#chambers.stubsOf(muon, leadingMuon)));
      sectors.truth.ptGeV[event] = muon.ptGeV;
      sectors.truth.charge[event] = muon.charge;
      sectors.truth.eta[event] = muon.eta;
      sectors.truth.d0Cm[event] = gun.maxD0Cm || gun.maxFlightCm ? d0Of(muon) : 0;
    }
    const hasEta = random.uniform() >= shareWithoutEta;
    // Stubs arrive in no order, so pile-up can take the muon's slot.
    for (const stub of random.shuffle(stubs))
      if (Math.abs(stub.phi) <= sectorUnits / 2 + marginUnits)
        sectors.add(event, hasEta ? stub : { ...stub, eta: 0 });
  }

  #pileupStubs(pileup: number, softBelowGeV: number): Stub[] {
    const [random, reach] = [this.#random, sectorUnits / 2 + marginUnits];
    const stubs: Stub[] = [];
    for (let left = random.poisson(pileup * collision.loneStubs); left > 0; left--)
      stubs.push(loneStub(random.integer(-reach, reach), noMuon, random));
    for (let owner = random.poisson(pileup * collision.muons); owner > leadingMuon; owner--) {
      const soft = this.#softMuon();
      if (soft.ptGeV < softBelowGeV) stubs.push(...soft.stubs.map((stub) => ({ ...stub, owner })));
    }
    return stubs;
  }

  #softMuon(): Readonly<{ ptGeV: number; stubs: readonly Stub[] }> {
    if (this.#library.length === libraryMuons) return this.#random.choice(this.#library);
    const muon = fire(
      { ptGeV: [collision.leastPtGeV, mostPtGeV], power: collision.power, eta: acceptedEta },
      this.#random,
    );
    const soft = { ptGeV: muon.ptGeV, stubs: inOwnSector(this.#chambers.stubsOf(muon, noMuon)) };
    this.#library.push(soft);
    return soft;
  }
}
