/** All that is learned of a float model before any format is tried. */

import type { Engine, FloatArray } from "../../execute/types.ts";
import type { Model } from "../../model/types.ts";
import type { Batch } from "../../tensor/batch.ts";
import { InputError } from "../../tensor/errors.ts";
import { sizeOf } from "../../tensor/shape.ts";
import { isRearrangement } from "../constants.ts";
import { planInputs } from "../ports.ts";
import { settingGrids } from "../settings.ts";
import { type Spread, spreadsOf } from "./accuracy.ts";
import { type Channels, findChannels } from "./channels.ts";
import {
  type Beyond,
  eventRange,
  type Halves,
  type KnownGrids,
  shuffledEvents,
  splitEvents,
  startFloatRunner,
} from "./events.ts";
import { type Folded, foldFactors } from "./fold.ts";
import { findGains, type Gains, sampledNodes } from "./gains.ts";
import { Graph, largestMagnitude } from "./graph.ts";
import { measureRanges, type Range } from "./ranges.ts";
import { findSites, type Sites } from "./sites.ts";
import type { CalibrationOptions } from "./types.ts";

export type Survey = Readonly<{
  engine: Engine;
  folded: Folded;
  /** Of the folded model, as are all node numbers here. */
  graph: Graph;
  sites: Sites;
  known: KnownGrids;
  channels: Channels;
  ranges: readonly Range[];
  halves: Halves;
  /** The float outputs. */
  wanted: Readonly<Record<keyof Halves, readonly FloatArray[]>>;
  spreads: readonly (readonly Spread[])[];
}>;

const sampleValues = 2 ** 19;

/** A value counts as often as if it were this share of its channel's peak, which is what the tail's error limit allows. */
const peakShare = 1 / 5;

export function isProbability({ nodes }: Model, output: number): boolean {
  let node = nodes[output];
  while (isRearrangement(node)) node = nodes[node.operands[0]];
  return (
    node.op === "softmax" || (node.op === "function" && (node.name === "sigmoid" || node.name === "tanh"))
  );
}

function outputSpreads(model: Model, wanted: Survey["wanted"]): Spread[][] {
  return model.outputs.map(({ name, node, shape }, port) => {
    const values = new Float64Array(wanted.fitted[port].length + wanted.checked[port].length);
    values.set(wanted.fitted[port]);
    values.set(wanted.checked[port], wanted.fitted[port].length);
    if (values.every(Number.isFinite)) return spreadsOf(values, sizeOf(shape), isProbability(model, node));
    const remedy = "Cut the events that cause it, or guard the step in the model.";
    throw new InputError(`output "${name}"`, "it is NaN or infinite on some calibration events", remedy);
  });
}

function checkVariety({ outputs }: Model, spreads: Survey["spreads"]): void {
  const still = outputs.find((_, port) => spreads[port].every(({ whole }) => whole === 0));
  if (!still) return;
  const reason = `output "${still.name}" is the same for every event, so no error can be judged`;
  throw new InputError("--calibrate", reason, "Give events that differ, with signal among them.");
}

export async function surveyModel(
  source: Model,
  batch: Batch,
  options: CalibrationOptions,
  engine: Engine,
  beyond?: Beyond,
): Promise<Survey> {
  const folded = foldFactors(new Graph(source));
  const graph = new Graph(folded.model);
  const { inputs, outputs } = graph.model;
  const plans = planInputs(graph.model, graph.constants, options.inputFormats ?? []);
  const known = plans.map(({ grids, fates }) =>
    grids.map((grid, element) => (grid === fates[element]?.grid ? undefined : grid)),
  );
  const pins = settingGrids(options.outputFormats ?? [], outputs, "output");
  const sites = findSites(graph, {
    openInputs: inputs
      .filter((_, port) =>
        plans[port].grids.some((grid, element) => !grid && plans[port].fates[element].obstacle),
      )
      .map(({ node }) => node),
    pinnedOutputs: outputs.filter((_, port) => pins[port].some(Boolean)).map(({ node }) => node),
    isEightBit: (options.scheme ?? "fixed") !== "fixed",
  });

  const halves = splitEvents(source, batch, known);
  const runner = await startFloatRunner(source, engine);
  const wanted = { fitted: runner.run(halves.fitted).tensors, checked: runner.run(halves.checked).tensors };
  const spreads = outputSpreads(source, wanted);
  if (sites.values.length + sites.weights.length > 0) checkVariety(source, spreads);
  const channels = findChannels(graph);
  const watched = [
    ...sites.values,
    ...sites.exponentials,
    ...sites.weights.flatMap((node) => graph.variablesOf(node)),
  ];
  if (options.scheme === "narrow") watched.push(...sites.weights.map((node) => graph.biasOf(node) ?? node));
  const evidence = {
    ...halves,
    extremes: beyond && shuffledEvents(source, beyond.extremes, known),
    seenEvents: beyond?.events ?? batch.events,
  };
  const ranges = await measureRanges(graph, channels, watched, evidence, engine);
  return { engine, folded, graph, sites, known, channels, ranges, halves, wanted, spreads };
}

/** Room for unseen events grows an argument severalfold, which no table of its exponential could hold. */
export function exponentCeilings(
  { sites, channels, ranges }: Survey,
  spareBits: number,
): Map<number, number> {
  const ceilingOf = (node: number): number => {
    const tops = Array.from(
      channels.ofNode[node],
      (channel) => ranges[channel].peak * ranges[channel].headroom,
    );
    return Math.ceil(Math.log(largestMagnitude(tops) * 2 ** spareBits));
  };
  return new Map(sites.exponentials.map((node) => [node, ceilingOf(node)]));
}

/** Gains are in units of each output's variance, averaged over all output elements. */
export async function surveyGains({
  graph,
  halves,
  engine,
  spreads,
  channels,
  ranges,
}: Survey): Promise<Gains> {
  const nodes = sampledNodes(graph);
  const size = nodes.reduce((total, node) => total + sizeOf(graph.nodes[node].shape), 1);
  const events = eventRange(halves.fitted, 0, Math.min(256, Math.max(32, Math.floor(sampleValues / size))));
  const tensors =
    nodes.length > 0 ? (await startFloatRunner(graph.model, engine, nodes)).run(events).tensors : [];
  const sample = { events: events.events, values: new Map(nodes.map((node, at) => [node, tensors[at]])) };
  const count = spreads.flat().length;
  const outputGains = spreads.map((elements) =>
    elements.map(({ core }) => (core > 0 ? 1 / (count * core * core) : 0)),
  );
  const leastPower = (node: number, element: number): number =>
    (peakShare * (ranges[channels.ofNode[node][element]]?.peak ?? 0)) ** 2;
  return findGains(graph, sample, outputGains, leastPower);
}
