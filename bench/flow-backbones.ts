/**
 * The five backbones of particle flow, each trained for the same CPU time.
 * `npm run bench -- flow-backbones [SECONDS [WORD...]]` takes another time, and the backbones to keep to.
 * The word "set" chooses the set output, and "derived" keeps the features that sum up an element's neighbours.
 */

import { withError } from "../src/report/numbers.ts";
import { type Config, configSchema } from "../src/triggers/particle-flow/config.ts";
import { readDelphes } from "../src/triggers/particle-flow/delphes.ts";
import { delphesFeatureNames } from "../src/triggers/particle-flow/delphes-features.ts";
import { jetsOf, measureFlow } from "../src/triggers/particle-flow/measure.ts";
import { type FlowModel, reconstruct } from "../src/triggers/particle-flow/model.ts";
import { trainModel } from "../src/triggers/particle-flow/training.ts";
import type { FlowEvent, Particle } from "../src/triggers/particle-flow/types.ts";
import { hasSharedData, printTable, rounded, sharedData } from "./support.ts";

const usualSeconds = 60;

/** Two layers of 64 channels, with blocks to suit small events. */
const sizes = { num_convs: 2, embedding_dim: 64, width: 64, dropout_ff: 0 };
const blocks = { ...sizes, num_heads: 4, block_size: 32, n_hashes: 2, num_regions: 6 };
const backbones: Readonly<Record<string, object>> = {
  "no layers": { attention: { num_convs: 0, num_heads: 4, head_dim: 16 } },
  attention: { attention: { num_convs: 2, num_heads: 4, head_dim: 16 } },
  gnnlsh: {
    conv_type: "gnnlsh",
    gnnlsh: { ...sizes, bin_size: 32, max_num_bins: 32, distance_dim: 32, ffn_dist_hidden_dim: 64 },
  },
  hept: { conv_type: "hept", hept: blocks },
  heptv2: { conv_type: "heptv2", heptv2: { ...blocks, mlp_ratio: 1 } },
  litept: {
    conv_type: "litept",
    litept: {
      ...sizes,
      num_convs: 1,
      grid_size: 0.04,
      drop_path: 0,
      mlp_ratio: 2,
      stride: [2, 2],
      enc_depths: [1, 1, 2],
      enc_channels: [48, 48, 48],
      enc_conv: [true, true, false],
      enc_attn: [false, false, true],
      enc_num_head: [4, 4, 4],
      enc_patch_size: [1024, 1024, 1024],
      enc_rope_freq: [100, 100, 100],
      dec_channels: [64, 48],
    },
  },
};

const recipe = {
  task_queries: false,
  batch_size: 16,
  lr: 0.003,
  weight_decay: 0.01,
  jet_loss_weight: 1,
  set_decoder: { num_slots: 192, use_seed_anchors: true, num_layers: 1, num_heads: 4 },
};

/** Features that already match tracks to towers would leave a backbone nothing to do. */
function withOwnFeatures({ elements, width }: FlowEvent): Float32Array {
  const firstDerived = delphesFeatureNames.findIndex((name) => name.startsWith("ecal_"));
  return process.argv.includes("derived")
    ? elements
    : elements.map((value, at) => (at % width < firstDerived ? value : 0));
}

async function readEvents(file: string, count: number): Promise<FlowEvent[]> {
  const events: FlowEvent[] = [];
  for await (const batch of readDelphes(sharedData(`simulated/${file}`), configSchema.parse({}), {
    withTruth: true,
  })) {
    events.push(...batch.events);
    if (events.length >= count) break;
  }
  // The true jets are clustered once for all trainings.
  return events.slice(0, count).map(({ truth, ...event }) => ({
    ...event,
    elements: withOwnFeatures(event),
    truth: truth && { ...truth, jets: jetsOf(truth.particles ?? []) },
  }));
}

function physicsCells(events: readonly FlowEvent[], found: readonly (readonly Particle[])[]): string[] {
  const { jets, particles } = measureFlow(events, found, { classOf: () => "any" }).metrics;
  return [withError(jets.iqrOverMedian), withError(jets.matched), particles ? withError(particles.f1) : ""];
}

/** The least CPU time of three passes, so without the first one's compiling. */
async function eventsPerSecond(model: FlowModel, events: readonly FlowEvent[]): Promise<number> {
  let best = 0;
  for (let pass = 0; pass < 3; pass++) {
    const before = process.cpuUsage();
    await reconstruct(model, events);
    const { user, system } = process.cpuUsage(before);
    best = Math.max(best, (1e6 * events.length) / (user + system));
  }
  return best;
}

async function modelCells(
  config: Config,
  training: readonly FlowEvent[],
  validation: readonly FlowEvent[],
): Promise<string[]> {
  const { model, steps } = await trainModel(config, training, { threads: 1 });
  const parameters = model.net.variables.reduce(
    (sum, { isParameter, initial }) => sum + (isParameter ? initial.length : 0),
    0,
  );
  const physics = physicsCells(validation, await reconstruct(model, validation));
  const speed = await eventsPerSecond(model, validation);
  model.trainer.close();
  return [...physics, String(parameters), String(steps), rounded(speed)];
}

export async function run(): Promise<void> {
  if (!hasSharedData()) return;
  const top = await readEvents("flow_ttbar.parquet", 4200);
  const training = [...top.slice(0, 3600), ...(await readEvents("flow_qq.parquet", 1500))];
  const validation = top.slice(3600);
  const candidates = physicsCells(
    validation,
    validation.map((event) => event.candidates ?? []),
  );
  const max_cpu_seconds = Number(process.argv[3] ?? usualSeconds);
  const output_mode = process.argv.includes("set") ? "set" : "elementwise";
  const named = Object.keys(backbones).filter((name) => process.argv.includes(name));
  const rows = [
    ["Backbone", "Jet IQR / median", "Jets matched", "Particle F1", "Parameters", "Steps", "Events/s"],
    ["Delphes's candidates", ...candidates, "", "", ""],
  ];
  for (const name of named.length > 0 ? named : Object.keys(backbones)) {
    const config = configSchema.parse({ ...recipe, ...backbones[name], output_mode, max_cpu_seconds });
    rows.push([name, ...(await modelCells(config, training, validation))]);
  }
  console.log(
    `${output_mode} output, ${max_cpu_seconds} CPU-seconds each, on ${validation.length} validation events of flow_ttbar\n`,
  );
  console.log(printTable(rows));
}
