/** The options that several commands share, stored under the names that the library uses. */

import { InvalidArgumentError, Option } from "commander";

export type Definition = Readonly<{
  usage: string;
  description: string;
  options: readonly Option[];
  /** Its arguments are another command, with the options of that. */
  wrapsCommand?: boolean;
  action: (...parameters: never[]) => Promise<void>;
}>;

type Parser<Value> = (text: string, earlier: Value | undefined) => Value;

export function number(text: string): number {
  if (text.trim() !== "" && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError("Give a number.");
}

function count(text: string): number {
  if (Number.isInteger(Number(text)) && Number(text) >= 1) return Number(text);
  throw new InvalidArgumentError("Give a whole number from 1 up.");
}

/** A share, as 0.01 or 1%. */
function share(text: string): number {
  return text.endsWith("%") ? number(text.slice(0, -1)) / 100 : number(text);
}

export const repeated: Parser<string[]> = (text, earlier = []) => [...earlier, text];

/** Commas inside brackets, as in `hits[0,1]` or `max(a,b)`, do not separate. */
export const commaList: Parser<string[]> = (text, earlier = []) => [
  ...earlier,
  ...text
    .split(/,(?![^[(]*[\])])/)
    .map((item) => item.trim())
    .filter(Boolean),
];

export const lowerCase = (text: string): string => text.trim().toLowerCase();

class LibraryOption extends Option {
  key: string | undefined;

  override attributeName(): string {
    return this.key ?? super.attributeName();
  }
}

/** `key` is the library's name for the option, where that is not the flag in camel case. */
export function option<Value>(
  flags: string,
  description: string,
  parser?: Parser<Value>,
  key?: string,
): Option {
  const made = new LibraryOption(flags, description);
  made.key = key;
  return parser ? made.argParser(parser) : made;
}

export function group(heading: string, options: readonly Option[]): Option[] {
  return options.map((each) => each.helpGroup(`${heading}:`));
}

export function output(what: string, description: string): Option {
  return option(`-o, --out <${what}>`, description).makeOptionMandatory();
}

export const json = (): Option => option("--json", "print the result as JSON");
export const tree = (): Option => option("--tree <path>", "which tree of a ROOT file");
export const threads = (description: string): Option => option("--threads <count>", description, count);
export const keep = (): Option =>
  option("--keep <a,b,...>", "columns to copy to the output, exactly", commaList).helpGroup("Events:");
export const threshold = (): Option =>
  option("--threshold <[score=]value>", "add an accept bit; the value may also be code:INTEGER");

export function languages(description: string): Option {
  return option<string[]>(
    "--lang <verilog,vhdl,cpp>",
    description,
    (text, earlier) => commaList(lowerCase(text), earlier),
    "languages",
  );
}

export function modelOptions(): Option[] {
  return group("Model", [
    option("--output <tensor>", "end at a named tensor; repeatable", repeated, "outputs"),
    option("--weights <file>", "the .h5 weights of a Keras .json model"),
    option("--plugin <module>", "a module that adds ONNX operators or Keras layers"),
    option("--missing <value>", "XGBoost: the value that meant missing in training", number),
    option("--best-iteration", "XGBoost: stop at the best round of early stopping"),
    option("--no-best-iteration", "XGBoost: use every round"),
  ]);
}

export function formatOptions(): Option[] {
  return group("Formats", [
    option(
      "--input-format <[name=]format>",
      "the wire's format, such as 'fixed<16,6>'; repeatable",
      repeated,
      "inputFormats",
    ),
    option(
      "--output-format <[name=]format>",
      "pin an output's format; repeatable",
      repeated,
      "outputFormats",
    ),
    option("--calibrate <data>", "choose open formats from the events of one or more files", repeated),
    option("--tolerance <share>", "the error allowed, as a share of the outputs' spread (default 1%)", share),
    option("--scheme <name>", "fixed (default), int8, int8-po2 or narrow", lowerCase),
    option("--spare-bits <count>", "headroom above the largest calibration value", number),
    option("--table-error <error>", "the error allowed to a function such as softmax", number),
  ]);
}

export function hardwareOptions(): Option[] {
  return group("Hardware", [
    option("--clock <MHz>", "pipeline to this clock (default 360)", number, "clockMHz"),
    option("--stages <cycles>", "exactly this latency; 0 is combinational", number),
    option("--ii <cycles>", "take an event every so many cycles, and share logic", number),
    option("--latency-budget <ns>", "fail if the design takes longer", number, "latencyBudgetNs"),
    option("--target <name>", "generic (default) or xilinx", lowerCase),
    option("--dsp <count>", "DSP blocks for products of two signals (default 0)", number),
    option("--part <name>", "the FPGA (default VU13P)"),
    languages("the languages to write (default verilog)"),
    threshold(),
    option("--link-map <file>", "add a wrapper that unpacks links, as this JSON file maps them"),
  ]);
}

export function eventOptions(): Option[] {
  return group("Events", [
    option("--columns <a,b,...>", "the columns that fill the inputs, in order", commaList),
    tree(),
    option("--features <file>", "cuts, leading objects and derived values, as JSON"),
    option("--no-features", "ignore the features and columns that a build has stored"),
  ]);
}

export function engineOptions(): Option[] {
  return group("Computing", [
    option("--engine <name>", "auto (default), native or wasm", lowerCase),
    threads("the most threads to use (default: all cores)"),
  ]);
}
