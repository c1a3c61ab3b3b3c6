/** What a batch's own columns say of its rows and events: class, weight, and the values to plot against. */

import type { SampleBatch } from "../../host/events.ts";
import type { ExactTally } from "../../physics/exact-sum.ts";
import { InputError } from "../../tensor/errors.ts";
import type { EvaluateOptions } from "./options.ts";
import type { Part, Plan } from "./plan.ts";

/** The events read, with those that were cut or empty: the denominators of event efficiency and of rate. */
export type EventKind = "signalEvents" | "crossings";
export type EventTotals = Readonly<Record<EventKind, ExactTally>>;

/** Sums of squares stay finite below this. */
const heaviestWeight = 1e100;

/** An object in a signal file that the label does not pick is neither signal nor background. */
export const unmatched = -1;

export type Truth = Readonly<{
  /** 1, 0 or `unmatched`. */
  isSignal: Float64Array;
  label: Float64Array;
  weight: Float64Array;
  /** The event's weight in each row that can make its event pass, and otherwise 0. */
  eventWeight: Float64Array;
  weighsObjects: boolean;
}>;

/** Signal-only columns, such as a generated momentum, are not asked of background files. */
function columnsToRead(
  { role }: Part,
  { labels }: Plan,
  { weight, baseline, truth, turnOns = [] }: EvaluateOptions,
): string[] {
  const ofSignal = role === "background" ? [] : [...labels, truth, ...turnOns];
  return [...new Set([weight, baseline, ...ofSignal].filter((column) => column !== undefined))];
}

export class TruthReader {
  private readonly part: Part;
  private readonly plan: Plan;
  private readonly options: EvaluateOptions;
  private readonly totals: EventTotals;
  readonly columns: readonly string[];

  constructor(part: Part, plan: Plan, options: EvaluateOptions, totals: EventTotals) {
    this.part = part;
    this.plan = plan;
    this.options = options;
    this.totals = totals;
    this.columns = columnsToRead(part, plan, options);
  }

  /** A column's value in each row: NaN throughout if this part does not read it. */
  values(batch: SampleBatch, column: string): Float64Array {
    return batch.extra[this.columns.indexOf(column)] ?? new Float64Array(batch.events).fill(Number.NaN);
  }

  /** Also adds the batch's events to the totals. */
  read(batch: SampleBatch): Truth {
    const [label, isSignal] = [new Float64Array(batch.events), new Float64Array(batch.events)];
    const labelColumns = this.labelColumns(batch.extra) as Float64Array[];
    for (let row = 0; row < batch.events; row++) {
      label[row] = this.labelAt(labelColumns, row);
      if (!this.isKnown(label[row])) throw this.unknownLabel(batch.placeOf(row), label[row]);
      isSignal[row] = this.meansSignal(label[row]) ? 1 : this.part.role === "signal" ? unmatched : 0;
    }
    const column = this.options.weight;
    const weight = column === undefined ? new Float64Array(batch.events).fill(1) : this.values(batch, column);
    const eventWeights = column === undefined ? undefined : batch.source.extra[this.columns.indexOf(column)];
    const eventWeight = this.countEvents(batch, isSignal, eventWeights);
    return { isSignal, label, weight, eventWeight, weighsObjects: column !== undefined && !eventWeights };
  }

  private labelColumns<Column>(extra: readonly Column[]): Column[] {
    return this.part.role === "background"
      ? []
      : this.plan.labels.map((label) => extra[this.columns.indexOf(label)]);
  }

  private labelAt(columns: readonly Float64Array[], row: number): number {
    if (columns.length === 0) return this.part.role === "background" ? 0 : 1;
    if (columns.length === 1) return columns[0][row];
    const hot = columns.findIndex((values) => values[row] === 1);
    return hot >= 0 && columns.every((values, at) => at === hot || values[row] === 0) ? hot : Number.NaN;
  }

  private isKnown(label: number): boolean {
    const { classes } = this.plan;
    return Number.isInteger(label) && (classes ? label >= 0 && label < classes.count : Math.abs(label) <= 1);
  }

  private meansSignal(label: number): boolean {
    const { classes, score } = this.plan;
    return classes ? !score || label === score.element : label === 1;
  }

  private unknownLabel(place: string, label: number): InputError {
    const { classes, labels } = this.plan;
    const name = this.options.label;
    const reason =
      labels.length > 1 && Number.isNaN(label)
        ? `"${name}" is not one-hot`
        : `the label "${name}" is ${label}`;
    const known = classes ? `a class from 0 to ${classes.count - 1}` : "1 for signal and 0 for background";
    return new InputError(
      place,
      reason,
      `A label is ${known}. An expression can make one, as in --label '${name} == 15'.`,
    );
  }

  private countEvents(
    batch: SampleBatch,
    isSignal: Float64Array,
    eventWeights: Float64Array | undefined,
  ): Float64Array {
    const { source } = batch;
    const eventLabels = this.labelColumns(source.extra);
    const labelsEvents = eventLabels.every((values) => values !== undefined);
    const eventWeight = new Float64Array(batch.events);
    // Most crossings have no row, and without labels or weights of their own they are all alike.
    const areAlike = !eventWeights && (eventLabels.length === 0 || !labelsEvents);
    const totalOf = (hasSignal: boolean): ExactTally =>
      hasSignal ? this.totals.signalEvents : this.totals.crossings;
    const isEmptySignal = (event: number): boolean =>
      this.part.role === "signal" ||
      (labelsEvents && this.meansSignal(this.labelAt(eventLabels as Float64Array[], event)));
    for (let event = 0, row = 0; event < source.count; event++) {
      if (areAlike) {
        const next = row < batch.events ? batch.eventOf(row) - source.first : source.count;
        if (next > event) totalOf(isEmptySignal(event)).addOnes(next - event);
        event = next;
        if (event === source.count) break;
      }
      const first = row;
      let hasSignal = this.part.role === "signal";
      for (; row < batch.events && batch.eventOf(row) === source.first + event; row++)
        hasSignal ||= isSignal[row] === 1;
      if (row === first) hasSignal = isEmptySignal(event);
      const weight = eventWeights?.[event] ?? 1;
      if (!(Math.abs(weight) < heaviestWeight))
        throw new InputError(
          source.placeOf(event),
          `the weight is ${weight}`,
          `Give every event a finite weight, below ${heaviestWeight}.`,
        );
      totalOf(hasSignal).add(weight);
      for (let at = first; at < row; at++) if (isSignal[at] === Number(hasSignal)) eventWeight[at] = weight;
    }
    return eventWeight;
  }
}
