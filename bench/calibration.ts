/** Conversion time of the public models, and what calibration gives on events that it never saw. */

import { loadModel } from "../src/api/source.ts";
import type { Runner } from "../src/execute/types.ts";
import { lowerProgram } from "../src/hardware/lower.ts";
import { createEmulator } from "../src/host/emulator.ts";
import { createEngine } from "../src/host/engine.ts";
import { createPredictor } from "../src/host/predictor.ts";
import { ModelBuilder } from "../src/model/builder.ts";
import type { Model } from "../src/model/types.ts";
import type { Program } from "../src/program/types.ts";
import { calibrateModel } from "../src/quantize/calibrate/calibrate.ts";
import { percent } from "../src/quantize/calibrate/describe.ts";
import type { CalibrationOptions } from "../src/quantize/calibrate/types.ts";
import { quantizeModel } from "../src/quantize/quantize-model.ts";
import type { Batch } from "../src/tensor/batch.ts";
import { Random } from "../src/tensor/random.ts";
import { sizeOf } from "../src/tensor/shape.ts";
import { hasSharedData, printTable, sharedData } from "./support.ts";

type Source = (random: Random, feature: number) => number;
type Errors = Readonly<{ rms: number; tail: number }>;

const givenEvents = 20_000;
const smallSamples = [2000, 256];
const freshEvents = 200_000;
const seeds = 10;
const jetFormat = "fixed<16,6>";

const quantised: readonly Readonly<{ file: string; weights?: string; format?: string }>[] = [
  { file: "qkeras_jettagging.onnx", format: jetFormat },
  { file: "TFC_1W1A.onnx" },
  { file: "TFC_2W2A.onnx" },
  { file: "unsw_nb15-mlp-w2a2.onnx" },
  { file: "hgq2_jet_ebops2571.keras" },
  { file: "qkeras_3layer.json", weights: "qkeras_3layer_weights.h5", format: jetFormat },
  {
    file: "KERAS_3layer_ternary_small.json",
    weights: "KERAS_3layer_ternary_small_weights.h5",
    format: jetFormat,
  },
  { file: "qkeras_mnist_cnn.json", weights: "qkeras_mnist_cnn_weights.h5", format: "ufixed<8,0>" },
  { file: "L1_TrackQuality_GBDT_emulation_digitized.json" },
  { file: "compositeID_EE_v1.json" },
];

const settings: Readonly<Record<string, CalibrationOptions>> = {
  default: {},
  "--tolerance 0.01": { tolerance: 0.01 },
  "--tolerance 0.05": { tolerance: 0.05 },
  "--scheme int8": { scheme: "int8" },
  "--scheme int8-po2": { scheme: "int8-po2" },
  "--scheme narrow": { scheme: "narrow" },
};

const featureSizes = [1e5, 1e-4, 1, 300, 1e-2, 3e3];

/** Each has the sizes that the first layer's weights undo, and a source of values. */
const spectra: Readonly<Record<string, readonly [readonly number[], Source]>> = {
  "power law from 20 GeV to 7 TeV": [
    featureSizes.map(() => 30),
    (random) => Math.min(20 * (1 - random.uniform()) ** (-1 / 3), 7000),
  ],
  "30 GeV exponential, 1 in 10,000 at 1 to 4 TeV": [
    featureSizes.map(() => 30),
    (random) =>
      random.uniform() < 1e-4 ? 1000 + 3000 * random.uniform() : -30 * Math.log(1 - random.uniform()),
  ],
  "sizes from 1e-4 to 1e5": [featureSizes, (random, feature) => random.normal() * featureSizes[feature]],
  "-999 in a tenth of three features": [
    featureSizes.map(() => 1),
    (random, feature) => (feature > 2 && random.uniform() < 0.1 ? -999 : random.normal()),
  ],
};

async function timed<Result>(work: () => Result | Promise<Result>): Promise<[Result, string]> {
  const start = process.cpuUsage();
  const result = await work();
  return [result, (process.cpuUsage(start).user / 1e6).toFixed(2)];
}

function eventsFor({ inputs }: Model, events: number, random: Random, source: Source): Batch {
  const size = sizeOf(inputs[0].shape);
  return {
    events,
    tensors: [Float32Array.from({ length: events * size }, (_, at) => source(random, at % size))],
  };
}

