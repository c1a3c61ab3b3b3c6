import { isFolder } from "../host/folder.ts";
import { isModuleFile } from "../host/modules.ts";

/** Only a hand-written Program can have state, and so only a module or a build. */
export async function whyOneStream(source: string): Promise<string | undefined> {
  if (!isFolder(source) && !isModuleFile(source)) return undefined;
  const design = isFolder(source)
    ? (await (await import("../api/build.ts")).openBuild(source)).program
    : await (await import("../api/source.ts")).loadSource(source);
  return "state" in design && design.state.length > 0
    ? `${source} has state, which passes from each event to the next, and from file to file`
    : undefined;
}
