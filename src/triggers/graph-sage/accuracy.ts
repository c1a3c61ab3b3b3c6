/** Scores a network, once it is final, on the whole graph and on the test nodes' subgraphs. */

import { type EngineOptions, type Proportion, proportionOfCounts } from "../../toolkit.ts";
import { emulateOnce } from "../emulate-once.ts";
import type { Config } from "./config.ts";
import { sageProgram } from "./firmware.ts";
import {
  adjacencyOf,
  centreClasses,
  classOf,
  type LabelledGraph,
  type Subgraphs,
  subgraphsOf,
} from "./graph.ts";
import type { IntegerNetwork } from "./network.ts";
import { type FloatLayers, floatScores } from "./variants.ts";
import { type GraphResult, runOnGraph } from "./whole-graph.ts";

type Scores = Float32Array | Float64Array;
type ByRule<Value> = Readonly<Record<Config["subgraph"], Value>>;

/** `subgraphs` are those around the test nodes, cut by each rule. */
export type Bench = Readonly<{ graph: LabelledGraph; projected: Float32Array; subgraphs: ByRule<Subgraphs> }>;

/** A subgraph that lacks its centre counts as wrong. */
export type Accuracy = Readonly<{ validation: Proportion; test: Proportion; subgraphs: ByRule<Proportion> }>;

export function benchOf(graph: LabelledGraph, projected: Float32Array): Bench {
  const cut = (rule: Config["subgraph"]): Subgraphs => subgraphsOf(graph, projected, graph.splits.test, rule);
  return { graph, projected, subgraphs: { nearest: cut("nearest"), "lowest-ids": cut("lowest-ids") } };
}

async function accuracyOf(
  { graph, subgraphs }: Bench,
  scores: Scores,
  scoreSubgraphs: (cut: Subgraphs) => Promise<Scores>,
): Promise<Accuracy> {
  const { labels, classes, splits } = graph;
  const shareRight = (nodes: readonly number[], guesses: readonly number[]): Proportion => {
    const right = nodes.filter((node, at) => guesses[at] === labels[node]);
    return proportionOfCounts(right.length, nodes.length);
  };
  const onGraph = (nodes: readonly number[]): Proportion =>
    shareRight(
      nodes,
      nodes.map((node) => classOf(scores, node, classes)),
    );
  const onSubgraphs = async (cut: Subgraphs): Promise<Proportion> =>
    shareRight(splits.test, centreClasses(cut, await scoreSubgraphs(cut), classes));
  return {
    validation: onGraph(splits.validation),
    test: onGraph(splits.test),
    subgraphs: {
      nearest: await onSubgraphs(subgraphs.nearest),
      "lowest-ids": await onSubgraphs(subgraphs["lowest-ids"]),
    },
  };
}

export function floatAccuracy(bench: Bench, float: FloatLayers, scores: Scores): Promise<Accuracy> {
  return accuracyOf(bench, scores, (cut) => floatScores(float, adjacencyOf(cut), cut.features));
}

/** Subgraphs go through the firmware's own Program. */
export async function integerAccuracy(
  bench: Bench,
  network: IntegerNetwork,
  options: EngineOptions,
): Promise<Accuracy> {
  const { scores } = await runOnGraph(network, bench.graph.neighbours, bench.projected, options);
  const program = sageProgram(network);
  return accuracyOf(bench, scores, async ({ features, masks, centres }) => {
    const { tensors } = await emulateOnce(
      program,
      { events: centres.length, tensors: [features, masks] },
      options,
    );
    return tensors[0];
  });
}

/** Over all 8 slots. Ranges were measured on the whole graph, and a mean of fewer neighbours can pass them. */
export async function saturationOn(
  cut: Subgraphs,
  network: IntegerNetwork,
  options: EngineOptions,
): Promise<GraphResult["saturation"]> {
  return (await runOnGraph(network, adjacencyOf(cut), cut.features, options)).saturation;
}
