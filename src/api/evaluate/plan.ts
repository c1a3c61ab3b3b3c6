/** Settles what is to be measured: which output is the score, and what the labels mean. */

import { describeEventFile } from "../../host/events.ts";
import { listSampleFiles } from "../../host/events-paths.ts";
import { identityOf } from "../../host/files.ts";
import { findScore, parseThreshold, type Score, type Threshold } from "../../program/threshold.ts";
import type { Program } from "../../program/types.ts";
import type { SampleSummary } from "../../report/evaluation.ts";
import { counted } from "../../report/numbers.ts";
import { InputError } from "../../tensor/errors.ts";
import { sizeOf } from "../../tensor/shape.ts";
import type { Build } from "../build.ts";
import { openEvents, type Paths } from "../samples.ts";
import type { EvaluateOptions } from "./options.ts";

/** `files` are the `paths` with lists spelled out, less those `repeated`. */
export type Part = Pick<SampleSummary, "role" | "files"> &
  Readonly<{ paths: Paths; repeated: readonly string[] }>;

export type Plan = Readonly<{
  parts: readonly Part[];
  /** None, one, or one for each element of a one-hot label. */
  labels: readonly string[];
  /** Where labels are class indices: the output that has one element for each class. */
  classes?: Readonly<{ output: number; count: number }>;
  score?: Score;
  /** Whether rows are split into signal and background. */
  separates: boolean;
  /** Whether the score is one of two elements, whose difference may be what the model was trained to give. */
  isOfPair: boolean;
  threshold?: Threshold;
}>;

const mostClasses = 256;

function partsOf({ data, signal = [], background = [] }: EvaluateOptions): Part[] {
  const partOf = (role: Part["role"], paths: Paths): Part => ({ role, paths, ...listSampleFiles(paths) });
  if (data !== undefined) return [partOf("labelled", data)];
  const parts = [partOf("signal", signal), partOf("background", background)];
  const signalFiles = new Set(parts[0].files.map(identityOf));
  const both = parts[1].files.find((file) => signalFiles.has(identityOf(file)));
  if (both)
    throw new InputError(
      both,
      "it is given as both signal and background",
      "For a mixed file, use --label COLUMN.",
    );
  return parts;
}

async function labelsOf({ files: [first] }: Part, { label, tree }: EvaluateOptions): Promise<string[]> {
  if (label === undefined) return [];
  // Text has no columns with a shape, and would have to be read through to be described.
  if (/\.(csv|tsv|txt)(\.gz)?$/i.test(first)) return [label];
  const column = (await describeEventFile(first, { tree })).columns.find(({ name }) => name === label);
  const size = column && !column.ragged ? sizeOf(column.shape) : 1;
  return size > 1 ? Array.from({ length: size }, (_, element) => `${label}[${element}]`) : [label];
}

async function hasLabelAboveOne(
  { paths }: Part,
  label: string,
  { tree, features }: EvaluateOptions,
  build: Build,
): Promise<boolean> {
  const sample = await openEvents(
    paths,
    { inputs: [], tree, features, extra: [label] },
    { features: build.recipe.features },
  );
  for await (const { events, extra } of sample.batches()) {
    if (extra[0].subarray(0, events).some((value) => value > 1)) return true;
  }
  return false;
}

export function scoreName({ outputs }: Program, { output, element }: Score): string {
  const { name, shape } = outputs[output];
  return sizeOf(shape) === 1 ? name : `${name}[${element}]`;
}

/** Of two classes, the second is the signal unless the text names the first. */
function chosenScore(program: Program, text: string, { truth }: EvaluateOptions): Score {
  const isPair = sizeOfOutput(program, findScore(program, text, "--score", 0).output) === 2;
  return findScore(program, text, "--score", isPair && truth === undefined ? 1 : undefined);
}

