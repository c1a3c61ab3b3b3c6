import { describe, expect, test } from "vitest";
import { ensembleScores } from "../../src/formats/trees/ensemble.ts";
import { evaluateModel, evaluateNodes } from "../../src/model/evaluate.ts";
import { encodeInput } from "../../src/program/ports.ts";
import { evaluateNodes as evaluateCodes } from "../../src/program/values.ts";
import { describeCalibration } from "../../src/quantize/calibrate/describe.ts";
import { quantizeModel } from "../../src/quantize/quantize-model.ts";
import { Random } from "../../src/tensor/random.ts";
import { numberOf } from "../../src/tensor/rational.ts";
import { roundNumber } from "../../src/tensor/rounding.ts";
import { calibrate, dense, errorsOn, eventsOf, floats, perceptron } from "./float-models.ts";
import { integers, largestGap, modelOf, run } from "./support.ts";
import { workloads } from "./workloads.ts";

function setUp(body = (builder, random, x) => perceptron(builder, random, x, 3), events = 2000) {
  const random = new Random(5);
  const model = modelOf([6], (builder, x) => body(builder, random, x));
  const normal = (count) => eventsOf(model, count, () => random.normal());
  return { model, random, normal, events: normal(events) };
}
const eventAt = ({ tensors }, event) => [...tensors[0].subarray(6 * event, 6 * event + 6)];

