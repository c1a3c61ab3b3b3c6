/** The logic that works across the cycles of one event. */

import { upTo } from "../../tensor/lists.ts";
import { simplify } from "../netlist/truth-table.ts";
import { type Net, type Value, ZERO } from "../netlist/types.ts";
import { bitAt, constantBits } from "../netlist/value.ts";
import type { ScalarOf } from "../scalar/types.ts";
import { multiplexer } from "./gates.ts";
import type { TimedBuilder } from "./timed-builder.ts";

/** Carries `nets[i]` in phase `phases[i]`. */
function streamBit(builder: TimedBuilder, phases: readonly number[], nets: readonly Net[]): Net {
  const last = phases.reduce((latest, phase) => Math.max(latest, phase));
  const address = builder.phase(Math.ceil(Math.log2(last + 1)));
  const choices: (Net | undefined)[] = Array.from({ length: 2 ** address.length });
  phases.forEach((phase, turn) => {
    choices[phase] = builder.retime(nets[turn], { kind: "shift", cycles: -phase });
  });
  return multiplexer(builder, address, choices) ?? ZERO;
}

export function stream(
  builder: TimedBuilder,
  phases: readonly number[],
  operands: readonly Value[],
  width: number,
): Net[] {
  return Array.from({ length: width }, (_, place) =>
    streamBit(
      builder,
      phases,
      operands.map((operand) => bitAt(operand, place)),
    ),
  );
}

/**
 * Each cycle adds the addend to the last total, shifted up. The constant's high bits stand in for that
 * total in the first cycle, and its low bits fill the places that the shift leaves empty.
 */
export function accumulator(
  builder: TimedBuilder,
  addend: readonly Net[],
  { ways, shift, constant }: ScalarOf<"accumulate">,
): Net[] {
  const width = addend.length;
  const phases = upTo(ways);
  const digits = phases.map((phase) =>
    constantBits(constant >> BigInt(shift * (ways - 1 - phase)), phase === 0 ? width : shift),
  );
  const fills = addend.slice(0, shift).map((_, place) =>
    streamBit(
      builder,
      phases,
      digits.map((bits) => bits[place]),
    ),
  );
  const previous = builder.newNets(width - fills.length);
  const carried = previous.map((net, place) => ({ net, start: digits[0][shift + place] }));
  const columns = [...fills.map((net) => ({ net, start: net })), ...carried];
  const idle = [...columns, undefined].findIndex((column) => column?.net !== ZERO);
  const total = [
    ...addend.slice(0, idle),
    ...restartableSum(builder, addend.slice(idle), columns.slice(idle)),
  ];
  for (const [place, net] of previous.entries()) builder.store(total[place], net, { kind: "loop" });
  return total;
}

/** A bit that is `start` in the first cycle of an event, and then `net`. */
type Restarted = Readonly<{ net: Net; start: Net }>;

function restartableSum(builder: TimedBuilder, addend: readonly Net[], other: readonly Restarted[]): Net[] {
  const outputs = builder.newNets(addend.length);
  const { origin, inValid } = builder;
  if (addend.length === 0) return outputs;
  if (builder.target === "generic") {
    const kept = other.map(({ net, start }) => builder.mux(inValid, start, net));
    const addends = [addend, kept].map((bits) => ({ bits, invert: 0n }));
    builder.add({ kind: "add", addends, carryIn: ZERO, outputs, origin });
    return outputs;
  }
  const stages = other.map(({ net, start }, place) => {
    const differs = (pattern: number): number => (pattern ^ (pattern >> (pattern & 8 ? 2 : 1))) & 1;
    const { inputs, table } = simplify([addend[place], net, start, inValid], differs);
    return { inputs, select: table, generate: addend[place], sum: outputs[place] };
  });
  builder.add({ kind: "chain", carryIn: ZERO, stages, carryOut: builder.newNet(), origin });
  return outputs;
}
