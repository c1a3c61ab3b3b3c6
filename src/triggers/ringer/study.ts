import { join } from "node:path";
import { type Batch, type BuildReport, compile } from "../../index.ts";
import { type DecisionFigures, decisionFigures } from "../calorimeter/figures.ts";
import { writeTestVectors } from "../output.ts";
import type { StudyRequest, StudyResult } from "../types.ts";
import { trainClassifier } from "./classifier.ts";
import {
  compareNetworks,
  crossValidateCuts,
  crossValidateFirmware,
  designFor,
  type Firmware,
  type Method,
  type TunedCuts,
} from "./compare.ts";
import type { Config } from "./config.ts";
import { type Cuts, passesTightCuts } from "./cuts.ts";
import { portValues } from "./decide.ts";
import { type CutFigures, cutFigures, type ScoreFigures, scoreFigures } from "./figures.ts";
import { printStudy } from "./page.ts";
import { type Design, ringerProgram } from "./program.ts";
import { foldsOf, readSample, type StudySample, subset } from "./sample.ts";
import { fitThresholds, type Threshold } from "./thresholds.ts";
import { type Timing, timeSteps } from "./timing.ts";
import { settingsOf, writeWeights } from "./weights.ts";

export type Metrics = Readonly<{
  folds: number;
  efficiency: number;
  /** `inputs` is the mean number that the network was trained on. */
  methods: Readonly<Record<string, ScoreFigures & Readonly<{ inputs: number }>>>;
  /** The integer design, and its decisions with a threshold for each bin. */
  integer: ScoreFigures & Readonly<{ decisions: DecisionFigures }>;
  cuts?: Readonly<{ tuned: CutFigures & Readonly<{ fits: readonly Cuts[] }>; atlasTight: CutFigures }>;
  thresholds: readonly Threshold[];
  firmware: Pick<BuildReport, "estimate" | "latencyCycles" | "latencyNs" | "clockMHz" | "ii">;
  microsecondsPerRegion: Timing;
}>;

export type Findings = Readonly<{
  config: Config;
  sample: StudySample;
  methods: readonly Method[];
  firmware: Firmware;
  /** At the config's efficiency, and then at others. */
  cuts: readonly TunedCuts[];
  report: BuildReport;
  metrics: Metrics;
}>;

const otherCutEfficiencies = [0.85, 0.9, 0.93, 0.98, 0.99];
const testVectors = 1000;

function testEvents(sample: StudySample, design: Design): Batch {
  const { count } = sample.regions;
  const events = Math.min(testVectors, count);
  const rows = Array.from({ length: events }, (_, at) => Math.floor((at * count) / events));
  return { events, tensors: portValues(subset(sample, rows), design) };
}

function studyWarnings({ sample, methods, firmware, config }: Findings): string[] {
  const unsettled = methods.filter(({ fits }) => fits.some(({ projection }) => !projection.converged));
  const outside = firmware.bin.filter((bin) => bin === 0).length;
  return [
    ...sample.warnings,
    unsettled.length > 0 &&
      `FastICA did not converge within ${config.network.ica.rounds} rounds for: ${unsettled.map(({ title }) => title).join("; ")}. Nearly Gaussian sources have no preferred direction. They are still white, and lose no information.`,
    outside > 0 && `${outside} regions lie outside every bin of the thresholds, and are rejected.`,
    !sample.shapes &&
      'Ring sums do not give the T2Calo variables, so there is no baseline. Name them in "cutColumns".',
  ].filter((warning) => warning !== false);
}

export async function study(request: StudyRequest<Config>): Promise<StudyResult> {
  const { config, seed, directory, options } = request;
  const { efficiency } = config.thresholds;
  const sample = await readSample(request);
  const folds = foldsOf(sample, config.folds);
  const methods = await compareNetworks(sample, folds, request);
  const firmware = await crossValidateFirmware(sample, folds, config, methods[methods.length - 1].fits);
  options.onProgress?.({ task: "Tuning the cuts" });
  const cuts = [efficiency, ...(config.compare ? otherCutEfficiencies : [])].flatMap(
    (share) => crossValidateCuts(sample, folds, share) ?? [],
  );

  options.onProgress?.({ task: "Training on all regions" });
  const { classifier } = await trainClassifier(sample, sample.layout, config.network, { seed });
  const thresholds = fitThresholds({ ...sample, ...firmware }, [...sample.fold.keys()], config.thresholds);
  const meanPileup = Math.max(
    0,
    sample.pileup.reduce((sum, pileup) => sum + pileup, 0) / sample.regions.count,
  );
  const settled = { geometry: config.geometry, settings: settingsOf(config) };
  writeWeights(directory, {
    formatVersion: 1,
    sample: sample.sample,
    meanPileup,
    ...settled,
    classifier,
    thresholds,
  });
  const design = designFor(sample, config, classifier, thresholds);
  const program = ringerProgram(design);
  const { clockMHz, target } = config;
  const { report } = await compile(program, join(directory, "build"), {
    clockMHz,
    target,
    onProgress: options.onProgress,
  });
  await writeTestVectors(join(directory, "rings.npz"), program, testEvents(sample, design));

  const { estimate, latencyCycles, latencyNs, ii } = report;
  const figuresOf = ({ name, score, fits }: Method): [string, Metrics["methods"][string]] => [
    name,
    {
      ...scoreFigures(sample, folds, score, efficiency),
      inputs: fits.reduce((sum, { projection }) => sum + projection.matrix.length, 0) / fits.length,
    },
  ];
  const metrics: Metrics = {
    folds: folds.length,
    efficiency,
    methods: Object.fromEntries(methods.map(figuresOf)),
    integer: {
      ...scoreFigures(sample, folds, firmware.score, efficiency),
      decisions: decisionFigures(sample, firmware.accept),
    },
    cuts: sample.shapes && {
      tuned: { ...cutFigures(sample, folds, cuts[0].accept, firmware.score), fits: cuts[0].fits },
      atlasTight: cutFigures(
        sample,
        folds,
        Float64Array.from(sample.shapes, (shape) => Number(passesTightCuts(shape))),
        firmware.score,
      ),
    },
    thresholds,
    firmware: { estimate, latencyCycles, latencyNs, clockMHz, ii },
    microsecondsPerRegion: await timeSteps(
      sample,
      design,
      methods.find(({ name }) => name === "ica")?.fits[0].projection,
      options,
    ),
  };
  const findings = { config, sample, methods, firmware, cuts, report, metrics };
  return { sample: sample.sample, metrics, warnings: studyWarnings(findings), ...printStudy(findings) };
}
