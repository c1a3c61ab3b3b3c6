/** The twelve boards of the Barrel Filter: deals stubs and showers to its Programs, and removes duplicates. */

import { openEmulator } from "../../index.ts";
import { type EngineOptions, groupBy, modulo } from "../../toolkit.ts";
import type { DtConfig } from "./config.ts";
import {
  acrossSector,
  type Chamber,
  crossingsPerOrbit,
  type Detector,
  facingSector,
  globalPoint,
  sectorCount,
  wirePosition,
} from "./geometry.ts";
import { planeIndex, planesOf, showerMatcher, stubPorts } from "./matcher.ts";
import { nearbyShowers, phiCodes } from "./nearby.ts";
import { Pairings, type Slot } from "./pairings.ts";
import type { Shower } from "./showers.ts";
import type { Stub } from "./stub-fit.ts";

export type Primitives = Readonly<{ stubs: readonly Stub[]; showers: readonly Shower[] }>;

/** `theta` is 1 where theta stubs confirm the match, -1 where they contradict it, and 0 where there are none to ask. */
export type Match = Readonly<{ stub: Stub; shower: Shower; theta: number }>;

/** `isIsolated`: no stub from a third station points at either shower, as a muon's would. */
export type ShowerPair = Readonly<{ first: Shower; second: Shower; isIsolated: boolean }>;

/** `duplicates` counts the matches that a further board found again. */
export type Filtered = { matches: Match[]; pairs: ShowerPair[]; duplicates: number };

type Located = Readonly<{ chamber: Chamber }>;

/** Theta stubs can be steeper than the matcher's port, so all lengths along the beam are halved. */
const thetaScale = 0.5;

function sectorsApart(from: number, to: number): number {
  return modulo(to - from + sectorCount / 2, sectorCount) - sectorCount / 2;
}

/** What each board sees: all wheels of its own sector and the two beside it. */
function onBoards<Item extends Located>(items: readonly Item[]): Item[][] {
  const boards = Array.from({ length: sectorCount }, (): Item[] => []);
  for (const item of items)
    for (const step of [-1, 0, 1])
      boards[modulo(facingSector(item.chamber) - 1 + step, sectorCount)].push(item);
  return boards;
}

function wireAtShare(profile: readonly number[], hits: number): number {
  let below = 0;
  for (const [at, count] of profile.entries()) {
    below += count;
    if (below >= hits) return at + 1;
  }
  return profile.length;
}

/** The local positions of a shower's two ends, in layer 2. */
export function showerEnds(shower: Shower, segment: DtConfig["filter"]["segment"]): number[] {
  const { chamber, sl, minWire, maxWire, nHits, profile } = shower;
  if (segment === "quartiles" && !profile) throw new TypeError("Quartiles need showers found withProfile.");
  const wires =
    segment === "quartiles" && profile
      ? [0.25, 0.75].map((share) => wireAtShare(profile, share * nHits))
      : [minWire, maxWire];
  return wires.map((wire) => wirePosition(chamber.layers[sl - 1][1], wire));
}

function stubSlot(stub: Stub): Slot<Stub> {
  const { chamber, sl, x, z, slope } = stub;
  const line =
    sl === 2
      ? stubPorts(thetaScale * x, chamber.radius - z, -thetaScale * slope)
      : stubPorts(acrossSector(chamber, x), chamber.radius - z, -chamber.sign * slope);
  return { item: stub, ports: [chamber.station, ...line] };
}

/** Says whether a pair is new. */
function pairMemory(): (first: object, second: object) => boolean {
  const seen = new Map<object, Set<object>>();
  return (first, second) => {
    const partners = seen.get(first) ?? new Set();
    seen.set(first, partners);
    return !partners.has(second) && partners.add(second).size > 0;
  };
}

const sectorKey = ({ chamber }: Located): number => chamber.wheel * 16 + facingSector(chamber);
const isPhi = ({ sl }: Stub | Shower): boolean => sl !== 2;

export class BarrelFilter {
  readonly #matcher: Pairings<Shower, Stub>;
  readonly #nearby: Pairings<Shower, Shower>;
  readonly #planes: ReturnType<typeof planesOf>;
  readonly #config: DtConfig["filter"];

  private constructor(
    matcher: Pairings<Shower, Stub>,
    nearby: Pairings<Shower, Shower>,
    detector: Detector,
    config: DtConfig["filter"],
  ) {
    this.#matcher = matcher;
    this.#nearby = nearby;
    this.#planes = planesOf(detector);
    this.#config = config;
  }

  static async open(
    detector: Detector,
    config: DtConfig["filter"],
    { engine }: EngineOptions = {},
  ): Promise<BarrelFilter> {
    const options = { engine, threads: 1 };
    const matcher = new Pairings<Shower, Stub>(
      await openEmulator(showerMatcher(detector), options),
      "columns",
    );
    const nearby = new Pairings<Shower, Shower>(await openEmulator(nearbyShowers(config), options), "rows");
    return new BarrelFilter(matcher, nearby, detector, config);
  }

