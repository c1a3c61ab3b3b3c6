/** Scores the trigger against the truth of a sample. */

import { binOf, byName, type Proportion, proportionOfCounts } from "../../toolkit.ts";
import type { SharedOptions } from "../types.ts";
import { type Chain, type Decision, openChain } from "./chain.ts";
import type { DtConfig } from "./config.ts";
import type { Chamber } from "./geometry.ts";
import type { TruthSample } from "./samples.ts";
import type { Shower } from "./showers.ts";
import { lineAt, type Stub } from "./stub-fit.ts";
import { type TruthEvent, trueShowers } from "./truth.ts";

export const momentumEdgesGeV = [20, 50, 100, 200, 500, 1000, 2000];

/** A stub is the muon's if it is in its crossing, and this near its line. */
export const muonStubLimits = { positionCm: 1, slope: 0.1 };

const scannedThresholds = Array.from({ length: 19 }, (_, at) => 6 + at);
const eventsPerBatch = 100;

const shareNames = [
  "trueShowers",
  "foundShowers",
  "tagging",
  "stubsWithoutShower",
  "stubsInShower",
  "stubs",
  "stubsOrTags",
  "recovered",
  "thetaConfirmsMuon",
  "thetaConfirmsOther",
  "nearbyInDecays",
  "isolatedInDecays",
  "nearbyInMuons",
  "isolatedInMuons",
] as const;
export type ShareName = (typeof shareNames)[number];

type Confusion = Record<"tp" | "fp" | "tn" | "fn", number>;
export type ScanPoint = Readonly<
  Confusion & { threshold: number } & Record<"accuracy" | "precision" | "recall", Proportion>
>;
type Counts = Record<
  | "events"
  | "hits"
  | "hot"
  | "dropped"
  | "tooLate"
  | "showers"
  | "phiStubs"
  | "thetaStubs"
  | "matches"
  | "duplicates",
  number
>;

export type Measurement = Readonly<{
  counts: Counts;
  primitivesPerStub: number;
  scan: readonly ScanPoint[];
  overall: Readonly<Record<ShareName, Proportion>>;
  /** One for each bin of `momentumEdgesGeV`. */
  byMomentum: Readonly<Record<ShareName, readonly Proportion[]>>;
}>;

/** An event to draw, and the shower to draw it around. */
export type Exhibit = Readonly<{ index: number; decision: Decision; shower: Shower }>;

function isMuonStub({ muon }: TruthEvent, stub: Stub): boolean {
  const line = muon.get(stub.chamber);
  if (!line || stub.sl === 2 || stub.bx !== 0) return false;
  return (
    Math.abs(stub.x - lineAt(line, stub.z)) <= muonStubLimits.positionCm &&
    Math.abs(stub.slope - line.slope) <= muonStubLimits.slope
  );
}

