import { join } from "node:path";
import { InputError, type Paths } from "../index.ts";
import { type Shard, shippedFile, warningsOf } from "../toolkit.ts";
import { loadTrigger } from "./catalog.ts";
import { checkedSeed, configFile, readConfig, type Settings } from "./settings.ts";
import { studiedIn } from "./study.ts";
import type { Outcome, RunRequest, ShardOutcome, SharedOptions, Trigger } from "./types.ts";

export type RunOptions = SharedOptions &
  Pick<Settings, "config"> &
  Readonly<{
    keep?: readonly string[];
    /** The folder of a study, whose weights and config take the place of those that ship. `config` changes single keys. */
    from?: string;
  }>;

export type SimulateOptions = Settings & SharedOptions & Readonly<{ events: number }>;

function checkStudy(directory: string, name: string): void {
  const studied = studiedIn(directory);
  if (studied === name) return;
  const reason =
    studied === undefined ? "this is not the folder of a study" : `this is a study of ${studied}`;
  throw new InputError(directory, reason, `Give a folder that "trigsmith study ${name}" wrote.`);
}

/** What the shards of a run or a simulation found, taken together. */
export function outcomeOf(shards: readonly ShardOutcome[]): Outcome {
  const counts: Record<string, number> = {};
  for (const [label, count] of shards.flatMap((shard) => Object.entries(shard.counts)))
    counts[label] = (counts[label] ?? 0) + count;
  return { counts, warnings: warningsOf(shards.flatMap(({ warnings = [] }) => warnings)) };
}

export async function prepareRun(
  name: string,
  data: Paths,
  out: string,
  options: RunOptions & Readonly<{ shard?: Shard }>,
): Promise<readonly [Trigger, RunRequest<unknown>]> {
  const { from, config: given, ...shared } = options;
  const trigger = await loadTrigger(name);
  if (from !== undefined) checkStudy(from, name);
  const studied = from === undefined ? {} : readConfig(trigger, name, join(from, configFile));
  const config = readConfig(trigger, name, given, studied);
  const weights = from === undefined ? shippedFile("weights", name) : join(from, "weights");
  return [trigger, { config, weights, data, out, options: shared }];
}

/** Applies a reference trigger to events. */
export async function run(
  name: string,
  data: Paths,
  out: string,
  options: RunOptions = {},
): Promise<Outcome> {
  const [trigger, request] = await prepareRun(name, data, out, options);
  return outcomeOf([await trigger.run(request)]);
}

export async function simulateShard(
  name: string,
  out: string,
  options: SimulateOptions,
  shard?: Shard,
): Promise<ShardOutcome> {
  const { events, config, engine, threads, onProgress } = options;
  const trigger = await loadTrigger(name);
  if (!trigger.simulate)
    throw new InputError(`trigger "${name}"`, "it has no fast simulation", "Use events from a file.");
  if (!Number.isSafeInteger(events) || events < 1)
    throw new InputError("--events", `${events} is not allowed`, "Give a whole number from 1 up.");
  return trigger.simulate({
    config: readConfig(trigger, name, config),
    seed: checkedSeed(options),
    events,
    shard,
    out,
    options: { engine, threads, onProgress },
  });
}

/** Writes events from a trigger's fast simulation. */
export async function simulate(name: string, out: string, options: SimulateOptions): Promise<Outcome> {
  return outcomeOf([await simulateShard(name, out, options)]);
}
