import { Command, type ParseOptionsResult } from "commander";
import type { Definition } from "./options.ts";

const flag = "--calibrate";

/** For each `--calibrate`, the words up to the next option. */
function calibrationRuns(words: readonly string[]): string[][] {
  const runs: string[][] = [];
  let run: string[] = [];
  for (const word of words) {
    if (!word.startsWith("-")) run.push(word);
    else if (word === "--") break;
    else {
      run = word.startsWith(`${flag}=`) ? [word.slice(flag.length + 1)] : [];
      if (word === flag || run.length > 0) runs.push(run);
    }
  }
  return runs;
}

/**
 * `--calibrate` takes all the files that follow it, as a shell pattern gives them, unless the command would then lack its
 * model or its data. A variadic option would always take them.
 */
export class TrigsmithCommand extends Command {
  override createCommand(name?: string): Command {
    return new TrigsmithCommand(name);
  }

  override parseOptions(words: string[]): ParseOptionsResult {
    const parsed = super.parseOptions(words);
    if (this.getOptionValue("calibrate") === undefined) return parsed;
    const runs = calibrationRuns(words);
    const further = runs.flatMap((run) => run.slice(1));
    const needed = this.registeredArguments.filter(({ required }) => required).length;
    // The parent has taken this command's name, and the arguments before the first option.
    const leading = (this.parent?.args.length ?? 0) - 1 - words.length;
    if (leading + parsed.operands.length - further.length < needed || parsed.unknown.length > 0)
      return parsed;
    for (const file of further) parsed.operands.splice(parsed.operands.lastIndexOf(file), 1);
    this.setOptionValue("calibrate", runs.flat());
    return parsed;
  }
}

export function addCommands(root: Command, definitions: readonly Definition[]): Command {
  for (const { usage, description, options, wrapsCommand = false, action } of definitions) {
    const command = root.command(usage).description(description).allowUnknownOption(wrapsCommand);
    for (const each of options) command.addOption(each);
    command.action((...parameters) => action(...(parameters as never[])));
  }
  return root;
}
