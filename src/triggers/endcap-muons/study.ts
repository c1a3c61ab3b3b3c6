import { join } from "node:path";
import { compile, estimateHardware, type Program } from "../../index.ts";
import {
  cards,
  counted,
  type Estimate,
  inChunks,
  inPercent,
  type Markup,
  paragraphs,
  percent,
  plots,
  type Rows,
  section,
  significant,
  table,
  whole,
  withError,
} from "../../toolkit.ts";
import type { StudyRequest, StudyResult } from "../types.ts";
import { batchEvents, openChain } from "./chain.ts";
import type { EndcapConfig } from "./config.ts";
import { drawEvent, drawPatterns } from "./display.ts";
import { type Fitted, fitAll } from "./fit.ts";
import { lowEta, type Measurement, measure } from "./measure.ts";
import { drawCurves, promptRows } from "./page.ts";
import { spectrum } from "./rates.ts";
import { fileSamples, type Samples, simulatedSamples } from "./samples.ts";
import { kinds, sectorProgram } from "./sector.ts";
import { writeWeights } from "./weights.ts";

/** One crossing in nine cycles, in which the words of columns and the tracks take turns. */
const sectorFirmware = { clockMHz: 360, ii: 9, target: "xilinx" } as const;

type Cost = Pick<Awaited<ReturnType<typeof estimateHardware>>, "estimate" | "latencyNs" | "ii">;
type Costs = Readonly<Record<"sector" | "prompt" | "displaced", Cost>>;

async function buildFirmware(sector: Program, { trained }: Fitted, directory: string): Promise<Costs> {
  const costOf = ({ estimate, latencyNs, ii }: Cost): Cost => ({ estimate, latencyNs, ii });
  const alone = { ...sectorFirmware, ii: 1 };
  return {
    sector: costOf((await compile(sector, join(directory, "build"), sectorFirmware)).report),
    prompt: costOf(await estimateHardware(trained.prompt.network, alone)),
    displaced: costOf(await estimateHardware(trained.displaced.network, alone)),
  };
}

function hardwareRows(costs: Costs): Rows {
  const titles = {
    sector: "Sector, from stubs to muons",
    prompt: "Prompt network",
    displaced: "Displaced network",
  };
  return [
    ["Design (estimated, at 360 MHz)", "LUT sites", "Register bits", "DSPs", "Latency", "Interval (cycles)"],
    ...(["sector", ...kinds] as const).map((name) => {
      const { estimate, latencyNs, ii } = costs[name];
      return [
        titles[name],
        ...[estimate.lut, estimate.ff, estimate.dsp].map(whole),
        `${significant(latencyNs)} ns`,
        String(ii),
      ];
    }),
  ];
}

async function drawFirstMuon(sector: Program, samples: Samples, config: EndcapConfig): Promise<Markup> {
  const [events] = inChunks(samples.prompt(config.simulation.pileUp), batchEvents);
  const chain = await openChain(sector, config, { engine: "wasm" });
  const tracks = chain.find(events);
  chain.close();
  const shown = Math.max(
    0,
    tracks.findIndex(({ length }) => length > 0),
  );
  return drawEvent(events[shown], tracks[shown]);
}

/** The error treats the two rates as independent, and leaves out that of matching the efficiencies. */
function rateRatio({ prompt }: Measurement): Estimate {
  const [network, tree] = [prompt.network, prompt.tree30].map(
    ({ equalEfficiency }) => equalEfficiency.muonRateKhz,
  );
  const value = network.value / tree.value;
  return { value, error: value * Math.hypot(network.error / network.value, tree.error / tree.value) };
}

