import { expect, test } from "vitest";
import { readColumns } from "../../../src/index.ts";
import { run, simulate, study } from "../../../src/triggers.ts";
import { workspace } from "../../support/command.ts";

const config = {
  stubsPerSite: 2,
  roads: 1,
  training: { muons: 20_000, epochs: 2 },
  simulation: { pileUp: 20, testMuons: 2000 },
};

// Even with this smallest of sectors it takes two minutes, so it runs only on request.
test.runIf(process.env.TRIGSMITH_SLOW)(
  "a study on a file of labelled stubs gives a build, a report and weights that run takes",
  async () => {
    const { path, json, read } = workspace();
    const [data, engine] = [path("stubs.parquet"), "wasm" as const];
    await simulate("endcap-muons", data, { events: 50_000, config });
    await study("endcap-muons", path("study"), { data, config, engine });
    const { demonstration, prompt, hardware } = json("study/metrics.json");
    expect(demonstration).toBe(false);
    expect(prompt.network.chargeRight.value).toBeGreaterThan(0.8);
    expect(json("study/build/report.json").estimate).toEqual(hardware.sector.estimate);
    expect(read("study/report.html")).not.toMatch(/NaN|undefined/);
    await run("endcap-muons", data, path("muons.csv"), { from: path("study"), engine });
    expect((await readColumns(path("muons.csv"))).rows).toBeGreaterThan(30_000);
  },
);
