import { describe, expect, test } from "vitest";
import { Random, readColumns } from "../../../src/index.ts";
import { configSchema } from "../../../src/triggers/particle-flow/config.ts";
import { hitFeaturesConfig, hitSimulationConfig } from "../../../src/triggers/particle-flow/hits/config.ts";
import { digitize } from "../../../src/triggers/particle-flow/hits/digitize.ts";
import { hitFeatureNames, withHitFeatures } from "../../../src/triggers/particle-flow/hits/features.ts";
import { hitEvents } from "../../../src/triggers/particle-flow/hits/simulate.ts";
import { readFlowEvents } from "../../../src/triggers/particle-flow/read.ts";
import { simulate } from "../../../src/triggers.ts";
import { inPackage, workspace } from "../../support/command.ts";
import { plainFeatures } from "./hit-features-reference.ts";

const gun = hitSimulationConfig.parse({ jet_gun: {} });
const quiet = hitSimulationConfig.parse({ noise_hits: 0, hit_efficiency: 1 });
const allBlocks = hitFeaturesConfig.parse({ tracker_neighborhood: true });

const rowsOf = ({ elements, width, count }) =>
  Array.from({ length: count }, (_, hit) => [...elements.subarray(hit * width, (hit + 1) * width)]);
const eventOf = (rows) => ({
  id: 0,
  count: rows.length,
  width: 15,
  elements: Float32Array.from(rows.flat()),
});

function alone(pid, charge, pt, eta, seed = 1) {
  const particle = { pid, charge, pt, eta, phi: 3, energy: pt * Math.cosh(eta) };
  return digitize(0, { particles: [particle], origin: 0 }, quiet, new Random(seed));
}

describe("the simple simulation", () => {
  test.each([
    [1, 2, 0.3],
    [-1, 0.8, -1.9],
    [1, 0.15, 0.1],
  ])("a particle of charge %d, pT %d and eta %d leaves its hits on its helix", (charge, pt, eta) => {
    const hits = rowsOf(alone(211 * charge, charge, pt, eta)).filter(([type]) => type === 1);
    const radius = pt / (0.299792458e-3 * 2);
    // The force on a positive charge in a field along +z points to its right.
    const centre = [charge * radius * Math.sin(3), -charge * radius * Math.cos(3)];
    expect(new Set(hits.map((hit) => hit.slice(12).join())).size).toBe(hits.length);
    expect(hits.length).toBeGreaterThanOrEqual(5);
    for (const [, , , , , , x, y, z, time, subdetector, , system, side] of hits) {
      const arc = 2 * radius * Math.asin(Math.hypot(x, y) / (2 * radius));
      expect(Math.abs(Math.hypot(x - centre[0], y - centre[1]) - radius)).toBeLessThan(0.05);
      expect(Math.abs(z - arc * Math.sinh(eta))).toBeLessThan(0.2);
      expect(Math.abs(time - (arc * Math.cosh(eta)) / 299.79)).toBeLessThan(0.5);
      expect([subdetector, side]).toEqual([3, system % 2 === 1 ? 0 : Math.sign(eta)]);
    }
  });

  test("photons stop in the ECAL, hadrons reach the HCAL, and only muons go beyond", () => {
    const meanEnergies = (pid, charge) => {
      const hits = Array.from({ length: 60 }, (_, seed) => rowsOf(alone(pid, charge, 20, 0, seed))).flat();
      return [0, 1, 2, 3].map((part) =>
        hits.reduce((sum, hit) => sum + (hit[10] === part ? hit[5] / 60 : 0), 0),
      );
    };
    const [photon, hadron, muon] = [meanEnergies(22, 0), meanEnergies(130, 0), meanEnergies(13, -1)];
    expect(photon[0]).toBeCloseTo(20, 0);
    expect(Math.abs(hadron[0] + hadron[1] - 20)).toBeLessThan(1.2);
    expect(hadron[1]).toBeGreaterThan(hadron[0]);
    expect([photon[2], photon[3], hadron[2], hadron[3]]).toEqual([0, 0, 0, 0]);
    expect(muon.map((energy) => energy > 0 && energy < 1)).toEqual([true, true, true, true]);
  });

  test("a target is carried by its innermost tracker hit or its hottest cell, and what leaves no hit is none", async () => {
    const [event] = await hitEvents(gun, { seed: 3, first: 0, count: 1 });
    const [rows, { targets, owners }] = [rowsOf(event), event.truth];
    for (const [target, { element, charge }] of targets.entries()) {
      const own = rows.filter((_, hit) => owners[hit] === target);
      const merit = (row) => (charge === 0 ? row[5] : -Math.hypot(...row.slice(6, 9)));
      expect(own.toSorted((left, right) => merit(right) - merit(left))[0]).toBe(rows[element]);
    }
    expect(owners).toContain(-1);
    expect(alone(22, 0, 1, 4)).toMatchObject({ count: 0, truth: { targets: [], particles: [{ pid: 22 }] } });
  });

  test("an event depends on the seed and its own number alone, also once the truth is used again", async () => {
    const config = hitSimulationConfig.parse({});
    const { rows } = await readColumns(inPackage("examples/particle-flow/ttbar.parquet"), ["event"]);
    const three = await hitEvents(config, { seed: 5, first: rows - 1, count: 3 });
    const [[same], [other], [original]] = await Promise.all(
      [
        [5, rows + 1],
        [6, rows + 1],
        [5, 1],
      ].map(([seed, first]) => hitEvents(config, { seed, first, count: 1 })),
    );
    expect(same).toEqual(three[2]);
    expect(other.elements).not.toEqual(same.elements);
    expect(three.map(({ truth }) => truth.origin)).toEqual([rows - 1, 0, 1]);
    expect(same.truth.particles.map(({ pt }) => pt)).toEqual(original.truth.particles.map(({ pt }) => pt));
    expect(same.truth.particles[0].phi).not.toBe(original.truth.particles[0].phi);
  });

  test("a file gives back the events, and says what made them", async () => {
    const path = workspace().path("hits.parquet");
    const { counts, warnings } = await simulate("particle-flow", path, {
      events: 3,
      seed: 2,
      config: { simulation: gun },
    });
    const [made, read] = [await hitEvents(gun, { seed: 2, first: 0, count: 3 }), []];
    const config = configSchema.parse({ dataset: "cld_hits", hit_feature_engineering: { enabled: false } });
    for await (const { events } of readFlowEvents(path, config, { withTruth: true })) read.push(...events);
    expect(counts).toMatchObject({ events: 3, hits: made.reduce((sum, { count }) => sum + count, 0) });
    expect(warnings).toEqual([expect.stringContaining("simple simulation")]);
    expect([...(await readColumns(path, ["simple_simulation"])).columns.simple_simulation.values]).toEqual([
      1, 1, 1,
    ]);
    const ownerPts = ({ truth }) => [...truth.owners].map((owner) => Math.fround(truth.targets[owner]?.pt));
    expect(read.map(({ elements }) => elements)).toEqual(made.map(({ elements }) => elements));
    expect(read.map(ownerPts)).toEqual(made.map(ownerPts));
    expect(read[2].truth.particles.map(({ pid }) => pid)).toEqual(
      made[2].truth.particles.map(({ pid }) => pid),
    );
  });

  test("a truth file and a gun exclude each other, and a file without particles is refused", async () => {
    const { path, write } = workspace();
    const using = (simulation) =>
      simulate("particle-flow", path("out.parquet"), { events: 1, config: { simulation } });
    await expect(using({ truth_file: "a.parquet", jet_gun: {} })).rejects.toThrow("exclude each other");
    await expect(using({ truth_file: write("a.csv", "x\n1\n") })).rejects.toThrow("particle_pid");
  });
});

