/** Lays the superlayers of many events end to end, as one stream of crossings for the finder. */

import type { Batch } from "../../index.ts";
import { modulo } from "../../toolkit.ts";
import type { DtConfig } from "./config.ts";
import { crossingsPerOrbit } from "./geometry.ts";
import type { Transfer } from "./link.ts";

type Window = Pick<DtConfig, "link" | "windowBx">;

/** One superlayer in one event. */
type Stream = Readonly<{ event: number; transfer: Transfer; sl: number }>;

export function streamsOf(events: readonly (readonly Transfer[])[], leastHits: number): Stream[] {
  const streams: Stream[] = [];
  const counts = new Int32Array(4);
  events.forEach((transfers, event) => {
    for (const transfer of transfers) {
      if (transfer.sent.length < leastHits) continue;
      for (const { sl } of transfer.sent) counts[sl]++;
      for (let sl = 1; sl <= 3; sl++) {
        if (counts[sl] >= leastHits) streams.push({ event, transfer, sl });
        counts[sl] = 0;
      }
    }
  });
  return streams;
}

function widened(values: Float32Array, length: number): Float32Array {
  const wider = new Float32Array(length);
  wider.set(values);
  return wider;
}

export class Steps {
  count = 0;
  readonly #window: Window;
  readonly #streams: Stream[] = [];
  /** Not yet wrapped to the orbit. */
  readonly #crossings: number[] = [];
  #bx: Float32Array = new Float32Array(0);
  #rearm: Float32Array = new Float32Array(0);
  #wire: Float32Array = new Float32Array(0);

  constructor(window: Window) {
    this.#window = window;
  }

  /**
   * Steps until the window is empty again, and re-arms in the last step alone, which leaves the finder as a
   * reset does. Crossings that would find it empty and leave it so are skipped.
   */
  append(stream: Stream): void {
    const { sent, sentBx } = stream.transfer;
    const { link, windowBx } = this.#window;
    let [now, slot] = [-Infinity, 0];
    for (let hit = 0; hit < sent.length; hit++) {
      if (sent[hit].sl !== stream.sl) continue;
      if (sentBx[hit] > now) {
        if (slot > 0) this.#advance(stream, now + 1, Math.min(sentBx[hit] - now - 1, windowBx + 1));
        [now, slot] = [sentBx[hit], 0];
        this.#advance(stream, now, 1);
      }
      this.#wire[(this.count - 1) * link.hitsPerBx + slot++] = sent[hit].wire;
    }
    this.#advance(stream, now + 1, windowBx + 1);
    this.#rearm[this.count - 1] = 1;
  }

  streamAt(step: number): Stream {
    return this.#streams[step];
  }

  crossingAt(step: number): number {
    return this.#crossings[step];
  }

  /** It lasts until the steps change. */
  batch(threshold: number): Batch {
    const thresholds = new Float32Array(this.count).fill(threshold);
    return { events: this.count, tensors: [this.#bx, thresholds, this.#rearm, this.#wire] };
  }

  clear(): void {
    this.#rearm.fill(0, 0, this.count);
    this.#wire.fill(0, 0, this.count * this.#window.link.hitsPerBx);
    this.count = 0;
  }

  /** Adds steps that have no hits yet. */
  #advance(stream: Stream, first: number, steps: number): void {
    if (this.count + steps > this.#bx.length) {
      const capacity = 2 * (this.count + steps);
      this.#bx = widened(this.#bx, capacity);
      this.#rearm = widened(this.#rearm, capacity);
      this.#wire = widened(this.#wire, capacity * this.#window.link.hitsPerBx);
    }
    const firstBx = modulo(first, crossingsPerOrbit) | 0;
    for (let step = 0; step < steps; step++, this.count++) {
      this.#streams[this.count] = stream;
      this.#crossings[this.count] = first + step;
      this.#bx[this.count] = (firstBx + step) % crossingsPerOrbit;
    }
  }
}

/** The inputs of `showerFinder()` for every superlayer of these events that has a hit. */
export function finderInputs(
  events: readonly (readonly Transfer[])[],
  config: Window & Pick<DtConfig, "threshold">,
): Batch {
  const steps = new Steps(config);
  for (const stream of streamsOf(events, 1)) steps.append(stream);
  return steps.batch(config.threshold);
}
