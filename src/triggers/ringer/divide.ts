/** The firmware's side of normalisation. */

import type { ProgramBuilder, Signal } from "../../index.ts";
import { bitLength } from "../../toolkit.ts";
import type { RingGroup } from "./normalize.ts";

/** A quotient is a multiple of 2^-fractionBits, held within ±2^integerBits, and right to one part in 2^mantissaBits. */
export type Precision = Readonly<{ fractionBits: number; integerBits: number; mantissaBits: number }>;

function floorLog2(value: bigint): number {
  return bitLength(value) - 1;
}

export function saturated(value: Signal, bits: number): Signal {
  return value.clamp(-(2 ** bits), 2 ** bits - 1);
}

/** Multiplies by 2^bits, rounding down. */
export function rescaled(value: Signal, bits: number): Signal {
  return bits >= 0 ? value.shiftLeft(bits) : value.shiftRight(-bits);
}

/**
 * values / (divisor · 2^valueBits), for a positive divisor. Both are shifted until the divisor lies from 1 to 2,
 * where a small table holds its reciprocal, so the one multiplication is short.
 */
export function divide(values: Signal, valueBits: number, divisor: Signal, precision: Precision): Signal {
  const { fractionBits, integerBits, mantissaBits } = precision;
  const [least, most] = [floorLog2(divisor.bounds.min), floorLog2(divisor.bounds.max)];
  const octaves = Array.from({ length: most - least }, (_, at) => 2 ** (least + at + 1));
  const octave = octaves.length > 0 ? divisor.thresholds(octaves) : 0;
  const mantissa = rescaled(divisor, mantissaBits - least)
    .shiftRight(octave)
    .wrap(mantissaBits);
  const reciprocal = mantissa.lookup((code) =>
    Math.round(2 ** (2 * mantissaBits + 1) / (2 ** mantissaBits + code + 0.5)),
  );
  const aligned = rescaled(values, fractionBits - valueBits - least).shiftRight(octave);
  // The 1 makes up for the half step that each of the two shifts takes away on average.
  return saturated(aligned, fractionBits + integerBits + 1)
    .multiply(reciprocal)
    .shiftRight(mantissaBits + 1)
    .add(1);
}

function sequentialDivisors(builder: ProgramBuilder, rings: Signal, stop: number): Signal {
  const whole = rings.sum().absolute();
  const divisors = [whole];
  let [left, goesOn] = [whole, builder.constant(1)];
  for (let ring = 1; ring < rings.size; ring++) {
    left = left
      .subtract(rings.at(ring - 1))
      .absolute()
      .minimum(whole.bounds.max);
    goesOn = goesOn.and(left.greaterOrEqual(stop));
    divisors.push(goesOn.select(left, whole));
  }
  const shared = whole.less(rings.max()).select(rings.absolute().max(), whole);
  return whole.less(stop).select(shared, builder.stack(divisors));
}

/** One divisor for a group, or one for each ring of a sequential one. `unit` is the code of 1 GeV. */
export function divisorsOf(
  builder: ProgramBuilder,
  rings: Signal,
  { mode, summed }: RingGroup,
  unit: number,
  stopGeV: number,
): Signal {
  if (mode === "none") return builder.constant(unit);
  const members = rings.gather(summed);
  const divisors =
    mode === "sequential" ? sequentialDivisors(builder, members, Math.ceil(stopGeV * unit)) : members.sum();
  return divisors.greater(0).select(divisors.maximum(1), unit);
}
