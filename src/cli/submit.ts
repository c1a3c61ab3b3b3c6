/** `submit` takes another command as it would be typed, and has a batch system run it. */

import { join } from "node:path";
import { InvalidArgumentError, type Option } from "commander";
import type { CommandName, Job, JobResults } from "../batch/jobs.ts";
import type { Submission, SubmitOptions } from "../batch/submit.ts";
import { counted, significant } from "../report/numbers.ts";
import { InputError } from "../tensor/errors.ts";
import { printTable } from "../tensor/table.ts";
import {
  exitOnSignals,
  exitOnSignalsOnceWriting,
  type Json,
  noteEmulation,
  noteEvaluation,
  noteRun,
  type Out,
  withProgress,
} from "./actions.ts";
import { addCommands, TrigsmithCommand } from "./command.ts";
import {
  commaList,
  type Definition,
  group,
  lowerCase,
  number,
  option,
  repeated,
  threads,
} from "./options.ts";
import { note, print, printJson, warn } from "./terminal.ts";
import { noteOutcome } from "./triggers.ts";

type Flags = Omit<SubmitOptions, "step"> &
  Readonly<{
    seeds?: number[];
    threads?: number;
    wait: boolean;
    dryRun?: boolean;
    mergeOnly?: boolean;
    cancel?: boolean;
  }>;

const mostSeeds = 100_000;

function noteScan(scan: JobResults["train"], { out, json }: Out & Json): void {
  const rows = Object.entries(scan.figures)
    .filter(([, { deviation }]) => deviation !== 0)
    .map(([name, { mean, deviation }]) => [
      name,
      significant(mean, 4),
      deviation === null ? "" : significant(deviation, 2),
    ]);
  if (json) printJson(scan);
  else print(printTable([[`Over ${counted(scan.seeds.length, "seed")}`, "Mean", "Deviation"], ...rows]));
  warn(scan.warnings);
  note(`See ${join(out, "scan.json")}, and each seed's folder beside it.`);
  if (scan.withoutModel.length > 0) process.exitCode = 1;
}

/** What a job calls each argument of the command, and what is said of its result. */
const commands: {
  [Name in CommandName]: Readonly<{
    names: readonly string[];
    say(result: JobResults[Name], options: Out & Json): unknown;
  }>;
} = {
  emulate: { names: ["source", "data"], say: (summary, { out }) => noteEmulation(summary, out) },
  predict: { names: ["source", "data"], say: (summary, { out }) => noteRun(summary, out) },
  evaluate: { names: ["build"], say: noteEvaluation },
  run: { names: ["trigger", "data"], say: (outcome, { out }) => noteOutcome(outcome, out) },
  simulate: { names: ["trigger"], say: (outcome, { out }) => noteOutcome(outcome, out) },
  train: { names: ["config"], say: noteScan },
  study: { names: ["trigger"], say: noteScan },
};

function seedList(text: string, earlier: number[] = []): number[] {
  const seeds = commaList(text, []).flatMap((item) => {
    const [, first, last = first] = /^(\d+)(?:\s*(?:\.\.|-)\s*(\d+))?$/.exec(item) ?? [];
    const length = Number(last) - Number(first) + 1;
    if (length > 0 && length <= mostSeeds) return Array.from({ length }, (_, at) => Number(first) + at);
    throw new InvalidArgumentError(`Give up to ${mostSeeds} whole numbers, such as 1..8 or 1,2,5.`);
  });
  return [...earlier, ...seeds];
}

function checkSeeds(command: CommandName, seeds: unknown, seed: unknown): void {
  const isScan = command === "train" || command === "study";
  if (!isScan && seeds) throw new InputError("--seeds", "only train and study are scanned", "Leave it out.");
  if (isScan && (!seeds || seed !== undefined))
    throw new InputError(
      `submit ${command}`,
      "it runs one job for each seed",
      "Give --seeds, such as 1..8, and no --seed.",
    );
}

function jobOf(
  command: CommandName,
  values: readonly unknown[],
  given: Out & Json,
  { seeds, threads }: Flags,
): Job {
  const { out, json, ...options }: Out & Json & { seed?: number; data?: unknown } = given;
  checkSeeds(command, seeds, options.seed);
  if (command === "evaluate" && (values[1] as string[]).length > 0) options.data = values[1];
  const named = Object.fromEntries(commands[command].names.map((name, at) => [name, values[at]]));
  return { command, out, options: { ...options, threads }, ...(seeds && { seeds }), ...named } as Job;
}

