/** The stubs of a sector as ports, each [sites, slots], and the packing of events into them. */

import type { Batch, ProgramBuilder, Signal } from "../../index.ts";
import { upTo } from "../../toolkit.ts";
import type { EndcapConfig } from "./config.ts";
import {
  bendUnitDeg,
  depthCm,
  isGem,
  phiPerDeg,
  type Ring,
  ringAt,
  type SectorEvent,
  type Stub,
  siteCount,
} from "./geometry.ts";

export const columnPhi = 32;
const correctionBits = 6;

/** `flags` has these bits, then the quality. A slot with a theta of 0 is empty. */
const flagBits = { variant: 0, front: 1, early: 2, quality: 3 };

export type StubSignals = Readonly<Record<"rawPhi" | "phi" | "column" | "theta" | "bend" | "flags", Signal>>;

export const flagOf = (flags: Signal, name: keyof typeof flagBits): Signal =>
  flags.bits(flagBits[name], name === "quality" ? 3 : 1);

/** A constant for each slot's ring. */
export function ofRing(flags: Signal, read: (ring: Ring) => number): Signal {
  const [first, second] = [0, 1].map((variant) =>
    upTo(siteCount).map((site) => [read(ringAt(site, variant))]),
  );
  return flagOf(flags, "variant").select(second, first);
}

/** In station 1 a track is steep enough that front and rear stubs must be moved along it to the z between them. */
function correction(bend: Signal, flags: Signal): Signal {
  const perBend = (ring: Ring): number =>
    (phiPerDeg * bendUnitDeg(ring) * (ring.rearZCm - ring.frontZCm)) / 2 / depthCm(ring);
  const factor = ofRing(flags, (ring) =>
    ring.site <= 1 ? Math.round(perBend(ring) * 2 ** correctionBits) : 0,
  );
  const shift = bend.multiply(factor).shiftRight(correctionBits, "halfCeil");
  return flagOf(flags, "front").select(shift, shift.negate());
}

export function stubPorts(builder: ProgramBuilder, slots: number): StubSignals {
  const shape = [siteCount, slots];
  const rawPhi = builder.input("phi", { shape, bits: 13 });
  const theta = builder.input("theta", { shape, bits: 7 });
  const bend = builder.input("bend", { shape, bits: 7, signed: true });
  const flags = builder.input("flags", { shape, bits: 6 });
  return builder.layer("stubs", () => {
    const phi = rawPhi.add(correction(bend, flags));
    return { rawPhi, phi, column: phi.shiftRight(Math.log2(columnPhi), "halfCeil"), theta, bend, flags };
  });
}

export type Packed = Batch &
  Readonly<{
    /** The stub in a slot, counted row by row over the sites. */
    stubAt(event: number, slot: number): Stub;
    /** Stubs beyond a site's capacity. */
    cut: number;
    outOfTime: number;
  }>;

/** The drift in a CSC can put a stub one crossing early. */
const isInTime = ({ ring, bx }: Stub): boolean => bx === 0 || (bx === -1 && ring.technology === "CSC");

/** A full site gives up its last stub of the lowest quality, if the newcomer is better. */
function slotToReplace(stubs: readonly Stub[], held: Int32Array, quality: number): number {
  let worst = 0;
  for (let slot = 1; slot < held.length; slot++) {
    const order = stubs[held[slot]].quality - stubs[held[worst]].quality || held[worst] - held[slot];
    if (order < 0) worst = slot;
  }
  return quality > stubs[held[worst]].quality ? worst : -1;
}

export function packStubs(
  events: readonly SectorEvent[],
  config: Pick<EndcapConfig, "stubsPerSite" | "gem">,
): Packed {
  const { stubsPerSite: slots, gem } = config;
  const size = siteCount * slots;
  const [phi, theta, bend, flags] = upTo(4).map(() => new Float32Array(events.length * size));
  const [held, filled] = [new Int32Array(events.length * size), new Int32Array(siteCount)];
  let [cut, outOfTime] = [0, 0];
  events.forEach(({ stubs }, event) => {
    filled.fill(0);
    for (let at = 0; at < stubs.length; at++) {
      const stub = stubs[at];
      if (!isInTime(stub)) outOfTime++;
      if (!isInTime(stub) || (!gem && isGem(stub.ring))) continue;
      const first = event * size + stub.ring.site * slots;
      let slot = filled[stub.ring.site]++;
      if (slot >= slots) {
        cut++;
        slot = slotToReplace(stubs, held.subarray(first, first + slots), stub.quality);
        if (slot < 0) continue;
      }
      held[first + slot] = at;
      phi[first + slot] = stub.phi;
      theta[first + slot] = stub.theta;
      bend[first + slot] = stub.bend;
      flags[first + slot] =
        (stub.ring.variant << flagBits.variant) |
        (stub.front << flagBits.front) |
        (-stub.bx << flagBits.early) |
        (stub.quality << flagBits.quality);
    }
  });
  const stubAt = (event: number, slot: number): Stub => events[event].stubs[held[event * size + slot]];
  return { events: events.length, tensors: [phi, theta, bend, flags], stubAt, cut, outOfTime };
}
