import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { evaluateStream, readColumns } from "../../src/index.ts";
import { shippedFile } from "../../src/toolkit.ts";
import { quantiles, shareOf } from "../../src/triggers/muons/index.ts";
import { muonOutputs } from "../../src/triggers/overlap-muons/emulation.ts";
import {
  displacedGun,
  findMuons,
  learnPatterns,
  matchPatterns,
  overlapProgram,
  promptGun,
  readWeights,
  Sectors,
  Simulation,
  withStage,
} from "../../src/triggers/overlap-muons/index.ts";
import { readLabelled } from "../../src/triggers/overlap-muons/labelled.ts";
import { compareWithOfficial } from "../../src/triggers/overlap-muons/official.ts";
import { run, simulate, study } from "../../src/triggers.ts";
import { workspace } from "../support/command.ts";
import { hasSharedData, sharedData } from "../support/data.ts";

const name = "overlap-muons";
const wasm = { engine: "wasm", threads: 1 } as const;
const namesOf = (letters: string) =>
  [...letters].flatMap((letter) => Array.from({ length: 18 }, (_, layer) => `${letter}${layer}`));
const tableOf = (rows: readonly Record<string, number | string>[], names = namesOf("ab")) =>
  [names, ...rows.map((row) => names.map((column) => row[column] ?? ""))]
    .map((cells) => `${cells.join(",")}\n`)
    .join("");
const stiff = { a0: 100, a1: -12, a2: 97, a3: -8, a10: 101, a11: 99, a12: 98 };
const soft = { a0: 100, a1: 110, a2: 127, a3: 70, a10: 92, a11: 108, a12: 123 };

describe("run", () => {
  test("writes a row for each event, with no track for an empty one, and counts the stubs that it cuts", async () => {
    const { path, write } = workspace();
    const crowded = { ...stiff, b10: 700, c10: 101 };
    const swapped = { ...stiff, a0: -600, a1: 200, b0: stiff.a0, b1: stiff.a1 };
    const data = write(
      "stubs.csv",
      `${tableOf([{}, stiff, soft, {}, { a10: 5 }, crowded, swapped, {}], namesOf("abc"))}\n`,
    );
    const { counts, warnings } = await run(name, data, path("out.csv"), wasm);
    const { columns } = await readColumns(path("out.csv"));
    const pt = Array.from(columns.pt.values, Number);
    expect(Object.keys(columns)).toEqual(["pt", "charge"]);
    expect(Array.from(columns.charge.values, Number)).toEqual([0, 1, -1, 0, 0, 1, 1, 0]);
    expect(pt).toEqual([0, pt[1], pt[2], 0, 0, pt[1], pt[1], 0]);
    expect(pt[1]).toBeGreaterThan(35);
    expect(Math.abs(Number(pt[2]) - 7)).toBeLessThan(1.5);
    expect(counts).toMatchObject({ Events: 8, "stubs cut": 1, tracks: 4 });
    expect(warnings).toEqual([expect.stringContaining("1 later stub")]);
  });

  test.each([
    [tableOf([stiff, { a7: 2048 }]), /line 3.*a7.*2048 is not a phi.*-2048 to 2047/],
    [tableOf([{ a0: 1, a1: 0.5 }]), /line 2.*a1.*0.5 is not a bend/],
    [tableOf([{ b3: 4 }]), /line 2.*b2.*a stub has no phi/],
    [tableOf([{ a0: 4 }]), /line 2.*a1.*a stub has no bend/],
    [tableOf([stiff], namesOf("ab").slice(0, -1)), /no column "b17"/],
  ])("refuses bad stubs with their place (%#)", async (text, message) => {
    const { path, write } = workspace();
    await expect(run(name, write("stubs.csv", text), path("out.csv"), wasm)).rejects.toThrow(message);
    expect(existsSync(path("out.csv"))).toBe(false);
  });

  test("finds the optional eta columns however their words are joined", async () => {
    const { path, read, write } = workspace();
    await simulate("overlap-muons", path("stubs.csv"), { events: 20 });
    write("spaced.csv", read("stubs.csv").replaceAll("Eta", " eta_"));
    for (const name of ["stubs", "spaced"])
      await run("overlap-muons", path(`${name}.csv`), path(`${name}-muons.csv`), { engine: "wasm" });
    expect(read("spaced-muons.csv")).toBe(read("stubs-muons.csv"));
  });

  test("refuses weights of another shape", () => {
    const { folder, write } = workspace();
    const weights = readWeights(shippedFile("weights", name));
    write("finder.json", JSON.stringify({ formatVersion: 1, ...weights, fit: weights.fit.slice(1) }));
    expect(() => readWeights(folder)).toThrow(/layer "fit 1" does not have/);
  });

  test("reads what simulate writes, and finds its displaced muons among pile-up", async () => {
    const { path } = workspace();
    await simulate(name, path("events.csv"), { events: 1000, config: { simulation: { muon: "displaced" } } });
    await run(name, path("events.csv"), path("out.npz"), { ...wasm, config: { output: "all" } });
    const [{ columns: truth }, { columns: found }] = [
      await readColumns(path("events.csv")),
      await readColumns(path("out.npz")),
    ];
    const errors = [...found.d0.values].flatMap((d0, row) =>
      found.layers.values[row] >= 5 ? [Math.abs(Number(d0) - Number(truth.d0Cm.values[row]))] : [],
    );
    expect(errors.length).toBeGreaterThan(600);
    expect(quantiles(errors, [0.5])[0]).toBeLessThan(25);
  });
});

