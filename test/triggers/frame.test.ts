import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { InputError } from "../../src/index.ts";
import { paragraphs, shippedFile, svg, writeFileAtomically } from "../../src/toolkit.ts";
import { configSchema, defaultConfig, listTriggers, run, simulate, study } from "../../src/triggers.ts";
import { workspace } from "../support/command.ts";

const toy = {
  config: z.strictObject({
    thresholdGeV: z.number().default(20),
    window: z.strictObject({ eta: z.number().default(1), phi: z.number().default(2) }).prefault({}),
  }),
  study: vi.fn(),
  run: vi.fn(),
  simulate: vi.fn(),
};

vi.mock(import("../../src/triggers/catalog.ts"), async (original) => {
  const real = await original();
  return {
    ...real,
    loadTrigger: async (name: string) => (name.startsWith("toy") ? toy : real.loadTrigger(name)),
  };
});

beforeEach(() => {
  vi.resetAllMocks();
  for (const command of [toy.run, toy.simulate]) command.mockResolvedValue({ counts: {} });
  toy.study.mockImplementation(async ({ directory, seed, data }) => {
    writeFileAtomically(join(directory, "weights", `seed${seed}.txt`), "weights");
    if (!data) writeFileAtomically(join(directory, "sample", "events.csv"), "x\n1\n");
    const drawings = new Map([["curve", svg(10, 10, "curve", [])]]);
    return {
      sample: "<b>toys</b>",
      metrics: { efficiency: 0.5 },
      summary: [],
      page: paragraphs(["body"]),
      drawings,
    };
  });
});

describe("study", () => {
  test("writes metrics, the whole config, plots and a page, and labels a demonstration", async () => {
    const { path, json, read } = workspace();
    const { metrics, warnings } = await study("toy", path("out"), { config: { thresholdGeV: 5 } });
    expect(metrics).toMatchObject({ trigger: "toy", seed: 1, demonstration: true, efficiency: 0.5 });
    expect(json("out/metrics.json")).toMatchObject(metrics);
    expect(json("out/config.json")).toEqual({ thresholdGeV: 5, window: { eta: 1, phi: 2 } });
    expect(read("out/plots/curve.svg")).toContain("<svg");
    expect(read("out/report.html")).toContain("&lt;b&gt;toys");
    expect(read("out/report.html")).toContain(warnings[0]);
    expect((await study("toy", path("out"), { data: "events.csv" })).warnings).toEqual([]);
  });

  test("replaces an earlier study, but not the user's files or its own data", async () => {
    const { path, write, snapshot } = workspace();
    for (const data of ["out/sample", "out/sample/events.csv"]) {
      const folder = `${data.length}-`;
      await study("toy", path(`${folder}out`));
      write(`${folder}out/notes.txt`, "mine");
      await study("toy", path(`${folder}out`), { seed: 2, data: path(folder + data) });
      const files = Object.keys(snapshot(`${folder}out`));
      expect(files).toEqual(expect.arrayContaining(["notes.txt", "sample/events.csv", "weights/seed2.txt"]));
      expect(files).not.toContain("weights/seed1.txt");
    }
  });

  test("refuses the folder of another command before it starts", async () => {
    const { path, write } = workspace();
    mkdirSync(path("trained"));
    write("trained/model.onnx", "weights");
    write("trained/metrics.json", JSON.stringify({ files: ["model.onnx", "metrics.json"] }));
    await expect(study("toy", path("trained"))).rejects.toThrow("in the way");
    expect(toy.study).not.toHaveBeenCalled();
  });

  test("leaves earlier output whole when it fails", async () => {
    const { path, snapshot } = workspace();
    await study("toy", path("out"));
    const before = snapshot("out");
    toy.study.mockImplementation(async ({ directory }) => {
      writeFileAtomically(join(directory, "weights", "seed1.txt"), "half");
      throw new InputError("events", "damaged", "Copy them again.");
    });
    for (const folder of ["out", "new"]) await expect(study("toy", path(folder))).rejects.toThrow("damaged");
    expect(snapshot("out")).toEqual(before);
    expect(existsSync(path("new"))).toBe(false);
  });

  test.each([
    [{ config: { window: { etta: 1 } } }, /window.*"etta".*eta/s],
    [{ config: { thresholdGeV: "20" } }, /thresholdGeV.*number/],
    [{ config: [] }, /object/],
    [{ seed: 1.5 }, /--seed/],
  ])("refuses %j", (options, message) =>
    expect(study("toy", workspace().path("out"), options)).rejects.toThrow(message),
  );
});

describe("run", () => {
  test("takes the weights that ship, or those and the config of a study, with single keys changed", async () => {
    const { path } = workspace();
    await run("toy", "in.csv", "out.csv", { columns: ["x"] });
    expect(toy.run.mock.lastCall?.[0]).toMatchObject({
      weights: shippedFile("weights", "toy"),
      options: { columns: ["x"] },
    });
    await study("toy", path("s"), { config: { thresholdGeV: 5, window: { eta: 3 } } });
    await run("toy", "in.csv", "out.csv", { from: path("s"), config: { window: { phi: 4 } } });
    expect(toy.run.mock.lastCall?.[0]).toMatchObject({
      weights: path("s/weights"),
      config: { thresholdGeV: 5, window: { eta: 3, phi: 4 } },
    });
  });

  test("refuses a folder that is not its study", async () => {
    const { path, folder } = workspace();
    await study("toy2", path("s"));
    await expect(run("toy", "in.csv", "out.csv", { from: path("s") })).rejects.toThrow("a study of toy2");
    await expect(run("toy", "in.csv", "out.csv", { from: folder })).rejects.toThrow(
      "not the folder of a study",
    );
  });
});

test("simulate checks its count, and says if there is no simulation", async () => {
  await simulate("toy", "out.csv", { events: 3, seed: 7 });
  expect(toy.simulate.mock.lastCall?.[0]).toMatchObject({ events: 3, seed: 7, config: { thresholdGeV: 20 } });
  await expect(simulate("toy", "out.csv", { events: 0 })).rejects.toThrow("--events");
  await expect(simulate("graph-sage", "out.csv", { events: 1 })).rejects.toThrow("no fast simulation");
});

test.each(listTriggers())("$name has a strict config with a default for every key", async ({ name }) => {
  const [config, schema] = [await defaultConfig(name), Object(await configSchema(name))];
  expect(schema.additionalProperties).toBe(false);
  expect(schema.required ?? []).toEqual([]);
  expect(Object.keys(schema.properties)).toEqual(expect.arrayContaining(Object.keys(Object(config))));
});

test("the command line lists triggers, writes a config once, and answers mistakes with status 2", () => {
  const { run: command, json } = workspace();
  expect(JSON.parse(command("list", "--json").stdout)).toEqual(listTriggers());
  expect(command("init", "graph-sage", "-o", "config.json").status).toBe(0);
  expect(json("config.json").hidden).toBe(24);
  expect(command("init", "graph-sage", "-o", "config.json")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("exists already"),
  });
  expect(command("study", "graphsage", "-o", "out")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("graph-sage"),
  });
});
