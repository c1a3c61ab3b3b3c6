import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Network, Trainer } from "../../../src/train.ts";
import { configSchema } from "../../../src/triggers/particle-flow/config.ts";
import { hitFeatureNames } from "../../../src/triggers/particle-flow/hits/features.ts";
import { createModel } from "../../../src/triggers/particle-flow/model.ts";
import { fitCircle, inversePt, weightedBy } from "../../../src/triggers/particle-flow/set/circle.ts";
import { setConfig } from "../../../src/triggers/particle-flow/set/config.ts";
import { assignSlots } from "../../../src/triggers/particle-flow/set/matching.ts";
import { requireSlots } from "../../../src/triggers/particle-flow/set/targets.ts";
import { largestGap, normals } from "../../train/support.ts";
import { argMax, range, softmax, total } from "./set-reference.ts";
import { matchByBruteForce, wantedOf } from "./set-reference-losses.ts";
import { along, build, events, grouped, learned, referenceOf, toyEvent, width } from "./set-support.ts";

const variants = {
  "learned queries": {
    ...learned,
    num_layers: 3,
    targets: "all",
    no_object_weight: 0.3,
    cardinality_loss_weight: 0.05,
    auxiliary_loss_weight: 0.25,
    event_consistency_loss_weight: 0.7,
  },
  "sectors, dense grouping and the circle readout": {
    ...grouped,
    num_layers: 2,
    attention_mode: "sectorized",
    num_sectors: 5,
    use_seed_anchors: true,
    tracker_group_readout: true,
    momentum_loss: "huber",
  },
  "diverse seeds, sparse grouping, the learned readout and the tracker losses": {
    ...grouped,
    proposal_mode: "grid-diverse",
    proposal_grid_size: 0.3,
    use_aggregate_anchors: true,
    aggregate_grid_size: 0.2,
    tracker_query_fraction: 0.3,
    local_attention_radius: 0.4,
    hit_grouping_sparse: true,
    hit_grouping_topk: 3,
    hit_grouping_temperature: 2,
    hit_grouping_detector_balanced: true,
    hit_grouping_tracker_particle_balanced: true,
    tracker_momentum_readout: true,
    tracker_overlap_loss_weight: 0.05,
    tracker_geometry_loss_weight: 0.01,
    tracker_curvature_loss_weight: 0.1,
    tracker_loss_max_hits: 13,
    matcher: { geometry: 0.2, pt: 2, energy: 1 },
  },
};

