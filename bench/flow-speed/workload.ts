/** Untrained models of the published benchmark's size, and events of any size. Weights do not affect the time. */

import { Random } from "../../src/tensor/random.ts";
import { configSchema } from "../../src/triggers/particle-flow/config.ts";
import { createModel, type FlowModel } from "../../src/triggers/particle-flow/model.ts";
import type { FlowEvent } from "../../src/triggers/particle-flow/types.ts";

export type Backbone = "attention" | "gnnlsh" | "hept" | "heptv2" | "litept";

/** MLPF's tracks and clusters. */
const layout = { width: 17, types: [1, 2] };

/** The whole model: encoder, 3 layers of 128 channels, task queries and element-wise heads. */
export function modelOf(backbone: Backbone, engine: "native" | "wasm"): FlowModel {
  const config = configSchema.parse({
    conv_type: backbone,
    standardize_inputs: false,
    backbone: { num_convs: 3 },
    attention: { num_heads: 8, head_dim: 16 },
  });
  return createModel(config, layout, { engine, threads: 1 });
}

export function eventOf(count: number): FlowEvent {
  const random = new Random(count);
  const elements = Float32Array.from({ length: count * layout.width }, () => random.normal());
  for (let element = 0; element < count; element++) {
    const [pt, eta, phi] = [Math.exp(random.normal()), random.normal(), 2 * Math.PI * random.uniform()];
    const type = element < count / 2 ? 1 : 2;
    elements.set([type, pt, eta, Math.sin(phi), Math.cos(phi), pt * Math.cosh(eta)], element * layout.width);
  }
  return { id: 0, count, elements, width: layout.width };
}

/** The CPU time of one call. */
export async function cpuMilliseconds(work: () => Promise<unknown>): Promise<number> {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}

export async function bestMilliseconds(runs: number, work: () => Promise<unknown>): Promise<number> {
  let best = Infinity;
  for (let run = 0; run < runs; run++) best = Math.min(best, await cpuMilliseconds(work));
  return best;
}

/** Takes the features of one event, and gives the network's outputs: what an ONNX session does. */
export function predictor(model: FlowModel, size: number): () => Promise<Record<string, Float64Array>> {
  const examples = model.examples([eventOf(size)], false);
  return () => model.trainer.predict(examples);
}
