import { closeSync } from "node:fs";
import { tmpdir } from "node:os";
import { readFully, writeFully } from "../../host/files.ts";
import { earlierFiles, protectOthersFiles, writeFolder } from "../../host/folder.ts";
import { openNamelessFile } from "../../host/row-table.ts";
import type { Program } from "../../program/types.ts";
import type { BuildReport } from "../../report/build-report.ts";
import type { Curve, CurveName, Evaluation } from "../../report/evaluation.ts";
import { printEvaluationFiles } from "../../report/evaluation-page.ts";
import type { Batch } from "../../tensor/batch.ts";
import { InputError } from "../../tensor/errors.ts";
import { openBuild, readReport } from "../build.ts";
import { chooseBins, measureResiduals, measureTurnOn } from "./binned.ts";
import { RowChooser } from "./chosen-rows.ts";
import { collect, columnOf, type Setup } from "./collect.ts";
import {
  changedAtThreshold,
  changedWinners,
  classColumns,
  measureClasses,
  measureDifference,
} from "./decisions.ts";
import { layerRowCount, measureLayers, type Pairing } from "./layers.ts";
import { type Collected, mergeCollections, type StoredCollection } from "./merge.ts";
import { checkEvaluateOptions, defaultBunchRateKhz, type EvaluateOptions } from "./options.ts";
import { type Plan, planEvaluation, scoreName } from "./plan.ts";
import { measureSeparation } from "./separation.ts";

type Prepared = Setup & Readonly<{ report: BuildReport; directory: string }>;
type Curves = Partial<Record<CurveName, Curve>>;

const metricsFile = "metrics.json";

function measureCurves(collected: Collected, program: Program, plan: Plan, options: EvaluateOptions): Curves {
  const { table } = collected;
  const { turnOns = [], truth, bins } = options;
  const separations = plan.separates ? measureSeparation(collected, program, plan, options) : undefined;
  const turnOnBins = turnOns.map(
    (variable, index) => bins ?? chooseBins(table, columnOf.turnOn(index), variable),
  );
  const truthBins = truth === undefined ? undefined : (bins ?? chooseBins(table, "truth", truth));
  const curveOf = (curve: CurveName): Curve => {
    const separation = separations?.get(curve);
    const point = separation?.workingPoint;
    return {
      ...(plan.classes && curve !== "baseline" && measureClasses(table, curve, plan.classes.count)),
      ...separation,
      turnOns:
        point &&
        turnOns.map((variable, index) => ({
          variable,
          ...measureTurnOn(table, curve, point.threshold, columnOf.turnOn(index), turnOnBins[index]),
        })),
      regression: truthBins && measureResiduals(table, curve, truthBins),
    };
  };
  return Object.fromEntries(collected.curves.map((curve) => [curve, curveOf(curve)]));
}

function compareWithFloat(
  { table }: Collected,
  { score, classes }: Plan,
  { fixed, float }: Curves,
): Pick<Evaluation, "difference" | "changedDecisions"> {
  const columns = (curve: CurveName): string[] =>
    score ? [curve] : classColumns(curve, classes?.count ?? 0);
  const [point, floatPoint] = [fixed?.workingPoint, float?.workingPoint];
  return {
    difference: measureDifference(table, columns("fixed"), columns("float")),
    changedDecisions:
      point && floatPoint
        ? changedAtThreshold(table, point.threshold, floatPoint.threshold)
        : classes && changedWinners(table, classes.count),
  };
}

async function blameLayers(
  pairing: Pairing,
  batch: Batch,
  { score }: Plan,
): Promise<Pick<Evaluation, "layers" | "layerRows" | "blame">> {
  const layers = await measureLayers(pairing, batch, score);
  const worst = layers.toSorted((left, right) => right.errorShare - left.errorShare)[0];
  return { layers, layerRows: batch.events, blame: worst?.errorShare > 0 ? worst.layer : undefined };
}

async function measure(
  { build: { program }, plan, options, pairing }: Setup,
  collected: Collected,
): Promise<Evaluation> {
  const { label, weight, baseline, truth, rateKhz, bunchRateKhz = defaultBunchRateKhz } = options;
  if (collected.table.rows === 0)
    throw new InputError("evaluate", "no row is left to score", "Check the files and the cuts.");
  const curves = measureCurves(collected, program, plan, options);
  options.onProgress?.({ task: "Comparing layers" });
  const float = pairing &&
    collected.chosen && {
      ...compareWithFloat(collected, plan, curves),
      ...(await blameLayers(pairing, collected.chosen, plan)),
    };
  return {
    design: program.name,
    score: plan.score && scoreName(program, plan.score),
    columns: { label, weight, baseline, truth },
    samples: collected.samples,
    bunchRateKHz: bunchRateKhz,
    targetRateKHz: rateKhz,
    warnings: [...collected.warnings, ...collected.emulatorWarnings],
    ...float,
    ...curves,
  };
}

export function checkFolder(directory: string): void {
  protectOthersFiles(directory, [metricsFile, "report.html"], earlierFiles(directory, metricsFile));
}

/** Checks the options and the build, and settles what is to be measured. */
export async function prepareEvaluation(
  buildDirectory: string,
  directory: string,
  options: EvaluateOptions,
  labelsAreClasses?: boolean,
): Promise<Prepared> {
  checkEvaluateOptions(options);
  const [build, report] = [await openBuild(buildDirectory), readReport(buildDirectory)];
  const plan = await planEvaluation(build, options, labelsAreClasses);
  const source = await build.readModel();
  const pairing = source && { ...source, program: build.program, approximations: report.approximations };
  const curves: CurveName[] = ["fixed"];
  if (pairing) curves.push("float");
  if (options.baseline !== undefined) curves.push("baseline");
  const createChooser = pairing && (() => new RowChooser(build.program.inputs, layerRowCount(pairing)));
  return { build, report, directory, options, plan, curves, pairing, createChooser };
}

/** Measures the rows of all shards, and writes the folder. One shard or many, the rows and their order are the same. */
export async function finishEvaluation(
  prepared: Prepared,
  collections: Iterable<StoredCollection>,
): Promise<Evaluation> {
  const { build, report, directory } = prepared;
  const evaluation = await measure(prepared, mergeCollections(prepared, collections));
  const files = printEvaluationFiles(evaluation, report, build.program);
  const metrics = { ...evaluation, files: [...files.keys(), metricsFile] };
  files.set(metricsFile, `${JSON.stringify(metrics, null, 1)}\n`);
  writeFolder(directory, files, earlierFiles(directory, metricsFile));
  return evaluation;
}

/** Measures a build on events, in fixed point and in float, and writes `metrics.json`, `report.html` and the plots. */
export async function evaluate(
  buildDirectory: string,
  directory: string,
  options: EvaluateOptions,
): Promise<Evaluation> {
  checkFolder(directory);
  const prepared = await prepareEvaluation(buildDirectory, directory, options);
  const descriptor = openNamelessFile();
  let length = 0;
  const append = (bytes: Uint8Array): void => {
    writeFully(tmpdir(), descriptor, bytes, length);
    length += bytes.length;
  };
  const open: StoredCollection["open"] = () => ({
    readInto: (target, position) => readFully(tmpdir(), descriptor, target, position),
    close() {},
  });
  try {
    return await finishEvaluation(prepared, [{ ...(await collect(prepared, append)), open }]);
  } finally {
    closeSync(descriptor);
  }
}
