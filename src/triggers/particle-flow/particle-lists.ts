/** Particles stored as parallel lists, such as `particle_pt` and `particle_eta`. */

import { type Column, InputError } from "../../index.ts";
import type { Particle } from "./types.ts";

export const particleFields = ["pid", "charge", "pt", "eta", "phi", "energy"] as const;

export function particleColumns(prefix: string): string[] {
  return particleFields.map((field) => `${prefix}_${field}`);
}

/** `columns` are those of `particleColumns(prefix)`, and `place` names the file and row. */
export function particlesAt(
  columns: readonly Column[],
  row: number,
  prefix: string,
  place: () => string,
): Particle[] {
  const refuse = (field: number, reason: string, remedy: string): never => {
    throw new InputError(`${place()}, column "${particleColumns(prefix)[field]}"`, reason, remedy);
  };
  const lists = columns.map(({ values, offsets, shape }, field) =>
    offsets && shape.length === 0 && !Array.isArray(values)
      ? Array.from(values.slice(offsets[row], offsets[row + 1]) as ArrayLike<number | bigint>, Number)
      : refuse(field, "it is not a list of numbers", "Store one list for each event."),
  );
  for (const [field, list] of lists.entries()) {
    if (list.length !== lists[0].length)
      refuse(
        field,
        `it has ${list.length} values beside ${lists[0].length} PDG codes`,
        "Give each list one length.",
      );
    const mustBePositive = /pt|energy/.test(particleFields[field]);
    const bad = list.findIndex((value) => !Number.isFinite(value) || (mustBePositive && value <= 0));
    if (bad >= 0)
      refuse(
        field,
        `${prefix} ${bad} has ${list[bad]}`,
        `Give a ${mustBePositive ? "positive" : "finite"} number.`,
      );
  }
  const [pid, charge, pt, eta, phi, energy] = lists;
  return pid.map((code, at) => ({
    pid: code,
    charge: charge[at],
    pt: pt[at],
    eta: eta[at],
    phi: phi[at],
    energy: energy[at],
  }));
}
