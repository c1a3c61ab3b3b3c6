import { InputError } from "../tensor/errors.ts";
import {
  callClient,
  type JobState,
  jobScript,
  type Scheduler,
  type Site,
  unexpectedAnswer,
} from "./scheduler.ts";

/** Slurm's default MaxArraySize allows task numbers up to this. */
const arraySize = 1000;

const failedStates = [
  "BOOT_FAIL",
  "CANCELLED",
  "DEADLINE",
  "FAILED",
  "NODE_FAIL",
  "OUT_OF_MEMORY",
  "PREEMPTED",
  "TIMEOUT",
];

function stateOf(state: string, reason: string): JobState {
  if (state === "PENDING") return { phase: "waiting", state: reason === "None" ? state : reason };
  const phase = state === "COMPLETED" ? "ended" : failedStates.includes(state) ? "failed" : "running";
  return { phase, state };
}

/** A user's default filters would hide our jobs, which would then be taken for lost. */
function withoutFilters(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^S(QUEUE|CANCEL)_/.test(name)));
}

function checkOptions(options: readonly string[]): void {
  if (options.some((option) => /^(-M|--clusters?(=|$))/.test(option)))
    throw new InputError(
      "--scheduler-option",
      "squeue would not find jobs on another cluster",
      "Name it in the variable SLURM_CLUSTERS.",
    );
  const wrong = options.find((option) => !/^--?[A-Za-z]/.test(option));
  if (wrong === undefined) return;
  const remedy = "Give each as one word, as in --scheduler-option=--account=cms.";
  throw new InputError("--scheduler-option", `${JSON.stringify(wrong)} is not an option of sbatch`, remedy);
}

export function slurm(site: Site): Scheduler {
  const { folder, name, partition, minutes, megabytes, cores, maxRunning, schedulerOptions } = site;
  checkOptions(schedulerOptions);
  const given = { partition, time: minutes, mem: megabytes && `${megabytes}M`, "cpus-per-task": cores };
  // The script keeps its own log, since Slurm would read patterns into the folder's name.
  const prepare = (shards: readonly number[]): string[] => [
    "sbatch",
    "--output=/dev/null",
    ...Object.entries(given).flatMap(([flag, value]) => (value === undefined ? [] : `--${flag}=${value}`)),
    ...schedulerOptions,
    "--parsable",
    `--job-name=${name}`,
    `--array=0-${shards.length - 1}${maxRunning ? `%${maxRunning}` : ""}`,
    jobScript,
    "--array",
    ...shards.map(String),
  ];
  return {
    batchSize: arraySize,
    prepare,
    async queue(shards) {
      const answer = await callClient(prepare(shards), folder);
      const [, id] = /^(\d+)(;.*)?$/m.exec(answer) ?? [];
      if (!id) throw unexpectedAnswer("sbatch", answer);
      return shards.map((_, task) => `${id}_${task}`);
    },
    async poll() {
      const words = [
        "squeue",
        "--noheader",
        "--all",
        "--array",
        "--states=all",
        `--name=${name}`,
        "--format=%i|%T|%r",
      ];
      const lines = (await callClient(words, folder, withoutFilters())).split("\n").filter(Boolean);
      const jobs = lines.map((line) => line.trim().split("|"));
      return new Map(jobs.map(([ticket, state, reason]) => [ticket, stateOf(state, reason)]));
    },
    cancel: async () => void (await callClient(["scancel", `--name=${name}`], folder, withoutFilters())),
  };
}
