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
import type { CutFigures, ScoreFigures } from "./figures.ts";
import { efficiencyPlots, inputPlots, rocPlots } from "./plots.ts";
import type { Findings, Metrics } from "./study.ts";
import type { Timing } from "./timing.ts";

const published =
  "Published in 2007, on a private ATLAS simulation: 96.4% detection at 3.9% false alarm for ICA with 4 hidden units, " +
  "and almost 7 times fewer jets than the cuts of that time. That is context, and no test of this sample.";

/** With the microseconds published for a 2.33 GHz Core 2 Duo, and about 1,000 cells in a region. */
const steps: Record<keyof Timing, readonly [title: string, published: string]> = {
  peaks: ["Peak finding", "8.32"],
  rings: ["Ring sums", "188.40"],
  integerDesign: ["Integer design, from ring sums to decision", "-"],
  total: ["All of the above, as run does it", "329.93"],
  normalization: ["Float normalisation", "12.95"],
  ica: ["Float ICA, if it were not folded", "24.93"],
  network: ["Float network", "95.33"],
};

function methodRows({ methods, metrics }: Findings): Rows {
  const row = (title: string, inputs: number, { auc, falseAlarm, sp }: ScoreFigures): string[] => [
    title,
    whole(inputs),
    withError(auc),
    percentWithError(falseAlarm),
    withError(sp),
  ];
  const tuned = metrics.cuts?.tuned;
  return [
    ["Method", "Inputs", "AUC", `False alarm at ${percent(metrics.efficiency)} (%)`, "Best SP"],
    ...(tuned ? [["Tuned T2Calo cuts", "3", "-", withInterval(tuned.falseAlarm, 100), "-"]] : []),
    ...methods.map(({ name, title }) => row(title, metrics.methods[name].inputs, metrics.methods[name])),
    row("Chosen, firmware", metrics.methods.chosen.inputs, metrics.integer),
  ];
}

function cutRows({ tuned, atlasTight }: NonNullable<Metrics["cuts"]>): Rows {
  const row = (
    title: string,
    { efficiency, falseAlarm, ringerFalseAlarm, timesFewerJets }: CutFigures,
  ): string[] => [
    title,
    ...[efficiency, falseAlarm, ringerFalseAlarm].map((share) => withInterval(share, 100)),
    timesFewerJets ? withError(timesFewerJets) : "-",
  ];
  return [
    ["Cuts", "Efficiency (%)", "False alarm (%)", "Firmware at that efficiency (%)", "Times fewer jets"],
    row("Tuned on the same training rows", tuned),
    row("ATLAS tight, not tuned", atlasTight),
  ];
}

function thresholdRows({ config, metrics }: Findings): Rows {
  const [{ leastElectrons }, ranges] = [config.thresholds, binRanges(config.thresholds)];
  const rows = metrics.thresholds.flatMap(({ offset, slope, electrons }, bin) =>
    electrons < leastElectrons
      ? []
      : [[...ranges[bin], whole(electrons), significant(offset), significant(slope)]],
  );
  const other = metrics.thresholds.filter(({ electrons }) => electrons < leastElectrons);
  const electrons = other.reduce((sum, threshold) => sum + threshold.electrons, 0);
  return [
    ["ET (GeV)", "|η|", "Electrons", "Offset", "Pile-up slope"],
    ...rows,
    ...other
      .slice(0, 1)
      .map(({ offset, slope }) => [
        `${other.length} other bins`,
        "",
        whole(electrons),
        significant(offset),
        significant(slope),
      ]),
  ];
}

function timingRows(timing: Timing): Rows {
  const rows = Object.entries(steps).flatMap(([step, [title, before]]) => {
    const time = timing[step as keyof Timing];
    return time === undefined ? [] : [[title, significant(time, 2), before]];
  });
  return [["Step", "µs of CPU per region, one core of this machine", "Published, 2007"], ...rows];
}

export function printStudy(findings: Findings): Pick<StudyResult, "summary" | "page" | "drawings"> {
  const { metrics, report } = findings;
  const { efficiency, falseAlarm } = metrics.integer.decisions;
  const [rocs, efficiencies, inputs] = [rocPlots, efficiencyPlots, inputPlots].map((draw) => draw(findings));
  const headline: Card = [
    "False alarm",
    `${percentWithError(metrics.integer.falseAlarm)}%`,
    `at ${percent(metrics.efficiency)} detection, integer design`,
  ];
  const method = `Every figure is from rows that its fit did not see. Errors with ± are those of a mean over ${metrics.folds} folds, and the others are 68% intervals.`;
  const decisions = `With these thresholds, fitted on the other folds, the firmware keeps ${withInterval(efficiency, 100)}% of electrons and ${withInterval(falseAlarm, 100)}% of jets.`;
  const page = [
    cards([headline, ...hardwareCards(report)]),
    section("Methods", paragraphs([method], "note"), table(methodRows(findings)), plots([...rocs.values()])),
    metrics.cuts && section("Against the cuts", table(cutRows(metrics.cuts))),
    paragraphs([published], "note"),
    section(
      "Thresholds",
      table(thresholdRows(findings)),
      paragraphs([decisions]),
      plots([...efficiencies.values()]),
    ),
    section("Inputs", plots([...inputs.values()])),
    section("Time", table(timingRows(metrics.microsecondsPerRegion))),
  ];
  const hardware = [
    "Firmware (estimated)",
    "",
    "",
    `${whole(report.estimate.lut)} LUT sites, ${significant(report.latencyNs)} ns`,
    "",
  ];
  return {
    summary: [...methodRows(findings), hardware],
    page,
    drawings: new Map([...rocs, ...efficiencies, ...inputs]),
  };
}
