/** What a study stores for `run`: the float network, the thresholds, and the settings that they belong to. */

import { join } from "node:path";
import { z } from "zod";
import { InputError } from "../../index.ts";
import { shippedFile } from "../../toolkit.ts";
import { binCount } from "../calorimeter/bins.ts";
import { areSame, geometrySchema } from "../calorimeter/config.ts";
import { readChecked, writeJson } from "../json-files.ts";
import { type Config, designFields } from "./config.ts";
import { type RingLayout, ringLayout } from "./layout.ts";
import type { Design } from "./program.ts";

const fileName = "ringer.json";
const numbers = z.array(z.number()).readonly();
const settingsSchema = z.object(designFields);

const weightsSchema = z.strictObject({
  formatVersion: z.literal(1),
  sample: z.string(),
  meanPileup: z.number().min(0),
  geometry: geometrySchema,
  settings: settingsSchema,
  classifier: z.strictObject({
    bands: z
      .array(z.array(z.int().min(0)).min(1).readonly())
      .min(1)
      .readonly(),
    etRangeGeV: z.tuple([z.number().positive(), z.number().positive()]).readonly().optional(),
    perceptron: z.strictObject({
      weights: z.array(numbers).min(1).readonly(),
      biases: numbers,
      output: numbers,
      offset: z.number(),
      isLinear: z.boolean(),
    }),
    means: numbers,
    deviations: numbers,
  }),
  thresholds: z.array(z.strictObject({ offset: z.number(), slope: z.number(), electrons: z.int() })),
});
export type Weights = z.infer<typeof weightsSchema>;

function sizesAgree({ classifier, thresholds, settings, geometry }: Weights): boolean {
  const { bands, etRangeGeV, perceptron, means, deviations } = classifier;
  const inputs = bands.length + (etRangeGeV ? 1 : 0);
  return (
    [means, deviations, ...perceptron.weights].every(({ length }) => length === inputs) &&
    [perceptron.biases, perceptron.output].every(({ length }) => length === perceptron.weights.length) &&
    Math.max(...bands.flat()) < ringLayout(settings.rings, geometry).count &&
    thresholds.length === binCount(settings.thresholds)
  );
}

export function settingsOf(config: Config): Weights["settings"] {
  return settingsSchema.parse(config);
}

export function writeWeights(study: string, weights: Weights): void {
  writeJson(join(study, "weights", fileName), weights, 1);
}

/** From the `weights/` of a study, or those that ship. */
export function readWeights(folder = shippedFile("weights", "ringer")): Weights {
  const [path, remedy] = [join(folder, fileName), "Run the study again."];
  const weights = readChecked(weightsSchema, path, remedy);
  if (!sizesAgree(weights)) throw new InputError(path, "the lengths of its lists disagree", remedy);
  return weights;
}

/** Which index a layer has among the cells is a matter of the files, and not of the training. */
function shapeOf({ layers, main }: RingLayout): unknown {
  return [layers.map((layer) => ({ ...layer, source: 0 })), { ...main, source: 0 }];
}

function checkFit(weights: Weights, config: Config): void {
  const remedy = 'Train with it, by "trigsmith study ringer", and run --from that folder.';
  const given = settingsOf(config);
  for (const key of settingsSchema.keyof().options) {
    if (!areSame(given[key], weights.settings[key]))
      throw new InputError(`config, "${key}"`, "the weights were trained with other values", remedy);
  }
  const [trained, asked] = [weights.geometry, config.geometry].map((geometry) =>
    ringLayout(weights.settings.rings, geometry),
  );
  if (!areSame(shapeOf(trained), shapeOf(asked)))
    throw new InputError(
      'config, "geometry"',
      "the weights were trained on other layers or cell sizes",
      remedy,
    );
}

/** A config that asks for another design than the stored one is refused, since it could have no effect. */
export function designOf(weights: Weights, config?: Config): Design {
  if (config) checkFit(weights, config);
  const { settings, classifier, thresholds } = weights;
  const layout = ringLayout(settings.rings, (config ?? weights).geometry);
  const { normalization, arithmetic } = settings;
  return { layout, normalization, arithmetic, binning: settings.thresholds, classifier, thresholds };
}