  filter(events: readonly Primitives[]): Filtered[] {
    const finishers = events.map((event) => this.#match(event));
    this.#matcher.flush();
    const results = finishers.map((finish) => finish());
    for (const [at, { showers }] of events.entries()) this.#pair(showers.filter(isPhi), results[at]);
    this.#nearby.flush();
    return results;
  }

  close(): void {
    this.#matcher.close();
    this.#nearby.close();
  }

  #showerSlot(shower: Shower, stubSector: number): Slot<Shower> {
    const { chamber, sl } = shower;
    const ends = showerEnds(shower, this.#config.segment).map((x) =>
      sl === 2 ? thetaScale * x : acrossSector(chamber, x),
    );
    const turn = sectorsApart(stubSector, facingSector(chamber));
    return { item: shower, ports: [planeIndex(this.#planes, chamber, sl), turn, ends] };
  }

  /** Tries each sector's stubs against the showers that `mayPair` with them. */
  #try(
    { stubs, showers }: Primitives,
    mayPair: (stub: Stub, shower: Shower) => boolean,
    listener: (shower: Shower, stub: Stub) => void,
  ): void {
    for (const inSector of showers.length > 0 ? groupBy(stubs, sectorKey).values() : []) {
      const slots = showers
        .filter((shower) => mayPair(inSector[0], shower))
        .map((shower) => this.#showerSlot(shower, facingSector(inSector[0].chamber)));
      if (slots.length > 0) this.#matcher.add(slots, inSector.map(stubSlot), listener);
    }
  }

  /** What it gives may be called once the matcher has run. */
  #match({ stubs, showers }: Primitives): () => Filtered {
    const found: Omit<Match, "theta">[] = [];
    const isNew = pairMemory();
    let duplicates = 0;
    const stubsOnBoards = onBoards(stubs.filter(isPhi));
    for (const [board, seen] of onBoards(showers.filter(isPhi)).entries()) {
      this.#try(
        { stubs: stubsOnBoards[board], showers: seen },
        (stub, shower) => stub.chamber.wheel === shower.chamber.wheel,
        (shower, stub) => (isNew(shower, stub) ? found.push({ stub, shower }) : duplicates++),
      );
    }
    const thetaOf = this.#matchTheta({
      stubs: stubs.filter((stub) => !isPhi(stub)),
      showers: showers.filter((shower) => !isPhi(shower)),
    });
    const leastTheta = { report: -1, veto: 0, require: 1 }[this.#config.theta];
    return () => {
      const matches = found.map((match) => ({ ...match, theta: thetaOf(match) }));
      return { matches: matches.filter(({ theta }) => theta >= leastTheta), pairs: [], duplicates };
    };
  }

  /** Only within a sector do a theta stub and a theta shower lie in one plane. */
  #matchTheta(theta: Primitives): (match: Omit<Match, "theta">) => number {
    const linkOf = (stub: Located, shower: Located): string =>
      `${stub.chamber.index} ${shower.chamber.index}`;
    const confirmed = new Set<string>();
    const isSameSector = (stub: Located, shower: Located): boolean => sectorKey(stub) === sectorKey(shower);
    this.#try(theta, isSameSector, (shower, stub) => confirmed.add(linkOf(stub, shower)));
    const [withStub, withShower] = [theta.stubs, theta.showers].map(
      (list) => new Set(list.map(({ chamber }) => chamber)),
    );
    return ({ stub, shower }) => {
      if (!isSameSector(stub, shower) || !withStub.has(stub.chamber) || !withShower.has(shower.chamber))
        return 0;
      return confirmed.has(linkOf(stub, shower)) ? 1 : -1;
    };
  }

  #pair(showers: readonly Shower[], { matches, pairs }: Filtered): void {
    if (showers.length < 2) return;
    const matchesOf = groupBy(matches, ({ shower }) => shower);
    const slots = showers.map((shower) => {
      const { chamber, sl, bx } = shower;
      const [low, high] = showerEnds(shower, this.#config.segment);
      const [x, y] = globalPoint(chamber, (low + high) / 2, chamber.layers[sl - 1][1].z);
      const phi = modulo(Math.round((Math.atan2(y, x) / (2 * Math.PI)) * phiCodes), phiCodes);
      const tags = (matchesOf.get(shower) ?? []).reduce(
        (bits, { stub }) => bits | (1 << (stub.chamber.station - 1)),
        0,
      );
      const ports = [
        chamber.wheel,
        chamber.sector,
        chamber.station,
        phi,
        modulo(bx, crossingsPerOrbit),
        tags,
      ];
      return { chamber, item: shower, ports };
    });
    const isNew = pairMemory();
    for (const seen of onBoards(slots).filter(({ length }) => length > 1)) {
      this.#nearby.add(seen, seen, (first, second, [, isolated]) => {
        if (first.chamber.index < second.chamber.index && isNew(first, second))
          pairs.push({ first, second, isIsolated: isolated === 1 });
      });
    }
  }
}
