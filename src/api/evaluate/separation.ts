/** Signal against background on one score: ROC, rates and working points. */

import { binOf } from "../../physics/edges.ts";
import { proportion, scaled } from "../../physics/proportion.ts";
import {
  areaUnderCurve,
  type Estimate,
  edgesToDraw,
  lowestEdgeWithin,
  type Scan,
  type ScoredChunk,
  scanScores,
} from "../../physics/scan.ts";
import { decodeOutput } from "../../program/ports.ts";
import type { Score } from "../../program/threshold.ts";
import type { Program } from "../../program/types.ts";
import type { Curve, CurveName, WorkingPoint } from "../../report/evaluation.ts";
import { significant } from "../../report/numbers.ts";
import { InputError } from "../../tensor/errors.ts";
import { numberOf } from "../../tensor/rational.ts";
import { columnOf } from "./collect.ts";
import type { Collected } from "./merge.ts";
import { defaultBunchRateKhz, type EvaluateOptions } from "./options.ts";
import type { Plan } from "./plan.ts";

/** Below this many events, a working point is mostly chance. */
const fewEvents = 10;

/** A gain in AUC below this is not worth a new model. */
const leastGain = 0.001;

function scanOf({ table }: Collected, curve: CurveName, extraEdge?: number, column: string = curve): Scan {
  function* chunks(): Iterable<ScoredChunk> {
    for (const [score, isSignal, weight, eventWeight] of table.chunks(
      column,
      "isSignal",
      "weight",
      columnOf.eventWeight(curve),
    )) {
      yield { score, isSignal, weight, eventWeight };
    }
  }
  return scanScores({ rows: table.rows, chunks }, { extraEdge });
}

function requireBothKinds(scan: Scan, { totals }: Collected): void {
  const kinds = [
    ["signal", scan.signal.at(0), totals.signalEvents],
    ["background", scan.background.at(0), totals.crossings],
  ] as const;
  for (const [kind, rows, events] of kinds) {
    if (rows.count === 0)
      throw new InputError(
        "evaluate",
        `there are no ${kind} rows`,
        "Check the files, the label and the cuts.",
      );
    if (rows.weight > 0 && (events.weight > 0 || events.count === 0)) continue;
    throw new InputError(
      "--weight",
      `the weights of the ${kind} do not add up to more than 0`,
      "Check the column, or use more events.",
    );
  }
}

function pointAt(
  scan: Scan,
  edge: number,
  { totals }: Collected,
  bunchRateKhz: number,
): Omit<WorkingPoint, "code"> {
  return {
    threshold: scan.edges.values[edge],
    rateKHz: scaled(proportion(scan.crossings.at(edge), totals.crossings), bunchRateKhz),
    efficiency: proportion(scan.signal.at(edge), scan.signal.at(0)),
    eventEfficiency: proportion(scan.signalEvents.at(edge), totals.signalEvents),
    backgroundEfficiency: proportion(scan.background.at(edge), scan.background.at(0)),
  };
}

/** Turns scores into the integer codes that firmware compares, and back. */
class ScoreGrid {
  private readonly port: Program["outputs"][number];
  private readonly element: number;

  constructor(program: Program, { output, element }: Score) {
    [this.port, this.element] = [program.outputs[output], element];
  }

  get step(): number {
    return numberOf(this.port.scale[this.element]);
  }

  codeOf(value: number): number {
    return Math.round((value - numberOf(this.port.offset[this.element])) / (this.step || 1));
  }

  scoreOf(code: number | bigint): number {
    return decodeOutput(this.port, this.element, BigInt(code));
  }
}

/** Just above the highest score that is too frequent, so that the signal's scores play no part in the choice. */
function loosestCode({ edges }: Scan, edge: number, grid: ScoreGrid): number {
  const isAboveEdge = edge > 0 && (edges.exact || edge === edges.values.length);
  return isAboveEdge
    ? grid.codeOf(edges.values[edge - 1]) + (grid.step < 0 ? -1 : 1)
    : grid.codeOf(edges.values[edge]);
}

function firstEdgeFrom({ edges }: Scan, threshold: number): number {
  const below = binOf(edges.values, threshold);
  return edges.values[below] === threshold ? below : below + 1;
}

/** Far enough that it does not print as the value itself. */
function justAbove(value: number): number {
  return value + Math.max(Math.abs(value) * 2 ** -16, 2 ** -126);
}

