import { mkdirSync } from "node:fs";
import { join } from "node:path";
import {
  type Batch,
  type BuildReport,
  compile,
  estimateHardware,
  exportModel,
  type HardwareEstimate,
  InputError,
  type Program,
} from "../../index.ts";
import { counted, type Estimate } from "../../toolkit.ts";
import { type DecisionFigures, decisionFigures } from "../calorimeter/figures.ts";
import { readLabelled } from "../calorimeter/labelled.ts";
import { pickRegions } from "../calorimeter/regions.ts";
import { Roc } from "../calorimeter/roc.ts";
import { writeTestVectors } from "../output.ts";
import type { StudyRequest, StudyResult } from "../types.ts";
import { type Contender, crossValidate, type Sample } from "./compare.ts";
import type { Config } from "./config.ts";
import { portValues } from "./decide.ts";
import { aucDifference, heldOutDecisions, type ScoreFigures, scoreFigures, thresholdsOn } from "./figures.ts";
import type { Memory } from "./fit.ts";
import { emptyScore, type NetworkName, networkNames } from "./formats.ts";
import { imageLayout, pixelsOf } from "./image.ts";
import { printStudy } from "./page.ts";
import { tauProgram } from "./program.ts";
import { writeWeights } from "./weights.ts";

type Firmware = Pick<HardwareEstimate, "estimate" | "latencyCycles" | "latencyNs" | "clockMHz" | "ii">;

export type NetworkFigures = ScoreFigures &
  Memory &
  Readonly<{ aucAboveSmallCnn?: Estimate; firmware?: Firmware }>;

export type Metrics = Readonly<{
  folds: number;
  efficiency: number;
  networks: Readonly<Record<string, NetworkFigures>>;
  /** The Bi-Real network that `weights/` holds, on the one fold that it has not seen. */
  stored: Readonly<{ auc: Estimate; thresholds: readonly number[] }>;
  decisions: DecisionFigures;
}>;

export type Findings = Readonly<{
  config: Config;
  sample: Sample;
  contenders: readonly Contender[];
  biReal: Contender;
  accept: Uint8Array;
  report: BuildReport;
  metrics: Metrics;
}>;

type Request = StudyRequest<Config>;

const testVectors = 1000;
const slowToBuild: readonly NetworkName[] = ["cnn-large", "all-layers"];

function firmwareOf({ estimate, latencyCycles, latencyNs, clockMHz, ii }: Firmware): Firmware {
  return { estimate, latencyCycles, latencyNs, clockMHz, ii };
}

async function readSample(request: Request): Promise<Sample> {
  const labelled = await readLabelled(request);
  const rows = [...labelled.fold.keys()];
  const folds = Array.from({ length: request.config.folds }, (_, fold) =>
    rows.filter((row) => labelled.fold[row] === fold),
  );
  const { geometry, image } = request.config;
  if (!pixelsOf(labelled.regions, imageLayout(geometry, image)).some(Boolean))
    throw new InputError(
      labelled.sample,
      `no region has energy in ${geometry.mainLayer} near its centre`,
      'Check "geometry", "unit" and "image" in the config. Cell positions are absolute.',
    );
  return { ...labelled, folds };
}

function testEvents(sample: Sample, { geometry, image }: Config): Batch {
  const [rows] = sample.folds;
  const regions = pickRegions(
    sample.regions,
    rows.filter((_, at) => at % Math.ceil(rows.length / testVectors) === 0),
  );
  return portValues({ ...regions, pixels: pixelsOf(regions, imageLayout(geometry, image)) });
}

