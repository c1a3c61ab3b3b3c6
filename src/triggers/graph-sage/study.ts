import { basename, dirname, join, resolve } from "node:path";
import { compile, estimateHardware, type HardwareEstimate, InputError } from "../../index.ts";
import { counted, exists, percent, whole, writeFileAtomically } from "../../toolkit.ts";
import { writeEvents } from "../output.ts";
import type { StudyRequest, StudyResult } from "../types.ts";
import { type Bench, benchOf, floatAccuracy, integerAccuracy, saturationOn } from "./accuracy.ts";
import { type Config, type IntegerVariant, integerVariants } from "./config.ts";
import { sageProgram, subgraphNodes } from "./firmware.ts";
import { type Cost, floatCost, floatOperator } from "./float-cost.ts";
import type { LabelledGraph } from "./graph.ts";
import type { IntegerNetwork } from "./network.ts";
import { project } from "./projection.ts";
import { findGraphFiles, type GraphFiles, notAGraph, readLabelledGraph } from "./read-graph.ts";
import { describeStudy, type Variant } from "./report.ts";
import { generateGraph } from "./sample.ts";
import { trainFloat } from "./train-float.ts";
import { floatScores, quantizeVariant } from "./variants.ts";
import { writeWeights } from "./weights.ts";

type Request = StudyRequest<Config>;

/** The demonstration's graph is kept with the study, as an example of the format. */
function graphFilesOf({ data, directory, seed }: Request): GraphFiles {
  if (data === undefined) {
    for (const [name, text] of generateGraph(seed))
      writeFileAtomically(join(directory, "sample", name), text);
    return { nodes: join(directory, "sample", "nodes.csv"), edges: join(directory, "sample", "edges.csv") };
  }
  const files = findGraphFiles(data);
  if (files) return files;
  const missing = [data].flat().find((path) => !exists(path));
  if (missing) throw new InputError(missing, "there is no such file or folder", "Check the path.");
  throw notAGraph(data, 'no such pair, by the words "nodes" and "edges" in their names');
}

function describeSample(
  { ids, neighbours, classes, splits }: LabelledGraph,
  { nodes }: GraphFiles,
  isGenerated: boolean,
): string {
  const size = `${counted(ids.length, "node")}, ${counted(neighbours.flat().length / 2, "edge")}, ${classes} classes`;
  const split = `${whole(splits.train.length)} training, ${whole(splits.validation.length)} validation and ${counted(splits.test.length, "test node")}`;
  return `${isGenerated ? "a generated graph" : join(basename(dirname(resolve(nodes))), basename(nodes))} (${size}; ${split})`;
}

function costOf({ estimate: { lut, ff, dsp }, latencyCycles }: HardwareEstimate): Cost {
  return { lut, ff, dsp, cycles: latencyCycles };
}

/** A variant that is only compared may be too large for the part, which is a finding rather than an error. */
async function comparedCost(
  network: IntegerNetwork,
  { hardware }: Config,
): Promise<Pick<Variant, "cost" | "refusal">> {
  try {
    return { cost: costOf(await estimateHardware(sageProgram(network), hardware)) };
  } catch (error) {
    if (error instanceof InputError) return { refusal: error.reason };
    throw error;
  }
}

/** Judged on validation nodes, against their own statistical error. */
function lossWarnings(float: Variant, design: Variant): string[] {
  const [before, after] = [float, design].map(({ accuracy }) => accuracy.validation);
  if (after.high >= before.low) return [];
  const figures = `from ${percent(before.value)} in float to ${percent(after.value)} in ${design.name}`;
  return [`Validation accuracy fell ${figures}. Raise the config's widths, or choose another design.`];
}

/** Events for `verify --data` and for `run`. */
async function writeSubgraphs({ graph, subgraphs }: Bench, { config, directory }: Request): Promise<void> {
  const { features, masks, centres } = subgraphs[config.subgraph];
  const specs = [
    { name: "features", shape: [subgraphNodes, config.projected] },
    { name: "masks", shape: [subgraphNodes], type: "uint8" },
    { name: "centre", shape: [], type: "int8" },
    { name: "label", shape: [], type: "uint8" },
  ] as const;
  const labels = Uint8Array.from(graph.splits.test, (node) => graph.labels[node]);
  const tensors = [features, masks, Int8Array.from(centres), labels];
  await writeEvents(join(directory, "subgraphs.npz"), specs, {}, (write) =>
    write({ events: centres.length, tensors }),
  );
}

export async function study(request: Request): Promise<StudyResult> {
  const { config, seed, data, directory, options } = request;
  const { onProgress } = options;
  // A mistyped part or an impossible clock should not wait for the training.
  await estimateHardware(floatOperator("add"), config.hardware);
  const files = graphFilesOf(request);
  const { graph, warnings } = await readLabelledGraph(files, options);
  const training = await trainFloat(graph, config, seed, (share) =>
    onProgress?.({ task: "Training the float network", share }),
  );
  const { projection, weights } = training;
  const bench = benchOf(graph, project(graph, projection));
  const float = { weights, classes: graph.classes, config, seed };
  const teacher = await floatScores(float, graph.neighbours, bench.projected);
  const variants: Variant[] = [
    {
      name: "float",
      accuracy: await floatAccuracy(bench, float, teacher),
      cost: await floatCost(config, graph.classes),
    },
  ];

  const measure = async (name: IntegerVariant): Promise<Variant & Readonly<{ network: IntegerNetwork }>> => {
    onProgress?.({ task: `Making the ${name} variant` });
    const network = await quantizeVariant(name, float, graph.neighbours, {
      features: bench.projected,
      teacher,
    });
    const accuracy = await integerAccuracy(bench, network, options);
    return {
      name,
      network,
      accuracy,
      saturation: await saturationOn(bench.subgraphs[config.subgraph], network, options),
    };
  };
  const chosen = await measure(config.design);
  const { report } = await compile(sageProgram(chosen.network), join(directory, "build"), {
    ...config.hardware,
    onProgress,
  });
  const design = { ...chosen, cost: costOf(report) };
  for (const name of integerVariants) {
    if (name === config.design) variants.push(design);
    else if (config.compare.includes(name)) {
      const variant = await measure(name);
      variants.push({ ...variant, ...(await comparedCost(variant.network, config)) });
    }
  }
  writeWeights(join(directory, "weights"), { projection, network: design.network });
  await writeSubgraphs(bench, request);
  const sample = describeSample(graph, files, data === undefined);
  return {
    sample,
    warnings: [...warnings, ...lossWarnings(variants[0], design)],
    ...describeStudy({ config, bench, training, variants, design, report, isGenerated: data === undefined }),
  };
}