describe("by default", () => {
  test.each(Object.entries(workloads))(
    "fresh events stay within the tolerance with %s",
    async (_, workload) => {
      const random = new Random(100);
      const model = workload.model(random);
      const { program } = await calibrate(model, eventsOf(model, 10_000, workload.values(random)));
      const { rms, tail } = await errorsOn(model, program, eventsOf(model, 20_000, workload.values(random)));
      expect(rms).toBeLessThan(0.01);
      expect(tail).toBeLessThan(0.1);
    },
  );

  test("a TeV value seen in one feature is held by all, and by the layers behind them", async () => {
    const { model, random } = setUp((builder, random, x) =>
      perceptron(builder, random, x, 1, Array(6).fill(30)),
    );
    const events = eventsOf(model, 5000, () => -30 * Math.log(1 - random.uniform()));
    events.tensors[0][6 * 77] = 3000;
    const { program } = await calibrate(model, events);
    for (const feature of [0, 1, 2, 3, 4, 5]) {
      const x = eventAt(events, 0).with(feature, 4000);
      expect(run(program, x)[0][0]).toBeCloseTo(evaluateModel(model, [x])[0][0], 0);
    }
  });

  test.each([2, 8])(
    "a small sample that lacks the rare TeV values still holds them (seed %i)",
    async (seed) => {
      const [workload, random] = [workloads["rare TeV values"], new Random(seed)];
      const model = workload.model(random);
      const events = eventsOf(model, 2000, workload.values(random));
      expect(Math.max(...events.tensors[0])).toBeLessThan(1000);
      const { program } = await calibrate(model, events);
      const { rms } = await errorsOn(model, program, eventsOf(model, 30_000, workload.values(random)));
      expect(rms).toBeLessThan(0.01);
    },
  );

  test("a tree keeps its large leaves, even one that no event reached", async () => {
    const leaf = (value) => ({ scores: [{ output: 0, value }] });
    const split = (threshold, whenTrue) => ({
      feature: 0,
      rule: "less",
      threshold,
      whenTrue,
      whenFalse: whenTrue + 1,
    });
    const nodes = [split(0, 1), leaf(-31.7), split(5, 3), leaf(12.3), leaf(-20_000.3)];
    const { model, events } = setUp((builder, _, x) =>
      ensembleScores(builder, x, { trees: [{ nodes }, { nodes: [leaf(7.1)] }], baseScores: [40.3] }),
    );
    const { program } = await calibrate(model, events);
    expect([-1, 1, 6].map((value) => run(program, Array(6).fill(value))[0][0])).toEqual(
      [15.7, 59.7, -19_952.9].map((value) => expect.closeTo(value, 1)),
    );
  });

  test.each([
    [
      "large constants joined to values",
      (builder, random, x) =>
        dense(
          builder,
          random,
          builder.concat([dense(builder, random, x, 2), floats(builder, [2], (at) => 9.3 - 30 * at)], 0),
          1,
        ),
    ],
    [
      "an exponential whose argument has much room",
      (builder, random, x) => {
        const logits = dense(builder, random, x, 2);
        return builder.subtract(builder.apply("exp", logits), logits);
      },
    ],
  ])("fresh events stay within the tolerance with %s", async (_, body) => {
    const { model, random } = setUp(body);
    const marked = () =>
      eventsOf(model, 4000, (at) => (at === 0 ? 0.1 * random.uniform() ** -0.4 : random.normal()));
    const { program } = await calibrate(model, marked(), { spareBits: 5 });
    expect((await errorsOn(model, program, marked())).rms).toBeLessThan(0.01);
  });

  test("values far past the range saturate, and never wrap", async () => {
    const { model, events } = setUp((builder, _, x) =>
      builder.matMul(
        x,
        floats(builder, [6, 1], () => 0.37),
      ),
    );
    const { program } = await calibrate(model, events);
    const outputs = [1, 3, 10, 1e3, 1e9].map((size) => run(program, Array(6).fill(size))[0][0]);
    expect(outputs).toEqual(outputs.toSorted((left, right) => left - right));
    expect(outputs[3]).toBe(outputs[4]);
  });

  test("a sigmoid ranks the top events, or the report says that it cannot", async () => {
    const scoring = async (weight) => {
      const { model, events } = setUp((builder, _, x) =>
        builder.apply(
          "sigmoid",
          builder.matMul(
            x,
            floats(builder, [6, 1], () => weight),
          ),
        ),
      );
      return calibrate(model, events);
    };
    const [mild, steep] = [await scoring(1.01), await scoring(5.01)];
    const scores = [6, 7, 8].map((logit) => run(mild.program, Array(6).fill(logit / 6))[0][0]);
    expect(new Set(scores).size).toBe(3);
    expect([mild, steep].map(({ report }) => report.outputs[0].isFlatInTail)).toEqual([false, true]);
    expect(describeCalibration(steep.report).join()).toMatch(/too near 1 to rank.*--output/);
  });

  test("a feature that was always zero keeps its weights", async () => {
    const { model, random } = setUp();
    const { program } = await calibrate(
      model,
      eventsOf(model, 1000, (feature) => (feature === 2 ? 0 : random.normal())),
    );
    const x = [0.1, -0.2, 2, 0.3, 0, 1];
    expect(largestGap(run(program, x)[0], evaluateModel(model, [x])[0])).toBeLessThan(0.05);
  });

  test("whole-number features get no fraction bits, and no sign", async () => {
    const { model, random } = setUp();
    const { program } = await calibrate(
      model,
      eventsOf(model, 1000, () => random.integer(0, 7)),
    );
    expect(program.inputs[0]).toMatchObject({ bits: 4, signed: false });
    expect(program.inputs[0].scale.map(numberOf)).toEqual(Array(6).fill(1));
  });

  test("the model's own quantisers and weights stay exact", async () => {
    const { model, events } = setUp((builder, random, x) => {
      const weights = builder.quantize(
        floats(builder, [6, 3], () => random.normal()),
        integers(4, true, 0.3),
      );
      return builder.affine(builder.matMul(builder.quantize(x, integers(6, true, 0.11)), weights), 0.77, 0.1);
    });
    const { program, report } = await calibrate(model, events);
    expect(report.formats).toEqual([]);
    expect(program).toEqual(quantizeModel(model).program);
  });

  test("given formats are kept, and the rest are chosen", async () => {
    const { model, events } = setUp();
    const { program, ports } = await calibrate(model, events, {
      inputFormats: ["x[0]=fixed<5,3>"],
      outputFormats: ["fixed<7,4>"],
    });
    const [input] = program.inputs;
    expect([input.codes.min[0], input.codes.max[0], numberOf(input.scale[0])]).toEqual([-16n, 15n, 0.25]);
    expect(numberOf(input.scale[1])).toBeLessThan(0.02);
    expect([program.outputs[0].bits, numberOf(program.outputs[0].scale[0])]).toEqual([7, 0.125]);
    expect(ports.map(({ source }) => source)).toEqual(["calibration", "option"]);
  });

  test("the result is repeatable, and its Model and links mean what its Program does", async () => {
    const { model, events } = setUp();
    const result = await calibrate(model, events);
    expect(await calibrate(model, events)).toEqual(result);
    const { program, tensors } = result;
    const x = eventAt(events, 0);
    expect(run(program, x)[0]).toEqual([...evaluateModel(result.model, [x])[0]]);
    const codes = evaluateCodes(
      program.nodes,
      [],
      [x.map((value, at) => encodeInput(program.inputs[0], at, value))],
    );
    expect(tensors.length).toBeGreaterThan(6);
    for (const { modelNode, programNode, scale, offset } of tensors) {
      const values = codes[programNode].map(
        (code, at) => Number(code) * numberOf(scale[at]) + numberOf(offset[at]),
      );
      expect(largestGap(values, evaluateNodes(model, [x])[modelNode])).toBeLessThan(0.1);
    }
  });
});

