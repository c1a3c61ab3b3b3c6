import { expect, test } from "vitest";
import { evaluateStream, ProgramBuilder, Random } from "../../../src/index.ts";
import { configSchema } from "../../../src/triggers/particle-flow/config.ts";
import { featureProgram, flowProgram } from "../../../src/triggers/particle-flow/firmware-program.ts";
import { regionsOf } from "../../../src/triggers/particle-flow/firmware-regions.ts";
import { readFlowEvents } from "../../../src/triggers/particle-flow/read.ts";
import { inPackage } from "../../support/command.ts";

const ports = ["kind", "energy", "eta", "phi", "width"];

function outputsOf(program, regions) {
  const inputs = regions.map((region) => ports.map((port) => region.map((element) => BigInt(element[port]))));
  return evaluateStream(program, inputs).map((outputs) => outputs.map((codes) => [...codes].map(Number)));
}

function plainFeatures(own, region) {
  const log = (energy) => {
    const value = Math.min(energy + 1, 8191);
    const octave = Math.floor(Math.log2(value));
    return 8 * octave + Math.floor(8 * (value / 2 ** octave - 1));
  };
  const linked = region.filter(
    (other) =>
      other !== own &&
      Math.max(Math.abs(other.eta - own.eta), Math.abs(other.phi - own.phi)) <=
        Math.max(own.width, other.width),
  );
  const ratios = [1, 2, 3].map((kind) => {
    const sum = linked.reduce((total, other) => total + (other.kind === kind ? other.energy : 0), 0);
    return sum === 0 ? -32 : Math.max(-31, Math.min(31, log(sum) - log(own.energy)));
  });
  return [own.kind === 2 ? 16 : 0, own.kind === 3 ? 16 : 0, log(own.energy) - 48, ...ratios];
}

test("each element's features hold the energies of those that it overlaps", () => {
  const random = new Random(1);
  const element = () => ({
    kind: random.integer(0, 3),
    energy: random.choice([0, 8191, random.integer(0, 8191), random.integer(0, 60), random.integer(0, 60)]),
    eta: random.choice([-128, 127, random.integer(-12, 12), random.integer(-12, 12)]),
    phi: random.integer(-12, 12),
    width: random.integer(0, 31),
  });
  const regions = Array.from({ length: 60 }, () => Array.from({ length: 5 }, element));
  expect(outputsOf(featureProgram(5), regions)).toEqual(
    regions.map((region) => [region.flatMap((own) => plainFeatures(own, region))]),
  );
});

test("a track keeps its energy, a tower's is scaled and saturates, and no particle has none", () => {
  // Class 1 for a track, 2 for an ECAL tower and none for an HCAL tower, each with a ratio of 1.5.
  const builder = new ProgramBuilder("network");
  const features = builder.input("features", { shape: [6], bits: 7, signed: true });
  builder.output("outputs", builder.stack([features.at(1), 1, features.at(0), 96]));
  const region = [
    [1, 100],
    [2, 101],
    [2, 8000],
    [3, 100],
    [0, 100],
  ].map(([kind, energy]) => ({ kind, energy, eta: 0, phi: 0, width: 0 }));
  expect(outputsOf(flowProgram(builder.build(), 5), [region])).toEqual([
    [
      [1, 2, 2, 0, 0],
      [100, 152, 8191, 0, 0],
    ],
  ]);
});

test("every element gets one slot, with angles that the ports hold", async () => {
  const path = inPackage("examples/particle-flow/ttbar.parquet");
  const options = { withTruth: false, shard: { index: 0, count: 40 } };
  for await (const { events } of readFlowEvents(path, configSchema.parse({}), options)) {
    const regions = regionsOf(events, 4, "clic");
    const slots = [...regions.elements].flatMap((element, slot) =>
      element < 0 ? [] : `${regions.events[slot]} ${element}`,
    );
    const all = events.flatMap(({ count }, event) =>
      Array.from({ length: count }, (_, element) => `${event} ${element}`),
    );
    expect(slots.sort()).toEqual(all.sort());
    expect(
      Math.max(...[2, 3].flatMap((port) => [...regions.ports.tensors[port]].map(Math.abs))),
    ).toBeLessThan(127 / 256);
  }
  expect.assertions(2);
});

test("an MLPF track is followed to the calorimeter, where it meets its cluster", () => {
  const [pt, barrelMm] = [2, 2150];
  const omega = (3e-4 * 2) / pt;
  const phi = 0.2 - Math.asin((barrelMm * omega) / 2);
  const elements = new Float32Array(34);
  elements.set([1, pt, 0, Math.sin(0.2), Math.cos(0.2), pt]);
  elements[13] = omega;
  elements.set([2, pt, 0, Math.sin(phi), Math.cos(phi), pt, barrelMm, 0, 0, 0, 0.5, 1.5], 17);
  const [kinds, , , phis] = regionsOf([{ id: 0, count: 2, width: 17, elements }], 2, "cld").ports.tensors;
  expect([...kinds]).toEqual([1, 3]);
  expect(phis[0]).toBeCloseTo(phis[1], 3);
});
