import { clamped } from "../tensor/reals.ts";
import { roundNumber } from "../tensor/rounding.ts";
import type { Quantizer } from "./types.ts";

/** Reads a list that has one entry, or one for each element. */
export function entryAt<Entry>(list: readonly Entry[], element: number): Entry {
  return list[list.length === 1 ? 0 : element];
}

/** A quantiser with no zero point that rounds ties to even and saturates, unless `fields` says otherwise. */
export function quantizerOf(fields: Pick<Quantizer, "min" | "max"> & Partial<Quantizer>): Quantizer {
  return {
    scale: [1],
    zeroPoint: [0],
    rounding: "halfEven",
    overflow: "saturate",
    roundsFirst: false,
    ...fields,
  };
}

/** The least and greatest code of an integer type. A narrow range gives up its outermost code. */
export function integerRange(bits: number, signed: boolean, narrow = false): { min: number; max: number } {
  if (signed) return { min: -(2 ** (bits - 1)) + Number(narrow), max: 2 ** (bits - 1) - 1 };
  return { min: 0, max: 2 ** bits - 1 - Number(narrow) };
}

/** The integer that `quantizer` gives to `x` at position `element`. */
export function quantizedCode(quantizer: Quantizer, element: number, x: number): number {
  const scaled = x / entryAt(quantizer.scale, element);
  const zeroPoint = entryAt(quantizer.zeroPoint, element);
  const code = quantizer.roundsFirst
    ? roundNumber(scaled, quantizer.rounding) + zeroPoint
    : roundNumber(scaled + zeroPoint, quantizer.rounding);
  const min = entryAt(quantizer.min, element);
  const max = entryAt(quantizer.max, element);
  if (quantizer.overflow === "saturate") return clamped(code, min, max);
  const period = max - min + 1;
  return code - Math.floor((code - min) / period) * period;
}

export function quantizedValue(quantizer: Quantizer, element: number, x: number): number {
  const code = quantizedCode(quantizer, element, x);
  return (code - entryAt(quantizer.zeroPoint, element)) * entryAt(quantizer.scale, element);
}
