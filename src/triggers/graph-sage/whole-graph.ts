/** The integer network on a graph of any size. The emulator does everything but add up each node's neighbours. */

import type { EngineOptions } from "../../toolkit.ts";
import { emulateOnce } from "../emulate-once.ts";
import { inputProgram, nodeProgram } from "./firmware.ts";
import type { Adjacency } from "./graph.ts";
import type { IntegerNetwork } from "./network.ts";

type Values = Float32Array | Float64Array;

/** `scores` are codes. `saturation` is the share of the inputs, hidden values and scores that met the end of their range. */
export type GraphResult = Readonly<{
  scores: Values;
  saturation: Readonly<Record<"inputs" | "hidden" | "scores", number>>;
}>;

function neighbourSums(adjacency: Adjacency, codes: Values): Float64Array {
  const width = codes.length / adjacency.length;
  const sums = new Float64Array(codes.length);
  for (const [node, neighbours] of adjacency.entries())
    for (const other of neighbours)
      for (let channel = 0; channel < width; channel++)
        sums[node * width + channel] += codes[other * width + channel];
  return sums;
}

export async function runOnGraph(
  network: IntegerNetwork,
  adjacency: Adjacency,
  features: Float32Array,
  options: EngineOptions,
): Promise<GraphResult> {
  const events = adjacency.length;
  const degrees = Int32Array.from(adjacency, (neighbours) => neighbours.length);
  const mostDegree = degrees.reduce((most, degree) => Math.max(most, degree), 1);
  const port = await emulateOnce(inputProgram(network), { events, tensors: [features] }, options);
  let codes = port.tensors[0];
  const shares = [port.overflows[0] / features.length];
  for (const index of network.layers.keys()) {
    const batch = { events, tensors: [codes, neighbourSums(adjacency, codes), degrees] };
    const { tensors } = await emulateOnce(nodeProgram(network, index, mostDegree), batch, options);
    codes = tensors[0];
    shares.push(Array.from(tensors[1]).reduce((sum, count) => sum + count) / codes.length);
  }
  return { scores: codes, saturation: { inputs: shares[0], hidden: shares[1], scores: shares[2] } };
}
