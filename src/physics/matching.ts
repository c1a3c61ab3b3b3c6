/** Pairs reconstructed jets and particles with true ones. */

import { munkres } from "munkres";
import { deltaR } from "../events/features/functions.ts";
import type { Kinematics } from "./jets.ts";

type Direction = Pick<Kinematics, "eta" | "phi">;
type Track = Pick<Kinematics, "pt" | "eta" | "phi">;

/** MLPF's conventions, so that figures can be compared with its publications. */
const matchRadius = 0.1;
const mostPtError = 0.5;
/** No pair within both limits costs more. */
const dearestPair = 2;

function distance(left: Direction, right: Direction): number {
  return deltaR(left.eta, left.phi, right.eta, right.phi);
}

/** For each reference, the index of the nearest jet within ΔR 0.1, or -1. Two may take the same one. */
export function matchJets(references: readonly Direction[], jets: readonly Direction[]): number[] {
  return references.map((reference) => {
    const distances = jets.map((jet) => distance(reference, jet));
    const least = Math.min(...distances);
    return least < matchRadius ? distances.indexOf(least) : -1;
  });
}

function isAcceptable(real: Track, found: Track): boolean {
  return distance(real, found) < matchRadius && Math.abs(found.pt - real.pt) < mostPtError * real.pt;
}

/**
 * For each true particle, the index of its reconstructed one, or -1. Pairs are one to one, at the least total of
 * (ΔR / 0.1)² + (Δ log pT / ln 2)², and count only within ΔR 0.1 and half of the true pT.
 *
 * With `pairsAll`, as in MLPF, pairs that will not count still cost their whole distance. One far fake can then
 * shift a chain of exact tracks off their particles. Otherwise, all such pairs cost the same.
 */
export function matchParticles(
  truth: readonly Track[],
  found: readonly Track[],
  { pairsAll = false }: Readonly<{ pairsAll?: boolean }> = {},
): number[] {
  const matches = truth.map(() => -1);
  if (truth.length === 0 || found.length === 0) return matches;
  const logPt = ({ pt }: Track): number => Math.log2(Math.max(pt, Number.MIN_VALUE));
  const foundLogs = found.map(logPt);
  const costs = truth.map((real) => {
    const own = logPt(real);
    return found.map((other, at) =>
      pairsAll || isAcceptable(real, other)
        ? (distance(real, other) / matchRadius) ** 2 + (foundLogs[at] - own) ** 2
        : dearestPair,
    );
  });
  for (const [row, column] of munkres(costs))
    if (isAcceptable(truth[row], found[column])) matches[row] = column;
  return matches;
}
