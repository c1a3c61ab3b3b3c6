/** `trigsmith/triggers`: the reference triggers, with `run` and `simulate` on as many threads as repay their start. */

export { run, simulate } from "./batch/threads.ts";
export * from "./triggers/index.ts";
