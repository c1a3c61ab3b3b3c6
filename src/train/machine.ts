import { type EngineName, entryName, type FloatArray, type Loaded } from "../execute/types.ts";
import { createEngine, type EngineOptions } from "../host/engine.ts";
import { arrayTypes } from "../kernel/memory.ts";
import type { Target } from "../kernel/types.ts";
import { InputError } from "../tensor/errors.ts";
import type { Job } from "./graph/job.ts";
import { rowsIn } from "./graph/tensor.ts";
import type { Capacities } from "./kernels/layouts.ts";
import { type Exchange, lowerJob, type Plan, type Request } from "./kernels/lower.ts";
import type { Place } from "./kernels/ports.ts";
import { type Settings, settingNames } from "./kernels/update.ts";
import { events, type NetworkGraph, type Rows, type Variable } from "./network-graph.ts";
import { kindsOfRows, Replica, type Shipment } from "./replica.ts";
import type { Numbers, Weights } from "./types.ts";

export type MachineOptions = EngineOptions &
  Omit<Request, "capacities" | "element"> &
  Readonly<{ element: "f32" | "f64" }>;
type Arena = "values" | "changes" | "first" | "second";

/** Roughly, the processor cycles that it takes to wake a thread and hear back, and to exchange one element. */
const wakingCycles = 300_000;
const exchangeCycles = 6;

/** Past this many rows, memory counts for more than the time to plan a kernel again. */
const manyRows = 2 ** 15;

/** Growing means planning again, so it goes in large strides. */
function roomFor(needed: number, isFixed: boolean): number {
  if (isFixed) return Math.max(1, needed);
  return needed > manyRows ? Math.ceil(1.125 * needed) : 2 ** Math.ceil(Math.log2(1.25 * needed + 1));
}

function capacitiesFor(net: NetworkGraph, shipment: Shipment, earlier: Capacities | undefined): Capacities {
  const capacities = new Map<Rows, number>();
  const roomOf = (rows: Rows): number => {
    const eventRoom = capacities.get(events) as number;
    if (rows.count !== undefined) return eventRoom * rows.count;
    if (rows.derived) {
      const { from, each } = rows.derived;
      return Math.ceil(((capacities.get(from) as number) + eventRoom * (each - 1)) / each);
    }
    const [needed, had] = [shipment.before(rows), earlier?.get(rows) ?? 0];
    return had > 0 && needed <= had ? had : roomFor(needed, rows === events && !earlier);
  };
  for (const rows of kindsOfRows(net)) capacities.set(rows, roomOf(rows));
  return capacities;
}

/** Unlike the emulator, training cannot change engine on the way: a seed would no longer decide the result. */
async function load(
  lower: (request: Readonly<{ target: Target }>) => Plan,
  options: EngineOptions,
): Promise<Loaded<Plan>> {
  const start = async (engine: EngineOptions["engine"]): Promise<Loaded<Plan>> =>
    (await createEngine({ ...options, engine }, true)(lower)).first;
  if ((options.engine ?? "auto") !== "auto") return start(options.engine);
  return start("native").catch((error) =>
    error instanceof InputError ? start("wasm") : Promise.reject(error),
  );
}

/**
 * A job's kernel on one or more threads. Each has all variables and its own events. After each phase their
 * sums over rows are added up and handed back, so that all take the step that one thread would.
 */
export class Machine {
  readonly plan: Plan;
  readonly engine: EngineName;
  readonly #capacities: Request["capacities"];
  readonly #replicas: readonly Replica[];
  readonly #helpers: Loaded<Plan>["helpers"];
  readonly #run: (phase: number) => void;
  /** Those that took the last batch. The first always does. */
  #busy: readonly Replica[];

