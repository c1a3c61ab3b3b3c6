import { z } from "zod";
import { count, real } from "../fields.ts";

const link = z.strictObject({
  hitsPerBx: count(8, 1, 16, "What one link carries. Superlayers 1 and 3 share a link; 2 has its own."),
  lifetimeBx: count(4, 0, 64, "A hit that has waited longer for its link is dropped."),
  deadTimeBx: count(2, 0, 64, "A cell refuses hits for this long after one that it accepted."),
});

const stubs = z.strictObject({
  residualCm2: real(0.01, 0, 10, "The largest sum of squared residuals in one superlayer."),
  pairResidualCm2: real(0.1, 0, 10, "The same, for a stub through superlayers 1 and 3."),
  pairTimeNs: real(25, 0, 400, "Stubs of superlayers 1 and 3 pair up if their times differ by no more."),
  confirmCm: real(1, 0, 10, "How near a stub's extension two hits of the other superlayer must lie."),
});

const filter = z.strictObject({
  segment: z
    .enum(["extremes", "quartiles"])
    .default("extremes")
    .describe("The wires that end a shower. The profile's quartiles tag fewer stubs, and fewer by chance."),
  theta: z
    .enum(["report", "veto", "require"])
    .default("report")
    .describe("Keeps all matches, those that theta stubs do not contradict, or those that they confirm."),
  nearbyMrad: count(
    200,
    0,
    1000,
    "Two showers are nearby within this azimuth. Wider gives more chance pairs.",
  ),
  nearbyBx: count(4, 0, 64, "And within this many crossings."),
});

const simulation = z.strictObject({
  noiseHits: real(20, 0, 10_000, "The mean number of random hits in the barrel, in the 1 µs of an event."),
  decayShare: real(0.2, 0, 1, "The share of events with a long-lived particle in place of a muon."),
});

export const dtConfigSchema = z.strictObject({
  threshold: count(
    6,
    1,
    255,
    "Hits in a superlayer's window that make a shower. More is purer, and finds fewer.",
  ),
  windowBx: count(16, 1, 64, "A hit counts until it is older than this. 16 crossings are the longest drift."),
  output: z
    .enum(["showers", "hits", "stubs", "matches", "pairs"])
    .default("showers")
    .describe("The table that run writes."),
  link: link.prefault({}),
  stubs: stubs.prefault({}),
  filter: filter.prefault({}),
  simulation: simulation.prefault({}),
  studyEvents: count(4000, 10, 200_000, "How many whole-barrel events a study generates."),
});

export type DtConfig = Readonly<z.infer<typeof dtConfigSchema>>;

export const dtDefaults: DtConfig = dtConfigSchema.parse({});