describe.each(Object.entries(variants))("with %s", (_, options) => {
  const { config, head, trainer, weights, batchOf } = build(options);
  const references = events.map((event) => referenceOf(event, weights, config));

  test("the outputs and the particles equal a plain calculation", async () => {
    const outputs = await trainer.predict(batchOf(events, false));
    const slots = references.flatMap(({ last }) => last);
    const parts = { slot_presence: "presence", slot_class: "classes", slot_kinematics: "kinematics" };
    for (const [output, part] of Object.entries(parts))
      expect(
        largestGap(
          outputs[output],
          slots.flatMap((slot) => slot[part]),
        ),
        output,
      ).toBeLessThan(2e-4);
    if (config.tracker_group_readout) expect(slots.some(({ isFitted }) => isFitted)).toBe(true);
    if (config.hit_grouping) {
      expect([...outputs.slot_seed]).toEqual(references.flatMap(({ seeds }) => seeds));
      const choices = references.flatMap(({ logits }) => logits.map(argMax));
      expect([...outputs.hit_slot]).toEqual(choices.map((slot) => (slot < config.num_slots ? slot : -1)));
    }
    const wanted = references.map(({ last }, at) =>
      last
        .filter(({ presence }) => events[at].count > 0 && softmax(presence)[1] >= 0.5)
        .map(({ classes, kinematics: [pt, eta, sine, cosine, energy] }) => ({
          pid: [211, 130, 22, 11, 13][argMax(classes.slice(1))],
          charge: 0,
          pt: expect.closeTo(Math.exp(pt), 2),
          eta: expect.closeTo(eta, 3),
          phi: expect.closeTo(Math.atan2(sine, cosine), 3),
          energy: expect.closeTo(Math.max(Math.exp(energy), Math.exp(pt) * Math.cosh(eta)), 2),
        })),
    );
    expect(wanted.flat().length).toBeGreaterThan(0);
    expect(head.particles(outputs, events)).toEqual(wanted);
  });

  test.runIf(config.use_aggregate_anchors)(
    "an HCAL tower counts as the calorimeter's, like an ECAL one",
    async () => {
      const inHcal = events.map((event) => ({
        ...event,
        elements: event.elements.map((value, at) => (at % 15 === 0 && value === 2 ? 3 : value)),
      }));
      expect(await trainer.predict(batchOf(inHcal, false))).toEqual(
        await trainer.predict(batchOf(events, false)),
      );
    },
  );

  test("each loss term equals a plain calculation, matched by brute force", async () => {
    const {
      loss,
      hit_accuracy: _accuracy,
      ...found
    } = await trainer.evaluate({ read: () => [batchOf(events)] });
    expect(Object.keys(found).sort()).toEqual(Object.keys(references[0].losses).sort());
    for (const name of Object.keys(found)) {
      const terms = references.flatMap(({ losses }) => losses[name]);
      const mean =
        total(terms.map(([value, weight]) => value * weight)) / total(terms.map(([, weight]) => weight));
      expect(found[name] / mean, name).toBeCloseTo(1, 3);
    }
    expect(loss / total(Object.values(found))).toBeCloseTo(1, 5);
  });

  test.runIf(config.hit_grouping_sparse || process.env.TRIGSMITH_SLOW)(
    "gradients equal the plain calculation's slope",
    async () => {
      const objective = (moved) => {
        const losses = events.map((event) => referenceOf(event, moved, config).losses);
        const means = Object.keys(losses[0]).map((name) => losses.flatMap((each) => each[name]));
        return total(
          means.map(
            (terms) =>
              total(terms.map(([value, weight]) => value * weight)) /
              total(terms.map(([, weight]) => weight)),
          ),
        );
      };
      const { gradients } = await trainer.gradients(batchOf(events));
      for (const part of ["queries", "grouping", "readout", "layer_1", "move"]) {
        const names = Object.keys(weights).filter((name) => name.includes(part));
        const step = (name) => normals(weights[name].length, name.length);
        const moved = (size) =>
          Object.fromEntries(
            names.map((name) => [
              name,
              Float64Array.from(step(name), (along, at) => weights[name][at] + size * along),
            ]),
          );
        const slope =
          (objective({ ...weights, ...moved(1e-5) }) - objective({ ...weights, ...moved(-1e-5) })) / 2e-5;
        const predicted = total(
          names.flatMap((name) => [...step(name)].map((along, at) => along * gradients[name][at])),
        );
        expect(Math.abs(predicted - slope), part).toBeLessThanOrEqual(2e-3 * Math.abs(slope));
      }
      for (const barren of [[events[1]], [events[2]]]) {
        const found = Object.values((await trainer.gradients(batchOf(barren))).gradients);
        expect(found.every((values) => values.every(Number.isFinite))).toBe(true);
      }
    },
  );

  test.runIf(process.env.TRIGSMITH_SLOW)("ONNX Runtime gives the same outputs", async () => {
    const { env, InferenceSession, Tensor } = await import("onnxruntime-web");
    env.wasm.numThreads = 1;
    const session = await InferenceSession.create(await trainer.onnx());
    for (const event of events) {
      const batch = batchOf([event], false);
      const tensor = (name) =>
        new Tensor(Float32Array.from(batch.values[name]), [event.count, name === "raw" ? 15 : width]);
      const theirs = await session.run(
        Object.fromEntries(session.inputNames.map((name) => [name, tensor(name)])),
      );
      for (const [name, ours] of Object.entries(await trainer.predict(batch)))
        expect(largestGap(ours, theirs[name].data), `${name} of event ${event.id}`).toBeLessThan(2e-4);
    }
  });

  test.runIf(config.query_init === "learned")("a cost that is not finite names its event", async () => {
    trainer.load({ "set.momentum.weights": weights["set.momentum.weights"].map(() => 3e38) });
    const batch = batchOf([events[2], events[0]]);
    batch.values.event_id = head.examples(
      [events[2], { ...events[0], id: 2n ** 60n + 7n }],
      true,
    ).values.event_id;
    await expect(trainer.evaluate({ read: () => [batch] })).rejects.toThrow(
      /event 1152921504606846983: the cost of matching .* lower lr/,
    );
  });
});

test.runIf(process.env.TRIGSMITH_SLOW)(
  "the curvature loss refuses a field that the tracks contradict",
  async () => {
    const event = toyEvent(
      7,
      range(12).map(() => [211, 6, 0]),
    );
    const lossIn = (tesla) => {
      const options = {
        num_slots: 12,
        tracker_curvature_loss_weight: 1,
        tracker_group_magnetic_field: tesla,
      };
      const { trainer, batchOf } = build({ ...grouped, ...options });
      return trainer.evaluate({ read: () => [batchOf([event])] });
    };
    expect((await lossIn(2)).tracker_curvature).toBeGreaterThan(0);
    await expect(lossIn(4)).rejects.toThrow(
      "event 7: its tracks bend as in 2.0 T, and the curvature loss assumes 4 T",
    );
  },
);

