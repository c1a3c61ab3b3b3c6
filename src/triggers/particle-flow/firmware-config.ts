import { z } from "zod";
import { count, deviceFields, languageList } from "../fields.ts";

export const firmwareConfig = z
  .strictObject({
    languages: languageList
      .default(["verilog"])
      .describe("Those written to build/. With none, the firmware is left out."),
    elements: count(8, 2, 32, "The leading elements of a region that the firmware takes."),
    width: count(8, 2, 64, "Features in each hidden layer."),
    bits: count(6, 3, 12, "Of each weight. Activations have two more."),
    steps: count(3000, 1, 1_000_000, "Training steps, in float and again quantised."),
    clockMHz: z.number().positive().default(240).describe("Six ticks per 25 ns bunch crossing."),
    ...deviceFields,
  })
  .prefault({})
  .describe("The small fixed-size model that a study compiles.");

export type FirmwareConfig = z.output<typeof firmwareConfig>;
