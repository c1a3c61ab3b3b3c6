/** The tables that `run` and `simulate` write. */

import type { RowColumns } from "../output.ts";
import type { Decision } from "./chain.ts";
import type { DtConfig } from "./config.ts";
import type { Chamber } from "./geometry.ts";
import type { Hit } from "./link.ts";
import type { Shower } from "./showers.ts";
import { type Stub, stubAngles } from "./stub-fit.ts";

type Rows = readonly (readonly number[])[];

const place = ["wheel", "sector", "station", "sl"];
const showerColumns = [...place, "bx", "nHits", "minWire", "maxWire"];
const stubColumns = [...place, "quality", "bx", "t0", "x", "tanPsi", "chi2", "phi", "phiB"];
export const hitLayout = [...place, "layer", "wire", "time"];

const prefixed = (prefix: string, names: readonly string[]): string[] =>
  names.map((name) => `${prefix}_${name}`);
const stubReals = ["t0", "x", "tanPsi", "chi2"];

function placeRow({ chamber, sl }: Readonly<{ chamber: Chamber; sl: number }>): number[] {
  return [chamber.wheel, chamber.sector, chamber.station, sl];
}

export function hitRow(hit: Hit): number[] {
  return [...placeRow(hit), hit.layer, hit.wire, hit.time];
}

function showerRow(shower: Shower): number[] {
  return [...placeRow(shower), shower.bx, shower.nHits, shower.minWire, shower.maxWire];
}

function stubRow(stub: Stub): number[] {
  const { phi, phiB } = stub.sl === 2 ? { phi: 0, phiB: 0 } : stubAngles(stub);
  const reals = [stub.t0, stub.x, stub.slope, stub.residualCm2].map((value) => Math.round(value * 1e6) / 1e6);
  return [
    ...placeRow(stub),
    stub.quality,
    stub.bx,
    ...reals,
    Math.round(phi * 2 ** 17),
    Math.round(phiB * 2 ** 11),
  ];
}

export const runTables: Readonly<
  Record<DtConfig["output"], RowColumns & { rowsOf(decision: Decision): Rows }>
> = {
  showers: { columns: showerColumns, longs: ["bx"], rowsOf: ({ showers }) => showers.map(showerRow) },
  hits: {
    columns: [...hitLayout, "sentBx"],
    reals: ["time"],
    longs: ["sentBx"],
    rowsOf: ({ transfers }) =>
      transfers.flatMap(({ sent, sentBx }) => sent.map((hit, at) => [...hitRow(hit), sentBx[at]])),
  },
  stubs: { columns: stubColumns, reals: stubReals, longs: ["bx"], rowsOf: ({ stubs }) => stubs.map(stubRow) },
  matches: {
    columns: [...prefixed("shower", showerColumns), ...prefixed("stub", stubColumns), "theta"],
    reals: prefixed("stub", stubReals),
    longs: ["shower_bx", "stub_bx"],
    rowsOf: ({ matches }) =>
      matches.map(({ shower, stub, theta }) => [...showerRow(shower), ...stubRow(stub), theta]),
  },
  pairs: {
    columns: [...prefixed("first", showerColumns), ...prefixed("second", showerColumns), "isolated"],
    longs: ["first_bx", "second_bx"],
    rowsOf: ({ pairs }) =>
      pairs.map(({ first, second, isIsolated }) => [
        ...showerRow(first),
        ...showerRow(second),
        Number(isIsolated),
      ]),
  },
};
