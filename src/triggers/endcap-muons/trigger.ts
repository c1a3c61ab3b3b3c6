import { InputError } from "../../index.ts";
import type { Trigger } from "../types.ts";
import { type EndcapConfig, endcapConfigSchema } from "./config.ts";

function without2021<Request extends Readonly<{ config: EndcapConfig }>>(request: Request): Request {
  if (request.config.tables2021)
    throw new InputError(
      'config "tables2021"',
      "only run has the 2021 algorithm",
      "Leave it out to work on the 2019 one.",
    );
  return request;
}

export const trigger: Trigger<EndcapConfig> = {
  config: endcapConfigSchema,
  study: async (request) => (await import("./study.ts")).studyEndcap(without2021(request)),
  run: async (request) => (await import("./run.ts")).runEndcap(request),
  whyWhole: () => undefined,
  simulate: async (request) => (await import("./simulate.ts")).simulateEndcap(without2021(request)),
};
