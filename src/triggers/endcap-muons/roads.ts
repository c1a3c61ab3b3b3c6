/** From stubs to the best roads of a sector: a pattern at a key column of a zone. */

import type { ProgramBuilder, Signal } from "../../index.ts";
import { upTo } from "../../toolkit.ts";
import { type Bank, promptPatterns, thetaRange, usesSite } from "./bank.ts";
import type { EndcapConfig } from "./config.ts";
import { siteCount, zoneCount } from "./geometry.ts";
import { either } from "./logic.ts";
import { ofRing, type StubSignals } from "./stubs.ts";
import { scanImage, wordColumns } from "./windows.ts";

/** Key columns 33 to 144. */
const [firstKey, keyWords] = [33, 7];
/** The bit of the rank that each site sets. The four below them hold the straightness. */
const rankBits = [11, 10, 9, 8, 7, 5, 5, 4, 4, 6, 5, 12];
const outerCscBits = [2, 3, 4].reduce((mask, site) => mask | (1 << rankBits[site]), 0);
const straightness = [5, 6, 7, 8, 9, 8, 7, 6, 5, 0, 1, 2, 3, 4, 3, 2, 1, 0];
const allColumns = 2 ** wordColumns - 1;

/** A rank of 0 is no road. */
export type Road = Readonly<Record<"zone" | "pattern" | "key" | "rank", Signal>>;

/**
 * Whether the occupied sites make a track. It works bit by bit, so it serves words of columns and single flags.
 * `inZones` gives all ones in the zones named, and otherwise 0.
 */
export function isAccepted(has: (site: number) => Signal, inZones: (...zones: number[]) => Signal): Signal {
  const anyAt = (...sites: number[]): Signal => either(sites.map(has));
  const [outerCsc, third, fourth] = [anyAt(3, 4), anyAt(3, 7), anyAt(4, 8)];
  const [thirdOrFourth, thirdAndFourth] = [third.or(fourth), third.and(fourth)];
  const isGood = (first: Signal, second: Signal): Signal =>
    first.and(second).or(first.or(second).and(outerCsc));
  const hasThree = (first: Signal, second: Signal): Signal =>
    first.and(second.and(thirdOrFourth).or(thirdAndFourth));
  const [innerCsc, inner, second] = [anyAt(0, 11), anyAt(0, 9, 11), anyAt(2, 6, 10)];
  const [first, good] = [inner.or(anyAt(1, 5)), isGood(innerCsc.or(has(1)), has(2))];
  return either([
    good.and(hasThree(first, second).or(inZones(5).and(first).and(second.or(thirdOrFourth)))),
    inZones(0, 1).and(has(0)).and(has(11)),
    // Here a muon can cross both rings of station 1, and the outer one counts as station 2.
    inZones(4)
      .and(isGood(innerCsc, anyAt(1, 2)))
      .and(hasThree(inner, second.or(anyAt(1, 5)))),
  ]);
}

/** [zones, sites, slots] */
export function zoneFlags(builder: ProgramBuilder, { theta, flags }: StubSignals, bank: Bank): Signal {
  return builder.stack(
    upTo(zoneCount).map((zone) => {
      const [low, high] = [0, 1].map((end) =>
        ofRing(flags, (ring) => Math.max(1 - end, thetaRange(bank, ring, zone)?.[end] ?? 0)),
      );
      return theta.greaterOrEqual(low).and(theta.lessOrEqual(high));
    }),
  );
}

type Zone = Readonly<{ zone: number; sites: readonly number[]; patterns: readonly number[] }>;

