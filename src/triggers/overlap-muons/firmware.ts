/** The finder as one Program from stubs to a muon, and the same cut short, which gives each network its training data. */

import { type Program, ProgramBuilder, type Signal } from "../../index.ts";
import { clamped } from "../../toolkit.ts";
import { scalePt } from "../muons/index.ts";
import { buildGraph, type EdgeNetwork, scoreEdges, stubInputs, type Windows } from "./graph.ts";
import { applyLayer } from "./integer-layer.ts";
import { buildTrack, leastLayers, type Track, trackFeatures } from "./track.ts";
import type { OverlapWeights } from "./weights.ts";

/** What the last layer gives. Each is its code over 2 to the power `fitFraction`. */
export const fitOutputs = ["logPt", "charge", "freeLogPt", "freeCharge", "d0", "displaced"] as const;
export const fitFraction = 5;
/** The networks give log2 of pT in units of this, and d0 in units of that. */
export const [unitPtGeV, unitD0Cm] = [16, 32];
const ptStepGeV = 0.25;
const ptCodes = 1023;

type TrackWeights = Readonly<{ windows: Windows; edges: EdgeNetwork }>;

function findTrack(
  builder: ProgramBuilder,
  { windows, edges }: TrackWeights,
): Readonly<{ track: Track; isEdge: Signal; scores: Signal }> {
  const stubs = stubInputs(builder);
  const graph = builder.layer("graph", () => buildGraph(builder, stubs, windows));
  const scores = builder.layer("edge scores", () => scoreEdges(builder, graph, edges));
  return {
    track: builder.layer("track", () => buildTrack(builder, stubs, graph.isEdge, scores)),
    isEdge: graph.isEdge,
    scores,
  };
}

/** Gives `isEdge` and `attributes`. */
export function graphProgram(windows: Windows): Program {
  const builder = new ProgramBuilder("overlap_graph");
  const { isEdge, attributes } = buildGraph(builder, stubInputs(builder), windows);
  builder.output("isEdge", isEdge);
  builder.output("attributes", attributes);
  return builder.build();
}

/** Gives `isEdge`, `scores`, `isMember`, `features` and `layers`. */
export function trackProgram(weights: TrackWeights): Program {
  const builder = new ProgramBuilder("overlap_track");
  const { track, isEdge, scores } = findTrack(builder, weights);
  builder.output("isEdge", isEdge);
  builder.output("scores", scores);
  builder.output("isMember", track.isMember);
  builder.output("features", trackFeatures(builder, track));
  builder.output("layers", track.layerCount);
  return builder.build();
}

/** Every output is 0 if there is no track. */
export function overlapProgram(weights: OverlapWeights): Program {
  const builder = new ProgramBuilder("overlap_muons");
  const { track } = findTrack(builder, weights);
  const features = builder.layer("features", () => trackFeatures(builder, track));
  const fit = weights.fit.reduce(
    (values, layer, at) => builder.layer(`fit ${at + 1}`, () => applyLayer(values, layer)),
    features,
  );
  builder.layer("muon", () => {
    const [logPt, charge, freeLogPt, freeCharge, d0, displaced] = fitOutputs.map((_, at) => fit.at(at));
    const hasTrack = track.layerCount.greaterOrEqual(leastLayers);
    const output = (name: string, value: Signal, scale = 1): void =>
      builder.output(name, hasTrack.select(value, 0), { scale });
    const signOf = (logit: Signal): Signal => logit.less(0).select(-1, 1);
    const ptOf = (log: Signal, scale: OverlapWeights["ptScale"]): Signal =>
      log.lookup((code) => {
        const ptGeV = scalePt(scale, unitPtGeV * 2 ** (code / 2 ** fitFraction));
        return clamped(Math.floor(ptGeV / ptStepGeV), 1, ptCodes);
      });
    output("pt", ptOf(logPt, weights.ptScale), ptStepGeV);
    output("charge", signOf(charge));
    output("freePt", ptOf(freeLogPt, []), ptStepGeV);
    output("freeCharge", signOf(freeCharge));
    output("d0", d0, unitD0Cm / 2 ** fitFraction);
    output("displaced", displaced, 2 ** -fitFraction);
    output("layers", track.layerCount);
  });
  return builder.build();
}
