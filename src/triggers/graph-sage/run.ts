/** Applies the firmware to events that are subgraphs, or to the subgraph around each node of a graph. */

import { InputError, openEmulator, openSample } from "../../index.ts";
import { counted, emulateShard, emulatorWarnings, recipeOf, writingTask } from "../../toolkit.ts";
import { writeEvents } from "../output.ts";
import type { RunRequest, ShardOutcome } from "../types.ts";
import type { Config } from "./config.ts";
import { sageProgram, subgraphNodes } from "./firmware.ts";
import { centreClasses, type Graph, type Subgraphs, subgraphsOf } from "./graph.ts";
import { type Projection, project } from "./projection.ts";
import { findGraphFiles, type GraphFiles, readGraph } from "./read-graph.ts";
import { readWeights, type SageWeights } from "./weights.ts";

type Request = RunRequest<Config>;

/** A projection means nothing on features other than those that it was trained on. */
function checkFeatures({ columns, width, features }: Graph, projection: Projection, path: string): string[] {
  const known = projection.weights.length;
  const kind = (names: unknown, count: number): string =>
    names ? counted(count, "numeric feature") : "words";
  if (kind(columns, width) !== kind(projection.columns, known)) {
    const reason = `the weights take ${kind(projection.columns, known)}, and were given ${kind(columns, width)}`;
    throw new InputError(
      path,
      reason,
      "Use the columns of their study, or run a study on this graph and give it as --from.",
    );
  }
  const unknown = features.reduce(
    (count, { positions }) => count + positions.filter((word) => word >= known).length,
    0,
  );
  return unknown > 0
    ? [`${path}: ${counted(unknown, "word")} beyond the ${known} that the weights know added nothing.`]
    : [];
}

function centreScores(
  { centres }: Subgraphs,
  scores: Float32Array | Float64Array,
  classes: number,
): Float64Array {
  return Float64Array.from({ length: centres.length * classes }, (_, at) => {
    const event = Math.floor(at / classes);
    return centres[event] < 0
      ? Number.NaN
      : scores[(event * subgraphNodes + centres[event]) * classes + (at % classes)];
  });
}

async function runOnNodes(
  files: GraphFiles,
  { projection, network }: SageWeights,
  { config, out, options }: Request,
): Promise<ShardOutcome> {
  const { tree, engine, threads, onProgress, columns = projection.columns } = options;
  const { graph, warnings } = await readGraph(files, { ...options, columns });
  const featureWarnings = checkFeatures(graph, projection, files.nodes);
  const [projected, classes] = [project(graph, projection), network.layers[1].bias.length];
  const keep = ["node", ...(options.keep ?? []).filter((name) => name.toLowerCase() !== "node")];
  const rows = await openSample(files.nodes, {
    inputs: [],
    keep,
    tree,
    features: (await recipeOf(options)).features,
  });
  const emulator = await openEmulator(sageProgram(network), { engine, threads });
  const specs = [
    { name: "class", shape: [], type: "int32" },
    { name: "scores", shape: [classes], type: emulator.outputTypes[0] },
  ] as const;

  let [done, dropped] = [0, 0];
  await writeEvents(out, specs, { kept: rows.kept, inputs: [files.nodes, files.edges] }, async (write) => {
    for await (const { events, kept, progress } of rows.batches()) {
      if (events === 0) continue;
      const cut = subgraphsOf(
        graph,
        projected,
        Array.from({ length: events }, (_, at) => done + at),
        config.subgraph,
      );
      const [scores] = emulator.run({ events, tensors: [cut.features, cut.masks] }).tensors;
      await write({
        events,
        kept,
        tensors: [Int32Array.from(centreClasses(cut, scores, classes)), centreScores(cut, scores, classes)],
      });
      done += events;
      dropped += cut.centres.filter((slot) => slot < 0).length;
      onProgress?.({ task: writingTask, share: progress });
    }
  }).finally(() => emulator.close());
  return {
    counts: { nodes: done, edges: graph.neighbours.flat().length / 2, "centres dropped": dropped },
    warnings: [...warnings, ...featureWarnings, ...emulatorWarnings(emulator, done)],
  };
}

export async function run(request: Request): Promise<ShardOutcome> {
  const { data, out, options } = request;
  const [weights, files] = [readWeights(request.weights), findGraphFiles(data)];
  if (files) return runOnNodes(files, weights, request);
  const { counts, notices } = await emulateShard(sageProgram(weights.network), data, out, options);
  return {
    counts: { "events read": counts.eventsRead, "events cut": counts.eventsCut, subgraphs: counts.rows },
    warnings: notices,
  };
}
