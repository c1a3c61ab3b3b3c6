import { describe, expect, test } from "vitest";
import { z } from "zod";
import { Random } from "../../../src/index.ts";
import { Network, Trainer } from "../../../src/train.ts";
import { curveRanks } from "../../../src/triggers/particle-flow/backbones/curves.ts";
import { embed } from "../../../src/triggers/particle-flow/structure.ts";
import { curveCode } from "./dense/litept.ts";
import { dot, places, range, sum } from "./dense/matrices.ts";
import { denseEmbeddings } from "./dense/model.ts";

const structureConfig = z.strictObject(structureFields).superRefine(checkStructure);

import { checkStructure, structureFields } from "../../../src/triggers/particle-flow/structure-config.ts";

const [types, width] = [2, 7];
const tasks = ["identity", "kinematics"] as const;
const isSlow = Boolean(process.env.TRIGSMITH_SLOW);

const small = { embedding_dim: 8, width: 6, num_convs: 1, dropout_ff: 0 };
const attention = { num_heads: 2, head_dim: 3 };
const bins = { ...small, bin_size: 4, max_num_bins: 5, distance_dim: 4, ffn_dist_hidden_dim: 5 };
const blocks = { ...small, num_heads: 2, block_size: 5, n_hashes: 2, num_regions: 6 };
const litept = {
  ...small,
  embedding_dim: 4,
  grid_size: 0.125,
  drop_path: 0,
  mlp_ratio: 1,
  order: ["hilbert-trans", "z"],
  enc_depths: [1, 2],
  stride: [2],
  enc_channels: [3, 12],
  enc_conv: [true, false],
  enc_attn: [false, true],
  enc_num_head: [1, 1],
  enc_patch_size: [4, 4],
  enc_rope_freq: [100, 100],
  dec_channels: [4],
};
const bare = { task_queries: false, input_encoding: "joint" };

const quickCases = {
  "attention, with split encoding and task queries": { attention: { ...attention, num_convs: 2 } },
  "attention, with tracker, calorimeter and common layers side by side": {
    ...bare,
    attention,
    learned_representation_mode: "concat",
    backbone: { num_tracker_layers: 1, num_calo_layers: 1, num_common_layers: 1 },
  },
  "gnnlsh, Gaussian, in a split backbone": {
    conv_type: "gnnlsh",
    backbone: { mode: "split" },
    gnnlsh: { ...bins, num_node_messages: 1 },
  },
  "gnnlsh, with attention, AND and OR hashes and attention between bins": {
    ...bare,
    conv_type: "gnnlsh",
    gnnlsh: {
      ...bins,
      kernel_type: "attention",
      num_attention_heads: 2,
      num_or_hashes: 2,
      num_and_hashes: 2,
      use_interbin_attention: true,
    },
  },
  hept: { ...bare, conv_type: "hept", hept: { ...blocks, pos: true, num_w_per_dist: 2 } },
  heptv2: { ...bare, conv_type: "heptv2", heptv2: { ...blocks, mlp_ratio: 1 } },
  litept: { ...bare, conv_type: "litept", litept },
};

const slowCases = {
  "attention, with deep detector stacks in a split backbone": {
    attention: { ...attention, activation: "gelu", use_pre_layernorm: false },
    backbone: {
      mode: "split",
      num_convs: 4,
      num_tracker_layers: 2,
      num_calo_layers: 2,
      num_common_layers: 0,
    },
  },
  "no layers": { attention: { ...attention, num_convs: 0, activation: "leakyrelu" } },
  "two gnnlsh layers side by side": {
    conv_type: "gnnlsh",
    learned_representation_mode: "concat",
    gnnlsh: {
      ...bins,
      num_convs: 2,
      max_num_bins: 200,
      num_or_hashes: 3,
      layernorm: false,
      activation: "relu6",
    },
  },
  "two hept layers": { conv_type: "hept", hept: { ...blocks, num_convs: 2, n_hashes: 3, num_regions: 140 } },
  "two heptv2 layers without position": {
    conv_type: "heptv2",
    heptv2: { ...blocks, num_convs: 2, pe_type: "none", num_regions: 20 },
  },
  "litept with five stages and four curves": {
    conv_type: "litept",
    litept: {
      ...small,
      grid_size: 1 / 32,
      drop_path: 0,
      enc_depths: [1, 1, 1, 5, 1],
      enc_channels: [4, 5, 6, 12, 12],
      enc_attn: [false, false, true, true, true],
      enc_num_head: [1, 1, 1, 2, 1],
      enc_patch_size: [3, 3, 3, 3, 3],
      dec_channels: [3, 4, 5, 6],
    },
  },
};

