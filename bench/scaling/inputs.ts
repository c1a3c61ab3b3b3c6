/** Models and files of any size, drawn at random so that nothing has been tuned to them. */

import { createEventWriter, exportModel, Random } from "../../src/index.ts";
import { activation, dense, fixedPoint, Network, Trainer } from "../../src/train.ts";
import { sampleFor } from "../support/events.ts";

const eventsInBatch = 50_000;

/** A network with 5-bit weights and these widths, of which the first is its input's. */
export async function writeNetwork(path: string, [inputs, ...hidden]: readonly number[]): Promise<string> {
  const net = new Network("tagger", { seed: inputs });
  const weights = { quantizeWeights: fixedPoint("fixed<5,0,AP_RND>"), bias: false };
  const layers = hidden.flatMap((units) => [
    dense(units, weights),
    activation("relu"),
    fixedPoint("ufixed<6,2>"),
  ]);
  net.output(
    "score",
    net.chain(net.input("x", [inputs]), fixedPoint("fixed<8,3>"), ...layers, dense(1, weights)),
  );
  await exportModel(new Trainer(net).model(), path);
  return path;
}

/** Columns `f0`, `f1` and so on, and a `label` that depends on the first two. */
export async function writeTable(path: string, features: number, events: number): Promise<string> {
  const names = [...Array.from({ length: features }, (_, at) => `f${at}`), "label"];
  const writer = await createEventWriter(
    path,
    names.map((name) => ({ name, shape: [] })),
  );
  const random = new Random(events);
  const [pool] = sampleFor({ name: "pool", shape: [] }, 4 * eventsInBatch).tensors as Float32Array[];
  for (let left = events; left > 0; left -= eventsInBatch) {
    const count = Math.min(left, eventsInBatch);
    const columns = names
      .slice(1)
      .map(() => pool.subarray(random.integer(0, pool.length - count)).slice(0, count));
    const label = columns[0].map((value, row) => Number(value * columns[1][row] + 0.3 * random.normal() > 0));
    writer.write({ events: count, tensors: [...columns, label] });
  }
  writer.finish();
  return path;
}
