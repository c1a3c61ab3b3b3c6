import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import * as t from "../../src/train.ts";
import { useScratchCache } from "../execute/support.ts";
import { graphNetwork, largestGap, normals, randomGraphs } from "./support.ts";

useScratchCache();

const folder = mkdtempSync(join(tmpdir(), "trigsmith-fit-"));
afterAll(() => rmSync(folder, { recursive: true }));

function quadrants(events, seed) {
  const x = normals(2 * events, seed);
  return {
    events,
    values: { x, label: Array.from({ length: events }, (_, at) => Number(x[2 * at] * x[2 * at + 1] > 0)) },
  };
}

function classifier({ seed = 1, learningRate = 0.02, dropout = 0.1, ...options } = {}) {
  const net = new t.Network("quadrants", { seed });
  const logits = net.chain(
    net.input("x", [2]),
    t.dense(18),
    t.batchNorm(),
    t.activation("relu"),
    t.dropout(dropout),
    t.dense(2),
  );
  const label = net.label("label", 2);
  net.output("logits", logits);
  net.minimize(t.crossEntropy(net, logits, label));
  net.metric("accuracy", t.accuracy(net, logits, label));
  return new t.Trainer(net, {
    engine: "wasm",
    optimizer: t.adamW({ learningRate: t.cosineSchedule(learningRate) }),
    ...options,
  });
}

const [training, validation] = [t.inBatches(quadrants(600, 1), 64), t.inBatches(quadrants(300, 2), 128)];
const flat = (weights) => Object.values(weights).flatMap((values) => [...values]);

test("a classifier learns, and its seed decides the result", async () => {
  const trainers = [1, 1, 2].map((seed) => classifier({ seed }));
  for (const trainer of trainers) await trainer.fit(training, { epochs: 12 });
  expect((await trainers[0].evaluate(validation)).accuracy).toBeGreaterThan(0.93);
  expect(trainers[1].weights()).toEqual(trainers[0].weights());
  expect(trainers[2].weights()).not.toEqual(trainers[0].weights());
});

test("threads take the same steps, and so do engines but for rounding", async () => {
  const results = [];
  for (const options of [{ threads: 1 }, { threads: 2 }, { engine: "auto", threads: 2 }]) {
    const trainer = classifier({ ...options, optimizer: t.adam({ epsilon: 1e-3, learningRate: 0.01 }) });
    for (const events of [80_001, 1, 30, 70_000]) await trainer.step(quadrants(events, events));
    results.push(flat(trainer.weights()));
    trainer.close();
  }
  expect(results[1]).toEqual(results[0]);
  expect(largestGap(results[2], results[0])).toBeLessThan(1e-4);
}, 60_000);

test("a graph network learns from a stream of growing batches, on any number of threads", async () => {
  const losses = [];
  for (const threads of [1, 2]) {
    const { net, x, source, destination } = graphNetwork(3);
    const logit = net.chain(
      x,
      t.residual(t.neighbours("mean", source, destination), t.dense(3)),
      t.eventPool("sum"),
      t.dense(1),
    );
    net.minimize(t.crossEntropy(net, logit, net.label("label", 2)));
    const trainer = new t.Trainer(net, {
      engine: "wasm",
      threads,
      optimizer: t.adam({ learningRate: 0.05 }),
    });
    async function* read(random) {
      for (const events of [1, 0, 8, 40, 40]) yield randomGraphs(events, 3, random.integer(0, 1e6));
    }
    const { history } = await trainer.fit({ read }, { epochs: 20 });
    losses.push(history.at(-1).training.loss);
    trainer.close();
  }
  expect(losses[0]).toBeLessThan(Math.LN2 / 2);
  expect(losses[1]).toBe(losses[0]);
});

test("early stopping ends on the best epoch's weights", async () => {
  const trainer = classifier();
  const [scores, kept] = [[1, 3, 2, 3, 0, 9], []];
  const fit = await trainer.fit(training, {
    epochs: 6,
    patience: 3,
    measure: (epoch) => ({ score: scores[epoch - 1] }),
    monitor: { metric: "score", best: "highest" },
    onEpoch: () => kept.push(trainer.weights()),
  });
  expect(fit).toMatchObject({ bestEpoch: 2, stoppedEarly: true, history: { length: 5 } });
  expect(trainer.weights()).toEqual(kept[1]);
});

