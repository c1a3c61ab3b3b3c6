/** Particle flow's models, readers and measures, for events in memory. */

export { classCodes, classNames, classOf, jetDefinitions } from "./classes.ts";
export { type Config, configSchema } from "./config.ts";
export { delphesFeatureNames } from "./delphes-features.ts";
export { regionsOf } from "./firmware-regions.ts";
export { hitFeatureNames, withHitFeatures } from "./hits/features.ts";
export { hitEvents } from "./hits/simulate.ts";
export { jetsOf, jetWidthRatio, type Measured, measureFlow } from "./measure.ts";
export { createModel, type FlowModel, layoutOf, reconstruct } from "./model.ts";
export { presetNames } from "./presets.ts";
export { readFlowEvents } from "./read.ts";
export { type Trained, trainModel } from "./training.ts";
export type { FlowEvent, Jet, Layout, Particle, Target, Truth } from "./types.ts";
export { readModel, writeModel } from "./weights.ts";
