/** The 2021 firmware algorithm: 3 zones, 7 patterns, four tracks and a 40-input network, from the user's tables. */

import { type Program, ProgramBuilder, type Signal } from "../../index.ts";
import { upTo } from "../../toolkit.ts";
import { bendSites, siteNames } from "./geometry.ts";
import { choose, moveUp, sharesWithEarlier, withLastAxis } from "./logic.ts";
import { layout2021, ports2021, type Tables2021, windowBias } from "./tables-2021.ts";
import { scanImage, wordColumns } from "./windows.ts";

const { chambers, slots, zones, patterns, rows, features: featureCount } = layout2021;
const stubCount = chambers * slots;
const [columnCount, firstPhi, sectorCentrePhi, trackCount, thetaWindow] = [288, 432, 2744, 4, 8];
/** A track is known by the first stub that it has in each of these lists of sites. */
const stationSites = [[0, 9, 1, 5], [2, 10, 6], [3, 7], [4, 8], [11]];

type Stubs = Record<keyof typeof ports2021, Signal> & Readonly<{ column: Signal; inZone: Signal }>;

function readStubs(builder: ProgramBuilder): Stubs {
  const entries = Object.entries(ports2021).map(([name, [min, max]]) => [
    name,
    builder.input(name, { shape: [stubCount], min, max }),
  ]);
  const ports: Record<keyof typeof ports2021, Signal> = Object.fromEntries(entries);
  const isUsed = ports.valid.and(ports.phi.greaterOrEqual(firstPhi)).and(ports.time_zones.bits(2));
  return {
    ...ports,
    column: ports.phi.subtract(firstPhi).shiftRight(4),
    inZone: builder.stack(upTo(zones).map((zone) => ports.zones.bits(zones - 1 - zone).and(isUsed))),
  };
}

/** Repeats each list's last stub until all are equally long. A repeat loses every tie. */
function evened(lists: readonly number[][]): number[][] {
  const longest = Math.max(...lists.map(({ length }) => length));
  return lists.map((list) => upTo(longest).map((at) => list[Math.min(at, list.length - 1)] ?? 0));
}

const hostOf = (tables: Tables2021, stub: number): number => tables.chamberHost[Math.floor(stub / slots)];

/** For each column, the best pattern's quality above three bits that prefer the first pattern. */
function scanZone(builder: ProgramBuilder, stubs: Stubs, tables: Tables2021, zone: number): Signal {
  const isMarked = stubs.inZone.at(zone).and(stubs.column.less(columnCount));
  const imageRows = upTo(rows).map((row) => {
    const members = upTo(stubCount).filter((stub) => tables.hostRow[hostOf(tables, stub)][zone] === row);
    return members.length > 0
      ? { stubs: members, isMarked: isMarked.gather(members) }
      : { stubs: [0], isMarked: builder.constant([0]) };
  });
  const windows = tables.patterns[zone].flatMap((pattern) =>
    pattern.map(([low, , high], row) => ({ row, low: low - windowBias, high: high - windowBias })),
  );
  const image = { columns: stubs.column, rows: imageRows, words: columnCount / wordColumns };
  const best = scanImage(builder, image, windows, (fired) => {
    const addresses = fired.reshape([patterns, rows]).toBits(wordColumns).transpose([2, 0, 1]).fromBits();
    return addresses
      .lookup(tables.activation[zone])
      .shiftLeft(3)
      .or(upTo(patterns).map((pattern) => 7 - pattern))
      .max();
  });
  return best.reshape([-1]);
}

/** Gives [4, (zone, column, pattern, quality)]. */
function findRoads(builder: ProgramBuilder, stubs: Stubs, tables: Tables2021): Signal {
  const keys = builder.stack(upTo(zones).map((zone) => scanZone(builder, stubs, tables, zone)));
  return builder.layer("select", () => {
    const quality = keys.shiftRight(3);
    const edge = builder.constant(0, [zones, 1]);
    const padded = builder.concat([edge, quality, edge], 1);
    const isPeak = quality
      .greater(padded.slice(0, -2, 1))
      .and(quality.greaterOrEqual(padded.slice(2, undefined, 1)));
    // Two neighbours are never both peaks, which halves what must be sorted.
    const [arePeaks, pairs] = [isPeak, keys].map((values) => values.reshape([-1, 2]));
    const isOdd = arePeaks.at(1, 1);
    const peaks = isOdd.select(pairs.at(1, 1), arePeaks.at(0, 1).select(pairs.at(0, 1), 0));
    const qualities = peaks.shiftRight(3);
    const best = qualities.topK(trackCount);
    const places = best.shiftLeft(1).add(isOdd.take(best));
    const zone = places.thresholds([columnCount, 2 * columnCount]);
    const column = places.subtract(zone.multiply(columnCount)).wrap(9);
    return builder.stack([zone, column, peaks.wrap(3).take(best).xor(7), qualities.take(best)], 1);
  });
}

/** The median of three that are all present, or else the smallest present, where 0 means missing. */
function middleTheta([first, second, third]: readonly Signal[]): Signal {
  const [a, b, c] = [first, second, third].map((theta) => theta.subtract(1).wrap(8));
  const middle = a.minimum(b).maximum(a.maximum(b).minimum(c));
  const isComplete = first.notEqual(0).and(second.notEqual(0)).and(third.notEqual(0));
  return isComplete.select(middle, a.minimum(b).minimum(c)).add(1).wrap(8);
}

