/** From a road to a track with one stub at each site, and from that to the inputs of the two networks. */

import type { ProgramBuilder, Signal } from "../../index.ts";
import { upTo } from "../../toolkit.ts";
import { type Bank, promptPatterns } from "./bank.ts";
import { bendSites, type Ring, siteCount, stationOfSite, zoneCount } from "./geometry.ts";
import { choose, either, median, withLastAxis } from "./logic.ts";
import { isAccepted, type Road } from "./roads.ts";
import { columnPhi, flagOf, ofRing, type StubSignals } from "./stubs.ts";

/** The widths of the fields of a track's row, in order. `slots` counts from 1 within each site, and 0 is no stub. */
export const trackFields = {
  mode: 1,
  zone: 1,
  pattern: 1,
  rank: 1,
  phi: 1,
  theta: 1,
  slots: siteCount,
  prompt: 36,
  displaced: 23,
};
export type TrackField = keyof typeof trackFields;
export const fieldStart = (field: TrackField): number =>
  Object.values(trackFields)
    .slice(0, Object.keys(trackFields).indexOf(field))
    .reduce((sum, width) => sum + width, 0);
/** Every feature is a signed number of this many bits. */
export const featureBits = 12;

export const stationPairs = [
  [0, 1],
  [0, 2],
  [0, 3],
  [1, 2],
  [1, 3],
  [2, 3],
];
/** For each station, the CSCs and then the RPC that stands in for them. */
export const standIns = [
  [0, 1, 5],
  [2, 6],
  [3, 7],
  [4, 8],
];

/** How far a stub's theta may lie from its track's. Displaced patterns allow twice as much. */
export function thetaWindow({ technology, site }: Ring): number {
  return { CSC: stationOfSite[site] === 1 ? 4 : 2, ME0: 4, iRPC: 2, RPC: 8, GEM: 6 }[technology];
}

/** One value for each site, and 0 where it has no stub. */
type Picked = Omit<StubSignals, "column"> & Readonly<{ has: Signal; slot: Signal }>;
type Track = Readonly<{ stubs: Picked; phi: Signal; theta: Signal }>;

function pickStubs(
  builder: ProgramBuilder,
  road: Road,
  stubs: StubSignals,
  inZone: Signal,
  bank: Bank,
): Track {
  const [low, centre, high] = upTo(3).map((part) => {
    const table = upTo(siteCount).map((site) =>
      bank.windows.flatMap((zones) => zones.map((zone) => zone[site][part])),
    );
    return withLastAxis(builder.constant(table).take(road.pattern.multiply(zoneCount).add(road.zone)));
  });
  const offset = stubs.column.subtract(road.key);
  const isInside = inZone
    .moveAxis(0, -1)
    .take(road.zone)
    .and(offset.greaterOrEqual(low))
    .and(offset.lessOrEqual(high));
  // Inside a window, a stub is less than 1,024 from its centre.
  const residual = stubs.phi.subtract(centre.add(road.key).multiply(columnPhi)).wrap(11, true);
  const quality = flagOf(stubs.flags, "quality");
  const nearness = (distance: Signal, bits: number): Signal =>
    distance
      .absolute()
      .wrap(bits)
      .xor(2 ** bits - 1);

  // The medians count one stub for each site, so that their size does not grow with the capacity.
  const voters = choose(isInside, quality.shiftLeft(5).or(nearness(residual.shiftRight(5), 5)));
  const theta = median(voters.read(stubs.theta), voters.isFound).wrap(7);
  const gap = stubs.theta.subtract(theta);
  const allowed = ofRing(stubs.flags, thetaWindow).shiftLeft(road.pattern.greaterOrEqual(promptPatterns));
  const isNear = isInside.and(gap.absolute().lessOrEqual(allowed));
  const shift = median(voters.read(residual), voters.read(isNear));

  const merit = either([
    quality.shiftLeft(16),
    nearness(gap, 5).shiftLeft(11),
    nearness(residual.subtract(shift), 11),
  ]);
  const { isFound, slot, read } = choose(isNear, merit);
  const [rawPhi, phi, bend, flags] = [stubs.rawPhi, stubs.phi, stubs.bend, stubs.flags].map(read);
  return {
    stubs: { has: isFound, slot, rawPhi, phi, theta: read(stubs.theta), bend, flags },
    phi: road.key.multiply(columnPhi).add(shift),
    theta,
  };
}

function promptFeatures(builder: ProgramBuilder, { stubs, phi }: Track): Signal {
  const quality = flagOf(stubs.flags, "quality");
  return builder.concat([
    stubs.has.select(stubs.phi.subtract(phi).clamp(-2048, 2047), 0),
    stubs.theta,
    stubs.bend.gather(bendSites.slice(0, -1)).shiftRight(1, "halfEven").clamp(-16, 15),
    stubs.bend.gather(bendSites.slice(-1)),
    flagOf(stubs.flags, "front").select(quality, quality.negate()).gather(bendSites),
  ]);
}

function displacedFeatures(builder: ProgramBuilder, { stubs }: Track): Signal {
  const firstOf = (values: Signal, sites: readonly number[]): Signal =>
    sites.reduceRight(
      (later, site) => stubs.has.at(site).select(values.at(site), later),
      builder.constant(0),
    );
  const byStation = (values: Signal): Signal =>
    builder.stack(standIns.map((sites) => firstOf(values, sites)));
  const ofCsc = (values: Signal): Signal =>
    builder.stack(standIns.map((sites) => firstOf(values, sites.slice(0, -1))));
  const ends = (values: Signal): Signal[] =>
    [0, 1].map((end) => values.gather(stationPairs.map((pair) => pair[end])));
  const has = byStation(stubs.has);
  const [hasInner, hasOuter] = ends(has);
  const differences = (values: Signal): Signal => {
    const [inner, outer] = ends(byStation(values));
    return hasInner.and(hasOuter).select(inner.subtract(outer).clamp(-2048, 2047), 0);
  };
  const front = flagOf(stubs.flags, "front");
  return builder.concat([
    differences(stubs.rawPhi),
    differences(stubs.theta),
    // A CSC's pattern number gives its bend in half strips.
    ofCsc(stubs.bend).shiftRight(4, "halfEven"),
    builder.stack([
      firstOf(front.select(1, -1), [0, 1]),
      firstOf(stubs.theta, [2, 3, 4]),
      stubs.has.at(1).and(stubs.has.at(0).not()),
    ]),
    has.and(ofCsc(stubs.has).not()),
  ]);
}

/** Gives a row of `trackFields`. Its mode is 0 if the road makes no track. */
export function buildTrack(
  builder: ProgramBuilder,
  road: Road,
  stubs: StubSignals,
  inZone: Signal,
  bank: Bank,
): Signal {
  const track = pickStubs(builder, road, stubs, inZone, bank);
  const { has, slot, flags } = track.stubs;
  const early = flagOf(flags, "early");
  const isInTime = has.and(early.not()).sum().greaterOrEqual(2).and(early.sum().lessOrEqual(2));
  const isTrack = isAccepted(
    (site) => has.at(site),
    (...zones) => either(zones.map((zone) => road.zone.equal(zone))),
  )
    .and(isInTime)
    .and(road.rank.notEqual(0));
  const mode = either(stationOfSite.map((station, site) => has.at(site).shiftLeft(4 - station)));
  return builder.concat([
    builder.stack([isTrack.select(mode, 0), road.zone, road.pattern, road.rank, track.phi, track.theta]),
    has.select(slot.add(1), 0),
    promptFeatures(builder, track),
    displacedFeatures(builder, track),
  ]);
}