/** A narrow spray, so that voxels have neighbours and some are shared, with a few elements all around. */
function drawEvent(random: Random, count: number) {
  return range(count).map((at) => {
    const phi = at % 4 === 3 ? Math.PI * (2 * random.uniform() - 1) : 3 + 0.25 * random.normal();
    const row = [
      random.integer(1, types),
      random.uniform(),
      0.15 * random.normal(),
      Math.sin(phi),
      Math.cos(phi),
    ];
    return [...row, random.uniform(), random.normal()].map(Math.fround);
  });
}

/** Pads to 30 rows, with noise in every column but the type, here and there among the elements. */
function withPadding(random: Random, event: number[][]) {
  const padded = [...event];
  while (padded.length < 30)
    padded.splice(random.integer(0, padded.length), 0, [0, ...range(width - 1).map(() => random.normal())]);
  return padded;
}

/** The loss is the mean of the embeddings times random numbers, so every output has a say in the gradients. */
function createCase(options) {
  const config = structureConfig.parse(options);
  const net = new Network("backbone", { seed: 3 });
  const rows = net.rows("elements");
  const raw = net.rowInput("raw", [width], rows);
  const type = net.arithmetic("equal", net.slice(raw, 0, 0, 1), net.constant([1, 2]));
  const embeddings = embed(net, { rows, raw, features: raw, type }, config);
  const [channels] = net.shapeOf(embeddings.identity);
  const both = net.concat(
    tasks.map((task) => embeddings[task]),
    0,
  );
  net.output("both", both);
  net.minimize(net.multiply(both, net.target("probe", [2 * channels], rows)));

  const random = new Random(5);
  const trainer = new Trainer(net, { engine: "wasm", threads: 1 });
  const parameters = net.variables.filter(({ isParameter }) => isParameter);
  const moved = net.variables.filter(({ name, isParameter }) => isParameter || /mean$|variance$/.test(name));
  trainer.load(
    Object.fromEntries(
      moved.map(({ name, initial }) => [
        name,
        initial.map((value) => value + 0.3 * (random.uniform() - 0.5)),
      ]),
    ),
  );
  const events = [23, 0, 1, 10, 13].map((count) => drawEvent(random, count));
  const padded = events.map((event) => withPadding(random, event));
  const probe = range(events.flat().length * 2 * channels).map(() => Math.fround(random.normal()));
  const dense = (weights, isTraining: boolean) => {
    const [identity, kinematics] = denseEmbeddings(weights, padded, types, config, isTraining);
    return padded.flatMap((event, at) =>
      event.flatMap(([kind], i) => (kind ? [...identity[at][i], ...kinematics[at][i]] : [])),
    );
  };
  return { trainer, parameters, random, events, probe, dense };
}

function examples(events: number[][][], probe?: number[]) {
  const values = { raw: events.flat(2), ...(probe && { probe }) };
  return { events: events.length, values, counts: { elements: events.map(({ length }) => length) } };
}

const largestGap = (left: ArrayLike<number>, right: number[]) =>
  left.length === right.length
    ? Math.max(0, ...right.map((value, at) => Math.abs(value - left[at]) / (1 + Math.abs(value))))
    : Infinity;

