/** Cross-validation: every region gets each method's verdict from a fit that did not see it. */

import { binCount } from "../calorimeter/bins.ts";
import type { StudyRequest } from "../types.ts";
import {
  type Classifier,
  classify,
  fitProjection,
  type Recipe,
  type Trained,
  trainClassifier,
} from "./classifier.ts";
import type { Config } from "./config.ts";
import { type Cuts, passesCuts, tuneCuts } from "./cuts.ts";
import { openRinger, type RingerDecisions } from "./decide.ts";
import type { Projection } from "./ica.ts";
import type { Design } from "./program.ts";
import { type Fold, type StudySample, subset } from "./sample.ts";
import { fitThresholds, type Threshold } from "./thresholds.ts";

export type Method = Readonly<{
  name: string;
  title: string;
  recipe: Recipe;
  score: Float64Array;
  fits: Trained[];
}>;
export type Firmware = Readonly<Record<"score" | "accept" | "bin", Float64Array>>;
export type TunedCuts = Readonly<{ efficiency: number; accept: Float64Array; fits: Cuts[] }>;

/** The last is the one that becomes firmware. */
function recipesOf({ network, compare }: Config): Pick<Method, "name" | "title" | "recipe">[] {
  const plain = { ...network, bands: {}, usesEt: false, pruneBelow: 0, hidden: 4 };
  const classic = [
    { name: "rings", title: "Rings, 12 units", recipe: { ...plain, projection: "none", hidden: 12 } },
    { name: "pca", title: "PCA, 4 units", recipe: { ...plain, projection: "pca" } },
    { name: "icaLinear", title: "ICA, linear", recipe: { ...plain, projection: "ica", hidden: 0 } },
    { name: "ica", title: "ICA, 4 units", recipe: { ...plain, projection: "ica" } },
    {
      name: "segmentedIca",
      title: "Segmented ICA, 4 units",
      recipe: { ...plain, projection: "segmentedIca" },
    },
    {
      name: "pruned",
      title: "Pruned ICA, 4 units",
      recipe: { ...plain, projection: "ica", pruneBelow: 0.04 },
    },
  ] as const;
  return [...(compare ? classic : []), { name: "chosen", title: "Chosen, float", recipe: network }];
}

function scatter(target: Float64Array, rows: readonly number[], values: ArrayLike<number>): void {
  for (const [at, row] of rows.entries()) target[row] = values[at];
}

export async function compareNetworks(
  sample: StudySample,
  folds: readonly Fold[],
  request: StudyRequest<Config>,
): Promise<Method[]> {
  const { config, seed, options } = request;
  const methods = recipesOf(config).map(
    (method): Method => ({ ...method, score: new Float64Array(sample.regions.count), fits: [] }),
  );
  for (const [index, fold] of folds.entries()) {
    const [training, test] = [subset(sample, fold.training), subset(sample, fold.test)];
    const projections = new Map<string, Projection>();
    for (const [at, { recipe, score, fits }] of methods.entries()) {
      options.onProgress?.({ task: "Cross-validating", share: (index + at / methods.length) / folds.length });
      const key = JSON.stringify([recipe.projection, recipe.bands]);
      const projection =
        projections.get(key) ?? (await fitProjection(training.normalized, sample.layout, recipe, seed));
      projections.set(key, projection);
      const trained = await trainClassifier(training, sample.layout, recipe, { seed, projection });
      fits.push(trained);
      scatter(score, fold.test, classify(trained.classifier, test));
    }
  }
  return methods;
}

export function designFor(
  sample: StudySample,
  config: Config,
  classifier: Classifier,
  thresholds: readonly Threshold[],
): Design {
  const { normalization, arithmetic } = config;
  return {
    layout: sample.layout,
    normalization,
    arithmetic,
    binning: config.thresholds,
    classifier,
    thresholds,
  };
}

/** Each fold's integer design on its held-out rows, with thresholds from the held-out scores of the other folds. */
export async function crossValidateFirmware(
  sample: StudySample,
  folds: readonly Fold[],
  config: Config,
  fits: readonly Trained[],
): Promise<Firmware> {
  const [score, accept, bin] = [0, 1, 2].map(() => new Float64Array(sample.regions.count));
  const emulate = async (index: number, thresholds: readonly Threshold[]): Promise<RingerDecisions> => {
    const ringer = await openRinger(designFor(sample, config, fits[index].classifier, thresholds), {
      engine: "wasm",
      threads: 1,
    });
    const decisions = ringer.decide(subset(sample, folds[index].test));
    ringer.close();
    return decisions;
  };
  const unset = new Array<Threshold>(binCount(config.thresholds)).fill({ offset: 0, slope: 0, electrons: 0 });
  for (const [index, { test }] of folds.entries()) {
    const decisions = await emulate(index, unset);
    scatter(score, test, decisions.score);
    scatter(bin, test, decisions.bin);
  }
  for (const [index, { training, test }] of folds.entries()) {
    const thresholds = fitThresholds({ ...sample, score, bin }, training, config.thresholds);
    scatter(accept, test, (await emulate(index, thresholds)).accept);
  }
  return { score, accept, bin };
}

export function crossValidateCuts(
  sample: StudySample,
  folds: readonly Fold[],
  efficiency: number,
): TunedCuts | undefined {
  const { shapes } = sample;
  if (!shapes) return undefined;
  const accept = new Float64Array(shapes.length);
  const fits = folds.map(({ training, test }) => {
    const cuts = tuneCuts(
      training.map((row) => shapes[row]),
      subset(sample, training),
      efficiency,
    );
    for (const row of test) accept[row] = Number(passesCuts(shapes[row], cuts));
    return cuts;
  });
  return { efficiency, accept, fits };
}
