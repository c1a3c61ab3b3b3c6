/** A scan: one training or study for each seed, and the spread of their figures. */

import { rmSync } from "node:fs";
import { join } from "node:path";
import { listSampleFiles } from "../host/events-paths.ts";
import { readBytes, readJson } from "../host/files.ts";
import { earlierFiles, protectOthersFiles, writeFolder } from "../host/folder.ts";
import { InputError } from "../tensor/errors.ts";
import type { Job, Merge, Splitter } from "./jobs.ts";

/** `deviation` is the sample standard deviation, and null for one seed. `values` follow the seeds. */
export type Figure = Readonly<{ mean: number; deviation: number | null; values: readonly number[] }>;

/** The content of `scan.json`. `figures` has each number that all seeds' `metrics.json` hold outside lists. */
export type Scan = Readonly<{
  seeds: readonly number[];
  figures: Readonly<Record<string, Figure>>;
  warnings: readonly string[];
  /** The seeds whose training gave no model within the budget. */
  withoutModel: readonly number[];
}>;

type SeedJob = Job<"train" | "study">;
type SeedResult = Readonly<{ warnings: readonly string[]; lacksModel?: boolean }>;

const [scanFile, metricsFile] = ["scan.json", "metrics.json"];

const outputOf = (shardFolder: string): string => join(shardFolder, "out");
const folderOf = ({ out }: SeedJob, seed: number): string => join(out, `seed-${seed}`);

function checkScan(job: SeedJob): void {
  const { seeds, out, options } = job;
  const wrong = seeds.find((seed) => !(Number.isInteger(seed) && seed >= 0 && seed < 2 ** 31));
  if (seeds.length === 0 || wrong !== undefined || new Set(seeds).size < seeds.length)
    throw new InputError(
      "--seeds",
      seeds.length === 0
        ? "there are none"
        : wrong === undefined
          ? "one is repeated"
          : `${wrong} is not allowed`,
      `Give distinct whole numbers from 0 to ${2 ** 31 - 1}, such as 1..8.`,
    );
  if (options?.data !== undefined) listSampleFiles(options.data);
  protectOthersFiles(out, [scanFile], earlierFiles(out, scanFile));
  for (const folder of seeds.map((seed) => folderOf(job, seed)))
    protectOthersFiles(folder, [metricsFile, "report.html"], earlierFiles(folder, metricsFile));
}

function* numbersIn(value: unknown, path: string): Iterable<[string, number]> {
  if (typeof value === "number") yield [path, value];
  if (typeof value !== "object" || value === null || Array.isArray(value)) return;
  for (const [key, inner] of Object.entries(value))
    if (key !== "seed" && key !== "config") yield* numbersIn(inner, path === "" ? key : `${path}.${key}`);
}

function figureOf(values: readonly number[]): Figure {
  // About the first value, so that equal values have exactly no spread.
  const mean = values[0] + values.reduce((total, value) => total + (value - values[0]), 0) / values.length;
  const squares = values.reduce((total, value) => total + (value - mean) ** 2, 0);
  return { mean, deviation: values.length > 1 ? Math.sqrt(squares / (values.length - 1)) : null, values };
}

function figuresOf(metrics: readonly unknown[]): Scan["figures"] {
  const numbers = metrics.map((each) => new Map(numbersIn(each, "")));
  const shared = [...numbers[0].keys()].filter((path) => numbers.every((each) => each.has(path)));
  return Object.fromEntries(
    shared.map((path) => [path, figureOf(numbers.flatMap((each) => each.get(path) ?? []))]),
  );
}

async function merge(job: SeedJob, { folders, resultOf, onProgress }: Merge<SeedResult>): Promise<Scan> {
  checkScan(job);
  const { seeds, out } = job;
  const results = folders.map(resultOf);
  for (const [at, source] of folders.map(outputOf).entries()) {
    onProgress?.({ task: "Copying results", share: at / seeds.length });
    const files = earlierFiles(source, metricsFile).map(
      (path) => [path, readBytes(join(source, path))] as const,
    );
    const target = folderOf(job, seeds[at]);
    writeFolder(target, new Map(files), earlierFiles(target, metricsFile));
  }
  const scan = {
    seeds,
    figures: figuresOf(folders.map((folder) => readJson(join(outputOf(folder), metricsFile)))),
    warnings: [...new Set(results.flatMap(({ warnings }) => warnings))],
    withoutModel: seeds.filter((_, at) => results[at].lacksModel),
  };
  const text = `${JSON.stringify({ ...scan, files: [scanFile] }, null, 1)}\n`;
  writeFolder(out, new Map([[scanFile, text]]), earlierFiles(out, scanFile));
  return scan;
}

/** A killed attempt's checkpoint may be damaged, or of a config or events that have changed since. */
async function afreshIfStale<Result>(folder: string, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof InputError && error.kind === "checkpoint" && error.place.startsWith(folder)))
      throw error;
    rmSync(folder, { recursive: true });
    return work();
  }
}

export const trainSplitter: Splitter<"train", SeedResult> = {
  async survey(job) {
    checkScan(job);
    const { parseTrainConfig } = await import("../train/job/config.ts");
    const { config } = job;
    if (typeof config === "string") parseTrainConfig(readJson(config), config);
    else parseTrainConfig(config, "config");
    return {};
  },
  async run({ config, seeds, options }, { folder, shard, onProgress }) {
    const { train } = await import("../api/train.ts");
    const seed = seeds[shard?.index ?? 0];
    const { warnings, model } = await afreshIfStale(folder, () =>
      train(config, outputOf(folder), { ...options, seed, onProgress }),
    );
    return { warnings, lacksModel: !model };
  },
  merge,
};

export const studySplitter: Splitter<"study", SeedResult> = {
  async survey(job) {
    checkScan(job);
    const { loadTrigger } = await import("../triggers/catalog.ts");
    const { readConfig } = await import("../triggers/settings.ts");
    readConfig(await loadTrigger(job.trigger), job.trigger, job.options?.config);
    return {};
  },
  async run({ trigger, seeds, options }, { folder, shard, onProgress }) {
    const { study } = await import("../triggers/study.ts");
    const seed = seeds[shard?.index ?? 0];
    const { warnings } = await afreshIfStale(folder, () =>
      study(trigger, outputOf(folder), { ...options, seed, onProgress }),
    );
    return { warnings };
  },
  merge,
};
