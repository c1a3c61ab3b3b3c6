import type { EngineName, FloatArray, Loaded } from "../execute/types.ts";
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
import { Crew, cutsOf, mostPieces } from "./pieces.ts";
import { kindsOfRows, Replica, type Shipment } from "./replica.ts";
import type { Numbers, Weights } from "./types.ts";

export type MachineOptions = EngineOptions &
  Omit<Request, "capacities" | "element"> &
  Readonly<{ element: "f32" | "f64" }>;
type Arena = "values" | "changes" | "first" | "second";

/** Past this many rows, memory counts for more than the time to plan a kernel again. */
const manyRows = 2 ** 15;

/** Growing means planning again, so it goes in large strides. */
function ampleRoom(rows: Rows, needed: number, earlier: Capacities | undefined): number {
  if (rows === events && !earlier) return Math.max(1, needed);
  const had = earlier?.get(rows) ?? 0;
  if (had > 0 && needed <= had) return had;
  return needed > manyRows ? Math.ceil(1.125 * needed) : 2 ** Math.ceil(Math.log2(1.25 * needed + 1));
}

/** `roomFor` gives the room for rows whose number the batch decides. */
function capacitiesFor(net: NetworkGraph, roomFor: (rows: Rows) => number): Capacities {
  const capacities = new Map<Rows, number>();
  const roomOf = (rows: Rows): number => {
    const eventRoom = capacities.get(events) as number;
    if (rows.count !== undefined) return eventRoom * rows.count;
    if (rows.derived) {
      const { from, each } = rows.derived;
      return Math.ceil(((capacities.get(from) as number) + eventRoom * (each - 1)) / each);
    }
    return roomFor(rows);
  };
  for (const rows of kindsOfRows(net)) capacities.set(rows, roomOf(rows));
  return capacities;
}

/** Unlike the emulator, training cannot change engine on the way: a seed would no longer decide the result. */
async function load(
  lower: (request: Readonly<{ target: Target }>) => Plan,
  options: EngineOptions,
): Promise<Loaded<Plan>> {
  const threads = options.threads && Math.min(options.threads, mostPieces);
  const start = async (engine: EngineOptions["engine"]): Promise<Loaded<Plan>> =>
    (await createEngine({ engine, threads }, true)(lower)).first;
  if ((options.engine ?? "auto") !== "auto") return start(options.engine);
  return start("native").catch((error) =>
    error instanceof InputError ? start("wasm") : Promise.reject(error),
  );
}

/**
 * A job's kernel. Each piece of a batch has a replica, with all variables and its own events. After each phase
 * their sums over rows are added up in order and handed back. The first replica alone takes the step.
 */
export class Machine {
  readonly plan: Plan;
  readonly engine: EngineName;
  readonly #request: Request & MachineOptions;
  readonly #crew: Crew;
  readonly #replicas: Replica[] = [];
  /** Those that took the last batch. The first always does. */
  #busy: readonly Replica[] = [];
  /** How many replicas, from the first, hold the current variables. */
  #current = 1;

  private constructor(loaded: Loaded<Plan>, request: Request & MachineOptions) {
    this.plan = loaded.plan;
    this.engine = loaded.engine;
    this.#request = request;
    this.#crew = new Crew(loaded);
    this.#employ(1);
  }

