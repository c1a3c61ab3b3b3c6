/** Plays events through the finder's emulator, one superlayer after another. */

import { type Emulator, openEmulator } from "../../index.ts";
import { type EngineOptions, modulo } from "../../toolkit.ts";
import type { DtConfig } from "./config.ts";
import { showerFinder } from "./finder.ts";
import { type Chamber, crossingsPerOrbit } from "./geometry.ts";
import type { Transfer } from "./link.ts";
import { Steps, streamsOf } from "./streams.ts";

export type Shower = Readonly<{
  chamber: Chamber;
  sl: number;
  /** When the oldest hit was sent. */
  bx: number;
  nHits: number;
  minWire: number;
  maxWire: number;
  /** Entry n - 1 counts the hits on wire n, if asked for. */
  profile?: readonly number[];
}>;

export type ShowerOptions = Pick<DtConfig, "link" | "windowBx"> &
  EngineOptions &
  Readonly<{ withProfile?: boolean }>;

const stepsPerBatch = 8192;

export class ShowerEmulator {
  /** Showers so far that a backlog on the link made close after their event's end, and so were left out. */
  tooLate = 0;
  readonly #emulator: Emulator;
  readonly #options: ShowerOptions;
  readonly #steps: Steps;
  #results: ReturnType<Emulator["run"]> | undefined;

  private constructor(emulator: Emulator, options: ShowerOptions) {
    this.#emulator = emulator;
    this.#options = options;
    this.#steps = new Steps(options);
  }

  static async open(options: ShowerOptions): Promise<ShowerEmulator> {
    const { link, windowBx, withProfile = false, engine } = options;
    const emulator = await openEmulator(showerFinder({ link, windowBx, withProfile }), { engine });
    return new ShowerEmulator(emulator, options);
  }

  /** The showers of each event: at most one for a superlayer, in the order of the chambers. */
  find(events: readonly (readonly Transfer[])[], threshold: number): Shower[][] {
    const showers = events.map((): Shower[] => []);
    // A superlayer with fewer hits in all than the threshold cannot fire.
    for (const stream of streamsOf(events, threshold)) {
      this.#steps.append(stream);
      if (this.#steps.count >= stepsPerBatch) this.#play(threshold, showers);
    }
    if (this.#steps.count > 0) this.#play(threshold, showers);
    return showers;
  }

  #play(threshold: number, showers: readonly Shower[][]): void {
    const steps = this.#steps;
    this.#results = this.#emulator.run(steps.batch(threshold), 0, this.#results);
    const [found, firstBx, nHits, minWire, maxWire, profiles] = this.#results.tensors;
    const wires = this.#emulator.outputs[5]?.shape[1];
    for (let step = 0; step < steps.count; step++) {
      if (found[step] === 0) continue;
      const [{ event, transfer, sl }, now] = [steps.streamAt(step), steps.crossingAt(step)];
      if (now > transfer.lastBx + this.#options.windowBx + 1) {
        this.tooLate++;
        continue;
      }
      showers[event].push({
        chamber: transfer.chamber,
        sl,
        bx: now - modulo(now - firstBx[step], crossingsPerOrbit),
        nHits: nHits[step],
        minWire: minWire[step],
        maxWire: maxWire[step],
        profile: profiles && [...profiles.subarray(step * wires, (step + 1) * wires)],
      });
    }
    steps.clear();
  }

  close(): void {
    this.#emulator.close();
  }
}
