/** The file of weights that a study writes, and that `run` and fine-tuning read. */

import { join } from "node:path";
import { z } from "zod";
import { InputError } from "../../index.ts";
import { shippedFile } from "../../toolkit.ts";
import type { Weights } from "../../train.ts";
import { readChecked, writeJson } from "../json-files.ts";
import { type Config, configSchema } from "./config.ts";
import { createModel, type FlowModel, type ModelOptions } from "./model.ts";
import { backboneNames } from "./structure-config.ts";
import type { Layout } from "./types.ts";

export const modelFile = "model.json";
const formatVersion = 1;
const remedy = "Restore the file, or run the study again with this release.";

const floats = z.base64().transform((text, context) => {
  const bytes = Uint8Array.from(Buffer.from(text, "base64"));
  if (bytes.length % 4 === 0) return new Float32Array(bytes.buffer);
  context.addIssue("its bytes are no whole float32 numbers");
  return z.NEVER;
});

const schema = z.strictObject({
  formatVersion: z.literal(formatVersion),
  config: configSchema,
  layout: z.strictObject({ width: z.int().min(6).max(4096), types: z.array(z.number()).min(1).max(64) }),
  weights: z.record(z.string(), floats),
});

export type StoredModel = Readonly<{ config: Config; layout: Layout; weights: Weights }>;

export function shippedFolder(): string {
  return shippedFile("weights", "particle-flow");
}

/** The sections of the backbones and the output that were not chosen. */
export function idleSections({ conv_type, output_mode }: Config): (keyof Config)[] {
  const backbones = backboneNames.filter((name) => name !== conv_type);
  return output_mode === "set" ? backbones : [...backbones, "set_decoder"];
}

/** Leaves out the sections that have no part in this model. */
export function recipeIn(config: Config): Partial<Config> {
  const unused = ["simulation", "firmware", ...idleSections(config)];
  return Object.fromEntries(Object.entries(config).filter(([key]) => !unused.includes(key)));
}

export function writeModel(folder: string, { config, layout, trainer }: FlowModel): void {
  const weights = Object.entries(trainer.weights()).map(([name, { buffer, byteOffset, byteLength }]) => [
    name,
    Buffer.from(buffer, byteOffset, byteLength).toString("base64"),
  ]);
  const content = { formatVersion, config: recipeIn(config), layout, weights: Object.fromEntries(weights) };
  writeJson(join(folder, modelFile), content);
}

export function readStoredModel(folder: string): StoredModel {
  const path = join(folder, modelFile);
  return readChecked(schema, path, remedy);
}

/** The names of the model's variables that `weights` lack, or hold in another size. */
export function misfits({ net }: FlowModel, weights: Weights): string[] {
  return net.variables
    .filter(({ name, initial }) => weights[name]?.length !== initial.length)
    .map(({ name }) => name);
}

/** A trained model, by default the one that ships. `adjust` may change options that have no weights. */
export function readModel(
  folder: string = shippedFolder(),
  { adjust, ...options }: ModelOptions & Readonly<{ adjust?: (stored: Config) => Config }> = {},
): FlowModel {
  const { config, layout, weights } = readStoredModel(folder);
  const model = createModel(adjust?.(config) ?? config, layout, options);
  const [missing] = misfits(model, weights);
  if (missing)
    throw new InputError(join(folder, modelFile), `"${missing}" is missing or has the wrong size`, remedy);
  model.trainer.load(weights);
  return model;
}
