import type { Trigger } from "../types.ts";
import { type Config, configSchema } from "./config.ts";
import { run } from "./run.ts";

export const trigger: Trigger<Config> = {
  config: configSchema,
  study: async (request) => (await import("./study.ts")).study(request),
  run,
  whyWhole: () => undefined,
};
