import { InputError } from "../../tensor/errors.ts";
import { isJsonObject, type JsonObject, parsePythonJson } from "../python-json.ts";
import type { Archive } from "./archive.ts";
import type { WeightGroup } from "./weights.ts";
import { isHdf5, type WeightsFile, withWeightsFile } from "./weights-file.ts";

export type KerasFile = Readonly<{ model: JsonObject; kerasMajor: number; weights: WeightGroup | undefined }>;

const savingRemedy = 'Save the model with model.save("model.keras") or model.save("model.h5").';

const isZip = (bytes: Uint8Array): boolean => bytes[0] === 0x50 && bytes[1] === 0x4b;

const unpack = async (bytes: Uint8Array): Promise<Archive> =>
  (await import("./archive.ts")).readArchive(bytes);

function describeModel(
  config: Uint8Array | string,
  version: unknown,
  weights: WeightGroup | undefined,
): KerasFile {
  const model = parsePythonJson(config, "model");
  if (!isJsonObject(model) || typeof model.class_name !== "string") {
    throw new InputError("model", "the JSON is not a Keras model", savingRemedy);
  }
  const kerasMajor = Number.parseInt(
    String(version ?? model.keras_version ?? ("module" in model ? 3 : 2)),
    10,
  );
  if (kerasMajor === 2 || kerasMajor === 3) return { model, kerasMajor, weights };
  const reason = `it was saved by Keras ${version ?? model.keras_version}, and only Keras 2 and 3 are supported`;
  throw new InputError("model", reason, "Load it in one of those, and save it again.");
}

/** Weights are read as they are needed, so `use` runs while their file is open. */
export async function readKerasFile<Result>(
  bytes: Uint8Array,
  separateWeights: Uint8Array | undefined,
  use: (file: KerasFile) => Result,
): Promise<Result> {
  const finish = async (config: Uint8Array | string, version: unknown, own?: Uint8Array): Promise<Result> => {
    const given =
      separateWeights && isZip(separateWeights) ? (await unpack(separateWeights)).weights : separateWeights;
    const source = given ?? own;
    if (!source) return use(describeModel(config, version, undefined));
    return withWeightsFile(source, (file) => use(describeModel(config, version, file.weights())));
  };
  if (isZip(bytes)) {
    const { config, metadata, weights } = await unpack(bytes);
    const notes = parsePythonJson(metadata ?? "{}", "metadata.json");
    return finish(config, isJsonObject(notes) ? notes.keras_version : undefined, weights);
  }
  if (!isHdf5(bytes)) return finish(bytes, undefined);
  const [config, version] = await withWeightsFile(bytes, ({ text }: WeightsFile) => [
    text("model_config"),
    text("keras_version"),
  ]);
  if (config !== undefined) return finish(config, version, bytes);
  const remedy =
    "If it holds weights, give the model's .json file as the model, and this file with --weights.";
  throw new InputError("model", "the HDF5 file does not describe a Keras model", remedy, "noModel");
}
