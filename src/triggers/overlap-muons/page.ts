/** A study's metrics, summary and page. */

import type { BuildReport } from "../../index.ts";
import {
  cards,
  colours,
  drawPlot,
  type Estimate,
  hardwareCards,
  type Markup,
  type Plot,
  type Point,
  type Proportion,
  paragraphs,
  plots,
  type Rows,
  type Series,
  section,
  significant,
  table,
  whole,
  withError,
  withInterval,
} from "../../toolkit.ts";
import type { StudyResult } from "../types.ts";
import type { Config } from "./config.ts";
import type { Accuracy, DisplacedFigures, PromptFigures } from "./measure.ts";
import { displacedSignal } from "./objective.ts";
import type { Comparison } from "./official.ts";

type Both<Figures> = Readonly<Record<"network" | "golden", Figures>>;

export type NetworkFigures = Accuracy &
  Readonly<{ promptEdgeAuc: Estimate; displacedEdgeAuc: Estimate; d0Resolution: Point[] }>;

export type Findings = Readonly<{
  prompt: Both<PromptFigures>;
  displaced: Readonly<Record<"alone" | "withPrompt", DisplacedFigures>>;
  networks: Readonly<Record<string, NetworkFigures>>;
  stubs: Readonly<{ all: number; cut: number }>;
  given?: Readonly<{
    validation: Both<Accuracy>;
    test?: Both<Comparison> & Readonly<{ official: Comparison }>;
  }>;
}>;

const palette = [colours.blue, colours.orange, colours.purple, colours.red];
const titles: Readonly<Record<string, string>> = {
  network: "network",
  golden: "golden patterns",
  official: "official",
};
const efficiencyAxis = { title: "Efficiency", domain: [0, 1] } as const;
const ptAxis = { title: "True pT (GeV)" };
const d0Axis = { title: "True |d0| (cm)" };

const asPercentage = (share: Proportion): string => withInterval(share, 100);

function seriesOf<Figures>(
  named: Readonly<Record<string, Figures>>,
  pointsOf: (figures: Figures) => readonly Point[],
): Series[] {
  return Object.entries(named).map(([name, figures], at) => ({
    title: titles[name] ?? name,
    colour: palette[at],
    style: "points",
    isDashed: at === 1,
    points: pointsOf(figures),
  }));
}

function fromZero(title: string, series: readonly Series[]): Pick<Plot, "y" | "series"> {
  const highest = Math.max(1e-3, ...series.flatMap(({ points }) => points.map(({ y, high = y }) => high)));
  return { y: { title, domain: [0, 1.1 * highest] }, series };
}

function simulationPlots(
  { prompt, displaced, networks }: Findings,
  { thresholdGeV, leastLayers, simulation }: Config,
): Record<string, Plot> {
  const sample = `Our simulation, pile-up ${simulation.pileup}`;
  const caption = `${sample}, ${leastLayers} layers or more, threshold ${thresholdGeV} GeV`;
  const triggers = {
    prompt: prompt.network,
    golden: prompt.golden,
    both: displaced.withPrompt,
    displaced: displaced.alone,
  };
  return {
    "turn-on": {
      title: "Turn-on for prompt muons",
      caption,
      x: ptAxis,
      y: efficiencyAxis,
      series: seriesOf(prompt, ({ turnOn }) => turnOn),
    },
    "efficiency-eta": {
      title: "Efficiency on the plateau",
      caption,
      x: { title: "True |eta|" },
      y: efficiencyAxis,
      series: seriesOf(prompt, ({ againstEta }) => againstEta),
    },
    "rate-threshold": {
      title: "Rate against threshold",
      caption: `${sample}, ${leastLayers} layers or more`,
      x: { title: "Threshold (GeV)" },
      y: { title: "Rate (kHz)", isLog: true },
      series: seriesOf(prompt, ({ rateAgainstThreshold }) => rateAgainstThreshold),
    },
    "rate-pileup": {
      title: "Rate against pile-up",
      caption: `Our simulation, ${leastLayers} layers or more, threshold ${thresholdGeV} GeV`,
      x: { title: "Collisions in a crossing", domain: [120, 320] },
      ...fromZero(
        "Rate (kHz)",
        seriesOf(prompt, ({ rateAgainstPileup }) => rateAgainstPileup),
      ),
    },
    "efficiency-d0": {
      title: `Efficiency for muons above ${displacedSignal.leastPtGeV} GeV`,
      caption,
      x: d0Axis,
      y: efficiencyAxis,
      series: seriesOf(triggers, ({ againstD0 }) => againstD0),
    },
    "pt-resolution": {
      title: "pT resolution against the baseline",
      caption: `${sample}, ${leastLayers} layers or more`,
      x: ptAxis,
      ...fromZero(
        "Half the central 68% of ln pT",
        seriesOf(prompt, ({ ptResolution }) => ptResolution),
      ),
    },
    "networks-pt": {
      title: "pT resolution of the networks",
      caption: `${sample}, all tracks. Only the firmware's pT is scaled`,
      x: ptAxis,
      ...fromZero(
        "Half the central 68% of ln pT",
        seriesOf(networks, ({ ptResolution }) => ptResolution),
      ),
    },
    "networks-d0": {
      title: "d0 resolution of the networks",
      caption: `${sample}, muons above ${displacedSignal.leastPtGeV} GeV`,
      x: d0Axis,
      ...fromZero(
        "Half the central 68% (cm)",
        seriesOf(networks, ({ d0Resolution }) => d0Resolution),
      ),
    },
  };
}

