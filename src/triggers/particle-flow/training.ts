/** Trains a model from scratch, or fine-tunes one. */

import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { InputError, type Progress, Random } from "../../index.ts";
import { counted, exists, isFolder } from "../../toolkit.ts";
import {
  type Batches,
  type Epoch,
  type Examples,
  type Metrics,
  readWeights,
  type Weights,
} from "../../train.ts";
import { augmented } from "./augment.ts";
import { jetDefinitions } from "./classes.ts";
import type { Config } from "./config.ts";
import { jetsOf } from "./measure.ts";
import { createModel, type FlowModel, layoutOf, type ModelOptions } from "./model.ts";
import { measureFeatures } from "./standardize.ts";
import type { FlowEvent, Layout } from "./types.ts";
import { misfits, modelFile, readStoredModel, shippedFolder } from "./weights.ts";

export type TrainingOptions = ModelOptions &
  Readonly<{
    /** With these, training ends on the weights that had the lowest loss on them. */
    validation?: readonly FlowEvent[] | undefined;
    onProgress?: ((progress: Progress) => void) | undefined;
  }>;

/** `history` has an entry for each round of steps. */
export type Trained = Readonly<{
  model: FlowModel;
  history: readonly Epoch[];
  steps: number;
  cpuSeconds: number;
  warnings: readonly string[];
}>;

/** Training is cut into this many rounds, after each of which it validates. */
const mostRounds = 10;
const task = "Training";

