/** Judges reconstructed particles on jets, on missing momentum and one by one. */

import { InputError } from "../../index.ts";
import {
  type ByEvent,
  clusterJets,
  type Estimate,
  fourMomentum,
  type JetDefinition,
  matchJets,
  matchParticles,
  missingPt,
  type Response,
  shareOfEvents,
  summarizeResponse,
  widthRatio,
} from "../../toolkit.ts";
import { jetDefinitions } from "./classes.ts";
import type { FlowEvent, Jet, Particle, Truth } from "./types.ts";

export type MeasureOptions = Readonly<{
  jets?: JetDefinition | undefined;
  /** The name of a particle's class. Without it, particles are not matched one by one, which is quicker. */
  classOf?: ((particle: Particle) => string) | undefined;
}>;

export type JetFigures = Response & Readonly<{ references: number; matched: Estimate }>;

/** `efficiency` counts a match of any class, and `identified` only one of the same class. */
export type ClassFigures = Readonly<{
  name: string;
  truths: number;
  found: number;
  efficiency: Estimate;
  identified: Estimate;
  fakeRate: Estimate;
}>;

export type FlowMetrics = Readonly<{
  events: number;
  jets: JetFigures &
    Readonly<{ bins: readonly (JetFigures & Readonly<{ fromGeV: number; toGeV: number }>)[] }>;
  /** `response` is the ratio to the truth where that is large enough to divide by. */
  missingPt: Readonly<{ response: Response; errorGeV: Pick<Response, "median" | "iqr"> }>;
  particles?: Readonly<{
    f1: Estimate;
    efficiency: Estimate;
    fakeRate: Estimate;
    classes: readonly ClassFigures[];
  }>;
}>;

/** The figures, and for each event the values behind them. */
export type Measured = Readonly<{ metrics: FlowMetrics; jetResponses: ByEvent; missingPtErrorsGeV: ByEvent }>;

const jetEdgesGeV = [0, 10, 20, 40, 80, 160, 320, 640, 14_000];
const leastMissingPtGeV = 5;

/** Those of each event. */
type Particles = readonly (readonly Particle[])[];
/** `response` is left out where no jet matched. */
type ReferenceJet = Readonly<{ pt: number; response: number | undefined }>;
/** `partner` is the class of the matched particle, if there is one. */
type Judged = Readonly<{ name: string; partner: string | undefined }>;
type JudgedEvent = Readonly<{ truths: readonly Judged[]; found: readonly Judged[] }>;

export function jetsOf(particles: readonly Particle[], definition = jetDefinitions.clic): readonly Jet[] {
  return clusterJets(particles.map(fourMomentum), definition);
}

function truthOf({ id, truth }: FlowEvent): Truth {
  if (truth) return truth;
  throw new InputError(`event ${id}`, "it has no true particles to compare with", "Use simulated events.");
}

function trueParticles(truth: Truth): readonly Particle[] {
  return truth.particles ?? truth.targets;
}

function referenceJets(truth: Truth, found: readonly Particle[], definition: JetDefinition): ReferenceJet[] {
  const references =
    truth.jets?.filter(({ pt }) => pt > definition.minPtGeV) ?? jetsOf(trueParticles(truth), definition);
  const jets = jetsOf(found, definition);
  return matchJets(references, jets).map((match, at) => {
    const { pt } = references[at];
    return { pt, response: match < 0 ? undefined : jets[match].pt / pt };
  });
}

function responsesOf(events: readonly (readonly ReferenceJet[])[]): ByEvent {
  return events.map((jets) => jets.flatMap(({ response }) => response ?? []));
}

function lengthsOf(lists: readonly (readonly unknown[])[]): number[] {
  return lists.map(({ length }) => length);
}

function jetFigures(events: readonly (readonly ReferenceJet[])[]): JetFigures {
  const responses = responsesOf(events);
  const matched = shareOfEvents(lengthsOf(responses), lengthsOf(events));
  return { ...summarizeResponse(responses), references: events.flat().length, matched };
}

function jetBins(events: readonly (readonly ReferenceJet[])[]): FlowMetrics["jets"]["bins"] {
  return jetEdgesGeV.slice(1).flatMap((toGeV, bin) => {
    const fromGeV = jetEdgesGeV[bin];
    const inside = events.map((jets) => jets.filter(({ pt }) => pt >= fromGeV && pt < toGeV));
    return inside.some(({ length }) => length > 0) ? { fromGeV, toGeV, ...jetFigures(inside) } : [];
  });
}

