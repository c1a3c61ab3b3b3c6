/** Reads events in any of the four layouts, which it knows by their columns. See docs/flow-data.md. */

import { type EventOptions, InputError, inspect, openSample, type Paths } from "../../index.ts";
import { listSampleFiles, recipeOf } from "../../toolkit.ts";
import { type Dataset, readsHits } from "./classes.ts";
import type { Config } from "./config.ts";
import { type DelphesOptions, type FlowBatch, readDelphes } from "./delphes.ts";
import { delphesFeatureNames } from "./delphes-features.ts";
import { olderHitWidth } from "./hits/columns.ts";
import { withHitFeatures } from "./hits/features.ts";
import { collections, simulationLabel } from "./mlpf-columns.ts";
import { type MlpfKind, measuredWidths, mlpfColumns, mlpfEvent } from "./mlpf-files.ts";
import type { FlowEvent } from "./types.ts";

type FileKind = "delphes" | MlpfKind;
type ReadConfig = Pick<Config, "dataset" | "hit_feature_engineering" | "merge_radius">;

/** With `trainedWidth`, a model's number of features, only the layout that it was trained on is accepted. */
type ReadOptions = DelphesOptions & Readonly<{ trainedWidth?: number | undefined }>;

/** What the first file of a sample holds. `widths` has the last axis of each column, under its name in lower case. */
type Survey = Readonly<{
  path: string;
  kinds: readonly FileKind[];
  isSimpleSimulation: boolean;
  widths: ReadonlyMap<string, number>;
}>;

const kindNames: Readonly<Record<FileKind, string>> = {
  delphes: "tracks and towers (element_ columns)",
  tracks: "MLPF's tracks and clusters (X_track, X_cluster)",
  hits: "hits (X_hit_tracker, X_hit_calo)",
  cms: "CMS's elements (X_cms)",
};
const elementsPerBatch = 2 ** 16;
const eventsPerBatch = 512;

export async function surveyFiles(data: Paths, { tree }: EventOptions): Promise<Survey> {
  const [path] = listSampleFiles(data).files;
  const found = await inspect(path, { tree });
  if (found.kind !== "events")
    throw new InputError(path, "this is not a file of events", "Give a Parquet file of elements.");
  const widths = new Map([
    ...found.unreadable.map(({ name }) => [name.toLowerCase(), 0] as const),
    ...found.columns.map(({ name, shape }) => [name.toLowerCase(), shape.at(-1) ?? 0] as const),
  ]);
  const kinds = (["tracks", "hits", "cms"] as const).filter((kind) =>
    collections[kind].some((name) => widths.has(`x_${name}`)),
  );
  // A features file may give the element_ columns, so their absence is left for that reader to report.
  return {
    path,
    kinds: kinds.length > 0 ? kinds : ["delphes"],
    isSimpleSimulation: widths.has(simulationLabel),
    widths,
  };
}

function hasOlderHits({ widths }: Survey): boolean {
  return collections.hits.some((name) => widths.get(`x_${name}`) === olderHitWidth);
}

function needsSurfaces({ hit_feature_engineering: { enabled, tracker_neighborhood } }: ReadConfig): boolean {
  return enabled && tracker_neighborhood;
}

function datasetFor({ kinds, isSimpleSimulation }: Survey, dataset: Dataset): Dataset {
  if (dataset !== "clic" && dataset !== "cld") return dataset;
  if (kinds.includes("cms")) return "cms";
  if (kinds.some((kind) => kind !== "hits")) return dataset;
  return isSimpleSimulation ? "cld_hits" : `${dataset}_hits`;
}

/** What the files settle for a model that is trained on them: that they are CMS's, have only hits, or name no surface. */
export function fittedToFiles(config: Config, surveys: readonly Survey[]): Config {
  const [dataset, features] = [datasetFor(surveys[0], config.dataset), config.hit_feature_engineering];
  const lacksSurfaces = readsHits(dataset) && !needsSurfaces(config) && surveys.some(hasOlderHits);
  return {
    ...config,
    dataset,
    hit_feature_engineering: lacksSurfaces ? { ...features, surfaces: false } : features,
  };
}

