import { clamped } from "../../../tensor/reals.ts";
import { roundNumber } from "../../../tensor/rounding.ts";
import type { OperatorCall, OperatorTable } from "../call.ts";
import { listOf } from "./positions.ts";

/** One axis before and after resizing. `scale` is as the file gives it, so `to` may fall short of `from * scale`. */
type Stretch = Readonly<{ from: number; to: number; scale: number }>;

/** Runtimes divide in float32, which decides the nearest cell at ties. */
const shrunk = (position: number, { scale }: Stretch): number => Math.fround(position / scale);
const halfPixel = (cell: number, stretch: Stretch): number => shrunk(cell + 0.5, stretch) - 0.5;

/** Where in the input each cell of the output lies. */
const coordinates: Record<string, (cell: number, stretch: Stretch) => number> = {
  half_pixel: halfPixel,
  // This one they work out in float64.
  half_pixel_symmetric: (cell, { from, to, scale }) =>
    (from / 2) * (1 - to / Math.fround(from * scale)) + (cell + 0.5) / scale - 0.5,
  pytorch_half_pixel: (cell, stretch) => (stretch.to > 1 ? halfPixel(cell, stretch) : 0),
  align_corners: (cell, { from, to }) => (to > 1 ? (cell * (from - 1)) / (to - 1) : 0),
  asymmetric: shrunk,
  tf_half_pixel_for_nn: (cell, stretch) => shrunk(cell + 0.5, stretch),
};

const nearestModes = {
  round_prefer_floor: "halfFloor",
  round_prefer_ceil: "halfCeil",
  floor: "floor",
  ceil: "ceil",
} as const;

function stretchesOf(call: OperatorCall): Map<number, Stretch> {
  const shape = call.shape();
  const axes = call.list("axes", [...shape.keys()]).map((axis) => call.builder.axisOf(call.input(), axis));
  const sizes = call.has(3) ? call.numbers(3) : [];
  const scales = call.listOrInput("scales", call.opset < 11 ? 1 : 2) ?? [];
  if ((sizes.length || scales.length) !== axes.length)
    call.refuse("it needs one scale or size for each axis");
  return new Map(
    axes.map((axis, entry) => {
      const from = shape[axis];
      const to = sizes[entry] ?? Math.floor(Math.fround(from * scales[entry]));
      return [axis, { from, to, scale: sizes.length > 0 ? Math.fround(to / from) : scales[entry] }];
    }),
  );
}

function resizeAxis(call: OperatorCall, value: number, axis: number, stretch: Stretch): number {
  const { builder } = call;
  const isOld = call.opset < 11;
  const coordinate =
    coordinates[call.text("coordinate_transformation_mode", isOld ? "asymmetric" : "half_pixel")];
  const places = listOf(builder, stretch.to, (cell) =>
    clamped(coordinate(cell, stretch), 0, stretch.from - 1),
  );
  if (call.text("mode", "nearest") === "nearest") {
    const oldMode = stretch.scale < 1 ? "ceil" : "floor";
    const mode = call.text(
      "nearest_mode",
      isOld ? oldMode : "round_prefer_floor",
    ) as keyof typeof nearestModes;
    return builder.gather(
      value,
      axis,
      places.map((place) => roundNumber(place, nearestModes[mode])),
    );
  }
  if (places.every(Number.isInteger)) return builder.gather(value, axis, places);
  const share = (cellOf: (place: number) => number, weightOf: (fraction: number) => number): number => {
    const weights = builder.constant(places.map((place) => weightOf(place % 1)));
    return builder.multiply(
      builder.gather(value, axis, places.map(cellOf)),
      builder.alongAxis(weights, value, axis),
    );
  };
  return builder.add(
    share(Math.floor, (fraction) => 1 - fraction),
    share(Math.ceil, (fraction) => fraction),
  );
}

function resize(call: OperatorCall): number {
  return [...stretchesOf(call)]
    .filter(([, { scale }]) => scale !== 1)
    .reduce((value, [axis, stretch]) => resizeAxis(call, value, axis, stretch), call.input());
}

const mode = ["nearest", "linear"];

export const resizeOperators: OperatorTable = {
  Upsample: { attributes: ["scales"], choices: { mode }, convert: resize },
  Resize: {
    // The last three concern only cubic interpolation and cropping, which are refused.
    attributes: ["axes", "cubic_coeff_a", "exclude_outside", "extrapolation_value"],
    choices: {
      mode,
      antialias: [0],
      keep_aspect_ratio_policy: ["stretch"],
      coordinate_transformation_mode: Object.keys(coordinates),
      nearest_mode: Object.keys(nearestModes),
    },
    convert: resize,
  },
};