  /** It has room for `shipment`, and if memory allows, for somewhat more and for all that `earlier` had room for. */
  static async start(
    net: NetworkGraph,
    job: Job,
    shipment: Shipment,
    options: MachineOptions,
    earlier?: Machine,
  ): Promise<Machine> {
    const startWith = async (roomFor: (rows: Rows) => number): Promise<Machine> => {
      const request = { ...options, capacities: capacitiesFor(net, roomFor) };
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
    };
    const had = earlier ? earlier.#request.capacities : undefined;
    return startWith((rows) => ampleRoom(rows, shipment.before(rows), had)).catch((error) =>
      error instanceof InputError
        ? startWith((rows) => Math.max(1, shipment.before(rows)))
        : Promise.reject(error),
    );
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
    for (const [rows, capacity] of this.#request.capacities)
      if (!rows.derived && shipment.before(rows) > capacity) return false;
    return true;
  }

  run(shipment: Shipment, noiseKey = 0): void {
    // A probe looks for a fault in one place.
    const cuts = this.#request.keepsLayers ? [0, shipment.examples.events] : cutsOf(this.plan, shipment);
    this.#employ(cuts.length - 1);
    for (const [piece, replica] of this.#busy.entries())
      replica.load(shipment, cuts[piece], cuts[piece + 1], noiseKey);
    if (this.plan.phases.some(({ calls }) => calls.length > 0)) {
      shipment.refuseLongEvents();
      // The alarm comes too late for host steps, which would stumble on such values first.
      this.#refuseNonFinite(shipment);
    }
    this.plan.phases.forEach(({ exchanges, calls }, phase) => {
      this.#crew.run(phase + 1, this.#busy.length);
      const isLast = phase === this.plan.phases.length - 1 && calls.length === 0;
      if (this.#busy.length > 1) for (const exchange of exchanges) this.#exchange(exchange, !isLast);
      for (const call of calls)
        for (const [piece, replica] of this.#busy.entries()) replica.call(call, this.#busy[piece - 1]);
    });
    if (this.#busy[0].numberAt(this.plan.alarm) !== 0) this.#refuseNonFinite(shipment);
  }

  /** Applies the changes of the last run. Returns false, having changed nothing, if any was not finite. */
  update(settings: Settings): boolean {
    const start = this.#busy[0].indexOf(this.plan.arenas.settings);
    for (const [at, name] of settingNames.entries()) this.#busy[0].floats[start + at] = settings[name];
    this.#crew.run(this.plan.phases.length + 1, 1);
    this.#current = 1;
    return Number.isFinite(this.#busy[0].numberAt(this.plan.arenas.norm));
  }

  /** A result that is one number for the batch. */
  number(result: number): number {
    return this.#busy[0].numberAt(this.plan.results[result].address);
  }

  /** The tensor's rows, in one part from each piece. */
  parts(place: Place): FloatArray[] {
    return this.#busy.slice(0, rowsIn(place.shape) ? undefined : 1).map((replica) => replica.read(place));
  }

  read(arena: Arena, variable: Variable): FloatArray {
    return this.#busy[0].read(this.plan.variables.get(variable) as Place, this.plan.arenas[arena]);
  }

  write(arena: Arena, variable: Variable, values: Numbers): void {
    this.#busy[0].write(this.plan.variables.get(variable) as Place, this.plan.arenas[arena], values);
    this.#current = 1;
  }

  load(weights: Weights, arena: Arena = "values"): void {
    for (const variable of this.plan.variables.keys()) this.write(arena, variable, weights[variable.name]);
  }

  close(): void {
    this.#crew.close();
  }

  #refuseNonFinite(shipment: Shipment): void {
    for (const source of this.plan.sources.keys()) if ("shape" in source) shipment.refuseNonFinite(source);
  }

  #employ(pieces: number): void {
    while (this.#replicas.length < pieces) {
      const floats = new arrayTypes[this.#request.element](this.#crew.addPiece().memory as ArrayBuffer);
      this.#replicas.push(new Replica(this.plan, floats));
    }
    if (pieces !== this.#busy.length) this.#busy = this.#replicas.slice(0, pieces);
    const [own] = this.#busy;
    const [start, end] = [own.indexOf(this.plan.arenas.values), own.indexOf(this.plan.arenas.changes)];
    for (; this.#current < pieces; this.#current++)
      this.#busy[this.#current].floats.set(own.floats.subarray(start, end), start);
  }

  #exchange({ storage, combination }: Exchange, handsBack: boolean): void {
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
    if (handsBack) for (const other of others) other.set(total);
  }
}
