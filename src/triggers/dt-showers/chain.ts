/** The whole trigger for events in memory: links, shower finder, stubs and the Barrel Filter. */

import type { EngineOptions } from "../../toolkit.ts";
import type { DtConfig } from "./config.ts";
import { BarrelFilter, type Filtered, type Primitives } from "./filter.ts";
import type { Detector } from "./geometry.ts";
import { type Hit, sendHits, type Transfer } from "./link.ts";
import { ShowerEmulator } from "./showers.ts";
import { findStubs } from "./stubs.ts";

export type Decision = Primitives & Readonly<Filtered & { transfers: readonly Transfer[] }>;

export type Chain = Readonly<{
  finder: ShowerEmulator;
  decide(events: readonly (readonly Hit[])[]): Decision[];
  close(): void;
}>;

/** With `only`, what that result does not need is left empty. */
export async function openChain(
  detector: Detector,
  config: DtConfig,
  { engine, only }: EngineOptions & Readonly<{ only?: DtConfig["output"] }> = {},
): Promise<Chain> {
  const needsAll = only === undefined || only === "matches" || only === "pairs";
  const withProfile = config.filter.segment === "quartiles";
  const finder = await ShowerEmulator.open({ ...config, engine, withProfile });
  const filter = needsAll ? await BarrelFilter.open(detector, config.filter, { engine }) : undefined;
  const stubOptions = { ...config.stubs, driftCmPerNs: detector.driftCmPerNs };
  return {
    finder,
    decide(events) {
      const transfers = events.map((hits) => sendHits(hits, config.link));
      const showers = needsAll || only === "showers" ? finder.find(transfers, config.threshold) : [];
      const primitives = transfers.map((inEvent, at) => ({
        showers: showers[at] ?? [],
        stubs:
          needsAll || only === "stubs" ? inEvent.flatMap(({ sent }) => findStubs(sent, stubOptions)) : [],
      }));
      const filtered = filter?.filter(primitives);
      return primitives.map((found, at) => ({
        transfers: transfers[at],
        ...found,
        ...(filtered?.[at] ?? { matches: [], pairs: [], duplicates: 0 }),
      }));
    },
    close() {
      finder.close();
      filter?.close();
    },
  };
}
