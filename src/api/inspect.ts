import { nameDesign } from "../hdl/identifiers.ts";
import { describeEventFile, type EventFileDescription, isEventFile } from "../host/events.ts";
import { isFolder } from "../host/folder.ts";
import { type ModelSummary, summarizeModel } from "../model/summary.ts";
import { type BuildReport, reportPorts } from "../report/build-report.ts";
import { InputError } from "../tensor/errors.ts";
import { type ImportOptions, isProgram, loadSource, type Source } from "./source.ts";

export type InspectOptions = ImportOptions & Readonly<{ tree?: string }>;

export type ProgramSummary = Pick<BuildReport, "inputs" | "outputs"> &
  Readonly<{
    name: string;
    nodes: number;
    state: readonly Readonly<{ name: string; shape: readonly number[] }>[];
  }>;

export type Inspection =
  | ({ kind: "model" } & ModelSummary)
  | ({ kind: "program" } & ProgramSummary)
  | ({ kind: "build" } & BuildReport)
  | ({ kind: "events" } & EventFileDescription);

async function inspectSource(source: Source, options: ImportOptions): Promise<Inspection> {
  const loaded = await loadSource(source, options);
  if (!isProgram(loaded)) return { kind: "model", ...summarizeModel(loaded) };
  const state = loaded.state.map(({ name, shape }) => ({ name, shape }));
  return {
    kind: "program",
    name: loaded.name,
    nodes: loaded.nodes.length,
    state,
    ...reportPorts(loaded, nameDesign(loaded)),
  };
}

/** What a model, a Program, a build or an event file holds, as plain data. */
export async function inspect(source: Source, options: InspectOptions = {}): Promise<Inspection> {
  if (typeof source !== "string") return inspectSource(source, options);
  if (isFolder(source)) return { kind: "build", ...(await import("./build.ts")).readReport(source) };
  const asEvents = async (): Promise<Inspection> => ({
    kind: "events",
    ...(await describeEventFile(source, options)),
  });
  if (!isEventFile(source)) return inspectSource(source, options);
  if (!/\.(h5|hdf5)$/i.test(source)) return asEvents();
  // HDF5 holds either a Keras model or events.
  return inspectSource(source, options).catch((error) => {
    if (error instanceof InputError && error.kind === "noModel") return asEvents();
    throw error;
  });
}
