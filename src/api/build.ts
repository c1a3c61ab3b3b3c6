/** What a build folder stores, and how it is read back. Nothing in it is ever run as code. */

import { join } from "node:path";
import { crc32 } from "node:zlib";
import { z } from "zod";
import type { HardwareOptions } from "../hardware/options.ts";
import { allLanguages, type Language } from "../hdl/languages.ts";
import type { LinkMap } from "../hdl/links/map.ts";
import { parseFeatures } from "../host/events.ts";
import { readJson } from "../host/files.ts";
import { exists, isFolder } from "../host/folder.ts";
import { settleFolder } from "../host/journal.ts";
import type { Model } from "../model/types.ts";
import { exactJson, fractionsSchema, programFromJson, rangesSchema } from "../program/json.ts";
import { parseThreshold, withAccept } from "../program/threshold.ts";
import type { Program } from "../program/types.ts";
import type { CalibrationOptions } from "../quantize/calibrate/types.ts";
import type { Pin, TensorLink } from "../quantize/types.ts";
import type { BuildReport } from "../report/build-report.ts";
import { InputError, within } from "../tensor/errors.ts";
import { parseJson } from "../tensor/schema.ts";
import { sizeOf } from "../tensor/shape.ts";
import type { Design } from "./design.ts";
import type { Recipe } from "./samples.ts";

export const designFile = "design.json";
export const reportFile = "report.json";
const formatVersion = 1;
const remedy = "Compile the design again.";

export type BuildOptions = HardwareOptions &
  CalibrationOptions &
  Recipe &
  Readonly<{
    languages: readonly Language[];
    outputs?: readonly string[];
    threshold?: string;
    linkMap?: LinkMap;
  }>;

export type Timing = Readonly<{ latencyCycles: number; ii: number }>;

const storedDesign = z.object({
  latencyCycles: z
    .int()
    .min(0)
    .max(2 ** 24),
  ii: z
    .int()
    .min(1)
    .max(2 ** 24),
  options: z.looseObject({
    languages: z.array(z.enum(allLanguages)).min(1),
    threshold: z.string().optional(),
    columns: z.array(z.string()).optional(),
    trainedColumns: z.array(z.string()).optional(),
    features: z.unknown().optional(),
    linkMap: z.unknown().optional(),
  }),
  program: z.unknown(),
  model: z.unknown().optional(),
  tensors: z.unknown(),
  pins: z.array(z.object({ output: z.int().min(0), codes: z.unknown(), held: rangesSchema })).default([]),
});

const storedLinks = z.array(
  z.object({
    modelNode: z.int().min(0),
    programNode: z.int().min(0),
    scale: fractionsSchema,
    offset: fractionsSchema,
  }),
);

export type Build = Timing &
  Readonly<{
    /** Without the accept bit. */
    program: Program;
    pins: readonly Pin[];
    thresholdSetting?: string;
    languages: readonly Language[];
    recipe: Recipe;
    linkMap?: LinkMap;
    /** The float side, read only by those who need it. */
    readModel(): Promise<Readonly<{ model: Model; tensors: readonly TensorLink[] }> | undefined>;
  }>;

/** Of the values, not of the text, so that other line ends or indents do no harm. */
function checksumOf(parts: object): number {
  return crc32(JSON.stringify(parts));
}

/** One line for each part: the head stays readable, and the large parts stay small. */
export async function printDesign(
  design: Design,
  timing: Timing,
  options: BuildOptions,
  files: readonly string[],
): Promise<string> {
  const { modelToJson } = await import("../model/json.ts");
  const parts = {
    formatVersion,
    ...timing,
    options: { ...options, trainedColumns: design.model?.trainedColumns },
    files,
    program: exactJson(design.program),
    model: design.model ? modelToJson(design.model) : null,
    tensors: exactJson(design.tensors),
    pins: exactJson(design.pins),
  };
  const lines = Object.entries({ ...parts, checksum: checksumOf(parts) }).map(
    ([key, part]) => `  "${key}": ${JSON.stringify(part)}`,
  );
  return `{\n${lines.join(",\n")}\n}\n`;
}

function requireBuild(directory: string): void {
  if (!exists(directory)) throw new InputError(directory, "there is no such folder", "Check the path.");
  if (isFolder(directory)) settleFolder(directory);
  if (!isFolder(directory) || !exists(join(directory, designFile))) {
    throw new InputError(
      directory,
      `this is not a build, since it holds no ${designFile}`,
      "Give a folder that compile wrote.",
    );
  }
}

