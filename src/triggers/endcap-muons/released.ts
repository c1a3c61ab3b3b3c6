/** Reads a network in the JSON form in which those of the EMTF++ authors are kept: a list of layers. */

import { z } from "zod";
import { type Model, ModelBuilder } from "../../index.ts";
import { within } from "../../toolkit.ts";
import { readChecked } from "../json-files.ts";

const numbers = z.number().array().min(1);
const layer = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("batchnorm"),
    epsilon: z.number().min(0),
    gamma: numbers,
    beta: numbers,
    mean: numbers,
    variance: numbers,
  }),
  z.object({ type: z.literal("dense"), weights: numbers.array().min(1), bias: numbers.nullish() }),
  z.object({ type: z.literal("tanh") }),
]);
type Layer = z.infer<typeof layer>;

function applyLayer(builder: ModelBuilder, value: number, each: Layer): number {
  if (each.type === "tanh") return builder.apply("tanh", value);
  if (each.type === "dense") {
    const weights = builder.constant(each.weights.flat(), [each.weights.length, each.weights[0].length]);
    return builder.dense(value, weights, each.bias ? builder.constant(each.bias) : undefined);
  }
  const [gamma, beta, mean, variance] = [each.gamma, each.beta, each.mean, each.variance].map((list) =>
    builder.constant(list),
  );
  return builder.batchNorm(value, { gamma, beta, mean, variance, epsilon: each.epsilon });
}

/** A float Model from `x` to `y`, for `predict`, or for `compile` with calibration events. */
export function importReleasedNetwork(path: string): Model {
  const layers = readChecked(layer.array().min(1), path, "Give a list of batchnorm, dense and tanh layers.");
  const [inputs = 1] = layers.flatMap((each) =>
    each.type === "tanh" ? [] : (each.type === "dense" ? each.weights : each.mean).length,
  );
  return within(path, () => {
    const builder = new ModelBuilder("released");
    let value = builder.input("x", [inputs]);
    for (const [at, each] of layers.entries()) {
      builder.origin = `${each.type}_${at}`;
      value = applyLayer(builder, value, each);
    }
    builder.output("y", value);
    return builder.build();
  });
}
