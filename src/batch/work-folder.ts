/** The folder that the submitting process shares with the nodes: the plan, the script, the logs and the shards. */

import { chmodSync, mkdirSync, rmdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { listSampleFiles } from "../host/events-paths.ts";
import { explainFileErrors, readJson, readText, writeFileAtomically } from "../host/files.ts";
import { exists, isFolder, listFolder } from "../host/folder.ts";
import { isModuleFile } from "../host/modules.ts";
import { shippedFile } from "../host/package.ts";
import { InputError } from "../tensor/errors.ts";
import { type Job, type ShardPlan, splitSamples } from "./jobs.ts";
import { jobScript, shellWord } from "./scheduler.ts";
import { digestOf, essenceOf } from "./shards.ts";

/** The content of `plan.json`. */
export type Work = Readonly<{
  plan: ShardPlan;
  /** Relative paths start here. */
  directory: string;
  /** Of the command as it was typed. */
  request: string;
  /** Of the request, and of all that `inputsOf` covers. */
  identity: string;
  scheduler: string;
  /** Marks this folder's jobs in the queue. */
  name: string;
  /** The submitting process. */
  owner: string;
  /** The latest job of each shard. */
  tickets: Record<number, string>;
}>;

/** What a node is told. */
export type Order = Pick<Work, "plan" | "directory" | "identity"> & Readonly<{ folder: string }>;

const [planFile, workerFile, logsFolder] = ["plan.json", "worker.mjs", "logs"];
const ownEntries = /^(plan\.json|worker\.mjs|job\.(sh|sub)|logs|shards-[0-9a-f]{16}|\..*\.part-.*)$/;

const shardsName = /^shards-[0-9a-f]{16}$/;

const entry = (): string => shippedFile("dist", "batch", "index.js");

/** Named after the inputs, so that a straggler of an earlier plan cannot write among the new shards. */
export function shardsFolder(folder: string, { identity }: Pick<Work, "identity">): string {
  return join(folder, `shards-${identity.slice(0, 16)}`);
}

export function logPath(folder: string, index: number): string {
  return join(folder, logsFolder, `${index}.log`);
}

export function requestOf({ job, count }: ShardPlan): string {
  return digestOf([essenceOf(job), count, process.cwd()]);
}

/** A module may import any other, so it is known by the design that it gives. */
async function codeOf(job: Job): Promise<unknown> {
  if (!("source" in job) || isFolder(job.source)) return undefined;
  if (!isModuleFile(job.source) && job.options?.plugin === undefined) return undefined;
  const { isProgram, loadSource } = await import("../api/source.ts");
  const design = await loadSource(job.source, job.options);
  return isProgram(design)
    ? (await import("../program/json.ts")).exactJson(design)
    : (await import("../model/json.ts")).modelToJson(design);
}

/**
 * Covers what all shards depend on and no receipt shows: the sizes that decide the split, users' code, and ours. The
 * entry names each further chunk by a hash of its content.
 */
export async function identityOf(plan: ShardPlan): Promise<string> {
  const sizes = splitSamples(plan.job).map((paths) =>
    listSampleFiles(paths).files.map((file) => [file, statSync(file).size]),
  );
  return digestOf([requestOf(plan), plan.survey, sizes, await codeOf(plan.job), readText(entry())]);
}

/** Nothing, if the folder is missing or empty. It refuses a folder that is something else's. */
export function readWork(folder: string): Work | undefined {
  const names = exists(folder) ? listFolder(folder) : [];
  const work = names.includes(planFile) ? Object(readJson(join(folder, planFile))) : undefined;
  // A job that outlived its plan makes the folder anew.
  const isLeftOver = (name: string): boolean => name.startsWith(`.${planFile}`) || shardsName.test(name);
  if (work ? work.identity && work.plan : names.every(isLeftOver)) return work;
  throw new InputError(
    folder,
    "this folder holds files that submit did not write",
    "Choose another with --work.",
  );
}

export function saveWork(folder: string, work: Work): void {
  writeFileAtomically(join(folder, planFile), JSON.stringify(work));
}

/** After `--array` comes the list of shards from which a Slurm task takes its own. */
function printJobScript(folder: string): string {
  return `#!/bin/sh
if [ "$1" = --array ]; then shift $((SLURM_ARRAY_TASK_ID + 1)); fi
cd ${shellWord(folder)} || exit 1
exec ${shellWord(process.execPath)} ${workerFile} "$1" >>"${logsFolder}/$1.log" 2>&1
`;
}

/** It holds its own copy of the plan, since a file that is often replaced can go stale on a network file system. */
function printWorker(folder: string, { plan, directory, identity }: Work): string {
  const order: Order = { folder, plan, directory, identity };
  return `import { workOn } from ${JSON.stringify(pathToFileURL(entry()).href)};

const order = JSON.parse(${JSON.stringify(JSON.stringify(order))});
process.exitCode = await workOn(order, Number(process.argv[2]));
`;
}

/** `folder` is absolute. The shards of other plans are removed. */
export function setUpWork(folder: string, work: Work): void {
  saveWork(folder, work);
  for (const name of listFolder(folder)) {
    const path = join(folder, name);
    if (shardsName.test(name) && path !== shardsFolder(folder, work)) remove(path);
  }
  explainFileErrors(folder, () => mkdirSync(join(folder, logsFolder), { recursive: true }));
  writeFileAtomically(join(folder, workerFile), printWorker(folder, work));
  writeFileAtomically(join(folder, jobScript), printJobScript(folder));
  chmodSync(join(folder, jobScript), 0o755);
}

export function remove(path: string): void {
  explainFileErrors(path, () => rmSync(path, { recursive: true, force: true, maxRetries: 3 }));
}

/** What a user has put there stays. The plan goes last, since it marks the folder as ours. */
export function removeWork(folder: string): void {
  for (const name of listFolder(folder))
    if (ownEntries.test(name) && name !== planFile) remove(join(folder, name));
  if (listFolder(folder).length > 1) return;
  remove(join(folder, planFile));
  rmdirSync(folder);
}
