import { z } from "zod";
import { count, real } from "../../fields.ts";

export const hitFeaturesConfig = z
  .strictObject({
    enabled: z.boolean().default(true).describe("Without it, a hit has only its 15 measured columns."),
    geometry: z.boolean().default(true).describe("15 features of the hit's own position and time."),
    tracker_neighborhood: z.boolean().default(false).describe("53 features of the tracker hits nearby."),
    calorimeter_neighborhood: z
      .boolean()
      .default(true)
      .describe("71 features of the calorimeter hits nearby."),
    surfaces: z
      .boolean()
      .default(true)
      .describe("Without it, system, side and layer are 0, as in older files."),
  })
  .refine(({ enabled, tracker_neighborhood, surfaces }) => surfaces || !(enabled && tracker_neighborhood), {
    path: ["tracker_neighborhood"],
    error: "it needs surfaces, so set that to true or this to false",
  })
  .prefault({})
  .describe("Features derived from hits. Tracks and clusters have none.");

export type HitFeaturesConfig = z.output<typeof hitFeaturesConfig>;

const jetGun = z.strictObject({
  jets: count(2, 1, 1000, "In each event, at random within |eta| < 1.5."),
  particles_per_jet: count(8, 1, 1000, "The mean of a Poisson count."),
  energy_gev: real(40, 1, 10_000, "A jet has from a half to twice this."),
});

export const hitSimulationConfig = z
  .strictObject({
    truth_file: z
      .string()
      .nullable()
      .default(null)
      .describe("A file with particle_ columns. With neither this nor jet_gun, the small example is used."),
    jet_gun: jetGun.nullable().default(null).describe("Draws the particles, in place of a file."),
    field_tesla: real(2, 0, 10, "Uniform, along the beam."),
    hit_efficiency: real(0.99, 0, 1, "Of each tracker surface."),
    spots_per_shower: real(4, 0.1, 1000, "At 1 GeV. It grows with the root of the energy."),
    noise_hits: count(10, 0, 100_000, "The mean number of hits that belong to no particle."),
  })
  .refine(({ truth_file, jet_gun }) => truth_file === null || jet_gun === null, {
    path: ["jet_gun"],
    error: "this and truth_file exclude each other, so one must be null",
  })
  .prefault({})
  .describe("The simple simulation of hits.");

export type HitSimulationConfig = z.output<typeof hitSimulationConfig>;
