import { statSync } from "node:fs";
import { availableParallelism } from "node:os";
import { resolve, sep } from "node:path";
import { listSampleFiles } from "../host/events-paths.ts";
import { exists, listFolder } from "../host/folder.ts";
import { hasEnded, newOwnerName } from "../host/temporary.ts";
import { InputError, suggestNames } from "../tensor/errors.ts";
import { condor } from "./condor.ts";
import { type CommandName, type Job, type JobResults, type ShardPlan, splitSamples } from "./jobs.ts";
import { local } from "./local.ts";
import { checkedCount, type ResourceOptions, type Resources, resourcesOf } from "./resources.ts";
import { type Scheduler, type Site, shellWord } from "./scheduler.ts";
import { digestOf, mergeShards, missingShards, planShards, whyWhole } from "./shards.ts";
import { slurm } from "./slurm.ts";
import { changedMeanwhile, Supervisor, type WatchOptions } from "./supervisor.ts";
import {
  identityOf,
  readWork,
  removeWork,
  requestOf,
  saveWork,
  setUpWork,
  shardsFolder,
  type Work,
} from "./work-folder.ts";

const schedulers = { slurm, condor, local } satisfies Record<string, (site: Site) => Scheduler>;
const steps = ["all", "write", "queue", "merge", "cancel"] as const;

export type SubmitOptions = ResourceOptions &
  WatchOptions &
  Readonly<{
    /** By default, Slurm. */
    scheduler?: keyof typeof schedulers;
    /** By default, as in the last call, or one for each 128 MiB of input or 100,000 simulated events, up to 1,000. */
    shards?: number;
    /** A folder that the nodes see too. By default, OUT.shards. */
    work?: string;
    /** Keeps that folder after the merge. */
    keepShards?: boolean;
    /** Drops the shards of another command that the folder holds. */
    restart?: boolean;
    /** Only writes the scripts, queues what is missing, merges what is finished, or cancels. By default, all but the last. */
    step?: (typeof steps)[number];
  }>;

export type Submission<Name extends CommandName = CommandName> = Readonly<{
  /** What the unsplit call gives. It is there once the shards have been merged. */
  result?: JobResults[Name];
  work: string;
  shards: number;
  /** Shards that were already finished, and jobs queued again after a failure. */
  kept: number;
  retried: number;
  /** For the step "write": what would be run in the work folder. */
  commandLine?: string;
}>;

const usualShard = { bytes: 2 ** 27, events: 100_000, most: 1000 };

function checkedName<Name extends string>(flag: string, name: Name, known: readonly string[]): Name {
  if (known.includes(name)) return name;
  throw new InputError(flag, `"${name}" is not known`, suggestNames(name, known));
}

async function usualCount(
  job: Job,
  folder: string,
  { scheduler, restart, onNote }: SubmitOptions,
): Promise<number> {
  if ("seeds" in job) return job.seeds.length;
  const earlier = restart ? undefined : readWork(folder);
  if (earlier?.request === requestOf({ job, count: earlier?.plan.count ?? 0 })) return earlier.plan.count;
  const reason = await whyWhole(job);
  if (reason) {
    onNote?.(`This runs as one job: ${reason}.`);
    return 1;
  }
  const files = splitSamples(job).flatMap((paths) => listSampleFiles(paths).files);
  const bytes = files.reduce((total, file) => total + statSync(file).size, 0);
  const wanted =
    job.command === "simulate" ? job.options.events / usualShard.events : bytes / usualShard.bytes;
  return Math.min(
    Math.max(Math.ceil(wanted) || 1, scheduler === "local" ? availableParallelism() : 1),
    usualShard.most,
  );
}

function workFolderOf(job: Job, work: string | undefined): string {
  const [out, folder] = [resolve(job.out), resolve(work ?? `${resolve(job.out)}.shards`)];
  if (!`${out}${sep}`.startsWith(folder + sep)) return folder;
  throw new InputError(
    "--work",
    "the output would lie in it, and it is removed at the end",
    "Choose another folder.",
  );
}

/** One on another machine cannot be asked. It would only queue the same shards twice, which give the same bytes. */
function refuseRival(folder: string, earlier: Work | undefined): void {
  const machineOf = (owner: string): string => owner.split("-")[0];
  if (!earlier || machineOf(earlier.owner) !== machineOf(newOwnerName()) || hasEnded(earlier.owner)) return;
  throw new InputError(folder, "another submit is at work here", "Wait for it, or stop it first.");
}

function schedulerOf(folder: string, { scheduler, name }: Work, resources: Resources): Scheduler {
  return schedulers[scheduler as keyof typeof schedulers]({ ...resources, folder, name });
}

async function cancelJobs(folder: string, work: Work): Promise<void> {
  if (Object.keys(work.tickets).length > 0) await schedulerOf(folder, work, resourcesOf({}, 1)).cancel();
}

