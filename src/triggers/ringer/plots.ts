import {
  colours,
  type Drawings,
  drawBars,
  drawPlot,
  type Markup,
  Moments,
  type Point,
  type Series,
  shareOf,
  significant,
} from "../../toolkit.ts";
import { decisionFigures } from "../calorimeter/figures.ts";
import { Roc } from "../calorimeter/roc.ts";
import { ringsOf } from "./layout.ts";
import type { Findings } from "./study.ts";

type Named = [name: string, drawing: Markup];

const captionOf = ({ metrics }: Findings): string =>
  `Held-out rows of ${metrics.folds} folds; jets reweighted to the electrons' ET`;
const palette = [colours.blue, colours.orange, colours.purple];
const binsAlongAxis = 8;

function rocPlot(findings: Findings, title: string, names: readonly string[]): Markup {
  const { sample, methods, firmware, cuts } = findings;
  const curve = (title: string, colour: string, score: Float64Array): Series => {
    const points = new Roc({ ...sample, score }).points().filter(({ x, y }) => x >= 0.8 && y >= 1e-3);
    return { title, colour, style: "line", points };
  };
  const cutPoints = cuts.map(({ accept }) => {
    const { efficiency, falseAlarm } = decisionFigures(sample, accept);
    return { x: efficiency.value, y: falseAlarm.value, low: falseAlarm.low, high: falseAlarm.high };
  });
  const series: Series[] = [
    ...methods
      .filter(({ name }) => names.includes(name))
      .map(({ title, score }, at) => curve(title.replace(", 4 units", ""), palette[at], score)),
    curve("Firmware", colours.red, firmware.score),
    { title: "Cuts", colour: colours.ink, style: "points", points: cutPoints },
  ];
  return drawPlot({
    title,
    caption: captionOf(findings),
    x: { title: "Electron efficiency", domain: [0.8, 1] },
    y: { title: "Jet false alarm", isLog: true, domain: [1e-3, 1] },
    series: series.filter(({ points }) => points.length > 0),
  });
}

export function rocPlots(findings: Findings): Drawings {
  const plots: Named[] = [["roc", rocPlot(findings, "ROC", ["rings", "icaLinear", "ica"])]];
  if (findings.config.compare)
    plots.push([
      "roc-projections",
      rocPlot(findings, "ROC of other projections, with 4 units", ["pca", "segmentedIca", "pruned"]),
    ]);
  return new Map(plots);
}

/** An x, its bin if it has one, and the weight of each row there. */
type Slice = Pick<Point, "x" | "from" | "to"> & Readonly<{ weightOf(row: number): number }>;

function sharePlot(findings: Findings, isSignal: number, axis: string, slices: readonly Slice[]): Markup {
  const { sample, firmware, cuts } = findings;
  const series = (title: string, colour: string, accept: Float64Array): Series => {
    const points = slices.flatMap(({ weightOf, ...place }) => {
      const { value, low, high, total } = shareOf(
        accept.length,
        (row) => accept[row] > 0,
        (row) => (sample.isSignal[row] === isSignal ? sample.weight[row] * weightOf(row) : 0),
      );
      return total > 0 ? [{ ...place, y: value, low, high }] : [];
    });
    return { title, colour, style: "points", points };
  };
  const quantity = isSignal ? "Electron efficiency" : "Jet false alarm";
  return drawPlot({
    title: `${quantity} against ${axis.replace(/ \(.*/, "")}`,
    caption: captionOf(findings),
    x: { title: axis },
    y: { title: quantity },
    series: [
      ...cuts.slice(0, 1).map(({ accept }) => series("Tuned cuts", colours.grey, accept)),
      series("Firmware", colours.red, firmware.accept),
    ],
    level: isSignal ? findings.metrics.efficiency : undefined,
  });
}

/** Bins of equal content, so that none is left with a handful of regions. */
function binsOf(values: Float64Array): Slice[] {
  const sorted = values.toSorted();
  const edges = [
    ...new Set(
      Array.from(
        { length: binsAlongAxis + 1 },
        (_, at) => sorted[Math.round((at * (sorted.length - 1)) / binsAlongAxis)],
      ),
    ),
  ];
  return edges.slice(1).map((to, at) => {
    const from = edges[at];
    return {
      x: (from + to) / 2,
      from,
      to,
      weightOf: (row) => Number((at === 0 || values[row] > from) && values[row] <= to),
    };
  });
}

/** Moving a Gaussian beam spot only changes how likely each vertex is, so reweighting gives the full simulation's answer. */
function beamShifts(vertexZ: Float64Array): Slice[] {
  const spot = new Moments();
  for (const z of vertexZ) spot.add(z);
  const [centre, width] = [spot.mean.value, spot.deviation.value];
  const shifts = width > 0 ? [-1.5, -1, -0.5, 0, 0.5, 1, 1.5] : [];
  return shifts.map((shift) => ({
    x: shift * width,
    weightOf: (row) => Math.exp((shift * (vertexZ[row] - centre)) / width),
  }));
}

export function efficiencyPlots(findings: Findings): Drawings {
  const { etGeV, eta, regions, pileup, vertexZ } = findings.sample;
  const axes: [name: string, title: string, slices: Slice[]][] = [
    ["et", "ET (GeV)", binsOf(etGeV)],
    ["eta", "η", binsOf(eta)],
    ["phi", "φ (radians)", binsOf(regions.phi)],
    ["pileup", "pile-up", binsOf(pileup)],
    ["beam-shift", "beam shift (mm along z)", vertexZ ? beamShifts(vertexZ) : []],
  ];
  return new Map(
    axes
      .filter(([, , slices]) => slices.length > 0)
      .flatMap(([name, title, slices]): Named[] => [
        [`efficiency-${name}`, sharePlot(findings, 1, title, slices)],
        [`false-alarm-${name}`, sharePlot(findings, 0, title, slices)],
      ]),
  );
}

function profilePlot({ sample }: Findings): Markup {
  const { rings, layout, isSignal, weight } = sample;
  const seriesOf = (wanted: number, title: string, colour: string): Series[] =>
    layout.layers.map((layer, at) => {
      const points = ringsOf(layer).flatMap((ring) => {
        const moments = new Moments();
        for (const [row, kind] of isSignal.entries())
          if (kind === wanted) moments.add(rings[row * layout.count + ring], weight[row]);
        const { value, error } = moments.mean;
        return value > 1e-3 ? [{ x: ring, y: value, low: value - error, high: value + error }] : [];
      });
      return { title: at === 0 ? title : undefined, colour, style: "points", points };
    });
  return drawPlot({
    title: "Mean ring profiles, where above 1 MeV",
    caption: `First rings: ${layout.layers.map(({ name, first }) => `${name} ${first}`).join(", ")}`,
    x: { title: "Ring", domain: [-2, layout.count] },
    y: { title: "ET (GeV)", isLog: true, domain: [1e-3, 100] },
    series: [...seriesOf(0, "Jets", colours.blue), ...seriesOf(1, "Electrons", colours.red)],
  });
}

export function inputPlots(findings: Findings): Drawings {
  const plots: Named[] = [["ring-profiles", profilePlot(findings)]];
  const relevance = findings.methods.findLast(({ fits }) => fits[0].relevance)?.fits[0].relevance;
  const bars = relevance?.map(({ change, spDrop }, source) => ({
    label: `source ${source}`,
    value: change,
    text: `${significant(change, 2)} (${spDrop.toFixed(3)})`,
  }));
  if (bars) plots.push(["relevance", drawBars("Relevance (and SP lost), first fold", colours.blue, bars)]);
  return new Map(plots);
}
