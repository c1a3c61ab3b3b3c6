import type { EngineName } from "../execute/types.ts";
import { isQuantizer } from "../model/operations.ts";
import type { Model } from "../model/types.ts";
import { InputError, suggestNames } from "../tensor/errors.ts";
import { concatenated } from "../tensor/lists.ts";
import { Random } from "../tensor/random.ts";
import { sizeOf } from "../tensor/shape.ts";
import { checkEventCount, inBatches } from "./batches.ts";
import { divergence } from "./diagnosis.ts";
import { Exporter, type Sizes } from "./export.ts";
import { createJob, type Job, type Mode } from "./graph/job.ts";
import { Machine, type MachineOptions } from "./machine.ts";
import { metricNodes, metricsOf } from "./metrics.ts";
import type { Network } from "./network.ts";
import type { Rows } from "./network-graph.ts";
import { adam } from "./optimizers.ts";
import { createSplitter, type Splitter } from "./parts.ts";
import { kindsOfRows, Shipment } from "./replica.ts";
import { Session } from "./session.ts";
import type {
  Batches,
  Examples,
  Fit,
  FitOptions,
  Metrics,
  Numbers,
  Optimizer,
  TrainerOptions,
  Weights,
} from "./types.ts";

type Purpose = "metrics" | "outputs" | "ranges";

/** About how many elements a batch of predictions may fill. */
const predictionElements = 2 ** 21;
/** Deep networks on rows go past that, up to 16 times, for this many rows: fewer would not repay reading the weights. */
const predictionRows = 2048;

function eventsPerPrediction(net: Network, { counts = {}, events }: Examples): number {
  const means = Object.values(counts).map(
    (own) => Array.from(own).reduce((sum, count) => sum + count, 0) / events,
  );
  const rowsPerEvent = Math.max(1, ...means);
  const elements = net.nodes.reduce(
    (sum, { shape }, node) => sum + (net.rowsOf(node) ? sizeOf(shape) : 0),
    1,
  );
  const fitting = predictionElements / elements;
  const rows = means.length > 0 ? Math.max(fitting, Math.min(predictionRows, 16 * fitting)) : fitting;
  return Math.min(1024, Math.ceil(rows / rowsPerEvent)) || 1;
}

/** Holds a network's weights and trains them. Kernels are compiled when they are first needed. */
export class Trainer {
  readonly #net: Network;
  readonly #optimizer: Optimizer;
  readonly #split: Splitter;
  readonly #session: Session;
  readonly #options: MachineOptions;
  readonly #machines = new Map<Purpose, Machine>();
  /** The version of the weights that each machine holds. */
  readonly #versions = new WeakMap<Machine, number>();
  readonly #jobs = new Map<Purpose, Job>();
  readonly #variableCount: number;
  #unusedRows: readonly Rows[] | undefined;

  constructor(net: Network, { optimizer = adam(), mostElements, engine, threads }: TrainerOptions = {}) {
    this.#net = net;
    this.#optimizer = optimizer;
    this.#variableCount = net.variables.length;
    this.#split = createSplitter(net, mostElements);
    this.#session = new Session(net, optimizer, this.#split, { engine, threads, element: "f32" });
    // At a quantiser, float32's rounding errors would become whole codes.
    const isQuantized =
      net.nodes.some(isQuantizer) || [...net.specials.values()].some(({ kind }) => kind === "grid");
    this.#options = { engine, threads, element: isQuantized ? "f64" : "f32" };
  }

  /** The engine that takes the steps, once one has been taken. */
  get engine(): EngineName | undefined {
    return this.#session.engine;
  }

