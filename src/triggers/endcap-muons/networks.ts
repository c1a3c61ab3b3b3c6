/** Trains a momentum network: in floating point with batch norm, then folded, with widths learned down to an area. */

import { loadProgram, type Model, type Program } from "../../index.ts";
import { type EngineOptions, upTo } from "../../toolkit.ts";
import {
  activation,
  adam,
  batchNorm,
  cosineSchedule,
  dense,
  type Examples,
  fixedPoint,
  holdLuts,
  huberLoss,
  inBatches,
  learnedBits,
  learnedDense,
  Network,
  Trainer,
  type Weights,
} from "../../train.ts";
import type { EndcapConfig } from "./config.ts";
import { type Kind, networkUnits } from "./sector.ts";
import { featureBits, trackFields } from "./tracks.ts";

export const huberDelta = 1.345;
/** Losses compare gain * asinh(100 / pT / knee), or the large errors of soft muons would take all the effort. */
export const compression = { knee: 3, gain: 10 };
/** Ranges of the inputs that are differences of phi or bends. */
const turnedInputs = {
  prompt: [
    [0, 12],
    [24, 30],
  ],
  displaced: [
    [0, 6],
    [12, 16],
  ],
};
/** The prompt inputs that come from the GEMs or are bends. */
const optionalInputs = [9, 10, 11, 21, 22, 23, 24, 25, 26, 27, 28, 29, 35];
const blankedEvery = 8;
/** The outputs, in order. An example has a value for each, and a weight under the name with "Weight" added. */
export const heads = ["inverse", "signed", "d0"] as const;
const widths = [30, 25, 20, heads.length];
/** The last layer works in units of this, which is near the spread of its targets. */
const outputSpread = 16;
const epsilon = 1e-4;
const batchSize = 512;
const inputFormat = `fixed<${featureBits},${featureBits}>`;

export type Lesson = Readonly<{
  kind: Kind;
  examples: Examples;
  config: EndcapConfig;
  seed: number;
  options: EngineOptions;
}>;

function addLosses(net: Network, outputs: number, { kind, config }: Lesson): void {
  // The prompt network needs d0 for its veto alone.
  const factors = { inverse: 1, signed: 0.1, d0: kind === "prompt" ? 0.02 : config.training.d0Weight };
  net.output("y", outputs);
  const compressed = (value: number): number =>
    net.affine(net.apply("asinh", net.affine(value, 1 / compression.knee)), compression.gain);
  for (const [at, head] of heads.entries()) {
    const pair = [net.reshape(net.gather(outputs, 0, [at]), []), net.target(head)];
    const [output, target] = head === "d0" ? pair : pair.map(compressed);
    net.minimize(net.affine(huberLoss(net, output, target, huberDelta), factors[head]), {
      weights: net.target(`${head}Weight`),
      name: head,
    });
  }
}

/** The detector is the same in a mirror, which turns phi, bends, the charge and d0, so each example makes two. */
function withMirrorImages({ events, values }: Examples, kind: Kind): Examples {
  const isTurned = upTo(trackFields[kind]).map((input) =>
    turnedInputs[kind].some(([from, to]) => input >= from && input < to),
  );
  const doubled = Object.entries(values).map(([name, column]) => {
    const turns = name === "x" ? isTurned : [name === "signed" || name === "d0"];
    const both = new Float32Array(2 * column.length);
    both.set(column);
    for (let at = 0; at < column.length; at++)
      both[column.length + at] = turns[at % turns.length] ? -column[at] : column[at];
    return [name, both];
  });
  return { events: 2 * events, values: Object.fromEntries(doubled) };
}

async function trainFloat(lesson: Lesson): Promise<Weights> {
  const { kind, examples, config, seed, options } = lesson;
  const net = new Network(kind, { seed });
  const layers = widths.flatMap((width, at) => [
    batchNorm({ name: `norm${at}`, epsilon }),
    ...(at > 0 ? [activation("relu")] : []),
    dense(width, { name: `dense${at}`, bias: at === widths.length - 1 }),
  ]);
  addLosses(net, net.affine(net.chain(net.input("x", [trackFields[kind]]), ...layers), outputSpread), lesson);
  const trainer = new Trainer(net, {
    engine: options.engine,
    optimizer: adam({ learningRate: cosineSchedule(0.01) }),
  });
  try {
    await trainer.fit(inBatches(examples, batchSize), { epochs: config.training.epochs });
    return trainer.weights();
  } finally {
    trainer.close();
  }
}

