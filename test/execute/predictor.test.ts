import { expect, test } from "vitest";
import { needsLibrary } from "../../src/execute/model/functions.ts";
import { startPredictor } from "../../src/execute/predictor.ts";
import type { Engine, FloatType } from "../../src/execute/types.ts";
import { ModelBuilder } from "../../src/model/builder.ts";
import { evaluateModel } from "../../src/model/evaluate.ts";
import { type FunctionName, unaryFunctions } from "../../src/model/functions.ts";
import { quantizerOf } from "../../src/model/quantizer.ts";
import type { Model } from "../../src/model/types.ts";
import { windowOf } from "../../src/model/window.ts";
import { Random } from "../../src/tensor/random.ts";
import { roundingModes } from "../../src/tensor/rounding.ts";
import { sizeOf } from "../../src/tensor/shape.ts";
import { list, nativeEngines, useScratchCache, wasm } from "./support.ts";

useScratchCache();

function modelOf(shape: number[], outputs: (builder: ModelBuilder, x: number) => Record<string, number>) {
  const builder = new ModelBuilder("test");
  for (const [name, value] of Object.entries(outputs(builder, builder.input("x", shape))))
    builder.output(name, value);
  return builder.build();
}

const random = new Random(3);

const layers = modelOf([2, 4, 5, 5], (builder, x) => {
  const weights = (...shape: number[]) =>
    builder.constant(
      list(sizeOf(shape), () => Math.fround(random.normal() / 4)),
      shape,
    );
  const padded = windowOf([3, 2], {
    strides: [2, 1],
    dilations: [1, 2],
    padBefore: [1, 0],
    padAfter: [1, 2],
  });
  return {
    convolved: builder.apply("relu", builder.convolution(x, weights(3, 4, 3, 2), padded)),
    grouped: builder.convolution(x, weights(6, 2, 2, 2), windowOf([2, 2]), 2),
    maximum: builder.pool("maximum", x, padded),
    mean: builder.pool("mean", x, padded),
    dense: builder.dense(x, weights(5, 7), weights(7)),
    fromLeft: builder.matMul(weights(3, 5), x),
    stacked: builder.matMul(x, weights(4, 5, 2)),
    attention: builder.attention(x, x, builder.slice(x, 3, 1, 4), 0.3),
    normed: builder.layerNorm(x, [1, 3], 1e-3),
    least: builder.reduce("minimum", builder.pad(x, [0, 1, 0, 0], [0, 0, 0, 1], -0.5), [0, 2]),
    winner: builder.argMax(builder.apply("sign", x), 1),
    constant: builder.add(weights(2), weights(3, 1)),
  };
});

const steps = modelOf([3, 4], (builder, x) => ({
  ...Object.fromEntries(
    roundingModes.map((rounding, index) => {
      const options = { overflow: index % 2 ? "wrap" : "saturate", roundsFirst: index % 3 === 0 } as const;
      return [
        rounding,
        builder.quantize(
          x,
          quantizerOf({
            min: [-4],
            max: [6],
            scale: list(12, (at) => [0.5, 0.1][at % 2]),
            zeroPoint: [1],
            rounding,
            ...options,
          }),
        ),
      ];
    }),
  ),
  bipolar: builder.bipolar(x),
  few: builder.thresholds(x, 0, [[0, -1], [0.25], [-Infinity, 1, Infinity]]),
  many: builder.thresholds(x, 1, [list(40, (at) => at / 8 - 2)]),
  chosen: builder.where(builder.arithmetic("lessOrEqual", x, builder.scalar(0.25)), x, builder.scalar(7)),
}));

const functions = modelOf([1], (builder, x) => ({
  ...Object.fromEntries(
    Object.keys(unaryFunctions).map((name) => [name, builder.apply(name as FunctionName, x, 1.7)]),
  ),
  inverseCube: builder.apply("power", x, -3),
  throughRelu: builder.apply("relu", builder.apply("sqrt", x)),
}));

