/** The events of a study, and how they are split. */

import { InputError, type Paths } from "../../index.ts";
import { counted, listSampleFiles, repeatWarnings, shippedFile } from "../../toolkit.ts";
import type { StudyRequest } from "../types.ts";
import { readsHits } from "./classes.ts";
import type { Config } from "./config.ts";
import { withHitFeatures } from "./hits/features.ts";
import { hitEvents } from "./hits/simulate.ts";
import { readFlowEvents, surveyFiles } from "./read.ts";
import type { FlowEvent } from "./types.ts";

export type Split = Readonly<Record<"training" | "validation" | "test", FlowEvent[]>>;
export type Sample = Split &
  Readonly<{ source: string; isSimpleSimulation: boolean; warnings: readonly string[] }>;

type Request = StudyRequest<Config>;

const demonstrationHitEvents = 160;
/** A study holds its events in memory. */
const mostFeatureBytes = 2 ** 33;

/** The last events of each group are for the test, and those before for validation. Rounding carries over. */
function splitGroups<Item>(
  groups: readonly (readonly Item[])[],
  { validation_share, test_share }: Config,
): Record<keyof Split, Item[]> {
  const parts = { training: [] as Item[][], validation: [] as Item[][], test: [] as Item[][] };
  let [seen, tested, validated] = [0, 0, 0];
  for (const group of groups) {
    seen += group.length;
    const test = Math.min(group.length, Math.round(seen * test_share) - tested);
    const validation = Math.min(group.length - test, Math.round(seen * validation_share) - validated);
    const training = group.length - test - validation;
    parts.training.push(group.slice(0, training));
    parts.validation.push(group.slice(training, training + validation));
    parts.test.push(group.slice(training + validation));
    [tested, validated] = [tested + test, validated + validation];
  }
  return { training: parts.training.flat(), validation: parts.validation.flat(), test: parts.test.flat() };
}

/** Each file gives its share to each part. Events simulated from the same particles stay together. */
export function splitEvents(files: readonly (readonly FlowEvent[])[], config: Config): Split {
  const families = new Map<number, FlowEvent[]>();
  const groups = files.map((events) =>
    events.flatMap((event) => {
      const origin = event.truth?.origin;
      const family = (origin === undefined ? undefined : families.get(origin)) ?? [];
      if (origin !== undefined) families.set(origin, family);
      return family.push(event) === 1 ? [family] : [];
    }),
  );
  const { training, validation, test } = splitGroups(groups, config);
  return { training: training.flat(), validation: validation.flat(), test: test.flat() };
}

async function readFiles(files: readonly string[], { config, options }: Request): Promise<FlowEvent[][]> {
  const all: FlowEvent[][] = [];
  let bytes = 0;
  for (const [index, path] of files.entries()) {
    const batches: FlowEvent[][] = [];
    for await (const { events, progress } of readFlowEvents(path, config, { ...options, withTruth: true })) {
      bytes += events.reduce((sum, { elements }) => sum + elements.byteLength, 0);
      if (bytes > mostFeatureBytes)
        throw new InputError(
          path,
          "the sample's features pass the 8 GiB that a study holds",
          "Give fewer events.",
        );
      batches.push(events);
      options.onProgress?.({ task: "Reading events", share: (index + progress) / files.length });
    }
    all.push(batches.flat());
  }
  return all;
}

type Events = Omit<Sample, keyof Split> & Readonly<{ files: readonly (readonly FlowEvent[])[] }>;

async function givenEvents(data: Paths, request: Request): Promise<Events> {
  const { files, repeated } = listSampleFiles(data);
  let isSimpleSimulation = false;
  for (const path of files)
    isSimpleSimulation ||= (await surveyFiles(path, request.options)).isSimpleSimulation;
  return {
    files: await readFiles(files, request),
    source: [data].flat().join(", "),
    isSimpleSimulation,
    warnings: repeatWarnings(repeated),
  };
}

async function exampleEvents(request: Request): Promise<Events> {
  const { config, seed } = request;
  if (!readsHits(config.dataset)) {
    const events = await givenEvents(shippedFile("examples", "particle-flow", "ttbar.parquet"), request);
    return { ...events, source: "the example of top pairs from Pythia and Delphes" };
  }
  const events = await hitEvents(config.simulation, { seed, first: 0, count: demonstrationHitEvents });
  const files = [events.map((event) => withHitFeatures(event, config.hit_feature_engineering))];
  return { files, source: "generated hits", isSimpleSimulation: true, warnings: [] };
}

export async function readSample(request: Request): Promise<Sample> {
  const { files, ...about } = await (request.data === undefined
    ? exampleEvents(request)
    : givenEvents(request.data, request));
  const split = splitEvents(files, request.config);
  const lacking = (["training", "test"] as const).find((part) => !split[part].some(({ count }) => count > 0));
  if (lacking)
    throw new InputError(
      about.source,
      `of its ${counted(files.flat().length, "event")}, none with an element is left for the ${lacking} set`,
      "Give more events, or change test_share and validation_share.",
    );
  return { ...split, ...about };
}
