/** `trigsmith/batch`: splits a command into shards, runs them on a batch system, and merges them. */

export type { Job, JobResults, ShardPlan } from "./jobs.ts";
export type { Scan } from "./seeds.ts";
export { mergeShards, planShards, runShard, whyWhole } from "./shards.ts";
export { type Submission, type SubmitOptions, submit } from "./submit.ts";
export { workOn } from "./worker.ts";