/** A batch norm as gain and offset. */
function affineOf(weights: Weights, layer: number): Readonly<{ gains: number[]; offsets: number[] }> {
  const [gamma, beta, mean, variance] = ["gamma", "beta", "mean", "variance"].map(
    (name) => weights[`norm${layer}.${name}`],
  );
  const gains = [...gamma].map((value, at) => value / Math.sqrt(variance[at] + epsilon));
  return { gains, offsets: gains.map((gain, at) => beta[at] - gain * mean[at]) };
}

/** Each dense layer takes in the norm after it. The first also takes that of the inputs, less their `shifts`. */
function folded(weights: Weights, shifts: readonly number[]): Weights {
  const entries = widths.flatMap((width, layer) => {
    const own = weights[`dense${layer}.weights`];
    const before = layer === 0 ? affineOf(weights, 0) : undefined;
    const after = layer < widths.length - 1 ? affineOf(weights, layer + 1) : undefined;
    const matrix = own.map((weight, at) => {
      const input = Math.floor(at / width);
      return weight * (before ? before.gains[input] / shifts[input] : 1) * (after?.gains[at % width] ?? 1);
    });
    const bias = upTo(width).map((unit) => {
      const carried =
        before?.offsets.reduce((sum, offset, input) => sum + offset * own[input * width + unit], 0) ?? 0;
      return after ? carried * after.gains[unit] + after.offsets[unit] : weights[`dense${layer}.bias`][unit];
    });
    return [
      [`dense${layer}.weights`, matrix],
      [`dense${layer}.bias`, Float32Array.from(bias)],
    ];
  });
  return Object.fromEntries(entries);
}

/** Blanks the GEMs and all bends in some examples, or the network would call any track without them a fake. */
function blankSome({ events, values: { x } }: Examples): void {
  for (let event = 0; event < events; event += blankedEvery)
    for (const input of optionalInputs) (x as Float32Array)[event * trackFields.prompt + input] = 0;
}

export async function trainNetwork(given: Lesson): Promise<Model> {
  const lesson = { ...given, examples: withMirrorImages(given.examples, given.kind) };
  const { kind, examples, config, seed, options } = lesson;
  if (kind === "prompt") blankSome(examples);
  const float = await trainFloat(lesson);
  const shifts = [...float["norm0.variance"]].map(
    (variance) => 2 ** -Math.round(Math.log2(Math.max(1, variance)) / 2),
  );
  const net = new Network(kind, { seed });
  const port = net.chain(net.input("x", [trackFields[kind]]), fixedPoint(inputFormat));
  const layers = widths.flatMap((width, at) => [
    learnedBits({ fractionBits: at === 0 ? 8 : 6 }),
    learnedDense(width, {
      name: `dense${at}`,
      fractionBits: 7,
      activation: at < widths.length - 1 ? "relu" : "linear",
    }),
  ]);
  const outputs = net.affine(net.chain(net.multiply(port, net.constant(shifts)), ...layers), outputSpread);
  addLosses(net, outputs, lesson);
  holdLuts(net, config.training.luts, 0.1);
  const trainer = new Trainer(net, {
    engine: options.engine,
    optimizer: adam({ learningRate: cosineSchedule(0.002) }),
  });
  try {
    trainer.load(folded(float, shifts));
    await trainer.fit(inBatches(examples, batchSize), { epochs: Math.ceil(config.training.epochs / 2) });
    await trainer.measureRanges(inBatches(examples, batchSize));
    return trainer.model();
  } finally {
    trainer.close();
  }
}

/** From a Model or its file, with the ports that a sector expects. */
export function networkProgram(source: Model | string): Promise<Program> {
  return loadProgram(source, { inputFormats: [inputFormat], outputFormats: [networkUnits.format] });
}
