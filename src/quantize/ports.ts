/** Decides the format of each input and output port. */

import type { Model, ModelInput, ModelNode, NamedTensor } from "../model/types.ts";
import type { InputPort } from "../program/types.ts";
import { joined } from "../program/values.ts";
import { InputError } from "../tensor/errors.ts";
import { larger, smaller, type Width, widthOf } from "../tensor/integers.ts";
import { pick } from "../tensor/layout.ts";
import { one, powerOfTwo, product, rational, zero } from "../tensor/rational.ts";
import { sizeOf } from "../tensor/shape.ts";
import { filled } from "./codes.ts";
import { type Constants, isRearrangement, layoutIndices } from "./constants.ts";
import { type Line, line, lineAt } from "./curve.ts";
import { commonStep, isBinaryStep, isLess, mapDistinct } from "./exact.ts";
import { type Fate, inputFates } from "./first-quantizer.ts";
import { findOverflowing, type Overflowing } from "./pins.ts";
import { gridCodes } from "./quantizers.ts";
import { gridThrough, regridded, simplified, straightened } from "./rounding.ts";
import { bipolarGrid, type Grid, quantizerGrids, settingGrids } from "./settings.ts";
import type { PortNote } from "./types.ts";
import { integerCodes, type Scope, type Straight, type Value } from "./value.ts";

/** The grid of each element, or for one that has none, its `fate`. */
type InputPlan = Readonly<{
  grids: readonly (Grid | undefined)[];
  fates: readonly Fate[];
  note: PortNote;
}>;

/** Each element takes its setting, or else its declared type, or else its first quantiser. */
export function planInputs(model: Model, constants: Constants, settings: readonly string[]): InputPlan[] {
  const given = settingGrids(settings, model.inputs, "input");
  let traced: Fate[][] | undefined;
  return model.inputs.map(({ name, shape, declared }, port): InputPlan => {
    const declaredGrids = declared && quantizerGrids(declared, sizeOf(shape));
    const known = given[port].map((grid, element) => grid ?? declaredGrids?.[element]);
    const note = {
      name,
      direction: "input",
      source: given[port].some(Boolean) ? "option" : "declared type",
      folded: [],
    } as const;
    if (known.every(Boolean)) return { grids: known, fates: [], note };
    traced ??= inputFates(model, constants);
    const fates = traced[port];
    const grids = known.map(
      (grid, element) => grid ?? (fates[element].obstacle ? undefined : fates[element].grid),
    );
    const folded = [...new Set(fates.flatMap((fate, element) => (known[element] ? [] : [...fate.folded])))];
    return { grids, fates, note: { ...note, source: known.some(Boolean) ? "option" : "quantiser", folded } };
  });
}

function widthOfGrids(grids: readonly Grid[]): Width {
  const { bits, signed } = widthOf(
    grids.map(({ min }) => min).reduce(smaller),
    grids.map(({ max }) => max).reduce(larger),
  );
  return { bits: Math.max(bits, 1), signed };
}

export function inputPort({ name, shape }: ModelInput, { grids, fates }: InputPlan): InputPort {
  const place = `input "${name}"`;
  const open = grids.findIndex((grid, element) => !grid && fates[element].obstacle);
  if (open >= 0) {
    const subject = grids.some(Boolean) ? `element ${open} is` : "it is";
    const remedy = `Give its format, as in --input-format '${name}=fixed<16,6>', or events to measure it with --calibrate DATA.`;
    throw new InputError(place, `${subject} a float of unknown range, since ${fates[open].obstacle}`, remedy);
  }
  // An element that nothing reads still has its place on the wire.
  const like = grids.find(Boolean) ?? { ...bipolarGrid, scale: one, offset: zero };
  const all = grids.map((grid) => grid ?? like);
  const { rounding, overflow } = like;
  if (all.some((grid) => grid.rounding !== rounding || grid.overflow !== overflow)) {
    throw new InputError(
      place,
      "its elements have different rounding or overflow modes",
      "Give them all formats with the same modes, through --input-format.",
    );
  }
  const codes = { min: all.map(({ min }) => min), max: all.map(({ max }) => max) };
  return {
    name,
    shape,
    ...widthOfGrids(all),
    scale: all.map(({ scale }) => scale),
    offset: all.map(({ offset }) => offset),
    codes,
    rounding,
    overflow,
  };
}

