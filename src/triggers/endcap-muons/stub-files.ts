/** The file of stubs that `simulate` writes, and that `run` and `study` read. */

import { InputError, type Paths } from "../../index.ts";
import type { RowOptions } from "../event-rows.ts";
import {
  findRing,
  type Ring,
  rings,
  type SectorEvent,
  type Stub,
  siteCount,
  siteNames,
  type Truth,
} from "./geometry.ts";
import { type Limits, type Row, readTable } from "./table-files.ts";

export const stubLimits: Limits = {
  endcap: [-1, 1],
  sector: [1, 6],
  site: [0, siteCount - 1],
  ring: [1, 4],
  phi: [0, 8191],
  theta: [1, 127],
  bend: [-64, 63],
  quality: [0, 6],
  front: [0, 1],
  bx: [-4096, 4096],
};
/** Only the rows with `is_muon` need the other three. */
export const truthLimits: Limits = { is_muon: [0, 1], q_over_pt: "real", eta: "real", d0: "real" };

export type Sector = SectorEvent & Readonly<{ event: number; endcap: number; sector: number }>;
export type SectorTable = Readonly<{
  eventCount: number;
  stubCount: number;
  warnings: readonly string[];
  /** For each event, its sectors that have stubs. */
  events(): Iterable<Sector[]>;
}>;

export function stubRow({ event, endcap, sector, muon }: Sector, stub: Stub): Row {
  const { ring, phi, theta, bend, quality, front, bx, isMuon } = stub;
  const truth = isMuon && muon ? [1, muon.qOverPt, endcap * muon.eta, muon.d0Cm] : [0, 0, 0, 0];
  return [event, endcap, sector, ring.site, ring.ring, phi, theta, bend, quality, front, bx, ...truth];
}

function checkStub([endcap, , site, ring]: Row, place: () => string): void {
  if (endcap === 0) throw new InputError(place(), "there is no endcap 0", "Give the sign of z: 1 or -1.");
  if (findRing(site, ring)) return;
  const known = rings.filter((each) => each.site === site).map((each) => each.ring);
  throw new InputError(
    place(),
    `site ${site} (${siteNames[site]}) has no ring ${ring}`,
    `Give ${known.join(" or ")}.`,
  );
}

/** A tie between stubs goes to the earlier slot, and that must not be a matter of the file's order. */
function byValues(left: Row, right: Row): number {
  const at = left.findIndex((value, column) => value !== right[column]);
  return at < 0 ? 0 : left[at] - right[at];
}

function sectorsOf(event: number, rows: readonly Row[]): Sector[] {
  const sectors = new Map<
    number,
    { event: number; endcap: number; sector: number; stubs: Stub[]; muon?: Truth }
  >();
  for (const [
    endcap,
    sector,
    site,
    ring,
    phi,
    theta,
    bend,
    quality,
    front,
    bx,
    isMuon,
    qOverPt,
    eta,
    d0Cm,
  ] of rows.toSorted(byValues)) {
    const place = endcap > 0 ? sector : 6 + sector;
    const found = sectors.get(place) ?? { event, endcap, sector, stubs: [] };
    sectors.set(place, found);
    found.stubs.push({
      ring: findRing(site, ring) as Ring,
      phi,
      theta,
      bend,
      quality,
      front,
      bx,
      isMuon: isMuon === 1,
    });
    if (isMuon === 1) found.muon ??= { qOverPt, eta: Math.abs(eta), d0Cm };
  }
  return [...sectors].sort(([left], [right]) => left - right).map(([, sector]) => sector);
}

export async function readSectors(
  data: Paths,
  options: RowOptions = {},
  hasTruth = false,
): Promise<SectorTable> {
  const table = await readTable(data, { ...stubLimits, ...(hasTruth && truthLimits) }, options, checkStub);
  return {
    eventCount: table.eventCount,
    stubCount: table.rowCount,
    warnings: table.warnings,
    *events() {
      for (const [event, rows] of table.events()) yield sectorsOf(event, rows);
    },
  };
}
