/** The reference triggers. They are written on the library's public exports alone. */

export * as calorimeter from "./calorimeter/index.ts";
export { listTriggers } from "./catalog.ts";
export * as dtShowers from "./dt-showers/index.ts";
export * as endcapMuons from "./endcap-muons/index.ts";
export * as graphSage from "./graph-sage/index.ts";
export * as muons from "./muons/index.ts";
export * as overlapMuons from "./overlap-muons/index.ts";
export * as particleFlow from "./particle-flow/index.ts";
export * as ringer from "./ringer/index.ts";
export { type RunOptions, run, type SimulateOptions, simulate } from "./run.ts";
export { configSchema, defaultConfig } from "./settings.ts";
export { type Study, type StudyOptions, study } from "./study.ts";
export * as tau from "./tau/index.ts";
export type { Outcome } from "./types.ts";
