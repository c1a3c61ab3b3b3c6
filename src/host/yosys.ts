import { readFileSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../tensor/errors.ts";
import { type Sources, withScratchFolder } from "./simulate/sources.ts";
import { runTool, ToolFailure } from "./simulate/tools.ts";

/** A net's number, or a constant. */
export type YosysBit = number | "0" | "1" | "x" | "z";
export type YosysCell = Readonly<{
  type: string;
  /** Numbers are binary strings. */
  parameters: Readonly<Record<string, string>>;
  connections: Readonly<Record<string, readonly YosysBit[]>>;
}>;
export type YosysModule = Readonly<{
  ports: Readonly<Record<string, Readonly<{ direction: string; bits: readonly YosysBit[] }>>>;
  cells: Readonly<Record<string, YosysCell>>;
  netnames: Readonly<Record<string, Readonly<{ bits: readonly YosysBit[]; attributes: { init?: string } }>>>;
}>;
export type YosysDesign = Readonly<{ creator: string; modules: Readonly<Record<string, YosysModule>> }>;

const scriptFile = "run.ys";

/** Runs `commands` on what `readSources` gives, in the Yosys from npm unless a native `executable` is named. */
export async function runYosys(
  sources: Sources,
  commands: readonly string[],
  executable?: string,
): Promise<YosysDesign> {
  const reading = [...sources.keys()].map((name) => `read_verilog ${name}`);
  const withScript = (lastCommand: string): Sources =>
    new Map(sources).set(
      scriptFile,
      [...reading, ...commands, "setattr -unset src", lastCommand, ""].join("\n"),
    );
  // The npm build copies a file whole at each write, so there the result comes by standard output.
  if (executable === undefined) return JSON.parse(await runFromNpm(withScript("write_json")));
  return withScratchFolder(withScript("write_json result.json"), async (folder) => {
    await runTool(executable, ["-q", scriptFile], folder);
    return JSON.parse(readFileSync(join(folder, "result.json"), "utf8"));
  });
}

async function runFromNpm(files: Sources): Promise<string> {
  const yosys = await import("@yowasp/yosys");
  const [result, messages]: Buffer[][] = [[], []];
  const into = (chunks: Buffer[]) => (bytes: Uint8Array | null) =>
    void (bytes && chunks.push(Buffer.from(bytes)));
  try {
    const streams = { stdout: into(result), stderr: into(messages) };
    await yosys.runYosys(["-q", scriptFile], Object.fromEntries(files), streams);
    return Buffer.concat(result).toString();
  } catch (error) {
    // Past its memory, its pointers overflow. That says nothing of whether the design is right.
    if (error instanceof RangeError) {
      throw new InputError(
        "Yosys",
        "this design is too large for the 4 GB of the build from npm",
        "To verify it, use Verilator. To synthesise it, name a native Yosys with --yosys.",
      );
    }
    throw new ToolFailure("yosys", `${Buffer.concat(messages)}\n${error}`);
  }
}