const notes = {
  prompt:
    'All methods work on the same tracks, and have their pT scaled to 90% efficiency at the threshold. "Tree 30" and "tree 37" see an address of that many bits, from CSCs and RPCs alone. The prompt network is trained again for the other choice of GEM detectors. Intervals are 68%.',
  rates: `The muon rate weights single muons, with pile-up laid over them, to a spectrum that falls as pT to the power ${spectrum.power}, with ${spectrum.perCollision} muons above ${spectrum.leastGeV} GeV in each collision. The fake rate is that of sectors with no muon. Both rest on round guesses, so compare the methods and not the absolute rates.`,
  displaced:
    "A track is found if most of its stubs are the muon's. The displaced network is the same in every curve: only the patterns or the stubs change.",
};

export async function studyEndcap({
  config,
  seed,
  data,
  directory,
  options,
}: StudyRequest<EndcapConfig>): Promise<StudyResult> {
  const samples =
    data === undefined ? simulatedSamples(config, seed) : await fileSamples(data, config, options);
  const fitted = await fitAll(samples, { config, seed, options });
  await writeWeights(join(directory, "weights"), fitted.bank, fitted.trained, config);
  const measured = await measure(samples, fitted, config, options);
  options.onProgress?.({ task: "Compiling the sector" });
  const sector = sectorProgram(fitted.bank, config, fitted.trained);
  const hardware = await buildFirmware(sector, fitted, directory);

  const curves = drawCurves(measured, config, `Test muons of ${samples.name}`);
  const drawings = new Map([
    ...curves,
    ...kinds.map((kind) => [`patterns-${kind}`, drawPatterns(fitted.bank, kind)] as const),
    ["event", await drawFirstMuon(sector, samples, config)],
  ]);
  const shown = (...names: string[]): Markup => plots(names.map((name) => drawings.get(name)));
  const [{ network }, { acceptance }, ratio] = [
    measured.prompt,
    measured.displaced.displaced,
    rateRatio(measured),
  ];
  const reach = `|eta| under ${lowEta}, |d0| up to 100 cm`;
  return {
    sample: `${counted(measured.testMuons.prompt, "prompt test muon")} and ${whole(measured.testMuons.displaced)} displaced ones of ${samples.name}`,
    metrics: { rateOverTree: ratio, ...measured, hardware },
    summary: [
      [`Efficiency above ${significant(1.5 * config.thresholdGeV)} GeV`, inPercent(network.plateau)],
      ["Muon rate over the 30-bit tree's, at equal efficiency", withError(ratio)],
      ["Charge right", inPercent(network.chargeRight)],
      [`Displaced tracks found, ${reach}`, inPercent(acceptance)],
      [
        "Sector (estimated)",
        `${whole(hardware.sector.estimate.lut)} LUT sites, ${significant(hardware.sector.latencyNs)} ns`,
      ],
      ["Prompt network (estimated)", `${whole(hardware.prompt.estimate.lut)} LUT sites`],
    ],
    page: [
      cards([
        ["Plateau efficiency", percent(network.plateau.value), `threshold ${config.thresholdGeV} GeV`],
        ["Muon rate over the tree's", withError(ratio), "30 bits, at equal efficiency"],
        ["Displaced tracks found", percent(acceptance.value), reach],
        ["Stubs to pT", `${significant(hardware.sector.latencyNs)} ns`, "estimated"],
      ]),
      section(
        "Prompt muons",
        paragraphs([notes.prompt], "note"),
        table(promptRows(measured, config)),
        shown("turn-on", "efficiency-eta", "resolution", "event"),
      ),
      section(
        "Rates",
        paragraphs([notes.rates], "note"),
        shown("rate-threshold", "rate-pile-up", "fakes-pile-up"),
      ),
      section(
        "Displaced muons",
        paragraphs([notes.displaced], "note"),
        shown("found-d0-low-eta", "found-d0", "efficiency-d0", "turn-on-displaced", "resolution-d0"),
      ),
      section("Patterns", shown("patterns-prompt", "patterns-displaced")),
      section("Firmware", table(hardwareRows(hardware))),
    ],
    drawings,
    warnings: samples.warnings,
  };
}