  private constructor({ plan, engine, kernel, helpers }: Loaded<Plan>, { capacities, element }: Request) {
    this.plan = plan;
    this.engine = engine;
    this.#capacities = capacities;
    this.#helpers = helpers.filter((helper) => helper.isReady());
    this.#run = kernel.entry(entryName, 1);
    this.#replicas = [kernel, ...this.#helpers.map((helper) => helper.kernel)].map(
      ({ memory }) => new Replica(plan, new arrayTypes[element](memory as ArrayBuffer) as FloatArray),
    );
    this.#busy = this.#replicas.slice(0, 1);
  }

  /** It has room for `shipment`, and for all that `earlier` had room for. */
  static async start(
    net: NetworkGraph,
    job: Job,
    shipment: Shipment,
    options: MachineOptions,
    earlier?: Machine,
  ): Promise<Machine> {
    const capacities = capacitiesFor(net, shipment, earlier ? earlier.#capacities : undefined);
    const request = { ...options, capacities };
    const lower = ({ target }: Readonly<{ target: Target }>): Plan => {
      try {
        return lowerJob(net, job, request, target);
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        throw new InputError(
          `a batch of ${shipment.examples.events} events`,
          error.reason,
          "Use smaller batches, or smaller layers.",
        );
      }
    };
    return new Machine(await load(lower, options), request);
  }

  /** Runs one batch on a kernel that keeps every layer's result, and takes no step. */
  static async probe(
    net: NetworkGraph,
    job: Job,
    shipment: Shipment,
    weights: Weights,
    element: MachineOptions["element"],
    noiseKey = 0,
  ): Promise<Machine> {
    const machine = await Machine.start(net, job, shipment, { element, engine: "wasm", keepsLayers: true });
    machine.load(weights);
    machine.run(shipment, noiseKey);
    return machine;
  }

  fits(shipment: Shipment): boolean {
    for (const [rows, capacity] of this.#capacities)
      if (!rows.derived && shipment.before(rows) > capacity) return false;
    return true;
  }

  run(shipment: Shipment, noiseKey = 0): void {
    this.#employ(this.#threadsFor(shipment));
    const { events: count } = shipment.examples;
    const startOf = (thread: number): number => Math.floor((thread * count) / this.#busy.length);
    for (const [thread, replica] of this.#busy.entries())
      replica.load(shipment, startOf(thread), startOf(thread + 1), noiseKey);
    if (this.plan.phases.some(({ calls }) => calls.length > 0)) {
      shipment.refuseLongEvents();
      // The alarm comes too late for host steps, which would stumble on such values first.
      this.#refuseNonFinite(shipment);
    }
    this.plan.phases.forEach(({ exchanges, calls }, phase) => {
      this.#runEverywhere(phase + 1);
      if (this.#busy.length > 1) for (const exchange of exchanges) this.#exchange(exchange);
      for (const call of calls)
        for (const [thread, replica] of this.#busy.entries()) replica.call(call, this.#busy[thread - 1]);
    });
    if (this.#busy[0].numberAt(this.plan.alarm) !== 0) this.#refuseNonFinite(shipment);
  }

  /** Applies the changes of the last run. Returns false, having changed nothing, if any was not finite. */
  update(settings: Settings): boolean {
    const start = this.#busy[0].indexOf(this.plan.arenas.settings);
    for (const { floats } of this.#busy)
      for (const [at, name] of settingNames.entries()) floats[start + at] = settings[name];
    this.#runEverywhere(this.plan.phases.length + 1);
    return Number.isFinite(this.#busy[0].numberAt(this.plan.arenas.norm));
  }

  /** A result that is one number for the batch. */
  number(result: number): number {
    return this.#busy[0].numberAt(this.plan.results[result].address);
  }

  /** The tensor's rows, in one part from each thread. */
  parts(place: Place): FloatArray[] {
    return this.#busy.slice(0, rowsIn(place.shape) ? undefined : 1).map((replica) => replica.read(place));
  }

  read(arena: Arena, variable: Variable): FloatArray {
    return this.#busy[0].read(this.plan.variables.get(variable) as Place, this.plan.arenas[arena]);
  }

  write(arena: Arena, variable: Variable, values: Numbers): void {
    for (const replica of this.#busy)
      replica.write(this.plan.variables.get(variable) as Place, this.plan.arenas[arena], values);
  }

  load(weights: Weights, arena: Arena = "values"): void {
    for (const variable of this.plan.variables.keys()) this.write(arena, variable, weights[variable.name]);
  }

  close(): void {
    for (const helper of this.#helpers) helper.close();
  }

  #refuseNonFinite(shipment: Shipment): void {
    for (const source of this.plan.sources.keys()) if ("shape" in source) shipment.refuseNonFinite(source);
  }

  /** As many as repay their waking and their exchanges. The batch alone decides, so that results repeat. */
  #threadsFor(shipment: Shipment): number {
    const most = Math.min(this.#replicas.length, shipment.examples.events);
    if (most < 2) return 1;
    const { cyclesPerRow, phases } = this.plan;
    const work = [...cyclesPerRow].reduce((cycles, [rows, each]) => cycles + each * shipment.before(rows), 0);
    const exchanged = phases
      .flatMap(({ exchanges }) => exchanges)
      .reduce((elements, { storage }) => elements + storage.elements, 0);
    const cyclesWith = (threads: number): number =>
      threads === 1
        ? work
        : work / threads + (phases.length + 1) * wakingCycles + threads * exchanged * exchangeCycles;
    let best = 1;
    for (let threads = 2; threads <= most; threads++)
      if (cyclesWith(threads) < cyclesWith(best)) best = threads;
    return best;
  }

  /** A thread that sat out has missed steps, and so gets the variables and their moments afresh. */
  #employ(threads: number): void {
    if (threads === this.#busy.length) return;
    const [own] = this.#replicas;
    const [start, end] = [this.plan.arenas.values, this.plan.arenas.inUse].map((address) =>
      own.indexOf(address),
    );
    for (const { floats } of this.#replicas.slice(this.#busy.length, threads))
      floats.set(own.floats.subarray(start, end), start);
    this.#busy = this.#replicas.slice(0, threads);
  }

  #runEverywhere(phase: number): void {
    const helpers = this.#helpers.slice(0, this.#busy.length - 1);
    for (const helper of helpers) helper.start(phase);
    this.#run(phase);
    for (const helper of helpers) helper.wait();
  }

  #exchange({ storage, combination }: Exchange): void {
    const start = this.#replicas[0].indexOf(storage.address);
    const [total, ...others] = this.#busy.map(({ floats }) =>
      floats.subarray(start, start + storage.elements),
    );
    for (const other of others) {
      if (combination === "add") for (let at = 0; at < total.length; at++) total[at] += other[at];
      else
        for (let at = 0; at < total.length; at++)
          total[at] = (combination === "minimum" ? Math.min : Math.max)(total[at], other[at]);
    }
    for (const other of others) other.set(total);
  }
}
