import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { RowChooser } from "../../src/api/evaluate/chosen-rows.ts";
import { mergeShards, planShards, runShard, submit, whyWhole } from "../../src/batch/index.ts";
import { mergedCounts } from "../../src/events/shard.ts";
import { compile, emulate, evaluate, ProgramBuilder, predict, Random, train } from "../../src/index.ts";
import { ExactTally, mergedTally } from "../../src/physics/exact-sum.ts";
import { run, simulate } from "../../src/triggers/run.ts";
import { dense } from "../quantize/float-models.ts";
import { modelOf } from "../quantize/support.ts";
import { csv, example, inPackage, workspace } from "../support/command.ts";
import { bytesAt, inShards, weightedEvents, withBuild } from "./support.ts";

const engine = "wasm";

describe("shards give the bytes and the summary of one run", () => {
  test.each(["csv", "tsv", "npy", "npz", "parquet"])("of emulate, to .%s", async (format) => {
    const { job, path, write } = await withBuild();
    // The second file makes the kept column float64, which a shard of the first cannot see.
    const data = [job.data, write("more.csv", csv({ b: [1, 9], a: [0, 1], id: [0.5, 2] })), job.data];
    const options = { ...job.options, keep: format === "npy" ? [] : ["id"], engine };
    const whole = await emulate(job.source, data, path(`whole.${format}`), options);
    expect(whole.warnings).toHaveLength(2);
    for (const count of format === "parquet" ? [1, 4] : [4]) {
      const out = path(`${count}.${format}`);
      expect(await inShards({ ...job, data, options, out }, count)).toEqual(whole);
      expect(bytesAt(out)).toBe(bytesAt(path(`whole.${format}`)));
    }
  });

  test("of predict on objects in ROOT files, whatever the engine", async () => {
    const { path } = workspace();
    const [source, data] = [example("electron.onnx"), example("signal.root")];
    const options = { features: example("features.json"), keep: ["run", "event"] };
    const whole = await predict(source, data, path("whole.npz"), options);
    const job = { command: "predict", source, data, out: path("out.npz"), options: { ...options, engine } };
    expect(await inShards(job, 3)).toEqual({ ...whole, engine });
    expect(bytesAt(path("out.npz"))).toBe(bytesAt(path("whole.npz")));
  });

  test("of evaluate, with weights, turn-ons and more rows than the layers are studied on", async () => {
    const { path, write } = workspace();
    const data = [write("one.csv", weightedEvents(14_000)), write("two.csv", weightedEvents(7000, 2))];
    const random = new Random(1);
    const model = modelOf([2], (builder, x) => dense(builder, random, dense(builder, random, x, 3), 1));
    await compile(model, path("build"), {
      columns: ["a", "b"],
      calibrate: write("few.csv", weightedEvents(300, 3)),
    });
    const options = {
      data,
      label: "label",
      weight: "weight",
      rateKhz: 9000,
      turnOns: ["b"],
      baseline: "a",
      engine,
    };
    const whole = await evaluate(path("build"), path("whole"), options);
    expect(whole.layerRows).toBeLessThan(21_000);
    const job = { command: "evaluate", build: path("build"), out: path("out"), options };
    expect(await inShards(job, 3)).toEqual(whole);
    expect(bytesAt(path("out"))).toEqual(bytesAt(path("whole")));
  });

  test.each([
    ["dt-showers", 270],
    ["endcap-muons", 1030],
    ["particle-flow", 2],
  ])("of simulate %s", async (trigger, events) => {
    const { path } = workspace();
    const whole = await simulate(trigger, path("whole.parquet"), { events, seed: 7 });
    const job = { command: "simulate", trigger, out: path("out.parquet"), options: { events, seed: 7 } };
    expect(await inShards(job, 3)).toEqual(whole);
    expect(bytesAt(path("out.parquet"))).toBe(bytesAt(path("whole.parquet")));
  });

  async function expectSameRun(trigger, data, options = {}) {
    const { path } = workspace();
    const whole = await run(trigger, data, path("whole.csv"), { ...options, engine });
    const job = { command: "run", trigger, data, out: path("out.csv"), options: { ...options, engine } };
    expect(await inShards(job, 3)).toEqual(whole);
    expect(readFileSync(path("whole.csv"), "utf8").split("\n").length).toBeGreaterThan(10);
    expect(bytesAt(path("out.csv"))).toBe(bytesAt(path("whole.csv")));
  }

  test("of run on hits whose events are scattered over the rows", async () => {
    const { path, read, write } = workspace();
    await simulate("dt-showers", path("hits.csv"), { events: 40 });
    const [header, ...rows] = read("hits.csv").trim().split("\n");
    const data = write("mixed.csv", [header, ...new Random(1).shuffle(rows)].join("\n"));
    await expectSameRun("dt-showers", data, {
      config: { link: { hitsPerBx: 1, lifetimeBx: 2 }, output: "stubs" },
    });
  });

  const regions = inPackage("examples/calorimeter/regions.parquet");
  test("of run ringer", () => expectSameRun("ringer", regions, { keep: ["label"] }));

  describe.runIf(process.env.TRIGSMITH_SLOW)("of run", () => {
    test("tau", () => expectSameRun("tau", regions));
    test("particle-flow", () =>
      expectSameRun("particle-flow", inPackage("examples/particle-flow/ttbar.parquet")));
    test.each([
      ["dt-showers", { output: "matches" }],
      ["endcap-muons", {}],
      ["overlap-muons", {}],
    ])("%s", async (trigger, config) => {
      const data = workspace().path("events.parquet");
      await simulate(trigger, data, { events: 1500 });
      await expectSameRun(trigger, data, { config });
    });
  });

  test("of a scan of seeds, with the spread of their figures", async () => {
    const { path, write, json } = workspace();
    const layers = [{ type: "dense", units: 1 }];
    const config = { data: { label: "label" }, model: { kind: "network", layers, epochs: 1 } };
    const options = {
      data: write("events.csv", weightedEvents(300)),
      columns: ["a", "b"],
      engine,
    };
    const { result: scan } = await submit(
      { command: "train", config, seeds: [5, 2], out: path("scan"), options },
      { scheduler: "local" },
    );
    await train(config, path("whole"), { ...options, seed: 2, threads: 1 });
    expect(bytesAt(path("scan/seed-2"))).toEqual(bytesAt(path("whole")));
    const [name, { mean, deviation, values }] = Object.entries(scan.figures).find(
      ([, each]) => each.deviation > 0,
    );
    expect(values[1]).toBe(name.split(".").reduce((inner, key) => inner[key], json("whole/metrics.json")));
    expect([mean, deviation]).toEqual([
      expect.closeTo((values[0] + values[1]) / 2, 9),
      expect.closeTo(Math.abs(values[0] - values[1]) / Math.SQRT2, 9),
    ]);
    expect(json("scan/scan.json")).toMatchObject(scan);
  });
});

