import type { LoadedKernel } from "../kernel/types.ts";
import { loadWasm, wasmTarget } from "../kernel/wasm.ts";
import type { Job } from "./job.ts";
import {
  chunkBytes,
  type EngineName,
  type Helper,
  type Loaded,
  type Lowered,
  type Request,
  type Started,
} from "./types.ts";
import { Workload } from "./workload.ts";

/** A loaded kernel with the code that moves events into and out of its memory. */
export type Station = Readonly<{
  load(job: Job, first: number, count: number): void;
  compute(count: number): void;
  unload(job: Job, first: number, count: number): void;
}>;

export type Workshop<Plan extends Lowered, Kind extends Station> = Readonly<{
  lower(request: Request): Plan;
  bind(plan: Plan, kernel: LoadedKernel): Kind;
  /** Moves the state to a new station. Kernels that have none leave this out. */
  handOver?: ((from: Kind, to: Kind) => void) | undefined;
}>;

type Assistant = { readonly helper: Helper; readonly station: Station; first: number; count: number };

/** A kernel that could be shared has room for larger chunks than suit one thread. */
function eventsAlone({ plan: { capacity, tile = 1 }, threads }: Loaded<Lowered>): number {
  const share = threads > 1 ? chunkBytes.alone / chunkBytes.shared : 1;
  return tile * Math.max(1, Math.floor((share * capacity) / tile));
}

/** Cuts jobs into chunks, shares them among threads, and moves to a faster kernel when one is offered. */
export class Dispatcher<Plan extends Lowered, Kind extends Station> {
  readonly #workshop: Workshop<Plan, Kind>;
  #upgrade: Started<Plan>["upgrade"];
  #loaded: Loaded<Plan>;
  #station: Kind;
  #assistants: Assistant[];
  #forOneEvent: Kind | undefined;
  /** The station that ran last, and so has the state. */
  #holder: Kind;
  #workload = new Workload();
  #lastRoundMs = 0;
  #isClosed = false;

  constructor(workshop: Workshop<Plan, Kind>, { first, upgrade }: Started<Plan>) {
    this.#workshop = workshop;
    this.#upgrade = upgrade;
    this.#loaded = first;
    this.#station = workshop.bind(first.plan, first.kernel);
    this.#holder = this.#station;
    this.#assistants = first.helpers.map((helper) => this.#seat(helper));
  }

  get engine(): EngineName {
    return this.#loaded.engine;
  }

  get station(): Kind {
    return this.#use(this.#station);
  }

  run(job: Job): void {
    try {
      for (let next = 0; next < job.events; ) {
        // Asking before a round, not after, spares a job of one round the search for a faster kernel.
        const faster = this.#upgrade?.(this.#lastRoundMs);
        if (faster) this.#moveTo(faster, job);
        this.#hireIfWorthwhile();
        const startedMs = performance.now();
        next = this.#round(job, next);
        this.#lastRoundMs = performance.now() - startedMs;
      }
      for (const assistant of this.#assistants) this.#collect(assistant, job);
    } finally {
      for (const assistant of this.#assistants) {
        assistant.helper.wait();
        assistant.count = 0;
      }
    }
  }

  /** A whole tile would be mostly idle, so single events have a narrow kernel of their own. */
  runOne(job: Job): void {
    if (!this.#forOneEvent) {
      const plan = this.#workshop.lower({ target: wasmTarget, chunkBytes: 0 });
      this.#forOneEvent = this.#workshop.bind(plan, loadWasm(plan.kernel));
    }
    const station = this.#use(this.#forOneEvent);
    station.load(job, 0, 1);
    station.compute(1);
    station.unload(job, 0, 1);
  }

  close(): void {
    this.#isClosed = true;
    for (const { helper } of this.#assistants.splice(0)) helper.close();
  }

  #use(station: Kind): Kind {
    if (station !== this.#holder) this.#workshop.handOver?.(this.#holder, station);
    this.#holder = station;
    return station;
  }

  /** Gives a chunk to each helper, and runs one here meanwhile. Returns the first event left. */
  #round(job: Job, first: number): number {
    const ready = this.#assistants.filter(({ helper }) => helper.isReady());
    const { capacity, tile = 1 } = this.#loaded.plan;
    const each = Math.max((job.events - first) / (ready.length + 1), this.#workload.leastShare);
    const share =
      ready.length > 0 ? Math.min(capacity, tile * Math.ceil(each / tile)) : eventsAlone(this.#loaded);
    let next = first;
    for (const assistant of ready) {
      if (job.events - next <= share) break;
      this.#collect(assistant, job);
      assistant.station.load(job, next, share);
      Object.assign(assistant, { first: next, count: share });
      assistant.helper.start(share);
      next += share;
    }
    const count = Math.min(share, job.events - next);
    this.#runHere(job, next, count, next + count - first);
    return next + count;
  }

  /** This chunk's times stand for those of the whole round. */
  #runHere(job: Job, first: number, count: number, eventsInRound: number): void {
    const { station } = this;
    const startMs = performance.now();
    station.load(job, first, count);
    const loadedMs = performance.now();
    station.compute(count);
    const computeMs = performance.now() - loadedMs;
    station.unload(job, first, count);
    const shares = eventsInRound / count;
    this.#workload.add(eventsInRound, shares * computeMs, shares * (performance.now() - startMs - computeMs));
  }

  #hireIfWorthwhile(): void {
    const wanted = Math.min(this.#loaded.threads - 1, this.#workload.helpersWanted);
    while (!this.#isClosed && this.#assistants.length < wanted)
      this.#assistants.push(this.#seat(this.#loaded.hire()));
  }

  #collect(assistant: Assistant, job: Job): void {
    if (assistant.count === 0) return;
    assistant.helper.wait();
    assistant.station.unload(job, assistant.first, assistant.count);
    assistant.count = 0;
  }

  #seat(helper: Helper): Assistant {
    return { helper, station: this.#workshop.bind(this.#loaded.plan, helper.kernel), first: 0, count: 0 };
  }

  #moveTo(faster: Loaded<Plan>, job: Job): void {
    for (const assistant of this.#assistants) {
      this.#collect(assistant, job);
      assistant.helper.close();
    }
    this.#upgrade = undefined;
    this.#loaded = faster;
    this.#station = this.#workshop.bind(faster.plan, faster.kernel);
    this.#assistants = faster.helpers.map((helper) => this.#seat(helper));
    this.#workload = new Workload();
    if (this.#isClosed) this.close();
  }
}
