/** Measures each channel on the events, and gives it a range with room for events that were not seen. */

import type { Engine, Runner } from "../../execute/types.ts";
import { InputError } from "../../tensor/errors.ts";
import type { Channels } from "./channels.ts";
import { type Events, eventRange, eventsToSeeTail, type Halves, startFloatRunner } from "./events.ts";
import type { Graph } from "./graph.ts";
import { medianOf } from "./largest.ts";
import { mostHeadroom, Tally } from "./tally.ts";

export type Range = Readonly<{
  /** The least and greatest value seen. */
  min: number;
  max: number;
  /** The largest magnitude seen, or a greater one that the channel's neighbours suggest. */
  peak: number;
  /** How many times `peak` the tail of the distribution calls for. */
  headroom: number;
  /** Whether the fitted events alone would have given too little. */
  isWidened: boolean;
  /** For inputs: the step that all values lie on (0 if they show none), and whether they stop short of zero's other side. */
  grid: number;
  isUnsigned: boolean;
}>;

/** `seenEvents` counts all that the halves and the extremes were taken from. */
type Evidence = Halves & Readonly<{ extremes?: Events; seenEvents: number }>;

/** A node at which channels start, with the elements of each. */
type Source = Readonly<{
  node: number;
  size: number;
  isInput: boolean;
  members: ReadonlyMap<number, number[]>;
}>;

/** With fewer values that are not zero, a channel's own range means little. */
const fewestValues = 12;
/** A peak this many times the rest of its tail belongs to another, rarer kind of event. */
const outlierRatio = 3;
/** An exponential can make a probed value so large that ordinary ones would be left no bits. */
const mostGrowth = 2 ** 12;
const chunkValues = 2 ** 18;
const mostProbes = 512;

function sourceAt({ nodes }: Graph, { ofNode, sources }: Channels, node: number): Source {
  const members = new Map<number, number[]>();
  ofNode[node].forEach((channel, element) => {
    if (sources[channel] === node && !members.get(channel)?.push(element)) members.set(channel, [element]);
  });
  return { node, size: ofNode[node].length, isInput: nodes[node].op === "input", members };
}

function emptyTallies(sources: readonly Source[]): Tally[] {
  const tallies: Tally[] = [];
  for (const { members } of sources)
    for (const [channel, elements] of members) tallies[channel] = new Tally(elements);
  return tallies;
}

function tallyEvents(
  runner: Runner,
  sources: readonly Source[],
  events: Events,
  tallies: readonly Tally[],
): void {
  const chunk = Math.ceil(chunkValues / sources.reduce((total, { size }) => total + size, 0));
  for (let first = 0; first < events.events; first += chunk) {
    const { tensors } = runner.run(eventRange(events, first, first + chunk));
    sources.forEach(({ size, isInput, members }, at) => {
      for (const channel of members.keys()) {
        tallies[channel].add(tensors[at], size);
        if (isInput) tallies[channel].addInputDetails(tensors[at], size);
      }
    });
  }
}

/** How far the peak lies beyond the rest of the tail. It is 1 for a feature with an edge, such as an angle. */
function stretchOf({ tail, isCapped }: Tally): number {
  return tail.length < fewestValues || isCapped ? 1 : tail[0] / tail[tail.length - 1];
}

/**
 * A sample a tenth of the size that shows a trigger's tail may lack a whole kind of event. So it gets ten times the
 * room, which holds a tail that falls as slowly as 1/x.
 */
function roomForUnseen(headroom: number, seenEvents: number): number {
  if (seenEvents >= eventsToSeeTail) return headroom;
  return Math.min((headroom * eventsToSeeTail) / seenEvents, mostHeadroom);
}

/** What a few events did to one feature, they may do to any other that has a tail. */
function rangesIn(
  { isInput }: Source,
  tallies: readonly Tally[],
  fittedLimits: readonly number[],
  seenEvents: number,
): Range[] {
  const usualPeak = medianOf(tallies.map(({ peak }) => peak).filter((peak) => peak > 0)) ?? 1;
  const widest = Math.min(
    tallies.map(stretchOf).reduce((a, b) => Math.max(a, b)),
    mostHeadroom,
  );
  return tallies.map((tally, at) => {
    const { min, max, tail } = tally;
    const hasTail = isInput && stretchOf(tally) > 1.1;
    const headroom = hasTail ? roomForUnseen(tally.headroom, seenEvents) : tally.headroom;
    const borrows = hasTail && widest > outlierRatio;
    const suggested = tail.length < fewestValues ? usualPeak : borrows ? widest * tail[tail.length - 1] : 0;
    const isWidened = tally.peak > fittedLimits[at];
    return {
      min,
      max,
      peak: Math.max(tally.peak, suggested),
      // What surprised once may do so again.
      headroom: isWidened || borrows ? Math.max(headroom, 3) : headroom,
      isWidened,
      grid: isInput && min < max ? tally.grid : 0,
      isUnsigned: isInput && tally.staysPositive,
    };
  });
}