/** Keeps the roads of top rank among [patterns, sites] words, one bit of the rank at a time. Gives rank, pattern and columns. */
function bestOfWord(builder: ProgramBuilder, fired: Signal, { zone, sites, patterns }: Zone): Signal {
  const has = (site: number): Signal =>
    sites.includes(site) ? fired.at(sites.indexOf(site), 1) : builder.constant(0);
  let alive = isAccepted(has, (...zones) =>
    builder.constant(zones.includes(zone) ? allColumns : 0),
  ).broadcast([patterns.length]);
  const parts: Signal[] = [];
  for (const bit of [...new Set(sites.map((site) => rankBits[site]))].sort((left, right) => right - left)) {
    const withBit = alive.and(either(sites.filter((site) => rankBits[site] === bit).map(has)));
    const isSet = withBit.notEqual(0).max();
    alive = isSet.select(withBit, alive);
    parts.push(isSet.shiftLeft(bit));
  }
  const place = alive.notEqual(0).argMax();
  const pattern = place.lookup(patterns);
  const occupied = either(parts);
  return builder.stack([
    occupied.equal(0).select(0, occupied.or(pattern.lookup(straightness))),
    pattern,
    alive.take(place),
  ]);
}

/** Drops a group of roads if one of the next word comes within two columns and ranks higher. The left one wins a tie. */
function withoutNeighbours(builder: ProgramBuilder, ranks: Signal, columns: Signal): Signal {
  const [left, right] = [columns.slice(0, -1), columns.slice(1)];
  const last = wordColumns - 1;
  const touch = left
    .bits(last)
    .and(right.bits(0).or(right.bits(1)))
    .or(left.bits(last - 1).and(right.bits(0)));
  const rightWins = ranks.slice(1).greater(ranks.slice(0, -1));
  const none = builder.constant(0, [1, zoneCount]);
  const loses = builder
    .concat([touch.and(rightWins), none])
    .or(builder.concat([none, touch.and(rightWins.not())]));
  return loses.select(0, ranks);
}

/** The place of the lower middle bit among those set in each word. */
function middleColumn(columns: Signal): Signal {
  const soFar = columns
    .toBits(wordColumns)
    .matrix(upTo(wordColumns).map((from) => upTo(wordColumns).map((to) => Number(from <= to))));
  return soFar
    .shiftLeft(1)
    .less(soFar.slice(-1, undefined, -1))
    .sum()
    .wrap(Math.log2(wordColumns));
}

/** Each signal has one element for each road, the best first. */
export function findRoads(
  builder: ProgramBuilder,
  stubs: StubSignals,
  inZone: Signal,
  bank: Bank,
  config: EndcapConfig,
): Road {
  const slots = config.stubsPerSite;
  const patterns = upTo(config.patterns === "all" ? 2 * promptPatterns : promptPatterns).sort(
    (left, right) => straightness[right] - straightness[left],
  );
  const columns = stubs.column.subtract(firstKey);
  const scanZone = (zone: number): Signal => {
    const sites = upTo(siteCount).filter((site) => usesSite(bank, zone, site));
    if (sites.length === 0) return builder.constant(0, [keyWords, 3]);
    const windows = patterns.flatMap((pattern) =>
      sites.map((site, row) => ({
        row,
        low: bank.windows[pattern][zone][site][0],
        high: bank.windows[pattern][zone][site][2],
      })),
    );
    const rows = sites.map((site) => ({
      stubs: upTo(slots).map((slot) => site * slots + slot),
      isMarked: inZone.at(zone).at(site),
    }));
    const image = { columns: columns.reshape([-1]), rows, words: keyWords };
    return scanImage(builder, image, windows, (fired) =>
      bestOfWord(builder, fired.reshape([-1, sites.length]), { zone, sites, patterns }),
    );
  };
  const best = builder.stack(upTo(zoneCount).map(scanZone), 1);
  return builder.layer("roads", () => {
    const [rank, pattern, words] = [13, 5, wordColumns].map((bits, at) => best.at(at, 2).wrap(bits));
    const ranks = withoutNeighbours(builder, rank, words).reshape([-1]);
    // With no outer CSC to fix its key column, one soft particle fires roads far apart, which would take every place.
    const isAnchored = ranks.and(outerCscBits).notEqual(0);
    const places = isAnchored.shiftLeft(13).or(ranks).topK(config.roads);
    const start = places.lookup((place) => firstKey + wordColumns * Math.floor(place / zoneCount));
    return {
      zone: places.lookup((place) => place % zoneCount),
      pattern: pattern.reshape([-1]).take(places),
      key: start.add(middleColumn(words.reshape([-1]).take(places))),
      rank: ranks.take(places),
    };
  });
}
