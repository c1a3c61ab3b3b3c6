import { join } from "node:path";
import { type BuildReport, compile, estimateHardware, InputError } from "../../index.ts";
import {
  type Content,
  cards,
  counted,
  inPercent,
  type Markup,
  paragraphs,
  percent,
  plots,
  type Rows,
  section,
  significant,
  table,
  warningsOf,
  whole,
} from "../../toolkit.ts";
import type { StudyRequest, StudyResult } from "../types.ts";
import type { DtConfig } from "./config.ts";
import { drawEvent } from "./display.ts";
import { firmwareDesigns } from "./firmware.ts";
import { barrel, type Detector, describeChamber } from "./geometry.ts";
import {
  type Exhibit,
  type Measurement,
  measure,
  momentumEdgesGeV,
  muonStubLimits,
  type ScanPoint,
} from "./measure.ts";
import { countRows, drawScan, drawShares, pairRows, scanRows, stubRows, taggingRows } from "./page.ts";
import { lossNotices } from "./run.ts";
import { openTruthSample, type TruthSample } from "./samples.ts";
import { generateEvents } from "./simulate.ts";

type Cost = Pick<BuildReport, "estimate" | "latencyNs" | "latencyCycles" | "clockMHz" | "ii"> &
  Readonly<{ title: string; superlayers?: number }>;

async function buildFirmware({
  config,
  directory,
  options,
}: StudyRequest<DtConfig>): Promise<Record<string, Cost>> {
  const costs: Record<string, Cost> = {};
  for (const [name, design] of Object.entries(firmwareDesigns(config))) {
    const { title, superlayers, folder, program } = design;
    options.onProgress?.({ task: `Compiling: ${title}` });
    const { estimate, latencyNs, latencyCycles, clockMHz, ii } = folder
      ? (await compile(program, join(directory, folder), design.options)).report
      : await estimateHardware(program, design.options);
    costs[name] = { title, superlayers, estimate, latencyNs, latencyCycles, clockMHz, ii };
  }
  return costs;
}

function hardwareRows(costs: readonly Cost[]): Rows {
  return [
    ["Design (estimated)", "LUTs", "Register bits", "DSPs", "Latency", "LUTs and bits for each superlayer"],
    ...costs.map(({ title, superlayers, estimate: { lut, ff, dsp }, latencyNs, clockMHz }) => [
      title,
      ...[lut, ff, dsp].map(whole),
      `${significant(latencyNs)} ns at ${clockMHz} MHz`,
      superlayers ? `${whole(lut / superlayers)} and ${whole(ff / superlayers)}` : "",
    ]),
  ];
}

function drawDisplays(detector: Detector, exhibit: Exhibit | undefined): [string, Markup][] {
  if (!exhibit) return [];
  const { index, decision, shower } = exhibit;
  const title = `Event ${index} (counted from 0), around ${describeChamber(shower.chamber)}`;
  const theta = decision.showers.filter(({ chamber, sl }) => chamber === shower.chamber && sl === 2);
  return [shower, ...theta].map((around) => {
    const view = around.sl === 2 ? "theta" : "phi";
    return [`event-${view}`, drawEvent(`${title}: ${view} view`, detector, decision, around)];
  });
}

function drawPlots(measurement: Measurement, caption: string): [string, Markup][] {
  const shares = (title: string, axis: string, series: Parameters<typeof drawShares>[2]): Markup =>
    drawShares(measurement, { title, caption, axis }, series);
  return [
    ["threshold-scan", drawScan(measurement, caption)],
    [
      "shower-share",
      shares("Muons that shower", "Share of muons", {
        trueShowers: "true shower",
        foundShowers: "shower primitive",
      }),
    ],
    [
      "tagging",
      shares("Tagging efficiency", "Share of showering muons", { tagging: "a stub of the muon is tagged" }),
    ],
    [
      "stub-efficiency",
      shares("Stub efficiency", "Share of chambers crossed", {
        stubsWithoutShower: "no shower",
        stubsInShower: "shower",
        stubs: "all",
        stubsOrTags: "all, with tags",
      }),
    ],
  ];
}

