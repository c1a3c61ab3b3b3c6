import { colours, type Drawings, drawPlot, type Markup, type Point, type Series } from "../../toolkit.ts";
import { decisionFigures } from "../calorimeter/figures.ts";
import { Roc } from "../calorimeter/roc.ts";
import type { NetworkName } from "./formats.ts";
import type { Findings, NetworkFigures } from "./study.ts";

const looks: Readonly<Record<NetworkName, Readonly<{ title: string; colour: string }>>> = {
  "cnn-large": { title: "Large", colour: colours.ink },
  "cnn-small": { title: "Small", colour: colours.blue },
  "bi-real": { title: "Bi-Real", colour: colours.red },
  binary: { title: "Binary", colour: colours.orange },
  "learned-width": { title: "Learned", colour: colours.purple },
  "all-layers": { title: "All", colour: colours.grey },
};
const etBins = 6;

function costPlot(
  findings: Findings,
  title: string,
  axis: string,
  costOf: (firmware: NonNullable<NetworkFigures["firmware"]>) => number,
): Markup {
  const { contenders, metrics } = findings;
  const series = contenders.flatMap(({ name, source }): Series[] => {
    const { auc, firmware } = metrics.networks[name];
    if (!firmware) return [];
    const point = {
      x: costOf(firmware),
      y: auc.value,
      low: auc.value - auc.error,
      high: auc.value + auc.error,
    };
    return [{ ...looks[source], style: "points", points: [point] }];
  });
  const costliest = Math.max(...series.map(({ points }) => points[0].x));
  const caption = "Integer designs from raw pixels; CNNs at 8 bits. Held-out regions, reweighted jets";
  return drawPlot({
    title,
    caption,
    x: { title: axis, domain: [0, 1.1 * costliest] },
    y: { title: "AUC" },
    series,
  });
}

function rocPlot({ contenders, sample }: Findings): Markup {
  return drawPlot({
    title: "Jets kept against taus kept",
    caption: "CNNs in float, the others as firmware. Held-out regions, reweighted jets",
    x: { title: "Tau efficiency", domain: [0, 1] },
    y: { title: "False alarm", isLog: true, domain: [0.01, 1] },
    series: contenders
      .filter(({ calibration }) => !calibration)
      .map(({ source, score }) => ({
        ...looks[source],
        style: "line",
        points: new Roc({ ...sample, score }).points().filter(({ y }) => y >= 0.01),
      })),
  });
}

function etPlot({ sample, accept, config }: Findings): Markup {
  const { etGeV } = sample.regions;
  const byEt = [...etGeV.keys()].sort((one, other) => etGeV[one] - etGeV[other]);
  const groups = Array.from({ length: etBins }, (_, bin) =>
    byEt.slice((bin * byEt.length) / etBins, ((bin + 1) * byEt.length) / etBins),
  );
  const pointsOf = (figure: "efficiency" | "falseAlarm"): Point[] =>
    groups.map((rows) => {
      const [from, to] = [etGeV[rows[0]], etGeV[rows[rows.length - 1]]];
      const { value, low, high } = decisionFigures(sample, accept, rows)[figure];
      return { x: (from + to) / 2, y: value, low, high, from, to };
    });
  return drawPlot({
    title: "Bi-Real decisions against ET",
    caption: "Regions that neither the network nor the thresholds have seen",
    x: { title: `${config.columns.et} (GeV)` },
    y: { title: "Share accepted", domain: [0, 1] },
    level: config.thresholds.efficiency,
    series: [
      { title: "Taus", colour: colours.red, style: "points", points: pointsOf("efficiency") },
      { title: "Jets", colour: colours.blue, style: "points", points: pointsOf("falseAlarm") },
    ],
  });
}

export function costPlots(findings: Findings): Drawings {
  return new Map([
    [
      "auc-luts",
      costPlot(
        findings,
        "AUC against area",
        "Thousands of LUT sites (estimated)",
        ({ estimate }) => estimate.lut / 1000,
      ),
    ],
    [
      "auc-latency",
      costPlot(findings, "AUC against latency", "Latency (ns, estimated)", ({ latencyNs }) => latencyNs),
    ],
  ]);
}

export function decisionPlots(findings: Findings): Drawings {
  return new Map([
    ["roc", rocPlot(findings)],
    ["efficiency-et", etPlot(findings)],
  ]);
}
