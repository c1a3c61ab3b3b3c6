import type { Trigger } from "../types.ts";
import { type DtConfig, dtConfigSchema } from "./config.ts";

export const trigger: Trigger<DtConfig> = {
  config: dtConfigSchema,
  study: async (request) => (await import("./study.ts")).studyDt(request),
  run: async (request) => (await import("./run.ts")).runDt(request),
  whyWhole: () => undefined,
  simulate: async (request) => (await import("./simulate.ts")).simulateDt(request),
};
