/** The plots of a study. */

import {
  colours,
  drawPlot,
  type Estimate,
  type Markup,
  type Point,
  quantileOfSorted,
  type Series,
} from "../../toolkit.ts";
import type { Epoch } from "../../train.ts";
import type { JetFigures, Measured } from "./measure.ts";

export type Drawn = Measured & Readonly<{ title: string; colour: string }>;

/** Fewer give no quartiles worth drawing. */
const leastJets = 10;

function withBar(x: number, { value, error }: Estimate): Point {
  return { x, y: value, low: value - error, high: value + error };
}

/** A range about `centre` that holds most of every sample. */
function rangeAbout(
  centre: number,
  samples: readonly (readonly number[])[],
  least: number,
): [number, number] {
  const reaches = samples.map((values) =>
    quantileOfSorted(Float64Array.from(values, (value) => Math.abs(value - centre)).sort(), 0.9),
  );
  const reach = Number((1.5 * Math.max(least, ...reaches.filter(Number.isFinite))).toPrecision(1));
  return [centre - reach, centre + reach];
}

function histogram(values: readonly number[], [from, to]: readonly [number, number], bins: number): Point[] {
  const counts = new Array<number>(bins).fill(0);
  for (const value of values)
    if (value >= from && value < to) counts[Math.floor(((value - from) / (to - from)) * bins)]++;
  return [counts[0], ...counts].map((count, edge) => ({ x: from + ((to - from) * edge) / bins, y: count }));
}

function distributions(
  all: readonly Drawn[],
  valuesOf: (drawn: Drawn) => readonly number[],
  centre: number,
): Readonly<{ domain: [number, number]; series: Series[] }> {
  const domain = rangeAbout(centre, all.map(valuesOf), 0.002);
  const bins = valuesOf(all[0]).length < 1000 ? 20 : 40;
  const series = all.map((drawn): Series => {
    const { title, colour } = drawn;
    return { title, colour, style: "steps", points: histogram(valuesOf(drawn), domain, bins) };
  });
  return { domain, series };
}

function againstPt(all: readonly Drawn[], figure: (jets: JetFigures) => Estimate): Series[] {
  return all.map(({ title, colour, metrics }, at) => ({
    title,
    colour,
    style: "points",
    points: metrics.jets.bins
      .filter(({ entries }) => entries >= leastJets)
      .map((bin) => {
        const [from, to] = [Math.max(bin.fromGeV, bin.toGeV / 2), bin.toGeV];
        // Side by side, so that the error bars do not hide each other.
        return { ...withBar(from * (to / from) ** ((at + 1) / (all.length + 1)), figure(bin)), from, to };
      }),
  }));
}

function ptAxis(series: readonly Series[]): Readonly<{ title: string; domain: [number, number] }> {
  const ends = series.flatMap(({ points }) => points.map(({ to = 0 }) => to));
  return { title: "Reference jet pT (GeV)", domain: [0, Math.max(10, ...ends)] };
}

export function jetPlots(all: readonly Drawn[], caption: string): Map<string, Markup> {
  const { domain, series } = distributions(all, ({ jetResponses }) => jetResponses.flat(), 1);
  const x = { title: "Jet pT over that of the reference jet", domain };
  const trends = [
    ["jet-median", "Median jet response", "Median", againstPt(all, ({ median }) => median)],
    [
      "jet-iqr",
      "Width of the jet response",
      "IQR / median",
      againstPt(all, ({ iqrOverMedian }) => iqrOverMedian),
    ],
    [
      "jet-matched",
      "Jets that are matched",
      "Share of reference jets",
      againstPt(all, ({ matched }) => matched),
    ],
  ] as const;
  return new Map([
    ["jet-response", drawPlot({ title: "Jet response", caption, x, y: { title: "Jets" }, series })],
    ...trends.map(([name, title, quantity, trend]): [string, Markup] => [
      name,
      drawPlot({ title, caption, x: ptAxis(trend), y: { title: quantity }, series: trend }),
    ]),
  ]);
}

export function missingPtPlot(all: readonly Drawn[], caption: string): Markup {
  const { domain, series } = distributions(all, ({ missingPtErrorsGeV }) => missingPtErrorsGeV.flat(), 0);
  const x = { title: "Found minus true missing pT (GeV)", domain };
  return drawPlot({ title: "Missing momentum", caption, x, y: { title: "Events" }, series });
}

export function lossPlot(history: readonly Epoch[]): Markup {
  const curve = (part: "training" | "validation"): Point[] =>
    history.flatMap((epoch) => (epoch[part] ? { x: epoch.step, y: epoch[part].loss } : []));
  return drawPlot({
    title: "Training",
    caption: "The training loss is the mean since the point before",
    x: { title: "Step" },
    y: { title: "Loss" },
    series: [
      { title: "Training", colour: colours.blue, style: "line", points: curve("training") },
      { title: "Validation", colour: colours.orange, style: "points", points: curve("validation") },
    ],
  });
}
