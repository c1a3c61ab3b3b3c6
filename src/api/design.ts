/** From a user's file to the Program that both the emulator and the firmware are made from. */

import { createEngine } from "../host/engine.ts";
import type { Model } from "../model/types.ts";
import type { Program } from "../program/types.ts";
import type { Beyond } from "../quantize/calibrate/events.ts";
import { Extremes } from "../quantize/calibrate/extremes.ts";
import type { CalibrationOptions, CalibrationReport } from "../quantize/calibrate/types.ts";
import type { QuantizedModel } from "../quantize/types.ts";
import type { Batch } from "../tensor/batch.ts";
import { InputError, within } from "../tensor/errors.ts";
import { Reservoir } from "../tensor/reservoir.ts";
import type { ProgressOptions } from "./progress.ts";
import { type EventOptions, openEvents, type Paths, sampleWarnings } from "./samples.ts";
import { type ImportOptions, inFile, isProgram, loadSource, type Source } from "./source.ts";

export type DesignOptions = ImportOptions &
  CalibrationOptions &
  EventOptions &
  ProgressOptions &
  Readonly<{
    /** Events from which to choose the formats that the model leaves open. */
    calibrate?: Paths | Batch;
  }>;

export type Design = QuantizedModel &
  Readonly<{
    /** The source, which `tensors` refers to. A hand-written Program has none. */
    model?: Model;
    /** The source with the quantisers that calibration chose. */
    calibratedModel?: Model;
    calibration?: CalibrationReport;
    warnings: readonly string[];
  }>;

/** Each option that changes a design, by its name on the command line. */
const flags = {
  inputFormats: "--input-format",
  outputFormats: "--output-format",
  outputs: "--output",
  tableError: "--table-error",
  calibrate: "--calibrate",
  tolerance: "--tolerance",
  scheme: "--scheme",
  spareBits: "--spare-bits",
  weights: "--weights",
  plugin: "--plugin",
  missing: "--missing",
  bestIteration: "--best-iteration",
} as const satisfies Partial<Record<keyof DesignOptions, string>>;
type Setting = keyof typeof flags;

/** A setting that could have no effect is refused, so that nobody believes it had one. */
export function refuseSettings(
  options: DesignOptions,
  reason: string,
  remedy: string,
  settings: readonly Setting[] = Object.keys(flags) as Setting[],
): void {
  const given = settings.find(
    (setting) => options[setting] !== undefined && [options[setting]].flat().length > 0,
  );
  if (given) throw new InputError(flags[given], reason, remedy);
}

type CalibrationEvents = Readonly<{
  batch: Batch;
  beyond?: Beyond;
  warnings: string[];
  trainedColumns?: readonly string[];
}>;

async function calibrationEvents(
  model: Model,
  paths: Paths,
  most: number,
  options: DesignOptions,
): Promise<CalibrationEvents> {
  const { columns, tree, features, onProgress } = options;
  const sample = await openEvents(paths, { inputs: model.inputs, columns, tree, features }, model);
  const reservoir = new Reservoir(model.inputs, most);
  const extremes = new Extremes(model.inputs);
  for await (const batch of sample.batches()) {
    reservoir.add(batch);
    extremes.add(batch);
    onProgress?.({ task: "Reading calibration events", share: batch.progress });
  }
  // Columns that were taken by position must be the same ones in later files, in whatever order those hold them.
  const areFoundByName = !columns && sample.columns.length > 1 && !/^\d+$/.test(sample.columns[0]);
  const trainedColumns = model.trainedColumns ?? (areFoundByName ? sample.columns : undefined);
  const events = sample.counts.rows;
  const beyond = events > most ? { events, extremes: extremes.batch } : undefined;
  return { batch: reservoir.batch, beyond, warnings: sampleWarnings(sample), trainedColumns };
}

async function calibrated(
  model: Model,
  events: Paths | Batch,
  place: string,
  options: DesignOptions,
): Promise<Design> {
  const { calibrateModel, mostCalibrationEvents } = await import("../quantize/calibrate/calibrate.ts");
  const {
    batch,
    beyond,
    warnings,
    trainedColumns = model.trainedColumns,
  }: CalibrationEvents = typeof events === "object" && "tensors" in events
    ? { batch: events, warnings: [] }
    : await calibrationEvents(model, events, mostCalibrationEvents(model), options);
  options.onProgress?.({ task: "Choosing formats" });
  const engine = createEngine({ engine: "wasm" }, false);
  const {
    report,
    model: calibratedModel,
    ...quantized
  } = await inFile(place, calibrateModel(model, batch, options, { engine, beyond }));
  return {
    ...quantized,
    model: { ...model, trainedColumns },
    calibratedModel: { ...calibratedModel, trainedColumns },
    calibration: report,
    warnings,
  };
}

export async function createDesign(source: Source, options: DesignOptions = {}): Promise<Design> {
  const loaded = await loadSource(source, options);
  const place = typeof source === "string" ? source : loaded.name;
  if (isProgram(loaded)) {
    refuseSettings(
      options,
      `${place} is a Program, which sets its own formats`,
      "Leave it out, and change the Program.",
    );
    return { program: loaded, tensors: [], pins: [], ports: [], approximations: [], warnings: [] };
  }
  if (options.calibrate !== undefined) return calibrated(loaded, options.calibrate, place, options);
  refuseSettings(options, "it needs events to work from", "Add --calibrate DATA.", [
    "tolerance",
    "scheme",
    "spareBits",
  ]);
  const { quantizeModel } = await import("../quantize/quantize-model.ts");
  return { ...within(place, () => quantizeModel(loaded, options)), model: loaded, warnings: [] };
}

/** The integer Program of a model, to emulate or to build into other logic with `ProgramBuilder.include`. */
export async function loadProgram(source: Source, options: DesignOptions = {}): Promise<Program> {
  return (await createDesign(source, options)).program;
}
