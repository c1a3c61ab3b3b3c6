/** What the tests make of a `trigsmith` command in the manual: they parse it, and shrink it if it is slow. */

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createCommands } from "../../src/cli/commands.ts";
import { loadTrigger } from "../../src/triggers/catalog.ts";
import { overlaid } from "../../src/triggers/overlay.ts";
import { readConfig } from "../../src/triggers/settings.ts";
import { wordsOf } from "./pages.ts";

/** The endcap finder has none: its smallest sector takes over a minute to train and compile. */
const tinyStudies = {
  "dt-showers": { studyEvents: 20 },
  tau: { compare: [], epochs: 1, channels: 2, image: { size: 4 }, folds: 3, target: "generic" },
  "overlap-muons": {
    samples: { tracks: 1000, graphs: 1000, test: 1000, rate: 1000 },
    network: { edgeUnits: 1, fitUnits: [4], compare: [] },
    training: { edgeEpochs: 1, fitEpochs: 1 },
    hardware: { languages: [] },
  },
  "graph-sage": {
    projected: 2,
    hidden: 2,
    compare: [],
    training: { epochs: 4, quantizedEpochs: 4 },
    hardware: { target: "generic" },
  },
  ringer: { compare: false, folds: 3, network: { hidden: 1, steps: 30 }, target: "generic" },
  "particle-flow": {
    attention: { num_convs: 0, num_heads: 1, head_dim: 8 },
    task_queries: false,
    batch_size: 4,
    num_steps: 150,
    test_share: 0.03,
    validation_share: 0.01,
    firmware: { elements: 2, width: 4, steps: 300 },
  },
};
const mostEvents = { verify: 20, simulate: 20 };

export type Call = { name: string; operands: string[]; options: Record<string, string | undefined> };

/** Reads the words as the command line does, and throws what it would refuse, but runs nothing. */
export function parse(words: string[]): Call {
  const root = createCommands();
  let call: Call;
  for (const command of root.commands)
    command.configureOutput({ writeErr() {} }).action(() => {
      call = { name: command.name(), operands: command.args, options: command.opts() };
    });
  root.parse(words, { from: "user" });
  return call.name === "submit" ? parse(call.operands) : call;
}

/** A command in the prose is run too, unless it has a placeholder in capitals or lacks an argument. */
export function isWholeCommand(span: string) {
  const [program, ...words] = wordsOf(span);
  if (program !== "trigsmith" || words.length === 0 || /--help|\b[A-Z]{3,}\b/.test(span)) return false;
  try {
    return Boolean(parse(words));
  } catch (error) {
    if (/^commander\.missing/.test(error.code)) return false;
    throw error;
  }
}

/** For a command that is not run: its trigger must exist, and accept the config if that is there. */
export async function checkConfig({ name, operands, options }: Call, folder: string) {
  if (!["study", "run", "simulate"].includes(name)) return;
  const config = options.config && join(folder, options.config);
  readConfig(await loadTrigger(operands[0]), operands[0], config && existsSync(config) ? config : undefined);
}

export const canShrink = ({ name, operands }: Call) => name !== "study" || operands[0] in tinyStudies;

/** Words to add to the command. Of two values for an option, the later one counts. */
export function shrinkingWords({ name, operands, options }: Call, folder: string) {
  if (name in mostEvents) return ["--events", String(mostEvents[name])];
  if (name !== "study") return [];
  const own = options.config ? JSON.parse(readFileSync(join(folder, options.config), "utf8")) : {};
  writeFileSync(join(folder, "tiny.json"), JSON.stringify(overlaid(own, tinyStudies[operands[0]])));
  return ["--config", "tiny.json"];
}
