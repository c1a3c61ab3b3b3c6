import {
  type Card,
  cards,
  hardwareCards,
  paragraphs,
  percent,
  plots,
  type Rows,
  section,
  significant,
  table,
  whole,
  withError,
  withInterval,
} from "../../toolkit.ts";
import { binRanges } from "../calorimeter/bins.ts";
import { percentWithError } from "../calorimeter/figures.ts";
import type { StudyResult } from "../types.ts";
import { drawGallery } from "./gallery.ts";
import { costPlots, decisionPlots } from "./plots.ts";
import type { Findings } from "./study.ts";

const published =
  "Published, on a private ATLAS simulation: an AUC of about 0.84 for a CNN of 90,000 parameters, and 0.807 for one of 6,000. " +
  "That is context, and no test of this sample.";

function physicsRows({ contenders, metrics }: Findings): Rows {
  const rows = contenders.map(({ name, title }) => {
    const { auc, aucAboveSmallCnn, falseAlarm } = metrics.networks[name];
    return [
      title,
      withError(auc),
      aucAboveSmallCnn ? withError(aucAboveSmallCnn) : "-",
      percentWithError(falseAlarm),
    ];
  });
  return [
    ["Network", "AUC", "Above the small CNN", `False alarm at ${percent(metrics.efficiency)} (%)`],
    ...rows,
  ];
}

function costRows({ contenders, metrics }: Findings): Rows {
  const rows = contenders.map(({ name, title }) => {
    const { parameters, weightBits, firmware } = metrics.networks[name];
    const hardware =
      firmware && [firmware.estimate.lut, firmware.estimate.ff, firmware.latencyNs, firmware.ii].map(whole);
    return [
      title,
      whole(parameters),
      whole(Math.ceil(weightBits / 8)),
      ...(hardware ?? ["-", "-", "-", "-"]),
    ];
  });
  return [
    ["Network", "Parameters", "Weight bytes", "LUT sites", "Registers", "Latency (ns)", "Interval"],
    ...rows,
  ];
}

function thresholdRows({ config, metrics }: Findings): Rows {
  const rows = binRanges(config.thresholds).map((ranges, bin) => [
    ...ranges,
    significant(metrics.stored.thresholds[bin]),
  ]);
  return [["ET (GeV)", "|η|", "Lowest score that passes"], ...rows];
}

export function printStudy(findings: Findings): Pick<StudyResult, "summary" | "page" | "drawings"> {
  const { metrics, report } = findings;
  const [costs, decisions, gallery] = [costPlots(findings), decisionPlots(findings), drawGallery(findings)];
  const [physics, hardware] = [physicsRows(findings), costRows(findings)];
  const { efficiency, falseAlarm } = metrics.decisions;
  const headline: Card = ["AUC", withError(metrics.networks["bi-real"].auc), "integer Bi-Real network"];
  const method = `Jets are reweighted to the taus' ET. Each figure is a mean over ${metrics.folds} folds, each scored by networks trained on the others, with its standard error. The stored Bi-Real network is the first fold's, and has an AUC of ${withError(metrics.stored.auc)} there.`;
  const firmware = `Estimates for the first fold's networks at ${significant(report.clockMHz)} MHz, from 16-bit pixels to the decision, the division included. The interval is in cycles. Weight bytes leave out biases and batch norms.`;
  const kept = `With thresholds fitted on other regions, the Bi-Real firmware keeps ${withInterval(efficiency, 100)}% of taus and ${withInterval(falseAlarm, 100)}% of jets (68% intervals). The stored network has these thresholds:`;
  const page = [
    cards([headline, ...hardwareCards(report)]),
    section("Networks", paragraphs([method], "note"), table(physics), paragraphs([published], "note")),
    section("Firmware", paragraphs([firmware], "note"), table(hardware), plots([...costs.values()])),
    section("Decisions", paragraphs([kept]), table(thresholdRows(findings)), plots([...decisions.values()])),
    section("Images", plots([gallery])),
  ];
  return {
    summary: hardware.map(([title, , bytes, luts, , latency, interval], row) => [
      title,
      physics[row][1],
      bytes,
      luts,
      latency,
      interval,
    ]),
    page,
    drawings: new Map([...costs, ...decisions, ["images", gallery]]),
  };
}
