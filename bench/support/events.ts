/** Made-up events for timing. */

import { createEventWriter } from "../../src/host/events.ts";
import type { Batch, TensorSpec } from "../../src/tensor/batch.ts";
import { Random } from "../../src/tensor/random.ts";
import { sizeOf } from "../../src/tensor/shape.ts";

const valuesInBatch = 2 ** 18;

/** Normal values on a grid of 2^-10, so that the peer need not round them. */
export function sampleFor({ shape }: TensorSpec, events = Math.floor(valuesInBatch / sizeOf(shape))): Batch {
  const random = new Random(1);
  return {
    events,
    tensors: [new Float32Array(events * sizeOf(shape)).map(() => Math.round(1024 * random.normal()) / 1024)],
  };
}

export async function writeRepeated(
  path: string,
  spec: TensorSpec,
  { events, tensors }: Batch,
  total: number,
): Promise<string> {
  const writer = await createEventWriter(path, [spec]);
  for (let left = total; left > 0; left -= events) writer.write({ events: Math.min(events, left), tensors });
  writer.finish();
  return path;
}
