/** The file of weights that a study writes and `run` reads. */

import { join } from "node:path";
import { z } from "zod";
import { InputError } from "../../index.ts";
import { shippedFile } from "../../toolkit.ts";
import { readChecked, writeJson } from "../json-files.ts";
import { fitOutputs } from "./firmware.ts";
import { attributeCount, edgeNetworkSchema, windowsSchema } from "./graph.ts";
import { type IntegerLayer, integerLayerSchema } from "./integer-layer.ts";
import { layerPairs, layers } from "./layers.ts";
import { featureCount } from "./track.ts";

const fileName = "finder.json";
const formatVersion = 1;
const remedy = "Restore the file, or run the study again with this release.";

const schema = z.strictObject({
  formatVersion: z.literal(formatVersion),
  windows: windowsSchema,
  edges: edgeNetworkSchema,
  fit: z.array(integerLayerSchema).min(1),
  ptScale: z.array(z.tuple([z.number().positive(), z.number().positive()]).readonly()).readonly(),
});
export type OverlapWeights = Readonly<Omit<z.output<typeof schema>, "formatVersion">>;

export function writeWeights(folder: string, weights: OverlapWeights): void {
  writeJson(join(folder, fileName), { formatVersion, ...weights });
}

function checkShapes({ edges, fit }: OverlapWeights, path: string): void {
  const outputsOf = (
    { weights, bias }: IntegerLayer,
    name: string,
    types: number,
    inputs: number,
    outputs = weights[0][0].length,
  ): number => {
    const fits =
      [weights, bias].every(({ length }) => length === types) &&
      weights.every(({ length }) => length === inputs) &&
      [...weights.flat(), ...bias].every(({ length }) => length === outputs);
    if (fits) return outputs;
    throw new InputError(
      path,
      `layer "${name}" does not have ${types} x ${inputs} x ${outputs} weights`,
      remedy,
    );
  };
  const pairs = layerPairs.length;
  const hidden = outputsOf(edges.hidden, "hidden", pairs, attributeCount);
  const states = outputsOf(
    edges.node,
    "node",
    layers.length,
    outputsOf(edges.message, "message", pairs, hidden),
  );
  outputsOf(edges.score, "score", pairs, outputsOf(edges.direct, "direct", pairs, hidden) + 2 * states, 1);
  fit.reduce(
    (inputs, layer, at) =>
      outputsOf(layer, `fit ${at + 1}`, 1, inputs, at === fit.length - 1 ? fitOutputs.length : undefined),
    featureCount,
  );
}

/** By default, those that ship. */
export function readWeights(folder: string = shippedFile("weights", "overlap-muons")): OverlapWeights {
  const path = join(folder, fileName);
  const { formatVersion: _, ...weights } = readChecked(schema, path, remedy);
  checkShapes(weights, path);
  return weights;
}
