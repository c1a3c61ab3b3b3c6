import type { ModelBuilder } from "../../../model/builder.ts";
import { clamped } from "../../../tensor/reals.ts";
import { roundNumber } from "../../../tensor/rounding.ts";
import { gridConstant, withCommonStep } from "../grid.ts";
import { refuseLayer } from "../layer.ts";
import { kerasEpsilon } from "../layers/normalization.ts";
import type { Settings } from "../settings.ts";
import type { QuantizerForms } from "./quantizers.ts";

/** `level` gives the power of two for a magnitude, and never falls as the magnitude grows. */
type Ladder = Readonly<{ level(magnitude: number): number; rungs(): number[] }>;

function readLadder(settings: Settings, bits: number): Ladder {
  const ceiling = settings.number("max_value", Infinity);
  const stride = settings.flag("quadratic_approximation") ? 2 : 1;
  const floors = settings.choice("log2_rounding", ["rnd", "floor"]) === "floor";
  const span = 2 ** (bits - Number(ceiling > 1));
  const [least, most] = [-span, stride * Math.floor((span - 1) / stride)];
  const level = (magnitude: number): number => {
    if (magnitude < kerasEpsilon) return Math.fround(2 ** least);
    const exponent = roundNumber(
      Math.log2(Math.min(magnitude, ceiling)) / stride,
      floors ? "floor" : "halfEven",
    );
    return 2 ** (stride * clamped(exponent, least, most));
  };
  const rungs = (): number[] =>
    Array.from({ length: most - least }, (_, rung) => 2 ** (stride * (least + rung + (floors ? 1 : 0.5))));
  return { level, rungs: () => (stride === 1 && span <= 16 ? rungs() : []) };
}

/** The lowest level, plus the rise of every rung that the magnitude reaches. */
function climb(builder: ModelBuilder, magnitude: number, { level, rungs }: Ladder): number {
  const edges = rungs();
  if (edges.length === 0) {
    const remedy = "Use at most 32 levels and no quadratic_approximation, or another quantiser.";
    refuseLayer(builder, "this power-of-two quantiser is supported only for weights", remedy);
  }
  const levels = [level(0), ...edges.map((edge) => level(edge * 1.1))];
  const shape = builder.shapeOf(magnitude);
  const reached = builder.arithmetic(
    "lessOrEqual",
    builder.constant(edges),
    builder.reshape(magnitude, [...shape, 1]),
  );
  const rises = builder.constant(edges.map((_, rung) => levels[rung + 1] - levels[rung]));
  return builder.affine(builder.matMul(reached, rises), 1, levels[0]);
}

/** `quantized_po2`, or with `rectifies`, `quantized_relu_po2`. Neither has a code for zero. */
export function readPowerOfTwo(settings: Settings, rectifies: boolean): QuantizerForms {
  const ladder = readLadder(settings, settings.count("bits", 8) - Number(!rectifies));
  const slope = rectifies ? settings.number("negative_slope", 0) : 1;
  return {
    weights: (builder, { shape, values }) => {
      const levels = values.map((x) => ladder.level(x < 0 ? -x * slope : x));
      const codes = values.map((x, at) => Math.sign(levels[at]) * (x < 0 && slope > 0 ? -1 : 1));
      return gridConstant(
        builder,
        withCommonStep({ shape, codes, steps: Array.from(levels, (step) => step || 1) }),
      );
    },
    activation: (builder, value) => {
      if (slope === 0) return climb(builder, value, ladder);
      const magnitude = builder.apply("abs", slope === 1 ? value : builder.apply("leakyRelu", value, slope));
      return builder.multiply(climb(builder, magnitude, ladder), builder.bipolar(value));
    },
  };
}
