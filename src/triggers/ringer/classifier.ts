/** From normalised rings to a score: bands, a projection and a network, trained together and then folded. */

import { z } from "zod";
import { InputError } from "../../index.ts";
import { clamped, suggestNames } from "../../toolkit.ts";
import {
  fitIca,
  fitPca,
  fitSegmentedIca,
  fitStandardization,
  icaSchema,
  type Projection,
  project,
} from "./ica.ts";
import { type RingLayout, ringsOf } from "./layout.ts";
import {
  foldProjection,
  type Labels,
  type Perceptron,
  type Relevance,
  relevanceOf,
  scoresOf,
  trainPerceptron,
} from "./network.ts";
import { columnDeviations, columnMeans, sumColumns, type Table } from "./table.ts";

const usualBands = {
  PS: [0, 1, 2],
  EM1: [0, 1, 2, 3, 4, 6, 10, 16, 32],
  EM2: [0, 1, 2, 3, 4],
  EM3: [0, 1, 2],
  HAD1: [0, 1, 2],
  HAD2: [0, 2],
  HAD3: [0],
};

export const recipeSchema = z.strictObject({
  bands: z
    .record(z.string(), z.array(z.int().min(0)).min(1))
    .optional()
    .describe(
      "For each layer, the first ring of each band that is summed into one input. {} keeps every ring apart",
    ),
  usesEt: z
    .boolean()
    .default(true)
    .describe("Adds log ET as an input, which tells how much of a ring is noise"),
  projection: z
    .enum(["none", "pca", "ica", "segmentedIca"])
    .default("none")
    .describe("Applied to the inputs, and folded into the first layer. none only standardises"),
  ica: icaSchema.prefault({ varianceShare: 0.995 }).describe("For the projection"),
  hidden: z.int().min(0).max(64).default(6).describe("Tanh units. 0 gives one linear node"),
  pruneBelow: z
    .number()
    .min(0)
    .max(1)
    .default(0)
    .describe("Retrains without inputs under this share of the top relevance"),
  steps: z.int().min(1).max(1e7).default(2000).describe("Of 256 regions each, rounded up to whole epochs"),
  weightDecay: z
    .number()
    .min(0)
    .default(7e-4)
    .describe("The penalty on squared weights. More suits a smaller sample"),
});
export type Recipe = z.infer<typeof recipeSchema>;

/** Its inputs are the sums of the normalised rings in each band, and then log ET if it has a range for that. */
export type Classifier = Readonly<{
  bands: readonly (readonly number[])[];
  /** ET is held within the range that the training saw. */
  etRangeGeV?: readonly [number, number];
  perceptron: Perceptron;
  /** Of each input in the training. They tell the firmware which bits matter. */
  means: readonly number[];
  deviations: readonly number[];
}>;

export type Candidates = Readonly<{ normalized: Table; etGeV: Float64Array }>;

/** `projection` is the one that was folded in. `relevance` is that of all its sources, before any were pruned. */
export type Trained = Readonly<{ classifier: Classifier; projection: Projection; relevance?: Relevance[] }>;

/** A layer that the bands do not name keeps its rings apart. Rings inside its first band are left out. */
function bandsOf({ layers }: RingLayout, given: Recipe["bands"]): number[][] {
  const names = layers.map(({ name }) => name);
  const unknown = Object.keys(given ?? {}).find((name) => !names.includes(name));
  if (unknown !== undefined)
    throw new InputError("network.bands", `"${unknown}" has no rings`, suggestNames(unknown, names));
  const starts = new Map(Object.entries(given ?? usualBands));
  return layers.flatMap((layer) => {
    const rings = ringsOf(layer);
    const edges = [...rings.keys()].filter((ring) => starts.get(layer.name)?.includes(ring) ?? true);
    return edges.map((edge, at) => rings.slice(edge, edges[at + 1]));
  });
}

export function logEt(etGeV: number, [low, high]: readonly [number, number]): number {
  return Math.log(clamped(etGeV, low, high));
}

function inputsOf(
  { bands, etRangeGeV }: Pick<Classifier, "bands" | "etRangeGeV">,
  { normalized, etGeV }: Candidates,
): Table {
  if (!etRangeGeV) return sumColumns(normalized, bands);
  const inputs = sumColumns(normalized, [...bands, []]);
  for (const [row, et] of etGeV.entries())
    inputs.values[(row + 1) * inputs.columns - 1] = logEt(et, etRangeGeV);
  return inputs;
}

export function classify(classifier: Classifier, candidates: Candidates): Float64Array {
  return scoresOf(classifier.perceptron, inputsOf(classifier, candidates));
}

/** Fits the recipe's projection to its bands. Networks that differ in nothing before the sources can share it. */
export async function fitProjection(
  normalized: Table,
  layout: RingLayout,
  recipe: Recipe,
  seed: number,
): Promise<Projection> {
  const bands = bandsOf(layout, recipe.bands);
  const [samples, options] = [sumColumns(normalized, bands), { ...recipe.ica, seed }];
  const segments = layout.layers.map((layer) =>
    [...bands.keys()].filter((band) => ringsOf(layer).includes(bands[band][0])),
  );
  const fits = {
    none: () => fitStandardization(samples),
    pca: () => fitPca(samples, options),
    ica: () => fitIca(samples, options),
    segmentedIca: () =>
      fitSegmentedIca(
        samples,
        segments.filter(({ length }) => length > 0),
        options,
      ),
  };
  const projection = await fits[recipe.projection]();
  if (projection.matrix.length > 0) return projection;
  throw new InputError(
    "rings",
    "they are the same in every region",
    "Check the geometry, the windows and the columns in the config.",
  );
}

/** ET joins the sources as one more, standardised. */
function withLastInput(
  { mean, matrix, converged }: Projection,
  lastMean: number,
  deviation: number,
): Projection {
  const last = [...mean.map(() => 0), deviation > 1e-9 ? 1 / deviation : 0];
  return { mean: [...mean, lastMean], matrix: [...matrix.map((row) => [...row, 0]), last], converged };
}

export async function trainClassifier(
  candidates: Candidates & Labels,
  layout: RingLayout,
  recipe: Recipe,
  { seed = 1, projection: given }: Readonly<{ seed?: number; projection?: Projection }> = {},
): Promise<Trained> {
  const sorted = candidates.etGeV.toSorted();
  const range = [Math.max(sorted[0], 1), Math.max(sorted[sorted.length - 1], 1)] as const;
  const shape = { bands: bandsOf(layout, recipe.bands), etRangeGeV: recipe.usesEt ? range : undefined };
  const inputs = inputsOf(shape, candidates);
  const [means, deviations, last] = [columnMeans(inputs), columnDeviations(inputs), inputs.columns - 1];
  let projection = given ?? (await fitProjection(candidates.normalized, layout, recipe, seed));
  if (recipe.usesEt) projection = withLastInput(projection, means[last], deviations[last]);

  const train = (): Promise<Perceptron> =>
    trainPerceptron(project(projection, inputs), candidates, { ...recipe, seed });
  let perceptron = await train();
  const relevance =
    recipe.pruneBelow > 0 ? relevanceOf(perceptron, project(projection, inputs), candidates) : undefined;
  if (relevance) {
    const least = recipe.pruneBelow * Math.max(...relevance.map(({ change }) => change));
    projection = {
      ...projection,
      matrix: projection.matrix.filter((_, source) => relevance[source].change >= least),
    };
    perceptron = await train();
  }
  const classifier = { ...shape, perceptron: foldProjection(perceptron, projection), means, deviations };
  return { classifier, projection, relevance };
}
