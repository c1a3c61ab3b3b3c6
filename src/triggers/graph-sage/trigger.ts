/** GraphSAGE on fixed 8-node subgraphs. See docs/graph-sage.md. */

import type { Trigger } from "../types.ts";
import { type Config, configSchema } from "./config.ts";
import { findGraphFiles } from "./read-graph.ts";

export const trigger: Trigger<Config> = {
  config: configSchema,
  study: async (request) => (await import("./study.ts")).study(request),
  run: async (request) => (await import("./run.ts")).run(request),
  whyWhole: ({ data }) => findGraphFiles(data) && "a node's neighbours may lie anywhere in its graph",
};
