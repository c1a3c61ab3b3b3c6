/** Runs a sector's Program on events in memory. */

import { openEmulator, type Program } from "../../index.ts";
import type { EngineOptions } from "../../toolkit.ts";
import type { EndcapConfig } from "./config.ts";
import type { SectorEvent, Stub } from "./geometry.ts";
import { packStubs } from "./stubs.ts";

export type Track = Readonly<{
  /** An output of the Program that has one value for each track. */
  value(name: string): number;
  /** One that has several. */
  values(name: string): Float32Array | Float64Array;
  stubs: readonly Stub[];
}>;

export type Chain = Readonly<{
  /** The tracks of each event, the best first. */
  find(events: readonly SectorEvent[]): Track[][];
  /** The stubs so far that were beyond a site's capacity, and in another crossing. */
  losses: Readonly<{ cut: number; outOfTime: number }>;
  close(): void;
}>;

/** How many events to give a chain at a time. */
export const batchEvents = 2048;

export async function openChain(
  program: Program,
  config: EndcapConfig,
  { engine, threads }: EngineOptions = {},
): Promise<Chain> {
  const emulator = await openEmulator(program, { engine, threads });
  const ports = new Map(
    program.outputs.map(({ name, shape }, port) => [name, { port, width: shape[1] ?? 1 }]),
  );
  const portOf = (name: string): Readonly<{ port: number; width: number }> => {
    const found = ports.get(name);
    if (!found)
      throw new RangeError(`The sector has no output "${name}". It has ${[...ports.keys()].join(", ")}.`);
    return found;
  };
  const losses = { cut: 0, outOfTime: 0 };

  function find(events: readonly SectorEvent[]): Track[][] {
    const packed = packStubs(events, config);
    losses.cut += packed.cut;
    losses.outOfTime += packed.outOfTime;
    const { tensors } = emulator.run(packed);
    const [modes, slots] = ["mode", "slots"].map((name) => tensors[portOf(name).port]);
    const sites = portOf("slots").width;
    const trackAt = (event: number, row: number): Track => {
      const stubs: Stub[] = [];
      for (let site = 0; site < sites; site++) {
        const slot = slots[row * sites + site];
        if (slot > 0) stubs.push(packed.stubAt(event, site * config.stubsPerSite + slot - 1));
      }
      return {
        stubs,
        value: (name) => tensors[portOf(name).port][row],
        values(name) {
          const { port, width } = portOf(name);
          return tensors[port].subarray(row * width, (row + 1) * width);
        },
      };
    };
    return events.map((_, event) => {
      const tracks: Track[] = [];
      for (let row = event * config.roads; tracks.length < config.roads && modes[row] > 0; row++)
        tracks.push(trackAt(event, row));
      return tracks;
    });
  }
  return { find, losses, close: () => emulator.close() };
}

/** Whether most of a track's stubs are the simulated muon's. */
export function isMatched({ stubs }: Track): boolean {
  return 2 * stubs.filter(({ isMuon }) => isMuon).length > stubs.length;
}
