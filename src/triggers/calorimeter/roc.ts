/** Weighted ROC curves of scores in memory. A region passes if its score is at least the threshold. */

import {
  areaUnderCurve,
  type Estimate,
  edgesToDraw,
  type Point,
  type Scan,
  scanScores,
} from "../../toolkit.ts";

export type Scored = Readonly<Record<"score" | "isSignal" | "weight", ArrayLike<number>>>;
export type WorkingPoint = Readonly<{ threshold: number; efficiency: number; falseAlarm: number }>;

export class Roc {
  private readonly scan: Scan;

  /** `rows` picks some of the regions. Scores are finite, and both classes occur. */
  constructor(scored: Scored, rows?: readonly number[]) {
    const [score, isSignal, weight] = [scored.score, scored.isSignal, scored.weight].map((values) =>
      rows ? Float64Array.from(rows, (row) => values[row]) : Float64Array.from(values),
    );
    const chunk = { score, isSignal, weight, eventWeight: new Float64Array(score.length) };
    this.scan = scanScores({ rows: score.length, chunks: () => [chunk] });
  }

  get area(): Estimate {
    return areaUnderCurve(this.scan);
  }

  /** The highest threshold that keeps at least this share of the signal. */
  atEfficiency(efficiency: number): WorkingPoint {
    const { weight } = this.scan.signal;
    const last = this.scan.edges.values.findLastIndex(
      (_, edge) => weight[edge] >= efficiency * weight[0] * (1 - 1e-12),
    );
    return this.pointAt(Math.max(last, 0));
  }

  /** The working point of highest merit. */
  best(merit: (point: WorkingPoint) => number): WorkingPoint {
    const points = Array.from(this.scan.edges.values, (_, edge) => this.pointAt(edge));
    return points.reduce((best, point) => (merit(point) > merit(best) ? point : best));
  }

  /** Efficiency as x and false alarm as y, thinned for drawing. */
  points(): Point[] {
    return edgesToDraw(this.scan)
      .map((edge) => this.pointAt(edge))
      .map(({ efficiency, falseAlarm }) => ({ x: efficiency, y: falseAlarm }));
  }

  private pointAt(edge: number): WorkingPoint {
    const { edges, signal, background } = this.scan;
    return {
      threshold: edges.values[edge],
      efficiency: signal.weight[edge] / signal.weight[0],
      falseAlarm: background.weight[edge] / background.weight[0],
    };
  }
}
