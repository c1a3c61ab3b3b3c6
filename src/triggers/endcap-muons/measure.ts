/** The figures of a study, all from the integer design on test events. */

import { byName, type Estimate, type Point, type Proportion, shareOf, upTo } from "../../toolkit.ts";
import { efficiencyAgainst, pointAt, pointsOf, resolutionAgainst } from "../muons/index.ts";
import type { SharedOptions } from "../types.ts";
import { type Chain, openChain } from "./chain.ts";
import { isInAcceptance } from "./chambers.ts";
import type { EndcapConfig } from "./config.ts";
import type { Fitted } from "./fit.ts";
import type { Truth } from "./geometry.ts";
import { fakeRate, muonRate, spectrumWeights, thresholdFor } from "./rates.ts";
import { networkMethod, type Response, type Responses, respond, treeMethod } from "./responses.ts";
import type { Samples } from "./samples.ts";
import { type Estimators, ptStepGeV, sectorProgram } from "./sector.ts";

export const promptMethods = ["network", "otherGem", "tree30", "tree37", "displaced"] as const;
export type PromptMethod = (typeof promptMethods)[number];
const displacedMethods = ["displaced", "otherPatterns", "displacedOtherGem", "network", "tree30"] as const;
export type DisplacedMethod = (typeof displacedMethods)[number];

export type PromptFigures = Readonly<{
  /** Of muons from the threshold to 1.2 times it, and above 1.5 times it. */
  atThreshold: Proportion;
  plateau: Proportion;
  muonRateKhz: Proportion;
  /** With the threshold moved until `atThreshold` is the network's. */
  equalEfficiency: Readonly<{ thresholdGeV: number; muonRateKhz: Estimate }>;
  fakeRateKhz: Proportion;
  chargeRight: Proportion;
  curves: Readonly<Record<"turnOn" | "eta" | "resolution" | "rate" | "pileUp" | "fakes", Point[]>>;
}>;
export type DisplacedFigures = Readonly<{
  /** Tracks found for muons above the threshold, at low eta and up to 100 cm. */
  acceptance: Proportion;
  curves: Readonly<Record<"lowEtaFound" | "found" | "d0" | "turnOn" | "d0Resolution", Point[]>>;
}>;
export type Measurement = Readonly<{
  testMuons: Readonly<{ prompt: number; displaced: number }>;
  prompt: Readonly<Record<PromptMethod, PromptFigures>>;
  displaced: Readonly<Record<DisplacedMethod, DisplacedFigures>>;
}>;

export const lowEta = 1.6;
const ptEdges = [2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 25, 30, 40, 50, 60];
const resolutionEdges = [2, 4, 6, 9, 13, 18, 25, 35, 60];
const etaEdges = upTo(13).map((at) => 1.24 + (at * 1.16) / 12);
const d0Edges = upTo(7).map((at) => 20 * at);
const rateThresholds = [4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 25, 30, 40, 50];

const ptOf = ({ qOverPt }: Truth): number => 1 / Math.abs(qOverPt);
const d0Size = ({ d0Cm }: Truth): number => Math.abs(d0Cm);

/** A quantity of each muon in the acceptance that is `wanted`, and for the rest a value below every bin. */
function selected(
  muons: readonly Truth[],
  read: (muon: Truth) => number,
  wanted = (_: Truth) => true,
): number[] {
  return muons.map((muon) => (isInAcceptance(muon.eta) && wanted(muon) ? read(muon) : -1));
}

function curve(
  values: readonly number[],
  edges: readonly number[],
  passes: (row: number) => boolean,
): Point[] {
  return pointsOf(efficiencyAgainst(values, edges, passes));
}

function shareBetween(
  values: readonly number[],
  from: number,
  to: number,
): (passes: (row: number) => boolean) => Proportion {
  const rows = upTo(values.length).filter((row) => values[row] >= from && values[row] < to);
  return (passes) => shareOf(rows.length, (at) => passes(rows[at]));
}

type Scan = ReadonlyMap<number, Readonly<{ muons: Responses<PromptMethod>; empty: Responses<PromptMethod> }>>;

