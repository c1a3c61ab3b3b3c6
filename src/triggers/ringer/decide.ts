/** The integer design, emulated, for candidates in memory. */

import { openEmulator } from "../../index.ts";
import type { EngineOptions } from "../../toolkit.ts";
import { ringGroups } from "./normalize.ts";
import { type Design, ringerProgram } from "./program.ts";

/** Ring sums in GeV, region after region, and one of each other value for each region. */
export type RingCandidates = Readonly<Record<"rings" | "etGeV" | "eta" | "pileup", Float64Array>>;

/** `bin` counts from 1, and is 0 outside every bin. */
export type RingerDecisions = Readonly<Record<"score" | "accept" | "bin", Float32Array | Float64Array>>;

export type Ringer = Readonly<{
  decide(candidates: RingCandidates): RingerDecisions;
  /** Ring sums so far that did not fit their port. */
  saturatedRings(): number;
  close(): void;
}>;

/**
 * Only the ratios of normalised rings count, so those of a region that the port could not hold are halved together
 * until it can. Saturating them would flatten the narrow shower that marks a TeV electron.
 */
function ringsOnPort(rings: Float64Array, { layout, normalization, arithmetic }: Design): Float64Array {
  if (ringGroups(layout, normalization).some(({ mode }) => mode === "none")) return rings;
  const mostGeV = (2 ** (arithmetic.ringBits - 1) - 1) / 2 ** arithmetic.ringFractionBits;
  let fitted = rings;
  for (let start = 0; start < rings.length; start += layout.count) {
    let magnitude = 0;
    for (let at = start; at < start + layout.count; at++) magnitude += Math.abs(rings[at]);
    if (!(magnitude > mostGeV && magnitude < Infinity)) continue;
    if (fitted === rings) fitted = rings.slice();
    const divisor = 2 ** Math.ceil(Math.log2(magnitude / mostGeV));
    for (let at = start; at < start + layout.count; at++) fitted[at] /= divisor;
  }
  return fitted;
}

/** In the order of the Program's inputs. */
export function portValues({ rings, etGeV, eta, pileup }: RingCandidates, design: Design): Float64Array[] {
  return [ringsOnPort(rings, design), etGeV, eta.map(Math.abs), pileup];
}

export async function openRinger(design: Design, { engine, threads }: EngineOptions = {}): Promise<Ringer> {
  const emulator = await openEmulator(ringerProgram(design), { engine, threads });
  return {
    decide(candidates) {
      const [score, accept, bin] = emulator.run({
        events: candidates.etGeV.length,
        tensors: portValues(candidates, design),
      }).tensors;
      return { score, accept, bin };
    },
    saturatedRings: () => emulator.overflows[0],
    close: () => emulator.close(),
  };
}