describe("a tolerance", () => {
  test("trades error for area, and the report tells the error and the changed decisions", async () => {
    const { model, events, normal } = setUp();
    const [usual, searched, loose] = await Promise.all(
      [{}, { tolerance: 0.01 }, { tolerance: 0.2 }].map((options) => calibrate(model, events, options)),
    );
    expect(searched.report.roughLuts).toBeLessThanOrEqual(usual.report.roughLuts);
    expect(loose.report.roughLuts).toBeLessThan(usual.report.roughLuts / 2);
    const [{ rms }, [output]] = [await errorsOn(model, loose.program, normal(5000)), loose.report.outputs];
    expect(rms).toBeLessThan(0.2);
    expect(output.rmsError / rms).toBeCloseTo(1, 0);
    expect(output.changedWinners).toBeGreaterThan(usual.report.outputs[0].changedWinners);
    expect(describeCalibration(loose.report).join("\n")).toMatch(
      /checked on 1000 others.*\ny: RMS error [\d.]+% .*largest element changes in \d+ of 1000/,
    );
  });

  test.each([
    [{ tolerance: 1e-12 }, /cannot be met.*Give --tolerance \d/],
    [{ tolerance: 5 }, /out of range.*0.02 for 2%/],
    [{ tolerance: 0.001, scheme: "int8" }, /cannot be met.*leave out --scheme int8/],
    [{ scheme: "int-8" }, /no such scheme.*"int8"/],
    [{ scheme: "int8", spareBits: 2 }, /8 bits throughout/],
  ])("%j is refused with the remedy", async (options, message) => {
    const { model, events } = setUp(undefined, 200);
    await expect(calibrate(model, events, options)).rejects.toThrow(message);
  });
});

test("events that cannot serve are refused with the remedy", async () => {
  const { model, events, normal } = setUp(undefined, 200);
  await expect(calibrate(model, normal(99))).rejects.toThrow(/99 events are too few.*at least 100/);
  await expect(
    calibrate(
      model,
      eventsOf(model, 200, () => 1),
    ),
  ).rejects.toThrow(/same for every event/);
  await expect(
    calibrate(
      modelOf([6], (builder, x) => builder.apply("log", x)),
      events,
    ),
  ).rejects.toThrow(/NaN or infinite on some/);
  events.tensors[0][6 * 7 + 2] = Number.NaN;
  await expect(calibrate(model, events)).rejects.toThrow(/event 7, input "x", element 2: the value is NaN/);
});

describe("the 8-bit schemes", () => {
  const twoLayers = (builder, random, x) =>
    dense(builder, random, builder.apply("relu", dense(builder, random, x, 8)), 3);
  const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  const saturated = (code) => Math.min(Math.max(code, -128), 127);

  test.each(["int8", "int8-po2"])("%s is R(acc * M, 24) on symmetric codes, bit for bit", async (scheme) => {
    const { model, events } = setUp(twoLayers, 500);
    const { program, report } = await calibrate(model, events, { scheme });
    const [inputStep, ...steps] = report.formats.map(({ step }) => step[0]);
    const [firstWeights, firstBias, lastWeights, lastBias] = model.nodes.flatMap(({ op, values }) =>
      op === "constant" ? [[...values]] : [],
    );
    const fitted = (value) => (scheme === "int8" ? value / 127 : 2 ** Math.ceil(Math.log2(value / 127)));
    expect(inputStep / fitted(largest(events.tensors[0]))).toBeCloseTo(1, 6);
    expect(steps[0] / fitted(largest(firstWeights))).toBeCloseTo(1, 4);
    const layer = (codes, weights, bias, step, weightStep, outputStep) =>
      bias.map((addend, column) => {
        const term = (code, row) =>
          code * saturated(roundNumber(weights[row * bias.length + column] / weightStep, "halfEven"));
        const sum = codes
          .map(term)
          .reduce((total, each) => total + each, roundNumber(addend / step / weightStep, "halfEven"));
        return saturated(
          Math.floor((sum * Math.round(((step * weightStep) / outputStep) * 2 ** 24) + 2 ** 23) / 2 ** 24),
        );
      });
    for (let event = 0; event < 300; event++) {
      const x = eventAt(events, event).map((value) => 1.5 * value);
      const codes = x.map((value) => saturated(Math.round(value / inputStep)));
      const hidden = layer(codes, firstWeights, firstBias, inputStep, steps[0], steps[1]).map((code) =>
        Math.max(code, 0),
      );
      const wanted = layer(hidden, lastWeights, lastBias, ...steps.slice(1));
      expect(run(program, x)[0]).toEqual(wanted.map((code) => code * steps[3]));
    }
    const multiplies = program.nodes.some(({ op, kind }) => op === "binary" && kind === "multiply");
    expect(multiplies).toBe(scheme === "int8");
  });

  test("narrow gives accumulators the bits seen plus the spare ones, and changes no seen event", async () => {
    const { model, events } = setUp(twoLayers, 500);
    const [plain, one, three] = await Promise.all(
      [{ scheme: "int8-po2" }, { scheme: "narrow", spareBits: 1 }, { scheme: "narrow", spareBits: 3 }].map(
        (options) => calibrate(model, events, options),
      ),
    );
    const accumulatorBits = ({ report }) => report.formats.find(({ role }) => role === "accumulator").bits[0];
    expect(accumulatorBits(three) - accumulatorBits(one)).toBe(2);
    expect(one.report.outputs).toEqual(plain.report.outputs);
  });

  test("a scheme that leaves only noise is refused", async () => {
    const [random, workload] = [new Random(1), workloads["features of very different scales"]];
    const model = workload.model(random);
    await expect(
      calibrate(model, eventsOf(model, 500, workload.values(random)), { scheme: "int8" }),
    ).rejects.toThrow(/RMS error of \d+%.*leave out --scheme/);
  });
});
