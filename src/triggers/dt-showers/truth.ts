import { groupBy } from "../../toolkit.ts";
import type { Chamber } from "./geometry.ts";
import type { Hit } from "./link.ts";
import type { Line } from "./stub-fit.ts";

/** `pdg` is the type of the particle that made the hit, or 0 for noise. */
export type TruthHit = Hit & Readonly<{ pdg: number }>;

/** `muon` has its line in each chamber that it crosses. An event with no muon has a momentum of 0. */
export type TruthEvent = Readonly<{
  hits: readonly TruthHit[];
  momentumGeV: number;
  muon: ReadonlyMap<Chamber, Line>;
}>;

/** The columns of truth in a table of hits. The last two are the muon's line in the hit's chamber. */
export const truthColumns = ["pdg", "crossed", "muonP", "muonX", "muonTanPsi"];

const leastCells = 8;

/** The authors' rule for one superlayer. Their first type, with a muon, is a case of their second. */
function isShower(hits: readonly TruthHit[]): boolean {
  if (hits.length < leastCells || !hits.some(({ pdg }) => Math.abs(pdg) === 11)) return false;
  const cells = new Set(hits.map(({ layer, wire }) => `${layer} ${wire}`));
  const entries = new Map(hits.map(({ layer, wire, pdg }) => [`${layer} ${wire} ${pdg}`, wire]));
  const wires = [...entries.values()];
  const sum = wires.reduce((total, wire) => total + wire, 0);
  const squares = wires.reduce((total, wire) => total + wire * wire, 0);
  // The sample variance exceeds 1, in integers.
  return cells.size >= leastCells && wires.length * squares - sum * sum > wires.length * (wires.length - 1);
}

/** The chambers with a true shower in any superlayer. */
export function trueShowers(hits: readonly TruthHit[]): Set<Chamber> {
  const superlayers = groupBy(hits, ({ chamber, sl }) => 4 * chamber.index + sl).values();
  return new Set([...superlayers].filter(isShower).map(([{ chamber }]) => chamber));
}