function warnIfThin(
  collected: Collected,
  curve: CurveName,
  { rateKHz, efficiency }: WorkingPoint,
  bunchRateKhz: number,
): void {
  const { count } = collected.totals.crossings;
  if (rateKHz.passed < fewEvents) {
    const each = `one of these ${count} crossings stands for ${significant(bunchRateKhz / count)} kHz`;
    collected.warnings.add(
      `The ${curve} rate rests on ${rateKHz.passed} background events, under ten: ${each}. Use more background.`,
    );
  }
  if (efficiency.passed < fewEvents)
    collected.warnings.add(`The ${curve} efficiency rests on ${efficiency.passed} signal rows, under ten.`);
}

/** Catches a cut on the wrong class, a baseline that falls with signal, and one logit taken without its partner. */
function warnIfMisread(
  collected: Collected,
  curve: CurveName,
  { value, error }: Estimate,
  { isOfPair }: Plan,
): void {
  if (value + 3 * error < 0.5) {
    const remedy = curve === "baseline" ? "Put a minus sign before it." : "Check --score and the labels.";
    collected.warnings.add(
      `Signal has lower ${curve} scores than background, and a cut keeps high ones. ${remedy}`,
    );
  } else if (isOfPair && curve === "fixed") {
    const ofMargin = areaUnderCurve(scanOf(collected, curve, undefined, columnOf.margin)).value;
    if (ofMargin > value + leastGain)
      collected.warnings.add(
        `The score is one of two outputs, and their difference has an AUC of ${significant(ofMargin, 4)}. To cut on that, end the model with a softmax or the difference.`,
      );
  }
}

/** Measures each curve. The fixed-point one comes first, since a baseline is compared at the rate that it has. */
export function measureSeparation(
  collected: Collected,
  program: Program,
  plan: Plan,
  options: EvaluateOptions,
): Map<CurveName, Curve> {
  const { rateKhz, bunchRateKhz = defaultBunchRateKhz } = options;
  const grid = new ScoreGrid(program, plan.score as Score);
  const hasPoint = plan.threshold !== undefined || rateKhz !== undefined;
  const givenFor = (curve: CurveName): number | undefined => {
    if (!plan.threshold || curve === "baseline") return undefined;
    return (curve === "float" ? plan.threshold.value : undefined) ?? grid.scoreOf(plan.threshold.code);
  };
  const curves = new Map<CurveName, Curve>();

  const workingPointOf = (curve: CurveName, scan: Scan): WorkingPoint => {
    const given = givenFor(curve);
    if (given !== undefined) {
      const code = curve === "fixed" ? Number(plan.threshold?.code) : undefined;
      return {
        ...pointAt(scan, firstEdgeFrom(scan, given), collected, bunchRateKhz),
        threshold: given,
        code,
      };
    }
    // A trigger bit has one working point, whatever its rate.
    if (curve === "baseline" && scan.edges.values.length === 2)
      return pointAt(scan, 1, collected, bunchRateKhz);
    const allowedKhz = rateKhz ?? curves.get("fixed")?.workingPoint?.rateKHz.value ?? 0;
    const edge = lowestEdgeWithin(scan, collected.totals.crossings, allowedKhz / bunchRateKhz);
    const point = pointAt(scan, edge, collected, bunchRateKhz);
    if (curve !== "fixed")
      return { ...point, threshold: point.threshold ?? justAbove(scan.edges.values[edge - 1]) };
    const code = loosestCode(scan, edge, grid);
    return { ...point, threshold: grid.scoreOf(code), code };
  };

  for (const curve of collected.curves) {
    options.onProgress?.({ task: `Scanning ${curve} thresholds` });
    const scan = scanOf(collected, curve, givenFor(curve));
    requireBothKinds(scan, collected);
    if (hasPoint && collected.totals.crossings.count === 0) {
      throw new InputError(
        "evaluate",
        "every event holds signal, so none can give a rate",
        "Add --background FILES, with these as --signal.",
      );
    }
    const workingPoint = hasPoint ? workingPointOf(curve, scan) : undefined;
    if (workingPoint) warnIfThin(collected, curve, workingPoint, bunchRateKhz);
    const points = edgesToDraw(scan).map((edge) => pointAt(scan, edge, collected, bunchRateKhz));
    const auc = areaUnderCurve(scan);
    if (curve !== "float") warnIfMisread(collected, curve, auc, plan);
    curves.set(curve, {
      auc,
      workingPoint,
      scan: points.map(({ eventEfficiency, ...point }) => point),
    });
  }
  return curves;
}