function stepOf({ wait, dryRun, mergeOnly, cancel }: Flags): SubmitOptions["step"] {
  const given = { queue: !wait, write: dryRun, merge: mergeOnly, cancel };
  const [step = "all", other] = Object.entries(given).flatMap(([name, isGiven]) => (isGiven ? name : []));
  if (other === undefined) return step as SubmitOptions["step"];
  throw new InputError(
    "submit",
    "--no-wait, --dry-run, --merge-only and --cancel exclude each other",
    "Give one.",
  );
}

function noteStep(step: SubmitOptions["step"], { work, shards, kept, commandLine }: Submission): void {
  if (kept > 0) note(`${kept} of ${counted(shards, "shard")} had finished earlier.`);
  if (step === "cancel") note(`Cancelled the jobs of ${work}. Its finished shards are kept.`);
  if (step === "queue") note("Repeat the command without --no-wait to wait and merge.");
  if (commandLine === undefined) return;
  note(`Nothing was queued. This would be run in ${work}:`);
  print(commandLine);
}

async function submit<Name extends CommandName>(
  job: Job<Name>,
  shown: Out & Json,
  flags: Flags,
): Promise<void> {
  const step = stepOf(flags);
  const onNote = (text: string): void => {
    // Exiting, unlike being killed, ends the local shards too.
    if (flags.scheduler === "local") exitOnSignals();
    note(text);
  };
  await exitOnSignalsOnceWriting();
  const options = await withProgress({ ...flags, step, onNote });
  const submission = await (await import("../batch/submit.ts")).submit(job, options);
  noteStep(step, submission as Submission);
  if (submission.result) await commands[job.command].say(submission.result, shown);
}

function submitOptions(): Option[] {
  return [
    ...group("Splitting", [
      option("--shards <count>", "how many jobs (default: one for each 128 MiB or 100,000 events)", number),
      option("--seeds <list>", "for train and study: one job for each, such as 1..8", seedList),
      option("--retries <count>", "how often a failed shard runs again (default 2)", number),
      option("--work <folder>", "for shards and logs; the nodes must see it (default OUT.shards)"),
      option("--keep-shards", "keep that folder after the merge"),
      option("--restart", "drop the shards that it holds"),
    ]),
    ...group("Scheduler", [
      option("--scheduler <name>", "slurm (default), condor or local", lowerCase),
      option("--partition <name>", "of Slurm"),
      option("--time <limit>", "for each shard, such as 90m, 2h or 1:30:00"),
      option("--memory <amount>", "for each shard, such as 2G"),
      threads("cores for each shard (default 1)"),
      option("--max-running <count>", "the most shards that run at once", number),
      option(
        "--scheduler-option <text>",
        "an option of sbatch, or a line of a submit file; repeatable",
        repeated,
        "schedulerOptions",
      ),
    ]),
    ...group("Steps", [
      option("--dry-run", "write the scripts, and queue nothing"),
      option("--no-wait", "queue what is missing, and return"),
      option("--merge-only", "merge, or refuse if a shard is missing"),
      option("--cancel", "cancel this command's jobs"),
    ]),
  ];
}

/** `others` are the definitions of all other commands, whose options are read just as when they run by themselves. */
export function submitCommand(others: readonly Definition[]): Definition {
  async function action(words: string[], flags: Flags): Promise<void> {
    const command = words[0] as CommandName;
    if (command.startsWith("-"))
      throw new InputError(
        command,
        "submit has no such option",
        "Put the command's own options after its name, and see submit --help for the rest.",
      );
    const definition = others.find(({ usage }) => usage.startsWith(`${command} `));
    if (!definition || !Object.hasOwn(commands, command))
      throw new InputError(
        "submit",
        `"${command}" is not a command that can be split`,
        `Give one of ${Object.keys(commands).join(", ")}.`,
      );
    const submitted = (...parameters: unknown[]): Promise<void> => {
      const given = parameters.at(-2) as Out & Json;
      return submit(jobOf(command, parameters, given, flags), given, flags);
    };
    const root = new TrigsmithCommand("trigsmith submit").exitOverride();
    await addCommands(root, [{ ...definition, action: submitted }]).parseAsync(words, { from: "user" });
  }
  return {
    usage: "submit <command...>",
    description: "spread emulate, predict, evaluate, run, simulate, train or study over a batch system",
    options: submitOptions(),
    wrapsCommand: true,
    action,
  };
}
