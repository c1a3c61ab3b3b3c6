import { z } from "zod";
import { count, real, weight } from "../../fields.ts";
import { usualThreshold } from "../elementwise-config.ts";

const positive = (usual: number): z.ZodDefault<z.ZodNumber> => z.number().positive().default(usual);
const off = z.boolean().default(false);

const matcherConfig = z.strictObject({
  presence: weight(1, "Of -log P(present)"),
  pid: weight(1, "Of -log P(the target's class)"),
  geometry: weight(1, "Of the distance in eta and phi"),
  pt: weight(1, "Of the error in log pT"),
  energy: weight(0, "Of the error in log E"),
  dr_scale: positive(0.1).describe("The distance that costs 1"),
  log_pt_scale: positive(Math.LN2).describe("The error in log pT that costs 1"),
  log_energy_scale: positive(Math.LN2).describe("The error in log E that costs 1"),
});

const decoderFields = {
  num_slots: count(256, 1, 4096, "The most particles that an event can have"),
  num_layers: count(2, 1, 64, "Decoder layers"),
  num_heads: count(8, 1, 4096, "Attention heads, which must divide the embedding's size"),
  ffn_multiplier: z.number().positive().max(64).default(4).describe("Hidden size over the embedding's"),
  dropout: z.number().min(0).lt(1).default(0).describe("Of what each block adds to the slots"),
  attention_mode: z
    .enum(["global-flash", "sectorized"])
    .default("global-flash")
    .describe("Whether a slot sees the whole event, or only nearby sectors in phi"),
  num_sectors: count(32, 1, 4096, "Sectors in phi"),
  sector_neighbors: count(1, 0, 16, "Sectors of elements seen on each side"),
  presence_threshold: z
    .number()
    .gt(0)
    .lt(1)
    .default(usualThreshold)
    .describe("The least P(present) of a particle"),
};

const queryFields = {
  query_init: z
    .enum(["learned", "input-conditioned"])
    .default("input-conditioned")
    .describe("Slots start from an element. Learned ones, MLPF's default, need far longer training"),
  tracker_query_fraction: real(0.5, 0, 1, "Slots offered to the tracker first"),
  proposal_mode: z
    .enum(["topk", "grid-diverse"])
    .default("topk")
    .describe("Seeds are the hardest elements, or first one from each cell"),
  proposal_grid_size: z.number().min(1e-4).default(0.1).describe("The cells of grid-diverse, in eta and phi"),
  use_aggregate_anchors: off.describe(
    "Slots know their seed's cell, and calorimeter ones start from its sum",
  ),
  aggregate_grid_size: z.number().min(1e-4).default(0.1).describe("The anchors' cells, in eta and phi"),
  use_seed_anchors: off.describe("pT and E start from the seed's own. For tracks and clusters"),
  local_attention_radius: z
    .number()
    .positive()
    .nullish()
    .describe("How far a layer can move a direction (1 if unset). It masks nothing"),
};

const groupingFields = {
  hit_grouping: off.describe("Each hit joins a slot before the first layer"),
  hit_grouping_dim: count(32, 1, 4096, "Features in which hits and slots are compared"),
  hit_grouping_sparse: off.describe("A hit is shared among its best slots"),
  hit_grouping_topk: count(4, 1, 64, "Slots that share a hit"),
  hit_grouping_temperature: positive(1).describe("Divides the logits of the shares"),
  tracker_momentum_readout: off.describe("Corrects a charged pT from the slot's tracker hits"),
  tracker_momentum_max_log_correction: positive(Math.log(1.5)).describe("The readout's reach in log pT"),
  tracker_group_readout: off.describe("Starts a charged pT from a circle through the slot's tracker hits"),
  tracker_group_magnetic_field: positive(2).describe("In tesla. It turns a circle's radius into pT"),
};