test("the matching has the least cost of all", () => {
  const weight = fc.integer({ min: 1, max: 30 }).map((tenths) => tenths / 10);
  const costs = fc.record({
    presence: weight,
    pid: weight,
    geometry: weight,
    pt: weight,
    energy: weight,
    dr_scale: weight,
  });
  const law = fc.property(
    fc.nat(),
    fc.integer({ min: 1, max: 5 }),
    fc.nat(5),
    costs,
    (seed, count, wish, given) => {
      const { matcher } = setConfig.parse({ matcher: given });
      const drawn = toyEvent(
        seed,
        range(count + Math.min(count, wish)).map((at) => [[211, 22, 13][at % 3], 0, 0]),
      ).truth.targets;
      const targets = drawn.slice(count);
      const slots = drawn.slice(0, count).map((particle, at) => ({
        presence: [...normals(2, seed + at)],
        classes: [...normals(6, seed + at + 9)],
        kinematics: wantedOf(particle),
      }));
      const candidates = {
        logPresence: slots.flatMap(({ presence }) => softmax(presence).map(Math.log)),
        logClasses: slots.flatMap(({ classes }) => softmax(classes).map(Math.log)),
        slotKinematics: slots.flatMap(({ kinematics }) => kinematics),
        targetClasses: targets.map(({ pid }) => ({ 211: 1, 22: 3, 13: 5 })[pid]),
        targetKinematics: targets.flatMap(wantedOf),
      };
      expect([...assignSlots(candidates, matcher, "event 1")]).toEqual(
        matchByBruteForce(slots, targets, matcher),
      );
    },
  );
  fc.assert(law, { seed: 1, numRuns: 100 });
});

test("a circle fit in float32 finds pT from 0.2 to 300 GeV, in any direction", async () => {
  const net = new Network("circle");
  const circle = fitCircle(
    net,
    net.input("points", [6, 2]),
    weightedBy(net, net.constant([1, 2, 1, 0.1, 1, 3])),
  );
  net.output("inverse", inversePt(net, circle, 2));
  const tracks = [0.2, 1, 10, 300].flatMap((pt) =>
    range(16).map((at) => ({ pt, eta: 0, phi: (at * Math.PI) / 8 })),
  );
  const points = tracks.flatMap((track) =>
    range(6).flatMap((at) => along(track, 0.02 + 0.2 * at).slice(0, 2)),
  );
  const { inverse } = await new Trainer(net, { engine: "wasm" }).predict({
    events: tracks.length,
    values: { points },
  });
  for (const [at, { pt }] of tracks.entries()) expect(inverse[at] * pt).toBeCloseTo(1, 2);
});

test("the CLD hits preset has the published number of parameters", () => {
  const config = configSchema.parse({ preset: "pyg-cld-hits-heptv2-set-v1" });
  const width = hitFeatureNames(config.hit_feature_engineering).length;
  const { variables } = createModel(config, { width, types: [1, 2] }).net;
  expect(total(variables.map(({ isParameter, initial }) => (isParameter ? initial.length : 0)))).toBe(
    12_709_139,
  );
});

test("bad truth names the event and the remedy", () => {
  const { head } = build({ num_slots: 3 });
  expect(() => head.examples(events, true)).toThrow(
    "event 1: it has 4 targets, and the set decoder only 3 slots. Raise set_decoder.num_slots to 4 or more",
  );
  expect(() => requireSlots([events[3], events[0]], { num_slots: 1 })).toThrow("event 1: it has 4 targets");
  const { truth } = events[4];
  const still = { ...events[4], truth: { ...truth, targets: [{ ...truth.targets[0], pt: 0 }] } };
  expect(() => head.examples([still], true)).toThrow(
    /^event 5: a target with pT 0, .* no finite matching cost/,
  );
});

test.each([
  [
    { ...grouped, tracker_momentum_readout: true, tracker_group_readout: true },
    "tracker_momentum_readout",
    "exclude each other",
  ],
  [
    { ...grouped, hit_grouping_sparse: true, tracker_group_readout: true },
    "hit_grouping_sparse",
    "exclude each other",
  ],
  [{ ...grouped, hit_grouping_sparse: true, num_slots: 3 }, "hit_grouping_topk", "3 slots"],
  [{ tracker_overlap_loss_weight: 0.1 }, "tracker_overlap_loss_weight", "set hit_grouping"],
  [{ tracker_momentum_readout: true }, "tracker_momentum_readout", "set hit_grouping"],
  [{ ...learned, hit_grouping: true }, "hit_grouping", "set query_init"],
  [{ ...learned, attention_mode: "sectorized" }, "attention_mode", "set query_init"],
  [{ ...learned, proposal_mode: "grid-diverse" }, "proposal_mode", "set query_init"],
  [{ matcher: { presence: 0, pid: 0, geometry: 0, pt: 0 } }, "matcher", "positive value"],
])("%j is refused on reading", (options, option, remedy) => {
  expect(setConfig.safeParse(options).error.issues).toMatchObject([
    { path: [option], message: expect.stringContaining(remedy) },
  ]);
});
