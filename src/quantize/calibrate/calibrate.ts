/** Chooses the formats that a Model leaves open, from events. */

import type { Engine } from "../../execute/types.ts";
import { endAt } from "../../model/edit.ts";
import { multiplyAddsOf } from "../../model/operations.ts";
import type { Model } from "../../model/types.ts";
import type { Batch } from "../../tensor/batch.ts";
import { InputError, suggestNames } from "../../tensor/errors.ts";
import { sizeOf } from "../../tensor/shape.ts";
import { checkedTableError } from "../quantize-model.ts";
import type { PortNote, TensorLink } from "../types.ts";
import { chosenFormats } from "./chosen-formats.ts";
import { buildDesign, type Design } from "./design.ts";
import type { Beyond } from "./events.ts";
import { defaultTolerance, fitEightBit, fitFixedPoint, tailTableError } from "./fit.ts";
import { type Survey, surveyModel } from "./survey.ts";
import { type CalibratedModel, type CalibrationOptions, schemes } from "./types.ts";

/** More events than this take long and add little. */
export function mostCalibrationEvents({ inputs, outputs, nodes }: Model): number {
  const values = [...inputs, ...outputs].reduce((total, { shape }) => total + sizeOf(shape), 0);
  const work = nodes.reduce((total, node) => total + multiplyAddsOf(nodes, node), 1);
  return Math.floor(Math.min(200_000, Math.max(1000, Math.min(2 ** 23 / values, 2 ** 32 / work))));
}

function checkOptions({ tolerance, scheme = "fixed", spareBits, tableError }: CalibrationOptions): void {
  checkedTableError(tableError);
  if (tolerance !== undefined && !(tolerance > 0 && tolerance < 1)) {
    const remedy = "Give a share of the outputs' spread between 0 and 1, such as 0.02 for 2%.";
    throw new InputError(`--tolerance ${tolerance}`, "it is out of range", remedy);
  }
  if (!schemes.includes(scheme))
    throw new InputError(`--scheme ${scheme}`, "there is no such scheme", suggestNames(scheme, schemes));
  if (spareBits === undefined) return;
  if (!Number.isInteger(spareBits) || spareBits < 0 || spareBits > 16)
    throw new InputError(
      `--spare-bits ${spareBits}`,
      "it is out of range",
      "Give a whole number from 0 to 16.",
    );
  if (scheme === "int8" || scheme === "int8-po2")
    throw new InputError(
      `--spare-bits ${spareBits}`,
      `the scheme ${scheme} has 8 bits throughout`,
      "Use --scheme narrow or fixed.",
    );
}

/** Links from the nodes of the model that was given. */
function sourceLinks({ folded }: Survey, { movedTo, quantized }: Design): TensorLink[] {
  const links = new Map(quantized.tensors.map((link) => [link.modelNode, link]));
  return folded.movedTo.flatMap((place, modelNode) => {
    const link = links.get(movedTo[place]);
    return link && !folded.rescaled.has(modelNode) ? [{ ...link, modelNode }] : [];
  });
}

function portNotes({ graph, sites }: Survey, { quantized }: Design): PortNote[] {
  return quantized.ports.map((note) => {
    const port = graph.model[`${note.direction}s`].find(({ name }) => name === note.name);
    const isChosen =
      note.direction === "input"
        ? sites.values.includes(port?.node ?? -1)
        : note.source === "quantiser" && sites.values.length > 0;
    return isChosen ? { ...note, source: "calibration" } : note;
  });
}

/**
 * Quantises what the model leaves in float, and converts it. `events` has one tensor for each input. The result is
 * the same for the same events, if `engine` is.
 */
export async function calibrateModel(
  model: Model,
  events: Batch,
  options: CalibrationOptions,
  { engine, beyond }: Readonly<{ engine: Engine; beyond?: Beyond }>,
): Promise<CalibratedModel> {
  checkOptions(options);
  const { scheme = "fixed", inputFormats, outputFormats = [] } = options;
  const survey = await surveyModel(model, events, options, engine, beyond);
  const {
    design: free,
    checked,
    tableError,
    retries,
  } = await (scheme === "fixed" ? fitFixedPoint : fitEightBit)(survey, options);
  const design =
    outputFormats.length > 0
      ? buildDesign(survey, free.edits, { inputFormats, outputFormats, tableError })
      : free;
  const tolerance = options.tolerance ?? (scheme === "fixed" ? defaultTolerance : undefined);
  return {
    ...design.quantized,
    tensors: sourceLinks(survey, design),
    ports: portNotes(survey, design),
    model: endAt(design.model),
    report: {
      scheme,
      ...(tolerance !== undefined && { tolerance }),
      fittedEvents: survey.halves.fitted.events,
      checkedEvents: survey.halves.checked.events,
      retries,
      widenedChannels: survey.ranges.filter(({ isWidened }) => isWidened).length,
      tableError,
      roughLuts: design.luts,
      outputs: checked.map(({ doubt: _, ...accuracy }, port) => ({
        ...accuracy,
        isFlatInTail: tailTableError(survey, port) < tableError / 2,
      })),
      formats: chosenFormats(survey, design.edits, scheme),
    },
  };
}
