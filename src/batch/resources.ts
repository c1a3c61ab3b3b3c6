/** What a shard asks of the batch system. */

import { InputError } from "../tensor/errors.ts";

export type ResourceOptions = Readonly<{
  /** Slurm only. */
  partition?: string;
  /** For each shard: "90m", "2h", "1d", "1:30:00", "1-12:00:00", or minutes. */
  time?: string | number;
  /** For each shard: "2G", "500M", or megabytes. */
  memory?: string | number;
  /** The most shards that run at once. */
  maxRunning?: number;
  /** In the scheduler's own words: "--account=cms" for sbatch, or `+JobFlavour = "workday"` for HTCondor. */
  schedulerOptions?: readonly string[];
}>;

export type Resources = Pick<ResourceOptions, "partition" | "maxRunning"> &
  Readonly<{ minutes?: number; megabytes?: number; cores: number; schedulerOptions: readonly string[] }>;

type Units = Readonly<Record<string, number>>;

const minutesIn: Units = { "": 1, s: 1 / 60, m: 1, min: 1, h: 60, d: 1440 };
const megabytesIn: Units = { "": 1, m: 1, g: 2 ** 10, t: 2 ** 20 };

function inUnits(text: string, units: Units): number {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) *([a-z]*)$/.exec(text) ?? [];
  return Number(amount) * units[unit];
}

function minutesOf(time: string | number): number {
  const text = String(time).trim().toLowerCase();
  // "1:30" is refused, since it is a minute and a half to Slurm and an hour and a half to most people.
  const [, days = 0, hours, minutes, seconds] = /^(?:(\d+)-)?(\d+):(\d\d):(\d\d)$/.exec(text) ?? [];
  const total = hours
    ? 1440 * Number(days) + 60 * Number(hours) + Number(minutes) + Number(seconds) / 60
    : inUnits(text, minutesIn);
  if (total > 0) return Math.ceil(total);
  throw new InputError("--time", `"${time}" is not a length of time`, "Give it as 90m, 2h, 1d or 1:30:00.");
}

function megabytesOf(memory: string | number): number {
  const total = inUnits(
    String(memory)
      .trim()
      .toLowerCase()
      .replace(/(?<=[mgt])i?b$/, ""),
    megabytesIn,
  );
  if (total > 0) return Math.ceil(total);
  throw new InputError("--memory", `"${memory}" is not an amount of memory`, "Give it as 500M or 2G.");
}

export function checkedCount(flag: string, count: number, least: number): number {
  if (Number.isInteger(count) && count >= least) return count;
  throw new InputError(flag, `${count} is not allowed`, `Give a whole number from ${least} up.`);
}

export function resourcesOf(options: ResourceOptions, threads: number): Resources {
  const { partition, time, memory, maxRunning, schedulerOptions = [] } = options;
  return {
    partition,
    minutes: time === undefined ? undefined : minutesOf(time),
    megabytes: memory === undefined ? undefined : megabytesOf(memory),
    maxRunning: maxRunning === undefined ? undefined : checkedCount("--max-running", maxRunning, 1),
    cores: checkedCount("--threads", threads, 1),
    schedulerOptions,
  };
}
