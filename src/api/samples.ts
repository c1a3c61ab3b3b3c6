/** How every command reads events: the options that they share, and what they tell the user afterwards. */

import { nonFiniteError } from "../events/tensors.ts";
import type { Emulator, Results, Runner } from "../execute/types.ts";
import type { Sample, SampleBatch, SampleOptions } from "../host/events.ts";
import { type Features, openSample, parseFeatures, readFeatures } from "../host/events.ts";
import type { TensorSpec } from "../tensor/batch.ts";
import { InputError } from "../tensor/errors.ts";
import { sizeOf } from "../tensor/shape.ts";
import { type Notice, tallied, warningsOf } from "./notices.ts";

/** Files, or "@lists" of files, that make one sample. */
export type Paths = string | readonly string[];

export type EventOptions = Readonly<{
  /** The columns that fill the inputs, in order. */
  columns?: readonly string[];
  tree?: string;
  /** A features file, or its content. `false` ignores the features and columns that a build has stored. */
  features?: string | object | false;
}>;

/** How inputs are made from columns. A build stores it, so that later commands need not repeat it. */
export type Recipe = Readonly<{
  columns?: readonly string[];
  features?: Features;
  trainedColumns?: readonly string[];
}>;

export async function recipeOf({ columns, features }: EventOptions, stored: Recipe = {}): Promise<Recipe> {
  if (features === undefined) return { features: stored.features, columns: columns ?? stored.columns };
  if (features === false) return { columns };
  const read = typeof features === "string" ? readFeatures(features) : parseFeatures(features, "features");
  return { columns, features: await read };
}

export type SampleRequest = EventOptions & Omit<SampleOptions, keyof EventOptions>;

export async function openEvents(paths: Paths, request: SampleRequest, stored: Recipe = {}): Promise<Sample> {
  // An .npy file has no named columns: it holds the inputs themselves.
  const isBare = [paths].flat().every((path) => /\.npy$/i.test(path));
  const { columns, features } = await recipeOf(request, isBare ? {} : stored);
  const usesStored = (features && features === stored.features) || (columns && columns === stored.columns);
  const options = { ...request, columns, features, trainedColumns: stored.trainedColumns };
  return openSample(paths, options).catch((error) => {
    const mayBeStored = usesStored && error instanceof InputError && error.kind === "columns";
    if (!mayBeStored) throw error;
    const remedy = `${error.remedy} The build stores its features and columns, and --no-features ignores them.`;
    throw new InputError(error.place, error.reason, remedy, error.kind);
  });
}

function findNonFinite(batch: SampleBatch, inputs: readonly TensorSpec[]): InputError | undefined {
  for (const [input, { shape }] of inputs.entries()) {
    const [values, size] = [batch.tensors[input], sizeOf(shape)];
    for (let at = 0; at < batch.events * size; at++) {
      if (Number.isFinite(Number(values[at]))) continue;
      const place = batch.placeOf(Math.floor(at / size), input, at % size);
      return nonFiniteError(place, Number(values[at]));
    }
  }
  return undefined;
}

/** The emulator finds NaN at no cost, but only the sample knows its file, row and column. */
export function runBatch(runner: Runner, batch: SampleBatch, spare?: Results): Results {
  try {
    return runner.run(batch, 0, spare);
  } catch (error) {
    throw (error instanceof InputError && findNonFinite(batch, runner.inputs)) || error;
  }
}

type SampleRecord = Pick<Sample, "repeated" | "counts">;

export function repeatWarnings(repeated: readonly string[]): string[] {
  return repeated.map((path) => `${path} is listed more than once, and was read once.`);
}

export function sampleNotices({ repeated, counts }: SampleRecord): Notice[] {
  return [
    ...repeatWarnings(repeated),
    ...Object.entries(counts.objects).map(
      ([name, { truncated }]) =>
        tallied`${truncated} objects of ${name} passed their cut but were not among the leading ones.`,
    ),
  ];
}

export function sampleWarnings(sample: SampleRecord): string[] {
  return warningsOf(sampleNotices(sample));
}

export function emulatorNotices(
  { inputs, outputs, overflows, roundedOutputs }: Emulator,
  rows: number,
): Notice[] {
  return [
    ...inputs.map(
      ({ name, shape }, input) =>
        tallied`${overflows[input]} of ${rows * sizeOf(shape)} values of input "${name}" lay outside its format, and were saturated (or wrapped, if the format says so). To hold them, widen --input-format, or calibrate on such events.`,
    ),
    ...outputs.map(
      ({ name }, output) =>
        tallied`${roundedOutputs[output]} values of output "${name}" have more bits than float64, and were rounded. The library's runCodes gives them exactly.`,
    ),
  ];
}

export function emulatorWarnings(emulator: Emulator, rows: number): string[] {
  return warningsOf(emulatorNotices(emulator, rows));
}
