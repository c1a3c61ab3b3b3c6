import { InputError } from "../tensor/errors.ts";
import { type DivergenceError, divergence } from "./diagnosis.ts";
import { createJob, type Job } from "./graph/job.ts";
import type { Settings } from "./kernels/update.ts";
import { Machine, type MachineOptions } from "./machine.ts";
import { metricNodes } from "./metrics.ts";
import type { Network } from "./network.ts";
import type { Variable } from "./network-graph.ts";
import { MeanChanges, type Splitter } from "./parts.ts";
import { Shipment } from "./replica.ts";
import type { Examples, Optimizer, Weights } from "./types.ts";

const arenas = ["values", "first", "second"] as const;

/** All that the next step depends on: the variables, the optimiser's two moments, and the steps taken. */
export type TrainingState = Readonly<Record<(typeof arenas)[number], Weights>> & Readonly<{ steps: number }>;

/** Takes training steps. The state lives in the kernel's memory once there is a kernel. */
export class Session {
  steps = 0;
  /** Changes whenever the variables may have. */
  version = 0;
  readonly #net: Network;
  readonly #optimizer: Optimizer;
  readonly #split: Splitter;
  readonly #options: MachineOptions;
  readonly #scheduled: readonly Variable[];
  #job: Job | undefined;
  #machine: Machine | undefined;
  #precise: Machine | undefined;
  #parked: TrainingState;

  constructor(net: Network, optimizer: Optimizer, split: Splitter, options: MachineOptions) {
    this.#split = split;
    [this.#net, this.#optimizer, this.#options] = [net, optimizer, { ...options, optimizer }];
    this.#scheduled = net.variables.filter(({ schedule }) => schedule);
    const zeros = (): Weights => this.#each(({ initial }) => new Float32Array(initial.length));
    this.#parked = {
      values: this.#each(({ initial }) => initial),
      first: zeros(),
      second: zeros(),
      steps: 0,
    };
  }

  get engine(): Machine["engine"] | undefined {
    return this.#machine?.engine;
  }

  /** Copies. */
  read(arena: (typeof arenas)[number]): Weights {
    return this.#each(
      (variable) =>
        new Float32Array(this.#machine?.read(arena, variable) ?? this.#parked[arena][variable.name]),
    );
  }

  save(): TrainingState {
    return {
      values: this.read("values"),
      first: this.read("first"),
      second: this.read("second"),
      steps: this.steps,
    };
  }

  restore(state: TrainingState): void {
    [this.#parked, this.steps] = [state, state.steps];
    this.version++;
    for (const arena of arenas) this.#machine?.load(state[arena], arena);
  }

  /** Adds the step's totals and weights to `sums`. `share` is how much of training is done. */
  async step(batch: Examples, share: number, sums: number[]): Promise<void> {
    const own = new Array<number>(2 * this.#net.metrics.length).fill(0);
    let [done, mean] = [0, undefined as MeanChanges | undefined];
    for await (const part of this.#split(batch)) {
      const shipment = new Shipment(this.#net, part);
      if (part.events === 0) return;
      const noiseKey = this.#noiseKey + Math.imul(done, 0x1b87_3593);
      const machine = this.#machine?.fits(shipment) ? this.#machine : await this.#grow(shipment);
      this.version++;
      for (const variable of this.#scheduled)
        machine.write("values", variable, [variable.schedule?.(share) as number]);
      machine.run(shipment, noiseKey);
      for (const at of own.keys()) own[at] += machine.number(at);
      done += part.events;
      if (part.events < batch.events) {
        mean ??= new MeanChanges(this.#trainingJob().changes.keys());
        if (!mean.add(machine, part.events / batch.events)) throw await this.#explain(shipment, noiseKey);
        if (done < batch.events) continue;
        mean.handTo(machine);
      }
      if (!machine.update(this.#settingsAt(share))) throw await this.#explain(shipment, noiseKey);
    }
    for (const [at, sum] of own.entries()) sums[at] = (sums[at] ?? 0) + sum;
    this.steps++;
  }

  /** The gradient of each parameter in float64, and the number that they are gradients of. Changes nothing. */
  async gradients(
    batch: Examples,
  ): Promise<Readonly<{ objective: number; gradients: Record<string, Float64Array> }>> {
    const shipment = new Shipment(this.#net, batch);
    if (!this.#precise?.fits(shipment))
      this.#precise = await Machine.start(this.#net, this.#trainingJob(), shipment, {
        element: "f64",
        engine: "wasm",
      });
    const machine = this.#precise;
    machine.load(this.read("values"));
    machine.run(shipment, this.#noiseKey);
    const parameters = this.#net.variables.filter(({ isParameter }) => isParameter);
    return {
      objective: machine.number(2 * this.#net.metrics.length),
      gradients: Object.fromEntries(
        parameters.map((variable) => [variable.name, Float64Array.from(machine.read("changes", variable))]),
      ),
    };
  }

  close(): void {
    this.#parked = this.save();
    this.#machine?.close();
    this.#machine = undefined;
  }

  get #noiseKey(): number {
    return Math.imul(this.#net.seed, 0x2c1b_3c6d) + Math.imul(this.steps, 0x297a_2d39);
  }

  #settingsAt(share: number): Settings {
    const { learningRate, beta1, beta2, epsilon, weightDecay, clipNorm } = this.#optimizer;
    const [firstCorrection, secondCorrection] = [beta1, beta2].map(
      (beta) => 1 / (1 - beta ** (this.steps + 1)),
    );
    return {
      rate: learningRate(share),
      beta1,
      beta2,
      firstCorrection,
      secondCorrection,
      epsilon,
      weightDecay,
      clipNorm,
    };
  }

  #each(work: (variable: Variable) => Float32Array): Weights {
    return Object.fromEntries(this.#net.variables.map((variable) => [variable.name, work(variable)]));
  }

  #trainingJob(): Job {
    const net = this.#net;
    if (net.losses.length === 0)
      throw new InputError(net.modelName, "the network has no loss", "Call minimize on it.");
    this.#job ??= createJob(net, "training", metricNodes(net));
    if (![...this.#job.changes.keys()].some(({ isParameter }) => isParameter))
      throw new InputError(
        net.modelName,
        "no parameter has a gradient",
        "Check that the loss is computed from the layers, and that no argMax or rounding lies between.",
      );
    return this.#job;
  }

  async #grow(shipment: Shipment): Promise<Machine> {
    const machine = await Machine.start(
      this.#net,
      this.#trainingJob(),
      shipment,
      this.#options,
      this.#machine,
    );
    this.close();
    this.#machine = machine;
    this.restore(this.#parked);
    return machine;
  }

  async #explain(shipment: Shipment, noiseKey: number): Promise<DivergenceError> {
    const job = this.#trainingJob();
    const machine = await Machine.probe(this.#net, job, shipment, this.read("values"), "f32", noiseKey);
    const loss = machine.number(2 * this.#net.metrics.length);
    const what = Number.isFinite(loss)
      ? "a gradient or a state is too large, or not a number"
      : `the loss is ${loss}`;
    return divergence(`training step ${this.steps + 1}`, what, job, machine);
  }
}