class Scorer {
  exhibit: Exhibit | undefined;
  readonly #chain: Chain;
  readonly #scan: Map<number, Confusion>;
  readonly #counts: Counts = {
    ...{ events: 0, hits: 0, hot: 0, dropped: 0, tooLate: 0 },
    ...{ showers: 0, phiStubs: 0, thetaStubs: 0, matches: 0, duplicates: 0 },
  };
  /** [passed, total] for the whole sample, and then for each bin. */
  readonly #shares = byName(shareNames, () => momentumEdgesGeV.map(() => [0, 0]));
  #exhibitMerit = 0;

  constructor(chain: Chain, threshold: number) {
    const thresholds = [...new Set([...scannedThresholds, threshold])].sort((left, right) => left - right);
    this.#chain = chain;
    this.#scan = new Map(thresholds.map((each) => [each, { tp: 0, fp: 0, tn: 0, fn: 0 }]));
  }

  add(events: readonly TruthEvent[]): void {
    const { finder, decide } = this.#chain;
    const lateBefore = finder.tooLate;
    const decisions = decide(events.map(({ hits }) => hits));
    this.#counts.tooLate += finder.tooLate - lateBefore;
    const truths = events.map(({ hits }) => trueShowers(hits));
    for (const [at, event] of events.entries()) {
      this.#count(event, decisions[at]);
      this.#score(event, truths[at], decisions[at]);
    }
    const transfers = decisions.map((decision) => decision.transfers);
    for (const [threshold, confusion] of this.#scan) {
      for (const [at, showers] of finder.find(transfers, threshold).entries()) {
        const fired = new Set(showers.map(({ chamber }) => chamber));
        for (const chamber of new Set([...fired, ...truths[at], ...events[at].muon.keys()])) {
          const [ifTrue, ifFalse] = fired.has(chamber) ? (["tp", "fp"] as const) : (["fn", "tn"] as const);
          confusion[truths[at].has(chamber) ? ifTrue : ifFalse]++;
        }
      }
    }
  }

  result(): Measurement {
    const counts = this.#counts;
    const scan = [...this.#scan].map(([threshold, { tp, fp, tn, fn }]) => ({
      ...{ threshold, tp, fp, tn, fn },
      accuracy: proportionOfCounts(tp + tn, tp + fp + tn + fn),
      precision: proportionOfCounts(tp, tp + fp),
      recall: proportionOfCounts(tp, tp + fn),
    }));
    const shares = byName(shareNames, (name) =>
      this.#shares[name].map(([passed, total]) => proportionOfCounts(passed, total)),
    );
    return {
      counts,
      primitivesPerStub: counts.showers / (counts.phiStubs + counts.thetaStubs),
      scan,
      overall: byName(shareNames, (name) => shares[name][0]),
      byMomentum: byName(shareNames, (name) => shares[name].slice(1)),
    };
  }

  #count({ hits }: TruthEvent, { transfers, stubs, showers, matches, duplicates }: Decision): void {
    const counts = this.#counts;
    counts.events++;
    counts.hits += hits.length;
    for (const { hot, dropped } of transfers) {
      counts.hot += hot.length;
      counts.dropped += dropped.length;
    }
    for (const { sl } of stubs) counts[sl === 2 ? "thetaStubs" : "phiStubs"]++;
    counts.showers += showers.length;
    counts.matches += matches.length;
    counts.duplicates += duplicates;
  }

  #note(name: ShareName, { momentumGeV }: TruthEvent, passes: boolean): void {
    const bin = binOf(momentumEdgesGeV, momentumGeV);
    const [overall, ...bins] = this.#shares[name];
    for (const tally of bins[bin] ? [overall, bins[bin]] : [overall]) {
      tally[0] += Number(passes);
      tally[1]++;
    }
  }

  #score(event: TruthEvent, truth: ReadonlySet<Chamber>, decision: Decision): void {
    const { showers, matches, pairs } = decision;
    const isDecay = event.momentumGeV === 0;
    if (isDecay ? truth.size === 0 : event.muon.size === 0) return;
    this.#note(isDecay ? "nearbyInDecays" : "nearbyInMuons", event, pairs.length > 0);
    this.#note(
      isDecay ? "isolatedInDecays" : "isolatedInMuons",
      event,
      pairs.some((pair) => pair.isIsolated),
    );
    if (isDecay) return;
    const tagged = matches.filter(({ stub }) => isMuonStub(event, stub)).map(({ shower }) => shower);
    this.#note("trueShowers", event, truth.size > 0);
    this.#note("foundShowers", event, showers.length > 0);
    if (truth.size > 0) this.#note("tagging", event, tagged.length > 0);
    for (const { stub, theta } of matches) {
      if (theta !== 0)
        this.#note(isMuonStub(event, stub) ? "thetaConfirmsMuon" : "thetaConfirmsOther", event, theta > 0);
    }
    this.#scoreStubs(event, truth, decision.stubs, tagged);
    this.#consider(decision, tagged);
  }

  #scoreStubs(
    event: TruthEvent,
    truth: ReadonlySet<Chamber>,
    stubs: readonly Stub[],
    tagged: readonly Shower[],
  ): void {
    for (const chamber of event.muon.keys()) {
      const hasStub = stubs.some((stub) => stub.chamber === chamber && isMuonStub(event, stub));
      const hasTag = tagged.some((shower) => shower.chamber === chamber);
      this.#note(truth.has(chamber) ? "stubsInShower" : "stubsWithoutShower", event, hasStub);
      this.#note("stubs", event, hasStub);
      this.#note("stubsOrTags", event, hasStub || hasTag);
      if (truth.has(chamber) && !hasStub) this.#note("recovered", event, hasTag);
    }
  }

  /** The first tagged shower that is large enough to see, in both views if possible. */
  #consider(decision: Decision, tagged: readonly Shower[]): void {
    for (const shower of tagged) {
      const hasTheta = decision.showers.some(({ chamber, sl }) => chamber === shower.chamber && sl === 2);
      const merit = Math.min(shower.nHits, 20) + Number(hasTheta);
      if (merit <= this.#exhibitMerit) continue;
      this.#exhibitMerit = merit;
      this.exhibit = { index: this.#counts.events - 1, decision, shower };
    }
  }
}

export async function measure(
  sample: TruthSample,
  config: DtConfig,
  options: SharedOptions = {},
): Promise<Readonly<{ measurement: Measurement; exhibit: Exhibit | undefined }>> {
  const chain = await openChain(sample.detector, config, options);
  try {
    const scorer = new Scorer(chain, config.threshold);
    const batch: TruthEvent[] = [];
    options.onProgress?.({ task: `Scoring ${sample.name}` });
    for await (const event of sample.events)
      if (batch.push(event) === eventsPerBatch) scorer.add(batch.splice(0));
    scorer.add(batch);
    return { measurement: scorer.result(), exhibit: scorer.exhibit };
  } finally {
    chain.close();
  }
}
