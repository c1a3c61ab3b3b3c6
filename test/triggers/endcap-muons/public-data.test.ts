import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { evaluateModel } from "../../../src/index.ts";
import { compareBanks, followFullSimulation } from "../../../src/triggers/endcap-muons/compare.ts";
import * as endcap from "../../../src/triggers/endcap-muons/index.ts";
import { run } from "../../../src/triggers.ts";
import { inPackage, workspace } from "../../support/command.ts";
import { hasSharedData, sharedData } from "../../support/data.ts";

const json = (name: string) => JSON.parse(readFileSync(sharedData(`endcap/${name}.json`), "utf8"));
const config = endcap.endcapDefaults;

describe.skipIf(!hasSharedData)("the authors' data", () => {
  test("run gives the 2021 firmware's tracks for its 70 events", async () => {
    const { write, path, read } = workspace();
    const events = json("v2021-vectors");
    const rows = events.flatMap(({ event, stubs }) =>
      stubs.map((stub) => [event, ...[0, 1, 2, 3, 4, 5, 6, 9, 10, 14].map((at) => stub[at])].join()),
    );
    write(
      "stubs.csv",
      ["event,chamber,slot,phi,bend,theta1,theta2,quality,zones,time_zones,valid", ...rows].join("\n"),
    );
    const options = { config: { tables2021: sharedData("endcap/v2021-config.json") }, engine: "wasm" };
    const { counts } = await run("endcap-muons", path("stubs.csv"), path("tracks.csv"), options);
    // The firmware's own test skips event 22, whose stored pT is one too high.
    const expected = events.flatMap(({ event, tracks }) =>
      tracks
        .filter(({ valid }) => valid)
        .map((track) =>
          [event, track.invPt - Number(event === 22), ...track.features, ...track.stubIds].join(),
        ),
    );
    expect(read("tracks.csv").trim().split("\n").slice(1)).toEqual(expected);
    expect(counts).toMatchObject({ "tracks written": 73, "stubs past capacity": 3 });
  });

  test("the three released networks import", () => {
    const outputs = (name: string, inputs: number) =>
      evaluateModel(endcap.importReleasedNetwork(sharedData(`endcap/${name}.json`)), [
        new Float64Array(inputs),
      ])[0];
    const prompt = outputs("net-prompt36", 36);
    expect(prompt).toHaveLength(9);
    expect(prompt[0]).toBeCloseTo(-12.2383, 3);
    expect(prompt[1]).toBeCloseTo(-16.1226, 3);
    for (const year of [2019, 2021])
      expect([...outputs(`net-displaced23-${year}`, 23)].map(Number.isFinite)).toEqual([true, true]);
  });

  test("our patterns lie near the real ones, and our network follows fully simulated muons", async () => {
    const { bank, estimators } = await endcap.readWeights(inPackage("weights/endcap-muons"), config);
    const real = endcap.readBank(sharedData("endcap/v2019-patterns.json"));
    expect(compareBanks(bank, real).all).toBeLessThan(0.5);
    const chain = await endcap.openChain(endcap.sectorProgram(real, config, estimators, true), config, {
      engine: "wasm",
    });
    const ours = followFullSimulation(
      json("muon-gun"),
      chain,
      (track) => track.value("prompt_charge") * track.value("prompt_inverse_pt"),
    );
    expect(ours.all.tracks).toBeGreaterThan(40);
    expect(ours.fourStations.correlation).toBeGreaterThan(0.9);

    // This holds only if our 23 inputs have the order, signs and units of theirs.
    const theirs = endcap.importReleasedNetwork(sharedData("endcap/net-displaced23-2019.json"));
    const curvature = (track) =>
      (track.value("prompt_charge") *
        evaluateModel(theirs, [Float64Array.from(track.values("displaced"))])[0][0]) /
      100;
    expect(followFullSimulation(json("muon-gun"), chain, curvature).fourStations.correlation).toBeGreaterThan(
      0.85,
    );
  });
});
