/** The small layers that the encoder, the backbones and the heads share. */

import {
  type Activation,
  dense,
  dropout,
  type Initial,
  type Layer,
  layer,
  layerNorm,
  type Network,
} from "../../train.ts";
import { channelsOf } from "./tensors.ts";

export const activationNames = ["elu", "relu", "relu6", "leakyrelu", "gelu"] as const;
export type ActivationName = (typeof activationNames)[number];

/** `width` is the size of the hidden layer. */
export type BlockOptions = Readonly<{ width: number; activation: ActivationName; dropout: number }>;

const activations: Record<ActivationName, Activation> = {
  elu: "elu",
  relu: "relu",
  relu6: (net, value) => net.clip(value, 0, 6),
  leakyrelu: (net, value) => net.apply("leakyRelu", value, 0.01),
  gelu: "gelu",
};

/** Builds something whose variables' names start with `name`. */
export function scoped<Result>(net: Network, name: string, build: () => Result): Result {
  return net.inLayer({}, name, name, build);
}

/** Linear, activation, layer norm, dropout, linear. */
export function ffn(name: string, outputs: number, options: BlockOptions, outputInitial?: Initial): Layer {
  const layers = [
    dense(options.width, { name: "hidden", activation: activations[options.activation] }),
    layerNorm({ name: "norm" }),
    dropout(options.dropout),
    dense(outputs, { name: "output", initial: outputInitial }),
  ];
  return layer("ffn", { name }, (net, value) => net.chain(value, ...layers));
}

/** x + act(Linear(act(Linear(LN x)))), which follows attention. */
export function addFeedForward(net: Network, value: number, options: BlockOptions): number {
  const activation = activations[options.activation];
  const change = scoped(net, "feed", () =>
    net.chain(
      value,
      layerNorm({ name: "norm" }),
      dense(options.width, { name: "hidden", activation }),
      dense(channelsOf(net, value), { name: "output", activation }),
      dropout(options.dropout),
    ),
  );
  return net.add(value, change);
}

export function swiGlu(net: Network, value: number, width: number, outputs: number): number {
  return scoped(net, "swiglu", () => {
    const gate = dense(width, { name: "gate", bias: false, activation: "silu" })(net, value);
    const hidden = dense(width, { name: "hidden", bias: false })(net, value);
    return dense(outputs, { name: "output", bias: false })(net, net.multiply(gate, hidden));
  });
}

/** Splits the last axis into heads. */
export function inHeads(net: Network, value: number, heads: number): number {
  return net.reshape(value, [...net.shapeOf(value).slice(0, -1), heads, channelsOf(net, value) / heads]);
}

export function joinHeads(net: Network, value: number): number {
  const shape = net.shapeOf(value);
  return net.reshape(value, [...shape.slice(0, -2), shape[shape.length - 2] * channelsOf(net, value)]);
}

/** Uniform within 1 over the root of the number of inputs. */
export function uniformStart(inputs: number): Initial {
  return (random) => (2 * random.uniform() - 1) / Math.sqrt(inputs);
}
