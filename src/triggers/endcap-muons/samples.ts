/** The events of a study, in parts that share none: from the simulation, or from a file with truth. */

import type { Paths } from "../../index.ts";
import { counted } from "../../toolkit.ts";
import type { SharedOptions } from "../types.ts";
import { generate, guns, SectorSimulation } from "./chambers.ts";
import type { EndcapConfig } from "./config.ts";
import type { SectorEvent } from "./geometry.ts";
import { isPrompt } from "./learn-bank.ts";
import { readSectors } from "./stub-files.ts";

type Events = Iterable<SectorEvent>;

export type Samples = Readonly<{
  name: string;
  warnings?: readonly string[];
  forPatterns(): Events;
  training(): Events;
  validation(): Events;
  /** The numbers of collisions that the test events can have. */
  pileUps: readonly number[];
  prompt(collisions: number): Events;
  displaced(): Events;
  /** Sectors with pile-up alone. */
  empty(collisions: number): Events;
}>;

const scannedPileUps = [140, 200, 250, 300];

function* inTurn(...parts: readonly Events[]): Events {
  for (const part of parts) yield* part;
}

export function simulatedSamples(
  { training: { muons }, simulation: { pileUp, testMuons } }: EndcapConfig,
  seed: number,
): Samples {
  const seedOf = (part: number): number => Math.imul(seed, 16) + part;
  const mixed = (part: number, prompt: number, displaced: number): Events =>
    inTurn(
      generate(prompt, seedOf(part), guns.prompt, pileUp),
      generate(displaced, seedOf(part + 1), guns.displaced, pileUp),
    );
  // Every pile-up is laid over the same muons, so that the rates differ by its effect alone.
  const bare = [...generate(testMuons, seedOf(6), guns.prompt, 0)];
  const forPatterns = Math.min(muons, 50_000);
  return {
    name: `the fast simulation at pile-up ${pileUp}`,
    forPatterns: () =>
      inTurn(
        generate(forPatterns, seedOf(0), guns.prompt, 0),
        generate(forPatterns, seedOf(1), guns.hardDisplaced, 0),
      ),
    training: () => mixed(2, muons, muons / 2),
    validation: () => mixed(4, muons / 3, muons / 4),
    pileUps: [...new Set([...scannedPileUps, pileUp])].sort((left, right) => left - right),
    *prompt(collisions) {
      const simulation = new SectorSimulation(seedOf(7));
      for (const event of bare) yield simulation.withPileUp(event, collisions);
    },
    displaced: () => generate(testMuons / 3, seedOf(8), guns.hardDisplaced, pileUp),
    empty: (collisions) => generate(testMuons / 2, seedOf(9), undefined, collisions),
  };
}

/** Of every five events in turn, three train, one validates and one tests. */
export async function fileSamples(
  data: Paths,
  config: EndcapConfig,
  options: SharedOptions,
): Promise<Samples> {
  const table = await readSectors(data, options, true);
  function* part(folds: readonly number[], takes: (event: SectorEvent) => boolean): Events {
    let count = 0;
    for (const sectors of table.events()) {
      if (folds.includes(count++ % 5)) yield* sectors.filter(takes);
    }
  }
  const hasMuon = ({ muon }: SectorEvent): boolean => muon !== undefined;
  return {
    name: `${[data].flat()[0]} (${counted(table.eventCount, "event")})`,
    warnings: table.warnings,
    forPatterns: () => part([0, 1, 2], hasMuon),
    training: () => part([0, 1, 2], hasMuon),
    validation: () => part([3], hasMuon),
    pileUps: [config.simulation.pileUp],
    prompt: () => part([4], ({ muon }) => muon !== undefined && isPrompt(muon)),
    displaced: () => part([4], ({ muon }) => muon !== undefined && !isPrompt(muon)),
    empty: () => part([4], (event) => !hasMuon(event)),
  };
}