function givenThreshold(build: Build, options: EvaluateOptions): Threshold | undefined {
  const { threshold, rateKhz, score } = options;
  const { program, thresholdSetting } = build;
  const named = score === undefined ? undefined : chosenScore(program, score, options);
  const isOnScore = ({ output, element }: Score): boolean =>
    !named || (output === named.output && element === named.element);
  if (threshold !== undefined) {
    const onScore = (): string =>
      `${scoreName(program, named ?? chosenScore(program, "", options))}=${threshold}`;
    const parsed = parseThreshold(program, threshold.includes("=") ? threshold : onScore());
    if (isOnScore(parsed)) return parsed;
    throw new InputError("--threshold", "it is on another output than --score", "Name the output once.");
  }
  const stored = thresholdSetting === undefined ? undefined : parseThreshold(program, thresholdSetting);
  return stored && isOnScore(stored) && rateKhz === undefined ? stored : undefined;
}

function namedScore(
  { program, thresholdSetting }: Build,
  options: EvaluateOptions,
  threshold?: Threshold,
): Score | undefined {
  if (options.score !== undefined) return chosenScore(program, options.score, options);
  return (
    threshold ?? (thresholdSetting === undefined ? undefined : parseThreshold(program, thresholdSetting))
  );
}

function sizeOfOutput(program: Program, output: number): number {
  return sizeOf(program.outputs[output].shape);
}

/** One output, the probability of the second class, also serves two classes. */
function checkOneHot({ length }: readonly string[], count: number, { label }: EvaluateOptions): void {
  if (length <= 1 || length === Math.max(count, 2)) return;
  throw new InputError(
    "--label",
    `"${label}" has ${length} classes, and the output has ${counted(count, "element")}`,
    `Choose the signal's class, as in --label '${label}[${length - 1}]'.`,
  );
}

function refuseUnusable(plan: Plan, options: EvaluateOptions): void {
  if (plan.classes && plan.classes.count > mostClasses) {
    throw new InputError(
      "--label",
      `the output has ${plan.classes.count} classes, and the limit is ${mostClasses}`,
      "Use a label of 0 or 1, with --score.",
    );
  }
  const { rateKhz, threshold, turnOns = [], baseline } = options;
  const needsCut =
    rateKhz !== undefined
      ? "--rate-khz"
      : threshold !== undefined
        ? "--threshold"
        : turnOns.length > 0
          ? "--turn-on"
          : undefined;
  if (needsCut && !plan.separates) {
    const remedy = plan.classes
      ? "Choose the signal's class with --score 'OUTPUT[i]'."
      : "Add --label COLUMN.";
    throw new InputError(needsCut, "nothing says which rows are signal", remedy);
  }
  if (turnOns.length > 0 && rateKhz === undefined && !plan.threshold) {
    throw new InputError("--turn-on", "it needs a working point", "Add --rate-khz or --threshold.");
  }
  if (baseline !== undefined && !plan.score) {
    throw new InputError(
      "--baseline",
      "there is no one score to set it beside",
      "Choose one with --score 'OUTPUT[i]'.",
    );
  }
}

/** Finding out whether labels are classes may take a pass over them, so shards are told by `labelsAreClasses`. */
export async function planEvaluation(
  build: Build,
  options: EvaluateOptions,
  labelsAreClasses?: boolean,
): Promise<Plan> {
  const { program } = build;
  const parts = partsOf(options);
  const labels = await labelsOf(parts[0], options);
  const threshold = givenThreshold(build, options);
  const named = namedScore(build, options, threshold);
  const output = named?.output ?? findScore(program, "", "--score", 0).output;
  const count = sizeOfOutput(program, output);
  checkOneHot(labels, count, options);
  const hasClasses =
    parts[0].role === "labelled" &&
    labels.length > 0 &&
    (labels.length > 1
      ? count > 1
      : count > 2 && (labelsAreClasses ?? (await hasLabelAboveOne(parts[0], labels[0], options, build))));
  const needsScore = !hasClasses || count === 2 || options.truth !== undefined;
  const score = named ?? (needsScore ? chosenScore(program, "", options) : undefined);
  const separates = score !== undefined && (parts.length > 1 || labels.length > 0);
  const plan = {
    parts,
    labels,
    classes: hasClasses ? { output, count } : undefined,
    score,
    separates,
    isOfPair: separates && count === 2 && options.truth === undefined,
    threshold,
  };
  refuseUnusable(plan, options);
  return plan;
}
