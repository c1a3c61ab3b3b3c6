/** The endcap's chambers on top of the shared propagation: stubs of a muon in its sector, and those of pile-up. */

import { Random } from "../../index.ts";
import { clamped } from "../../toolkit.ts";
import { type Crossing, d0Of, fire, type Gun, Tracer } from "../muons/index.ts";
import {
  bendSites,
  bendUnitDeg,
  depthCm,
  keySite,
  marginDeg,
  phiPerDeg,
  type Ring,
  rings,
  type SectorEvent,
  type Stub,
  sectorDeg,
  siteZCm,
  thetaCode,
  zoneEtaEdges,
} from "./geometry.ts";

const degrees = 180 / Math.PI;
/** A sector's key columns start this far below its edge, and end as far below the next one. */
const keyLeadDeg = 4.8;
const siteEfficiency = 0.97;
/** The length of the cells that measure the radius: wire groups, rolls or partitions. These are round guesses. */
const radialCellCm = { CSC: 3, RPC: 55, iRPC: 7, GEM: 16, ME0: 11 };
/** The error of a line's shift across six layers, over that of one layer. */
const slopeError = 5 / Math.sqrt(17.5);
const layerEfficiency = 0.97;
const earlyShare = 0.05;

/** Round guesses for one sector at 200 collisions. Soft particles cross station 1 and stop in the steel behind it. */
const pileUpModel = {
  collisions: 200,
  loneStubs: { CSC: 0.15, RPC: 0.15, iRPC: 0.4, GEM: 1, ME0: 3 },
  softParticles: 0.5,
  lastZCm: 630,
  /** The spread of their change of phi with z. */
  slopeDegPerCm: 0.04,
};

/** All are flat in 1 / pT. */
const sample = { eta: [1.2, 2.5], power: 2 } as const;
export const guns = {
  prompt: { ...sample, ptGeV: [2, 7000] },
  displaced: { ...sample, ptGeV: [2, 7000], maxD0Cm: 120 },
  hardDisplaced: { ...sample, ptGeV: [14, 7000], maxD0Cm: 120 },
} as const satisfies Record<string, Gun>;

export const isInAcceptance = (eta: number): boolean =>
  eta <= zoneEtaEdges[0] && eta >= (zoneEtaEdges.at(-1) as number);

const discsZCm = [
  ...new Set([siteZCm[keySite], ...rings.flatMap(({ frontZCm, rearZCm }) => [frontZCm, rearZCm])]),
];
const discsOfRings = rings.map(({ frontZCm, rearZCm }) =>
  [rearZCm, frontZCm].map((z) => discsZCm.indexOf(z)),
);
const radiusOf = ({ x, y }: Crossing): number => Math.sqrt(x * x + y * y);
const azimuthDeg = ({ x, y }: Crossing): number => Math.atan2(y, x) * degrees;
const wrapDeg = (angle: number): number => angle - 360 * Math.round(angle / 360);
/** Chambers are counted from the sector's edge, and every other one stands in front. */
const frontAt = (ring: Ring, phiDeg: number): number => Math.floor(phiDeg / ring.chamberDeg) & 1;
const centreOf = (value: number, cell: number): number => (Math.floor(value / cell) + 0.5) * cell;

export class SectorSimulation {
  readonly #random: Random;
  readonly #tracer = new Tracer({ discsZCm });

  constructor(seed: number, stream = 0) {
    this.#random = new Random(seed, stream);
  }

