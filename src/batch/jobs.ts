/** The commands that can be split, as plain data that another process or thread can be handed. */

import type { EmulateOptions, EmulateSummary, PredictOptions, RunSummary } from "../api/emulate.ts";
import type { EvaluateOptions } from "../api/evaluate/options.ts";
import type { ProgressOptions } from "../api/progress.ts";
import type { Paths } from "../api/samples.ts";
import type { TrainOptions } from "../api/train.ts";
import type { Shard } from "../events/shard.ts";
import type { Evaluation } from "../report/evaluation.ts";
import type { RunOptions, SimulateOptions } from "../triggers/run.ts";
import type { StudyOptions } from "../triggers/study.ts";
import type { Outcome } from "../triggers/types.ts";
import type { Scan } from "./seeds.ts";

/** Functions cannot travel. Operators and layers of your own go in a `plugin` file. */
type Plain<Options> = Omit<Options, "onProgress" | "operators" | "layers">;
type Seeded<Options> = Readonly<{ seeds: readonly number[]; options?: Omit<Plain<Options>, "seed"> }>;

/** The arguments of the library call of the same name. */
type Requests = Readonly<{
  emulate: Readonly<{
    source: string;
    data: Paths;
    options?: Omit<Plain<EmulateOptions>, "calibrate"> & Readonly<{ calibrate?: Paths }>;
  }>;
  predict: Readonly<{ source: string; data: Paths; options?: Plain<PredictOptions> }>;
  evaluate: Readonly<{ build: string; options: Plain<EvaluateOptions> }>;
  run: Readonly<{ trigger: string; data: Paths; options?: Plain<RunOptions> }>;
  simulate: Readonly<{ trigger: string; options: Plain<SimulateOptions> }>;
  train: Readonly<{ config: string | object }> & Seeded<TrainOptions>;
  study: Readonly<{ trigger: string }> & Seeded<StudyOptions>;
}>;

export type JobResults = Readonly<{
  emulate: EmulateSummary;
  predict: RunSummary;
  evaluate: Evaluation;
  run: Outcome;
  simulate: Outcome;
  train: Scan;
  study: Scan;
}>;

export type CommandName = keyof Requests;

export type Job<Name extends CommandName = CommandName> = {
  [Each in Name]: Readonly<{ command: Each; out: string }> & Requests[Each];
}[Name];

/** What takes a look at all the files to find out. It is found once, and handed to every shard. */
export type Survey = Pick<Shard, "keptTypes"> & Readonly<{ labelsAreClasses?: boolean }>;

export type ShardPlan<Name extends CommandName = CommandName> = Readonly<{
  job: Job<Name>;
  count: number;
  survey?: Survey;
}>;

/** `folder` is the shard's own. A job that is not split has no `shard`. */
export type Task = ProgressOptions & Readonly<{ folder: string; shard?: Shard; survey?: Survey }>;

/** `resultOf` reads what the shard in one of the `folders` returned. */
export type Merge<Result> = ProgressOptions &
  Readonly<{ folders: readonly string[]; resultOf(folder: string): Result; survey?: Survey }>;

/** How one command is split. A shard's result is plain data. */
export type Splitter<Name extends CommandName, Result = unknown> = {
  whyWhole?(job: Job<Name>): Promise<string | undefined>;
  /** Refuses what every shard would, and an output that may not be written. `folder` is for scratch. */
  survey(job: Job<Name>, folder: string): Promise<Survey>;
  run(job: Job<Name>, task: Task): Promise<Result>;
  merge(job: Job<Name>, merge: Merge<Result>): Promise<JobResults[Name]>;
};

/** The samples that are dealt out to the shards. */
export function splitSamples(job: Job): Paths[] {
  if (job.command !== "evaluate") return "data" in job ? [job.data] : [];
  return [job.options.data, job.options.signal, job.options.background].filter(
    (paths) => paths !== undefined,
  );
}
