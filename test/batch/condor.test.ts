import { execFileSync } from "node:child_process";
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { submit } from "../../src/batch/index.ts";
import { emulate } from "../../src/index.ts";
import { awkwardName, bytesAt, stubEnv, withBuild } from "./support.ts";

const condorSubmit = process.env.TRIGSMITH_CONDOR_SUBMIT;
const condor = { scheduler: "condor", shards: 3 };

test.skipIf(!condorSubmit)("condor_submit -dry-run reads the submit file as it is meant", async () => {
  const { job, path } = await withBuild();
  const schedulerOptions = ["+JobFlavour = \"$(Process) $ENV(HOME) 'x'\"", "priority=5"];
  const requests = { time: "2h", memory: "1.5G", schedulerOptions, work: path(awkwardName) };
  const threaded = { ...job, options: { ...job.options, threads: 2 } };
  const { work, commandLine } = await submit(threaded, { ...condor, ...requests, step: "write" });
  expect(commandLine).toBe("condor_submit -terse job.sub");
  // With no configuration file, it knows of no pool.
  const env = { ...process.env, CONDOR_CONFIG: "ONLY_ENV" };
  execFileSync(condorSubmit, ["-dry-run", "jobs.ad", "job.sub"], { cwd: work, env, stdio: "pipe" });
  const lines = readFileSync(join(work, "jobs.ad"), "utf8").split("\n");
  const valuesOf = (name) =>
    lines.filter((line) => line.startsWith(`${name}=`)).map((line) => line.slice(name.length + 1));
  expect(valuesOf("Args")).toEqual(['"0"', '"1"', '"2"']);
  expect(["RequestMemory", "RequestCpus", "AllowedExecuteDuration", "JobPrio"].flatMap(valuesOf)).toEqual([
    "1536",
    "2",
    "7200",
    "5",
  ]);
  expect(valuesOf("JobFlavour")).toEqual(["\"$(Process) $ENV(HOME) 'x'\""]);
  expect(valuesOf("Iwd").map(JSON.parse)).toEqual([work]);
  expect(valuesOf("Cmd").map(JSON.parse)).toEqual([join(work, "job.sh")]);
});

test("with stand-ins for HTCondor's clients, a held job is removed and retried", async () => {
  const { job, path, write, read, folder } = await withBuild();
  // The second cluster's job is held. Every other job has run by the time that it is queued.
  const clients = {
    condor_submit: `echo >>../clusters; cluster=$(wc -l <../clusters); : >../held
      for shard in $(sed -n 's/^queue shard in (\\(.*\\))$/\\1/p' job.sub); do
        if [ $cluster$shard = 21 ]; then printf '2\\t0\\t5\\tover its memory\\n' >../held; else ./job.sh $shard; fi
      done
      echo "$cluster.0 - $cluster.0"`,
    condor_q: "cat ../held",
    condor_rm: 'echo "$2" >../removed; : >../held',
  };
  for (const [name, script] of Object.entries(clients))
    chmodSync(write(name, `#!/bin/sh\n${script}\n`), 0o755);
  stubEnv("PATH", `${folder}:${process.env.PATH}`);
  const notes = [];
  const { retried } = await submit(job, {
    ...condor,
    shards: 2,
    maxRunning: 1,
    onNote: (note) => notes.push(note),
  });
  expect([retried, notes[1]]).toEqual([
    1,
    expect.stringMatching(/^Shard 1 failed, and runs again.*held: over its memory/),
  ]);
  expect(read("clusters")).toHaveLength(3);
  expect(read("removed")).toMatch(/^JobBatchName == "trigsmith-\w+" && JobStatus == 5\n$/);
  await emulate(job.source, job.data, path("whole.csv"), job.options);
  expect(bytesAt(job.out)).toBe(bytesAt(path("whole.csv")));
});

test("a setting cannot start another line of the submit file", async () => {
  const { job } = await withBuild();
  for (const option of ["a = 1\nqueue 5", "a = 1 \\", "queue 5", "include : other"])
    await expect(submit(job, { ...condor, schedulerOptions: [option], step: "write" })).rejects.toThrow(
      "is not a setting of HTCondor",
    );
  await expect(submit(job, { ...condor, partition: "short" })).rejects.toThrow("HTCondor has no partitions");
});
