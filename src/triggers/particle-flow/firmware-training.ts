/** The firmware's network, which is trained in float and then quantised. */

import type { Model } from "../../index.ts";
import * as t from "../../train.ts";
import type { SharedOptions } from "../types.ts";
import type { FirmwareConfig } from "./firmware-config.ts";
import { featureCount, featureFormat, outputFormat } from "./firmware-program.ts";

/** For each element. `ratio` is its particle's energy over its own, and `weight` says how much that matters. */
export type Lesson = Readonly<Record<"features" | "class" | "ratio" | "weight", Float32Array>>;
export type Settings = FirmwareConfig & SharedOptions & Readonly<{ classes: number; seed: number }>;

const batchSize = 256;
const learningRates = { float: 0.02, quantised: 0.002 };

function buildNetwork({ width, bits, classes, seed }: Settings, isQuantised: boolean): t.Network {
  const net = new t.Network("element", { seed });
  const ifQuantised = (quantiser: t.Layer): t.Layer => (isQuantised ? quantiser : t.sequence());
  const dense = (name: string, units: number): t.Layer =>
    t.dense(units, {
      name,
      quantizeWeights: ifQuantised(t.uniform(bits, { perChannel: true })),
      quantizeBias: ifQuantised(t.fixedPoint("fixed<11,5,AP_RND,AP_SAT>")),
    });
  const hidden = (name: string): t.Layer =>
    t.sequence(dense(name, width), t.activation("relu"), ifQuantised(t.uniform(bits + 2, { signed: false })));
  const outputs = net.chain(
    net.input("features", [featureCount]),
    ifQuantised(t.fixedPoint(featureFormat)),
    hidden("first"),
    hidden("second"),
    dense("last", classes + 1),
    ifQuantised(t.fixedPoint(outputFormat)),
  );
  net.output("outputs", outputs);
  net.minimize(t.crossEntropy(net, net.slice(outputs, -1, 0, classes), net.label("class", classes)));
  const ratio = net.reshape(net.slice(outputs, -1, classes, classes + 1), []);
  net.minimize(t.huberLoss(net, ratio, net.target("ratio"), 0.25), {
    name: "ratio",
    weights: net.target("weight"),
  });
  return net;
}

async function trainOnce(
  lesson: Lesson,
  settings: Settings,
  start?: t.Weights,
): Promise<Readonly<{ model: Model; weights: t.Weights }>> {
  const { steps, engine, onProgress } = settings;
  const kind = start ? "quantised" : "float";
  const optimizer = t.adam({ learningRate: t.cosineSchedule(learningRates[kind]) });
  const trainer = new t.Trainer(buildNetwork(settings, start !== undefined), {
    optimizer,
    engine,
    threads: 1,
  });
  const events = lesson.class.length;
  const length = Math.ceil(events / batchSize);
  const epochs = Math.ceil(steps / length);
  try {
    if (start) trainer.load(start);
    await trainer.fit(t.inBatches({ events, values: lesson }, batchSize), {
      epochs,
      onEpoch: ({ epoch }) =>
        onProgress?.({ task: `Training the ${kind} firmware model`, share: epoch / epochs }),
    });
    return { model: trainer.model(), weights: trainer.weights() };
  } finally {
    trainer.close();
  }
}

export async function trainElementNetwork(
  lesson: Lesson,
  settings: Settings,
): Promise<Readonly<Record<"float" | "quantised", Model>>> {
  const float = await trainOnce(lesson, settings);
  return { float: float.model, quantised: (await trainOnce(lesson, settings, float.weights)).model };
}
