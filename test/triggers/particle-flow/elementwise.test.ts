import { describe, expect, onTestFinished, test } from "vitest";
import { Random } from "../../../src/index.ts";
import { Network, Trainer } from "../../../src/train.ts";
import {
  configSchema,
  createModel,
  type FlowEvent,
  reconstruct,
} from "../../../src/triggers/particle-flow/index.ts";
import { measureFeatures, standardize } from "../../../src/triggers/particle-flow/standardize.ts";
import { wasm } from "./delphes-support.ts";

const layout = { width: 6, types: [1, 2] };
const rows = [
  { type: 1, pt: 4, eta: 0.5, phi: 1 },
  { type: 2, pt: 9, eta: 0.6, phi: 1.1 },
  { type: 2, pt: 2, eta: -1, phi: -2 },
].map((row) => ({ ...row, energy: row.pt * Math.cosh(row.eta) }));
const targets = [
  { pid: -321, charge: -1, pt: 4.2, eta: 0.52, phi: 1.02, energy: 5, element: 0 },
  { pid: 22, charge: 0, pt: 7, eta: 0.58, phi: 1.12, energy: 8.3, element: 1 },
];
const event: FlowEvent = {
  id: 7,
  count: rows.length,
  width: 6,
  elements: Float32Array.from(
    rows.flatMap(({ type, pt, eta, phi, energy }) => [type, pt, eta, Math.sin(phi), Math.cos(phi), energy]),
  ),
  truth: {
    targets,
    owners: Int32Array.of(0, 1, -1),
    jets: [{ pt: 11.2, eta: 0.56, phi: 1.08, energy: 13.3 }],
  },
};

/** Each head named in `biases` gives those numbers, whatever it reads. */
function modelWith(config: object, biases: Record<string, number[]>) {
  const tiny = {
    attention: { num_convs: 0, num_heads: 1, head_dim: 4 },
    task_queries: false,
    standardize_inputs: false,
  };
  const model = createModel(configSchema.parse({ ...tiny, ...config }), layout, wasm);
  onTestFinished(() => model.trainer.close());
  for (const [head, bias] of Object.entries(biases))
    model.trainer.load({
      [`${head}.output.bias`]: bias,
      [`${head}.output.weights`]: new Float32Array(4 * bias.length),
    });
  return model;
}

const photons = { presence: [0, 1], class: [0, 1, 0, 2, 0, 0] };
const near = (values: Record<string, number>) =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [name, expect.closeTo(value, 4)]));

describe("head modes", () => {
  test("MLPF's defaults and the linear ones", async () => {
    const model = modelWith(
      {
        pt_mode: "direct-elemtype-split",
        eta_mode: "linear",
        sin_phi_mode: "linear-elemtype",
        cos_phi_mode: "multiplicative",
        energy_mode: "direct-elemtype",
      },
      {
        ...photons,
        pt_0: [0.1],
        pt_1: [-0.2],
        eta: [1, 0.3],
        sin_phi_slope: [0.5, -0.5],
        sin_phi_offset: [0.1, 0.2],
        cos_phi: [0.25],
        energy: [0.05, -3],
      },
    );
    const expected = rows.map(({ type, pt, eta, phi }) => {
      const [newPt, newEta] = [pt * Math.exp(type === 1 ? 0.1 : -0.2), 2 * eta + 0.3];
      const sin = type === 1 ? 1.5 * Math.sin(phi) + 0.1 : 0.5 * Math.sin(phi) + 0.2;
      // The second type's negative output would be a negative squared mass.
      const energy = newPt * Math.cosh(newEta) * Math.exp(type === 1 ? 0.05 : 0);
      return near({
        pid: 22,
        charge: 0,
        pt: newPt,
        eta: newEta,
        phi: Math.atan2(sin, 1.25 * Math.cos(phi)),
        energy,
      });
    });
    expect(await reconstruct(model, [event])).toEqual([expected]);
  });

  test("direct, additive and none, and what is no particle", async () => {
    const model = modelWith(
      {
        pt_mode: "additive",
        eta_mode: "direct",
        sin_phi_mode: "additive",
        energy_mode: "none",
        presence_threshold: 0.7,
      },
      { ...photons, pt: [0.5], eta: [0.3], sin_phi: [0.1] },
    );
    const expected = rows.map(({ pt, phi }) => {
      const newPt = pt * Math.exp(0.5);
      return near({
        pid: 22,
        charge: 0,
        pt: newPt,
        eta: 0.3,
        phi: Math.atan2(Math.sin(phi) + 0.1, Math.cos(phi)),
        energy: newPt * Math.cosh(0.3),
      });
    });
    expect(await reconstruct(model, [event])).toEqual([expected]);
    model.trainer.load({ "presence.output.bias": [0, 0.8] });
    expect(await reconstruct(model, [event])).toEqual([[]]);
    model.trainer.load({ "presence.output.bias": [0, 5], "class.output.bias": [1, 0, 0, 0, 0, 0] });
    expect(await reconstruct(model, [event])).toEqual([[]]);
  });
});

