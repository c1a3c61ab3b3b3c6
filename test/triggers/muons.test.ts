import { describe, expect, test } from "vitest";
import { Random } from "../../src/index.ts";
import { fieldAt } from "../../src/triggers/muons/detector.ts";
import {
  crossingRateKhz,
  d0Of,
  fire,
  fitPtScale,
  quantiles,
  ratesAbove,
  resolutionAgainst,
  scalePt,
  shareOf,
  Tracer,
} from "../../src/triggers/muons/index.ts";

const muon = { charge: 1, ptGeV: 10, eta: 1.9, phi: 0, xCm: 0, yCm: 0, zCm: 0 };
const degreesOf = ({ x, y }) => (Math.atan2(y, x) * 180) / Math.PI;
const draws = (count: number, draw: () => number) => Array.from({ length: count }, draw);

describe("the tracer", () => {
  // From a separate implementation of the same field.
  test.each([
    [1.4, [-9.69, -10.48, -10.84, -10.91, -10.91]],
    [1.9, [-5.63, -6.18, -6.57, -6.72, -6.77]],
    [-2.3, [-3.72, -4.08, -4.34, -4.45, -4.48]],
  ])("bends a muon of 10 GeV at eta %s as expected", (eta, expected) => {
    const tracer = new Tracer({ discsZCm: [599, 697, 827, 937, 1027] });
    tracer.trace({ ...muon, eta });
    for (const [at, disc] of tracer.discs.entries())
      expect(Math.abs(degreesOf(disc) - expected[at])).toBeLessThan(0.05);
  });

  test("follows the circle of the central field, and takes surfaces in any order", () => {
    const tracer = new Tracer({ discsZCm: [], cylindersRCm: [100, 60] });
    tracer.trace({ ...muon, eta: 0, charge: -1 });
    for (const [at, radius] of [100, 60].entries())
      expect(degreesOf(tracer.cylinders[at])).toBeCloseTo(
        (Math.asin((radius * 0.003 * 3.8) / 20) * 180) / Math.PI,
        1,
      );
  });

  test("loses energy and scatters as 205 cm of calorimeter should", () => {
    const [tracer, random] = [new Tracer({ discsZCm: [540] }), new Random(1)];
    const [momentum, path] = [20 * Math.cosh(1.9), 205 / Math.tanh(1.9)];
    const polar = draws(2000, () => {
      tracer.trace({ ...muon, ptGeV: 20 }, random);
      return Math.acos(tracer.discs[0].uz);
    });
    const [low, high] = quantiles(polar, [0.16, 0.84]);
    expect((high - low) / 2 / ((0.0136 / (momentum - 1)) * Math.sqrt(path / 2))).toBeCloseTo(1, 1);
    expect(momentum - tracer.discs[0].momentumGeV).toBeCloseTo(0.009 * path, 1);
  });

  test("reaches nothing with a muon that stops or circles, and forgets the muon before", () => {
    const tracer = new Tracer({ discsZCm: [600], cylindersRCm: [431] });
    for (const soft of [{ ptGeV: 0.3 }, { ptGeV: 0.2, eta: 0 }]) {
      tracer.trace({ ...muon, eta: 1 });
      expect(tracer.cylinders[0].isReached).toBe(true);
      tracer.trace({ ...muon, ...soft });
      expect([tracer.discs[0].isReached, tracer.cylinders[0].isReached]).toEqual([false, false]);
    }
  });

  test("has a field that reverses in the barrel's yoke", () => {
    expect(fieldAt(50, 10).axial).toBeCloseTo(3.8, 1);
    expect(fieldAt(475, 300).axial).toBeLessThan(-1.5);
  });
});

describe("the gun", () => {
  test("is flat in 1 / pT, and gives the d0 that it drew", () => {
    const random = new Random(2);
    const muons = Array.from({ length: 4000 }, () =>
      fire({ ptGeV: [2, 1000], power: 2, eta: [1, 2], maxD0Cm: 100 }, random),
    );
    expect(
      quantiles(
        muons.map(({ ptGeV }) => 1 / ptGeV),
        [0.5],
      )[0],
    ).toBeCloseTo(0.25, 1);
    for (const each of muons)
      expect(d0Of(each)).toBeCloseTo(each.xCm * Math.sin(each.phi) - each.yCm * Math.cos(each.phi), 6);
    expect(Math.max(...muons.map(d0Of))).toBeGreaterThan(99);
  });

  test("draws Poisson counts", () => {
    const random = new Random(3);
    const counts = draws(20_000, () => random.poisson(2));
    expect(counts.reduce((sum, count) => sum + count) / counts.length).toBeCloseTo(2, 1);
    expect(counts.filter((count) => count === 0).length / counts.length).toBeCloseTo(Math.exp(-2), 2);
    expect(random.poisson(0)).toBe(0);
  });
});

describe("the measures", () => {
  const random = new Random(4);
  const truePt = draws(60_000, () => 2 * 60 ** random.uniform());
  const rawPt = truePt.map((pt) => 0.7 * pt * Math.exp(0.2 * random.normal()));

  test("scale pT so that 90% pass at the threshold", () => {
    const scale = fitPtScale(truePt, rawPt);
    const { value } = shareOf(
      truePt.length,
      (row) => scalePt(scale, rawPt[row]) >= 20,
      (row) => Number(Math.abs(truePt[row] - 20) < 0.7),
    );
    expect(Math.abs(value - 0.9)).toBeLessThan(0.03);
    expect([scalePt(scale, 0), scalePt([], 7)]).toEqual([0, 7]);
  });

  test("give a Gaussian's width as the resolution", () => {
    const points = resolutionAgainst(truePt, [5, 10, 50], (row) => Math.log(rawPt[row] / truePt[row]));
    expect(points.map(({ y }) => y.toFixed(2))).toEqual(["0.20", "0.20"]);
  });

  test("give rates from weighted crossings", () => {
    const rates = ratesAbove([0, 20, 30], [20, 25], [6, 3, 1]).map(({ value }) => value / crossingRateKhz);
    expect(rates).toEqual([expect.closeTo(0.4), expect.closeTo(0.1)]);
  });
});
