import { clamped, sigmoid } from "../tensor/reals.ts";
import { roundNumber } from "../tensor/rounding.ts";

/** 1 - erf(x) for x of 2 or more, by Laplace's continued fraction. */
function erfTail(x: number): number {
  let fraction = x;
  for (let term = 70; term > 0; term--) fraction = x + term / 2 / fraction;
  return Math.exp(-x * x) / Math.sqrt(Math.PI) / fraction;
}

function erf(x: number): number {
  if (Math.abs(x) >= 2) return Math.sign(x) * (1 - erfTail(Math.abs(x)));
  // Every term of this series has one sign, so nothing cancels.
  let sum = 0;
  for (let term = x, odd = 1; odd < 70; odd += 2, term *= (2 * x * x) / odd) sum += term;
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
}

function normalBelow(x: number): number {
  const scaled = x * Math.SQRT1_2;
  return scaled <= -2 ? erfTail(-scaled) / 2 : (1 + erf(scaled)) / 2;
}

const softplus = (x: number): number => Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x)));

export type UnaryFunction = (x: number, parameter: number) => number;

const table = {
  relu: (x) => Math.max(x, 0),
  /** The parameter is the slope below zero. */
  leakyRelu: (x, slope) => (x < 0 ? slope * x : x),
  abs: Math.abs,
  sign: Math.sign,
  floor: Math.floor,
  ceil: Math.ceil,
  /** Ties go to the even integer. */
  round: (x) => roundNumber(x, "halfEven"),
  truncate: Math.trunc,
  exp: Math.exp,
  log: Math.log,
  sqrt: Math.sqrt,
  /** The parameter is the exponent: -1 gives the reciprocal. */
  power: (x, exponent) => x ** exponent,
  sigmoid,
  tanh: Math.tanh,
  erf,
  gelu: (x) => x * normalBelow(x),
  geluTanh: (x) => x * sigmoid(2 * Math.sqrt(2 / Math.PI) * (x + 0.044715 * x ** 3)),
  /** The parameter is the depth of the negative plateau. */
  elu: (x, alpha) => (x < 0 ? alpha * Math.expm1(x) : x),
  softplus,
  softsign: (x) => x / (1 + Math.abs(x)),
  silu: (x) => x * sigmoid(x),
  mish: (x) => x * Math.tanh(softplus(x)),
  hardSwish: (x) => (x * clamped(x + 3, 0, 6)) / 6,
  sin: Math.sin,
  cos: Math.cos,
  tan: Math.tan,
  asin: Math.asin,
  acos: Math.acos,
  atan: Math.atan,
  sinh: Math.sinh,
  cosh: Math.cosh,
  asinh: Math.asinh,
  acosh: Math.acosh,
  atanh: Math.atanh,
} satisfies Record<string, UnaryFunction>;

export type FunctionName = keyof typeof table;

/** The element-wise functions of a Model. Only leakyRelu, power and elu read the parameter. */
export const unaryFunctions: Readonly<Record<FunctionName, UnaryFunction>> = table;
