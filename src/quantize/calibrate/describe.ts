import { eventsToSeeTail } from "./events.ts";
import type { CalibrationReport, OutputAccuracy } from "./types.ts";

export function percent(share: number): string {
  return `${Number((100 * share).toPrecision(2))}%`;
}

function describeOutput(output: OutputAccuracy, events: number): string {
  const { name, rmsError, tailError, worstError, changedWinners, changedAccepts, tailAccepts } = output;
  const errors = `RMS error ${percent(rmsError)} of its spread, ${percent(tailError)} at worst in the tail and ${percent(worstError)} anywhere`;
  const winners =
    changedWinners > 0 ? `; the largest element changes in ${changedWinners} of ${events} events` : "";
  return `${name}: ${errors}; ${changedAccepts} ${changedAccepts === 1 ? "decision changes" : "decisions change"} at cuts that accept ${tailAccepts}${winners}.`;
}

/** Lines for the terminal. */
export function describeCalibration({
  fittedEvents,
  checkedEvents,
  outputs,
  scheme,
  tolerance,
}: CalibrationReport): string[] {
  const isFew = fittedEvents + checkedEvents < eventsToSeeTail;
  return [
    `Calibrated (${scheme}) on ${fittedEvents} events, and checked on ${checkedEvents} others.`,
    ...outputs.map((output) => describeOutput(output, checkedEvents)),
    ...outputs
      .filter(({ isFlatInTail }) => isFlatInTail)
      .map(
        ({ name }) =>
          `Warning: the top events of ${name} are too near 1 to rank. For a tight cut, end at the logits with --output.`,
      ),
    ...(tolerance === undefined && outputs.some(({ rmsError }) => rmsError > 0.01)
      ? [`Warning: ${scheme} has fixed widths. Without --scheme, the RMS error stays under 1%.`]
      : []),
    ...(isFew
      ? [
          "The tail here is the 3 most extreme events. It takes 20,000 events to check one of 3 in 10,000, and a smaller sample gets wider formats.",
        ]
      : []),
  ];
}
