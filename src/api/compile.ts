import { lowerProgram } from "../hardware/lower.ts";
import { checkOptions, type HardwareOptions } from "../hardware/options.ts";
import { printFirmware } from "../hdl/firmware.ts";
import { allLanguages, checkLanguages, type Language } from "../hdl/languages.ts";
import { type LinkMap, parseLinkMap } from "../hdl/links/map.ts";
import { readJson } from "../host/files.ts";
import { earlierFiles, protectOthersFiles, writeFolder } from "../host/folder.ts";
import { printBuildPage } from "../report/build-page.ts";
import { type BuildReport, reportHardware, reportPorts } from "../report/build-report.ts";
import { type BuildOptions, designFile, firmwareProgram, printDesign, reportFile } from "./build.ts";
import { createDesign, type DesignOptions } from "./design.ts";
import { recipeOf } from "./samples.ts";
import type { Source } from "./source.ts";

export type CompileOptions = DesignOptions &
  HardwareOptions &
  Readonly<{
    /** Verilog alone, by default. */
    languages?: readonly Language[];
    /** `[SCORE=]VALUE` or `[SCORE=]code:INTEGER`: adds `accept`, against a register that starts at this value. */
    threshold?: string;
    /** A link map's file, or its content. */
    linkMap?: string | object;
  }>;

export type Compilation = Readonly<{ report: BuildReport; warnings: readonly string[] }>;

async function loadLinkMap(linkMap: CompileOptions["linkMap"]): Promise<LinkMap | undefined> {
  if (typeof linkMap === "string") return parseLinkMap(readJson(linkMap), linkMap);
  return linkMap && parseLinkMap(linkMap, "link map");
}

/** The options that a build stores. Paths are not among them, so that the same input gives the same bytes anywhere. */
async function settle(options: CompileOptions): Promise<BuildOptions> {
  const {
    clockMHz,
    stages,
    ii,
    target,
    dsp,
    part,
    latencyBudgetNs,
    threshold,
    languages = ["verilog"],
  } = options;
  const { inputFormats, outputFormats, outputs, tableError, tolerance, scheme, spareBits } = options;
  checkOptions(options);
  checkLanguages(languages);
  return {
    ...{ inputFormats, outputFormats, outputs, tableError, tolerance, scheme, spareBits },
    ...{ clockMHz, stages, ii, target, dsp, part, latencyBudgetNs, threshold },
    ...(await recipeOf(options)),
    languages: allLanguages.filter((language) => languages.includes(language)),
    linkMap: await loadLinkMap(options.linkMap),
  };
}

/** Writes firmware, the stored design and the reports into a folder. If it fails, an earlier build there stays whole. */
export async function compile(
  source: Source,
  directory: string,
  options: CompileOptions = {},
): Promise<Compilation> {
  const earlier = earlierFiles(directory, designFile);
  const records = [reportFile, "report.html", designFile];
  protectOthersFiles(directory, records, earlier);
  const settled = await settle(options);
  const { languages, linkMap } = settled;
  const design = await createDesign(source, { ...options, features: settled.features });
  const program = firmwareProgram({ program: design.program, thresholdSetting: options.threshold });

  options.onProgress?.({ task: "Building the logic" });
  const hardware = lowerProgram(program, settled);
  const { netlist, latencyCycles, ii, clockMHz, layers } = hardware;
  options.onProgress?.({ task: "Writing firmware" });
  const firmware = printFirmware({
    program,
    netlist,
    latencyCycles,
    ii,
    clockMHz,
    languages,
    linkMap,
    part: hardware.part.vivadoName,
  });

  const { approximations, calibration, ports } = design;
  const report: BuildReport = {
    top: firmware.top,
    languages,
    ...reportHardware(hardware),
    ...reportPorts(program, firmware, ports),
    layers,
    approximations,
    calibration,
  };
  const files = new Map(firmware.files)
    .set(reportFile, `${JSON.stringify(report, null, 2)}\n`)
    .set("report.html", printBuildPage(report, program));
  files.set(
    designFile,
    await printDesign(design, { latencyCycles, ii }, settled, [...files.keys(), designFile]),
  );
  writeFolder(directory, files, earlier);
  return { report, warnings: design.warnings };
}