function readDesign(directory: string): z.output<typeof storedDesign> {
  requireBuild(directory);
  const path = join(directory, designFile);
  const json = readJson(path);
  const version = parseJson(z.object({ formatVersion: z.int().min(1) }), json, path, remedy).formatVersion;
  if (version > formatVersion) {
    const reason = `its format version is ${version}, and this release reads up to ${formatVersion}`;
    throw new InputError(path, reason, "Upgrade Trigsmith.");
  }
  const stored = parseJson(storedDesign, json, path, remedy);
  // The first builds have no checksum.
  const { checksum, ...parts } = json as Record<string, unknown>;
  if (checksum === undefined || checksum === checksumOf(parts)) return stored;
  throw new InputError(path, "it is damaged or was edited, since its checksum does not match", remedy);
}

function checkLinks(tensors: readonly TensorLink[], model: Model, program: Program): void {
  for (const [index, { modelNode, programNode, scale, offset }] of tensors.entries()) {
    const shapes = [model.nodes[modelNode]?.shape, program.nodes[programNode]?.shape];
    if (shapes.every((shape) => shape && sizeOf(shape) === scale.length) && offset.length === scale.length)
      continue;
    throw new InputError(`tensors[${index}]`, "it does not join two tensors of one size", remedy);
  }
}

function readPins(stored: z.output<typeof storedDesign>["pins"], { nodes, inputs, outputs }: Program): Pin[] {
  return stored.map(({ output, codes: json, held }, index) => {
    const codes = typeof json === "number" ? json : programFromJson(json);
    const shape =
      typeof codes === "number"
        ? nodes[codes]?.shape
        : codes.inputs.length === inputs.length && codes.outputs.at(-1)?.shape;
    const sizes = [shape && sizeOf(shape), outputs[output]?.scale.length, held.min.length];
    if (sizes.every((size) => size === held.max.length)) return { output, codes, held };
    throw new InputError(`pins[${index}]`, "it does not fit its output", remedy);
  });
}

async function readLinkMap(json: unknown, place: string): Promise<LinkMap> {
  return (await import("../hdl/links/map.ts")).parseLinkMap(json, place);
}

export async function openBuild(directory: string): Promise<Build> {
  const [stored, path] = [readDesign(directory), join(directory, designFile)];
  const { languages, threshold, columns, trainedColumns, features, linkMap } = stored.options;
  const program = within(path, () => programFromJson(stored.program));
  return {
    program,
    pins: within(path, () => readPins(stored.pins, program)),
    latencyCycles: stored.latencyCycles,
    ii: stored.ii,
    languages,
    thresholdSetting: threshold,
    recipe: {
      columns,
      trainedColumns,
      features: features === undefined ? undefined : await parseFeatures(features, path),
    },
    linkMap: linkMap === undefined ? undefined : await readLinkMap(linkMap, path),
    async readModel() {
      if (!stored.model) return undefined;
      const { modelFromJson } = await import("../model/json.ts");
      const model = within(path, () => modelFromJson(stored.model));
      const tensors = parseJson(storedLinks, stored.tensors, `${path}: tensors`, remedy);
      within(path, () => checkLinks(tensors, model, program));
      return { model, tensors };
    },
  };
}

/** The Program that the firmware implements, with the ports that load its threshold. */
export function firmwareProgram({
  program,
  thresholdSetting,
}: Pick<Build, "program" | "thresholdSetting">): Program {
  if (thresholdSetting === undefined) return program;
  return withAccept(program, parseThreshold(program, thresholdSetting), true);
}

const resources = z.looseObject({ lut: z.number(), ff: z.number(), dsp: z.number(), bram: z.number() });
const perElement = z.union([z.number(), z.array(z.number())]);
const ports = z.array(
  z.looseObject({
    name: z.string(),
    port: z.string(),
    shape: z.array(z.int()),
    bits: z.int(),
    signed: z.boolean(),
    scale: perElement,
    offset: perElement,
    format: z.string().optional(),
    source: z.enum(["option", "quantiser", "declared type", "exact range", "calibration"]).optional(),
    folded: z.array(z.string()).optional(),
  }),
);

const storedReport = z.looseObject({
  top: z.string().regex(/^\w+$/),
  languages: z.array(z.string()),
  target: z.string(),
  part: z.string(),
  latencyCycles: z.int(),
  latencyNs: z.number(),
  ii: z.int(),
  clockMHz: z.number(),
  worstStageNs: z.number(),
  estimate: resources,
  share: resources,
  inputs: ports,
  outputs: ports,
  layers: z.array(
    resources.extend({ origin: z.string(), delayNs: z.number(), latencyNs: z.number(), share: resources }),
  ),
  approximations: z.array(
    z.looseObject({
      origin: z.string(),
      what: z.string(),
      absolute: z.number(),
      relative: z.number(),
      entries: z.number(),
    }),
  ),
});

export function readReport(directory: string): BuildReport {
  requireBuild(directory);
  const path = join(directory, reportFile);
  return parseJson(storedReport, readJson(path), path, remedy);
}
