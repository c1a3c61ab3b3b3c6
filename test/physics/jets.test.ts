import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { deltaPhi } from "../../src/events/features/functions.ts";
import { clusterJets, fourMomentum, missingPt } from "../../src/physics/jets.ts";
import { matchJets, matchParticles } from "../../src/physics/matching.ts";
import {
  quantileOfSorted,
  shareOfEvents,
  summarizeResponse,
  widthRatio,
} from "../../src/physics/response.ts";
import { Random } from "../../src/tensor/random.ts";
import { hasSharedData, sharedData } from "../support/data.ts";

const massless = (pt, eta, phi) => fourMomentum({ pt, eta, phi, energy: pt * Math.cosh(eta) });
const antiKt = { algorithm: "anti-kt", radius: 0.4, minPtGeV: 0 };

describe.skipIf(!hasSharedData)("FastJet's jets", () => {
  test.each([
    ["jets-ee", "publishedR10", { algorithm: "ee-genkt", radius: 1, minPtGeV: 5 }, 243],
    ["jets-ee", "fastjetR04", { algorithm: "ee-genkt", radius: 0.4, minPtGeV: 5 }, 299],
    ["jets-pp", "fastjetR04", { ...antiKt, minPtGeV: 3 }, 1311],
  ])("%s, %s", (file, key, definition, total) => {
    const lines = readFileSync(sharedData(`particle-flow/${file}.jsonl`), "utf8")
      .trim()
      .split("\n");
    // The references are printed to eight decimals.
    const tolerance = (value) => 5e-9 + 1e-9 * Math.abs(value);
    let count = 0;
    for (const event of lines.map((line) => JSON.parse(line))) {
      const jets = clusterJets(
        event.particles.map(([px, py, pz, energy]) => ({ px, py, pz, energy })),
        definition,
      );
      expect(jets.length).toBe(event[key].length);
      count += jets.length;
      event[key].forEach((wanted, at) => {
        const jet = jets[at];
        expect(Math.abs(jet.pt - wanted.pt)).toBeLessThan(tolerance(wanted.pt));
        expect(Math.abs(jet.rapidity - wanted.rap)).toBeLessThan(tolerance(1));
        expect(Math.abs(deltaPhi(jet.phi, wanted.phi))).toBeLessThan(tolerance(1));
        if (key === "publishedR10") return;
        expect(Math.abs(jet.energy - wanted.energy)).toBeLessThan(tolerance(wanted.energy));
        expect(jet.constituents.length).toBe(wanted.constituents);
      });
    }
    expect(count).toBe(total);
  });
});

test("every particle ends in exactly one jet, and momentum is kept", () => {
  const number = (min, max) => fc.double({ min, max, noNaN: true });
  const particles = fc.array(fc.tuple(number(0.1, 100), number(-1, 1), number(-3.2, 3.2)), { maxLength: 40 });
  const law = (rows, algorithm) => {
    const momenta = rows.map((row) => massless(...row));
    const jets = clusterJets(momenta, { ...antiKt, algorithm });
    expect(jets.flatMap((jet) => jet.constituents).sort((a, b) => a - b)).toEqual([...rows.keys()]);
    expect(missingPt(jets)).toBeCloseTo(missingPt(momenta), 9);
  };
  fc.assert(fc.property(particles, fc.constantFrom("anti-kt", "ee-genkt"), law), { seed: 1 });
});

test("jets wrap in phi, and particles along the beam or at rest do no harm", () => {
  const odd = [
    { px: 0, py: 0, pz: 7, energy: 7 },
    { px: 0, py: 0, pz: 0, energy: 0 },
  ];
  for (const algorithm of ["anti-kt", "ee-genkt"]) {
    const jets = clusterJets([massless(10, 0, 3.1), massless(10, 0, -3.1), ...odd], { ...antiKt, algorithm });
    expect(jets.map((jet) => jet.constituents)).toEqual([[0, 1]]);
  }
});

test("bad jet input is named", () => {
  expect(() => clusterJets([massless(1, 0, 0), massless(Number.NaN, 0, 0)], antiKt)).toThrow(/particle 1/);
  expect(() => clusterJets([], { ...antiKt, radius: 0 })).toThrow(/0 is no jet radius/);
  expect(() => clusterJets([], { ...antiKt, algorithm: "kt" })).toThrow(/anti-kt or ee-genkt/);
});

test("jets may share a match, and particles may not", () => {
  const truth = [0, 0.05, 1].map((eta) => ({ pt: 10, eta, phi: 3.14 }));
  const found = [
    { pt: 20, eta: 1, phi: 3.14 },
    { pt: 9, eta: 0.04, phi: -3.14 },
  ];
  expect(matchJets(truth, found)).toEqual([1, 1, 0]);
  expect(matchParticles(truth, found)).toEqual([-1, 1, -1]);
  expect([matchJets(truth, []), matchParticles(truth, [])]).toEqual([
    [-1, -1, -1],
    [-1, -1, -1],
  ]);
});

test("a far fake displaces an exact track only in MLPF's matching", () => {
  const along = (...etas) => etas.map((eta) => ({ pt: 10, eta, phi: 0 }));
  expect(matchParticles(along(0, 1), along(0, -1))).toEqual([0, -1]);
  expect(matchParticles(along(0, 1), along(0, -1), { pairsAll: true })).toEqual([-1, -1]);
});

test("quantiles are NumPy's", () => {
  expect([0, 0.25, 0.5, 1].map((share) => quantileOfSorted([1, 2, 4, 8], share))).toEqual([1, 1.75, 3, 8]);
  expect(summarizeResponse([[], []]).median.value).toBeNaN();
});

test("errors are those of a Gaussian's quartiles, and copies within an event add nothing", () => {
  const random = new Random(3);
  const sample = Array.from({ length: 2000 }, () => new Array(3).fill(1 + 0.1 * random.normal()));
  const { median, iqr, entries } = summarizeResponse(sample);
  expect(entries).toBe(6000);
  expect(Math.abs(iqr.value - 0.1349)).toBeLessThan(0.01);
  expect(Math.abs(Math.log(median.error / (0.1253 / Math.sqrt(2000))))).toBeLessThan(0.35);
  expect(Math.abs(Math.log(iqr.error / (0.1573 / Math.sqrt(2000))))).toBeLessThan(0.35);

  const halved = sample.map((values) => values.map((value) => (1 + value) / 2));
  const ratio = widthRatio(halved, sample);
  expect(ratio.value).toBeCloseTo(0.5, 2);
  expect(ratio.error).toBeLessThan(0.002);
});

test("a share of single entries has the binomial error", () => {
  expect(shareOfEvents([1, 0, 0, 0], [1, 1, 1, 1])).toEqual({ value: 0.25, error: Math.sqrt(0.75) / 4 });
});

test("a share of none or all, or of one event, has an error too", () => {
  // At this efficiency, 10 trials all fail as often as a Gaussian is a standard deviation low.
  const error = expect.closeTo(1 - 0.158655 ** (1 / 10), 4);
  expect(shareOfEvents([0, 0], [3, 7])).toEqual({ value: 0, error });
  expect(shareOfEvents([3, 7], [3, 7])).toEqual({ value: 1, error });
  expect(shareOfEvents([3000], [10_000]).error).toBeCloseTo(Math.sqrt(0.21) / 100, 3);
});
