/** The first part of the firmware: stubs to a graph, and scores for its edges. */

import { z } from "zod";
import type { ProgramBuilder, Signal } from "../../index.ts";
import { upTo } from "../../toolkit.ts";
import { applyTypedLayer, integerLayerSchema } from "./integer-layer.ts";
import { bendCount, bendLayers, edges, layerOf, layers, limits, nodeCount, slots } from "./layers.ts";

export const windowsSchema = z.strictObject({
  phi: z
    .int()
    .min(1)
    .max(2047)
    .default(255)
    .describe("The most that an edge spans, in 2 pi / 5400. Wider keeps softer muons and more false edges."),
  eta: z
    .int()
    .min(1)
    .max(127)
    .default(31)
    .describe("The same in steps of 0.010875. A stub with no eta passes."),
});
export type Windows = z.output<typeof windowsSchema>;

export const edgeNetworkSchema = z.strictObject({
  hidden: integerLayerSchema,
  direct: integerLayerSchema,
  message: integerLayerSchema,
  node: integerLayerSchema,
  score: integerLayerSchema,
});
export type EdgeNetwork = z.output<typeof edgeNetworkSchema>;

/** One value for each node. Only the first nodes have a bend. */
export type Stubs = Readonly<Record<"isPresent" | "phi" | "bend" | "eta", Signal>>;
export type Graph = Readonly<{ isEdge: Signal; attributes: Signal }>;

/** An attribute is its code over 2 to this power, which brings it to about 1. */
export const attributeFraction = 4;
export const attributeCount = 5;
/** The messages that reach a node add up to at most this code. */
export const mostGathered = 127;

const [sources, destinations] = [edges.map(({ from }) => from), edges.map(({ to }) => to)];
const nodes = upTo(nodeCount);

export function stubInputs(builder: ProgramBuilder): Stubs {
  const port = (name: string, rows: number, [min, max]: readonly [number, number]): Signal =>
    builder.input(name, { shape: [rows, slots], min, max }).reshape([-1]);
  return {
    isPresent: port("present", layers.length, [0, 1]),
    phi: port("phi", layers.length, limits.phi),
    bend: port("bend", bendLayers, limits.bend),
    eta: port("eta", layers.length, limits.eta),
  };
}

/** The attributes are delta phi, the logarithm of its size, the bend at each end and the size of delta eta. */
export function buildGraph(
  builder: ProgramBuilder,
  { isPresent, phi, bend, eta }: Stubs,
  windows: Windows,
): Graph {
  const across = (values: Signal): Signal => values.gather(destinations).subtract(values.gather(sources));
  const atBothEnds = (flags: Signal): Signal => flags.gather(sources).and(flags.gather(destinations));
  const deltaPhi = across(phi);
  const etaGap = atBothEnds(eta.notEqual(0)).select(across(eta).absolute(), 0);
  const isNear = deltaPhi.lessOrEqual(windows.phi).and(deltaPhi.greaterOrEqual(-windows.phi));
  const nearPhi = deltaPhi.clamp(-128, 127);
  const bends = builder.concat(
    [
      bend.shiftRight(3),
      builder.constant(new Array<number>(nodeCount - bendCount).fill(0), [nodeCount - bendCount]),
    ],
    0,
  );
  const attributes = [
    nearPhi.shiftRight(1),
    nearPhi.lookup((delta) => 4 * Math.round(2 * Math.log2(1 + Math.abs(delta) / 2))),
    bends.gather(sources),
    bends.gather(destinations),
    etaGap.minimum(31),
  ];
  return {
    isEdge: atBothEnds(isPresent).and(isNear).and(etaGap.lessOrEqual(windows.eta)),
    attributes: builder.stack(attributes, 1),
  };
}

/** For each node, the sum or the largest of what its edges carry. An edge may carry one thing to each end. */
export function collect(
  builder: ProgramBuilder,
  kind: "add" | "maximum",
  toSource: Signal,
  toDestination = toSource,
): Signal {
  const both = builder.concat([toSource, toDestination], 0);
  const ends = [...sources, ...destinations];
  return builder.stack(
    nodes.map((node) => both.gather([...ends.keys()].filter((end) => ends[end] === node)).reduce(kind, 0)),
    0,
  );
}

/** The nodes that an edge joins to one of `members`, and those themselves. */
export function withNeighbours(builder: ProgramBuilder, members: Signal, isEdge: Signal): Signal {
  return members.or(
    collect(
      builder,
      "maximum",
      isEdge.and(members.gather(destinations)),
      isEdge.and(members.gather(sources)),
    ),
  );
}

/** One round of message passing. A score is a logit, and means nothing where there is no edge. */
export function scoreEdges(
  builder: ProgramBuilder,
  { isEdge, attributes }: Graph,
  network: EdgeNetwork,
): Signal {
  const pairs = edges.map(({ pair }) => pair);
  const hidden = applyTypedLayer(attributes, network.hidden, pairs);
  const messages = isEdge.reshape([-1, 1]).select(applyTypedLayer(hidden, network.message, pairs), 0);
  const states = applyTypedLayer(
    collect(builder, "add", messages).minimum(mostGathered),
    network.node,
    nodes.map(layerOf),
  );
  const context = [
    applyTypedLayer(hidden, network.direct, pairs),
    states.gather(sources),
    states.gather(destinations),
  ];
  return applyTypedLayer(builder.concat(context, 1), network.score, pairs).reshape([-1]);
}
