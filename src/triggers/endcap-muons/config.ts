import { z } from "zod";
import { count, real } from "../fields.ts";

const file = (text: string): z.ZodDefault<z.ZodNullable<z.ZodString>> =>
  z.string().min(1).nullable().default(null).describe(text);

const training = z.strictObject({
  muons: count(
    150_000,
    5000,
    4_000_000,
    "Simulated prompt muons to train on. Half as many displaced ones join them.",
  ),
  epochs: count(30, 1, 1000, "Passes in floating point. Half as many follow while the widths are learned."),
  d0Weight: real(
    0.2,
    0,
    100,
    "The weight of d0 in the displaced network's loss. More gives up pT resolution for it.",
  ),
  luts: count(13_000, 500, 200_000, "The LUTs that each network aims at."),
  windowTail: real(
    0.05,
    0,
    0.25,
    "The share of stubs left outside each side of a learned window. More gives fewer fakes.",
  ),
});

const simulation = z.strictObject({
  pileUp: real(200, 0, 1000, "Collisions in a crossing. The stubs that they add grow in proportion."),
  displacedShare: real(0.3, 0, 1, "The share of displaced muons in what simulate writes."),
  testMuons: count(60_000, 2000, 4_000_000, "Simulated prompt muons that a study measures on."),
});

export const endcapConfigSchema = z.strictObject({
  patterns: z
    .enum(["all", "prompt"])
    .default("all")
    .describe("Run 3 has the 9 prompt patterns alone, which lose muons at large d0."),
  gem: z
    .boolean()
    .default(true)
    .describe("Whether GE1/1, GE2/1 and ME0 are used. The networks must be trained to match."),
  stubsPerSite: count(
    6,
    1,
    16,
    "What a sector takes from one site. Those of lowest quality are cut, then the last.",
  ),
  roads: count(4, 1, 8, "The roads of a sector that become tracks. One muon can take two or three."),
  d0Veto: z
    .boolean()
    .default(true)
    .describe("Demotes a prompt track to 2 GeV if its network finds it far from the beam."),
  thresholdGeV: real(20, 4, 50, "The threshold that a study measures at."),
  bank: file("A pattern bank for a study to use in place of learning one."),
  tables2021: file(
    "The tables of the 2021 firmware. With them, run applies that algorithm to its own kind of stubs.",
  ),
  training: training.prefault({}),
  simulation: simulation.prefault({}),
});

export type EndcapConfig = Readonly<z.infer<typeof endcapConfigSchema>>;

export const endcapDefaults: EndcapConfig = endcapConfigSchema.parse({});