function trackTheta(theta1: Signal, theta2: Signal): Signal {
  const [one, two] = [theta1, theta2].map(
    (theta) =>
      (site: number): Signal =>
        theta.at(site),
  );
  const outer = [
    [2, 3, 4].map(one),
    [2, 3, 4].map(two),
    [one(10).equal(0).select(one(6), one(10)), one(7), one(8)],
  ];
  const inner = [[one(1), one(0), two(11)], [1, 0, 11].map(two), [5, 9, 11].map(one)];
  const [usual, spare] = [outer, inner].map((groups) => middleTheta(groups.map(middleTheta)));
  return usual.equal(0).select(spare, usual);
}

function isNeighbour(stub: number): boolean {
  const chamber = Math.floor(stub / slots);
  return (chamber >= 45 && chamber <= 53) || (chamber >= 99 && chamber <= 107) || chamber === 114;
}

/** Gives the 40 features, then each site's stub number plus one, or 0. */
function buildTrack(builder: ProgramBuilder, road: Signal, stubs: Stubs, tables: Tables2021): Signal {
  const [zone, column, pattern, quality] = [2, 9, 3, 6].map((bits, at) => road.at(at).wrap(bits));
  const candidates = evened(
    siteNames.map((_, site) =>
      upTo(stubCount)
        .filter((stub) => tables.hostSite[hostOf(tables, stub)] === site)
        .sort((left, right) => Number(isNeighbour(right)) - Number(isNeighbour(left))),
    ),
  );
  const bySite = (values: Signal): Signal => values.gather(candidates.flat()).reshape([siteNames.length, -1]);
  const [low, centre, high] = upTo(3).map((part) => {
    const table = siteNames.map((_, site) =>
      tables.patterns.flatMap((ofZone, at) =>
        ofZone.map((each) => each[tables.siteRow[at][site]][part] - windowBias),
      ),
    );
    return withLastAxis(builder.constant(table).take(zone.multiply(patterns).add(pattern)).add(column));
  });
  const phiAt = (key: Signal): Signal => key.shiftLeft(4).add(firstPhi + 8);
  const isInside = bySite(stubs.inZone.transpose().take(zone).and(quality.notEqual(0)))
    .and(bySite(stubs.column).greaterOrEqual(low))
    .and(bySite(stubs.column).lessOrEqual(high));
  // Inside a window, a distance has ten bits at most.
  const choice = choose(isInside, bySite(stubs.phi).subtract(phiAt(centre)).absolute().wrap(10).xor(1023));
  const chosen = (values: Signal): Signal => choice.read(bySite(values));

  const thetas = [stubs.theta1, stubs.theta2].map(chosen);
  const theta = trackTheta(thetas[0], thetas[1]);
  const [gap1, gap2] = thetas.map((own) => own.equal(0).select(thetaWindow, own.subtract(theta)));
  const gap = gap2.absolute().less(gap1.absolute()).select(gap2, gap1);
  const isKept = gap.absolute().less(thetaWindow);
  const kept = (values: Signal): Signal => isKept.select(values, 0);
  const ofTrack = builder.stack([phiAt(column).subtract(sectorCentrePhi), theta, quality, 0]);
  return builder.concat([
    kept(chosen(stubs.phi).subtract(phiAt(column))),
    kept(gap.wrap(4, true)),
    ...[stubs.bend, stubs.quality].map((values) => kept(chosen(values)).gather(bendSites)),
    isKept.max().select(ofTrack, 0),
    kept(choice.read(builder.constant(candidates)).add(1)),
  ]);
}

function inversePt(features: Signal, network: Tables2021["network"]): Signal {
  let [values, fractionBits] = [features.multiply(network.inputScale).wrap(14, true), 10];
  for (const { weights, bias } of network.layers) {
    const sums = values.matrix(weights).add(bias.map((each) => each * 2 ** fractionBits));
    values = sums
      .shiftRight(fractionBits - 3, "halfCeil")
      .clamp(-2048, 2047)
      .lookup((code) => Math.round(8192 * Math.tanh(code / 512)));
    fractionBits = 13;
  }
  const sum = values
    .multiply(network.outputWeights)
    .shiftRight(2)
    .sum()
    .add(network.outputBias * 2 ** 11);
  return sum.shiftRight(13, "halfCeil").clamp(-8192, 8191);
}

export function finder2021(tables: Tables2021): Program {
  const builder = new ProgramBuilder("endcap_2021");
  const stubs = readStubs(builder);
  const roads = findRoads(builder, stubs, tables);
  const built = builder.layer("tracks", () =>
    builder.map([roads], (road) => buildTrack(builder, road, stubs, tables)),
  );
  const tracks = builder.layer("duplicates", () => {
    const firstOf = (sites: readonly number[]): Signal =>
      sites
        .map((site) => built.at(featureCount + site, 1))
        .reduceRight((later, id) => id.equal(0).select(later, id));
    const ids = builder.stack(stationSites.map(firstOf), 1);
    return moveUp(built, sharesWithEarlier(builder, ids, ids.notEqual(0)).not());
  });
  const [features, ids] = [tracks.slice(0, featureCount, 1), tracks.slice(featureCount, undefined, 1)];
  builder.output("features", features);
  builder.output("stub_ids", ids.equal(0).select(stubCount, ids.subtract(1)).wrap(8));
  builder.output("is_track", ids.notEqual(0).max());
  builder.output(
    "inverse_pt",
    builder.layer("network", () => builder.map([features], (one) => inversePt(one, tables.network))),
  );
  return builder.build();
}