describe("losses", () => {
  const biases = { ...photons, pt: [0, 0.1], energy: [0.02, 0] };
  const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);
  const chance = (logits: number[], at: number) => Math.exp(logits[at]) / sum(logits.map(Math.exp));
  const focal = (p: number, gamma: number) => -((1 - p) ** gamma) * Math.log(p);
  const overTargets = (error: (target: (typeof targets)[0], row: (typeof rows)[0]) => number) =>
    sum(targets.map((target) => Math.sqrt(target.pt) * error(target, rows[target.element]) ** 2)) /
    targets.length;
  const unweighted = (gamma: number) => ({
    presence: sum([1, 1, 0].map((at) => focal(chance(photons.presence, at), gamma))) / 3,
    class: sum([1, 3].map((at) => focal(chance(photons.class, at), 2))) / 3,
    pt: overTargets((target, row) => Math.log(target.pt / row.pt) - biases.pt[row.type - 1]),
    eta: overTargets((target, row) => target.eta - row.eta),
    sin_phi: overTargets((target, row) => Math.sin(target.phi) - Math.sin(row.phi)),
    cos_phi: overTargets((target, row) => Math.cos(target.phi) - Math.cos(row.phi)),
    energy: overTargets(
      (target, row) =>
        Math.log(target.energy / row.energy) - biases.pt[row.type - 1] - biases.energy[row.type - 1],
    ),
  });
  const relative = (actual: Record<string, number>, expected: Record<string, number>) =>
    Math.max(...Object.entries(expected).map(([name, value]) => Math.abs(actual[name] / value - 1)));

  test("each term is as published, and the jet's leaves tracks alone", async () => {
    const model = modelWith(
      { presence_gamma: 2, jet_loss_weight: 3, regression_loss_weights: { pt: 0, eta: 2 } },
      biases,
    );
    const terms = unweighted(2);
    const along = ({ pt, phi }: (typeof rows)[0] | (typeof targets)[0]) => pt * Math.cos(phi - 1.08);
    const response = (along(rows[0]) + Math.exp(0.1) * along(rows[1])) / sum(targets.map(along));
    const { pt: _, ...expected } = {
      ...terms,
      presence: 10 * terms.presence,
      eta: 2 * terms.eta,
      sin_phi: 0.01 * terms.sin_phi,
      cos_phi: 0.01 * terms.cos_phi,
      jets: 3 * Math.log1p(((response - 1) / 0.04) ** 2),
    };
    const { gradients } = await model.trainer.gradients(model.examples([event], true));
    expect(gradients["pt.output.bias"][0]).toBe(0);
    expect(gradients["pt.output.bias"][1]).toBeGreaterThan(1);
    const metrics = await model.trainer.step(model.examples([event], true));
    expect(relative(metrics, { ...expected, loss: sum(Object.values(expected)) })).toBeLessThan(1e-3);
  });

  test("calibrated weights are 1 at first, and then frozen at the presence loss over their own", async () => {
    const model = modelWith(
      { loss_weighting: "calibrated", calibration_steps: 2, jet_loss_weight: 0 },
      biases,
    );
    const first = { ...unweighted(0), presence: 10 * unweighted(0).presence };
    const frozen = Object.entries(first).map(([name, value]) => [
      name,
      value * Math.min(1000, first.presence / value),
    ]);
    // At share 0 the learning rate is 0, so every step sees the same losses.
    const step = () => model.trainer.step(model.examples([event], true), 0);
    for (const expected of [first, first, Object.fromEntries(frozen)])
      expect(relative(await step(), expected)).toBeLessThan(1e-3);
    model.trainer.load({ "presence.output.bias": [0, 4] });
    await step();
    expect((await step()).pt).toBeCloseTo(first.presence, 2);
  });
});

test("standardised features have mean 0 and spread 1 in each type, after a logarithm for energies", async () => {
  const random = new Random(1);
  const elements = Float32Array.from({ length: 200 * 6 }, (_, at) => {
    const type = 1 + (Math.floor(at / 6) % 2);
    return [type, Math.exp(3 * type + random.normal()), 5 + type * random.normal(), 0, 1, 7][at % 6];
  });
  const net = new Network("scaled");
  const raw = net.rowInput("raw", [6], net.rows("elements"));
  net.output(
    "scaled",
    standardize(net, raw, net.arithmetic("equal", net.slice(raw, -1, 0, 1), net.constant([1, 2])), layout),
  );
  const trainer = new Trainer(net, wasm);
  onTestFinished(() => trainer.close());
  trainer.load(measureFeatures([{ id: 0, count: 200, width: 6, elements }], layout));
  const { scaled } = await trainer.predict({
    events: 1,
    values: { raw: elements },
    counts: { elements: [200] },
  });
  for (const start of [1, 2, 7, 8]) {
    const values = scaled.filter((_, at) => at % 12 === start);
    const moment = (power: number) =>
      values.reduce((total, value) => total + value ** power, 0) / values.length;
    expect([moment(1), moment(2)]).toEqual([expect.closeTo(0, 4), expect.closeTo(1, 4)]);
    expect(Math.abs(moment(3))).toBeLessThan(1);
  }
  expect([scaled[0], scaled[6]]).toEqual([1, 2]);
});

test.each([
  [
    { ...event, elements: event.elements.with(8, Number.NaN) },
    "event 7, element 1, feature 2: the value is NaN",
  ],
  [{ ...event, elements: event.elements.with(6, 5) }, "it has type 5, and the model knows 1, 2"],
  [{ ...event, width: 9, count: 2 }, "9 features, and the model reads 6"],
])("an event that the model cannot read is named", async (bad, message) => {
  await expect(reconstruct(modelWith({}, {}), [bad])).rejects.toThrow(message);
});