function trainedKind(width: number): FileKind {
  if (width === delphesFeatureNames.length) return "delphes";
  return (["tracks", "cms"] as const).find((kind) => measuredWidths[kind] === width) ?? "hits";
}

function chooseKind(
  { path, kinds }: Survey,
  { dataset }: ReadConfig,
  { trainedWidth }: ReadOptions,
): FileKind {
  const held = `the file holds ${kinds.map((kind) => kindNames[kind]).join(" and ")}`;
  if (trainedWidth !== undefined) {
    const trained = trainedKind(trainedWidth);
    if (kinds.includes(trained)) return trained;
    throw new InputError(
      path,
      `${held}, but the model was trained on ${kindNames[trained]}`,
      'Train on such a file with "trigsmith study particle-flow --data FILE -o DIR", and run with --from DIR.',
    );
  }
  const kind = kinds.find((each) =>
    each === "cms" ? dataset === "cms" : (each === "hits") === readsHits(dataset),
  );
  if (kind) return kind;
  throw new InputError(
    path,
    `${held}, but the config's dataset is "${dataset}"`,
    readsHits(dataset)
      ? 'Choose a dataset without hits, or make simple hits with "trigsmith simulate particle-flow".'
      : `Set dataset to ${kinds.includes("cms") ? '"cms"' : '"cld_hits" or "clic_hits"'}.`,
  );
}

function requireSurfaces(survey: Survey, config: ReadConfig, { trainedWidth }: ReadOptions): void {
  const wasTrainedOnThem = trainedWidth !== undefined && config.hit_feature_engineering.surfaces;
  if (hasOlderHits(survey) && (wasTrainedOnThem || needsSurfaces(config)))
    throw new InputError(
      survey.path,
      `its hits have no system, side and layer, which the ${wasTrainedOnThem ? "model was trained with" : "tracker features need"}`,
      "Use a file with 15 columns for each hit, or train on this one without tracker_neighborhood.",
    );
}

async function* readMlpf(
  data: Paths,
  survey: Survey,
  kind: MlpfKind,
  config: ReadConfig,
  options: ReadOptions,
): AsyncIterable<FlowBatch> {
  if (kind === "hits") requireSurfaces(survey, config, options);
  const names = mlpfColumns(kind, options.withTruth, (name) => survey.widths.has(name.toLowerCase()));
  const { features } = await recipeOf(options);
  const { tree, shard } = options;
  const numbersEvents = !names.includes("event");
  const sample = await openSample(data, { inputs: [], keep: names, tree, features, shard, numbersEvents });
  let before = 0;
  for await (const batch of sample.batches()) {
    let [events, elements] = [[] as FlowEvent[], 0];
    for (let row = 0; row < batch.events; row++) {
      const event = mlpfEvent(batch, row, names, kind);
      events.push(kind === "hits" ? withHitFeatures(event, config.hit_feature_engineering) : event);
      elements += event.count;
      if (row + 1 < batch.events && elements < elementsPerBatch && events.length < eventsPerBatch) continue;
      yield { events, progress: before + ((batch.progress - before) * (row + 1)) / batch.events };
      [events, elements] = [[], 0];
    }
    before = batch.progress;
  }
}

/** Streams events. Without `withTruth`, only their numbers and their measured columns are read. */
export async function* readFlowEvents(
  data: Paths,
  config: ReadConfig,
  options: ReadOptions,
): AsyncIterable<FlowBatch> {
  if (options.columns)
    throw new InputError(
      "--columns",
      "elements are found by the names of their columns",
      "Leave it out. To rename columns, use --features.",
    );
  const survey = await surveyFiles(data, options);
  const kind = chooseKind(survey, config, options);
  yield* kind === "delphes"
    ? readDelphes(data, config, options)
    : readMlpf(data, survey, kind, config, options);
}