async function expectClose(model: Model, engine: Engine, values: number[], precision: FloatType) {
  const size = sizeOf(model.inputs[0].shape);
  const input = Float32Array.from(values);
  const { events, tensors } = (await startPredictor(model, engine, precision)).run({
    events: values.length / size,
    tensors: [input],
  });
  const tolerance = precision === "float32" ? 3e-6 : 1e-12;
  const faults: string[] = [];
  for (let event = 0; event < events; event++) {
    evaluateModel(model, [input.subarray(event * size, (event + 1) * size)]).forEach((expected, port) => {
      expected.forEach((exact, element) => {
        const [value, wanted] = [
          tensors[port][event * expected.length + element],
          precision === "float32" ? Math.fround(exact) : exact,
        ];
        const agrees =
          Object.is(value, wanted) || Math.abs(value - wanted) <= tolerance * Math.max(Math.abs(value), 1);
        if (!agrees || Number.isFinite(value) !== Number.isFinite(wanted))
          faults.push(`${model.outputs[port].name} of event ${event}: ${value}, not ${wanted}`);
      });
    });
  }
  expect(faults.slice(0, 5)).toEqual([]);
}

const images = list(200 * 7, () => random.normal());
const ties = list(12 * 40, () => random.integer(-24, 24) / 8);
const spread = [
  0,
  1,
  -1,
  0.5,
  88,
  -88,
  100,
  -110,
  720,
  -800,
  1e30,
  -1e30,
  1e-30,
  ...list(90, () => random.normal() * 10 ** random.integer(-3, 1)),
];

test.each(["float32", "float64"] as const)(
  "WebAssembly in %s agrees with the reference on layers and functions",
  async (precision) => {
    await expectClose(layers, wasm, images, precision);
    await expectClose(functions, wasm, spread, precision);
  },
);

test("a model with steps runs in float64, and rounds ties as the reference does", async () => {
  expect((await startPredictor(steps, wasm)).outputTypes[0]).toBe("float64");
  expect((await startPredictor(layers, wasm)).outputTypes[0]).toBe("float32");
  await expectClose(steps, wasm, ties, "float64");
});

test.each(nativeEngines.filter(({ name }) => name !== "avx512-popcount"))(
  "native $name agrees with the reference",
  async ({ engine, name }) => {
    await expectClose(layers, engine, images, "float32");
    await expectClose(steps, engine, ties, "float64");
    if (name === "avx512" || process.env.TRIGSMITH_FUZZ)
      await expectClose(functions, engine, spread, "float32");
  },
);

test("native code gives the bits of WebAssembly, except where it calls the platform's functions", async () => {
  for (const [model, values] of [
    [layers, images],
    [functions, spread],
  ]) {
    const batch = {
      events: values.length / sizeOf(model.inputs[0].shape),
      tensors: [Float32Array.from(values)],
    };
    const isOurs = (_, port) => {
      const { name, parameter } = model.nodes[model.outputs[port].node];
      return !needsLibrary(name, parameter);
    };
    const bitsOn = async (engine) =>
      (await startPredictor(model, engine, "float32"))
        .run(batch)
        .tensors.filter(isOurs)
        .map(({ buffer }) => new Int32Array(buffer).join());
    expect(await bitsOn(nativeEngines[0].engine)).toEqual(await bitsOn(wasm));
  }
});

test("inputs that are not finite are refused", async () => {
  const predictor = await startPredictor(
    modelOf([2], (builder, x) => ({ y: builder.apply("relu", x) })),
    wasm,
  );
  expect(() => predictor.runEvent([[1, Number.NaN]])).toThrow(
    'event 0, input "x", element 1: the value is NaN.',
  );
  expect(() => predictor.runEvent([[1, 1e300]])).toThrow("too large for float32");
  expect(predictor.runEvent([[-1, 2]])).toEqual([Float32Array.of(0, 2)]);
});
