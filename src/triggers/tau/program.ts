/** The firmware, from raw pixels to the decision. */

import { type Program, ProgramBuilder, type Signal } from "../../index.ts";
import { binCount, findBin } from "../calorimeter/bins.ts";
import { emptyScore, quotientBits, scoreStep } from "./formats.ts";
import { type Binning, etaPort, etPort } from "./thresholds.ts";

/** `network` takes quotients, and gives a score. Without thresholds, every region in a bin passes unless it is empty. */
export type Design = Readonly<{ network: Program; binning: Binning; thresholds?: readonly number[] }>;

const pixelBits = 16;
/** Pixels that are divided at once. Every image has a multiple of this, and fewer would slow the emulator's loop. */
const dividers = 16;

/**
 * Long division, exact: floor(2^quotientBits · pixel / largest), and all ones where the two are equal.
 * A reciprocal from a table would be off by one in places, and the exported networks would then differ from the firmware.
 */
export function divide(pixels: Signal, largest: Signal): Signal {
  const digits: Signal[] = [];
  let remainder = pixels;
  for (let place = quotientBits - 1; place >= 0; place--) {
    const doubled = remainder.shiftLeft(1);
    const difference = doubled.subtract(largest);
    const fits = difference.greaterOrEqual(0);
    digits.push(fits.shiftLeft(place));
    remainder = fits.select(difference, doubled).wrap(pixelBits);
  }
  return digits.reduce((quotient, digit) => quotient.or(digit));
}

export function tauProgram({ network, binning, thresholds }: Design): Program {
  const builder = new ProgramBuilder("tau");
  const pixels = builder.input("pixels", { shape: network.inputs[0].shape, bits: pixelBits });
  const et = builder.input("et", { ...etPort, rounding: "ceil" });
  const eta = builder.input("abs_eta", { ...etaPort, rounding: "ceil" });

  const largest = builder.layer("maximum", () => pixels.reshape([pixels.size]).max());
  // As a map, the pixels can take turns at a few dividers.
  const quotients = builder.layer("division", () =>
    builder.map([pixels.reshape([pixels.size / dividers, dividers])], (turn) => divide(turn, largest)),
  );
  const [logit] = builder.include(network, [quotients.reshape(pixels.shape)]);
  builder.layer("decision", () => {
    const score = largest.greater(0).select(logit.reshape([]), emptyScore / scoreStep);
    const bin = findBin({ ...etPort, codes: et }, { ...etaPort, codes: eta }, binning);
    const cuts = thresholds ?? new Array(binCount(binning)).fill(emptyScore + scoreStep);
    const least = bin.lookup([0, ...cuts.map((cut) => Math.ceil(cut / scoreStep))]);
    builder.output("score", score, { scale: scoreStep });
    builder.output("accept", score.greaterOrEqual(least).and(bin.greater(0)));
    builder.output("bin", bin);
  });
  return builder.build();
}
