/** One training step on one thread, against PyTorch. */

import { sizeOf } from "../src/tensor/shape.ts";
import { Trainer } from "../src/train.ts";
import { printTable, runPython } from "./support.ts";
import { pytorchScript, type Workload, workloads } from "./train/workloads.ts";

const secondsEach = 3;
/** The CPU clock is too coarse for a single short step. */
const roundSeconds = 0.02;

function cpuSeconds(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

/** A step of the best round, with the copying of its batch: other work on the machine only ever adds time. */
async function bestStepSeconds({ net, batch }: Workload, engine: "native" | "wasm"): Promise<number> {
  const trainer = new Trainer(net, { engine, threads: 1 });
  const first = await trainer.step(batch);
  let [best, last] = [Infinity, first];
  for (const end = cpuSeconds() + secondsEach; cpuSeconds() < end; ) {
    const start = cpuSeconds();
    let steps = 0;
    for (; cpuSeconds() - start < roundSeconds; steps++) last = await trainer.step(batch);
    best = Math.min(best, (cpuSeconds() - start) / steps);
  }
  if (!(last.loss < first.loss)) throw new Error(`The loss did not fall on the ${engine} engine`);
  return best;
}

export async function run(): Promise<void> {
  const rows = [["workload", "parameters", "PyTorch, ms", "native, ms", "ratio", "WebAssembly, ms", "ratio"]];
  for (const [name, create] of Object.entries(workloads)) {
    const workload = create();
    const parameters = workload.net.variables.reduce(
      (count, { shape, isParameter }) => count + (isParameter ? sizeOf(shape) : 0),
      0,
    );
    const [theirParameters, theirs] =
      runPython(pytorchScript, name, `${secondsEach}`, `${roundSeconds}`)?.split("\n").map(Number) ?? [];
    if (theirs && theirParameters !== parameters) throw new Error(`The two ${name} networks differ`);
    const row = [name, `${parameters}`, theirs ? (1000 * theirs).toPrecision(3) : "skipped"];
    for (const engine of ["native", "wasm"] as const) {
      const ours = await bestStepSeconds(workload, engine);
      row.push((1000 * ours).toPrecision(3), theirs ? (theirs / ours).toFixed(2) : "");
    }
    rows.push(row);
  }
  console.log(printTable(rows));
}
