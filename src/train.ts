/** The training library, `trigsmith/train`. See docs/layers.md. */

import type { Weights } from "./train/types.ts";

export { type Attended, type AttendOptions, attend } from "./train/attention/attend.ts";
export { inBatches, selectEvents } from "./train/batches.ts";
export { type Boosting, boostTrees, type TreeOptions, type TreeRows } from "./train/boosting/boost.ts";
export { type BoostedTrees, predictTrees, treesModel } from "./train/boosting/predict.ts";
export { DivergenceError } from "./train/diagnosis.ts";
export {
  type AttentionOptions,
  attention,
  type RowAttentionOptions,
  rowAttention,
} from "./train/layers/attention.ts";
export {
  averagePool,
  type ConvolutionOptions,
  conv1d,
  conv2d,
  globalPool,
  maxPool,
} from "./train/layers/convolution.ts";
export { activation, dense, dropout, flatten, reshape, residual, sequence } from "./train/layers/core.ts";
export { gatherProduct } from "./train/layers/gather-product.ts";
export { eventPool, neighbours, segmentSoftmax } from "./train/layers/graph.ts";
export { applyModel } from "./train/layers/imported.ts";
export { type Activation, layer, unsharedLayer, type WeightOptions } from "./train/layers/layer.ts";
export { batchNorm, layerNorm, rmsNorm } from "./train/layers/normalization.ts";
export { binary, ceilLog2, fixedPoint, roundToBits, ternary, uniform } from "./train/layers/quantizers.ts";
export {
  accuracy,
  binaryCrossEntropy,
  crossEntropy,
  focalLoss,
  huberLoss,
  logSoftmax,
  squaredError,
} from "./train/losses.ts";
export { type Grid, type Initial, type Layer, Network } from "./train/network.ts";
export type { Link, Rows } from "./train/network-graph.ts";
export {
  adam,
  adamW,
  cosineSchedule,
  geometricSchedule,
  lamb,
  linearSchedule,
  stepSchedule,
  withWarmUp,
} from "./train/optimizers.ts";
export { Trainer } from "./train/trainer.ts";
export type {
  Batches,
  Epoch,
  Examples,
  Fit,
  FitOptions,
  Metrics,
  Optimizer,
  Schedule,
  TrainerOptions,
  Weights,
} from "./train/types.ts";
export { learnedBits } from "./train/widths/activations.ts";
export { estimateLuts, holdLuts } from "./train/widths/cost.ts";
export { countLuts, paretoFront } from "./train/widths/front.ts";
export { learnedConv1d, learnedConv2d, learnedDense } from "./train/widths/layers.ts";

/** The best weights in a checkpoint file, or its last if nothing was validated. For the trainer's `load`. */
export async function readWeights(path: string): Promise<Weights> {
  return (await import("./train/checkpoint.ts")).weightsIn(path);
}
