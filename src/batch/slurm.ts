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

type Listed = Readonly<{ ticket: string; state: string; partitions: string; reason: string }>;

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

/** Slurm holds a job that a node could not launch, and keeps one that its only partition will never start. */
function isStuck({ state, reason, partitions }: Listed): boolean {
  const asksTooMuch = /^Partition(TimeLimit|NodeLimit|Config)$/.test(reason) && !partitions.includes(",");
  return state === "PENDING" && (asksTooMuch || /failed.requeued.held|^JobHoldMaxRequeue/.test(reason));
}

function stateOf(job: Listed): JobState {
  const { state, reason } = job;
  if (isStuck(job)) return { phase: "failed", state: `it could not start: ${reason}` };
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
  const list = async (): Promise<Listed[]> => {
    const words = [
      "squeue",
      "--noheader",
      "--all",
      "--array",
      "--states=all",
      `--name=${name}`,
      "--format=%i|%T|%P|%r",
    ];
    const lines = (await callClient(words, folder, withoutFilters())).split("\n").filter(Boolean);
    return lines.map((line) => {
      const [ticket, state, partitions, reason] = line.trim().split("|");
      return { ticket, state, partitions, reason };
    });
  };
  const cancel = async (words: readonly string[]): Promise<void> =>
    void (await callClient(["scancel", ...words], folder, withoutFilters()));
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
      const jobs = await list();
      const stuck = jobs.filter(isStuck).map(({ ticket }) => ticket);
      if (stuck.length > 0) await cancel(stuck);
      return new Map(jobs.map((job) => [job.ticket, stateOf(job)]));
    },
    cancel: () => cancel([`--name=${name}`]),
  };
}
