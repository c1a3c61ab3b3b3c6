/** Runs a design, or its float model, over events. */

import { setImmediate } from "node:timers/promises";
import { mergedCounts, type Shard } from "../events/shard.ts";
import type { Emulator, EngineName, Results, Runner } from "../execute/types.ts";
import { createEmulator } from "../host/emulator.ts";
import type { EngineOptions } from "../host/engine.ts";
import { createEventWriter, type Sample, type SampleCounts } from "../host/events.ts";
import { isFolder } from "../host/folder.ts";
import type { PredictorOptions } from "../host/predictor.ts";
import type { Program } from "../program/types.ts";
import { InputError } from "../tensor/errors.ts";
import { createDesign, type Design, type DesignOptions, refuseSettings } from "./design.ts";
import { type Notice, warningsOf } from "./notices.ts";
import { type ProgressOptions, writingTask } from "./progress.ts";
import {
  type EventOptions,
  emulatorNotices,
  openEvents,
  type Paths,
  type Recipe,
  runBatch,
  sampleNotices,
} from "./samples.ts";
import { SaturationTally, withSaturationCounts } from "./saturation.ts";
import { type ImportOptions, loadModel, type Source } from "./source.ts";

type RunOptions = EventOptions &
  ProgressOptions &
  Readonly<{ /** Columns to copy to the output, exactly. */ keep?: readonly string[] }>;

export type EmulatorOptions = DesignOptions &
  EngineOptions &
  Readonly<{ /** Adds the output `accept`, in place of any that a build has. */ threshold?: string }>;
export type EmulateOptions = EmulatorOptions & RunOptions;
export type PredictOptions = ImportOptions & PredictorOptions & RunOptions;

export type RunSummary = Readonly<{ counts: SampleCounts; engine: EngineName; warnings: readonly string[] }>;
export type EmulateSummary = RunSummary &
  Pick<Design, "calibration"> &
  Readonly<{
    /** For each input, the values that lay outside its format. */ overflows: Readonly<
      Record<string, number>
    >;
    /** The same for each pinned output that can leave its format. */
    outputOverflows: Readonly<Record<string, number>>;
  }>;

type Sharded = Readonly<{ shard?: Shard }>;

/** A summary whose warnings still add up with those of other shards. */
export type ShardSummary<Summary> = Omit<Summary, "warnings"> & Readonly<{ notices: readonly Notice[] }>;

type Loaded = Pick<Design, "program" | "pins" | "calibration" | "warnings"> &
  Readonly<{ recipe?: Recipe; threshold?: string }>;

/** Reading is synchronous, so signals and timers get their turn only when the loop gives way. */
const breathEveryMs = 100;

function isBuild(source: Source): source is string {
  return typeof source === "string" && isFolder(source);
}

async function accepting(program: Program, setting?: string, pins: Design["pins"] = []): Promise<Program> {
  const counting = withSaturationCounts(program, pins);
  if (setting === undefined) return counting;
  const { parseThreshold, withAccept } = await import("../program/threshold.ts");
  return withAccept(counting, parseThreshold(program, setting), false);
}

async function loadToEmulate(source: Source, options: EmulatorOptions): Promise<Loaded> {
  if (!isBuild(source)) {
    const design = await createDesign(source, options);
    return { ...design, recipe: design.model, threshold: options.threshold };
  }
  refuseSettings(
    options,
    `${source} is a build, whose formats and outputs are fixed`,
    "Give it to compile, or emulate the model file.",
  );
  const { program, pins, recipe, thresholdSetting } = await (await import("./build.ts")).openBuild(source);
  return { program, pins, recipe, threshold: options.threshold ?? thresholdSetting, warnings: [] };
}

/** A bit-exact emulator for events in memory. The source may also be a build folder. */
export async function openEmulator(source: Source, options: EmulatorOptions = {}): Promise<Emulator> {
  const { program, threshold } = await loadToEmulate(source, options);
  return createEmulator(await accepting(program, threshold), options);
}

async function loadToPredict(
  source: Source,
  options: PredictOptions,
): Promise<Readonly<{ predictor: Runner; recipe?: Recipe }>> {
  const { createPredictor } = await import("../host/predictor.ts");
  if (!isBuild(source)) {
    const model = await loadModel(source, options);
    return { predictor: await createPredictor(model, options), recipe: model };
  }
  const build = await (await import("./build.ts")).openBuild(source);
  const stored = await build.readModel();
  if (!stored)
    throw new InputError(source, "it was compiled from a Program, which has no float model", "Use emulate.");
  return {
    predictor: await createPredictor(await loadModel(stored.model, options), options),
    recipe: build.recipe,
  };
}

