/** What runs on a node: one shard of the plan in a work folder. What it prints goes to that shard's log. */

import { subscribe } from "node:diagnostics_channel";
import { hostname, tmpdir } from "node:os";
import { resolve, sep } from "node:path";
import { logProgress, type Progress } from "../api/progress.ts";
import { openedFiles, writeFileAtomically } from "../host/files.ts";
import { exists } from "../host/folder.ts";
import { InputError } from "../tensor/errors.ts";
import { exitIfOrphaned } from "./local.ts";
import { checksumsOf, type Marks, type Receipt, receiptPath, stampOf } from "./receipts.ts";
import { runShard, shardFolder } from "./shards.ts";
import { type Order, shardsFolder } from "./work-folder.ts";

/** Configs name further files, so only watching tells all that a result depends on. */
async function withInputsNoted(folder: string, work: () => Promise<void>): Promise<Marks> {
  const stamps = new Map<string, string>();
  subscribe(openedFiles, (opened) => {
    const path = resolve(String(opened));
    if (!stamps.has(path) && !path.startsWith(folder + sep)) stamps.set(path, stampOf(path));
  });
  await work();
  const wasScratch = (path: string): boolean => path.startsWith(resolve(tmpdir())) && !exists(path);
  return Object.fromEntries([...stamps].filter(([path]) => !wasScratch(path)));
}

async function receiptOf({ folder, plan }: Order, shards: string, index: number): Promise<Receipt> {
  const log = logProgress(console.error);
  const onProgress = (progress: Progress): void => {
    exitIfOrphaned();
    log(progress);
  };
  try {
    const inputs = await withInputsNoted(folder, () => runShard(plan, index, shards, { onProgress }));
    return { inputs, outputs: checksumsOf(shardFolder(shards, index)) };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    console.error(`error: ${error.message}`);
    return { refusal: { place: error.place, reason: error.reason, remedy: error.remedy } };
  }
}

/** The entry of the script that `submit` writes. It gives the exit status. */
export async function workOn(order: Order, index: number): Promise<number> {
  console.error(`Shard ${index} of ${order.plan.count} runs as process ${process.pid} on ${hostname()}.`);
  process.chdir(order.directory);
  const shards = shardsFolder(order.folder, order);
  const receipt = await receiptOf(order, shards, index);
  writeFileAtomically(receiptPath(shards, index), JSON.stringify(receipt));
  return "refusal" in receipt ? 2 : 0;
}