test("the emulator equals the evaluator, and neither minds a turn in phi", async () => {
  const [program, sectors] = [
    overlapProgram(readWeights()),
    new Simulation(1).events(200, displacedGun, { pileup: 300 }),
  ];
  const turned = sectors.pick(() => true);
  turned.phi.set(turned.phi.map((phi) => phi + 777));
  const [muons, turnedMuons] = await withStage(program, wasm, (stage) => [
    findMuons(stage, sectors),
    findMuons(stage, turned),
  ]);
  expect(turnedMuons).toEqual(muons);
  const events = [0, 1, 2].map((event) =>
    sectors.batch(event, event + 1).tensors.map((values) => Array.from(values, BigInt)),
  );
  const scales = [0.25, 1, 0.25, 1, 1, 1 / 32, 1];
  const expected = evaluateStream(program, events).map((ports) =>
    ports.map(([code], port) => Number(code) * scales[port]),
  );
  expect(expected.some(([pt]) => pt > 0)).toBe(true);
  expect(events.map((_, event) => muonOutputs.map((output) => muons[output][event]))).toEqual(expected);
});

test("golden patterns measure prompt muons, and need three layers", () => {
  const simulation = new Simulation(2);
  const patterns = learnPatterns(simulation.events(6000, promptGun, { pileup: 0 }));
  const sectors = simulation.events(1000, { ...promptGun, ptGeV: [8, 9] }, { pileup: 0 });
  const { pt, charge, layers } = matchPatterns(patterns, sectors);
  expect(quantiles(pt, [0.5])).toEqual([8]);
  expect(shareOf(1000, (event) => charge[event] === sectors.truth.charge[event]).value).toBeGreaterThan(0.93);
  expect(layers.filter((count) => count === 1 || count === 2)).toHaveLength(0);
});

test("the weights of a rate sample restore the steep spectrum", () => {
  const { truth } = new Simulation(3).rateEvents(4000, 200);
  const above = shareOf(
    4000,
    (event) => truth.ptGeV[event] > 10,
    (event) => truth.weight[event],
  );
  expect(above.value / (200 * 0.0015 * 5 ** -3.5)).toBeCloseTo(1, 0.5);
});

test("the comparison with the official finder is at its efficiency, on its rows", () => {
  const sectors = new Sectors(7);
  sectors.truth.ptGeV.set([30, 40, 50, 10, 10, 10, 10]);
  sectors.truth.charge.fill(1);
  const official = { pt: [25, 18, 60, 20, 30, 5, -999], charge: [1, 1, 1, 1, 1, 1, -2] };
  const result = compareWithOfficial(
    { sectors, official },
    { pt: [33, 9, 70, 33, 32, 0, 99], charge: [1, 1, 1, -1, 1, 0, 1] },
    1,
  );
  expect(result).toMatchObject({
    thresholdGeV: 33,
    softPassed: { passed: 1, total: 3 },
    softRatio: { value: 0.5 },
    chargeRight: { passed: 4, total: 6 },
  });
});

test.skipIf(!hasSharedData)("our simulation bends muons as the full simulation does, to 10%", async () => {
  const { training } = await readLabelled(sharedData("overlap/train.csv"), {});
  const ours = new Simulation(4).events(3000, { ...promptGun, ptGeV: [8, 30] }, { pileup: 0 });
  const median = (
    { count, truth, isPresent }: Sectors,
    layers: number[],
    measure: (event: number) => number,
  ) => {
    const events = Array.from({ length: count }, (_, event) => event).filter(
      (event) =>
        truth.ptGeV[event] > 8 &&
        truth.ptGeV[event] < 30 &&
        layers.every((layer) => isPresent[30 * event + 2 * layer]),
    );
    return quantiles(
      events.map((event) => measure(event) * truth.charge[event] * truth.ptGeV[event]),
      [0.5],
    )[0];
  };
  const profile = (sectors: Sectors) => [
    ...[0, 1].map((layer) => median(sectors, [layer], (event) => sectors.bend[6 * event + 2 * layer])),
    ...[
      [0, 1],
      [1, 2],
      [0, 3],
      [0, 4],
      [6, 4],
    ].map(([from, to]) =>
      median(
        sectors,
        [from, to],
        (event) => sectors.phi[30 * event + 2 * to] - sectors.phi[30 * event + 2 * from],
      ),
    ),
  ];
  const expected = profile(training);
  for (const [at, value] of profile(ours).entries())
    expect(Math.abs(value / expected[at] - 1)).toBeLessThan(0.1);
});

describe("study", () => {
  test("trains a finder that learns, and writes its weights and page", async () => {
    const { path, read } = workspace();
    await simulate(name, path("given.csv"), { events: 500, config: { simulation: { pileup: 0 } } });
    const config = {
      samples: { tracks: 4000, graphs: 1000, test: 1000, rate: 1000 },
      network: { fitUnits: [16], floatUnits: 8, compare: ["message-passing"] },
      training: { edgeEpochs: 2, fitEpochs: 8 },
      hardware: { languages: [] },
    };
    const { metrics } = await study(name, path("study"), { ...wasm, config, data: path("given.csv") });
    expect(metrics.networks.firmware.promptEdgeAuc.value).toBeGreaterThan(0.85);
    expect(metrics.networks["message-passing"].promptEdgeAuc.value).toBeGreaterThan(0.85);
    expect(metrics.given.validation.network.chargeRight.value).toBeGreaterThan(0.85);
    expect(readWeights(path("study/weights")).fit).toHaveLength(2);
    expect(read("study/report.html")).not.toMatch(/NaN|undefined/);
  });

  test("refuses a muon with no charge", async () => {
    const { path, write } = workspace();
    const data = write(
      "given.csv",
      tableOf([{ ...stiff, pt: 5, charge: 0 }], ["pt", "charge", ...namesOf("a")]),
    );
    await expect(study(name, path("study"), { data })).rejects.toThrow(/line 2.*charge 0/);
  });
});
