/** `trigsmith/toolkit`: the statistics, plots and file helpers that a study of a trigger is made from. */

export { emulateShard } from "./api/emulate.ts";
export { type Notice, tallied, warningsOf } from "./api/notices.ts";
export { writingTask } from "./api/progress.ts";
export {
  emulatorWarnings,
  openEvents,
  recipeOf,
  repeatWarnings,
  sampleNotices,
  sampleWarnings,
} from "./api/samples.ts";
export { deltaPhi, deltaR, wrapPhi } from "./events/features/functions.ts";
export { type Shard, stretchOf } from "./events/shard.ts";
export type { EngineOptions } from "./host/engine.ts";
export { listSampleFiles } from "./host/events-paths.ts";
export type { EventWriter, OutputSpec, WriterOptions } from "./host/events-writer.ts";
export { readBytes, readJson, readText, writeFileAtomically } from "./host/files.ts";
export {
  earlierFiles,
  exists,
  type Files,
  isFolder,
  isSameFile,
  listFolder,
  protectOthersFiles,
  readFolder,
  writeFolder,
} from "./host/folder.ts";
export { shippedFile } from "./host/package.ts";
export { withScratchFolder } from "./host/simulate/sources.ts";
export { binOf } from "./physics/edges.ts";
export { Histogram } from "./physics/histogram.ts";
export {
  type ClusteredJet,
  clusterJets,
  type FourMomentum,
  fourMomentum,
  type JetDefinition,
  jetAlgorithms,
  type Kinematics,
  missingPt,
} from "./physics/jets.ts";
export { matchJets, matchParticles } from "./physics/matching.ts";
export { Moments } from "./physics/moments.ts";
export {
  addWeight,
  emptyTally,
  type Proportion,
  proportion,
  proportionOfCounts,
  scaled,
  shareOf,
  type Tally,
} from "./physics/proportion.ts";
export { ResidualCounter } from "./physics/residuals.ts";
export {
  type ByEvent,
  quantileOfSorted,
  type Response,
  shareOfEvents,
  summarizeResponse,
  widthRatio,
} from "./physics/response.ts";
export { areaUnderCurve, type Estimate, edgesToDraw, type Scan, scanScores } from "./physics/scan.ts";
export { type TurnOn, TurnOnCounter } from "./physics/turn-on.ts";
export { drawBars } from "./report/bars.ts";
export { type Drawings, hardwareCards } from "./report/build-page.ts";
export type { Rows } from "./report/build-text.ts";
export { type Content, colours, type Markup, markup, svg } from "./report/markup.ts";
export {
  counted,
  inPercent,
  percent,
  significant,
  whole,
  withError,
  withInterval,
} from "./report/numbers.ts";
export { type Card, cards, paragraphs, plots, printPage, section, table } from "./report/page.ts";
export { drawPlot, type Plot, type Point, type Series } from "./report/plot.ts";
export { suggestNames, within } from "./tensor/errors.ts";
export { bitLength } from "./tensor/integers.ts";
export { byName, concatenated, groupBy, inChunks, upTo } from "./tensor/lists.ts";
export { clamped, modulo, sigmoid } from "./tensor/reals.ts";
export { parseJson } from "./tensor/schema.ts";
export { sizeOf } from "./tensor/shape.ts";
export { printTable } from "./tensor/table.ts";