async function storeDesign(
  biReal: Contender,
  thresholds: number[],
  sample: Sample,
  request: Request,
): Promise<BuildReport> {
  const { config, directory, options } = request;
  const { geometry, image, channels, thresholds: binning, clockMHz, ii, target } = config;
  await writeWeights(directory, biReal.model, {
    formatVersion: 1,
    sample: sample.sample,
    geometry,
    image,
    channels,
    binning,
    thresholds,
  });
  const program = tauProgram({ network: biReal.network as Program, binning, thresholds });
  await writeTestVectors(join(directory, "pixels.npz"), program, testEvents(sample, config));
  return (
    await compile(program, join(directory, "build"), { clockMHz, ii, target, onProgress: options.onProgress })
  ).report;
}

async function exportForms({ name, model, network, calibration }: Contender, folder: string): Promise<void> {
  mkdirSync(folder, { recursive: true });
  await exportModel(model, join(folder, `${name}.onnx`), { ...calibration, dialect: "onnx" });
  if (network)
    await exportModel(model, join(folder, `${name}_qonnx.onnx`), { ...calibration, dialect: "qonnx" });
}

/** A rival that does not fit is a finding, and no reason to lose the study. */
async function costOf(
  { title, source, network }: Contender,
  { config, data, options }: Request,
  warnings: string[],
): Promise<Firmware | undefined> {
  if (!network) return undefined;
  if (data === undefined && slowToBuild.includes(source)) {
    warnings.push(`${title}: its firmware is slow to build, and is left out of a demonstration.`);
    return undefined;
  }
  const { clockMHz, target, thresholds: binning } = config;
  const ii = source === "cnn-large" ? config.largeCnnIi : config.ii;
  options.onProgress?.({ task: `Building firmware: ${title}` });
  try {
    return firmwareOf(await estimateHardware(tauProgram({ network, binning }), { clockMHz, ii, target }));
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    warnings.push(`${title} has no firmware: ${error.message}`);
    return undefined;
  }
}

function rejectionWarnings({ score, bin }: Contender): string[] {
  const outside = bin.filter((index) => index === 0).length;
  const empty = score.filter((value) => value === emptyScore).length;
  return [
    outside > 0 && `Rejected as outside every bin of the thresholds: ${counted(outside, "region")}.`,
    empty > 0 && `Rejected as having an empty image: ${counted(empty, "region")}.`,
  ].filter((warning) => warning !== false);
}

export async function study(request: Request): Promise<StudyResult> {
  const { config, directory } = request;
  const { efficiency } = config.thresholds;
  const sample = await readSample(request);
  const [biReal] = await crossValidate("bi-real", sample, request);
  const thresholds = thresholdsOn(sample, biReal, sample.folds[0], config.thresholds);
  const report = await storeDesign(biReal, thresholds, sample, request);

  const contenders: Contender[] = [];
  for (const name of networkNames) {
    if (name === "bi-real") contenders.push(biReal);
    else if (config.compare.includes(name)) contenders.push(...(await crossValidate(name, sample, request)));
  }
  const warnings = [...sample.warnings, ...rejectionWarnings(biReal)];
  const small = contenders.find(({ name }) => name === "cnn-small");
  const reference = small && scoreFigures(sample, small, efficiency);
  const networks: Record<string, NetworkFigures> = {};
  for (const contender of contenders) {
    await exportForms(contender, join(directory, "models"));
    const figures = scoreFigures(sample, contender, efficiency);
    networks[contender.name] = {
      ...figures,
      ...contender.memory,
      aucAboveSmallCnn: reference && contender !== small ? aucDifference(figures, reference) : undefined,
      firmware: contender === biReal ? firmwareOf(report) : await costOf(contender, request, warnings),
    };
  }

  const accept = heldOutDecisions(sample, biReal, config.thresholds);
  const metrics: Metrics = {
    folds: config.folds,
    efficiency,
    networks,
    stored: { auc: new Roc({ ...sample, score: biReal.score }, sample.folds[0]).area, thresholds },
    decisions: decisionFigures(sample, accept),
  };
  const findings = { config, sample, contenders, biReal, accept, report, metrics };
  return { sample: sample.sample, metrics, warnings, ...printStudy(findings) };
}
