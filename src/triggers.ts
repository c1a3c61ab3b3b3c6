/** `trigsmith/triggers`: the reference triggers, with `run` and `simulate` on as many threads as repay their start. */

export { run, simulate } from "./batch/threads.ts";
export * as calorimeter from "./triggers/calorimeter/index.ts";
export { listTriggers } from "./triggers/catalog.ts";
export * as dtShowers from "./triggers/dt-showers/index.ts";
export * as endcapMuons from "./triggers/endcap-muons/index.ts";
export * as graphSage from "./triggers/graph-sage/index.ts";
export * as muons from "./triggers/muons/index.ts";
export * as overlapMuons from "./triggers/overlap-muons/index.ts";
export * as particleFlow from "./triggers/particle-flow/index.ts";
export * as ringer from "./triggers/ringer/index.ts";
export type { RunOptions, SimulateOptions } from "./triggers/run.ts";
export { configSchema, defaultConfig } from "./triggers/settings.ts";
export { type Study, type StudyOptions, study } from "./triggers/study.ts";
export * as tau from "./triggers/tau/index.ts";
export type { Outcome } from "./triggers/types.ts";
