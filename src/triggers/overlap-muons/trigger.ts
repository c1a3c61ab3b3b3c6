/** The overlap muon track finder. See docs/overlap-muons.md. */

import type { Trigger } from "../types.ts";
import { type Config, configSchema } from "./config.ts";

export const trigger: Trigger<Config> = {
  config: configSchema,
  study: async (request) => (await import("./study.ts")).study(request),
  run: async (request) => (await import("./run.ts")).run(request),
  whyWhole: () => undefined,
  simulate: async (request) => (await import("./run.ts")).simulate(request),
};
