/** Judges from a job's progress whether starting again on several threads would finish sooner. */

/** Earlier than this, the pace still says more about the compiler than about the job. */
const watchMs = 200;
/** About what a thread takes to start and to load the library, and the merge to follow. */
const overheadMs = 500;
/** Estimates are rough, so the gain must be clear. */
const margin = 1.2;

type Report = Readonly<{ share: number; atMs: number }>;

export class Pace {
  readonly #most: number;
  readonly #startMs: number;
  #first: Report | undefined;

  constructor(mostThreads: number, startMs: number) {
    this.#most = mostThreads;
    this.#startMs = startMs;
  }

  /** The number of threads to start again on, or 1 to go on. */
  threadsAt(share: number, atMs: number): number {
    this.#first ??= { share, atMs };
    const [watchedMs, done] = [atMs - this.#first.atMs, share - this.#first.share];
    if (watchedMs < watchMs || !(done > 0)) return 1;
    const wholeMs = watchedMs / done;
    const setUpMs = overheadMs + Math.max(0, this.#first.atMs - this.#startMs - this.#first.share * wholeMs);
    const threads = Math.max(1, Math.min(this.#most, Math.floor(wholeMs / setUpMs)));
    return (1 - share) * wholeMs > margin * (setUpMs + wholeMs / threads) ? threads : 1;
  }
}