  /** Trains for a number of epochs. */
  async fit(batches: Batches, options: FitOptions): Promise<Fit> {
    this.#requireSameNetwork();
    const { runEpochs } = await import("./fit.ts");
    const evaluate = (validation: Batches): Promise<Metrics> => this.evaluate(validation);
    return runEpochs(
      { net: this.#net, optimizer: this.#optimizer, session: this.#session, evaluate },
      batches,
      options,
    );
  }

  /** One step. `share` is how much of training is done, for the schedules. */
  async step(batch: Examples, share = 0): Promise<Metrics> {
    this.#requireSameNetwork();
    const sums: number[] = [];
    await this.#session.step(batch, share, sums);
    return metricsOf(this.#net, sums);
  }

  /** What a step would minimise on this batch, and its gradients, in float64. It changes nothing. */
  gradients(batch: Examples): ReturnType<Session["gradients"]> {
    return this.#session.gradients(batch);
  }

  /** The loss and the metrics in evaluation mode. */
  async evaluate(batches: Batches): Promise<Metrics> {
    const sums = metricNodes(this.#net).map(() => 0);
    const split = this.#split;
    async function* read(random: Random): AsyncIterable<Examples> {
      for await (const batch of batches.read(random)) yield* split(batch);
    }
    await this.#run("metrics", { read }, async (machine, shipment) => {
      for (const at of sums.keys()) sums[at] += machine.number(at);
      const { loss } = metricsOf(this.#net, sums);
      if (Number.isFinite(loss)) return;
      const job = this.#jobFor("metrics");
      const probe = await Machine.probe(this.#net, job, shipment, this.weights(), this.#options.element);
      throw divergence(`evaluation after step ${this.#session.steps}`, `the loss is ${loss}`, job, probe);
    });
    return metricsOf(this.#net, sums);
  }

  /** Each output in evaluation mode, row after row. */
  async predict(data: Examples): Promise<Record<string, Float64Array>> {
    const net = this.#net;
    const batches = inBatches(this.#withUnusedRows(data), eventsPerPrediction(net, data), {
      shuffle: false,
      net,
    });
    const parts = net.outputs.map((): Numbers[] => []);
    await this.#run("outputs", batches, (machine) => {
      for (const [at, place] of machine.plan.results.entries()) parts[at].push(...machine.parts(place));
    });
    return Object.fromEntries(
      net.outputs.map(({ name }, at) => [name, concatenated(Float64Array, parts[at])]),
    );
  }

  /** Sets each tracked range to the extremes that these events reach in evaluation mode. */
  async measureRanges(batches: Batches): Promise<void> {
    const states = [...this.#jobFor("ranges").changes.keys()];
    if (states.length === 0) return;
    const weights = { ...this.weights() };
    for (const { name, initial } of states) weights[name] = initial;
    const keep = (machine: Machine): void => {
      for (const state of states) {
        weights[state.name] = Float32Array.from(machine.read("changes", state));
        machine.write("values", state, weights[state.name]);
      }
    };
    await this.#run("ranges", batches, keep, weights);
    this.load(weights);
  }

  weights(): Weights {
    this.#requireSameNetwork();
    return this.#session.read("values");
  }

  /** Sets the variables that are named, and leaves the others. */
  load(weights: Readonly<Record<string, Numbers>>): void {
    const state = this.#session.save();
    const values = { ...state.values };
    for (const [name, given] of Object.entries(weights)) {
      if (!Object.hasOwn(values, name))
        throw new InputError(
          `weights "${name}"`,
          "the network has no such variable",
          suggestNames(name, Object.keys(values)),
        );
      const { length } = values[name];
      values[name] = Float32Array.from(given);
      if (given.length !== length || !values[name].every(Number.isFinite))
        throw new InputError(
          `weights "${name}"`,
          `they must be ${length} finite numbers`,
          "Load weights of a network with the same layer.",
        );
    }
    this.#session.restore({ ...state, values });
  }

  /** The value in evaluation mode of a tensor that no event reaches, such as quantised weights. */
  read(tensor: number): Float64Array {
    return new Exporter(this.#net, this.weights()).valueOf(tensor);
  }

  /** Sets a parameter or a state. */
  write(tensor: number, values: Numbers): void {
    const variable = this.#net.variables.find(({ node }) => node === tensor);
    if (!variable)
      throw new InputError(
        this.#net.modelName,
        `tensor ${tensor} is no variable`,
        "Give what parameter or state returned.",
      );
    this.load({ [variable.name]: values });
  }

  /** The network in evaluation mode, for `compile` and `exportModel`. Rows such as nodes need `sizes`. */
  model({ sizes }: Readonly<{ sizes?: Sizes }> = {}): Model {
    return new Exporter(this.#net, this.#weightsForExport(), sizes).model();
  }

  /** The network in evaluation mode as an ONNX file, for one event with any number of rows. */
  async onnx({ padded = false }: Readonly<{ padded?: boolean }> = {}): Promise<Uint8Array> {
    const { networkAsOnnx } = await import("./onnx/export.ts");
    return networkAsOnnx(this.#net, this.#weightsForExport(), padded);
  }

  /** Frees the kernels and ends their threads. The weights stay, and so the trainer can still be used. */
  close(): void {
    this.#session.close();
    for (const machine of this.#machines.values()) machine.close();
    this.#machines.clear();
  }

  /** Rows that only the loss reads need no counts in a prediction. */
  #withUnusedRows(data: Examples): Examples {
    const net = this.#net;
    if (!this.#unusedRows) {
      const used = new Set(
        net.neededBy(net.outputs.map(({ node }) => node)).flatMap((node) => net.rowsAt(node)),
      );
      this.#unusedRows = kindsOfRows(net)
        .slice(1)
        .filter((rows) => !used.has(rows));
    }
    if (this.#unusedRows.length === 0) return data;
    checkEventCount(data);
    const none = this.#unusedRows.map(({ name }) => [name, new Int32Array(data.events)]);
    return { ...data, counts: { ...Object.fromEntries(none), ...data.counts } };
  }

  #weightsForExport(): Weights {
    const weights = this.weights();
    const ranges = [...this.#jobFor("ranges").changes.keys()];
    if (ranges.length > 0 && ranges.every(({ name }) => weights[name].every((value) => value === 0)))
      throw new InputError(
        this.#net.modelName,
        "its quantisers have seen no values, and so have no range",
        "Train it, or call measureRanges.",
      );
    return weights;
  }

  #requireSameNetwork(): void {
    if (this.#net.variables.length !== this.#variableCount)
      throw new InputError(
        this.#net.modelName,
        "layers were added after its trainer was made",
        "Finish the network first.",
      );
  }

  #jobFor(purpose: Purpose): Job {
    const net = this.#net;
    const mode: Mode = purpose === "ranges" ? purpose : "evaluation";
    const nodes = { metrics: metricNodes(net), outputs: net.outputs.map(({ node }) => node), ranges: [] }[
      purpose
    ];
    const job = this.#jobs.get(purpose) ?? createJob(net, mode, nodes);
    this.#jobs.set(purpose, job);
    return job;
  }

  async #run(
    purpose: Purpose,
    batches: Batches,
    collect: (machine: Machine, shipment: Shipment) => unknown,
    otherWeights?: Weights,
  ): Promise<void> {
    this.#requireSameNetwork();
    let ready: Machine | undefined;
    for await (const batch of batches.read(new Random(this.#net.seed))) {
      const shipment = new Shipment(this.#net, batch);
      if (batch.events === 0) continue;
      let machine = this.#machines.get(purpose);
      if (!machine?.fits(shipment)) {
        const earlier = machine;
        machine = await Machine.start(this.#net, this.#jobFor(purpose), shipment, this.#options, earlier);
        this.#machines.set(purpose, machine);
        earlier?.close();
      }
      const { version } = this.#session;
      if (otherWeights ? machine !== ready : this.#versions.get(machine) !== version)
        machine.load(otherWeights ?? this.weights());
      this.#versions.set(machine, version);
      ready = machine;
      machine.run(shipment);
      await collect(machine, shipment);
    }
    if (!ready && purpose !== "outputs")
      throw new InputError("the data", "there are no events to evaluate", "Check the cuts and the split.");
  }
}
