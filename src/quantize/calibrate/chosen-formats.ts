/** What calibration chose, for the report. */

import { entryAt } from "../../model/quantizer.ts";
import type { Quantizer } from "../../model/types.ts";
import { widthOf } from "../../tensor/integers.ts";
import { extremesOf } from "../../tensor/lists.ts";
import type { Edits, NewConstant } from "./edits.ts";
import { lowestBit } from "./graph.ts";
import type { Survey } from "./survey.ts";
import type { ChosenFormat, Scheme } from "./types.ts";

function describeQuantizer(
  origin: string,
  role: ChosenFormat["role"],
  { scale, min, max, rounding }: Quantizer,
): ChosenFormat {
  const bits = Array.from(
    { length: Math.max(min.length, max.length) },
    (_, element) => widthOf(BigInt(entryAt(min, element)), BigInt(entryAt(max, element))).bits,
  );
  return {
    origin,
    role,
    signed: min.some((code) => code < 0),
    bits: extremesOf(bits),
    step: extremesOf(scale),
    rounding,
  };
}

/** In the fixed scheme each weight has a width of its own, from its highest set bit to its lowest, and a sign. */
function describeWeights(
  origin: string,
  { values, quantizer }: NewConstant,
  divisor: number,
  isFixed: boolean,
): ChosenFormat {
  const whole = describeQuantizer(origin, "weights", quantizer as Quantizer);
  const used = [...values].filter((value) => value !== 0);
  if (!isFixed || used.length === 0)
    return { ...whole, step: extremesOf(whole.step.map((step) => step / divisor)) };
  const bits = used.map((value) => Math.floor(Math.log2(Math.abs(value) / lowestBit(value))) + 2);
  return { ...whole, bits: extremesOf(bits), step: extremesOf(used.map(lowestBit)) };
}

export function chosenFormats(
  { graph, sites }: Survey,
  { constants, quantizers, divisors }: Edits,
  scheme: Scheme,
): ChosenFormat[] {
  return graph.nodes.flatMap(({ op, origin }, index) => {
    const [weights, values] = [sites.weights.includes(index) && constants.get(index), quantizers?.get(index)];
    const role = op === "input" ? "input" : sites.values.includes(index) ? "values" : "accumulator";
    return [
      ...(weights ? [describeWeights(origin, weights, divisors?.get(index) ?? 1, scheme === "fixed")] : []),
      ...(values ? [describeQuantizer(origin, role, values)] : []),
    ];
  });
}
