import { describe, expect, test } from "vitest";
import { Random } from "../../../src/index.ts";
import { fourMomentum } from "../../../src/toolkit.ts";
import { augmented } from "../../../src/triggers/particle-flow/augment.ts";
import {
  delphesFeatureNames,
  delphesFeatures,
} from "../../../src/triggers/particle-flow/delphes-features.ts";
import { delphesTruth } from "../../../src/triggers/particle-flow/delphes-targets.ts";
import type { Particle } from "../../../src/triggers/particle-flow/index.ts";
import { ecal, hcal, towerAt } from "../../../src/triggers/particle-flow/towers.ts";
import { workspace } from "../../support/command.ts";
import { exampleLists, readEvents, writeLists } from "./delphes-support.ts";

const lists = await exampleLists(40);
const width = delphesFeatureNames.length;
const element = (type: number, energy: number, eta: number, phi: number, charge = 0) =>
  ({ type, pt: energy / Math.cosh(eta), eta, phi, energy, charge, etaCalo: eta, phiCalo: phi }) as const;
const feature = (rows: Float32Array, row: number, name: string) =>
  rows[row * width + delphesFeatureNames.indexOf(name)];

describe("towers", () => {
  test("a track points at the tower that Delphes says its particle filled", () => {
    const isInside: boolean[] = [];
    for (const {
      element_type: types,
      element_particle: makers,
      element_eta_calo: eta,
      element_phi_calo: phi,
    } of lists)
      for (const [tower, type] of types.entries()) {
        const track = types.findIndex((each, at) => each === 1 && makers[at] === makers[tower]);
        if (type === 1 || makers[tower] < 0 || track < 0) continue;
        const [own, pointed] = [tower, track].map((at) =>
          towerAt(type === 2 ? ecal : hcal, eta[at], phi[at]),
        );
        isInside.push(own === pointed);
      }
    expect(isInside.length).toBeGreaterThan(500);
    expect(isInside.filter(Boolean).length / isInside.length).toBeGreaterThan(0.99);
  });

  test("a tower knows what its tracks leave unexplained, and an electron is not expected in the HCAL", () => {
    const rows = delphesFeatures([
      element(1, 10, 1.51, 0.02, 1),
      element(1, 6, 1.55, 0.05, -1),
      element(2, 6, 1.55, 0.05),
      element(3, 25, 1.58, 0.09),
      element(3, 25, 1.62, 0.09),
    ]);
    expect(Math.expm1(feature(rows, 3, "hcal_excess"))).toBeCloseTo(15, 2);
    expect(Math.expm1(feature(rows, 3, "hcal_electrons"))).toBeCloseTo(6, 4);
    expect(Math.expm1(feature(rows, 4, "hcal_excess"))).toBeCloseTo(25, 4);
    expect(Math.expm1(feature(rows, 4, "charged_within_0.4"))).toBeCloseTo(16, 4);
  });

  test("a track that rounding moved over the edge still finds its tower", () => {
    const rows = delphesFeatures([element(1, 10, 0.20002, 0.01, 1), element(3, 10, 0.19, 0.01)]);
    expect(Math.expm1(feature(rows, 1, "hcal_tracks"))).toBeCloseTo(1, 5);
  });
});

describe("targets", () => {
  const total = (particles: readonly Particle[]) =>
    particles
      .map(fourMomentum)
      .reduce((sum, each) => sum.map((part, at) => part + Object.values(each)[at]), [0, 0, 0, 0]);

  test("a lost particle joins the nearest neutral one, and never a track", () => {
    const photon = { pid: 22, charge: 0, pt: 4, eta: 0, phi: 3.1, energy: 4, element: 1 };
    const pion = { ...photon, pid: 211, charge: 1, phi: -3.1, element: 0 };
    const [near, far] = [-3.1, 1].map((phi) => ({ ...photon, pt: 0.3, energy: 0.3, phi, element: -1 }));
    const { targets, owners } = delphesTruth([near, pion, photon, far], [1, 0, -1], 0.2);
    expect(targets.map(({ energy, element }) => [energy, element])).toEqual([
      [4, 0],
      [4.3, 1],
      [0.3, -1],
    ]);
    expect([...owners]).toEqual([0, 1, -1]);
  });

  test("they keep the event's four-momentum, and each sits on an element that it made", async () => {
    for (const { truth, elements } of await readEvents(
      await writeLists(workspace().path("a.parquet"), lists.slice(0, 5)),
    )) {
      const { targets = [], particles = [], owners = [] } = truth ?? {};
      expect(total(targets)).toEqual(total(particles).map((part) => expect.closeTo(part, 8)));
      expect(targets.length).toBeLessThan(particles.length);
      for (const [at, { element, eta }] of targets.entries())
        if (elements[element * width] === 1)
          expect([owners[element], elements[element * width + 2]]).toEqual([at, expect.closeTo(eta, 3)]);
    }
  });

  test.each([
    ["element_particle", 9999, 'event 1, column "element_particle": entry 1 (counting from 0) is 9999'],
    ["particle_element", lists[1].particle_element[0], "no other particle has"],
  ])("a bad %s is named", async (name, value, message) => {
    const broken = { ...lists[1], [name]: lists[1][name].with(1, value) };
    await expect(
      readEvents(await writeLists(workspace().path("a.parquet"), [lists[0], broken])),
    ).rejects.toThrow(message);
  });
});

test("an augmented event is what the detector would have measured", async () => {
  const { path } = workspace();
  const [event] = await readEvents(await writeLists(path("a.parquet"), [lists[0]]));
  const random = new Random(3);
  for (let draw = 0; draw < 6; draw++) {
    const changed = augmented(event, random);
    const [before, after] = [event, changed].map(
      ({ truth }) => truth?.particles?.find(({ charge }) => charge !== 0) as Particle,
    );
    const [etaSign, phiSign] = [after.eta / before.eta, after.charge / before.charge];
    const turn = after.phi - phiSign * before.phi;
    const moved = Object.entries(lists[0]).map(([name, list]) => {
      if (/^element_eta/.test(name)) return [name, list.map((eta) => eta * etaSign)];
      if (/^element_phi/.test(name)) return [name, list.map((phi) => phi * phiSign + turn)];
      return [name, name === "element_charge" ? list.map((charge) => charge * phiSign) : list];
    });
    const [measured] = await readEvents(await writeLists(path("b.parquet"), [Object.fromEntries(moved)]));
    expect(
      Math.max(...measured.elements.map((value, at) => Math.abs(value - changed.elements[at]))),
    ).toBeLessThan(1e-4);
  }
});
