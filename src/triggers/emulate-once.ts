import { type Batch, openEmulator, type Program } from "../index.ts";
import type { EngineOptions } from "../toolkit.ts";

export async function emulateOnce(
  program: Program,
  batch: Batch,
  { engine, threads }: EngineOptions,
): Promise<Readonly<{ tensors: readonly (Float32Array | Float64Array)[]; overflows: readonly number[] }>> {
  const emulator = await openEmulator(program, { engine, threads });
  try {
    return { tensors: emulator.run(batch).tensors, overflows: emulator.overflows };
  } finally {
    emulator.close();
  }
}
