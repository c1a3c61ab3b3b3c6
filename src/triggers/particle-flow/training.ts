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
import { requireSlots } from "./set/targets.ts";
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

/** The batches from step `first` on. They depend only on the seed and the step, so a resumed run sees the same ones. */
function* drawBatches(
  model: FlowModel,
  events: readonly FlowEvent[],
  first: number,
): Generator<Examples, never> {
  const { config, net } = model;
  const perPass = Math.ceil(events.length / config.batch_size);
  const startOf = (batch: number): number => Math.floor((batch * events.length) / perPass);
  let order: readonly FlowEvent[] = [];
  for (let step = first; ; step++) {
    const batch = step % perPass;
    // Even streams shuffle, and odd ones augment.
    if (batch === 0 || step === first) order = new Random(net.seed, 2 * (step - batch)).shuffle([...events]);
    const [chosen, random] = [
      order.slice(startOf(batch), startOf(batch + 1)),
      new Random(net.seed, 2 * step + 1),
    ];
    yield model.examples(config.augment ? chosen.map((event) => augmented(event, random)) : chosen, true);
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

export function stepsOf({ num_steps, num_epochs, batch_size }: Config, events: number): number {
  return num_steps ?? num_epochs * Math.ceil(events / batch_size);
}

async function trainForSteps(
  model: FlowModel,
  { events, validation, onProgress }: Course,
): Promise<readonly Epoch[]> {
  const { batch_size, checkpoint, augment, merge_radius } = model.config;
  const steps = stepsOf(model.config, events.length);
  const length = Math.ceil(steps / mostRounds);
  // The total loss jumps when the calibration ends, so it cannot rank rounds on either side of that.
  const isComparable = model.config.loss_weighting === "fixed" || length >= model.config.calibration_steps;
  let rounds = 0;
  function* read(): Iterable<Examples> {
    const first = rounds * length;
    const batches = drawBatches(model, events, first);
    for (let step = first; step < Math.min(steps, first + length); step++) {
      onProgress?.({ task, share: step / steps });
      yield batches.next().value;
    }
  }
  const content = [events.map(({ elements }) => elements), steps, batch_size, augment, merge_radius];
  const { history } = await model.trainer.fit(
    { length, read, content },
    {
      epochs: Math.ceil(steps / length),
      validation,
      monitor: validation && { metric: isComparable ? "loss" : "presence", best: "lowest" },
      checkpoint: checkpoint ?? undefined,
      companion: { save: () => rounds, restore: (saved) => (rounds = Number(saved)) },
      onEpoch: ({ epoch }) => (rounds = epoch),
    },
  );
  return history;
}

function meanOf(all: readonly Metrics[]): Metrics {
  const mean = (name: string): number => all.reduce((sum, metrics) => sum + metrics[name], 0) / all.length;
  return { ...Object.fromEntries(Object.keys(all[0]).map((name) => [name, mean(name)])), loss: mean("loss") };
}

/** The clock starts after the first step, which compiles the kernels. Only the end is validated, at no cost to the budget. */
async function trainForSeconds(model: FlowModel, seconds: number, course: Course): Promise<readonly Epoch[]> {
  const batches = drawBatches(model, course.events, 0);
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

function isLoadable(name: string): boolean {
  return !name.startsWith("calibration.");
}

/** The features keep the scales that the weights were trained with. The optimiser and the calibration start afresh. */
function loadWeights(model: FlowModel, source: string, weights: Weights): string[] {
  const own = model.net.variables.map(({ name }) => name).filter(isLoadable);
  const missing = misfits(model, weights).filter(isLoadable);
  const odd = [...missing, ...Object.keys(weights).filter((name) => isLoadable(name) && !own.includes(name))];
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
  const all = [...events, ...(options.validation ?? [])];
  if (config.output_mode === "set") requireSlots(all, config.set_decoder);
  for (const event of all) model.examples([event], true);
  if (config.standardize_inputs) model.trainer.load(measureFeatures(events, layout));
  return { model, warnings: loaded && config.load ? loadWeights(model, config.load, loaded.weights) : [] };
}

/** A few events can do loaded weights more harm than good. If so, this puts them back and gives a warning. */
async function undoHarm(model: FlowModel, loaded: Weights, validation: Batches): Promise<string[]> {
  const { trainer, config } = model;
  const [tuned, after] = [trainer.weights(), await trainer.evaluate(validation)];
  // Both are judged by the loss weights that were calibrated.
  trainer.load(Object.fromEntries(Object.entries(loaded).filter(([name]) => isLoadable(name))));
  if ((await trainer.evaluate(validation)).loss < after.loss)
    return [
      `Fine-tuning raised the validation loss, so the weights of ${config.load} were kept. Give more events, or lower lr.`,
    ];
  trainer.load(tuned);
  return [];
}

/** Follows the config's recipe. The model's trainer comes back closed, and opens again when it is used. */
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
    const loaded = config.load !== null && model.trainer.weights();
    const history = await (seconds === null
      ? trainForSteps(model, course)
      : trainForSeconds(model, seconds, course));
    const undone = loaded && validation ? await undoHarm(model, loaded, validation) : [];
    return {
      model,
      history,
      steps: history[history.length - 1].step,
      cpuSeconds: cpuSecondsNow() - start,
      warnings: [...warnings, ...undone],
    };
  } finally {
    model.trainer.close();
  }
}
