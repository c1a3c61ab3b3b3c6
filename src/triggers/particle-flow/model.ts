/** Puts a network together from a config, and applies it to events. */

import { InputError } from "../../index.ts";
import type { EngineOptions } from "../../toolkit.ts";
import {
  adamW,
  cosineSchedule,
  type Examples,
  lamb,
  Network,
  type Optimizer,
  Trainer,
  withWarmUp,
} from "../../train.ts";
import { elementTypes } from "./classes.ts";
import type { Config } from "./config.ts";
import { elementwiseHead } from "./elementwise.ts";
import { setHead } from "./set/head.ts";
import { standardize } from "./standardize.ts";
import { embed } from "./structure.ts";
import {
  type Elements,
  elementColumns,
  type FlowEvent,
  type Head,
  type Layout,
  type Particle,
} from "./types.ts";

export type ModelOptions = EngineOptions & Readonly<{ seed?: number | undefined }>;

/** `trainer` holds the weights. Close it when the model has served. */
export type FlowModel = Readonly<{
  config: Config;
  layout: Layout;
  net: Network;
  head: Head;
  trainer: Trainer;
  /** A batch for `trainer`. */
  examples(events: readonly FlowEvent[], withTruth: boolean): Examples;
}>;

const warmUpShare = 0.02;
/** A step keeps about a third of its tensors, and has room for up to 2.5 times its rows. That must fit in 2 GiB. */
const mostElements = 4e8;

/** The width of these events, and their types of element together with the dataset's. */
export function layoutOf(events: readonly FlowEvent[], { dataset }: Pick<Config, "dataset">): Layout {
  const filled = events.find(({ count }) => count > 0);
  if (!filled) throw new InputError("the training events", "none has an element", "Give more events.");
  const types = new Set(elementTypes[dataset]);
  for (const { elements, count, width } of events)
    for (let element = 0; element < count; element++)
      types.add(elements[element * width + elementColumns.type]);
  return { width: filled.width, types: [...types].sort((left, right) => left - right) };
}

function checkEvent({ id, elements, count, width }: FlowEvent, layout: Layout): void {
  const remedy = "Give events of the kind that the model was trained on, or train one on these with a study.";
  if (count > 0 && width !== layout.width)
    throw new InputError(
      `event ${id}`,
      `its elements have ${width} features, and the model reads ${layout.width}`,
      remedy,
    );
  for (let at = 0; at < count * width; at++)
    if (!Number.isFinite(elements[at]))
      throw new InputError(
        `event ${id}, element ${Math.floor(at / width)}, feature ${at % width}`,
        `the value is ${elements[at]}`,
        "Replace values that are not finite, or cut the events that have them.",
      );
  for (let element = 0; element < count; element++) {
    const type = elements[element * width + elementColumns.type];
    if (!layout.types.includes(type))
      throw new InputError(
        `event ${id}, element ${element}`,
        `it has type ${type}, and the model knows ${layout.types.join(", ")}`,
        remedy,
      );
  }
}

function packFeatures(events: readonly FlowEvent[], layout: Layout): Float32Array {
  const features = new Float32Array(events.reduce((rows, { count }) => rows + count, 0) * layout.width);
  let filled = 0;
  for (const event of events) {
    checkEvent(event, layout);
    features.set(event.elements.subarray(0, event.count * layout.width), filled);
    filled += event.count * layout.width;
  }
  return features;
}

function declareElements(net: Network, config: Config, layout: Layout): Elements {
  const rows = net.rows("elements");
  const raw = net.rowInput("features", [layout.width], rows);
  const typeColumn = net.slice(raw, -1, elementColumns.type, elementColumns.type + 1);
  const type = net.arithmetic("equal", typeColumn, net.constant(layout.types));
  return { rows, raw, type, features: config.standardize_inputs ? standardize(net, raw, type, layout) : raw };
}

function optimizerOf({ optimizer, lr, lr_schedule, weight_decay }: Config): Optimizer {
  const schedule = lr_schedule === "constant" ? (): number => lr : cosineSchedule(lr);
  const options = { learningRate: withWarmUp(warmUpShare, schedule), weightDecay: weight_decay, clipNorm: 1 };
  return optimizer === "lamb" ? lamb(options) : adamW(options);
}

/** An untrained model. */
export function createModel(
  config: Config,
  layout: Layout,
  { seed = 1, engine, threads }: ModelOptions = {},
): FlowModel {
  const net = new Network("particle-flow", { seed });
  const elements = declareElements(net, config, layout);
  const buildHead = config.output_mode === "set" ? setHead : elementwiseHead;
  const head = buildHead(net, elements, embed(net, elements, config), config);
  const trainer = new Trainer(net, { optimizer: optimizerOf(config), mostElements, engine, threads });
  const examples = (events: readonly FlowEvent[], withTruth: boolean): Examples => {
    const features = packFeatures(events, layout);
    const { values, counts } = head.examples(events, withTruth);
    return {
      events: events.length,
      values: { features, ...values },
      counts: { elements: events.map(({ count }) => count), ...counts },
    };
  };
  return { config, layout, net, head, trainer, examples };
}

export function parametersOf({ net }: FlowModel): number {
  return net.variables.reduce((sum, { isParameter, initial }) => sum + (isParameter ? initial.length : 0), 0);
}

/** The particles of each event. One without elements has none. */
export async function reconstruct(model: FlowModel, events: readonly FlowEvent[]): Promise<Particle[][]> {
  const filled = events.filter(({ count }) => count > 0);
  if (filled.length === 0) return events.map(() => []);
  const found = model.head.particles(await model.trainer.predict(model.examples(filled, false)), filled);
  let next = 0;
  return events.map(({ count }) => (count > 0 ? found[next++] : []));
}
