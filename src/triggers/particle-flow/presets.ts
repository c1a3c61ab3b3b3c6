/** MLPF's published recipes. Each lists the keys in which it differs from the default config. */

import { cldHitsPreset } from "./set/preset.ts";

/** What all of them have in place of the shipped model's choices. */
const published = {
  standardize_inputs: false,
  pt_mode: "direct-elemtype-split",
  eta_mode: "linear",
  sin_phi_mode: "linear",
  cos_phi_mode: "linear",
  energy_mode: "direct-elemtype-split",
  jet_loss_weight: 0,
  merge_radius: 0,
  augment: false,
  weight_decay: 0.01,
  num_steps: 100_000,
};

const withAttention = {
  ...published,
  attention: { num_convs: 3, num_heads: 16, head_dim: 16, activation: "elu" },
};

export const presets = {
  "pyg-clic-v1": { ...withAttention, dataset: "clic", lr: 5e-4 },
  "pyg-cld-v1": { ...withAttention, dataset: "cld", lr: 5e-4 },
  "pyg-cms-v1": { ...withAttention, dataset: "cms", lr: 4e-4 },
  "pyg-clic-hits-v1": { ...withAttention, dataset: "clic_hits", lr: 1e-4, presence_gamma: 2 },
  "pyg-cld-hits-v1": { ...withAttention, dataset: "cld_hits", lr: 1e-4, presence_gamma: 2 },
  "pyg-cld-hits-heptv2-set-v1": { ...published, ...cldHitsPreset },
} as const;

export type PresetName = keyof typeof presets;
export const presetNames = Object.keys(presets) as PresetName[];