/** The grids of the quantisers that a node's elements come from, if only layout steps lie between. */
function lastGrids(nodes: readonly ModelNode[], index: number, depth = 0): readonly Grid[] | undefined {
  const node = nodes[index];
  if (node.op === "quantize") return quantizerGrids(node.quantizer, sizeOf(node.shape));
  if (node.op === "bipolar") return filled(sizeOf(node.shape), bipolarGrid);
  if (!isRearrangement(node) || depth > 4) return undefined;
  const parts = node.operands.map((operand) => lastGrids(nodes, operand, depth + 1));
  return parts.every((part) => part !== undefined)
    ? pick(joined(parts), layoutIndices(nodes, node) as Int32Array)
    : undefined;
}

/** The affine steps between a node and the last step that is anything else. */
function trailingSteps({ nodes }: Model, constants: Constants, last: number): string[] {
  const origins: string[] = [];
  for (let node = nodes[last]; ; ) {
    const variables = node.operands.filter((operand) => !constants.has(operand));
    const isAffine =
      node.op === "arithmetic" && ["add", "subtract", "multiply", "divide"].includes(node.kind);
    if (variables.length !== 1 || !(isAffine || isRearrangement(node)))
      return [...new Set(origins.toReversed())];
    if (isAffine) origins.push(node.origin);
    node = nodes[variables[0]];
  }
}

/** Plain fixed point if that takes few extra bits, with biases in the firmware. Otherwise each element keeps its scale. */
function exactGrids({ codes, curves }: Straight): Line[] {
  const distinct = [...new Set(curves)];
  const { min, max } = codes.bounds;
  const isSign = (curve: Line): boolean =>
    [min, max].every((code) => {
      const { numerator, denominator } = lineAt(curve, rational(code));
      return denominator === 1n && numerator * numerator === 1n;
    });
  if (max - min === 1n && distinct.every(isSign))
    return filled(curves.length, line(bipolarGrid.scale, bipolarGrid.offset));
  const scale = commonStep(distinct.map((curve) => curve.scale));
  const step = commonStep([scale, ...distinct.map(({ offset }) => offset)]);
  const isFixedPoint = distinct.every((curve) => curve.scale.numerator === 0n || isBinaryStep(curve.scale));
  if (isFixedPoint && isBinaryStep(step) && !isLess(step, product(scale, powerOfTwo(-8))))
    return filled(curves.length, line(step));
  return mapDistinct(curves, (curve) => gridThrough([curve]));
}

export function addOutput(
  scope: Scope,
  model: Model,
  constants: Constants,
  output: NamedTensor,
  value: Value,
  given: readonly (Grid | undefined)[],
): Readonly<{ note: PortNote; overflowing?: Overflowing }> {
  const { name, shape, node } = output;
  const note = { name, direction: "output", folded: [] } as const;
  const finish = ({ codes, curves }: Straight, width?: Width): void =>
    scope.builder.output(name, codes.reshape(shape), {
      scale: curves.map(({ scale }) => scale),
      offset: curves.map(({ offset }) => offset),
      ...width,
    });
  const linesOf = (grids: readonly Grid[]): Line[] =>
    mapDistinct(grids, ({ scale, offset }) => line(scale, offset));

  if (given.every((grid) => grid !== undefined)) {
    const isBent = value.curves.some(({ kind }) => kind !== "line");
    const lined = isBent ? straightened(scope, value) : value;
    finish(
      { codes: integerCodes(gridCodes(scope, lined, given)), curves: linesOf(given) },
      widthOfGrids(given),
    );
    return { note: { ...note, source: "option" }, overflowing: findOverflowing(lined, given) };
  }
  if (given.some(Boolean)) {
    throw new InputError(
      `output "${name}"`,
      `element ${given.indexOf(undefined)} has no format, though others do`,
      `Add --output-format '${name}=FORMAT' for the rest.`,
    );
  }
  const straight = straightened(scope, value);
  const own = lastGrids(model.nodes, node);
  const plain = own ? straight : simplified(straight);
  const grids = own ? linesOf(own) : exactGrids(plain);
  finish(regridded(scope, plain, grids));
  const isPlain = grids.every(({ scale, offset }) => isBinaryStep(scale) && offset.numerator === 0n);
  const folded = isPlain ? [] : trailingSteps(model, constants, node);
  return { note: { ...note, source: own ? "quantiser" : "exact range", folded } };
}
