/** The options of the element-wise output. */

import { z } from "zod";
import { real } from "../fields.ts";

const headModes = [
  "direct",
  "additive",
  "multiplicative",
  "linear",
  "direct-elemtype",
  "direct-elemtype-split",
  "linear-elemtype",
  "none",
] as const;
export type HeadMode = (typeof headModes)[number];

/** Of P(present), in either output mode. */
export const usualThreshold = 0.5;

function mode(usual: HeadMode, quantity: string): z.ZodDefault<z.ZodType<HeadMode, HeadMode>> {
  return z.enum(headModes).default(usual).describe(`The element-wise head of ${quantity}.`);
}

export const elementwiseFields = {
  pt_mode: mode("direct-elemtype", "log pT"),
  eta_mode: mode("none", "eta. With none, a particle has its element's"),
  sin_phi_mode: mode("none", "sin phi"),
  cos_phi_mode: mode("none", "cos phi"),
  energy_mode: mode(
    "direct-elemtype",
    "the part of log E that is due to mass. With none, particles are massless",
  ),
  presence_gamma: real(0, 0, 10, "Makes the element-wise presence loss focal. Hit recipes have 2."),
  presence_threshold: z
    .number()
    .gt(0)
    .lt(1)
    .default(usualThreshold)
    .describe("An element gives a particle if P(present) is above this. Lower finds more, and more fakes."),
  jet_loss_weight: z
    .number()
    .min(0)
    .default(0.2)
    .describe("Of an element-wise loss on the summed pT in each true jet. It is not part of MLPF."),
};
