import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { configSchema } from "../../../src/triggers/particle-flow/config.ts";
import { splitEvents } from "../../../src/triggers/particle-flow/samples.ts";
import { run, simulate, study } from "../../../src/triggers.ts";
import { inPackage, workspace } from "../../support/command.ts";

const tiny = { attention: { num_convs: 0, num_heads: 1, head_dim: 8 }, task_queries: false, batch_size: 4 };
const fixture = (name) => inPackage(`test/triggers/particle-flow/fixtures/${name}.parquet`);

test("each file gives its last events to the test, and events of one origin stay together", () => {
  const file = (first, length, origin) =>
    Array.from({ length }, (_, at) => ({ id: first + at, truth: { origin: origin?.(at) } }));
  const idsOf = (files) =>
    Object.values(splitEvents(files, configSchema.parse({}))).map((part) => part.map(({ id }) => id));
  expect(idsOf([file(0, 8), file(100, 16)]).slice(1)).toEqual([
    [6, 112, 113],
    [7, 114, 115],
  ]);
  expect(idsOf([file(0, 16, (at) => at % 8), file(100, 8, (at) => at)]).slice(1)).toEqual([
    [6, 14, 106],
    [7, 15, 107],
  ]);
  expect(idsOf(Array.from({ length: 16 }, (_, at) => file(at, 1))).map(({ length }) => length)).toEqual([
    12, 2, 2,
  ]);
});

test("a study of simulated hits needs no word of them in the config, and says what they are", async () => {
  const { path, read } = workspace();
  await simulate("particle-flow", path("hits.parquet"), {
    events: 8,
    config: { simulation: { jet_gun: {} } },
  });
  const options = { data: path("hits.parquet"), config: { ...tiny, num_steps: 2 }, engine: "wasm" };
  const { metrics, sample } = await study("particle-flow", path("hits"), options);
  expect(metrics).toMatchObject({ dataset: "cld_hits", simpleSimulation: true, events: { test: 1 } });
  expect([sample, read("hits/plots/jet-response.svg")]).toEqual([
    expect.stringContaining("a simple simulation"),
    expect.stringContaining("simply simulated hits"),
  ]);
  expect(read("hits/report.html")).not.toMatch(/NaN|undefined/);
  expect(existsSync(path("hits/build"))).toBe(false);
  await expect(
    run("particle-flow", fixture("mlpf-nan"), path("out.csv"), { from: path("hits") }),
  ).rejects.toThrow("the model was trained on hits");
}, 120_000);

test("a sample that leaves no event to test on is refused", async () => {
  const studied = study("particle-flow", workspace().path("few"), { data: fixture("mlpf") });
  await expect(studied).rejects.toThrow("of its 3 events, none with an element is left for the test set");
});