describe.each(Object.entries({ ...quickCases, ...(isSlow && slowCases) }))("%s", (_, options) => {
  test("equals the padded dense form, whatever else is in the batch", async () => {
    const { trainer, events, dense } = createCase(options);
    const expected = dense(trainer.weights(), false);
    expect(largestGap((await trainer.predict(examples(events))).both, expected)).toBeLessThan(2e-4);
    const alone = [];
    for (const event of events) alone.push(...(await trainer.predict(examples([event]))).both);
    expect(largestGap(alone, expected)).toBeLessThan(2e-4);
    trainer.close();
  });

  test("has the dense form's gradients", async () => {
    const { trainer, parameters, random, events, probe, dense } = createCase(options);
    const weights = trainer.weights();
    const lossAt = (changed) => dot(dense({ ...weights, ...changed }, true), probe) / probe.length;
    const { objective, gradients } = await trainer.gradients(examples(events, probe));
    expect(objective).toBeCloseTo(lossAt({}), 10);
    for (const { name } of parameters) {
      const direction = Array.from(weights[name], () => random.normal());
      const [above, below] = [1e-7, -1e-7].map((step) =>
        lossAt({ [name]: direction.map((along, at) => weights[name][at] + step * along) }),
      );
      expect(dot(direction, Array.from(gradients[name])), name).toBeCloseTo((above - below) / 2e-7, 7);
    }
    const ofNothing = await trainer.gradients(examples([[], []], []));
    expect(Object.values(ofNothing.gradients).every((values) => values.every((value) => value === 0))).toBe(
      true,
    );
    trainer.close();
  });
});

test("drop-path acts only in training", async () => {
  const { trainer, events, probe, dense } = createCase({
    ...bare,
    conv_type: "litept",
    litept: { ...litept, drop_path: 0.5 },
  });
  expect(
    largestGap((await trainer.predict(examples(events))).both, dense(trainer.weights(), false)),
  ).toBeLessThan(2e-4);
  const undropped = dot(dense(trainer.weights(), true), probe) / probe.length;
  expect((await trainer.gradients(examples(events, probe))).objective).not.toBeCloseTo(undropped, 4);
  trainer.close();
});

describe("curves", () => {
  const cube = range(512).map((cell) => [cell >> 6, (cell >> 3) & 7, cell & 7]);

  test("the reference's Hilbert curve visits each voxel once, always by a step to a neighbour", () => {
    const path = cube.toSorted((a, b) => curveCode(a, "hilbert", 3) - curveCode(b, "hilbert", 3));
    expect(path.map((voxel) => curveCode(voxel, "hilbert", 3))).toEqual(range(512));
    expect(
      path.slice(1).map((voxel, at) => sum(voxel.map((value, axis) => Math.abs(value - path[at][axis])))),
    ).toEqual(new Array(511).fill(1));
  });

  test("all four order voxels as the reference does, with codes too long for float32", async () => {
    const random = new Random(1);
    const corners = range(20).map(() => range(3).map(() => random.integer(0, 1020)));
    const voxels = corners.flatMap((corner) =>
      range(10).map(() => corner.map((value) => value + random.integer(0, 3))),
    );
    const curves = ["z", "z-trans", "hilbert", "hilbert-trans"] as const;
    const net = new Network("curves");
    const voxel = net.rowInput("raw", [3], net.rows("elements"));
    for (const curve of curves) net.output(curve, curveRanks(net, voxel, curve, 10));
    const ranks = await new Trainer(net, { engine: "wasm", threads: 1 }).predict(examples([voxels]));
    for (const curve of curves)
      expect([...ranks[curve]]).toEqual(
        places(
          voxels.map((each) => curveCode(each, curve, 10)),
          voxels.map(() => true),
        ),
      );
  });
});

test.each([
  [{ task_queries: true, backbone: { mode: "split" } }, /excludes backbone.mode/],
  [{ backbone: { num_tracker_layers: 1, num_calo_layers: 2 } }, /give all of .* or none/],
  [
    { backbone: { num_tracker_layers: 1, num_calo_layers: 2, num_common_layers: 1 } },
    /add up to 4, and num_convs is 3/,
  ],
  [
    { conv_type: "hept", backbone: { num_tracker_layers: 2, num_calo_layers: 2, num_common_layers: 2 } },
    /exclude conv_type "hept"/,
  ],
  [{ heptv2: { num_heads: 3 } }, /3 heads cannot share embedding_dim 128/],
  [{ gnnlsh: { kernel_type: "attention", distance_dim: 30 } }, /4 heads cannot share distance_dim 30/],
  [{ litept: { stride: [2] } }, /1 entries, and enc_depths has 5 stages: give 4/],
  [{ litept: { enc_num_head: [8, 8, 8, 9, 8] } }, /multiple of 6 times the 9 heads/],
])("%j is refused", (options, message) => {
  expect(
    structureConfig
      .safeParse(options)
      .error?.issues.map((issue) => issue.message)
      .join(),
  ).toMatch(message);
});
