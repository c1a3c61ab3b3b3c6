/** One Program for a sector, from stubs to muons. */

import { type Program, ProgramBuilder, type Signal } from "../../index.ts";
import { clamped } from "../../toolkit.ts";
import { type PtScale, scalePt } from "../muons/index.ts";
import type { Bank } from "./bank.ts";
import type { EndcapConfig } from "./config.ts";
import { stationOneSites } from "./geometry.ts";
import { either, moveUp, sharesWithEarlier } from "./logic.ts";
import { findRoads, zoneFlags } from "./roads.ts";
import { stubPorts } from "./stubs.ts";
import { buildTrack, fieldStart, type TrackField, trackFields } from "./tracks.ts";

/** A network gives 100 / pT, 100 q / pT and 0.4 d0, in GeV and cm, with five bits after the point. */
export const networkUnits = { perGeV: 100, perCm: 0.4, fractionBits: 5, format: "fixed<12,7>" };
export const ptStepGeV = 0.5;
const mostPtCode = 511;
/** A track above this pT whose d0 is beyond this is taken for a soft muon that scattered. */
const vetoes = [
  { ptGeV: 14, d0Cm: 20 },
  { ptGeV: 8, d0Cm: 25 },
  { ptGeV: 4, d0Cm: 30 },
];
const demotedGeV = 2;

export const kinds = ["prompt", "displaced"] as const;
export type Kind = (typeof kinds)[number];
export type Estimator = Readonly<{ network: Program; scale: PtScale }>;
export type Estimators = Readonly<Record<Kind, Estimator>>;

/** The trigger's 9-bit pT. It is never 0, which stands for no track. */
export function ptCode(ptGeV: number): number {
  return clamped(Math.floor(ptGeV / ptStepGeV), 1, mostPtCode);
}

/** From a network's first output. Below 0.2 it says no more than that the track is straight. */
export function rawPtGeV(inverse: number): number {
  return networkUnits.perGeV / Math.max(inverse, 0.2);
}

/** Gives the scaled pT, the charge, d0 in cm and the unscaled 1 / pT. */
function estimate(
  builder: ProgramBuilder,
  features: Signal,
  { network, scale }: Estimator,
  hasVeto: boolean,
): Signal {
  const [outputs] = builder.include(network, [features]);
  const unit = 2 ** networkUnits.fractionBits;
  const inverse = outputs.at(0).maximum(0);
  const pt = inverse.lookup((code) => ptCode(scalePt(scale, rawPtGeV(code / unit))));
  const d0 = outputs
    .at(2)
    .multiply(2 / networkUnits.perCm)
    .shiftRight(networkUnits.fractionBits + 1, "halfCeil");
  const isVetoed = either(
    vetoes.map(({ ptGeV, d0Cm }) =>
      inverse.less(Math.ceil((unit * networkUnits.perGeV) / ptGeV)).and(d0.absolute().greater(d0Cm)),
    ),
  );
  return builder.stack([
    hasVeto ? isVetoed.select(ptCode(demotedGeV), pt) : pt,
    outputs.at(1).less(0).select(-1, 1),
    d0,
    inverse,
  ]);
}

const field = (tracks: Signal, name: TrackField): Signal =>
  trackFields[name] === 1
    ? tracks.at(fieldStart(name), -1)
    : tracks.slice(fieldStart(name), fieldStart(name) + trackFields[name], -1);

/**
 * Muons come best first, and every output is 0 in a place with none. Without `estimators` it stops at the tracks.
 * The networks' inputs are outputs too if `showsFeatures`, as training and the baseline need.
 */
export function sectorProgram(
  bank: Bank,
  config: EndcapConfig,
  estimators?: Estimators,
  showsFeatures = false,
): Program {
  const builder = new ProgramBuilder("endcap_sector");
  const stubs = stubPorts(builder, config.stubsPerSite);
  const inZone = builder.layer("zones", () => zoneFlags(builder, stubs, bank));
  const roads = findRoads(builder, stubs, inZone, bank, config);
  const tracks = builder.layer("tracks", () =>
    builder.map([roads.zone, roads.pattern, roads.key, roads.rank], (zone, pattern, key, rank) =>
      buildTrack(builder, { zone, pattern, key, rank }, stubs, inZone, bank),
    ),
  );
  const isMuon = builder.layer("ghosts", () => {
    const isTrack = field(tracks, "mode").notEqual(0);
    const slots = field(tracks, "slots").gather(stationOneSites, 1);
    return isTrack.and(
      sharesWithEarlier(builder, slots, slots.notEqual(0).and(isTrack.reshape([-1, 1]))).not(),
    );
  });
  const output = (name: string, values: Signal, scale = 1): void => {
    const moved = builder.layer("ghosts", () => moveUp(values.reshape([config.roads, -1]), isMuon));
    builder.output(name, moved.reshape(values.shape), { scale });
  };
  for (const name of Object.keys(trackFields) as TrackField[])
    if (showsFeatures || (name !== "prompt" && name !== "displaced")) output(name, field(tracks, name));
  for (const kind of estimators ? kinds : []) {
    const results = builder.layer(kind, () =>
      builder.map([field(tracks, kind)], (features) =>
        estimate(builder, features, (estimators as Estimators)[kind], kind === "prompt" && config.d0Veto),
      ),
    );
    output(`${kind}_pt`, results.at(0, 1), ptStepGeV);
    output(`${kind}_charge`, results.at(1, 1));
    output(`${kind}_inverse_pt`, results.at(3, 1), 2 ** -networkUnits.fractionBits / networkUnits.perGeV);
    if (kind === "displaced") output("d0", results.at(2, 1));
  }
  return builder.build();
}