test("a seed starts afresh if its checkpoint is of no use, and any number of threads may run it", async () => {
  const { path, write } = workspace();
  const config = { data: { label: "label" }, model: { kind: "trees", rounds: 2 } };
  const options = { data: write("events.csv", weightedEvents(200)), columns: ["a", "b"], engine };
  const job = { command: "train", config, seeds: [5], out: path("scan"), options };
  mkdirSync(path("shards/0/out"), { recursive: true });
  write("shards/0/out/checkpoint", "{}");
  const plan = await planShards(job, 1);
  await runShard({ ...plan, job: { ...job, options: { ...options, threads: 2 } } }, 0, path("shards"));
  expect(await mergeShards(plan, path("shards"))).toMatchObject({ seeds: [5], withoutModel: [] });
});

test("a merge refuses a missing shard, and one of another job", async () => {
  const { job, path } = await withBuild();
  const [plan, folder] = [await planShards(job, 3), path("shards")];
  for (const index of [0, 2]) await runShard(plan, index, folder);
  await expect(mergeShards(plan, folder)).rejects.toThrow("shard 1 of 3 is missing, so nothing was merged");
  await runShard(
    await planShards({ ...job, options: { ...job.options, columns: ["b", "a"] } }, 3),
    1,
    folder,
  );
  await expect(mergeShards(plan, folder)).rejects.toThrow("shard 1 of 3 is missing");
  await runShard(plan, 1, folder);
  rmSync(path("shards/2/rows.trigsmith-part.csv"));
  await expect(mergeShards(plan, folder)).rejects.toThrow("no such file");
  expect(existsSync(job.out)).toBe(false);
});

