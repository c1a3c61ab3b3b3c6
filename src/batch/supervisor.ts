/** Queues the shards that are not done, watches them, and queues again those that fail. */

import { setTimeout } from "node:timers/promises";
import type { ProgressOptions } from "../api/progress.ts";
import { exists } from "../host/folder.ts";
import { InputError } from "../tensor/errors.ts";
import { changedInput, damagedOutput, readReceipt, receiptPath } from "./receipts.ts";
import type { JobState, Scheduler } from "./scheduler.ts";
import { listShards, shardFolder } from "./shards.ts";
import { logPath, remove, saveWork, shardsFolder, type Work } from "./work-folder.ts";

export type WatchOptions = ProgressOptions &
  Readonly<{
    /** How often a shard is queued again. By default, twice. */
    retries?: number;
    /** Told of each job queued and each failure, as it happens. */
    onNote?: (note: string) => void;
    /** Stops the waiting. Jobs on a cluster go on, and the next call finds them. */
    signal?: AbortSignal;
  }>;

/** Why a shard is not done. With no `cause`, it has left no receipt. */
type Fault = Readonly<{ cause?: string; refusal?: InputError }>;

/** A network file system may show a node's file this much later. */
const visibleAfterMs = 90_000;
/** A controller may be restarted, or too busy to answer, for this long. */
const outageMs = 30 * 60_000;
const [shortestPauseMs, longestPauseMs] = [50, 30_000];

const isActive = (job?: JobState): boolean => job?.phase === "waiting" || job?.phase === "running";

export class Supervisor {
  /** Shards that were finished before this call, and jobs queued again after a failure. */
  readonly counts = { kept: 0, retried: 0 };
  readonly #folder: string;
  readonly #shards: string;
  readonly #work: Work;
  readonly #scheduler: Scheduler;
  readonly #options: WatchOptions;
  readonly #done = new Set<number>();
  readonly #watched = new Map<number, { endedMs?: number }>();
  readonly #failures = new Map<number, Fault[]>();
  #heldBack: readonly number[] = [];
  readonly #givenUp: number[] = [];