/** A mistyped option must not cost hours of finished work, and a step that only looks must cost none. */
function refuseLoss(folder: string, earlier: Work, work: Work, { restart, step }: SubmitOptions): void {
  const shards = shardsFolder(folder, earlier);
  if (Object.keys(earlier.tickets).length === 0 && !(exists(shards) && listFolder(shards).length > 0)) return;
  const isOther =
    earlier.identity !== work.identity || (step === "write" && earlier.scheduler !== work.scheduler);
  if ((step === "merge" || step === "write") && (isOther || restart))
    throw new InputError(
      folder,
      "its shards would have to be dropped, since they are of other options or inputs",
      "Submit the job again, or choose another folder with --work.",
    );
  if (earlier.request === work.request || restart) return;
  throw new InputError(
    folder,
    "it holds the shards of a command with other options, another --shards or another current folder",
    "Repeat that command, add --restart to drop them, or choose another folder with --work.",
  );
}

/** Keeps an earlier call's jobs if they do the same work, and otherwise cancels them. */
async function continued(folder: string, work: Work, options: SubmitOptions): Promise<Work> {
  const earlier = readWork(folder);
  refuseRival(folder, earlier);
  if (!earlier) return work;
  refuseLoss(folder, earlier, work, options);
  const isSame = earlier.identity === work.identity && !options.restart;
  if (isSame && (earlier.scheduler === work.scheduler || options.step === "merge"))
    return { ...work, scheduler: earlier.scheduler, name: earlier.name, tickets: earlier.tickets };
  await cancelJobs(folder, earlier);
  if (options.restart) removeWork(folder);
  else if (!isSame && earlier.request === work.request)
    options.onNote?.("The inputs have changed, so every shard runs again.");
  return work;
}

async function cancel(folder: string): Promise<Submission<never>> {
  const work = readWork(folder);
  if (!work) throw new InputError(folder, "nothing has been submitted here", "Check -o and --work.");
  refuseRival(folder, work);
  await cancelJobs(folder, work);
  return { work: folder, shards: work.plan.count, kept: 0, retried: 0 };
}

async function newWork(job: Job, folder: string, options: SubmitOptions): Promise<Work> {
  const scheduler = checkedName("--scheduler", options.scheduler ?? "slurm", Object.keys(schedulers));
  if (scheduler === "local" && options.step === "queue")
    throw new InputError("--no-wait", "local shards end with this process", "Leave it out.");
  // The nodes get the plan as JSON, so this process works from the same.
  const plan: ShardPlan = JSON.parse(
    JSON.stringify(await planShards(job, options.shards ?? (await usualCount(job, folder, options)))),
  );
  const owner = newOwnerName();
  return {
    plan,
    directory: process.cwd(),
    request: requestOf(plan),
    identity: await identityOf(plan),
    scheduler,
    name: `trigsmith-${digestOf(owner).slice(0, 12)}`,
    owner,
    tickets: {},
  };
}

async function carryOut(
  folder: string,
  work: Work,
  scheduler: Scheduler,
  options: SubmitOptions,
): Promise<Submission> {
  const { step = "all", onNote } = options;
  const { plan } = work;
  const supervisor = new Supervisor(folder, work, scheduler, options);
  const report = (): Submission => ({ work: folder, shards: plan.count, ...supervisor.counts });
  await supervisor.takeStock(step !== "merge");
  const { idle } = supervisor;
  if (step === "write") {
    const words = idle.length > 0 ? scheduler.prepare(idle.slice(0, scheduler.batchSize)) : undefined;
    return { ...report(), commandLine: words?.map(shellWord).join(" ") };
  }
  if (step === "merge" && idle.length > 0) throw missingShards(plan.job.out, idle, plan.count);
  await supervisor.queue(idle);
  if (idle.length > 0)
    onNote?.(
      `Queued ${idle.length - supervisor.idle.length} of ${plan.count} shards as ${work.name}, with their logs in ${folder}.`,
    );
  if (step === "queue") return report();
  await supervisor.wait();
  supervisor.refuseChangedInputs();
  if ((await identityOf(plan)) !== work.identity) throw changedMeanwhile("an input");
  return { ...report(), result: await mergeShards(plan, shardsFolder(folder, work), options) };
}

/**
 * Splits a job into shards, has a batch system run them, and merges them into what the unsplit job writes. Calling it
 * again goes on from the shards that are finished or still running.
 */
export async function submit<Name extends CommandName>(
  job: Job<Name>,
  options: SubmitOptions = {},
): Promise<Submission<Name>> {
  const folder = workFolderOf(job as Job, options.work);
  if (checkedName("step", options.step ?? "all", steps) === "cancel") return cancel(folder);
  checkedCount("--retries", options.retries ?? 0, 0);
  // A shard takes only the cores that it asked for, and not all that its node has.
  const threads = job.options?.threads ?? 1;
  const resources = resourcesOf(options, threads);
  const wanted = await newWork({ ...job, options: { ...job.options, threads } } as Job, folder, options);
  // Wrong scheduler options are refused before anything is cancelled or written.
  schedulerOf(folder, wanted, resources).close?.();
  const work = await continued(folder, wanted, options);
  setUpWork(folder, work);
  const scheduler = schedulerOf(folder, work, options.step === "merge" ? resourcesOf({}, 1) : resources);
  const submission = await carryOut(folder, work, scheduler, options).finally(() => {
    scheduler.close?.();
    saveWork(folder, { ...work, owner: "" });
  });
  if (submission.result && !options.keepShards) removeWork(folder);
  return submission as Submission<Name>;
}
