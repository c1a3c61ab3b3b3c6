/** A user's program that touches each public entry. It is only type-checked. */

import { compile, InputError, openEmulator, ProgramBuilder } from "trigsmith";
import { submit } from "trigsmith/batch";
import { clusterJets, fourMomentum } from "trigsmith/toolkit";
import { dense, Network, Trainer } from "trigsmith/train";
import { run, study } from "trigsmith/triggers";

const net = new Network("tagger");
net.output("score", net.chain(net.input("x", [4]), dense(1)));
const { report } = await compile(new Trainer(net).model(), "build", { target: "xilinx" });
export const luts: number = report.estimate.lut;

const builder = new ProgramBuilder("sum");
builder.output("y", builder.input("x", { bits: 4 }).add(1));
export const [[sum]] = (await openEmulator(builder.build())).runEvent([[3]]);

const particle = fourMomentum({ pt: 10, eta: 0, phi: 0, energy: 10 });
export const pt: number = clusterJets([particle], { algorithm: "anti-kt", radius: 0.4, minPtGeV: 5 })[0].pt;

export const sample: string = (await study("tau", "study")).sample;
export const warnings: readonly string[] | undefined = (await run("tau", "regions.parquet", "out.csv"))
  .warnings;
export const place: string = new InputError("file", "reason", "Remedy.").place;
await submit(
  { command: "emulate", source: "build", data: "events.npz", out: "out.npz" },
  { scheduler: "slurm", shards: 4 },
);

// @ts-expect-error: a misspelt value must not compile, as it would if the types had decayed to `any`.
await compile("model.onnx", "build", { target: "xilinks" });
// @ts-expect-error: nor must a misspelt option.
await run("tau", "regions.parquet", "out.csv", { thread: 2 });
