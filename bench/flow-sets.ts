/**
 * The set output beside the element-wise one on Delphes events, and hit grouping and the tracker readouts on our simple
 * hit simulation. An argument, `delphes` or `hits`, picks one part.
 */

import { type Estimate, matchParticles, summarizeResponse, withError } from "../src/toolkit.ts";
import {
  configSchema,
  type FlowEvent,
  type FlowModel,
  hitEvents,
  measureFlow,
  type Particle,
  readFlowEvents,
  reconstruct,
  type Trained,
  trainModel,
  withHitFeatures,
} from "../src/triggers/particle-flow/index.ts";
import { hasSharedData, printTable, rounded, sharedData } from "./support.ts";

type Result = Readonly<{ found: readonly Particle[][]; hitAccuracy: number | undefined }>;

const decoder = { num_slots: 192, num_layers: 1, num_heads: 4 };
const seeded = { local_attention_radius: 0.1, use_seed_anchors: true };
const delphesRecipes = {
  "element-wise": {},
  "set, defaults": { output_mode: "set" },
  "set, small and anchored": {
    output_mode: "set",
    set_decoder: { ...decoder, ...seeded },
  },
  "set, small, learned queries": {
    loss_weighting: "calibrated",
    output_mode: "set",
    set_decoder: { ...decoder, query_init: "learned" },
  },
};

const hitRecipe = {
  dataset: "cld_hits",
  output_mode: "set",
  hit_feature_engineering: { tracker_neighborhood: true },
  simulation: { jet_gun: { jets: 2, particles_per_jet: 4 } },
  num_steps: 2000,
};
const hitDecoder = {
  ...decoder,
  num_slots: 32,
  local_attention_radius: 0.4,
  proposal_mode: "grid-diverse",
  use_aggregate_anchors: true,
};
const grouped = { hit_grouping: true };
const hitVariants = {
  "no grouping": {},
  grouping: grouped,
  "sparse grouping": { ...grouped, hit_grouping_sparse: true },
  "grouping, momentum readout": { ...grouped, tracker_momentum_readout: true },
  "grouping, circle fit": { ...grouped, tracker_group_readout: true },
  "the same, with the tracker losses": {
    ...grouped,
    tracker_group_readout: true,
    tracker_overlap_loss_weight: 0.05,
    tracker_geometry_loss_weight: 0.01,
    tracker_curvature_loss_weight: 0.1,
  },
};

function train(recipe: object, events: readonly FlowEvent[]): Promise<Trained> {
  return trainModel(configSchema.parse(recipe), events, { engine: "native", threads: 1 });
}

async function apply(model: FlowModel, events: readonly FlowEvent[]): Promise<Result> {
  const found = await reconstruct(model, events);
  const metrics = model.config.set_decoder.hit_grouping
    ? await model.trainer.evaluate({ read: () => [model.examples(events, true)] })
    : undefined;
  model.trainer.close();
  return { found, hitAccuracy: metrics?.hit_accuracy };
}

/** Takes away what the momentum readout has learned. */
function silenceReadout({ trainer }: FlowModel): void {
  const last = Object.entries(trainer.weights()).filter(([name]) => name.startsWith("set.readout.output."));
  trainer.load(Object.fromEntries(last.map(([name, values]) => [name, new Float32Array(values.length)])));
}

function figuresOf(
  events: readonly FlowEvent[],
  { found }: Result,
): Readonly<Record<"f1" | "jetWidth", Estimate>> {
  const { particles, jets } = measureFlow(events, found, { classOf: () => "any" }).metrics;
  if (!particles) throw new Error("The particles were not matched.");
  return { f1: particles.f1, jetWidth: jets.iqrOverMedian };
}

async function compareOutputs(): Promise<void> {
  const all: FlowEvent[] = [];
  const file = sharedData("simulated/flow_ttbar.parquet");
  for await (const { events } of readFlowEvents(file, configSchema.parse({}), { withTruth: true }))
    all.push(...events);
  const [training, validation] = [all.slice(0, 3600), all.slice(3600, 4200)];
  const rows = [["flow_ttbar, validation", "particle F1", "jet IQR / median", "CPU s"]];
  for (const [name, recipe] of Object.entries(delphesRecipes)) {
    const { model, cpuSeconds } = await train({ ...recipe, num_steps: 1000 }, training);
    const { f1, jetWidth } = figuresOf(validation, await apply(model, validation));
    rows.push([name, withError(f1), withError(jetWidth), rounded(cpuSeconds)]);
  }
  console.log(printTable(rows));
}

/** IQR over median of the pT response of the charged particles that were found. */
function chargedWidth(events: readonly FlowEvent[], { found }: Result): Estimate {
  const responses = events.map(({ truth }, event) => {
    const real = truth?.particles ?? truth?.targets ?? [];
    return matchParticles(real, found[event], { pairsAll: true }).flatMap((match, at) =>
      match >= 0 && real[at].charge !== 0 ? [found[event][match].pt / real[at].pt] : [],
    );
  });
  return summarizeResponse(responses).iqrOverMedian;
}

async function compareGroupings(): Promise<void> {
  const { simulation, hit_feature_engineering: features } = configSchema.parse(hitRecipe);
  const measured = await hitEvents(simulation, { seed: 1, first: 0, count: 6500 });
  const all = measured.map((event) => withHitFeatures(event, features));
  const [training, validation] = [all.slice(500), all.slice(0, 500)];
  const rows = [
    ["simple hit simulation, validation", "particle F1", "charged pT width", "hits placed", "CPU s"],
  ];
  const report = async (name: string, model: FlowModel, seconds: string): Promise<void> => {
    const result = await apply(model, validation);
    const figures = [figuresOf(validation, result).f1, chargedWidth(validation, result)].map(withError);
    rows.push([name, ...figures, result.hitAccuracy?.toFixed(2) ?? "-", seconds]);
  };
  for (const [name, variant] of Object.entries(hitVariants)) {
    const { model, cpuSeconds } = await train(
      { ...hitRecipe, set_decoder: { ...hitDecoder, ...variant } },
      training,
    );
    await report(name, model, rounded(cpuSeconds));
    if (!model.config.set_decoder.tracker_momentum_readout) continue;
    silenceReadout(model);
    await report("  the same, its readout then zeroed", model, "-");
  }
  console.log(printTable(rows));
}

export async function run(): Promise<void> {
  const part = process.argv[3];
  if (part !== "hits" && hasSharedData()) await compareOutputs();
  if (part !== "delphes") await compareGroupings();
}