const lossFields = {
  targets: z
    .enum(["detected", "all"])
    .default("detected")
    .describe("Particles that left no element can only be guessed, which teaches fakes"),
  matcher: matcherConfig.prefault({}).describe("The cost of giving a target to a slot"),
  no_object_weight: positive(1).describe("Of an unmatched slot in the presence loss"),
  momentum_loss: z.enum(["mse", "huber"]).default("mse").describe("For log pT and log E"),
  momentum_huber_delta: positive(0.2).describe("Where the Huber loss turns linear"),
  cardinality_loss_weight: weight(0, "Of the error in the number of particles"),
  auxiliary_loss_weight: weight(0, "Of the earlier layers' losses"),
  event_consistency_loss_weight: weight(0, "Of the error in the event's summed four-momentum"),
  hit_grouping_loss_weight: positive(0.1).describe("Of the hits' choice of slot"),
  hit_grouping_background_weight: positive(0.1).describe("Of a hit that no target made"),
  hit_grouping_detector_balanced: off.describe("Tracker and calorimeter weigh the same"),
  hit_grouping_tracker_particle_balanced: off.describe("All charged tracks weigh the same"),
  tracker_overlap_loss_weight: weight(0, "Of the overlap of a slot's hits with its track's"),
  tracker_geometry_loss_weight: weight(0, "Of the distance of a slot's hits from its track"),
  tracker_curvature_loss_weight: weight(0, "Of the error in 1/pT of a circle through a slot's hits"),
  tracker_loss_max_hits: count(64, 4, 1024, "Hits that those two look at"),
};

const fields = z.strictObject({ ...decoderFields, ...queryFields, ...groupingFields, ...lossFields });
export type SetConfig = z.infer<typeof fields>;
type Option = keyof SetConfig;

/** Options that read the hits' positions and surfaces, which tracks and clusters lack. */
export const hitOnlyOptions = [
  "tracker_momentum_readout",
  "tracker_group_readout",
  "tracker_geometry_loss_weight",
  "tracker_curvature_loss_weight",
] as const satisfies readonly Option[];

const needGrouping: readonly Option[] = [
  ...hitOnlyOptions,
  "hit_grouping_sparse",
  "hit_grouping_detector_balanced",
  "hit_grouping_tracker_particle_balanced",
  "tracker_overlap_loss_weight",
];

function optionsThatNeedSeeds(config: SetConfig): Option[] {
  const switches = [
    "local_attention_radius",
    "use_aggregate_anchors",
    "use_seed_anchors",
    "hit_grouping",
  ] as const;
  const options: Option[] = switches.filter((option) => config[option]);
  if (config.attention_mode === "sectorized") options.push("attention_mode");
  if (config.proposal_mode === "grid-diverse") options.push("proposal_mode");
  return options;
}

function refuseConflicts(config: SetConfig, context: z.RefinementCtx): void {
  const refuse = (option: Option, message: string): void =>
    context.addIssue({ code: "custom", path: [option], message });
  if (config.query_init === "learned")
    for (const option of optionsThatNeedSeeds(config))
      refuse(option, 'it needs seeds, so set query_init to "input-conditioned" or leave it out');
  if (!config.hit_grouping)
    for (const option of needGrouping.filter((name) => config[name]))
      refuse(option, "it needs groups of hits, so set hit_grouping to true or leave it out");
  for (const option of ["tracker_momentum_readout", "hit_grouping_sparse"] as const)
    if (config[option] && config.tracker_group_readout)
      refuse(option, "it and tracker_group_readout exclude each other, so turn one off");
  if (config.hit_grouping_sparse && config.hit_grouping_topk > config.num_slots)
    refuse("hit_grouping_topk", `a hit cannot be shared among more than the ${config.num_slots} slots`);
  const { presence, pid, geometry, pt, energy } = config.matcher;
  if (presence + pid + geometry + pt + energy === 0)
    refuse("matcher", "every matching would cost the same, so give one weight a positive value");
}

/** MLPF's `set_decoder` section. */
export const setConfig = fields.superRefine(refuseConflicts);
