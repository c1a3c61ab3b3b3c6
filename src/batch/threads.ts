/**
 * A trigger's `run` and `simulate` on several threads. Much of their work is TypeScript, which no kernel's helpers
 * can share, so a job that proves long starts again as one shard for each thread. The bytes are the same.
 */

import { once } from "node:events";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { Worker } from "node:worker_threads";
import { type Progress, type ProgressOptions, writingTask } from "../api/progress.ts";
import type { Paths } from "../api/samples.ts";
import { threadCount } from "../host/engine.ts";
import { shippedFile } from "../host/package.ts";
import {
  announceEventDraft,
  claimTemporaryPath,
  removeLeftovers,
  removeTemporary,
} from "../host/temporary.ts";
import { InputError } from "../tensor/errors.ts";
import {
  type RunOptions,
  run as runWhole,
  type SimulateOptions,
  simulate as simulateWhole,
} from "../triggers/run.ts";
import type { Outcome } from "../triggers/types.ts";
import type { Job, ShardPlan } from "./jobs.ts";
import { Pace } from "./pace.ts";
import { mergeShards, planShards, runShard, whyWhole } from "./shards.ts";

type TriggerJob = Job<"run"> | Job<"simulate">;
type Plan = ShardPlan<TriggerJob["command"]>;
/** A thread gives up at its next batch once `stop` is set. Terminating one inside `koffi` would abort the process. */
type Orders = Readonly<{ library: string; plan: Plan; index: number; folder: string; stop: Int32Array }>;

/** Errors lose their class and their fields on the way between threads, so a refusal travels as data. */
const workerProgram = `
  const { parentPort, workerData: { library, plan, index, folder, stop } } = require("node:worker_threads");
  const onProgress = () => {
    if (Atomics.load(stop, 0)) throw new Error("Another shard has failed");
  };
  import(library).then(({ runShard }) => runShard(plan, index, folder, { onProgress })).then(
    () => parentPort.postMessage(undefined),
    (error) => {
      if (error.name !== "InputError") throw error;
      parentPort.postMessage([error.place, error.reason, error.remedy]);
    },
  );`;

/** Thrown through a running job to stop it. */
class Restart extends Error {
  readonly threads: number;

  constructor(threads: number) {
    super(`The job starts again on ${threads} threads`);
    this.threads = threads;
  }
}

/** Gives the shard's error, if any. It never rejects, since it may settle long before anyone waits for it. */
function startShard(orders: Omit<Orders, "library">): Promise<unknown> {
  const library = pathToFileURL(shippedFile("dist", "batch", "index.js")).href;
  const workerData: Orders = { ...orders, library };
  return once(new Worker(workerProgram, { eval: true, workerData, execArgv: [] }), "message").then(
    ([refusal]) => refusal && new InputError(...(refusal as [string, string, string])),
    (error) => error,
  );
}

/** The first shard runs here. The failure of the earliest shard is the one that a single thread would have met. */
async function runShards(plan: Plan, folder: string, progress: ProgressOptions): Promise<void> {
  const stop = new Int32Array(new SharedArrayBuffer(4));
  const failures = Array.from({ length: plan.count - 1 }, (_, at) =>
    startShard({ plan, index: at + 1, folder, stop }),
  );
  try {
    await runShard(plan, 0, folder, progress);
    for (const failure of failures) {
      const error = await failure;
      if (error) throw error;
    }
  } finally {
    Atomics.store(stop, 0, 1);
    await Promise.all(failures);
  }
}

/** The shards' parts lie beside the output, since the system's temporary folder is often small. */
export async function runOnThreads(
  whole: TriggerJob,
  count: number,
  progress: ProgressOptions = {},
): Promise<Outcome> {
  const job = { ...whole, options: { ...whole.options, threads: 1 } } as TriggerJob;
  // All that a plan would check, the first start has. Only kept columns need a look at every file.
  const needsSurvey = job.command === "run" && job.options?.keep !== undefined;
  const plan: Plan = needsSurvey ? await planShards(job, count) : { job, count };
  const prefix = join(dirname(job.out), ".trigsmith-shards-");
  removeLeftovers(prefix);
  announceEventDraft(job.out);
  const folder = claimTemporaryPath(prefix);
  try {
    await runShards(plan, folder, progress);
    return await mergeShards(plan, folder, progress);
  } catch (error) {
    const isOfPart = error instanceof InputError && error.place.startsWith(folder);
    throw isOfPart ? new InputError(job.out, error.reason, error.remedy) : error;
  } finally {
    removeTemporary(folder);
  }
}

async function splitIfLong(
  job: TriggerJob,
  { onProgress }: ProgressOptions,
  start: (progress: ProgressOptions) => Promise<Outcome>,
): Promise<Outcome> {
  const most = threadCount(job.options?.threads);
  if (most === 1 || (await whyWhole(job))) return start({ onProgress });
  const pace = new Pace(most, performance.now());
  const watch = (progress: Progress): void => {
    // Reading a table first counts as set-up, since every shard would do it again.
    const share = progress.task === writingTask ? progress.share : undefined;
    const threads = share === undefined ? 1 : pace.threadsAt(share, performance.now());
    if (threads > 1) throw new Restart(threads);
    onProgress?.(progress);
  };
  try {
    return await start({ onProgress: watch });
  } catch (error) {
    if (!(error instanceof Restart)) throw error;
    return runOnThreads(job, error.threads, { onProgress });
  }
}

/** Applies a reference trigger to events. */
export function run(trigger: string, data: Paths, out: string, given: RunOptions = {}): Promise<Outcome> {
  const { onProgress, ...options } = given;
  return splitIfLong({ command: "run", trigger, data, out, options }, { onProgress }, (progress) =>
    runWhole(trigger, data, out, { ...options, ...progress }),
  );
}

/** Writes events from a trigger's fast simulation. */
export function simulate(trigger: string, out: string, given: SimulateOptions): Promise<Outcome> {
  const { onProgress, ...options } = given;
  return splitIfLong({ command: "simulate", trigger, out, options }, { onProgress }, (progress) =>
    simulateWhole(trigger, out, { ...options, ...progress }),
  );
}
