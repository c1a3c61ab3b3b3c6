/** The folder of weights that a study writes and `run` reads. */

import { join } from "node:path";
import { z } from "zod";
import { InputError } from "../../index.ts";
import { parseJson, shippedFile } from "../../toolkit.ts";
import { readChecked, writeJson } from "../json-files.ts";
import { type IntegerNetwork, integerNetworkSchema } from "./network.ts";
import { type Projection, projectionSchema } from "./projection.ts";

export type SageWeights = Readonly<{ projection: Projection; network: IntegerNetwork }>;

const formatVersion = 1;
const remedy = "Restore the file, or run the study again.";

export function writeWeights(folder: string, weights: SageWeights): void {
  for (const [name, content] of Object.entries(weights))
    writeJson(join(folder, `${name}.json`), { formatVersion, ...content });
}

function readPart<Part>(path: string, schema: z.ZodType<Part>): Part {
  const versioned = z.looseObject({ formatVersion: z.literal(formatVersion) });
  const { formatVersion: _, ...content } = readChecked(
    versioned,
    path,
    "Use the release of Trigsmith that wrote it, or a later one.",
  );
  return parseJson(schema, content, path, remedy);
}

/** By default, those that ship. */
export function readWeights(folder: string = shippedFile("weights", "graph-sage")): SageWeights {
  const projection = readPart(join(folder, "projection.json"), projectionSchema);
  const network = readPart(join(folder, "network.json"), integerNetworkSchema);
  if (projection.bias.length === network.input.scale.length) return { projection, network };
  const reason = `the projection gives ${projection.bias.length} features, and the network takes ${network.input.scale.length}`;
  throw new InputError(folder, reason, remedy);
}
