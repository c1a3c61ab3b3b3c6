import { expect, test } from "vitest";
import { Random } from "../../../src/index.ts";
import { configSchema } from "../../../src/triggers/particle-flow/config.ts";
import { reconstruct } from "../../../src/triggers/particle-flow/model.ts";
import { backboneNames } from "../../../src/triggers/particle-flow/structure-config.ts";
import { trainModel } from "../../../src/triggers/particle-flow/training.ts";

const sizes = { num_convs: 1, embedding_dim: 12, width: 12, dropout_ff: 0.02 };
const blocks = { ...sizes, num_heads: 2, block_size: 4, n_hashes: 2, num_regions: 4 };
const options = {
  input_encoding: "joint",
  task_queries: false,
  attention: { num_convs: 1, num_heads: 2, head_dim: 6 },
  gnnlsh: { ...sizes, bin_size: 4, distance_dim: 4, ffn_dist_hidden_dim: 8, num_node_messages: 1 },
  hept: blocks,
  heptv2: { ...blocks, mlp_ratio: 1 },
  litept: {
    ...sizes,
    grid_size: 0.5,
    drop_path: 0.1,
    mlp_ratio: 1,
    stride: [2],
    enc_depths: [0, 1],
    enc_channels: [12, 12],
    enc_conv: [true, false],
    enc_attn: [false, true],
    enc_num_head: [1, 1],
    enc_patch_size: [4, 4],
    enc_rope_freq: [100, 100],
    dec_channels: [12],
  },
  set_decoder: {
    num_slots: 4,
    num_layers: 1,
    num_heads: 2,
    ffn_multiplier: 1,
    query_init: "input-conditioned",
    use_seed_anchors: true,
  },
  num_steps: 300,
  batch_size: 8,
  lr: 0.01,
};

/** A cluster is a particle only in events that have no track, which it cannot know from its own features. */
function drawEvent(random: Random, id: number) {
  const types = [...(id % 2 ? [1] : [2]), 2, ...(id % 4 < 2 ? [2] : [])];
  const all = types.map((type, element) => {
    const [pt, eta, phi] = [2 + 3 * random.uniform(), 0.3 * random.uniform(), 0.3 * random.uniform()];
    const kind = type === 1 ? { pid: 211, charge: 1 } : { pid: 22, charge: 0 };
    return { type, ...kind, pt, eta, phi, energy: pt * Math.cosh(eta), element };
  });
  const targets = all.filter(({ type }) => type === types[0]);
  const elements = Float32Array.from(
    all.flatMap(({ type, pt, eta, phi, energy }) => [type, pt, eta, Math.sin(phi), Math.cos(phi), energy]),
  );
  const owners = Int32Array.from(types, (type, at) => (type === types[0] ? at : 0));
  return { id, count: types.length, width: 6, elements, truth: { targets, owners } };
}

async function shareOfRightEvents(changes) {
  const random = new Random(1);
  const events = Array.from({ length: 300 }, (_, id) => drawEvent(random, id));
  const config = configSchema.parse({ ...options, ...changes });
  const { model } = await trainModel(config, events.slice(100), { engine: "wasm", threads: 1 });
  const found = await reconstruct(model, events.slice(0, 100));
  model.trainer.close();
  const codes = (particles) => particles.map(({ pid }) => Math.abs(pid)).join();
  return found.filter((particles, at) => codes(particles) === codes(events[at].truth.targets)).length / 100;
}

/** The quick run gives each backbone one of the two output modes. */
const pairs = backboneNames.flatMap((name, at) =>
  ["elementwise", "set"]
    .filter((_, mode) => process.env.TRIGSMITH_SLOW || mode === at % 2)
    .map((mode) => [name, mode]),
);

test.each(pairs)("%s learns what only neighbours tell, with %s output", async (conv_type, output_mode) => {
  expect(await shareOfRightEvents({ conv_type, output_mode })).toBeGreaterThan(0.9);
});

test("that cannot be learned without a backbone", async () => {
  expect(await shareOfRightEvents({ backbone: { num_convs: 0 } })).toBeLessThan(0.7);
});
