/** The part of a config that says what a calorimeter looks like, and how its files name things. */

import { z } from "zod";
import { parseJson } from "../../toolkit.ts";

const layer = z.strictObject({
  name: z.string().min(1).describe("What the rest of the config calls it"),
  ids: z
    .array(z.int().min(0).max(255))
    .min(1)
    .describe("The values of the layer column that mean this layer"),
  cellEta: z.number().positive().describe("The width of a cell in eta"),
  cellPhi: z.number().positive().describe("The width of a cell in phi, in radians"),
  isHadronic: z.boolean().default(false).describe("Whether it belongs to the hadronic section"),
});
export type Layer = z.infer<typeof layer>;

const [coarsePhi, finePhi] = [Math.PI / 32, Math.PI / 128];

const barrel: Layer[] = [
  { name: "PS", ids: [0], cellEta: 0.025, cellPhi: coarsePhi, isHadronic: false },
  { name: "EM1", ids: [1], cellEta: 0.003125, cellPhi: coarsePhi, isHadronic: false },
  { name: "EM2", ids: [2], cellEta: 0.025, cellPhi: finePhi, isHadronic: false },
  { name: "EM3", ids: [3], cellEta: 0.05, cellPhi: finePhi, isHadronic: false },
  { name: "HAD1", ids: [4], cellEta: 0.1, cellPhi: coarsePhi, isHadronic: true },
  { name: "HAD2", ids: [5], cellEta: 0.1, cellPhi: coarsePhi, isHadronic: true },
  { name: "HAD3", ids: [6], cellEta: 0.2, cellPhi: coarsePhi, isHadronic: true },
];

function areDistinct(values: readonly unknown[]): boolean {
  return new Set(values).size === values.length;
}

export const geometrySchema = z
  .strictObject({
    layers: z.array(layer).min(1).max(64).default(barrel).describe("From the inside out"),
    mainLayer: z.string().default("EM2").describe("The layer that takes most of an electron's energy"),
    ignoredIds: z.array(z.int().min(0).max(255)).default([]).describe("Layers whose cells are dropped"),
  })
  .refine(({ layers }) => areDistinct(layers.map(({ name }) => name)), "two layers have the same name")
  .refine(
    ({ layers, ignoredIds }) => areDistinct([...layers.flatMap(({ ids }) => ids), ...ignoredIds]),
    "an id is given twice",
  )
  .refine(
    ({ layers, mainLayer }) => layers.some(({ name }) => name === mainLayer),
    "mainLayer names no layer",
  );
export type Geometry = z.infer<typeof geometrySchema>;

function column(name: string, meaning: string): z.ZodDefault<z.ZodString> {
  return z.string().min(1).default(name).describe(meaning);
}

/** Spread these into a trigger's config. */
export const regionFields = {
  geometry: geometrySchema.prefault({}).describe("The calorimeter's layers and cell sizes"),
  columns: z
    .strictObject({
      eta: column("roi_eta", "The centre of the region"),
      phi: column("roi_phi", "The centre of the region, in radians"),
      et: column("l1_et", "The transverse energy that the earlier trigger level saw"),
      cellLayer: column("cell_layer", "A list for each region"),
      cellEta: column("cell_eta", "A list of absolute cell centres"),
      cellPhi: column("cell_phi", "A list of absolute cell centres, in radians"),
      cellEnergy: column("cell_et", "A list. Negative values are ordinary"),
      label: column("label", "The class, for a study. It may be an expression"),
    })
    .prefault({})
    .describe("What the files call things"),
  unit: z.enum(["GeV", "MeV"]).default("GeV").describe("Of every energy in the files"),
  cellEnergy: z
    .enum(["transverse", "total"])
    .default("transverse")
    .describe("Total energies are divided by the cosh of their cell's eta"),
  maxEtGeV: z.number().positive().default(4000).describe("A higher ET is taken for a mistake of units"),
};
export type RegionConfig = z.infer<z.ZodObject<typeof regionFields>>;

/** Checks the keys that describe regions, and fills in the defaults. */
export function regionConfig(given: z.input<z.ZodObject<typeof regionFields>> = {}): RegionConfig {
  return parseJson(z.strictObject(regionFields), given, "config", "See docs/calorimeter.md.");
}

export type SampleConfig = Readonly<{
  signalLabel: number;
  backgroundLabel: number;
  backgroundFiles: string[];
  etRangeGeV: [number, number];
  folds: number;
}>;

/** Spread these into a trigger's config too: they choose the regions of a study. */
export function sampleFields(
  signalLabel: number,
  etRangeGeV: [number, number],
): { [Key in keyof SampleConfig]: z.ZodType<SampleConfig[Key]> } {
  return {
    signalLabel: z.number().default(signalLabel).describe("The label of the regions to keep"),
    backgroundLabel: z.number().default(0).describe("Regions with any other label are left out"),
    backgroundFiles: z
      .array(z.string())
      .default([])
      .describe("With these, all of --data is signal, and no label is read"),
    etRangeGeV: z
      .tuple([z.number(), z.number()])
      .refine(([low, high]) => low < high, "the range is empty")
      .default(etRangeGeV)
      .describe("A study takes the regions with low < ET <= high"),
    folds: z.int().min(3).max(20).default(5).describe("For cross-validation"),
  };
}

export function mainLayerOf({ layers, mainLayer }: Geometry): number {
  return layers.findIndex(({ name }) => name === mainLayer);
}

/** Whether a part of a config is the one that stored weights were made for. */
export function areSame(left: unknown, right: unknown): boolean {
  return JSON.stringify(left) === JSON.stringify(right);
}
