/** Trigger rates, from single muons weighted to a falling spectrum, and from sectors with pile-up alone. */

import { type Proportion, scaled, shareOf } from "../../toolkit.ts";
import { crossingRateKhz } from "../muons/index.ts";
import type { Truth } from "./geometry.ts";
import { ptStepGeV } from "./sector.ts";

/** Round guesses: the muons above 2 GeV that a collision sends into both endcaps, and how their density falls with pT. */
export const spectrum = { leastGeV: 2, perCollision: 1e-3, power: 4 };
const sectorsInAll = 12;
const bins = 20;

/** Flattens the sample in bins of 1 / pT, whatever it was drawn from, and then gives it the spectrum. */
export function spectrumWeights(muons: readonly Truth[]): number[] {
  const places = muons.map(({ qOverPt }) => Math.abs(qOverPt) * spectrum.leastGeV);
  const counts = new Array<number>(bins).fill(0);
  for (const place of places) if (place < 1) counts[Math.floor(place * bins)]++;
  return places.map((place) =>
    place < 1 ? place ** (spectrum.power - 2) / counts[Math.floor(place * bins)] : 0,
  );
}

export function muonRate(
  pt: readonly number[],
  weights: readonly number[],
  threshold: number,
  collisions: number,
): Proportion {
  const share = shareOf(
    pt.length,
    (row) => pt[row] >= threshold,
    (row) => weights[row],
  );
  return scaled(share, crossingRateKhz * collisions * spectrum.perCollision);
}

export function fakeRate(pt: readonly number[], threshold: number): Proportion {
  return scaled(
    shareOf(pt.length, (row) => pt[row] >= threshold),
    crossingRateKhz * sectorsInAll,
  );
}

/** The threshold at which `efficiencyAt` falls to `wanted`. It may lie between two steps of the 9-bit pT. */
export function thresholdFor(
  wanted: number,
  efficiencyAt: (threshold: number) => number,
): Readonly<{ below: number; share: number }> {
  let below = ptStepGeV;
  while (efficiencyAt(below + ptStepGeV) >= Math.max(wanted, Number.MIN_VALUE)) below += ptStepGeV;
  const [high, low] = [efficiencyAt(below), efficiencyAt(below + ptStepGeV)];
  return { below, share: high > low ? Math.max(0, (high - wanted) / (high - low)) : 0 };
}
