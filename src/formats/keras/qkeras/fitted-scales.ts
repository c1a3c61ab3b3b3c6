import type { FloatTensor } from "../../../model/values.ts";
import { clamped } from "../../../tensor/reals.ts";
import { roundNumber } from "../../../tensor/rounding.ts";
import { sizeOf } from "../../../tensor/shape.ts";
import type { Grid } from "../grid.ts";
import { kerasEpsilon } from "../layers/normalization.ts";

// With alpha "auto" or "auto_po2", QKeras fits a scale to each channel of the stored weights every time it runs.

/** `axis` holds the channels. With `splitsVectors`, as from QKeras 0.9 on, so does a vector's only axis. */
export type Fitting = Readonly<{ powerOfTwo: boolean; axis: number; splitsVectors: boolean }>;

type Fitted = Readonly<{ codes: Float64Array; scale: number }>;

const single = Math.fround;
const nearestPowerOfTwo = (scale: number): number =>
  2 ** roundNumber(Math.log2(scale + kerasEpsilon), "halfEven");
const largestMagnitude = (values: Float64Array): number =>
  values.reduce((most, x) => Math.max(most, Math.abs(x)), 0);

function leastSquares(values: Float64Array, codes: Float64Array, powerOfTwo: boolean): number {
  const meanProduct = (left: Float64Array): number =>
    single(left.reduce((sum, value, at) => sum + value * codes[at], 0) / codes.length);
  const scale = single(meanProduct(values) / single(meanProduct(codes) + kerasEpsilon));
  return powerOfTwo ? nearestPowerOfTwo(scale) : scale;
}

function byChannel(
  { shape, values }: FloatTensor,
  fitting: Fitting,
  solve: (channel: Float64Array) => Fitted,
): Grid {
  const isSplit = shape.length > 1 || (shape.length === 1 && fitting.splitsVectors);
  const channels = isSplit ? (shape.at(fitting.axis) ?? 1) : 1;
  const stride = sizeOf(shape.slice(fitting.axis).slice(1));
  const members = Array.from({ length: channels }, (): number[] => []);
  for (let element = 0; element < values.length; element++)
    members[Math.floor(element / stride) % channels].push(element);
  const [codes, steps] = [new Float64Array(values.length), new Array<number>(values.length)];
  for (const elements of members) {
    const fitted = solve(Float64Array.from(elements, (element) => values[element]));
    elements.forEach((element, at) => {
      codes[element] = fitted.scale > 0 ? fitted.codes[at] : 0;
      steps[element] = fitted.scale > 0 ? fitted.scale : 1;
    });
  }
  return { shape, codes, steps };
}

/** The first guess of a scale comes from the channel, but for a vector from all of it. */
function startingMagnitude({ shape, values }: FloatTensor): (channel: Float64Array) => number {
  const whole = largestMagnitude(values);
  return shape.length === 1 ? () => whole : largestMagnitude;
}

/** `quantized_bits`. Since 2025 QKeras rounds once more with the final scale, which `roundsAgain` follows. */
export function fitBits(
  tensor: FloatTensor,
  fitting: Fitting,
  bits: number,
  integer: number,
  roundsAgain: boolean,
): Grid {
  const top = 2 ** (bits - 1) - 1;
  const magnitudeOf = startingMagnitude(tensor);
  return byChannel(tensor, fitting, (stored) => {
    const values = stored.map((value) => value / 2 ** integer);
    const codesAt = (scale: number): Float64Array =>
      values.map((x) => Math.sign(x) * Math.min(Math.floor(single(single(Math.abs(x) / scale) + 0.5)), top));
    let scale = single(magnitudeOf(stored) / 2 ** integer / top);
    if (fitting.powerOfTwo) scale = nearestPowerOfTwo(scale);
    let codes = codesAt(scale);
    for (let round = 0; fitting.powerOfTwo && round < 5; round++) {
      codes = codesAt(scale);
      scale = leastSquares(values, codes, true);
    }
    return { codes: roundsAgain ? codesAt(scale) : codes, scale: scale * 2 ** integer };
  });
}

/** `quantized_linear`, with codes from `min` to `max`. */
export function fitLinear(tensor: FloatTensor, fitting: Fitting, min: number, max: number): Grid {
  return byChannel(tensor, fitting, (values) => {
    const codesAt = (scale: number): Float64Array =>
      values.map((x) => roundNumber(clamped(single(x / scale), min, max), "halfEven"));
    const reach = min < 0 ? 2 * largestMagnitude(values) : values.reduce((most, x) => Math.max(most, x));
    let scale = Math.max(single(reach / (max - min)), kerasEpsilon);
    if (fitting.powerOfTwo) scale = nearestPowerOfTwo(scale);
    for (let round = 0; fitting.powerOfTwo && round < 5; round++)
      scale = leastSquares(values, codesAt(scale), true);
    return { codes: codesAt(scale), scale };
  });
}

export function fitBinary(tensor: FloatTensor, fitting: Fitting, low: number): Grid {
  return byChannel(tensor, fitting, (values) => {
    const codes = values.map((x) => (x >= 0 ? 1 : low));
    return { codes, scale: leastSquares(values, codes, fitting.powerOfTwo) };
  });
}

export function fitTernary(tensor: FloatTensor, fitting: Fitting, rounds: number): Grid {
  const magnitudeOf = startingMagnitude(tensor);
  return byChannel(tensor, fitting, (values) => {
    let scale = single((2 * magnitudeOf(values)) / 3);
    if (fitting.powerOfTwo) scale = nearestPowerOfTwo(scale);
    let codes = values;
    for (let round = 0; round < rounds; round++) {
      codes = values.map((x) => (scale > 0 && single(Math.abs(x) / scale) > 0.5 ? Math.sign(x) : 0));
      scale = leastSquares(values, codes, fitting.powerOfTwo);
    }
    return { codes, scale };
  });
}