/** Real events, in each of which one feature is moved to an end of its range. */
function probeEvents(
  graph: Graph,
  sources: readonly Source[],
  ranges: readonly Range[],
  { events, tensors }: Events,
): Events {
  const moves = sources.flatMap(({ node, size, members }) => {
    const port = graph.model.inputs.findIndex((input) => input.node === node);
    return [...(port < 0 ? [] : members)].flatMap(([channel, elements]) => {
      const { min, max, peak, headroom } = ranges[channel];
      const growth = (peak * headroom) / (Math.max(max, -min) || Infinity);
      const element = elements[elements.length >> 1];
      return [Math.min(min, 0), Math.max(max, 0)].flatMap((end) =>
        end === 0 ? [] : { port, size, element, value: end * growth, growth },
      );
    });
  });
  const chosen = moves.sort((left, right) => right.growth - left.growth).slice(0, mostProbes);
  const probes = tensors.map((values) => {
    const length = (chosen.length * values.length) / events;
    return Float64Array.from({ length }, (_, at) => values[at % values.length]);
  });
  chosen.forEach(({ port, size, element, value }, event) => {
    probes[port][event * size + element] = value;
  });
  return { events: chosen.length, tensors: probes };
}

/** A layer must not saturate on an event that the inputs were made to hold. */
function withRoomFor(range: Range, probedPeak: number): Range {
  if (!Number.isFinite(probedPeak)) return range;
  const probed = Math.min(probedPeak, mostGrowth * range.peak);
  const peak = Math.max(range.peak, probed / 4);
  return { ...range, peak, headroom: Math.max(range.peak * range.headroom, 1.25 * probed) / peak };
}

/** The ranges of the channels of the inputs and of `watched` nodes, by channel. They cover every event given. */
export async function measureRanges(
  graph: Graph,
  channels: Channels,
  watched: readonly number[],
  { fitted, checked, extremes, seenEvents }: Evidence,
  engine: Engine,
): Promise<Range[]> {
  if (watched.length === 0) return [];
  const starts = watched.flatMap((node) =>
    [...new Set(channels.ofNode[node])].map((channel) => channels.sources[channel]),
  );
  const nodes = [...new Set([...graph.model.inputs.map(({ node }) => node), ...starts])];
  const sources = nodes.map((node) => sourceAt(graph, channels, node));
  const runner = await startFloatRunner(graph.model, engine, nodes);
  const tallies = emptyTallies(sources);
  tallyEvents(runner, sources, fitted, tallies);
  const fittedLimits = tallies.map(({ peak, headroom }) => peak * Math.max(2, headroom));
  tallyEvents(runner, sources, checked, tallies);
  if (extremes) tallyEvents(runner, sources, extremes, tallies);

  const ranges: Range[] = [];
  for (const source of sources) {
    const own = [...source.members.keys()];
    if (!own.every((channel) => Number.isFinite(tallies[channel].max - tallies[channel].min))) {
      const remedy = "Cut the events that cause it, or guard the step in the model.";
      throw new InputError(
        `layer "${graph.nodes[source.node].origin}"`,
        "it gives NaN or infinity on some calibration events",
        remedy,
      );
    }
    const found = rangesIn(
      source,
      own.map((channel) => tallies[channel]),
      own.map((channel) => fittedLimits[channel]),
      seenEvents,
    );
    for (const [at, channel] of own.entries()) ranges[channel] = found[at];
  }
  const probed = emptyTallies(sources);
  tallyEvents(runner, sources, probeEvents(graph, sources, ranges, fitted), probed);
  return ranges.map((range, channel) =>
    graph.nodes[channels.sources[channel]].op === "input" ? range : withRoomFor(range, probed[channel].peak),
  );
}
