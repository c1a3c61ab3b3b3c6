/** The median and width of a response, with errors from resampling whole events. */

import { Random } from "../tensor/random.ts";
import { Moments } from "./moments.ts";
import { proportionOfCounts } from "./proportion.ts";
import type { Estimate } from "./scan.ts";

/** For each event, its values, such as the response of each matched jet. */
export type ByEvent = readonly (readonly number[])[];

/** `iqr` is the 75th minus the 25th percentile. All are NaN without entries. */
export type Response = Readonly<{
  entries: number;
  median: Estimate;
  iqr: Estimate;
  iqrOverMedian: Estimate;
}>;

type Quartiles = Readonly<{ median: number; iqr: number }>;

/** This many give an error to about 7% of itself. */
const resamplings = 100;

/** Interpolates linearly between ranks, as NumPy does. NaN without values. */
export function quantileOfSorted(sorted: ArrayLike<number>, share: number): number {
  const place = share * (sorted.length - 1);
  const [below, above] = [sorted[Math.floor(place)], sorted[Math.ceil(place)]];
  return below + (above - below) * (place - Math.floor(place));
}

/** How often each event is drawn: once at first, and then at random. Equal samples get equal draws. */
function* draws(events: number): Generator<Uint32Array> {
  const [random, times] = [new Random(events), new Uint32Array(events)];
  yield times.fill(1);
  for (let round = 0; round < resamplings; round++) {
    times.fill(0);
    for (let draw = 0; draw < events; draw++) times[Math.floor(random.uniform() * events)]++;
    yield times;
  }
}

/** Those of the sample itself, and then those of each resampling. */
function resampledQuartiles(sample: ByEvent): Quartiles[] {
  const entries = sample.flatMap((values, event) => values.map((value) => ({ value, event })));
  entries.sort((left, right) => left.value - right.value);
  return Array.from(draws(sample.length), (times) => {
    const sorted: number[] = [];
    for (const { value, event } of entries)
      for (let copy = 0; copy < times[event]; copy++) sorted.push(value);
    const [lower, median, upper] = [0.25, 0.5, 0.75].map((share) => quantileOfSorted(sorted, share));
    return { median, iqr: upper - lower };
  });
}

function estimateFrom([value, ...resampled]: readonly number[]): Estimate {
  const spread = new Moments();
  for (const each of resampled) if (Number.isFinite(each)) spread.add(each);
  return { value, error: spread.deviation.value };
}

const relativeWidth = ({ median, iqr }: Quartiles): number => iqr / median;

export function summarizeResponse(sample: ByEvent): Response {
  const quartiles = resampledQuartiles(sample);
  return {
    entries: sample.reduce((count, values) => count + values.length, 0),
    median: estimateFrom(quartiles.map(({ median }) => median)),
    iqr: estimateFrom(quartiles.map(({ iqr }) => iqr)),
    iqrOverMedian: estimateFrom(quartiles.map(relativeWidth)),
  };
}

/** IQR over median of one reconstruction, over that of another of the same events. The error knows that they are. */
export function widthRatio(sample: ByEvent, baseline: ByEvent): Estimate {
  const theirs = resampledQuartiles(baseline).map(relativeWidth);
  return estimateFrom(resampledQuartiles(sample).map((own, round) => relativeWidth(own) / theirs[round]));
}

/**
 * The sum of `parts` over that of `wholes`, which have one count for each event. Where the events do not scatter, as
 * with a share of none or all, the error is the longer side of the counts' own interval.
 */
export function shareOfEvents(parts: readonly number[], wholes: readonly number[]): Estimate {
  const [part, whole] = [parts, wholes].map((counts) => counts.reduce((sum, count) => sum + count, 0));
  const value = part / whole;
  const scatter = parts.reduce((sum, own, event) => sum + (own * whole - part * wholes[event]) ** 2, 0);
  if (scatter > 0 || whole === 0) return { value, error: Math.sqrt(scatter) / whole ** 2 };
  const { low, high } = proportionOfCounts(part, whole);
  return { value, error: Math.max(high - value, value - low) };
}
