/** From the cells of a region to its pixels, and to the image that a network sees. */

import { z } from "zod";
import { wrapPhi } from "../../toolkit.ts";
import { type Geometry, geometrySchema, mainLayerOf } from "../calorimeter/config.ts";
import { noLayer, type Regions } from "../calorimeter/regions.ts";

export const largestPixel = 2 ** 16 - 1;
/** A centre on the corner of a cell must not fall to either side by a rounding error. */
const tieMargin = 1e-3;
/** Hadronic showers are wider, so an image of all layers has this many more pixels on each side. */
const hadronicMargin = 2;

export const imageSchema = z.strictObject({
  size: z
    .int()
    .min(4)
    .max(32)
    .multipleOf(4)
    .default(12)
    .describe("Pixels on a side. Each is one cell of the main layer"),
  stepMeV: z.number().positive().default(12.5).describe("The ET of one count of a 16-bit pixel"),
});
export type ImageSettings = z.infer<typeof imageSchema>;

/** `layers` index the geometry's, and become the channels. */
export type ImageLayout = ImageSettings & Readonly<{ geometry: Geometry; layers: readonly number[] }>;

/** -1 mirrors an axis about the region's centre. */
export type Mirror = readonly [eta: number, phi: number];

export function imageLayout(
  geometry: Geometry = geometrySchema.parse({}),
  settings: ImageSettings = imageSchema.parse({}),
  layers: "main" | "all" = "main",
): ImageLayout {
  if (layers === "main") return { ...settings, geometry, layers: [mainLayerOf(geometry)] };
  return {
    ...settings,
    size: settings.size + 2 * hadronicMargin,
    geometry,
    layers: [...geometry.layers.keys()],
  };
}

/** Eta, phi and layer. */
export function shapeOf({ size, layers }: ImageLayout): number[] {
  return [size, size, layers.length];
}

export function pixelCount({ size, layers }: ImageLayout): number {
  return size * size * layers.length;
}

/** Makes a function that adds the cells of one region to its sums. A wide cell is shared among the pixels under it. */
function cellAdder(
  regions: Regions,
  layout: ImageLayout,
  mirror: Mirror,
): (region: number, sums: Float64Array) => void {
  const { size, geometry, layers } = layout;
  const { offsets, layer, eta, phi, etGeV } = regions.cells;
  const { cellEta, cellPhi } = geometry.layers[mainLayerOf(geometry)];
  const channelOf = Int8Array.from({ length: noLayer + 1 }, (_, index) => layers.indexOf(index));
  const heights = layers.map((index) => Math.max(1, Math.round(geometry.layers[index].cellEta / cellEta)));
  const widths = layers.map((index) => Math.max(1, Math.round(geometry.layers[index].cellPhi / cellPhi)));
  const firstPixel = (pixels: number, span: number): number =>
    Math.floor(pixels + (size - span) / 2 + 1 + tieMargin);
  return (region, sums) => {
    for (let cell = offsets[region]; cell < offsets[region + 1]; cell++) {
      const channel = channelOf[layer[cell]];
      if (channel < 0) continue;
      const height = heights[channel];
      const width = widths[channel];
      const top = firstPixel((mirror[0] * (eta[cell] - regions.eta[region])) / cellEta, height);
      const left = firstPixel((mirror[1] * wrapPhi(phi[cell] - regions.phi[region])) / cellPhi, width);
      const share = etGeV[cell] / (height * width);
      for (let row = Math.max(top, 0); row < Math.min(top + height, size); row++)
        for (let column = Math.max(left, 0); column < Math.min(left + width, size); column++)
          sums[(row * size + column) * layers.length + channel] += share;
    }
  };
}

/** Counts of `stepMeV`, region after region, with the centre at [size / 2, size / 2]. Negative pixels become 0. */
export function pixelsOf(regions: Regions, layout: ImageLayout, mirror: Mirror = [1, 1]): Uint16Array {
  const sums = new Float64Array(pixelCount(layout));
  const pixels = new Uint16Array(regions.count * sums.length);
  const addCells = cellAdder(regions, layout, mirror);
  const countsPerGeV = 1000 / layout.stepMeV;
  for (let region = 0; region < regions.count; region++) {
    addCells(region, sums.fill(0));
    for (let at = 0; at < sums.length; at++)
      if (sums[at] > 0)
        pixels[region * sums.length + at] = Math.min(Math.round(sums[at] * countsPerGeV), largestPixel);
  }
  return pixels;
}

/** The float networks' input: each image of `count` pixels divided by its largest. An empty one stays 0. */
export function dividedByMaximum(pixels: Uint16Array, count: number): Float32Array {
  const images = new Float32Array(pixels.length);
  for (let first = 0; first < pixels.length; first += count) {
    let largest = 1;
    for (let at = first; at < first + count; at++) largest = Math.max(largest, pixels[at]);
    for (let at = first; at < first + count; at++) images[at] = pixels[at] / largest;
  }
  return images;
}
