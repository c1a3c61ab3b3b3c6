/** Splits a job, runs one shard, and merges. Nothing here knows of schedulers, processes or threads. */

import { createHash } from "node:crypto";
import { join } from "node:path";
import { deserialize, serialize } from "node:v8";
import type { ProgressOptions } from "../api/progress.ts";
import { createScratchFolder, readBytes, readText, writeFileAtomically } from "../host/files.ts";
import { exists } from "../host/folder.ts";
import { removeTemporary } from "../host/temporary.ts";
import { InputError, suggestNames } from "../tensor/errors.ts";
import type { CommandName, Job, JobResults, ShardPlan, Splitter } from "./jobs.ts";

const mostShards = 100_000;

const resultFile = "result";
/** Written last. It names the plan, so that the shards of two jobs cannot be mixed. */
const doneFile = "done";

const splitters: { [Name in CommandName]: () => Promise<Splitter<Name>> } = {
  emulate: async () => (await import("./tables.ts")).tableSplitters.emulate,
  predict: async () => (await import("./tables.ts")).tableSplitters.predict,
  run: async () => (await import("./tables.ts")).tableSplitters.run,
  simulate: async () => (await import("./tables.ts")).tableSplitters.simulate,
  evaluate: async () => (await import("./evaluation.ts")).evaluationSplitter,
  train: async () => (await import("./seeds.ts")).trainSplitter,
  study: async () => (await import("./seeds.ts")).studySplitter,
};

function splitterOf<Name extends CommandName>({ command }: Job<Name>): Promise<Splitter<Name>> {
  if (Object.hasOwn(splitters, command)) return splitters[command]();
  throw new InputError(
    `command "${command}"`,
    "it cannot be split",
    suggestNames(command, Object.keys(splitters)),
  );
}

/** The same for equal data, whatever the order of its keys. */
export function digestOf(value: unknown): string {
  const sorted = (_: string, inner: unknown): unknown =>
    typeof inner === "object" && inner !== null && !Array.isArray(inner)
      ? Object.fromEntries(Object.entries(inner).sort(([left], [right]) => (left < right ? -1 : 1)))
      : inner;
  return createHash("sha256").update(JSON.stringify(value, sorted)).digest("hex");
}

/** What decides a job's result. */
export function essenceOf<Name extends CommandName>(job: Job<Name>): object {
  return { ...job, options: { ...job.options, threads: undefined } };
}

function keyOf<Name extends CommandName>({ job, count, survey }: ShardPlan<Name>, index: number): string {
  return digestOf([essenceOf(job), count, survey, index]);
}

export function shardFolder(folder: string, index: number): string {
  return join(folder, String(index));
}

/** Why a job cannot be split with the same result, or nothing if it can. */
export async function whyWhole<Name extends CommandName>(job: Job<Name>): Promise<string | undefined> {
  return (await splitterOf(job)).whyWhole?.(job);
}

async function checkCount(job: Job, count: number): Promise<void> {
  if (!Number.isInteger(count) || count < 1 || count > mostShards)
    throw new InputError(
      "--shards",
      `${count} is not allowed`,
      `Give a whole number from 1 to ${mostShards}.`,
    );
  if ("seeds" in job && count !== job.seeds.length)
    throw new InputError("--shards", "a scan has one shard for each seed", "Leave it out.");
  const reason = count > 1 && (await whyWhole(job));
  if (reason)
    throw new InputError(
      "--shards",
      reason,
      "Give --shards 1, and submit separate streams as separate jobs.",
    );
}

/** Checks the job's options, columns and output without computing anything. The plan is JSON. */
export async function planShards<Name extends CommandName>(
  job: Job<Name>,
  count: number,
): Promise<ShardPlan<Name>> {
  const splitter = await splitterOf(job);
  const scratch = createScratchFolder();
  try {
    const survey = await splitter.survey(job, scratch);
    await checkCount(job as Job, count);
    return { job, count, survey };
  } finally {
    removeTemporary(scratch);
  }
}

/** Runs shard `index`, from 0, into a folder that all shards share. It may be run again, in any process or thread. */
export async function runShard<Name extends CommandName>(
  plan: ShardPlan<Name>,
  index: number,
  folder: string,
  { onProgress }: ProgressOptions = {},
): Promise<void> {
  const { job, count, survey } = plan;
  if (!(Number.isInteger(index) && index >= 0 && index < count))
    throw new InputError(`shard ${index}`, "there is no such shard", `Give a number from 0 to ${count - 1}.`);
  const shard = count > 1 ? { index, count, keptTypes: survey?.keptTypes } : undefined;
  const own = shardFolder(folder, index);
  const result = await (await splitterOf(job)).run(job, { folder: own, shard, survey, onProgress });
  writeFileAtomically(join(own, resultFile), serialize(result));
  writeFileAtomically(join(own, doneFile), keyOf(plan, index));
}

/** Such as "shards 2, 5 and 40 more". */
export function listShards(indices: readonly number[]): string {
  const more = indices.length > 8 ? ` and ${indices.length - 8} more` : "";
  return `shard${indices.length > 1 ? "s" : ""} ${indices.slice(0, 8).join(", ")}${more}`;
}

export function missingShards(out: string, missing: readonly number[], count: number): InputError {
  return new InputError(
    out,
    `${listShards(missing)} of ${count} ${missing.length > 1 ? "are" : "is"} missing, so nothing was merged`,
    "Run what is missing. The finished shards are kept.",
  );
}

/** Writes the job's output from all its shards, and gives what the unsplit call would. It refuses if one is missing. */
export async function mergeShards<Name extends CommandName>(
  plan: ShardPlan<Name>,
  folder: string,
  { onProgress }: ProgressOptions = {},
): Promise<JobResults[Name]> {
  const { job, count, survey } = plan;
  const folders = Array.from({ length: count }, (_, index) => shardFolder(folder, index));
  const missing = [...folders.keys()].filter((index) => {
    const done = join(folders[index], doneFile);
    return !exists(done) || readText(done) !== keyOf(plan, index);
  });
  if (missing.length > 0) throw missingShards(job.out, missing, count);
  const resultOf = (own: string): unknown => deserialize(readBytes(join(own, resultFile)));
  return (await splitterOf(job)).merge(job, { folders, resultOf, survey, onProgress });
}
