/** What a shard leaves beside its files: which inputs it read and what it wrote, or why it failed. */

import { readdirSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { crc32 } from "node:zlib";
import { openFile, readJson } from "../host/files.ts";
import { exists } from "../host/folder.ts";
import { InputError } from "../tensor/errors.ts";
import { shardFolder } from "./shards.ts";

/** By path. */
export type Marks = Readonly<Record<string, string>>;

export type Receipt =
  | Readonly<{ inputs: Marks; outputs: Marks }>
  | Readonly<{ refusal: Pick<InputError, "place" | "reason" | "remedy"> }>;

const blockBytes = 2 ** 22;

export function receiptPath(shards: string, index: number): string {
  return `${shardFolder(shards, index)}.json`;
}

/** Tells a changed input without reading it. Device numbers differ between nodes, so they play no part. */
export function stampOf(path: string): string {
  const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
  return stats ? `${stats.size} ${stats.mtimeNs}` : "missing";
}

function checksumOf(path: string): string {
  const file = openFile(path);
  try {
    let checksum = 0;
    const block = new Uint8Array(Math.min(blockBytes, file.size));
    for (let position = 0; position < file.size; position += blockBytes) {
      const bytes = block.subarray(0, file.size - position);
      file.readInto(bytes, position);
      checksum = crc32(bytes, checksum);
    }
    return `${file.size} ${checksum}`;
  } finally {
    file.close();
  }
}

/** Hidden files are the drafts of killed attempts. */
export function checksumsOf(folder: string): Marks {
  const paths = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter(
    (path) => !basename(path).startsWith(".") && statSync(join(folder, path)).isFile(),
  );
  return Object.fromEntries(paths.map((path) => [path, checksumOf(join(folder, path))]));
}

/** A node that crashes can leave a file of any content. */
export function readReceipt(shards: string, index: number): Receipt | undefined {
  try {
    const receipt = Object(readJson(receiptPath(shards, index)));
    return receipt.refusal || (receipt.inputs && receipt.outputs) ? receipt : undefined;
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

/** The first input that is no longer as the shard found it. */
export function changedInput(inputs: Marks): string | undefined {
  return Object.keys(inputs).find((path) => stampOf(path) !== inputs[path]);
}

/** The first output that is no longer as the shard left it. */
export function damagedOutput(shards: string, index: number, outputs: Marks): string | undefined {
  const paths = Object.keys(outputs).map((path) => [join(shardFolder(shards, index), path), outputs[path]]);
  return paths.find(([path, checksum]) => !exists(path) || checksumOf(path) !== checksum)?.[0];
}
