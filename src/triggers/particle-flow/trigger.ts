/** Machine-learned particle flow. See docs/particle-flow.md. */

import type { Trigger } from "../types.ts";
import { type Config, configSchema } from "./config.ts";

export const trigger: Trigger<Config> = {
  config: configSchema,
  study: async (request) => (await import("./study.ts")).study(request),
  run: async (request) => (await import("./run.ts")).run(request),
  simulate: async (request) => (await import("./hits/simulate.ts")).simulate(request),
  whyWhole: () => undefined,
};
