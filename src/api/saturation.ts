/** Counts the values that a pinned output format could not hold. */

import type { Results } from "../execute/types.ts";
import { ProgramBuilder } from "../program/builder.ts";
import type { Program } from "../program/types.ts";
import type { Pin } from "../quantize/types.ts";
import { sizeOf } from "../tensor/shape.ts";
import { type Notice, tallied } from "./notices.ts";

/** The Program with one more output for each pin: how many of that event's values did not fit. */
export function withSaturationCounts(program: Program, pins: readonly Pin[]): Program {
  if (pins.length === 0) return program;
  const builder = new ProgramBuilder(program.name);
  const inputs = program.inputs.map((port) => builder.inputPort(port));
  const probes = pins.map(({ output, codes }) => {
    const port = program.outputs[output];
    return typeof codes === "number" ? { ...port, node: codes } : port;
  });
  const signals = builder.include({ ...program, outputs: [...program.outputs, ...probes] }, inputs);
  for (const [at, port] of program.outputs.entries()) builder.output(port.name, signals[at], port);
  for (const [at, { codes, held }] of pins.entries()) {
    const [probed] =
      typeof codes === "number"
        ? [signals[program.outputs.length + at]]
        : builder.include(codes, inputs).slice(-1);
    const flat = probed.reshape([-1]);
    builder.output(`${probes[at].name} (saturated)`, flat.less(held.min).or(flat.greater(held.max)).sum());
  }
  return builder.build();
}

/** Adds up the outputs that `withSaturationCounts` added. */
export class SaturationTally {
  /** By the name of each pinned output that can leave its format. */
  readonly counts: Record<string, number>;
  readonly #pinned: Program["outputs"];
  readonly #first: number;

  constructor({ outputs }: Program, pins: readonly Pin[]) {
    this.#pinned = pins.map(({ output }) => outputs[output]);
    this.#first = outputs.length;
    this.counts = Object.fromEntries(this.#pinned.map(({ name }) => [name, 0]));
  }

  /** Of a list with one item for each output, those that are not counts. */
  without<Item>(items: readonly Item[]): Item[] {
    return items.toSpliced(this.#first, this.#pinned.length);
  }

  add({ events, tensors }: Results): void {
    for (const [at, { name }] of this.#pinned.entries()) {
      const perEvent = tensors[this.#first + at];
      let count = 0;
      for (let event = 0; event < events; event++) count += perEvent[event];
      this.counts[name] += count;
    }
  }

  notices(rows: number): Notice[] {
    return this.#pinned.map(
      ({ name, shape }) =>
        tallied`${this.counts[name]} of ${rows * sizeOf(shape)} values of output "${name}" lay outside its format, and were saturated (or wrapped, if the format says so). To hold them, widen --output-format.`,
    );
  }
}
