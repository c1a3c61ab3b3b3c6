/** Temporary files and folders. Each carries its owner's name, so that a later run can clear up after a killed one. */

import { channel } from "node:diagnostics_channel";
import { lstatSync, readdirSync, readlinkSync, rmSync } from "node:fs";
import { hostname } from "node:os";
import { basename, dirname, join } from "node:path";
import { crc32 } from "node:zlib";

/** Whether a process on another machine still runs cannot be asked, so its files are left for longer than a job lasts. */
const abandonedAfterMs = 14 * 24 * 3600 * 1000;
const ownerName = /^([0-9a-f]{1,8})-(\d{1,9})-[0-9a-z]+$/;

/** Told just before an event file is begun, since an interrupt from then on would leave its draft behind. */
export const eventDrafts = "trigsmith:event-draft";

export function announceEventDraft(path: string): void {
  channel(eventDrafts).publish(path);
}

const claimed = new Set<string>();
let isWatchingExit = false;
let machine: string | undefined;

/** Containers may share a host's name, and still number their processes apart. */
function processNamespace(): string {
  try {
    return readlinkSync("/proc/self/ns/pid");
  } catch {
    return "";
  }
}

function thisMachine(): string {
  machine ??= crc32(`${hostname()} ${processNamespace()}`).toString(16);
  return machine;
}

export function newOwnerName(): string {
  return `${thisMachine()}-${process.pid}-${Math.random().toString(36).slice(2, 10)}`;
}

/** Whether the owner is known to have ended. */
export function hasEnded(owner: string): boolean {
  const [, itsMachine, pid] = ownerName.exec(owner) ?? [];
  if (itsMachine !== thisMachine()) return false;
  try {
    // Signal 0 only asks.
    return !process.kill(Number(pid), 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}

/** A new path that starts with `prefix`. Whatever is there when the process exits is removed. */
export function claimTemporaryPath(prefix: string): string {
  if (!isWatchingExit)
    process.once("exit", () => {
      for (const path of claimed) removeTemporary(path);
    });
  isWatchingExit = true;
  const path = prefix + newOwnerName();
  claimed.add(path);
  return path;
}

export function removeTemporary(path: string): void {
  claimed.delete(path);
  try {
    rmSync(path, { recursive: true, force: true, maxRetries: 2 });
  } catch {
    // What cannot be removed, as on a read-only disk or from another user, must not fail the job.
  }
}

/** Removes what runs that have ended left under `prefix`. */
export function removeLeftovers(prefix: string): void {
  const [folder, start] = [dirname(prefix), basename(prefix)];
  try {
    for (const name of readdirSync(folder)) {
      const owner = name.slice(start.length);
      if (!name.startsWith(start) || !ownerName.test(owner)) continue;
      const writtenMs = lstatSync(join(folder, name), { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
      if (hasEnded(owner) || Date.now() - writtenMs > abandonedAfterMs) removeTemporary(join(folder, name));
    }
  } catch {
    // A folder may take files and still refuse to be listed.
  }
}
