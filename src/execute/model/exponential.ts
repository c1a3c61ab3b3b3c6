/** Vector forms of the functions that networks use most, accurate to a few units in the last place. */

import type { KernelBuilder, Value } from "../../kernel/builder.ts";
import { unaryFunctions } from "../../model/functions.ts";

const formats = {
  f32: { fractionBits: 23, bias: 127, range: 105, taylorTerms: 7, atanhTerms: 8, chebyshevTerms: 11 },
  f64: { fractionBits: 52, bias: 1023, range: 746, taylorTerms: 13, atanhTerms: 17, chebyshevTerms: 26 },
};

/** ln 2 in two parts. The first is short, so that its products with whole numbers are exact. */
const logTwoHead = 355 / 512;
const logTwoTail = -2.1219444005469057e-4;

const formatOf = ({ element }: Value): (typeof formats)["f32"] => formats[element === "f32" ? "f32" : "f64"];

/** Unlike `clamp`, this lets NaN through. */
export function limited(builder: KernelBuilder, x: Value, low: number | Value, high: number | Value): Value {
  return builder.arithmetic("minimum", high, builder.arithmetic("maximum", low, x));
}

/** Coefficients run from the constant term up. */
function polynomial(builder: KernelBuilder, x: Value, coefficients: readonly number[]): Value {
  const highest = builder.constant(x, coefficients[coefficients.length - 1]);
  return coefficients
    .slice(0, -1)
    .reduceRight((total, coefficient) => builder.multiplyAdd(total, x, coefficient), highest);
}

/** e^x as 2^exponent * (1 + rest). */
function splitExponential(builder: KernelBuilder, x: Value): Readonly<{ exponent: Value; rest: Value }> {
  const halvings = builder.unary("nearest", builder.multiply(x, Math.LOG2E));
  const small = builder.multiplyAdd(halvings, -logTwoTail, builder.multiplyAdd(halvings, -logTwoHead, x));
  const coefficients = [1];
  while (coefficients.length < formatOf(x).taylorTerms)
    coefficients.push(coefficients[coefficients.length - 1] / (coefficients.length + 1));
  return {
    exponent: builder.nearestInteger(halvings),
    rest: builder.multiply(polynomial(builder, small, coefficients), small),
  };
}

/** `exponent` is an integer as wide as `like`. */
export function twoTo(builder: KernelBuilder, exponent: Value, like: Value): Value {
  const { bias, fractionBits } = formatOf(like);
  return builder.bitCast(builder.shift("shiftLeft", builder.add(exponent, bias), fractionBits), like.element);
}

export function exponential(builder: KernelBuilder, x: Value): Value {
  const { range } = formatOf(x);
  const { exponent, rest } = splitExponential(builder, limited(builder, x, -range, range));
  // Two factors reach zero and infinity, which one cannot spell.
  const half = builder.shift("shiftRight", exponent, 1);
  const partly = builder.multiply(builder.add(rest, 1), twoTo(builder, half, x));
  return builder.multiply(partly, twoTo(builder, builder.subtract(exponent, half), x));
}

/** e^x - 1, which stops growing where the 1 no longer matters. */
export function exponentialLessOne(builder: KernelBuilder, x: Value): Value {
  const { exponent, rest } = splitExponential(builder, limited(builder, x, -40, 40));
  const power = twoTo(builder, exponent, x);
  return builder.multiplyAdd(power, rest, builder.subtract(power, 1));
}

/** ln(1 + x) for x from -0.5 to 1, as 2 atanh(x / (2 + x)). */
export function logOfOnePlus(builder: KernelBuilder, x: Value): Value {
  const ratio = builder.divide(x, builder.add(x, 2));
  const coefficients = Array.from({ length: formatOf(x).atanhTerms }, (_, term) => 2 / (2 * term + 1));
  return builder.multiply(ratio, polynomial(builder, builder.multiply(ratio, ratio), coefficients));
}

/** The natural logarithm. Float64 is left to the platform, one lane at a time. */
export function logarithm(builder: KernelBuilder, x: Value): Value {
  if (x.element !== "f32") return builder.library("log", x);
  const isSubnormal = builder.less(x, 2 ** -126);
  const bits = builder.bitCast(builder.select(isSubnormal, builder.multiply(x, 2 ** 23), x), "i32");
  // Counting from the bits of sqrt(1/2) leaves a fraction that is near 1 on either side.
  const exponent = builder.shift("shiftRight", builder.subtract(bits, 0x3f35_04f3), 23);
  const fraction = builder.bitCast(builder.subtract(bits, builder.shift("shiftLeft", exponent, 23)), "f32");
  const halvings = builder.convert(builder.subtract(exponent, builder.and(isSubnormal, 23)), "f32");
  const usual = builder.multiplyAdd(halvings, Math.LN2, logOfOnePlus(builder, builder.subtract(fraction, 1)));
  // The root is NaN below zero, and leaves NaN and infinity as they are.
  const unusual = builder.select(builder.compare("equal", x, 0), -Infinity, builder.unary("squareRoot", x));
  return builder.select(builder.and(builder.less(0, x), builder.less(x, Infinity)), usual, unusual);
}

/** Evaluates the Chebyshev series that agrees with `smooth` at `terms` points between -1 and 1. */
function interpolated(builder: KernelBuilder, x: Value, terms: number, smooth: (x: number) => number): Value {
  const angles = Array.from({ length: terms }, (_, point) => (Math.PI * (point + 0.5)) / terms);
  const samples = angles.map((angle) => smooth(Math.cos(angle)));
  const coefficient = (order: number): number =>
    (2 / terms) *
    samples.reduce((total, sample, point) => total + sample * Math.cos(order * angles[point]), 0);
  const twice = builder.add(x, x);
  let [next, afterNext] = [builder.constant(x, 0), builder.constant(x, 0)];
  for (let order = terms - 1; order > 0; order--) {
    [next, afterNext] = [
      builder.multiplyAdd(twice, next, builder.subtract(coefficient(order), afterNext)),
      next,
    ];
  }
  return builder.multiplyAdd(x, next, builder.subtract(coefficient(0) / 2, afterNext));
}

/** The chance that a unit normal variable exceeds |x|. It is e^(-x^2 / 2) times a smooth function of 4 / (4 + |x|). */
export function normalTail(builder: KernelBuilder, x: Value): Value {
  const farthest = 36;
  const least = 4 / (4 + farthest);
  const distance = limited(builder, builder.unary("absolute", x), 0, farthest);
  const nearness = builder.divide(4, builder.add(distance, 4));
  const position = builder.multiplyAdd(nearness, 2 / (1 - least), -(1 + least) / (1 - least));
  const factor = interpolated(builder, position, formatOf(x).chebyshevTerms, (at) => {
    const near = (at * (1 - least) + 1 + least) / 2;
    const far = 4 / near - 4;
    return ((unaryFunctions.gelu(-far, 0) / -far) * Math.exp((far * far) / 2)) / near;
  });
  return builder.multiply(
    builder.multiply(factor, nearness),
    exponential(builder, builder.multiply(builder.multiply(x, x), -0.5)),
  );
}
