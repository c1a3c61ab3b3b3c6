/** Fits formats on one half of the events, and checks the finished Program on both. */

import { InputError } from "../../tensor/errors.ts";
import { clamped } from "../../tensor/reals.ts";
import { defaultTableError, finestTableError } from "../quantize-model.ts";
import { type Measured, toleranceMet } from "./accuracy.ts";
import { percent } from "./describe.ts";
import { buildDesign, type Design, measureDesign, measureEdits } from "./design.ts";
import { eightBitEdits } from "./eight-bit.ts";
import { type Choice, Search } from "./search.ts";
import { isProbability, type Survey, surveyGains } from "./survey.ts";
import type { CalibrationOptions } from "./types.ts";

export type Outcome = Readonly<{
  design: Design;
  checked: readonly Measured[];
  tableError: number;
  retries: number;
}>;

export const defaultTolerance = 0.01;

/** The share of the tolerance that formats may use on the fitted events. The rest is for tables and for chance. */
const fittedShare = 0.8;
const mostChecks = 10;
/** An output with this RMS error is mostly noise. */
const uselessError = 0.5;

function refuseTolerance(tolerance: number, reached: number, remedy: string): never {
  const looser = Number((1.5 * reached).toPrecision(2));
  throw new InputError(
    `--tolerance ${tolerance}`,
    `it cannot be met, as the nearest design needs ${percent(reached)} of the outputs' spread`,
    looser < 1 ? `Give --tolerance ${looser}, or ${remedy}` : `Instead, ${remedy}`,
  );
}

/** The table error at which the top events of a probability can still be told from 1. */
export function tailTableError({ graph: { model }, spreads }: Survey, port: number): number {
  if (!isProbability(model, model.outputs[port].node)) return Infinity;
  return spreads[port].reduce((least, { tail }) => Math.min(least, (1 - tail) / 4), Infinity);
}

function firstTableError(survey: Survey, tolerance: number): number {
  const { outputs, nodes } = survey.graph.model;
  // A softmax this fine already costs thousands of LUTs, and its logits would serve a tighter cut better.
  const finestForTail = nodes.some(({ op }) => op === "softmax") ? 2 ** -11 : finestTableError;
  const limits = outputs.flatMap(({ node }, port) => {
    if (!isProbability(survey.graph.model, node)) return [];
    const forTail = tailTableError(survey, port);
    // A table's RMS error is well under half of its bound.
    return [
      forTail < finestForTail ? Infinity : forTail,
      ...survey.spreads[port].map(({ whole }) => 2 * tolerance * whole),
    ];
  });
  const least = limits.reduce((a, b) => Math.min(a, b), tolerance / 2);
  return clamped(2 ** Math.floor(Math.log2(least)), finestTableError, 2 ** -5);
}

/** Makes tables or formats finer, whichever is to blame, until the Program meets the tolerance on both halves. */
async function settle(
  survey: Survey,
  search: Search,
  start: Choice,
  options: CalibrationOptions,
): Promise<Outcome> {
  const { tolerance = defaultTolerance, inputFormats } = options;
  let [choice, retries] = [search.cautious(start), 0];
  let tableError = options.tableError ?? firstTableError(survey, tolerance);
  for (let checks = 1; ; checks++) {
    const design = buildDesign(survey, search.editsFor(choice), { inputFormats, tableError });
    const measured = await measureDesign(survey, design);
    const worse = toleranceMet(measured.fitted) > tolerance ? "fitted" : "checked";
    const [error, hasTables] = [toleranceMet(measured[worse]), design.quantized.approximations.length > 0];
    // An exact Program can differ from a float run only where that run breaks a tie wrongly.
    const isExact = !hasTables && choice.bySite.length === 0;
    if (error <= tolerance || isExact) return { design, checked: measured.checked, tableError, retries };

    if (worse === "checked") retries++;
    const ofFormats = hasTables ? toleranceMet(await measureEdits(survey, design.edits, worse)) : error;
    const canRefineTables = options.tableError === undefined && tableError > finestTableError;
    if (checks === mostChecks || (!canRefineTables && error ** 2 - ofFormats ** 2 > tolerance ** 2)) {
      const forTables = options.tableError
        ? "give a smaller --table-error."
        : "end the design before its softmax or other table with --output.";
      refuseTolerance(tolerance, error, hasTables ? forTables : "give more events.");
    }
    if (canRefineTables && ofFormats <= fittedShare * tolerance)
      tableError = Math.max(tableError / (error > 3 * tolerance ? 4 : 2), finestTableError);
    else choice = search.scaled(choice, (0.95 ** checks * tolerance) / error);
  }
}

export async function fitFixedPoint(survey: Survey, options: CalibrationOptions): Promise<Outcome> {
  const { tolerance = defaultTolerance, spareBits = 1, inputFormats } = options;
  const search = new Search(survey, await surveyGains(survey), spareBits, tolerance);
  const aim = fittedShare * tolerance;
  if (search.guess(aim).bySite.length === 0) return settle(survey, search, search.guess(aim), options);
  const { choice, error } = await search.fit(search.guess(aim), aim, 0.6);
  if (error > aim)
    refuseTolerance(
      tolerance,
      error / fittedShare,
      "end the design before its most sensitive step with --output.",
    );
  const quick = await settle(survey, search, choice, options);
  if (options.tolerance === undefined) return quick;
  const searched = await settle(survey, search, await search.economize(choice, aim, inputFormats), options);
  return searched.design.luts < quick.design.luts ? searched : quick;
}

export async function fitEightBit(survey: Survey, options: CalibrationOptions): Promise<Outcome> {
  const { scheme = "int8", spareBits = 2, tableError = defaultTableError, inputFormats, tolerance } = options;
  const design = buildDesign(survey, eightBitEdits(survey, scheme, spareBits), { inputFormats, tableError });
  const { checked } = await measureDesign(survey, design);
  if (tolerance !== undefined && toleranceMet(checked) > tolerance)
    refuseTolerance(
      tolerance,
      toleranceMet(checked),
      `leave out --scheme ${scheme}, so that widths can grow.`,
    );
  const lost = checked.find(({ rmsError }) => rmsError > uselessError);
  if (lost) {
    const reason = `it leaves output "${lost.name}" with an RMS error of ${percent(lost.rmsError)} of its spread`;
    const remedy =
      "One 8-bit scale cannot hold features of unlike size, or long tails: rescale them, or leave out --scheme.";
    throw new InputError(`--scheme ${scheme}`, reason, remedy);
  }
  return { design, checked, tableError, retries: 0 };
}