  constructor(folder: string, work: Work, scheduler: Scheduler, options: WatchOptions) {
    [this.#folder, this.#work, this.#scheduler, this.#options] = [folder, work, scheduler, options];
    this.#shards = shardsFolder(folder, work);
  }

  get missing(): number[] {
    return Array.from({ length: this.#work.plan.count }, (_, index) => index).filter(
      (index) => !this.#done.has(index),
    );
  }

  /** Those that no job is working on. */
  get idle(): number[] {
    return this.missing.filter((index) => !this.#watched.has(index));
  }

  /** Finds what an earlier call finished, and which of its jobs still run. */
  async takeStock(asksQueue: boolean): Promise<void> {
    const { tickets } = this.#work;
    const jobs = asksQueue && Object.keys(tickets).length > 0 ? await this.#scheduler.poll() : undefined;
    for (const index of this.missing) {
      if (isActive(jobs?.get(tickets[index]))) {
        this.#watched.set(index, {});
        continue;
      }
      const fault = this.#faultOf(index);
      if (!fault) this.#done.add(index);
      else if (fault.cause) this.#options.onNote?.(`Shard ${index} has to run again: ${fault.cause}.`);
    }
    this.counts.kept = this.#done.size;
  }

  async queue(more: readonly number[]): Promise<void> {
    const { batchSize, mostQueued = Infinity } = this.#scheduler;
    const [all, room] = [[...this.#heldBack, ...more], Math.max(0, mostQueued - this.#watched.size)];
    const indices = all.slice(0, room);
    this.#heldBack = all.slice(room);
    for (let first = 0; first < indices.length; first += batchSize) {
      const batch = indices.slice(first, first + batchSize);
      for (const index of batch) remove(receiptPath(this.#shards, index));
      const tickets = await this.#scheduler.queue(batch);
      for (const [at, index] of batch.entries()) {
        this.#work.tickets[index] = tickets[at];
        this.#watched.set(index, {});
      }
      saveWork(this.#folder, this.#work);
    }
  }

  /** Ends when every shard is done. If some cannot be, the others still run to their end before it throws. */
  async wait(): Promise<void> {
    const startedMs = performance.now();
    let answeredMs = startedMs;
    while (this.#watched.size > 0) {
      const pauseMs = Math.min(shortestPauseMs + (performance.now() - startedMs) / 20, longestPauseMs);
      await setTimeout(pauseMs, undefined, { signal: this.#options.signal });
      const jobs = await this.#scheduler.poll().catch((error) => {
        if (!(error instanceof InputError) || performance.now() - answeredMs > outageMs) throw error;
        this.#options.onProgress?.({ task: `Waiting for ${error.place}: ${error.reason}` });
      });
      if (!jobs) continue;
      answeredMs = performance.now();
      await this.queue([...this.#watched.keys()].filter((index) => this.#needsRetry(index, jobs)));
      this.#showProgress(jobs);
    }
    if (this.#givenUp.length > 0) throw this.#failure();
  }

  /** Inputs may have changed while the last shards ran. */
  refuseChangedInputs(): void {
    for (const index of this.#done) {
      const receipt = readReceipt(this.#shards, index);
      const changed = receipt && "inputs" in receipt ? changedInput(receipt.inputs) : undefined;
      if (changed) throw changedMeanwhile(changed);
    }
  }

  #faultOf(index: number): Fault | undefined {
    const receipt = readReceipt(this.#shards, index);
    if (!receipt) return {};
    if ("refusal" in receipt) {
      const { place, reason, remedy } = receipt.refusal;
      return { cause: `${place}: ${reason}`, refusal: new InputError(place, reason, remedy) };
    }
    const changed = changedInput(receipt.inputs);
    const damaged = changed === undefined && damagedOutput(this.#shards, index, receipt.outputs);
    if (!changed && !damaged) return undefined;
    // Nothing of it may be built on, not even a training's checkpoint.
    remove(shardFolder(this.#shards, index));
    return { cause: changed ? `${changed} has changed` : `${damaged} is damaged or missing` };
  }

  #needsRetry(index: number, jobs: ReadonlyMap<string, JobState>): boolean {
    const job = jobs.get(this.#work.tickets[index]);
    if (isActive(job) || this.#mayStillAppear(index, job)) return false;
    this.#watched.delete(index);
    const fault = this.#faultOf(index);
    if (!fault) this.#done.add(index);
    const cause = fault?.cause ?? `its job ended with no result (${job?.state ?? "it left the queue"})`;
    return fault !== undefined && this.#recordFailure(index, { ...fault, cause });
  }

  #mayStillAppear(index: number, job: JobState | undefined): boolean {
    const isUnexplained = job?.phase !== "failed" && !exists(receiptPath(this.#shards, index));
    if (!isUnexplained || !exists(logPath(this.#folder, index))) return false;
    const { endedMs = performance.now() } = this.#watched.get(index) ?? {};
    this.#watched.set(index, { endedMs });
    return performance.now() - endedMs < visibleAfterMs;
  }

  /** One refusal may be a node's full disk or lost mount. The same one twice is the input's fault. */
  #recordFailure(index: number, fault: Fault): boolean {
    const { retries = 2, onNote } = this.#options;
    const earlier = this.#failures.get(index) ?? [];
    this.#failures.set(index, [...earlier, fault]);
    const isBadInput = fault.refusal !== undefined && earlier.some(({ cause }) => cause === fault.cause);
    const isRetried = earlier.length < retries && !isBadInput;
    onNote?.(`Shard ${index} failed${isRetried ? ", and runs again" : ""}: ${fault.cause}.`);
    if (isRetried) this.counts.retried++;
    else this.#givenUp.push(index);
    return isRetried;
  }

  #showProgress(jobs: ReadonlyMap<string, JobState>): void {
    const watched = [...this.#watched.keys()].map((index) => jobs.get(this.#work.tickets[index]));
    const isStalled = watched.length > 0 && watched.every((job) => job?.phase === "waiting");
    const task = isStalled ? `Waiting in the queue (${watched[0]?.state})` : "Running shards";
    this.#options.onProgress?.({ task, share: this.#done.size / this.#work.plan.count });
  }

  #failure(): InputError {
    const failed = this.#givenUp.toSorted((left, right) => left - right);
    const { cause, refusal } = this.#failures.get(failed[0])?.at(-1) ?? {};
    const sequel = `Nothing was merged. ${this.#done.size} of ${this.#work.plan.count} shards are finished, and are kept for the next submit.`;
    if (refusal) return new InputError(refusal.place, refusal.reason, `${refusal.remedy} ${sequel}`);
    const log = logPath(this.#folder, failed[0]);
    const remedy = exists(log)
      ? `See ${log}; a shard may need more --time or --memory.`
      : `It left no log, so check that its requests can be met, and that the nodes see ${this.#folder}.`;
    return new InputError(listShards(failed), `${cause}, and no retry is left`, `${remedy} ${sequel}`);
  }
}

export function changedMeanwhile(place: string): InputError {
  return new InputError(
    place,
    "it changed while the shards ran, so nothing was merged",
    "Repeat the command.",
  );
}
