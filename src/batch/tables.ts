/** The commands that write one event file. Each shard writes a part, and the parts are joined in order. */

import {
  type EmulateSummary,
  emulateShard,
  mergedEmulation,
  mergedRun,
  predictShard,
  type RunSummary,
  type ShardSummary,
} from "../api/emulate.ts";
import { writingTask } from "../api/progress.ts";
import { emptyShard } from "../events/shard.ts";
import type { ColumnSpec } from "../events/types.ts";
import { formatToWrite } from "../host/events-formats.ts";
import { partPath } from "../host/events-parts.ts";
import { joinParts, refuseInput } from "../host/events-writer.ts";
import { InputError } from "../tensor/errors.ts";
import type { ShardOutcome } from "../triggers/types.ts";
import { whyOneStream } from "./designs.ts";
import { type Job, type JobResults, type Splitter, splitSamples, type Task } from "./jobs.ts";

type TableCommand = "emulate" | "predict" | "run" | "simulate";

type Table<Name extends TableCommand, Result> = Pick<Splitter<Name>, "whyWhole"> &
  Readonly<{
    write(job: Job<Name>, part: string, task: Task): Promise<Result>;
    summarize(results: readonly Result[]): JobResults[Name] | Promise<JobResults[Name]>;
    /** Whether a shard with no events does no work. */
    canRehearse?(job: Job<Name>): Promise<boolean>;
  }>;

const triggers = (): Promise<typeof import("../triggers/run.ts")> => import("../triggers/run.ts");

function checkOutput(job: Job<TableCommand>): void {
  formatToWrite(job.out);
  const calibrate = job.command === "emulate" ? (job.options?.calibrate ?? []) : [];
  refuseInput(job.out, [...splitSamples(job), calibrate].flat());
}

function splitterOf<Name extends TableCommand, Result>(table: Table<Name, Result>): Splitter<Name, Result> {
  return {
    whyWhole: table.whyWhole,
    async survey(job, folder) {
      checkOutput(job as Job<TableCommand>);
      if (table.canRehearse && !(await table.canRehearse(job))) return {};
      const [part, kept] = [partPath(folder, job.out), [] as ColumnSpec[]];
      const shard = { ...emptyShard, onKept: (columns: readonly ColumnSpec[]) => kept.push(...columns) };
      await table.write(job, part, { folder, shard }).catch((error) => {
        // What the format refuses is a fault of the output, and the user knows nothing of parts.
        const isOfPart = error instanceof InputError && error.place === part;
        throw isOfPart ? new InputError(job.out, error.reason, error.remedy) : error;
      });
      return { keptTypes: Object.fromEntries(kept.map(({ name, type }) => [name, type])) };
    },
    run: (job, task) => table.write(job, partPath(task.folder, job.out), task),
    async merge(job, { folders, resultOf, onProgress }) {
      checkOutput(job as Job<TableCommand>);
      const summary = await table.summarize(folders.map(resultOf));
      const parts = folders.map((folder) => partPath(folder, job.out));
      await joinParts(parts, job.out, (share) => onProgress?.({ task: writingTask, share }));
      return summary;
    },
  };
}

async function whyRunIsWhole({
  trigger: name,
  data,
  out,
  options = {},
}: Job<"run">): Promise<string | undefined> {
  const [trigger, request] = await (await triggers()).prepareRun(name, data, out, options);
  return trigger.whyWhole ? trigger.whyWhole(request) : `${name} needs all its events together`;
}

const summarize = async (shards: readonly ShardOutcome[]): Promise<JobResults["run"]> =>
  (await triggers()).outcomeOf(shards);

export const tableSplitters: { [Name in TableCommand]: Splitter<Name> } = {
  emulate: splitterOf<"emulate", ShardSummary<EmulateSummary>>({
    whyWhole: ({ source }) => whyOneStream(source),
    write: ({ source, data, options }, part, { shard, onProgress }) =>
      emulateShard(source, data, part, { ...options, shard, onProgress }),
    summarize: mergedEmulation,
  }),
  predict: splitterOf<"predict", ShardSummary<RunSummary>>({
    write: ({ source, data, options }, part, { shard, onProgress }) =>
      predictShard(source, data, part, { ...options, shard, onProgress }),
    summarize: mergedRun,
  }),
  run: splitterOf<"run", ShardOutcome>({
    whyWhole: whyRunIsWhole,
    canRehearse: async (job) => (await whyRunIsWhole(job)) === undefined,
    async write({ trigger: name, data, options }, part, { shard, onProgress }) {
      const { prepareRun } = await triggers();
      const [trigger, request] = await prepareRun(name, data, part, { ...options, shard, onProgress });
      return trigger.run(request);
    },
    summarize,
  }),
  simulate: splitterOf<"simulate", ShardOutcome>({
    write: async ({ trigger, options }, part, { shard, onProgress }) =>
      (await triggers()).simulateShard(trigger, part, { ...options, onProgress }, shard),
    summarize,
  }),
};
