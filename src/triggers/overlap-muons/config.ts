import { z } from "zod";
import { count, deviceFields, languageList, real } from "../fields.ts";
import { windowsSchema } from "./graph.ts";

const floatKinds = ["graph-sage", "message-passing"] as const;
export type FloatKind = (typeof floatKinds)[number];

const simulation = z.strictObject({
  muon: z
    .enum(["prompt", "displaced", "none"])
    .default("prompt")
    .describe("The leading muon of each event that simulate writes."),
  pileup: count(200, 0, 1000, "Collisions in each crossing, for simulate and for a study's efficiencies."),
});

const samples = z.strictObject({
  tracks: count(
    300_000,
    1000,
    3_000_000,
    "Simulated muons that the track network trains on. Each is also used as its mirror image.",
  ),
  graphs: count(40_000, 500, 500_000, "The same for the edge network and the float networks."),
  test: count(
    60_000,
    1000,
    2_000_000,
    "Muons in each of the validation and test samples, prompt and displaced.",
  ),
  rate: count(200_000, 1000, 5_000_000, "Weighted sector events for each rate."),
});

const network = z.strictObject({
  edgeUnits: count(4, 1, 16, "Hidden units on each of the 220 edges. They make much of the area."),
  fitUnits: z
    .array(z.int().min(1).max(256))
    .max(6)
    .default([48, 40, 24])
    .describe("Hidden layers of the network that measures the track."),
  floatUnits: count(24, 4, 128, "The width of the float networks."),
  compare: z
    .array(z.enum(floatKinds))
    .default([...floatKinds])
    .describe("The float networks that are trained for comparison."),
});

const training = z.strictObject({
  edgeEpochs: count(
    6,
    1,
    10_000,
    "Passes over the graphs, for the firmware's edge network and for the float ones.",
  ),
  fitEpochs: count(24, 1, 10_000, "Passes over the tracks."),
  learningRate: z
    .number()
    .positive()
    .max(1)
    .default(0.006)
    .describe("Adam's at the start. It falls as a cosine."),
  edgeRate: z
    .number()
    .positive()
    .max(1)
    .default(0.015)
    .describe("The same for the firmware's edge network, whose weights are coarser."),
  dataShare: real(
    0.08,
    0,
    0.9,
    "The share of the tracks in an epoch that come from --data, which are repeated to fill it.",
  ),
  missCost: real(
    3,
    1,
    1000,
    "How much worse too low a pT is than too high a one. Higher gives a flatter plateau, and more rate.",
  ),
});

const hardware = z.strictObject({
  clockMHz: z.number().positive().default(240).describe("Six ticks per 25 ns bunch crossing."),
  ...deviceFields,
  languages: languageList
    .default(["verilog"])
    .describe("Those written to build/. With none, the firmware is left out."),
});

export const configSchema = z.strictObject({
  output: z
    .enum(["prompt", "all"])
    .default("prompt")
    .describe("run writes pt and charge. With all, it adds freePt, freeCharge, d0, displaced and layers."),
  thresholdGeV: real(20, 5, 50, "The trigger threshold of a study's efficiencies and rates."),
  leastLayers: count(
    5,
    3,
    18,
    "A study on simulation counts tracks with this many layers, since fewer are often pile-up stubs that line up.",
  ),
  patternRanking: z
    .enum(["layers", "sum"])
    .default("layers")
    .describe("Golden patterns rank by fired layers and then by their sum, or by the sum alone."),
  windows: windowsSchema
    .prefault({})
    .describe("Which stubs an edge joins. run takes those stored with the weights."),
  simulation: simulation.prefault({}).describe("The events' conditions."),
  samples: samples.prefault({}).describe("The sizes of a study's simulated samples."),
  network: network.prefault({}).describe("The sizes of the networks."),
  training: training.prefault({}).describe("Of the networks."),
  hardware: hardware.prefault({}).describe("As the options of compile."),
});

export type Config = z.output<typeof configSchema>;