describe("checkpoints", () => {
  test("a run cut off within an epoch resumes to the same bits", async () => {
    const options = { epochs: 4, validation, checkpoint: join(folder, "cut.json"), checkpointSeconds: 0 };
    const whole = classifier();
    const expected = await whole.fit(training, { ...options, checkpoint: undefined });
    let served = 0;
    async function* read(random) {
      for (const batch of training.read(random)) {
        // A slow batch makes the trainer save.
        if (++served === 24) await new Promise((resolve) => setTimeout(resolve, 110));
        if (served === 25) throw new Error("cut off");
        yield batch;
      }
    }
    const restored = [];
    const companion = { save: () => ({ served }), restore: (saved) => restored.push(saved) };
    await expect(classifier().fit({ ...training, read }, { ...options, companion })).rejects.toThrow(
      "cut off",
    );
    const resumed = classifier();
    expect(await resumed.fit(training, { ...options, companion })).toEqual({
      ...expected,
      resumedAtStep: 24,
    });
    expect(restored).toEqual([{ served: 24 }]);
    expect(resumed.weights()).toEqual(whole.weights());
    expect(await t.readWeights(options.checkpoint)).toEqual(whole.weights());
  });

  test("another run's, a later release's and a damaged one are refused and kept", async () => {
    const checkpoint = join(folder, "other.json");
    await classifier().fit(training, { epochs: 1, checkpoint });
    const text = readFileSync(checkpoint, "utf8");
    await expect(classifier({ learningRate: 0.1 }).fit(training, { epochs: 1, checkpoint })).rejects.toThrow(
      "the optimiser changed",
    );
    const others = t.inBatches(quadrants(600, 9), 64);
    await expect(classifier().fit(others, { epochs: 1, checkpoint })).rejects.toThrow(
      "the data or settings changed",
    );
    await expect(classifier({ dropout: 0.2 }).fit(training, { epochs: 1, checkpoint })).rejects.toThrow(
      "the layers or loss changed",
    );
    const edits = [
      [text.replace('"formatVersion":1', '"formatVersion":2'), "format version 2"],
      [text.replace(/"dense_1.bias":"[^"]*"/, '"dense_1.bias":""'), "damaged or was edited"],
      [text.slice(0, 200), "not valid JSON"],
      ["{}", "This is no checkpoint"],
    ];
    for (const [edited, message] of edits) {
      writeFileSync(checkpoint, edited);
      await expect(classifier().fit(training, { epochs: 1, checkpoint })).rejects.toThrow(message);
      expect(readFileSync(checkpoint, "utf8")).toBe(edited);
    }
  });

  test("a NaN loss names its step and layer, and the last good state is kept", async () => {
    const net = new t.Network("diverging");
    const shifted = net.add(net.input("x", [1]), net.parameter("shift", [1], 0.35));
    net.minimize(net.chain(shifted, t.activation("sqrt"), t.activation("tanh")));
    const trainer = new t.Trainer(net, { engine: "wasm", optimizer: t.adam({ learningRate: 0.1 }) });
    const options = { epochs: 9, checkpoint: join(folder, "nan.json"), checkpointSeconds: 0 };
    await expect(trainer.fit(t.inBatches({ events: 1, values: { x: [0] } }, 1), options)).rejects.toThrow(
      /training step 5, layer "sqrt_1": the loss is NaN.*last good checkpoint/,
    );
    expect(trainer.weights().shift[0]).toBeCloseTo(-0.05, 1);
    expect(await t.readWeights(options.checkpoint)).toEqual(trainer.weights());
  });
});

test.each([
  ["adam", t.adam({ learningRate: 0.1, clipNorm: 2 })],
  ["adamW", t.adamW({ learningRate: 0.1, weightDecay: 0.3 })],
  ["lamb", t.lamb({ learningRate: 0.1, weightDecay: 0.3 })],
])("%s follows its published formula", async (_, optimizer) => {
  const net = new t.Network("bowl");
  let weights = [1, -2, 3];
  net.minimize(net.sumAll(net.apply("power", net.parameter("w", [3], weights, { decays: true }), 2)));
  const trainer = new t.Trainer(net, { engine: "wasm", optimizer });
  let [first, second] = [
    [0, 0, 0],
    [0, 0, 0],
  ];
  for (let step = 1; step <= 5; step++) {
    await trainer.step({ events: 1, values: {} });
    const gradient = weights.map(
      (w) => 2 * w * Math.min(1, optimizer.clipNorm / (2 * Math.hypot(...weights))),
    );
    first = first.map((m, at) => 0.9 * m + 0.1 * gradient[at]);
    second = second.map((v, at) => 0.999 * v + 0.001 * gradient[at] ** 2);
    const direction = weights.map(
      (w, at) =>
        first[at] / (1 - 0.9 ** step) / Math.sqrt(second[at] / (1 - 0.999 ** step)) +
        optimizer.weightDecay * w,
    );
    const trust = optimizer.layerwise ? Math.hypot(...weights) / Math.hypot(...direction) : 1;
    weights = weights.map((w, at) => w - 0.1 * trust * direction[at]);
  }
  expect(largestGap(trainer.weights().w, weights)).toBeLessThan(2e-5);
});

test("losses have their textbook values, and weights count across batches", async () => {
  const net = new t.Network("losses");
  const [x, label, weights] = [net.input("x", [2]), net.label("label", 2), net.target("w")];
  const first = net.slice(x, 0, 0, 1);
  net.minimize(t.crossEntropy(net, x, label), { weights });
  net.metric("focal", t.focalLoss(net, x, label), weights);
  net.metric("binary", t.crossEntropy(net, first, label));
  net.metric("huber", t.huberLoss(net, first, weights));
  net.metric("squared", t.squaredError(net, first, weights));
  const data = { events: 2, values: { x: [0.5, 0.5, 0, Math.log(3)], label: [0, 1], w: [1, 3] } };
  const metrics = await new t.Trainer(net, { engine: "wasm" }).evaluate(t.inBatches(data, 1));
  const expected = {
    loss: (Math.LN2 - 3 * Math.log(0.75)) / 4,
    focal: (Math.LN2 / 4 - (3 * Math.log(0.75)) / 16) / 4,
    binary: (Math.log(1 + Math.exp(0.5)) + Math.LN2) / 2,
    huber: (0.125 + 2.5) / 2,
    squared: (0.25 + 9) / 2,
  };
  for (const [name, value] of Object.entries(expected)) expect(metrics[name], name).toBeCloseTo(value, 6);
});

test("dropout drops its share, anew at each step and only in training", async () => {
  const net = new t.Network("dropout");
  const dropped = t.dropout(0.25)(net, net.multiply(net.input("x", [50]), net.parameter("gain", [], 1)));
  net.minimize(dropped);
  net.metric("zeros", net.arithmetic("equal", dropped, net.scalar(0)));
  const trainer = new t.Trainer(net, { engine: "wasm", optimizer: t.adam({ learningRate: 0 }) });
  const batch = { events: 400, values: { x: new Float32Array(20_000).fill(1) } };
  const steps = [await trainer.step(batch), await trainer.step(batch)];
  for (const { zeros, loss } of steps) expect(largestGap([zeros, loss], [0.25, 1])).toBeLessThan(0.015);
  expect(steps[0].zeros).not.toBe(steps[1].zeros);
  expect(await trainer.evaluate(t.inBatches(batch, 400))).toEqual({ loss: 1, zeros: 0 });
});

test("masked tokens change nothing, and an event with none stays finite", async () => {
  const net = new t.Network("masked");
  const mask = net.input("mask", [3]);
  net.output("y", t.attention(2, { mask })(net, net.input("x", [3, 4])));
  const x = normals(12);
  const values = { x: [...x, ...x.with(9, 50), ...x], mask: [1, 1, 0, 1, 1, 0, 0, 0, 0] };
  const { y } = await new t.Trainer(net, { engine: "wasm" }).predict({ events: 3, values });
  expect(y.slice(12, 20)).toEqual(y.slice(0, 8));
  expect(largestGap(y.slice(24), new Array(12).fill(0))).toBe(0);
});

test("schedules", () => {
  const at = (schedule) => [0, 0.25, 0.5, 1].map(schedule);
  expect(at(t.withWarmUp(0.5, t.linearSchedule(8)))).toEqual([0, 4, 8, 0]);
  expect(at(t.stepSchedule(8, 0.5, [0.3, 0.9]))).toEqual([8, 8, 4, 2]);
  expect(at(t.geometricSchedule(1, 16))).toEqual([1, 2, 4, 16]);
  expect(largestGap(at(t.cosineSchedule(3, 1, 2)), [3, 2, 3, 1])).toBeLessThan(1e-12);
});
