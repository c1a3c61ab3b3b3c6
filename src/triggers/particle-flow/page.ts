/** The metrics, summary and page of a study. */

import type { BuildReport } from "../../index.ts";
import {
  type Card,
  type Content,
  cards,
  colours,
  counted,
  type Estimate,
  hardwareCards,
  inPercent,
  type Markup,
  paragraphs,
  plots,
  type Rows,
  section,
  significant,
  table,
  whole,
  withError,
} from "../../toolkit.ts";
import type { StudyResult } from "../types.ts";
import { jetDefinitions } from "./classes.ts";
import type { Config } from "./config.ts";
import { drawEvent } from "./display.ts";
import type { Firmware } from "./firmware.ts";
import { jetsOf, type Measured } from "./measure.ts";
import { parametersOf } from "./model.ts";
import { type Drawn, jetPlots, lossPlot, missingPtPlot } from "./plots.ts";
import type { Sample } from "./samples.ts";
import type { Trained } from "./training.ts";
import type { Particle } from "./types.ts";

/** One way to reconstruct the test events. `widthRatio` is its jet IQR over median, as a share of the candidates'. */
export type Contender = Measured &
  Readonly<{
    name: string;
    title: string;
    particles: readonly (readonly Particle[])[];
    widthRatio: Estimate | undefined;
  }>;

/** The model is the first of the `contenders`. */
type Findings = Readonly<{
  config: Config;
  sample: Sample;
  trained: Trained;
  contenders: readonly Contender[];
  firmware: (Firmware & Readonly<{ report: BuildReport }>) | undefined;
}>;

const drawnColours: Readonly<Record<string, string>> = {
  model: colours.blue,
  candidates: colours.orange,
  firmware: colours.purple,
};

function drawnOf(contenders: readonly Contender[]): (Contender & Drawn)[] {
  return contenders.flatMap((each) =>
    each.name in drawnColours ? { ...each, colour: drawnColours[each.name] } : [],
  );
}

/** Resampling gives no error to a single event, and only that of rounding to a perfect response. */
function shown(estimate: Estimate | undefined, factor = 1): string {
  if (!estimate) return "-";
  const [value, error] = [factor * estimate.value, factor * estimate.error];
  return error > 1e-6 ? withError({ value, error }) : significant(Number(value.toFixed(5)));
}

function jetRows(contenders: readonly Contender[]): Rows {
  return [
    ["", "Median", "IQR", "IQR / median", "As a share of rule-based", "Matched (%)"],
    ...contenders.map(({ title, metrics: { jets }, widthRatio }) => [
      title,
      ...[jets.median, jets.iqr, jets.iqrOverMedian, widthRatio].map((figure) => shown(figure)),
      shown(jets.matched, 100),
    ]),
  ];
}

function missingPtRows(contenders: readonly Contender[]): Rows {
  return [
    ["", "Median error (GeV)", "IQR of the error (GeV)", "Median response", "IQR of the response"],
    ...contenders.map(
      ({
        title,
        metrics: {
          missingPt: { errorGeV, response },
        },
      }) => [
        title,
        ...[errorGeV.median, errorGeV.iqr, response.median, response.iqr].map((figure) => shown(figure)),
      ],
    ),
  ];
}

function particleRows(contenders: readonly Contender[]): Rows {
  return [
    ["", "F1", "Efficiency (%)", "Fake rate (%)"],
    ...contenders.map(({ title, metrics: { particles } }) => [
      title,
      shown(particles?.f1),
      shown(particles?.efficiency, 100),
      shown(particles?.fakeRate, 100),
    ]),
  ];
}

function classRows(contenders: readonly Contender[]): Rows {
  const rows = drawnOf(contenders).flatMap(({ title, metrics }) =>
    (metrics.particles?.classes ?? []).map(({ name, truths, found, efficiency, identified, fakeRate }) => [
      name,
      title,
      whole(truths),
      whole(found),
      ...[efficiency, identified, fakeRate].map((share) => shown(share, 100)),
    ]),
  );
  return [
    ["Class", "", "True", "Found", "Efficiency (%)", "With the right class (%)", "Fake rate (%)"],
    ...rows.sort(([left], [right]) => left.localeCompare(right, "en")),
  ];
}

function headline(contenders: readonly Contender[]): Card[] {
  const baseline = contenders.find(({ name }) => name === "candidates");
  const card = (title: string, figure: (contender: Contender) => string): Card => [
    title,
    figure(contenders[0]),
    baseline ? `rule-based: ${figure(baseline)}` : "the sample has no rule-based candidates",
  ];
  return [
    card("Jet response, IQR / median", ({ metrics }) => shown(metrics.jets.iqrOverMedian)),
    card("Jets matched (%)", ({ metrics }) => shown(metrics.jets.matched, 100)),
    card("Missing pT error, IQR (GeV)", ({ metrics }) => shown(metrics.missingPt.errorGeV.iqr)),
    card("Particle F1", ({ metrics }) => shown(metrics.particles?.f1)),
  ];
}

