/** Decisions among several classes, and where fixed point and float disagree. */

import type { RowTable } from "../../host/row-table.ts";
import { Moments } from "../../physics/moments.ts";
import { addWeight, emptyTally, proportion, proportionOfCounts } from "../../physics/proportion.ts";
import { areaUnderCurve, type Estimate, type ScoredChunk, scanScores } from "../../physics/scan.ts";
import type { ChangedDecisions, Curve, CurveName, Evaluation } from "../../report/evaluation.ts";
import { columnOf } from "./collect.ts";

export function classColumns(curve: CurveName, count: number): string[] {
  return Array.from({ length: count }, (_, index) => columnOf.classScore(curve, index));
}

/** The first of equal scores wins, as in NumPy. */
function winnerAt(scores: readonly Float64Array[], row: number): number {
  let winner = 0;
  for (let index = 1; index < scores.length; index++)
    if (scores[index][row] > scores[winner][row]) winner = index;
  return winner;
}

/** Null for a class that no row has. */
function aucAgainstRest(table: RowTable, curve: CurveName, index: number): Estimate | null {
  function* chunks(): Iterable<ScoredChunk> {
    for (const [score, label, weight] of table.chunks(columnOf.classScore(curve, index), "label", "weight")) {
      yield {
        score,
        isSignal: label.map((each) => Number(each === index)),
        weight,
        eventWeight: new Float64Array(score.length),
      };
    }
  }
  const auc = areaUnderCurve(scanScores({ rows: table.rows, chunks }));
  return Number.isFinite(auc.value) ? auc : null;
}

export function measureClasses(
  table: RowTable,
  curve: CurveName,
  count: number,
): Pick<Curve, "accuracy" | "classAucs"> {
  const [right, all] = [emptyTally(), emptyTally()];
  for (const [label, weight, ...scores] of table.chunks("label", "weight", ...classColumns(curve, count))) {
    for (let row = 0; row < label.length; row++) {
      addWeight(all, weight[row]);
      if (winnerAt(scores, row) === label[row]) addWeight(right, weight[row]);
    }
  }
  return {
    accuracy: proportion(right, all),
    classAucs: Array.from({ length: count }, (_, index) => aucAgainstRest(table, curve, index)),
  };
}

export function changedAtThreshold(table: RowTable, fixedCut: number, floatCut: number): ChangedDecisions {
  let [gained, lost] = [0, 0];
  for (const [fixed, float] of table.chunks("fixed", "float")) {
    for (let row = 0; row < fixed.length; row++) {
      if (fixed[row] >= fixedCut && float[row] < floatCut) gained++;
      if (fixed[row] < fixedCut && float[row] >= floatCut) lost++;
    }
  }
  return { by: "threshold", share: proportionOfCounts(gained + lost, table.rows), gained, lost };
}

export function changedWinners(table: RowTable, count: number): ChangedDecisions {
  let changed = 0;
  for (const chunk of table.chunks(...classColumns("fixed", count), ...classColumns("float", count))) {
    const [fixed, float] = [chunk.slice(0, count), chunk.slice(count)];
    for (let row = 0; row < fixed[0].length; row++)
      if (winnerAt(fixed, row) !== winnerAt(float, row)) changed++;
  }
  return { by: "highest output", share: proportionOfCounts(changed, table.rows) };
}

/** Over pairs of columns: `fixedColumns[i]` minus `floatColumns[i]`. */
export function measureDifference(
  table: RowTable,
  fixedColumns: readonly string[],
  floatColumns: readonly string[],
): Evaluation["difference"] {
  const spread = new Moments();
  let [squares, largest] = [0, 0];
  for (const [index, column] of fixedColumns.entries()) {
    for (const [fixed, float] of table.chunks(column, floatColumns[index])) {
      for (let row = 0; row < fixed.length; row++) {
        squares += (fixed[row] - float[row]) ** 2;
        largest = Math.max(largest, Math.abs(fixed[row] - float[row]));
        spread.add(float[row]);
      }
    }
  }
  return { rms: Math.sqrt(squares / spread.tally.count), largest, floatSpread: spread.deviation.value };
}
