/** The Analytical Method's search for stubs among the hits of one chamber. */

import { groupBy } from "../../toolkit.ts";
import { type DtConfig, dtDefaults } from "./config.ts";
import { barrel, cellWidthCm, wirePosition } from "./geometry.ts";
import type { Hit } from "./link.ts";
import { asStub, correlate, type Fit, fitSuperlayer, hitX, hitZ, lineAt, type Stub } from "./stub-fit.ts";

export type StubOptions = DtConfig["stubs"] & Readonly<{ driftCmPerNs: number }>;

/** The limits of |slope| for theta stubs that come from the collision, by |wheel|. */
const thetaSlopes = [
  [0, 0.5],
  [0.2, 0.9],
  [0.5, 1.3],
];

/** Times are whole ns, which moves a fitted t0 by up to this. */
const roundingNs = 1.5;

/** So few are quicker to try than to search. */
const fewItems = 16;
const noHits: readonly Hit[] = [];

const everySides = [0, 1, 2, 3, 4].map((count) =>
  Array.from({ length: 2 ** count }, (_, bits) =>
    Array.from({ length: count }, (_, at) => ((bits >> at) & 1 ? 1 : -1)),
  ),
);

function longestDriftNs({ driftCmPerNs }: StubOptions): number {
  return cellWidthCm / 2 / driftCmPerNs;
}

/** Of items in order of time, at least those within a span of a time. It keeps long streams from taking n² steps. */
function nearInTime<Item>(
  items: readonly Item[],
  timeOf: (item: Item) => number,
  time: number,
  spanNs: number,
): readonly Item[] {
  const countBefore = (limit: number): number => {
    let [low, high] = [0, items.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (timeOf(items[middle]) < limit) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  return items.length < fewItems
    ? items
    : items.slice(countBefore(time - spanNs - 1), countBefore(time + spanNs + 1));
}

const hitTime = ({ time }: Hit): number => time;
const fitTime = ({ t0 }: Fit): number => t0;

function wireOf({ chamber, sl, layer, wire }: Hit): number {
  return wirePosition(chamber.layers[sl - 1][layer - 1], wire);
}

/** Hits in three or four layers, on a path of cells that touch, and near enough in time for one track. */
function groupsOf(hits: readonly Hit[], options: StubOptions): Hit[][] {
  const byCell = groupBy(hits, ({ layer, wire }) => 8 * wire + layer);
  const spanNs = longestDriftNs(options) + 2 * roundingNs;
  const groups: Hit[][] = [];
  const extend = (group: Hit[]): void => {
    if (group.length >= 3) groups.push(group);
    const last = group[group.length - 1];
    // One layer of the four may be left out.
    for (let layer = last.layer + 1; layer <= Math.min(4, group.length + 2); layer++) {
      const reach = ((layer - last.layer) * cellWidthCm) / 2 + 0.01;
      for (let wire = last.wire - 1; wire <= last.wire + 1; wire++) {
        for (const hit of nearInTime(byCell.get(8 * wire + layer) ?? noHits, hitTime, last.time, spanNs)) {
          const touches = Math.abs(wireOf(hit) - wireOf(last)) < reach;
          if (touches && group.every(({ time }) => Math.abs(time - hit.time) <= spanNs))
            extend([...group, hit]);
        }
      }
    }
  };
  for (const hit of hits) if (hit.layer <= 2) extend([hit]);
  return groups;
}

function isInTime({ time }: Hit, t0: number, options: StubOptions): boolean {
  return time - t0 >= -roundingNs && time - t0 <= longestDriftNs(options) + roundingNs;
}

function passesCuts({ hits, slope, t0, residualCm2 }: Fit, options: StubOptions): boolean {
  const [{ chamber, sl }] = hits;
  const [least, most] = sl === 2 ? thetaSlopes[Math.abs(chamber.wheel)] : [0, 1];
  return (
    Math.abs(slope) >= least &&
    Math.abs(slope) <= most &&
    residualCm2 <= options.residualCm2 &&
    hits.every((hit) => isInTime(hit, t0, options))
  );
}

function fitsIn(hits: readonly Hit[], options: StubOptions): Fit[] {
  const fits: Fit[] = [];
  for (const group of hits.length < 3 ? [] : groupsOf(hits, options)) {
    for (const sides of everySides[group.length]) {
      const fit = fitSuperlayer(group, sides, options.driftCmPerNs);
      if (fit && passesCuts(fit, options)) fits.push(fit);
    }
  }
  return fits;
}

function pairsOf(inner: readonly Fit[], outer: readonly Fit[], options: StubOptions): Stub[] {
  const pairs: Stub[] = [];
  const inOrder = outer.toSorted((left, right) => left.t0 - right.t0);
  for (const first of inner) {
    for (const second of nearInTime(inOrder, fitTime, first.t0, options.pairTimeNs)) {
      const slope = (first.x - second.x) / (first.z - second.z);
      if (Math.abs(first.t0 - second.t0) > options.pairTimeNs || Math.abs(slope) > 1) continue;
      const fit = correlate(first, second, options.driftCmPerNs);
      if (fit.residualCm2 <= options.pairResidualCm2) pairs.push(asStub(fit, 0, fit.hits.length));
    }
  }
  return pairs;
}

function isConfirmed(fit: Fit, others: readonly Hit[], options: StubOptions): boolean {
  const missBy = (hit: Hit, side: number): number =>
    Math.abs(hitX(hit, side, fit.t0, options.driftCmPerNs) - lineAt(fit, hitZ(hit)));
  const near = nearInTime(others, hitTime, fit.t0, longestDriftNs(options) + roundingNs).filter(
    (hit) => isInTime(hit, fit.t0, options) && Math.min(missBy(hit, 1), missBy(hit, -1)) <= options.confirmCm,
  );
  return near.some(({ layer }) => layer !== near[0].layer);
}

/**
 * Of stubs that share a hit, keeps the best quality and then the smallest residual. Three hits fit exactly,
 * so nothing tells their solutions apart, and stubs that tie are all kept.
 */
function thinned(stubs: Stub[]): Stub[] {
  const owners = new Map<Hit, Stub>();
  const ties = (left: Stub, right: Stub): boolean =>
    left.quality === right.quality && Math.abs(left.residualCm2 - right.residualCm2) < 1e-9;
  return stubs
    .sort((left, right) => right.quality - left.quality || left.residualCm2 - right.residualCm2)
    .filter((stub) => {
      if (!stub.hits.every((hit) => ties(stub, owners.get(hit) ?? stub))) return false;
      for (const hit of stub.hits) owners.set(hit, stub);
      return true;
    });
}

/** The phi and theta stubs of one chamber in one event, best first. */
export function findStubs(hits: readonly Hit[], given: Partial<StubOptions> = {}): Stub[] {
  if (hits.length < 3) return [];
  const options = { ...dtDefaults.stubs, driftCmPerNs: barrel.driftCmPerNs, ...given };
  const inOrder = hits.toSorted((left, right) => left.time - right.time);
  const bySuperlayer = [1, 2, 3].map((sl) => inOrder.filter((hit) => hit.sl === sl));
  const fits = bySuperlayer.map((inOne) => fitsIn(inOne, options));
  const singles = fits.flatMap((inOne, at) =>
    inOne.map((fit) => {
      const isBacked = at !== 1 && isConfirmed(fit, bySuperlayer[2 - at], options);
      return asStub(fit, at + 1, (fit.hits.length === 4 ? 3 : 1) + Number(isBacked));
    }),
  );
  return thinned([...pairsOf(fits[0], fits[2], options), ...singles]);
}