function promptFigures(
  name: PromptMethod,
  scan: Scan,
  { thresholdGeV: threshold, simulation }: EndcapConfig,
): PromptFigures {
  const {
    muons: { muons, of },
    empty,
  } = scan.get(simulation.pileUp) as NonNullable<ReturnType<Scan["get"]>>;
  const { pt, rawPt, charge } = of[name];
  const [truePt, weights] = [selected(muons, ptOf), spectrumWeights(muons)];
  const passes = (row: number): boolean => pt[row] >= threshold;
  const near = shareBetween(truePt, threshold, 1.2 * threshold);
  const rateAt = (at: number): Proportion => muonRate(pt, weights, at, simulation.pileUp);
  const { below, share } = thresholdFor(
    near((row) => of.network.pt[row] >= threshold).value,
    (at) => near((row) => pt[row] >= at).value,
  );
  const [looser, tighter] = [rateAt(below), rateAt(below + ptStepGeV)];
  return {
    atThreshold: near(passes),
    plateau: shareBetween(truePt, 1.5 * threshold, Infinity)(passes),
    muonRateKhz: rateAt(threshold),
    equalEfficiency: {
      thresholdGeV: below + share * ptStepGeV,
      muonRateKhz: {
        value: looser.value + share * (tighter.value - looser.value),
        error: (looser.high - looser.low) / 2,
      },
    },
    fakeRateKhz: fakeRate(empty.of[name].pt, threshold),
    chargeRight: shareOf(
      muons.length,
      (row) => charge[row] * muons[row].qOverPt > 0,
      (row) => Number(charge[row] !== 0 && truePt[row] > 0),
    ),
    curves: {
      turnOn: curve(truePt, ptEdges, passes),
      eta: curve(
        selected(
          muons,
          ({ eta }) => eta,
          (muon) => ptOf(muon) > threshold,
        ),
        etaEdges,
        passes,
      ),
      resolution: resolutionAgainst(truePt, resolutionEdges, (row) =>
        rawPt[row] ? truePt[row] / rawPt[row] - 1 : Number.NaN,
      ),
      rate: rateThresholds.map((at) => pointAt(at, rateAt(at))),
      pileUp: [...scan].map(([collisions, each]) =>
        pointAt(collisions, muonRate(each.muons.of[name].pt, weights, threshold, collisions)),
      ),
      fakes: [...scan]
        .filter(([, each]) => each.empty.of[name].pt.length > 0)
        .map(([collisions, each]) => pointAt(collisions, fakeRate(each.empty.of[name].pt, threshold))),
    },
  };
}

function displacedFigures(
  muons: readonly Truth[],
  { pt, isFound, d0Cm }: Response,
  threshold: number,
): DisplacedFigures {
  const isHard = (muon: Truth): boolean => ptOf(muon) > threshold;
  const [d0, lowEtaD0] = [
    selected(muons, d0Size, isHard),
    selected(muons, d0Size, (muon) => isHard(muon) && muon.eta < lowEta),
  ];
  const [found, passes] = [
    (row: number): boolean => isFound[row] > 0,
    (row: number): boolean => pt[row] >= threshold,
  ];
  return {
    acceptance: shareBetween(lowEtaD0, 0, 100)(found),
    curves: {
      lowEtaFound: curve(lowEtaD0, d0Edges, found),
      found: curve(d0, d0Edges, found),
      d0: curve(d0, d0Edges, passes),
      turnOn: curve(
        selected(muons, ptOf),
        ptEdges.filter((edge) => edge >= 14),
        passes,
      ),
      d0Resolution: resolutionAgainst(d0, d0Edges, (row) =>
        found(row) ? d0Cm[row] - muons[row].d0Cm : Number.NaN,
      ),
    },
  };
}

export async function measure(
  samples: Samples,
  fitted: Fitted,
  config: EndcapConfig,
  options: SharedOptions,
): Promise<Measurement> {
  const { bank, trained, otherPrompt, baselines } = fitted;
  const open = (
    changes: Partial<EndcapConfig>,
    estimators: Estimators,
    showsFeatures = false,
  ): Promise<Chain> =>
    openChain(
      sectorProgram(bank, { ...config, ...changes }, estimators, showsFeatures),
      { ...config, ...changes },
      options,
    );
  const main = await open({}, trained, true);
  const otherGem = await open({ gem: !config.gem }, { ...trained, prompt: otherPrompt });
  const otherPatterns = await open({ patterns: config.patterns === "all" ? "prompt" : "all" }, trained);
  const [network, tree30, tree37] = [
    networkMethod(main, "prompt"),
    ...baselines.map((each) => treeMethod(main, each)),
  ];
  const methods = {
    network,
    otherGem: networkMethod(otherGem, "prompt"),
    tree30,
    tree37,
    displaced: networkMethod(main, "displaced"),
  };

  const scan: Scan = new Map(
    samples.pileUps.map((collisions, done) => {
      options.onProgress?.({ task: "Measuring", share: done / samples.pileUps.length });
      return [
        collisions,
        {
          muons: respond(samples.prompt(collisions), methods),
          empty: respond(samples.empty(collisions), methods),
        },
      ];
    }),
  );
  const { muons, of } = respond(samples.displaced(), {
    displaced: methods.displaced,
    otherPatterns: networkMethod(otherPatterns, "displaced"),
    displacedOtherGem: networkMethod(otherGem, "displaced"),
    network,
    tree30,
  });
  for (const chain of [main, otherGem, otherPatterns]) chain.close();
  return {
    testMuons: { prompt: [...scan.values()][0].muons.muons.length, displaced: muons.length },
    prompt: byName(promptMethods, (name) => promptFigures(name, scan, config)),
    displaced: byName(displacedMethods, (name) => displacedFigures(muons, of[name], config.thresholdGeV)),
  };
}