function judgeEvent(
  truths: readonly Particle[],
  found: readonly Particle[],
  classOf: (particle: Particle) => string,
): JudgedEvent {
  const matches = matchParticles(truths, found);
  const sources = new Map(matches.map((match, at) => [match, truths[at]]));
  const judge = (particle: Particle, partner: Particle | undefined): Judged => ({
    name: classOf(particle),
    partner: partner && classOf(partner),
  });
  return {
    truths: truths.map((particle, at) => judge(particle, found[matches[at]])),
    found: found.map((particle, at) => judge(particle, sources.get(at))),
  };
}

function shareOf(events: readonly (readonly Judged[])[], counts: (particle: Judged) => boolean): Estimate {
  return shareOfEvents(lengthsOf(events.map((particles) => particles.filter(counts))), lengthsOf(events));
}

const isMatched = ({ partner }: Judged): boolean => partner !== undefined;
const isUnmatched = ({ partner }: Judged): boolean => partner === undefined;

function classFigures(events: readonly JudgedEvent[], name: string): ClassFigures {
  const ofClass = (side: keyof JudgedEvent): Judged[][] =>
    events.map((event) => event[side].filter((particle) => particle.name === name));
  const [truths, found] = [ofClass("truths"), ofClass("found")];
  return {
    name,
    truths: truths.flat().length,
    found: found.flat().length,
    efficiency: shareOf(truths, isMatched),
    identified: shareOf(truths, ({ partner }) => partner === name),
    fakeRate: shareOf(found, isUnmatched),
  };
}

/** With MLPF's matching, so that it can be set beside the published ones. */
function f1Of(real: Particles, found: Particles): Estimate {
  const pairs = real.map((truths, at) =>
    matchParticles(truths, found[at], { pairsAll: true }).filter((match) => match >= 0),
  );
  return shareOfEvents(
    pairs.map(({ length }) => 2 * length),
    real.map(({ length }, at) => length + found[at].length),
  );
}

function particleFigures(
  real: Particles,
  reconstructed: Particles,
  classOf: (particle: Particle) => string,
): FlowMetrics["particles"] {
  const events = real.map((truths, at) => judgeEvent(truths, reconstructed[at], classOf));
  const names = [...new Set([...real, ...reconstructed].flat().map(classOf))].sort();
  return {
    f1: f1Of(real, reconstructed),
    efficiency: shareOf(
      events.map(({ truths }) => truths),
      isMatched,
    ),
    fakeRate: shareOf(
      events.map(({ found }) => found),
      isUnmatched,
    ),
    classes: names.map((name) => classFigures(events, name)),
  };
}

/** `reconstructed` has the particles of each of `events`, whether a model's or the rule-based candidates. */
export function measureFlow(
  events: readonly FlowEvent[],
  reconstructed: Particles,
  { jets: definition = jetDefinitions.clic, classOf }: MeasureOptions = {},
): Measured {
  const truths = events.map(truthOf);
  const jets = truths.map((truth, at) => referenceJets(truth, reconstructed[at], definition));
  const missing = truths.map((truth, at) => ({
    real: truth.missingPt ?? missingPt(trueParticles(truth).map(fourMomentum)),
    found: missingPt(reconstructed[at].map(fourMomentum)),
  }));
  const missingPtErrorsGeV = missing.map(({ real, found }) => [found - real]);
  const { median, iqr } = summarizeResponse(missingPtErrorsGeV);
  const ratios = missing.map(({ real, found }) => (real > leastMissingPtGeV ? [found / real] : []));
  const metrics: FlowMetrics = {
    events: events.length,
    jets: { ...jetFigures(jets), bins: jetBins(jets) },
    missingPt: { response: summarizeResponse(ratios), errorGeV: { median, iqr } },
    particles: classOf && particleFigures(truths.map(trueParticles), reconstructed, classOf),
  };
  return { metrics, jetResponses: responsesOf(jets), missingPtErrorsGeV };
}

/** One reconstruction's jet IQR over median, as a share of another's on the same events. Below 1 is better. */
export function jetWidthRatio(measured: Measured, baseline: Measured): Estimate {
  return widthRatio(measured.jetResponses, baseline.jetResponses);
}
