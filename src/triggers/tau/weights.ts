/** What a study stores for `run`: the Bi-Real network as QONNX, its thresholds, and the image that it belongs to. */

import { join } from "node:path";
import { z } from "zod";
import { exportModel, InputError, loadProgram, type Model } from "../../index.ts";
import { shippedFile } from "../../toolkit.ts";
import { binCount } from "../calorimeter/bins.ts";
import { areSame, type Geometry, geometrySchema, mainLayerOf } from "../calorimeter/config.ts";
import { readChecked, writeJson } from "../json-files.ts";
import { type Config, configSchema } from "./config.ts";
import { emptyScore } from "./formats.ts";
import { type ImageLayout, imageLayout, imageSchema, shapeOf } from "./image.ts";
import type { Design } from "./program.ts";
import { binningSchema } from "./thresholds.ts";

const [settingsFile, networkFile] = ["tau.json", "bi-real.onnx"];

const settingsSchema = z
  .strictObject({
    formatVersion: z.literal(1),
    sample: z.string(),
    geometry: geometrySchema,
    image: imageSchema,
    channels: z.int(),
    binning: binningSchema,
    thresholds: z.array(z.number().gt(emptyScore).max(-emptyScore)),
  })
  .refine(
    ({ binning, thresholds }) => thresholds.length === binCount(binning),
    "each bin needs one threshold",
  );
type Settings = z.infer<typeof settingsSchema>;

export type Weights = Design & Readonly<{ layout: ImageLayout }>;

export async function writeWeights(study: string, model: Model, settings: Settings): Promise<void> {
  writeJson(join(study, "weights", settingsFile), settings, 2);
  await exportModel(model, join(study, "weights", networkFile));
}

/** Within 2%, since 0.025 and π/128 are two spellings of one cell. */
function haveSamePixels(left: Geometry, right: Geometry): boolean {
  const [one, other] = [left, right].map((geometry) => geometry.layers[mainLayerOf(geometry)]);
  return [one.cellEta / other.cellEta, one.cellPhi / other.cellPhi].every(
    (ratio) => Math.abs(ratio - 1) <= 0.02,
  );
}

/** A config that asks for another design than the stored one is refused, since it could have no effect. */
function checkFit({ geometry, image, channels, binning }: Settings, config: Config): void {
  const remedy = 'Train with it, by "trigsmith study tau", and run --from that folder.';
  const [stored, usual] = [{ image, channels, thresholds: binning }, configSchema.parse({})];
  for (const key of ["image", "channels", "thresholds"] as const) {
    if (!areSame(config[key], usual[key]) && !areSame(config[key], stored[key]))
      throw new InputError(`config, "${key}"`, "the weights were trained with other values", remedy);
  }
  const namesake = config.geometry.layers.findIndex(({ name }) => name === geometry.mainLayer);
  const isOtherLayer = ![-1, mainLayerOf(config.geometry)].includes(namesake);
  if (isOtherLayer || !haveSamePixels(geometry, config.geometry))
    throw new InputError(
      'config, "geometry"',
      "the weights were trained on another layer or cell size",
      remedy,
    );
}

/** From the `weights/` of a study, or those that ship. A config says which layer ids the files have. */
export async function readWeights(folder = shippedFile("weights", "tau"), config?: Config): Promise<Weights> {
  const [path, remedy] = [join(folder, settingsFile), "Run the study again."];
  const settings = readChecked(settingsSchema, path, remedy);
  if (config) checkFit(settings, config);
  const layout = imageLayout((config ?? settings).geometry, settings.image);
  const network = await loadProgram(join(folder, networkFile));
  if (!areSame(network.inputs[0].shape, shapeOf(layout)))
    throw new InputError(path, `its image is not the one that ${networkFile} takes`, remedy);
  return { network, layout, binning: settings.binning, thresholds: settings.thresholds };
}