function summaryOf(main: Measurement, working: ScanPoint, costs: Readonly<Record<string, Cost>>): Rows {
  const { overall } = main;
  const area = ({ estimate: { lut, ff, dsp }, superlayers = 1, latencyNs }: Cost): string =>
    `${whole(lut / superlayers)} LUTs, ${whole(ff / superlayers)} register bits, ${dsp} DSPs, ${significant(latencyNs)} ns`;
  return [
    [`Accuracy at threshold ${working.threshold}`, inPercent(working.accuracy)],
    ["Precision", inPercent(working.precision)],
    ["Recall", inPercent(working.recall)],
    ["Tagging efficiency", inPercent(overall.tagging)],
    ["Primitives per stub", significant(main.primitivesPerStub)],
    ["Stub efficiency without a shower", inPercent(overall.stubsWithoutShower)],
    ["Stub efficiency in a shower", inPercent(overall.stubsInShower)],
    ["Lost stubs that tagging recovers", inPercent(overall.recovered)],
    ["Finder, each superlayer of a link (estimated)", area(costs.link)],
    ["Matcher (estimated)", area(costs.matcher)],
  ];
}

const notes = {
  scan: "Each chamber with a primitive, a true shower or a muon counts once. A true shower has 8 cells in a superlayer, an electron, and a variance of its wire numbers over 1. All intervals are 68% Clopper-Pearson.",
  tagging: `A stub is the muon's if it has the right crossing and lies within ${muonStubLimits.positionCm} cm and ${muonStubLimits.slope} in slope of its line. The theta rows count matches for which both chambers have something in superlayer 2.`,
  barrel:
    "The fast simulation's numbers are round guesses. It exercises the twelve boards and the flag, and measures no physics. Two showers are isolated if no stub from a third station points at either.",
};

function physicsSections(
  main: Measurement,
  working: ScanPoint,
  drawings: ReadonlyMap<string, Markup>,
): Content {
  const shown = (...names: string[]): Markup => plots(names.map((name) => drawings.get(name)));
  const card = (title: string, share: ScanPoint["recall"]): [string, string, string] => [
    title,
    share.total > 0 ? percent(share.value) : "-",
    `${whole(share.passed)} of ${whole(share.total)}`,
  ];
  return [
    cards([
      card(`Accuracy at threshold ${working.threshold}`, working.accuracy),
      card("Precision", working.precision),
      card("Recall", working.recall),
      card("Tagging efficiency", main.overall.tagging),
      card("Lost stubs recovered", main.overall.recovered),
    ]),
    section(
      "Shower primitives",
      paragraphs([notes.scan], "note"),
      shown("threshold-scan", "shower-share"),
      table(scanRows(main, working.threshold)),
      table(countRows(main)),
    ),
    section(
      "Stubs and tagging",
      paragraphs([notes.tagging], "note"),
      shown("tagging", "stub-efficiency"),
      table(taggingRows(main)),
      table(stubRows(main)),
    ),
    drawings.has("event-phi") && section("Event display", shown("event-phi", "event-theta")),
  ];
}

export async function studyDt(request: StudyRequest<DtConfig>): Promise<StudyResult> {
  const { config, seed, data, options } = request;
  const generated: TruthSample = {
    name: "the fast simulation",
    detector: barrel,
    events: generateEvents(config.studyEvents, seed, config.simulation),
  };
  const sample = data === undefined ? generated : await openTruthSample(data, options);
  const { measurement: main, exhibit } = await measure(sample, config, options);
  if (main.counts.events === 0) throw new InputError(sample.name, "it holds no events", "Check the file.");
  const wholeBarrel = sample === generated ? main : (await measure(generated, config, options)).measurement;
  const hardware = await buildFirmware(request);

  const caption = `${counted(main.counts.events, "event")} of ${sample.name}`;
  const [working] = main.scan.filter(({ threshold }) => threshold === config.threshold);
  const drawings = new Map([...drawPlots(main, caption), ...drawDisplays(sample.detector, exhibit)]);
  const { counts, overall } = wholeBarrel;
  return {
    sample: caption,
    metrics: { ...working, momentumEdgesGeV, ...main, fastSimulation: { counts, overall }, hardware },
    summary: summaryOf(main, working, hardware),
    page: [
      physicsSections(main, working, drawings),
      section(
        `Long-lived particles, in ${counted(counts.events, "event")} of the fast simulation`,
        paragraphs([notes.barrel], "note"),
        table(pairRows(wholeBarrel)),
        wholeBarrel !== main && table(countRows(wholeBarrel)),
      ),
      section("Firmware", table(hardwareRows(Object.values(hardware)))),
    ],
    drawings,
    warnings: warningsOf([
      ...(sample.warnings ?? []),
      ...lossNotices(main.counts.dropped, main.counts.tooLate),
    ]),
  };
}
