/** Runs shards as processes of this machine, which end with it. */

import { type ChildProcess, spawn } from "node:child_process";
import { availableParallelism } from "node:os";
import { newOwnerName } from "../host/temporary.ts";
import { InputError } from "../tensor/errors.ts";
import { type JobState, jobScript, type Scheduler, type Site } from "./scheduler.ts";

const parentVariable = "TRIGSMITH_SHARD_PARENT";

/** For a shard to call now and then, since a `submit` that is killed outright cannot end it. */
export function exitIfOrphaned(): void {
  const parent = process.env[parentVariable];
  if (parent !== undefined && Number(parent) !== process.ppid) process.exit(1);
}

function refuseRequests({ partition, minutes, megabytes, schedulerOptions }: Site): void {
  const given = {
    "--partition": partition,
    "--time": minutes,
    "--memory": megabytes,
    "--scheduler-option": schedulerOptions[0],
  };
  const [flag] = Object.entries(given).find(([, value]) => value !== undefined) ?? [];
  if (flag) throw new InputError(flag, "the local scheduler has no use for it", "Leave it out.");
}

export function local(site: Site): Scheduler {
  refuseRequests(site);
  const { folder, cores, maxRunning = Math.max(1, Math.floor(availableParallelism() / cores)) } = site;
  const [states, running] = [new Map<string, JobState>(), new Set<ChildProcess>()];
  const waiting: (readonly [ticket: string, shard: number])[] = [];

  function start(ticket: string, shard: number): void {
    const env = { ...process.env, [parentVariable]: String(process.pid) };
    const child = spawn("/bin/sh", [jobScript, String(shard)], { cwd: folder, env, stdio: "ignore" });
    const end = (state: JobState): void => {
      running.delete(child);
      states.set(ticket, state);
      fill();
    };
    running.add(child);
    states.set(ticket, { phase: "running", state: "running" });
    child.on("error", ({ message }) => end({ phase: "failed", state: message }));
    child.on("exit", (status, signal) =>
      end({ phase: status === 0 ? "ended" : "failed", state: signal ?? `exit status ${status}` }),
    );
  }

  function fill(): void {
    for (const [ticket, shard] of waiting.splice(0, maxRunning - running.size)) start(ticket, shard);
  }

  function stop(): void {
    waiting.length = 0;
    for (const child of running) child.kill();
  }

  process.once("exit", stop);
  return {
    batchSize: Infinity,
    prepare: ([first]) => ["/bin/sh", jobScript, String(first)],
    async queue(shards) {
      const tickets = shards.map((shard) => {
        const ticket = newOwnerName();
        waiting.push([ticket, shard]);
        states.set(ticket, { phase: "waiting", state: "no free core" });
        return ticket;
      });
      fill();
      return tickets;
    },
    poll: async () => states,
    cancel: async () => stop(),
    close() {
      stop();
      process.off("exit", stop);
    },
  };
}