/** The worst element's RMS error, and its worst error in the top 3 events of 10,000, as shares of its spread. */
function errorsOf(float: Runner, fixed: Runner, batch: Batch): Errors {
  const [[wanted], [got]] = [float, fixed].map((runner) => runner.run(batch).tensors);
  const { events } = batch;
  const size = wanted.length / events;
  const rootMeanSquare = (values: Float64Array): number =>
    Math.sqrt(values.reduce((sum, value) => sum + value * value, 0) / events);
  const elements = Array.from({ length: size }, (_, element): Errors => {
    const values = Float64Array.from({ length: events }, (_, event) => wanted[event * size + element]);
    const errors = values.map((value, event) => Math.abs(got[event * size + element] - value));
    const mean = values.reduce((sum, value) => sum + value) / events;
    const spread = rootMeanSquare(values.map((value) => value - mean));
    const cut = values.toSorted()[events - Math.ceil(3e-4 * events)];
    const tail = errors.reduce(
      (most, error, event) => (values[event] < cut ? most : Math.max(most, error)),
      0,
    );
    return { rms: rootMeanSquare(errors) / spread, tail: tail / spread };
  });
  return worstOf(elements);
}

function worstOf(all: readonly Errors[]): Errors {
  return { rms: Math.max(...all.map(({ rms }) => rms)), tail: Math.max(...all.map(({ tail }) => tail)) };
}

async function calibrated(
  model: Model,
  random: Random,
  source: Source,
  options: CalibrationOptions,
  count = givenEvents,
): Promise<Errors & Readonly<{ program: Program; seconds: string }>> {
  const [events, engine] = [eventsFor(model, count, random, source), createEngine({ engine: "wasm" }, false)];
  const [{ program }, seconds] = await timed(() => calibrateModel(model, events, options, { engine }));
  const float = await createPredictor(model, { engine: "wasm", precision: "float64" });
  const fixed = await createEmulator(program, { engine: "wasm" });
  return { program, seconds, ...errorsOf(float, fixed, eventsFor(model, freshEvents, random, source)) };
}

/** An untrained network of 6, 24, 12 and 2 units. */
function randomNetwork(random: Random, sizes: readonly number[]): Model {
  const builder = new ModelBuilder("network");
  const dense = (value: number, width: number, undone: readonly number[] = []): number => {
    const [depth] = builder.shapeOf(value);
    const weight = (at: number): number =>
      (random.normal() * Math.sqrt(2 / depth)) / (undone[Math.floor(at / width)] ?? 1);
    const weights = builder.constant(
      Float32Array.from({ length: depth * width }, (_, at) => weight(at)),
      [depth, width],
    );
    return builder.dense(
      value,
      weights,
      builder.constant(Float32Array.from({ length: width }, () => 0.2 * random.normal())),
    );
  };
  const first = builder.apply("relu", dense(builder.input("x", [sizes.length]), 24, sizes));
  builder.output("y", dense(builder.apply("relu", dense(first, 12)), 2));
  return builder.build();
}

async function hardSpectra(): Promise<void> {
  const heads = smallSamples.map((count) => `RMS error from ${count} events`);
  const rows = [["Inputs", `Worst RMS error of ${seeds} networks`, "Worst tail error", ...heads]];
  for (const [name, [sizes, source]] of Object.entries(spectra)) {
    const worst: Errors[] = [];
    for (const count of [givenEvents, ...smallSamples]) {
      const all: Errors[] = [];
      for (let seed = 1000; seed < 1000 + seeds; seed++) {
        const random = new Random(seed);
        all.push(await calibrated(randomNetwork(random, sizes), random, source, {}, count));
      }
      worst.push(worstOf(all));
    }
    const [{ rms, tail }, ...small] = worst;
    rows.push([name, ...[rms, tail, ...small.map((errors) => errors.rms)].map(percent)]);
  }
  console.log(`${printTable(rows)}\n`);
}

async function conversions(): Promise<void> {
  const rows = [["Model", "Conversion, CPU s"]];
  for (const { file, weights, format } of quantised) {
    const model = await loadModel(sharedData(`models/${file}`), {
      weights: weights && sharedData(`models/${weights}`),
    });
    const [, seconds] = await timed(() => quantizeModel(model, { inputFormats: format ? [format] : [] }));
    rows.push([file, seconds]);
  }
  console.log(`${printTable(rows)}\n`);
}

async function floatModels(): Promise<void> {
  const rows = [["Model", "Setting", "CPU s", "RMS error", "Tail error", "LUTs, estimated"]];
  for (const file of ["three_layer_keras.onnx", "conv1d_small_keras.onnx"]) {
    const model = await loadModel(sharedData(`models/${file}`));
    for (const [name, options] of Object.entries(settings)) {
      const { program, seconds, rms, tail } = await calibrated(
        model,
        new Random(1),
        (random) => random.normal(),
        options,
      );
      const { lut } = lowerProgram(program, { target: "xilinx" }).estimate;
      rows.push([file, name, seconds, percent(rms), percent(tail), `${lut}`]);
    }
  }
  console.log(printTable(rows));
}

export async function run(): Promise<void> {
  console.log(
    `Calibrated on ${givenEvents} events; errors are on ${freshEvents} others, as shares of the spread.\n`,
  );
  await hardSpectra();
  if (!hasSharedData()) return;
  await conversions();
  await floatModels();
}
