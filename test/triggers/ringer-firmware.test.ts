import { beforeAll, expect, test } from "vitest";
import { estimateHardware } from "../../src/index.ts";
import { calorimeter, ringer } from "../../src/triggers.ts";
import { exampleFile } from "./ringer-support.ts";

const shipped = ringer.designOf(ringer.readWeights());
const { layout } = shipped;
let sample: Record<"rings" | "etGeV" | "eta" | "pileup" | "weight", Float64Array> & { isSignal: Uint8Array };

beforeAll(async () => {
  const parts = [];
  for await (const { regions } of (
    await calorimeter.openRegions(exampleFile, calorimeter.regionConfig(), { extra: ["label"] })
  ).batches()) {
    const rows = [...regions.etGeV.keys()].filter(
      (row) => regions.etGeV[row] > 15 && regions.extra[0][row] < 2,
    );
    parts.push(calorimeter.pickRegions(regions, rows));
  }
  const regions = calorimeter.joinRegions(parts);
  const { etGeV, eta, extra } = regions;
  // On the port's grid, so that float and integer start from the same numbers.
  const rings = ringer.sumRings(regions, layout).map((sum) => Math.round(sum * 32) / 32);
  sample = {
    rings,
    etGeV,
    eta,
    pileup: eta.map(() => 40),
    weight: eta.map(() => 1),
    isSignal: Uint8Array.from(extra[0]),
  };
});

const decide = async (design, candidates) =>
  (await ringer.openRinger(design, { engine: "wasm", threads: 1 })).decide(candidates);

test.each([
  [{ mode: "total" }, {}],
  [{ mode: "total" }, { bands: {}, projection: "ica", hidden: 0, ica: { components: 12 }, usesEt: false }],
  [{ mode: "none" }, { projection: "pca" }],
  [{ mode: "section" }, { projection: "segmentedIca", pruneBelow: 0.05 }],
  [{ mode: "layer" }, {}],
  [{ mode: "sequential" }, {}],
  [{ layers: { EM2: "sequential", HAD1: "none" } }, {}],
])("the integer design follows the float network under %j and %j", async (settings, network) => {
  const normalization = { ...shipped.normalization, ...settings };
  const normalized = {
    rows: sample.eta.length,
    columns: 100,
    values: ringer.normalizeRings(sample.rings, layout, normalization),
  };
  const recipe = ringer.recipeSchema.parse({ steps: 150, hidden: 3, ...network });
  const { classifier } = await ringer.trainClassifier({ ...sample, normalized }, layout, recipe);
  const wanted = ringer.classify(classifier, { ...sample, normalized });
  const { score } = await decide({ ...shipped, normalization, classifier }, sample);
  const errors = wanted.map((value, row) => Math.abs(Math.max(value, -32) - score[row])).sort();
  expect(new calorimeter.Roc({ ...sample, score }).area.value).toBeGreaterThan(0.95);
  expect(errors[errors.length >> 1]).toBeLessThan(0.15);
  expect(errors[Math.floor(0.99 * errors.length)]).toBeLessThan(0.6);
});

function copies(row: number, places: [etGeV: number, eta: number, pileup: number][]) {
  const [etGeV, eta, pileup] = [0, 1, 2].map((at) => Float64Array.from(places, (place) => place[at]));
  return {
    rings: Float64Array.from(places.flatMap(() => [...sample.rings.subarray(100 * row, 100 * row + 100)])),
    etGeV,
    eta,
    pileup,
  };
}

test("a bin holds low < value <= high, and nothing outside the bins is accepted", async () => {
  const thresholds = shipped.thresholds.map(() => ({ offset: -31, slope: 0, electrons: 1 }));
  const places = [
    [15, 0.1],
    [15.001, 0],
    [20, -0.799],
    [20.001, -0.801],
    [3999, 2.5],
    [30, 2.501],
    [-5, 0],
    [30, 9],
  ];
  const { bin, accept } = await decide(
    { ...shipped, thresholds },
    copies(
      0,
      places.map(([et, eta]) => [et, eta, 40]),
    ),
  );
  expect([...bin]).toEqual([0, 1, 1, 7, 25, 0, 0, 0]);
  expect([...accept]).toEqual([0, 1, 1, 1, 1, 0, 0, 0]);
});

test("a threshold slopes with pile-up as far as its limit", async () => {
  const candidates = copies(
    0,
    [0, 49, 51, 400].map((pileup) => [25, 0.1, pileup]),
  );
  const [score] = (await decide(shipped, candidates)).score;
  const thresholds = shipped.thresholds.map(() => ({ offset: score + 5, slope: -0.1, electrons: 1 }));
  const accepted = async (maxPileup: number) => [
    ...(await decide({ ...shipped, thresholds, binning: { ...shipped.binning, maxPileup } }, candidates))
      .accept,
  ];
  expect(await accepted(200)).toEqual([0, 0, 1, 1]);
  expect(await accepted(45)).toEqual([0, 0, 0, 0]);
});

test("no rings, a zero sum and a negative sum are rejected whatever the threshold", async () => {
  const candidates = copies(0, [
    [25, 0.1, 40],
    [25, 0.1, 40],
    [25, 0.1, 40],
  ]);
  candidates.rings.fill(0).set([20, -20], 172);
  candidates.rings[272] = -30;
  const thresholds = shipped.thresholds.map(() => ({ offset: -1000, slope: 0, electrons: 1 }));
  const { score, accept } = await decide({ ...shipped, thresholds }, candidates);
  expect([...score, ...accept]).toEqual([-32, -32, -32, 0, 0, 0]);
});

test("the shipped design fits in 5,000 LUT sites and 50 ns", async () => {
  const { estimate, latencyNs } = await estimateHardware(ringer.ringerProgram(shipped), { target: "xilinx" });
  expect(estimate.lut).toBeLessThan(5000);
  expect(latencyNs).toBeLessThan(50);
});

test("electrons of a few TeV are accepted as those of the same shape at 200 GeV are", async () => {
  const at = async (factor) => {
    const rings = sample.rings.map((sum) => sum * factor);
    const { accept } = await decide(shipped, { ...sample, rings, etGeV: sample.etGeV.map(() => 1000) });
    return accept.filter((isAccepted, row) => isAccepted && sample.isSignal[row]).length;
  };
  expect((await at(100)) / (await at(6))).toBeCloseTo(1, 2);
});