/** The test event of median size, so that it is not chosen for its result. */
function displays({ sample: { test }, contenders, config }: Findings): Map<string, Markup> {
  const bySize = [...test.keys()]
    .filter((at) => test[at].count > 0)
    .sort((left, right) => test[left].count - test[right].count);
  const at = bySize[bySize.length >> 1];
  return new Map(
    drawnOf(contenders).map(({ name, title, particles }) => [
      `event-${name}`,
      drawEvent(title, test[at], particles[at], jetsOf(particles[at], jetDefinitions[config.dataset])),
    ]),
  );
}

function firmwareSection({ firmware, config }: Findings): Content {
  if (!firmware)
    return (
      config.firmware.languages.length > 0 &&
      section("Firmware", paragraphs(["There is none: it takes neither hits nor CMS's elements."], "note"))
    );
  const { elements, width, bits } = config.firmware;
  return section(
    "Firmware",
    cards(hardwareCards(firmware.report)),
    paragraphs([
      `A separate, small model takes a region of ${elements} elements at a time, of which an event has ${significant(firmware.regionsPerEvent)} on average. Elements exchange their energies with those that they overlap. A network of two layers of ${width}, with ${bits}-bit weights, then gives each a class and an energy.`,
      `The firmware gives ${inPercent(firmware.sameClass)} of elements the class that its float form does. Its figures above are from the bit-exact emulator. Area and latency are estimates, which leave out the forming of regions.`,
    ]),
  );
}

function metricsOf({ config, sample, trained, contenders, firmware }: Findings): StudyResult["metrics"] {
  const { steps, history } = trained;
  return {
    dataset: config.dataset,
    simpleSimulation: sample.isSimpleSimulation,
    events: {
      training: sample.training.length,
      validation: sample.validation.length,
      test: sample.test.length,
    },
    ...Object.fromEntries(
      contenders.map(({ name, metrics, widthRatio }) => [name, { ...metrics, widthRatio }]),
    ),
    hardware: firmware && {
      ...firmware.report.estimate,
      latencyNs: firmware.report.latencyNs,
      regionsPerEvent: firmware.regionsPerEvent,
      sameClassAsFloat: firmware.sameClass,
    },
    training: { parameters: parametersOf(trained.model), steps, history },
  };
}

function summaryOf(contenders: readonly Contender[]): Rows {
  return [
    ["", "Jet IQR / median", "Matched (%)", "Missing pT IQR (GeV)", "Particle F1"],
    ...contenders.map(({ title, metrics: { jets, missingPt, particles } }) => [
      title,
      shown(jets.iqrOverMedian),
      shown(jets.matched, 100),
      shown(missingPt.errorGeV.iqr),
      shown(particles?.f1),
    ]),
  ];
}

export function describeStudy(findings: Findings): Omit<StudyResult, "sample"> {
  const { config, sample, trained, contenders } = findings;
  const { algorithm, radius, minPtGeV } = jetDefinitions[config.dataset];
  const caption = `${counted(sample.test.length, "test event")} of ${sample.isSimpleSimulation ? "simply simulated hits" : sample.source.replace(/[^, ]*\//g, "")}`;
  const [jets, events] = [jetPlots(drawnOf(contenders), caption), displays(findings)];
  const [missingPt, loss] = [missingPtPlot(drawnOf(contenders), caption), lossPlot(trained.history)];
  const notes = {
    jets: `${algorithm === "anti-kt" ? "Anti-kT" : "Generalised e⁺e⁻ kT"} jets with R = ${radius} and pT above ${minPtGeV} GeV. Each of the ${whole(contenders[0].metrics.jets.references)} reference jets takes the nearest found one within ΔR 0.1. Errors come from resampling events.`,
    missingPt: "The response is the ratio to the true missing pT, where that is above 5 GeV.",
    particles:
      "Particles are matched one to one, whatever their class, within ΔR 0.1 and 50% in pT. A fake has no match. F1 uses MLPF's matching, in which distant fakes can displace good pairs. True particles that left no element count against every reconstruction.",
    training: `The ${config.conv_type} backbone with ${config.output_mode} output has ${counted(parametersOf(trained.model), "parameter")}, and was trained for ${counted(trained.steps, "step")}. It is in weights/ and model.onnx.`,
  };
  const note = (name: keyof typeof notes): Content => paragraphs([notes[name]], "note");
  return {
    metrics: metricsOf(findings),
    summary: summaryOf(contenders),
    drawings: new Map([...jets, ["missing-pt", missingPt], ["training", loss], ...events]),
    page: [
      cards(headline(contenders)),
      section("Jets", note("jets"), table(jetRows(contenders)), plots([...jets.values()])),
      section("Missing momentum", note("missingPt"), table(missingPtRows(contenders)), plots([missingPt])),
      section("Particles", note("particles"), table(particleRows(contenders)), table(classRows(contenders))),
      section("An event of median size", plots([...events.values()])),
      section("Training", note("training"), plots([loss])),
      firmwareSection(findings),
    ],
  };
}