/** The model's own float outputs, for events in memory. */
export async function openPredictor(source: Source, options: PredictOptions = {}): Promise<Runner> {
  return (await loadToPredict(source, options)).predictor;
}

async function runOver(
  runner: Runner,
  data: Paths,
  out: string,
  options: RunOptions & Sharded & Pick<DesignOptions, "calibrate">,
  recipe?: Recipe,
  saturation?: SaturationTally,
): Promise<Sample> {
  const { columns, tree, features, keep, shard, calibrate, onProgress } = options;
  // The emulator refuses NaN as it reads each value, so the sample need not look too.
  const allowNonFinite = "overflows" in runner;
  const sample = await openEvents(
    data,
    { inputs: runner.inputs, columns, tree, features, keep, shard, allowNonFinite },
    recipe,
  );
  const written = <Item>(items: readonly Item[]): readonly Item[] => saturation?.without(items) ?? items;
  const specs = written(
    runner.outputs.map((spec, output) => ({ ...spec, type: runner.outputTypes[output] })),
  );
  const inputs = [data, calibrate].flat().filter((path) => typeof path === "string");
  const writer = await createEventWriter(out, specs, { kept: sample.kept, inputs });
  let results: Results | undefined;
  let breathedMs = performance.now();
  try {
    for await (const batch of sample.batches()) {
      if (batch.events > 0) {
        results = runBatch(runner, batch, results);
        saturation?.add(results);
        writer.write({ events: results.events, tensors: written(results.tensors), kept: batch.kept });
      }
      onProgress?.({ task: writingTask, share: batch.progress });
      if (performance.now() - breathedMs < breathEveryMs) continue;
      // Signals are read between two turns of the event loop, and the first call may only end the present one.
      await setImmediate();
      breathedMs = await setImmediate(performance.now());
    }
    writer.finish();
    return sample;
  } finally {
    writer.abort();
  }
}

export async function emulateShard(
  source: Source,
  data: Paths,
  out: string,
  options: EmulateOptions & Sharded,
): Promise<ShardSummary<EmulateSummary>> {
  const { program, pins, threshold, recipe, calibration, warnings } = await loadToEmulate(source, options);
  const emulator = await createEmulator(await accepting(program, threshold, pins), options);
  const saturation = new SaturationTally(program, pins);
  const sample = await runOver(emulator, data, out, options, recipe, saturation).finally(() =>
    emulator.close(),
  );
  return {
    counts: sample.counts,
    engine: emulator.engine,
    calibration,
    overflows: Object.fromEntries(
      emulator.inputs.map(({ name }, input) => [name, emulator.overflows[input]]),
    ),
    outputOverflows: saturation.counts,
    notices: [
      ...warnings,
      ...sampleNotices(sample),
      ...emulatorNotices(emulator, sample.counts.rows),
      ...saturation.notices(sample.counts.rows),
    ],
  };
}

export async function predictShard(
  source: Source,
  data: Paths,
  out: string,
  options: PredictOptions & Sharded,
): Promise<ShardSummary<RunSummary>> {
  const { predictor, recipe } = await loadToPredict(source, options);
  const sample = await runOver(predictor, data, out, options, recipe).finally(() => predictor.close());
  return { counts: sample.counts, engine: predictor.engine, notices: sampleNotices(sample) };
}

export function mergedRun(shards: readonly ShardSummary<RunSummary>[]): RunSummary {
  return {
    counts: mergedCounts(shards.map(({ counts }) => counts)),
    engine: shards[0].engine,
    warnings: warningsOf(shards.flatMap(({ notices }) => notices)),
  };
}

export function mergedEmulation(shards: readonly ShardSummary<EmulateSummary>[]): EmulateSummary {
  const totals = (key: "overflows" | "outputOverflows"): Record<string, number> =>
    Object.fromEntries(
      Object.keys(shards[0][key]).map((name) => [
        name,
        shards.reduce((total, shard) => total + shard[key][name], 0),
      ]),
    );
  return {
    ...mergedRun(shards),
    calibration: shards[0].calibration,
    overflows: totals("overflows"),
    outputOverflows: totals("outputOverflows"),
  };
}

/** Writes the bit-exact outputs of a model, Program or build for each event, as real values. */
export async function emulate(
  source: Source,
  data: Paths,
  out: string,
  options: EmulateOptions = {},
): Promise<EmulateSummary> {
  return mergedEmulation([await emulateShard(source, data, out, options)]);
}

/** Writes the model's own float outputs for each event. */
export async function predict(
  source: Source,
  data: Paths,
  out: string,
  options: PredictOptions = {},
): Promise<RunSummary> {
  return mergedRun([await predictShard(source, data, out, options)]);
}