  /** The stubs of one muon, in the sector whose key columns it crosses in station 2. */
  muon(gun: Gun): SectorEvent {
    const muon = fire(gun, this.#random);
    this.#tracer.trace(muon, this.#random);
    const { discs } = this.#tracer;
    const [key] = discs;
    const keyDeg = key.isReached ? azimuthDeg(key) : muon.phi * degrees;
    const edgeDeg = sectorDeg * Math.floor((keyDeg + keyLeadDeg) / sectorDeg);
    const stubs: Stub[] = [];
    for (let at = 0; at < rings.length; at++) {
      const [ring, [rear, front]] = [rings[at], discsOfRings[at]];
      const radius = radiusOf(discs[front]);
      if (!discs[front].isReached || radius < 0.9 * ring.innerCm || radius > 1.1 * ring.outerCm) continue;
      const frontDeg = wrapDeg(azimuthDeg(discs[front]) - edgeDeg);
      const isFront = frontAt(ring, frontDeg);
      const crossing = discs[isFront ? front : rear];
      if (!crossing.isReached || this.#random.uniform() > siteEfficiency) continue;
      const r = radiusOf(crossing);
      const slope = (degrees * (crossing.x * crossing.uy - crossing.y * crossing.ux)) / (r * r * crossing.uz);
      const phiDeg = crossing === discs[front] ? frontDeg : wrapDeg(azimuthDeg(crossing) - edgeDeg);
      this.#measure(stubs, ring, { phiDeg, r, slope, front: isFront }, true);
    }
    const eta = gun.maxD0Cm && key.isReached ? Math.asinh(key.z / radiusOf(key)) : muon.eta;
    return { stubs, muon: { qOverPt: muon.charge / muon.ptGeV, eta, d0Cm: gun.maxD0Cm ? d0Of(muon) : 0 } };
  }

  /** The same event with pile-up, in an order that does not favour the muon. */
  withPileUp({ stubs: own, muon }: SectorEvent, collisions: number): SectorEvent {
    const [random, stubs, share] = [this.#random, [...own], collisions / pileUpModel.collisions];
    const anyPhi = (): number => random.uniform() * (sectorDeg + 20) - 20;
    const anySlope = (): number => pileUpModel.slopeDegPerCm * random.normal();
    const anyRadius = ({ innerCm, outerCm }: Ring): number =>
      innerCm * (outerCm / innerCm) ** (random.uniform() ** 2);
    for (const ring of rings) {
      for (let left = random.poisson(share * pileUpModel.loneStubs[ring.technology]); left > 0; left--) {
        const phiDeg = anyPhi();
        this.#measure(
          stubs,
          ring,
          { phiDeg, r: anyRadius(ring), slope: anySlope(), front: frontAt(ring, phiDeg) },
          false,
        );
      }
    }
    for (let left = random.poisson(share * pileUpModel.softParticles); left > 0; left--) {
      const [startDeg, slope, tanTheta] = [
        anyPhi(),
        anySlope(),
        anyRadius({ ...rings[0], innerCm: 100 }) / siteZCm[0],
      ];
      for (const ring of rings.filter(({ rearZCm }) => rearZCm < pileUpModel.lastZCm)) {
        const front = frontAt(ring, startDeg);
        const z = front ? ring.frontZCm : ring.rearZCm;
        this.#measure(
          stubs,
          ring,
          { phiDeg: startDeg + slope * (z - siteZCm[0]), r: z * tanTheta, slope, front },
          false,
        );
      }
    }
    for (let at = 0; at < own.length; at++) {
      const other = Math.floor(random.uniform() * stubs.length);
      [stubs[at], stubs[other]] = [stubs[other], stubs[at]];
    }
    return { stubs, muon };
  }

  #measure(
    stubs: Stub[],
    ring: Ring,
    hit: Readonly<Record<"phiDeg" | "r" | "slope" | "front", number>>,
    isMuon: boolean,
  ): void {
    const { phiDeg, r, slope, front } = hit;
    // A sector also receives one chamber from below its edge.
    if (r < ring.innerCm || r >= ring.outerCm || phiDeg < -ring.chamberDeg || phiDeg >= sectorDeg) return;
    const random = this.#random;
    const radius = ring.innerCm + centreOf(r - ring.innerCm, radialCellCm[ring.technology]);
    const theta = thetaCode(degrees * Math.atan(radius / (front ? ring.frontZCm : ring.rearZCm)));
    if (theta < 1 || theta > 127) return;
    let [bend, quality] = [0, 0];
    if (bendSites.includes(ring.site)) {
      const shiftDeg =
        slope * depthCm(ring) + ((slopeError * ring.pitchDeg) / Math.sqrt(12)) * random.normal();
      bend = clamped(Math.round(shiftDeg / bendUnitDeg(ring)), -64, 63);
      const luck = random.uniform();
      quality = luck < layerEfficiency ** 6 ? 6 : luck < 0.99 ? 5 : 4;
    }
    const phi = Math.round(phiPerDeg * (centreOf(phiDeg, ring.pitchDeg) + marginDeg));
    const bx = ring.technology === "CSC" && random.uniform() < earlyShare ? -1 : 0;
    stubs.push({ ring, phi, theta, bend, quality, front, bx, isMuon });
  }
}

/** Without a gun, the events have pile-up alone. */
export function* generate(
  count: number,
  seed: number,
  gun: Gun | undefined,
  collisions: number,
): Iterable<SectorEvent> {
  const simulation = new SectorSimulation(seed);
  for (let event = 0; event < count; event++) {
    const bare = gun ? simulation.muon(gun) : { stubs: [] };
    yield collisions > 0 ? simulation.withPileUp(bare, collisions) : bare;
  }
}
