import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, vi } from "vitest";
import { createEngine, nativeEngine } from "../../src/host/engine.ts";
import { supportedFlavours } from "../../src/host/native.ts";

export const wasm = createEngine({ engine: "wasm" }, true);

/** Every instruction set that this machine runs. */
export const nativeEngines = supportedFlavours().map((flavour) => ({
  name: flavour.name,
  engine: nativeEngine(flavour),
}));

/** Keeps a file's kernels out of the user's cache. Gives the folder that stands in for it. */
export function useScratchCache() {
  const folder = mkdtempSync(join(tmpdir(), "trigsmith-test-"));
  beforeAll(() => void vi.stubEnv("XDG_CACHE_HOME", folder));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export const list = <Item>(length: number, make: (index: number) => Item) =>
  Array.from({ length }, (_, index) => make(index));
