import { expect, test } from "vitest";
import { withSaturationCounts } from "../../src/api/saturation.ts";
import { evaluateModel } from "../../src/model/evaluate.ts";
import { provenScaling } from "../../src/quantize/multiplier.ts";
import { quantizeModel } from "../../src/quantize/quantize-model.ts";
import { Random } from "../../src/tensor/random.ts";
import { roundQuotient } from "../../src/tensor/rounding.ts";
import { sizeOf } from "../../src/tensor/shape.ts";
import { randomModel } from "./random-model.ts";
import { run } from "./support.ts";

const unsignedZeros = (tensors) => tensors.map((values) => Array.from(values, (value) => value + 0));

test("a random quantised Model and its Program give the same values", () => {
  for (let seed = 0; seed < Number(process.env.TRIGSMITH_SEEDS ?? 250); seed++) {
    const random = new Random(seed);
    const model = randomModel(random);
    const { program } = quantizeModel(model, { inputFormats: ["fixed<6,3>"] });
    for (let event = 0; event < 12; event++) {
      const code = () => (event < 3 ? random.choice([-32, 31]) : random.integer(-32, 31) >> (event % 3));
      const x = Array.from({ length: sizeOf(model.inputs[0].shape) }, () => code() / 8);
      expect(run(program, x), `seed ${seed}`).toEqual(unsignedZeros(evaluateModel(model, [x])));
    }
  }
}, 600_000);

test("the values that a pinned output cannot hold are counted exactly", () => {
  for (let seed = 0; seed < Number(process.env.TRIGSMITH_SEEDS ?? 40); seed++) {
    const random = new Random(seed);
    const model = randomModel(random);
    const [format, low, high] = random.choice([
      ["fixed<4,1>", -1, 1],
      ["ufixed<3,2>", 0, 4],
    ] as const);
    const { program, pins } = quantizeModel(model, { inputFormats: ["fixed<6,3>"], outputFormats: [format] });
    const counting = withSaturationCounts(program, pins);
    for (let event = 0; event < 6; event++) {
      const x = Array.from({ length: sizeOf(model.inputs[0].shape) }, () => random.integer(-32, 31) / 8);
      const outside = evaluateModel(model, [x]).flatMap((values) =>
        [...values].filter((value) => value < low || value >= high),
      );
      const counts = run(counting, x).slice(model.outputs.length).flat();
      expect(
        counts.reduce((sum, count) => sum + count, 0),
        `seed ${seed}`,
      ).toBe(outside.length);
    }
  }
});

test("a proven multiplier equals the division on every code", () => {
  const random = new Random(1);
  for (let trial = 0; trial < 200; trial++) {
    const divisor = random.bigInteger(1n, 1n << BigInt(random.integer(1, 70)));
    const [slope, intercept] = [2n, 99n].map((most) => random.bigInteger(-most * divisor, most * divisor));
    const codes = { min: random.bigInteger(-300n, 0n), max: random.bigInteger(0n, 300n) };
    const { multiplier, addend, shift } = provenScaling({ slope, intercept, divisor }, codes);
    const all = Array.from({ length: Number(codes.max - codes.min) + 1 }, (_, at) => codes.min + BigInt(at));
    expect(all.map((code) => (multiplier * code + addend) >> BigInt(shift))).toEqual(
      all.map((code) => roundQuotient(slope * code + intercept, divisor, "floor")),
    );
  }
});
