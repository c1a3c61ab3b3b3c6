/** Learns a pattern bank from muons whose stubs are known. */

import { InputError, openEmulator, type Program, ProgramBuilder } from "../../index.ts";
import { clamped, inChunks, upTo } from "../../toolkit.ts";
import { quantiles } from "../muons/index.ts";
import { type Bank, mostColumns, promptPatterns } from "./bank.ts";
import { batchEvents } from "./chain.ts";
import {
  keySite,
  rings,
  type SectorEvent,
  siteCount,
  type Truth,
  zoneCount,
  zoneEtaEdges,
} from "./geometry.ts";
import { packStubs, stubPorts } from "./stubs.ts";
import { widestWindow } from "./windows.ts";

const curvatureEdges = [-0.494, -0.389, -0.289, -0.191, -0.081, 0.081, 0.191, 0.289, 0.389, 0.494];
const [mostD0Cm, leastDisplacedGeV] = [120, 14];
/** A zone uses a ring that this share of its muons cross. */
const leastRingShare = 0.1;
/** Soft muons drift towards the beam, so the low side has a tail that is not worth covering. */
const thetaShares = [0.02, 0.998];
const leastEntries = 10;

export const isPrompt = ({ d0Cm }: Truth): boolean => Math.abs(d0Cm) < 0.1;

/** Both kinds are ordered so that the first has station 1 at the lowest phi. -1 is none. */
function patternOf(muon: Truth): number {
  const place = isPrompt(muon)
    ? curvatureEdges.findLastIndex((edge) => edge <= muon.qOverPt)
    : Math.floor((promptPatterns * (mostD0Cm - muon.d0Cm)) / (2 * mostD0Cm));
  const isTooSoft = !isPrompt(muon) && Math.abs(muon.qOverPt) > 1 / leastDisplacedGeV;
  return place < 0 || place >= promptPatterns || isTooSoft ? -1 : place;
}

function columnProgram(): Program {
  const builder = new ProgramBuilder("columns");
  builder.output("column", stubPorts(builder, 1).column);
  return builder.build();
}

/** Every window but the key's has a column to spare on each side of its centre, for stubs near a column's edge. */
function windowOf(offsets: readonly number[], site: number, tail: number): [number, number, number] {
  if (site === keySite || offsets.length === 0) return [0, 0, 0];
  const [low, middle, high] = quantiles(offsets, [tail, 0.5, 1 - tail]);
  const reach = widestWindow / 2 - 1;
  const centre = clamped(middle, reach - mostColumns, mostColumns - reach);
  return [
    Math.max(centre - reach, Math.min(low, centre - 1)),
    centre,
    Math.min(centre + reach, Math.max(high, centre + 1)),
  ];
}

export async function learnBank(events: Iterable<SectorEvent>, tail: number): Promise<Bank> {
  const lists = (...lengths: number[]): number[][][] =>
    upTo(lengths[0]).map(() => upTo(lengths[1]).map(() => []));
  const offsets = upTo(2 * promptPatterns).map(() => lists(zoneCount, siteCount));
  const thetas = lists(zoneCount, rings.length);
  const muons = upTo(zoneCount).fill(0);
  const emulator = await openEmulator(columnProgram(), { engine: "wasm" });
  for (const batch of inChunks(events, batchEvents)) {
    const bare = batch.map(({ stubs }) => ({ stubs: stubs.filter(({ isMuon }) => isMuon) }));
    const packed = packStubs(bare, { stubsPerSite: 1, gem: true });
    const [[columns], [, hasStub]] = [emulator.run(packed).tensors, packed.tensors];
    for (const [event, { muon }] of batch.entries()) {
      const zone = muon ? zoneEtaEdges.findLastIndex((edge) => muon.eta <= edge) : -1;
      if (!muon || zone < 0 || zone >= zoneCount) continue;
      const [place, first, base] = [patternOf(muon), event * siteCount, isPrompt(muon) ? 0 : promptPatterns];
      if (place < 0 || !hasStub[first + keySite]) continue;
      muons[zone]++;
      for (const { ring, theta } of bare[event].stubs) thetas[zone][rings.indexOf(ring)].push(theta);
      for (let site = 0; site < siteCount; site++) {
        if (!hasStub[first + site]) continue;
        // The mirror image of a muon is as good a muon, and keeps the bank the same for both charges.
        const offset = columns[first + site] - columns[first + keySite];
        offsets[base + place][zone][site].push(offset);
        offsets[base + promptPatterns - 1 - place][zone][site].push(0 - offset);
      }
    }
  }
  emulator.close();

  for (const [pattern, zones] of offsets.entries()) {
    const zone = zones.findIndex((sites) => sites[keySite].length < leastEntries);
    if (zone < 0) continue;
    const remedy = 'Give more prompt and displaced muons, or a ready bank as "bank" in the config.';
    throw new InputError(
      `pattern ${pattern} of zone ${zone}`,
      `it has under ${leastEntries} muons to learn from`,
      remedy,
    );
  }
  const rangesOf = (ring: number): [number, [number, number]][] =>
    upTo(zoneCount)
      .filter((zone) => thetas[zone][ring].length >= leastRingShare * muons[zone])
      .map((zone) => {
        const [low, high] = quantiles(thetas[zone][ring], thetaShares);
        return [zone, [low - 1, Math.min(127, high + 1)]];
      });
  return {
    windows: offsets.map((zones) =>
      zones.map((sites) => sites.map((list, site) => windowOf(list, site, tail))),
    ),
    zoneTheta: Object.fromEntries(rings.map(({ name }, ring) => [name, Object.fromEntries(rangesOf(ring))])),
  };
}
