/** About what a thread costs to start. Each is hired only once this much more work has been done. */
const hiringMs = 30;
/** A chunk shorter than this is not worth waking a thread for. */
const wakingMs = 0.15;

/** Judges from the work so far how many helper threads would repay their start. */
export class Workload {
  #events = 0;
  #computeMs = 0;
  #copyMs = 0;

  add(events: number, computeMs: number, copyMs: number): void {
    this.#events += events;
    this.#computeMs += computeMs;
    this.#copyMs += copyMs;
  }

  /** The fewest events to hand to a thread. */
  get leastShare(): number {
    return this.#computeMs > 0 ? (wakingMs * this.#events) / this.#computeMs : 0;
  }

  /** The caller's thread does all the copying, and so can keep only so many others busy. */
  get helpersWanted(): number {
    if (this.#computeMs < hiringMs) return 0;
    return Math.floor(Math.min(this.#computeMs / hiringMs, this.#computeMs / this.#copyMs));
  }
}