test("a design with state and a graph are not split", async () => {
  const { job, path, write } = await withBuild();
  const builder = new ProgramBuilder("delay");
  const last = builder.state("last", { bits: 3, signed: true });
  last.update(builder.input("x", { bits: 3, signed: true }));
  builder.output("y", last.value);
  await compile(builder.build(), path("delay"));
  const stream = { ...job, source: path("delay"), options: { columns: ["a"] } };
  await expect(planShards(stream, 2)).rejects.toThrow(/has state.*--shards 1/);
  expect(await whyWhole({ command: "evaluate", build: path("delay") })).toMatch("has state");
  await inShards(stream, 1);
  await emulate(stream.source, job.data, path("whole.csv"), stream.options);
  expect(bytesAt(job.out)).toBe(bytesAt(path("whole.csv")));
  const data = [write("nodes.csv", "node,a\n0,1\n"), write("edges.csv", "source,target\n0,0\n")];
  expect(await whyWhole({ command: "run", trigger: "graph-sage", data, out: job.out })).toMatch("neighbours");
});

test("what every shard would refuse is refused by the plan", async () => {
  const { job, path } = await withBuild();
  const planned = (changes, count = 2) => planShards({ ...job, ...changes }, count);
  await expect(planned({ options: { columns: ["a", "bb"] } })).rejects.toThrow('no column "bb"');
  await expect(planned({ out: path("out.npy") })).rejects.toThrow(
    `${path("out.npy")}: an npy file holds one array`,
  );
  await expect(planned({ out: job.data })).rejects.toThrow("would replace one of the inputs");
  await expect(planned({}, 1.5)).rejects.toThrow("--shards: 1.5 is not allowed");
});

test("sums of weights are exact, in any order and any grouping", () => {
  const tallyOf = (weights) => {
    const tally = new ExactTally();
    for (const weight of weights) tally.add(weight);
    return tally.terms;
  };
  expect(mergedTally([tallyOf([1e20, 1, 0.25]), tallyOf([-1e20])])).toEqual({
    count: 4,
    weight: 1.25,
    square: 2e40,
  });
  const weights = fc.array(fc.double({ min: -1e30, max: 1e30, noNaN: true }), { maxLength: 30 });
  const holds = fc.property(weights, weights, (left, right) => {
    const whole = mergedTally([tallyOf([...left, ...right])]);
    expect(mergedTally([tallyOf(right.toReversed()), tallyOf(left)])).toEqual(whole);
  });
  fc.assert(holds, { seed: 1, numRuns: 60 });
});

test("counts merge exactly past 2^24 and 2^32", () => {
  const counts = [2 ** 24 + 1, 2 ** 32 + 1, 1];
  const total = 2 ** 32 + 2 ** 24 + 3;
  const tallies = counts.map((count) => ({ count, weight: [count], square: [count] }));
  expect(mergedTally(tallies)).toEqual({ count: total, weight: total, square: total });
  const samples = counts.map((count) => ({ eventsRead: count, eventsCut: 1, rows: count - 1, objects: {} }));
  expect(mergedCounts(samples)).toMatchObject({ eventsRead: total, rows: total - 3 });
});

test("the chosen rows are those of the lowest keys, and of equal keys the earliest", () => {
  const holds = fc.property(
    fc.array(fc.integer({ min: -5, max: 5 }), { maxLength: 60, size: "max" }),
    (keys) => {
      const chooser = new RowChooser([{ name: "x", shape: [] }], 7);
      chooser.add({
        events: keys.length,
        keys: Int32Array.from(keys),
        tensors: [Float64Array.from(keys.keys())],
      });
      const lowest = [...keys.keys()].sort((left, right) => keys[left] - keys[right]).slice(0, 7);
      expect([...chooser.chosen.tensors[0]]).toEqual(lowest.sort((left, right) => left - right));
    },
  );
  fc.assert(holds, { seed: 1 });
});
