/** What each way of assigning pT makes of a sample, event by event. */

import { byName, inChunks } from "../../toolkit.ts";
import { scalePt } from "../muons/index.ts";
import { batchEvents, type Chain, isMatched, type Track } from "./chain.ts";
import type { Baseline } from "./fit.ts";
import type { SectorEvent, Truth } from "./geometry.ts";
import { type Kind, networkUnits, ptCode, ptStepGeV, rawPtGeV } from "./sector.ts";
import { addressRows, forestPt } from "./tree.ts";

type Assignment = Readonly<{ pt: readonly number[]; rawPt: ArrayLike<number> }>;
export type Method = Readonly<{ chain: Chain; kind?: Kind; assign(tracks: readonly Track[]): Assignment }>;

/** One number for each event, and 0 without a track. `pt` is the highest; the rest are of the muon's best track. */
export type Response = Readonly<Record<"pt" | "isFound" | "rawPt" | "charge" | "d0Cm", number[]>>;
export type Responses<Name extends string> = Readonly<{
  muons: readonly Truth[];
  of: Readonly<Record<Name, Response>>;
}>;

export function networkMethod(chain: Chain, kind: Kind): Method {
  const [pt, inverse] = [`${kind}_pt`, `${kind}_inverse_pt`];
  const assign = (tracks: readonly Track[]): Assignment => ({
    pt: tracks.map((track) => track.value(pt)),
    rawPt: tracks.map((track) => rawPtGeV(networkUnits.perGeV * track.value(inverse))),
  });
  return { chain, kind, assign };
}

export function treeMethod(chain: Chain, { bits, forest, scale }: Baseline): Method {
  return {
    chain,
    assign(tracks) {
      const rawPt = forestPt(forest, addressRows(tracks, bits));
      return { rawPt, pt: Array.from(rawPt, (raw) => raw && ptStepGeV * ptCode(scalePt(scale, raw))) };
    },
  };
}

/** In an event with a muon, a track of pile-up alone is left out: such fakes are counted in events without one. */
function record(
  response: Response,
  { assign, kind }: Method,
  events: readonly SectorEvent[],
  found: readonly Track[][],
): void {
  const { pt, rawPt } = assign(found.flat());
  let first = 0;
  for (const [event, tracks] of found.entries()) {
    const counts = ({ stubs }: Track): boolean => !events[event].muon || stubs.some(({ isMuon }) => isMuon);
    const best = tracks.findIndex(isMatched);
    response.pt.push(
      tracks.reduce((most, track, at) => (counts(track) ? Math.max(most, pt[first + at]) : most), 0),
    );
    response.isFound.push(Number(best >= 0));
    response.rawPt.push(best < 0 ? 0 : rawPt[first + best]);
    response.charge.push(best < 0 || !kind ? 0 : tracks[best].value(`${kind}_charge`));
    response.d0Cm.push(best < 0 ? 0 : tracks[best].value("d0"));
    first += tracks.length;
  }
}

export function respond<Name extends string>(
  events: Iterable<SectorEvent>,
  methods: Readonly<Record<Name, Method>>,
): Responses<Name> {
  const names = Object.keys(methods) as Name[];
  const empty = (): Response => ({ pt: [], isFound: [], rawPt: [], charge: [], d0Cm: [] });
  const of = byName(names, empty);
  const muons: Truth[] = [];
  for (const batch of inChunks(events, batchEvents)) {
    const chains = new Set(names.map((name) => methods[name].chain));
    const found = new Map([...chains].map((chain) => [chain, chain.find(batch)]));
    for (const name of names)
      record(of[name], methods[name], batch, found.get(methods[name].chain) as Track[][]);
    for (const { muon } of batch) if (muon) muons.push(muon);
  }
  return { muons, of };
}
