/** Chooses the thresholds at which a score is counted, in memory that does not grow with the sample. */

import { concatenated } from "../tensor/lists.ts";

/** A column that can be read several times, a chunk at a time. */
export type Chunks = () => Iterable<Float64Array>;

/** `exact` means that every distinct value is an edge. The least and greatest always are. */
export type Edges = Readonly<{ values: Float64Array; exact: boolean }>;

/** `extraEdge` is a threshold to count exactly, even if there are too many distinct scores to count each. */
export type EdgeOptions = Readonly<{ edgeLimit?: number; extraEdge?: number }>;

const mostEdges = 2 ** 17;
const goldenRatio = (1 + Math.sqrt(5)) / 2;

/** A trigger works in the highest scores, so that share of them is sampled this much more finely. */
const tail = { share: 1 / 256, fineness: 256 };

/** The index of the last edge at or below a value, or -1. The answer must lie from `low - 1` to `high - 1`. */
export function binOf(edges: ArrayLike<number>, value: number, low = 0, high = edges.length): number {
  let [from, to] = [low, high];
  while (from < to) {
    const middle = (from + to) >> 1;
    if (edges[middle] <= value) from = middle + 1;
    else to = middle;
  }
  return from - 1;
}

/** As `binOf`, but an even grid first leaves only a few edges to search. */
export function binFinder(edges: Float64Array): (value: number) => number {
  const cells = edges.length;
  const [first, last] = [edges[cells >> 8], edges[cells - 1 - (cells >> 8)]];
  const cellsPerUnit = Math.min(cells / (last - first), Number.MAX_VALUE);
  const cellOf = (value: number): number => Math.max(0, Math.min(cells, (value - first) * cellsPerUnit)) | 0;
  const starts = new Int32Array(cells + 2);
  for (const edge of edges) starts[cellOf(edge) + 1]++;
  for (let cell = 1; cell < starts.length; cell++) starts[cell] += starts[cell - 1];
  return (value) => {
    const cell = cellOf(value);
    return binOf(edges, value, starts[cell], starts[cell + 1]);
  };
}

function distinct(ascending: Float64Array): Float64Array {
  let count = 0;
  const kept = new Float64Array(ascending.length);
  for (let at = 0; at < ascending.length; at++)
    if (at === 0 || ascending[at] !== ascending[at - 1]) kept[count++] = ascending[at];
  return kept.subarray(0, count);
}

/** Gaps follow the golden ratio, which keeps in step with no pattern that rows may repeat in. */
function sortedSample(chunks: Chunks, meanGap: number): Float64Array {
  const sample: number[] = [];
  let row = 0;
  for (const chunk of chunks()) {
    while (row < chunk.length) {
      const count = sample.push(chunk[row]);
      row += 1 + Math.floor(((count * goldenRatio) % 1) * (2 * meanGap - 1));
    }
    row -= chunk.length;
  }
  return new Float64Array(sample).sort();
}

/** What a sample left out: every value if there are few enough, and otherwise the extremes and more of the tail. */
function leftOut(
  chunks: Chunks,
  sample: Float64Array,
  meanGap: number,
  limit: number,
): Readonly<{ values: number[]; exact: boolean }> {
  const known = distinct(sample);
  const find = binFinder(known);
  const [tailStart, tailGap] = [
    sample[Math.floor(sample.length * (1 - tail.share))],
    Math.ceil(meanGap / tail.fineness),
  ];
  const [missed, highest]: number[][] = [[], []];
  let [least, greatest, inTail] = [sample[0], sample[0], 0];
  for (const chunk of chunks()) {
    for (let row = 0; row < chunk.length; row++) {
      const value = chunk[row];
      if (missed.length <= limit && known[find(value)] !== value) missed.push(value);
      if (value > tailStart && inTail++ % tailGap === 0) highest.push(value);
      if (value < least) least = value;
      if (value > greatest) greatest = value;
    }
  }
  const exact = missed.length <= limit;
  return { values: exact ? missed : highest.concat(least, greatest), exact };
}

/** Every distinct value where there are few enough, and otherwise quantiles. */
export function chooseEdges(
  chunks: Chunks,
  rows: number,
  { edgeLimit = mostEdges, extraEdge }: EdgeOptions = {},
): Edges {
  const meanGap = Math.ceil(rows / edgeLimit);
  const sample = sortedSample(chunks, meanGap);
  const { values, exact } =
    meanGap > 1 ? leftOut(chunks, sample, meanGap, edgeLimit) : { values: [], exact: true };
  const known = distinct(sample);
  const added = values.concat(extraEdge ?? []);
  if (added.length === 0) return { values: known, exact };
  return { values: distinct(concatenated(Float64Array, [known, added]).sort()), exact };
}
