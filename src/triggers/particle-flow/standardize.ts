/** Gives each feature of each type of element a mean of 0 and a spread of 1. */

import type { Network, Weights } from "../../train.ts";
import { scoped } from "./blocks.ts";
import { energyColumns } from "./columns.ts";
import { elementColumns, type FlowEvent, type Layout } from "./types.ts";

const energyScaleGeV = 0.01;
/** In standard deviations. A failed track fit can be thousands away. */
const farthest = 12;
const scope = "standardize";

/** 1 where a type's column is an energy or a momentum, which goes through a logarithm first. */
function energyMask({ width, types }: Layout): Uint8Array {
  const mask = new Uint8Array(types.length * width);
  for (const [at, type] of types.entries())
    for (const column of energyColumns(width, type)) mask[at * width + column] = 1;
  return mask;
}

/** The means and scales are states of the network, so they are saved and exported with it. */
export function standardize(net: Network, raw: number, type: number, layout: Layout): number {
  const shape = [layout.types.length, layout.width];
  return scoped(net, scope, () => {
    const own = (table: number): number => net.matMul(type, table);
    const logarithm = net.apply("log", net.affine(net.clip(raw, 0, Infinity), 1 / energyScaleGeV, 1));
    const value = net.where(own(net.constant(energyMask(layout), shape)), logarithm, raw);
    const centred = net.subtract(value, own(net.state("mean", shape, 0)));
    return net.clip(net.multiply(centred, own(net.state("scale", shape, 1))), -farthest, farthest);
  });
}

/** The values of the states of `standardize` for these events. */
export function measureFeatures(events: readonly FlowEvent[], layout: Layout): Weights {
  const { width, types } = layout;
  const mask = energyMask(layout);
  const counts = new Float64Array(types.length);
  const [means, squares] = [new Float64Array(mask.length), new Float64Array(mask.length)];
  for (const { elements, count } of events)
    for (let start = 0; start < count * width; start += width) {
      const type = types.indexOf(elements[start + elementColumns.type]);
      counts[type]++;
      for (let column = 0, at = type * width; column < width; column++, at++) {
        const raw = elements[start + column];
        const value = mask[at] ? Math.log1p(Math.max(raw, 0) / energyScaleGeV) : raw;
        const step = value - means[at];
        means[at] += step / counts[type];
        squares[at] += step * (value - means[at]);
      }
    }
  const scales = squares.map((square, at) => Math.sqrt(counts[Math.floor(at / width)] / square));
  return {
    // A constant keeps its value, so that the encoder still sees the type.
    [`${scope}.mean`]: Float32Array.from(means, (mean, at) => (scales[at] < 1e9 ? mean : 0)),
    [`${scope}.scale`]: Float32Array.from(scales, (scale, at) =>
      scale < 1e9 ? scale : 1 / Math.max(1, Math.abs(means[at]) / 3),
    ),
  };
}
