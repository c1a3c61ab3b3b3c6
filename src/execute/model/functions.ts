import type { KernelBuilder, Value } from "../../kernel/builder.ts";
import { type LibraryFunction, libraryFunctions } from "../../kernel/types.ts";
import type { FunctionName } from "../../model/functions.ts";
import type { Rounding } from "../../tensor/rounding.ts";
import {
  exponential,
  exponentialLessOne,
  limited,
  logarithm,
  logOfOnePlus,
  normalTail,
} from "./exponential.ts";

type Emit = (builder: KernelBuilder, x: Value, parameter: number) => Value;

const negative = (builder: KernelBuilder, x: Value): Value => builder.multiply(x, -1);

/** 1 where the mask is set, and otherwise 0. */
export function indicator(builder: KernelBuilder, mask: Value, like: Value): Value {
  return builder.select(mask, builder.constant(like, 1), 0);
}

export function roundedFloat(builder: KernelBuilder, x: Value, mode: Rounding): Value {
  if (mode === "halfEven") return builder.unary("nearest", x);
  const floor = builder.unary("floor", x);
  if (mode === "floor") return floor;
  const ceiling = negative(builder, builder.unary("floor", negative(builder, x)));
  const bySign = (ifNegative: Value, otherwise: Value): Value =>
    builder.select(builder.less(x, 0), ifNegative, otherwise);
  const nearestOr = (atTie: Value): Value =>
    builder.select(builder.compare("equal", x, builder.add(floor, 0.5)), atTie, builder.unary("nearest", x));
  switch (mode) {
    case "ceil":
      return ceiling;
    case "toZero":
      return bySign(ceiling, floor);
    case "away":
      return bySign(floor, ceiling);
    case "halfCeil":
      return nearestOr(ceiling);
    case "halfFloor":
      return nearestOr(floor);
    case "halfToZero":
      return nearestOr(bySign(ceiling, floor));
    case "halfAway":
      return nearestOr(bySign(floor, ceiling));
  }
}

function relu(builder: KernelBuilder, x: Value): Value {
  return builder.arithmetic("maximum", 0, x);
}

function sigmoid(builder: KernelBuilder, x: Value): Value {
  return builder.divide(1, builder.add(exponential(builder, negative(builder, x)), 1));
}

function tanh(builder: KernelBuilder, x: Value): Value {
  const growth = exponentialLessOne(builder, builder.add(x, x));
  return builder.divide(growth, builder.add(growth, 2));
}

function softplus(builder: KernelBuilder, x: Value): Value {
  return builder.add(
    relu(builder, x),
    logOfOnePlus(builder, exponential(builder, negative(builder, builder.unary("absolute", x)))),
  );
}

function normalBelow(builder: KernelBuilder, x: Value): Value {
  const tail = normalTail(builder, x);
  return builder.select(builder.less(x, 0), tail, builder.subtract(1, tail));
}

function geluTanh(builder: KernelBuilder, x: Value): Value {
  const slope = 2 * Math.sqrt(2 / Math.PI);
  return builder.multiply(
    x,
    sigmoid(
      builder,
      builder.multiply(x, builder.multiplyAdd(builder.multiply(x, x), 0.044715 * slope, slope)),
    ),
  );
}

const multipliedPowers = [0.5, 1, 2, 3];

/** Whether a function is left to the platform's mathematics library, whose last bits differ between engines. */
export function needsLibrary(name: FunctionName, parameter: number): boolean {
  if (name === "power") return !multipliedPowers.includes(Math.abs(parameter));
  return name !== "log" && libraryFunctions.includes(name as LibraryFunction);
}

function power(builder: KernelBuilder, x: Value, exponent: number): Value {
  if (needsLibrary("power", exponent)) return builder.library("pow", x, exponent);
  let result = Math.abs(exponent) === 0.5 ? builder.unary("squareRoot", x) : x;
  for (let factors = 1; factors < Math.abs(exponent); factors++) result = builder.multiply(result, x);
  return exponent < 0 ? builder.divide(1, result) : result;
}

const rounding =
  (mode: Rounding): Emit =>
  (builder, x) =>
    roundedFloat(builder, x, mode);
const library =
  (name: LibraryFunction): Emit =>
  (builder, x) =>
    builder.library(name, x);

export const functionEmitters: Readonly<Record<FunctionName, Emit>> = {
  relu,
  leakyRelu: (builder, x, slope) => builder.select(builder.less(x, 0), builder.multiply(x, slope), x),
  abs: (builder, x) => builder.unary("absolute", x),
  sign: (builder, x) => builder.select(builder.less(0, x), 1, builder.select(builder.less(x, 0), -1, x)),
  floor: rounding("floor"),
  ceil: rounding("ceil"),
  round: rounding("halfEven"),
  truncate: rounding("toZero"),
  exp: exponential,
  log: logarithm,
  sqrt: (builder, x) => builder.unary("squareRoot", x),
  power,
  sigmoid,
  tanh,
  erf: (builder, x) => builder.multiplyAdd(normalBelow(builder, builder.multiply(x, Math.SQRT2)), 2, -1),
  gelu: (builder, x) => builder.multiply(x, normalBelow(builder, x)),
  geluTanh,
  elu: (builder, x, alpha) =>
    builder.select(builder.less(x, 0), builder.multiply(exponentialLessOne(builder, x), alpha), x),
  softplus,
  softsign: (builder, x) => builder.divide(x, builder.add(builder.unary("absolute", x), 1)),
  silu: (builder, x) => builder.multiply(x, sigmoid(builder, x)),
  mish: (builder, x) => builder.multiply(x, tanh(builder, softplus(builder, x))),
  hardSwish: (builder, x) =>
    builder.divide(builder.multiply(x, limited(builder, builder.add(x, 3), 0, 6)), 6),
  sin: library("sin"),
  cos: library("cos"),
  tan: library("tan"),
  asin: library("asin"),
  acos: library("acos"),
  atan: library("atan"),
  sinh: library("sinh"),
  cosh: library("cosh"),
  asinh: library("asinh"),
  acosh: library("acosh"),
  atanh: library("atanh"),
};
