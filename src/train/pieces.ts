/** A batch is cut into pieces by its size alone, so that the number of threads changes no bit. */

import { entryName, type Helper, type Loaded } from "../execute/types.ts";
import type { LoadedKernel } from "../kernel/types.ts";
import type { Plan } from "./kernels/lower.ts";
import type { Shipment } from "./replica.ts";

export const mostPieces = 8;

/** Roughly, the processor cycles that it takes to wake a thread and hear back, and to exchange one element. */
const wakingCycles = 300_000;
const exchangeCycles = 4;
/** The share of time that one thread may lose to exchanges, so that several can gain. */
const mostLoss = 0.05;
/** Shorter work does not repay starting a thread. */
const startAfterMs = 50;

function countPieces({ phases }: Plan, cycles: number, events: number): number {
  const exchanged = (): number =>
    phases.flatMap(({ exchanges }) => exchanges).reduce((sum, { storage }) => sum + storage.elements, 0);
  const isWorthwhile = (pieces: number): boolean =>
    pieces <= Math.min(mostPieces, events) &&
    cycles / pieces >= 2 * phases.length * wakingCycles &&
    (pieces - 1) * exchanged() * exchangeCycles <= mostLoss * cycles;
  let pieces = 1;
  while (isWorthwhile(2 * pieces)) pieces *= 2;
  return pieces;
}

/** The first event of each piece, and the end. The pieces have about equal work, and none is without an event. */
export function cutsOf(plan: Plan, shipment: Shipment): number[] {
  const { events } = shipment.examples;
  const cyclesBefore = (event: number): number => {
    let cycles = 0;
    for (const [rows, each] of plan.cyclesPerRow) cycles += each * shipment.before(rows, event);
    return cycles;
  };
  const total = cyclesBefore(events);
  const pieces = countPieces(plan, total, events);
  const cuts = [0];
  for (let piece = 1; piece < pieces; piece++) {
    let [low, high] = [cuts[piece - 1] + 1, events - pieces + piece];
    while (low < high) {
      const event = Math.floor((low + high) / 2);
      if (cyclesBefore(event) + cyclesBefore(event + 1) < (2 * total * piece) / pieces) low = event + 1;
      else high = event;
    }
    cuts.push(low);
  }
  return [...cuts, events];
}

/** A copy of the kernel for each piece, and the threads that run them. */
export class Crew {
  readonly #loaded: Loaded<Plan>;
  /** For all pieces but the first. */
  readonly #helpers: Helper[];
  readonly #entries: ((phase: number) => void)[] = [];
  #workedMs: number;

  constructor(loaded: Loaded<Plan>) {
    this.#loaded = loaded;
    this.#helpers = [...loaded.helpers];
    this.#workedMs = this.#helpers.length > 0 ? startAfterMs : 0;
  }

  /** Readies the next piece's kernel. */
  addPiece(): LoadedKernel {
    const piece = this.#entries.length;
    if (piece > this.#helpers.length) this.#helpers.push(this.#loaded.hire());
    const { kernel } = piece === 0 ? this.#loaded : this.#helpers[piece - 1];
    this.#entries.push(kernel.entry(entryName, 1));
    return kernel;
  }

  /** Works in waves of one piece for each thread. The caller takes the first, and those whose thread is not ready. */
  run(phase: number, pieces: number): void {
    if (pieces === 1) {
      this.#entries[0](phase);
      return;
    }
    const startMs = performance.now();
    const width = this.#workedMs < startAfterMs ? 1 : this.#loaded.threads;
    for (let first = 0; first < pieces; first += width) {
      const wave = Array.from({ length: Math.min(width, pieces - first) }, (_, at) => first + at);
      const away = wave.slice(1).filter((piece) => this.#helpers[piece - 1].isReady());
      for (const piece of away) this.#helpers[piece - 1].start(phase);
      for (const piece of wave) if (!away.includes(piece)) this.#entries[piece](phase);
      for (const piece of away) this.#helpers[piece - 1].wait();
    }
    this.#workedMs += performance.now() - startMs;
  }

  close(): void {
    for (const helper of this.#helpers) helper.close();
  }
}
