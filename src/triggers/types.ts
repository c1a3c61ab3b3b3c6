import type { z } from "zod";
import type { EventOptions, Paths, Progress } from "../index.ts";
import type { Content, Drawings, EngineOptions, Notice, Rows, Shard } from "../toolkit.ts";

/** The options that a trigger hands on to the library. */
export type SharedOptions = EventOptions &
  EngineOptions &
  Readonly<{ onProgress?: (progress: Progress) => void }>;

export type StudyRequest<Config> = Readonly<{
  config: Config;
  seed: number;
  /** Without it, the study is a demonstration on a small example or generated sample, and takes under two minutes. */
  data?: Paths;
  /** An empty folder, which becomes the study's own if all goes well. `build/` is for the design, and `weights/` for what `run` needs. */
  directory: string;
  options: SharedOptions;
}>;

export type StudyResult = Readonly<{
  /** Names the events behind every figure. */
  sample: string;
  /** The content of `metrics.json`. */
  metrics: Readonly<Record<string, unknown>>;
  /** The main figures, for the terminal. */
  summary: Rows;
  /** The body of `report.html`. */
  page: Content;
  /** Those on the page, which are also saved as `plots/NAME.svg`. */
  drawings: Drawings;
  warnings?: readonly string[];
}>;

export type RunRequest<Config> = Readonly<{
  config: Config;
  /** The `weights/` of a study, or the folder that ships. */
  weights: string;
  data: Paths;
  out: string;
  /** With a `shard`, only that share of the events is to be written and counted. */
  options: SharedOptions & Readonly<{ keep?: readonly string[]; shard?: Shard }>;
}>;

export type SimulateRequest<Config> = Readonly<{
  config: Config;
  seed: number;
  /** Of the whole job. `blocksOf` gives those of the `shard`. */
  events: number;
  shard?: Shard;
  out: string;
  options: SharedOptions;
}>;

/** `counts` has what was read, written, rejected or dropped, under labels for people. */
export type Outcome = Readonly<{ counts: Readonly<Record<string, number>>; warnings?: readonly string[] }>;

/** An outcome that adds up with those of other shards. */
export type ShardOutcome = Pick<Outcome, "counts"> & Readonly<{ warnings?: readonly Notice[] }>;

export type Trigger<Config = unknown> = {
  /** Strict, with a default and a description for every field, so that `{}` is a whole config. */
  readonly config: z.ZodType<Config>;
  study(request: StudyRequest<Config>): Promise<StudyResult>;
  run(request: RunRequest<Config>): Promise<ShardOutcome>;
  /** Why this run cannot be split, or nothing if it honours `options.shard`. Without this method, no run is split. */
  whyWhole?(request: RunRequest<Config>): string | undefined;
  simulate?(request: SimulateRequest<Config>): Promise<ShardOutcome>;
};