function givenPlots({ given }: Findings): Record<string, Plot> {
  if (!given) return {};
  const { validation, test } = given;
  const resolution = fromZero(
    "Half the central 68% of ln pT",
    seriesOf(validation, ({ ptResolution }) => ptResolution),
  );
  return {
    "given-resolution": {
      title: "pT resolution",
      caption: "The given muons that were held out for validation",
      x: ptAxis,
      ...resolution,
    },
    ...(test && {
      "given-turn-on": {
        title: "Turn-on at the official efficiency",
        caption: "The test muons that have an official answer",
        x: ptAxis,
        y: efficiencyAxis,
        series: seriesOf(test, ({ turnOn }) => turnOn),
      },
    }),
  };
}

function triggerRows({ prompt, displaced }: Findings): Rows {
  const row = (name: string, rate: Proportion, efficiency: Proportion, plateau: Proportion): string[] => [
    name,
    withInterval(rate),
    asPercentage(plateau),
    asPercentage(efficiency),
  ];
  return [
    [
      "Trigger, on our simulation",
      "Rate (kHz)",
      "Prompt plateau (%)",
      `d0 above ${displacedSignal.leastD0Cm} cm (%)`,
    ],
    row("golden patterns", prompt.golden.rateKhz, prompt.golden.displacedEfficiency, prompt.golden.plateau),
    row(
      "network, prompt",
      prompt.network.rateKhz,
      prompt.network.displacedEfficiency,
      prompt.network.plateau,
    ),
    row(
      "network, both",
      displaced.withPrompt.rateKhz,
      displaced.withPrompt.efficiency,
      displaced.withPrompt.plateau,
    ),
    row("network, displaced", displaced.alone.rateKhz, displaced.alone.efficiency, displaced.alone.plateau),
  ];
}

function networkRows({ networks }: Findings): Rows {
  return [
    ["Network, on our simulation", "Edge AUC, prompt", "Edge AUC, displaced", "Charge right (%)"],
    ...Object.entries(networks).map(([name, each]) => [
      name,
      withError(each.promptEdgeAuc),
      withError(each.displacedEdgeAuc),
      asPercentage(each.chargeRight),
    ]),
  ];
}

function officialRows({ given }: Findings): Rows {
  if (!given?.test) return [];
  const outOf = ({ passed, total }: Proportion): string => `${whole(passed)} of ${whole(total)}`;
  return [
    ["Finder, on the test muons", "Above 25 GeV", "5 to 15 GeV", "Over official", "Charge right (%)"],
    ...Object.entries(given.test).map(
      ([name, { thresholdGeV, hardKept, softPassed, softRatio, chargeRight }]) => [
        `${titles[name]}, at ${significant(thresholdGeV)} GeV`,
        outOf(hardKept),
        outOf(softPassed),
        `${significant(softRatio.value, 2)} (${significant(softRatio.low, 2)} to ${significant(softRatio.high, 2)})`,
        asPercentage(chargeRight),
      ],
    ),
  ];
}

/** Several tables as one, with an empty row between them. */
function stacked(tables: readonly Rows[]): Rows {
  const rows = tables
    .filter(({ length }) => length > 0)
    .flatMap((each, at) => (at > 0 ? [[], ...each] : each));
  const width = Math.max(...rows.map(({ length }) => length));
  return rows.map((row) => Array.from({ length: width }, (_, column) => row[column] ?? ""));
}

const notes = {
  triggers:
    'The displaced score has the threshold that gives the golden patterns\' rate on a validation sample: on its own for "displaced", and beside a prompt trigger raised until it takes half of that rate for "both". ' +
    "Rates follow an assumed spectrum, so only their ratios mean much. Intervals are 68%.",
  networks:
    "An edge is true if one muon made both of its stubs. The firmware is in integers, and the others in floating point.",
  official:
    "Each threshold keeps as many muons above 25 GeV as the official finder does at 20 GeV. The golden patterns here are learned from the given training muons.",
};

export function describeStudy(
  findings: Findings,
  config: Config,
  report: BuildReport | undefined,
  pictures: Readonly<Record<"event" | "patterns", Markup>>,
): Omit<StudyResult, "sample"> {
  const drawn = (named: Readonly<Record<string, Plot>>): [string, Markup][] =>
    Object.entries(named).map(([name, plot]) => [name, drawPlot(plot)]);
  const [simulated, given] = [drawn(simulationPlots(findings, config)), drawn(givenPlots(findings))];
  const [triggers, networks, official] = [
    triggerRows(findings),
    networkRows(findings),
    officialRows(findings),
  ];
  const only = (list: readonly [string, Markup][]): Markup => plots(list.map(([, drawing]) => drawing));
  const isOfNetworks = ([name]: [string, Markup]): boolean => name.startsWith("networks");
  const hardware = report && {
    latencyNs: report.latencyNs,
    latencyCycles: report.latencyCycles,
    clockMHz: report.clockMHz,
    estimate: report.estimate,
  };
  const size = report
    ? [["Firmware, estimated", `${whole(report.estimate.lut)} LUTs`, `${significant(report.latencyNs)} ns`]]
    : [];
  return {
    metrics: { ...findings, hardware },
    summary: stacked([triggers, networks, official, size]),
    drawings: new Map([...simulated, ...given, ...Object.entries(pictures)]),
    page: [
      report && cards(hardwareCards(report)),
      section(
        "Efficiency and rate",
        table(triggers),
        paragraphs([notes.triggers], "note"),
        only(simulated.filter((each) => !isOfNetworks(each))),
      ),
      section(
        "The networks",
        table(networks),
        paragraphs([notes.networks], "note"),
        only(simulated.filter(isOfNetworks)),
      ),
      given.length > 0 &&
        section(
          "The given muons",
          official.length > 0 && [table(official), paragraphs([notes.official], "note")],
          only(given),
        ),
      section("An event, and the baseline's tables", plots(Object.values(pictures))),
    ],
  };
}
