import { describeShape } from "../../tensor/shape.ts";
import { type AttendOptions, attend } from "../attention/attend.ts";
import { hiddenScore } from "../attention/types.ts";
import type { Layer, Network } from "../network.ts";
import { dense, dropout } from "./core.ts";
import { lastLength, layer, type Named, requireCount, type WeightOptions } from "./layer.ts";

export type AttentionOptions = Named &
  Pick<WeightOptions, "bias" | "quantizeWeights" | "quantizeBias"> &
  Readonly<{
    /** Features in each head. By default, the input's are shared among the heads. */
    headSize?: number;
    /** A tensor [keys, features] to attend to, in place of the input itself. */
    context?: number;
    /** A tensor [keys] or [queries, keys]: 1 where a key may be seen, and 0 where not. */
    mask?: number;
    dropout?: number;
  }>;

export type RowAttentionOptions = Omit<AttentionOptions, "context" | "mask" | "dropout"> &
  Pick<AttendOptions, "blocks" | "groups"> &
  Readonly<{
    /** A tensor [features] on any rows of the same events to attend to, in place of the input itself. */
    context?: number | undefined;
    /** What the values are made from, if not from the context. */
    values?: number | undefined;
  }>;

type Project = (net: Network, name: string, value: number, units: number) => number;

/** Dense layers that keep their weights each time that the attention is applied. */
function projector({ bias, quantizeWeights, quantizeBias }: WeightOptions): Project {
  const projections = new Map<string, Layer>();
  return (net, name, value, units) => {
    const key = `${name} ${units}`;
    const projection = projections.get(key) ?? dense(units, { name, bias, quantizeWeights, quantizeBias });
    projections.set(key, projection);
    return projection(net, value);
  };
}

function requireSizes(
  net: Network,
  heads: number,
  headSize: number,
  inputs: readonly number[],
  axes: readonly string[],
): void {
  for (const shape of inputs.map((tensor) => net.shapeOf(tensor)))
    if (shape.length !== axes.length)
      net.refuse(`its input has shape ${describeShape(shape)}`, `Reshape it to [${axes.join(", ")}].`);
  requireCount(net, "number of heads", heads);
  requireCount(net, "number of features for a head", headSize);
}

/** Softmax over the last axis among the places where `mask` is 1. */
function maskedSoftmax(net: Network, scores: number, mask: number | undefined): number {
  return net.softmax(mask === undefined ? scores : net.where(mask, scores, net.scalar(hiddenScore)), -1);
}

/** Multi-head attention over [tokens, features]. A query that may see no key gets only the output's bias. */
export function attention(heads: number, options: AttentionOptions = {}): Layer {
  const { mask } = options;
  const project = projector(options);
  return layer("attention", options, (net, value) => {
    const { context = value, headSize = lastLength(net, value) / heads } = options;
    requireSizes(net, heads, headSize, [value, context], ["tokens", "features"]);
    const inHeads = (name: string, source: number, factor = 1): number => {
      const projected = net.affine(project(net, name, source, heads * headSize), factor);
      return net.moveAxis(net.reshape(projected, [net.shapeOf(source)[0], heads, headSize]), 1, 0);
    };
    const scores = net.matMul(
      inHeads("query", value, headSize ** -0.5),
      net.moveAxis(inHeads("key", context), 1, 2),
    );
    const weights = dropout(options.dropout ?? 0)(net, maskedSoftmax(net, scores, mask));
    const mixed = net.moveAxis(net.matMul(weights, inHeads("value", context)), 0, 1);
    const joined = net.reshape(mixed, [net.shapeOf(value)[0], heads * headSize]);
    const seen = mask === undefined ? joined : net.multiply(joined, net.reduce("maximum", mask, [-1]));
    return project(net, "output", seen, lastLength(net, value));
  });
}

/** Multi-head attention among the rows of each event, which are [features]. Several tables of blocks are averaged. */
export function rowAttention(heads: number, options: RowAttentionOptions = {}): Layer {
  const { blocks, groups } = options;
  const project = projector(options);
  return layer("attention", options, (net, value) => {
    const { context = value, values = context, headSize = lastLength(net, value) / heads } = options;
    requireSizes(net, heads, headSize, [value, context, values], ["features"]);
    const inHeads = (name: string, source: number): number =>
      net.reshape(project(net, name, source, heads * headSize), [heads, headSize]);
    const { output } = attend(
      net,
      inHeads("query", value),
      inHeads("key", context),
      inHeads("value", values),
      { blocks, groups },
    );
    const mixed = blocks && net.shapeOf(output)[0] > 1 ? net.reduce("mean", output, [0]) : output;
    return project(net, "output", net.reshape(mixed, [heads * headSize]), lastLength(net, value));
  });
}