describe("hit features", () => {
  function expectPlainFeatures(event) {
    const [found, wanted] = [rowsOf(withHitFeatures(event, allBlocks)), plainFeatures(rowsOf(event))];
    const names = hitFeatureNames(allBlocks);
    const differing = names.filter((_, at) =>
      wanted.some(
        (row, hit) => !(Math.abs(found[hit][at] - row[at]) <= 2e-6 * Math.max(1, Math.abs(row[at]))),
      ),
    );
    expect(differing).toEqual([]);
    return wanted;
  }

  test("all 154 equal a plain calculation, on jets dense enough to use each", async () => {
    const dense = hitSimulationConfig.parse({ jet_gun: { jets: 2, particles_per_jet: 14, energy_gev: 200 } });
    const [{ truth }] = await hitEvents(dense, { seed: 4, first: 0, count: 1 });
    const particles = [
      ...truth.particles,
      { ...truth.particles[0], pid: 13, charge: -1, pt: 50, energy: 200 },
    ];
    const wanted = expectPlainFeatures(digitize(0, { particles, origin: 0 }, dense, new Random(1)));
    const constant = hitFeatureNames(allBlocks).filter((_, at) =>
      wanted.every((row) => row[at] === wanted[0][at]),
    );
    expect([wanted[0].length, constant]).toEqual([154, ["hit_type"]]);
  });

  test("hits at the origin, far away, without energy or at the edge in phi give finite features", () => {
    const hit = (type, eta, phi, energy, mm, time) => [
      ...[
        type,
        energy,
        eta,
        Math.sin(phi),
        Math.cos(phi),
        energy,
        mm * Math.cos(phi),
        mm * Math.sin(phi),
        mm,
        time,
      ],
      ...[type === 1 ? 3 : 2, 0, 1, 0, 0],
    ];
    const event = eventOf([
      ...[hit(1, 0.01, 0, 1, 0, 0), hit(1, 1.01, 3.139, 1, 5, 1e4), hit(1, 1.01, -3.139, 1, 9, -1e4)],
      ...[hit(2, -7, 1, 2, 2e4, 5), hit(2, -9, 1, 1, 2.1e4, 6), hit(2, 2.01, 2, 0, 2e3, 7)],
    ]);
    expectPlainFeatures(event);
    expect(withHitFeatures(eventOf([]), allBlocks)).toMatchObject({ count: 0, width: 154 });
  });

  test("each block can be left out, and the others stay as they were", async () => {
    const [event] = await hitEvents(gun, { seed: 1, first: 0, count: 1 });
    const whole = withHitFeatures(event, allBlocks);
    const widths = [{}, { geometry: false }, { enabled: false }].map((given) => {
      const config = hitFeaturesConfig.parse(given);
      const places = hitFeatureNames(config).map((name) => hitFeatureNames(allBlocks).indexOf(name));
      expect(rowsOf(withHitFeatures(whole, config))).toEqual(
        rowsOf(whole).map((row) => places.map((at) => row[at])),
      );
      return places.length;
    });
    expect(widths).toEqual([101, 86, 15]);
  });
});
