import { needsLibrary } from "../execute/model/functions.ts";
import { startPredictor } from "../execute/predictor.ts";
import type { FloatType, Runner } from "../execute/types.ts";
import type { Model } from "../model/types.ts";
import { createEngine, type EngineOptions } from "./engine.ts";

export type PredictorOptions = EngineOptions & Readonly<{ precision?: FloatType | undefined }>;

/** The model's own float outputs. They never depend on when, or whether, `auto` moves to native code. */
export async function createPredictor(model: Model, options: PredictorOptions = {}): Promise<Runner> {
  const { engine = "auto", threads, precision } = options;
  const mustStay =
    engine === "auto" &&
    model.nodes.some((node) => node.op === "function" && needsLibrary(node.name, node.parameter));
  return startPredictor(
    model,
    createEngine({ engine: mustStay ? "wasm" : engine, threads }, true),
    precision,
  );
}
