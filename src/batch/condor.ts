import { join } from "node:path";
import { writeFileAtomically } from "../host/files.ts";
import { InputError } from "../tensor/errors.ts";
import {
  callClient,
  type JobState,
  jobScript,
  type Scheduler,
  type Site,
  unexpectedAnswer,
} from "./scheduler.ts";

const submitFile = "job.sub";
/** Well under the default of MAX_JOBS_PER_SUBMISSION, 20,000. */
const clusterSize = 5000;
const jobStatus = { idle: "1", removed: "3", completed: "4", held: "5" };

/** One setting on one line. A macro or a continuation would make it mean something else than it says. */
function checkedSetting(option: string): string {
  const [, key, value] = /^\s*(\+?[A-Za-z_][\w.]*)\s*=\s*(.*?)\s*$/.exec(option) ?? [];
  if (key && !/[\0\n\r]|\\$/.test(value)) return `${key} = ${value.replaceAll("$", "$(DOLLAR)")}`;
  const remedy = `Give each as one line of KEY = VALUE, as in --scheduler-option '+JobFlavour = "workday"'.`;
  throw new InputError(
    "--scheduler-option",
    `${JSON.stringify(option)} is not a setting of HTCondor`,
    remedy,
  );
}

/** It names files relative to the work folder, so it holds no path of the user's. */
function printSubmitFile(site: Site, settings: readonly string[], shards: readonly number[]): string {
  const { name, minutes, megabytes, cores } = site;
  const given = {
    universe: "vanilla",
    should_transfer_files: "NO",
    getenv: "PATH, HOME, LD_LIBRARY_PATH, XDG_CACHE_HOME, TRIGSMITH_*",
    log: "logs/condor.log",
    request_cpus: cores,
    request_memory: megabytes && `${megabytes}M`,
    allowed_execute_duration: minutes && 60 * minutes,
  };
  return [
    ...Object.entries(given).flatMap(([key, value]) => (value === undefined ? [] : `${key} = ${value}`)),
    ...settings,
    `batch_name = ${name}`,
    `executable = ${jobScript}`,
    "arguments = $(shard)",
    `queue shard in (${shards.join(" ")})`,
    "",
  ].join("\n");
}

function stateOf(status: string, holdReason: string): JobState {
  if (status === jobStatus.held) return { phase: "failed", state: `held: ${holdReason}` };
  if (status === jobStatus.removed) return { phase: "failed", state: "removed" };
  if (status === jobStatus.completed) return { phase: "ended", state: "completed" };
  return status === jobStatus.idle
    ? { phase: "waiting", state: "idle" }
    : { phase: "running", state: "running" };
}

export function condor(site: Site): Scheduler {
  const { folder, name, partition, maxRunning, schedulerOptions } = site;
  if (partition !== undefined)
    throw new InputError(
      "--partition",
      "HTCondor has no partitions",
      "Choose machines with --scheduler-option 'requirements = ...'.",
    );
  const settings = schedulerOptions.map(checkedSetting);
  const ours = `JobBatchName == "${name}"`;
  const prepare = (shards: readonly number[]): string[] => {
    writeFileAtomically(join(folder, submitFile), printSubmitFile(site, settings, shards));
    return ["condor_submit", "-terse", submitFile];
  };
  const list = async (): Promise<string[][]> => {
    const words = [
      "condor_q",
      "-constraint",
      ours,
      "-af:t",
      "ClusterId",
      "ProcId",
      "JobStatus",
      "HoldReason",
    ];
    return (await callClient(words, folder))
      .split("\n")
      .filter(Boolean)
      .map((line) => line.split("\t"));
  };
  const remove = async (constraint: string): Promise<void> =>
    void (await callClient(["condor_rm", "-constraint", constraint], folder));
  return {
    batchSize: clusterSize,
    // HTCondor's own limit, max_materialize, would hide the waiting jobs from condor_q.
    mostQueued: maxRunning,
    prepare,
    async queue(shards) {
      const answer = await callClient(prepare(shards), folder);
      const [, cluster] = /^(\d+)\.\d+ - /m.exec(answer) ?? [];
      if (!cluster) throw unexpectedAnswer("condor_submit", answer);
      return shards.map((_, job) => `${cluster}.${job}`);
    },
    async poll() {
      const jobs = await list();
      // A held job would stay in the queue for ever.
      if (jobs.some(([, , status]) => status === jobStatus.held))
        await remove(`${ours} && JobStatus == ${jobStatus.held}`);
      return new Map(
        jobs.map(([cluster, job, status, reason]) => [`${cluster}.${job}`, stateOf(status, reason)]),
      );
    },
    async cancel() {
      // condor_rm fails if nothing matches.
      if ((await list()).length > 0) await remove(ours);
    },
  };
}