function cpuSecondsNow(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

/** Leaves out events with no element, and adds the true jets if the loss needs them. */
function prepared(events: readonly FlowEvent[], config: Config): FlowEvent[] {
  const needsJets = config.output_mode === "elementwise" && config.jet_loss_weight > 0;
  return events
    .filter(({ count }) => count > 0)
    .map((event) => {
      const { truth } = event;
      if (!truth || truth.jets || !needsJets) return event;
      const jets = jetsOf(truth.particles ?? truth.targets, jetDefinitions[config.dataset]);
      return { ...event, truth: { ...truth, jets } };
    });
}

/** Endless batches, in which each event comes once before any comes again. */
function* drawBatches(
  model: FlowModel,
  events: readonly FlowEvent[],
  random: Random,
): Generator<Examples, never> {
  const { batch_size, augment } = model.config;
  const size = Math.min(batch_size, events.length);
  let waiting: FlowEvent[] = [];
  while (true) {
    if (waiting.length < size) waiting = [...random.shuffle([...events]), ...waiting];
    const batch = waiting.splice(-size);
    yield model.examples(augment ? batch.map((event) => augmented(event, random)) : batch, true);
  }
}

function inOrder(model: FlowModel, events: readonly FlowEvent[]): Batches | undefined {
  const size = model.config.batch_size;
  const length = Math.ceil(events.length / size);
  function* read(): Iterable<Examples> {
    for (let batch = 0; batch < length; batch++)
      yield model.examples(events.slice(batch * size, (batch + 1) * size), true);
  }
  return length > 0 ? { length, read, content: events.map(({ elements }) => elements) } : undefined;
}

type Course = Readonly<{ events: readonly FlowEvent[]; validation: Batches | undefined }> &
  Pick<TrainingOptions, "onProgress">;

async function trainForSteps(
  model: FlowModel,
  { events, validation, onProgress }: Course,
): Promise<readonly Epoch[]> {
  const { num_steps, num_epochs, batch_size, checkpoint, augment, merge_radius } = model.config;
  const steps = num_steps ?? num_epochs * Math.ceil(events.length / batch_size);
  const length = Math.ceil(steps / mostRounds);
  const epochs = Math.round(steps / length);
  let round = 0;
  function* read(random: Random): Iterable<Examples> {
    const batches = drawBatches(model, events, random);
    for (let step = 0; step < length; step++) {
      if (step % 20 === 0) onProgress?.({ task, share: (round + step / length) / epochs });
      yield batches.next().value;
    }
  }
  const content = [events.map(({ elements }) => elements), batch_size, augment, merge_radius];
  const { history } = await model.trainer.fit(
    { length, read, content },
    { epochs, validation, checkpoint: checkpoint ?? undefined, onEpoch: ({ epoch }) => (round = epoch) },
  );
  return history;
}

function meanOf(all: readonly Metrics[]): Metrics {
  const mean = (name: string): number => all.reduce((sum, metrics) => sum + metrics[name], 0) / all.length;
  return { ...Object.fromEntries(Object.keys(all[0]).map((name) => [name, mean(name)])), loss: mean("loss") };
}

/** The clock starts after the first step, which compiles the kernels. Only the end is validated, at no cost to the budget. */
async function trainForSeconds(model: FlowModel, seconds: number, course: Course): Promise<readonly Epoch[]> {
  const batches = drawBatches(model, course.events, new Random(model.net.seed));
  const history: Epoch[] = [];
  let round = [await model.trainer.step(batches.next().value, 0)];
  const start = cpuSecondsNow();
  for (let [step, share] = [2, 0]; share < 1; step++) {
    round.push(await model.trainer.step(batches.next().value, share));
    share = Math.min(1, (cpuSecondsNow() - start) / seconds);
    course.onProgress?.({ task, share });
    // Gives an interrupt its turn.
    await setImmediate();
    if (share * mostRounds < history.length + 1) continue;
    const validation = share === 1 && course.validation && (await model.trainer.evaluate(course.validation));
    history.push({
      epoch: history.length + 1,
      step,
      training: meanOf(round),
      ...(validation && { validation }),
    });
    round = [];
  }
  return history;
}

async function weightsToLoad(source: string): Promise<Readonly<{ weights: Weights; layout?: Layout }>> {
  if (source === "shipped") return readStoredModel(shippedFolder());
  if (!isFolder(source)) return { weights: await readWeights(source) };
  return readStoredModel(exists(join(source, modelFile)) ? source : join(source, "weights"));
}

/** The features keep the scales that the weights were trained with. The optimiser and the calibration start afresh. */
function loadWeights(model: FlowModel, source: string, weights: Weights): string[] {
  const isWanted = (name: string): boolean => !name.startsWith("calibration.");
  const own = model.net.variables.map(({ name }) => name).filter(isWanted);
  const missing = misfits(model, weights).filter(isWanted);
  const odd = [...missing, ...Object.keys(weights).filter((name) => isWanted(name) && !own.includes(name))];
  if (odd.length > 0 && (!model.config.relaxed_load || missing.length === own.length))
    throw new InputError(
      source,
      `its weights do not fit this model, starting with "${odd[0]}"`,
      "Use the structure that they were trained with, or set relaxed_load to load those that fit.",
    );
  model.trainer.load(
    Object.fromEntries(own.filter((name) => !missing.includes(name)).map((name) => [name, weights[name]])),
  );
  return missing.length > 0
    ? [
        `${source} had nothing for ${counted(missing.length, "tensor")}, such as "${missing[0]}", which started afresh.`,
      ]
    : [];
}

async function startingModel(
  config: Config,
  events: readonly FlowEvent[],
  options: TrainingOptions,
): Promise<Pick<Trained, "model" | "warnings">> {
  const loaded = config.load === null ? undefined : await weightsToLoad(config.load);
  const found = layoutOf(events, config);
  // A few events may lack a type of element that the loaded model knows.
  const isCovered =
    loaded?.layout?.width === found.width && found.types.every((type) => loaded.layout?.types.includes(type));
  const layout = (isCovered && loaded?.layout) || found;
  const model = createModel(config, layout, options);
  // A bad event should not wait for its turn.
  for (const event of [...events, ...(options.validation ?? [])]) model.examples([event], true);
  if (config.standardize_inputs) model.trainer.load(measureFeatures(events, layout));
  return { model, warnings: loaded && config.load ? loadWeights(model, config.load, loaded.weights) : [] };
}

/** The caller closes the model's trainer. */
export async function trainModel(
  config: Config,
  training: readonly FlowEvent[],
  options: TrainingOptions = {},
): Promise<Trained> {
  const start = cpuSecondsNow();
  const events = prepared(training, config);
  const { model, warnings } = await startingModel(config, events, options);
  const validation = inOrder(model, prepared(options.validation ?? [], config));
  const course = { events, validation, onProgress: options.onProgress };
  try {
    const { max_cpu_seconds: seconds } = config;
    const history = await (seconds === null
      ? trainForSteps(model, course)
      : trainForSeconds(model, seconds, course));
    return {
      model,
      history,
      steps: history[history.length - 1].step,
      cpuSeconds: cpuSecondsNow() - start,
      warnings,
    };
  } finally {
    model.trainer.close();
  }
}
