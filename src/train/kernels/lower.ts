/** Compiles a job to a kernel. */

import { entryName, type Lowered } from "../../execute/types.ts";
import { KernelBuilder } from "../../kernel/builder.ts";
import { bytesOf, type Element, type Target } from "../../kernel/types.ts";
import { sizeOf } from "../../tensor/shape.ts";
import type { Job } from "../graph/job.ts";
import { copy } from "../graph/operations.ts";
import type { HostRoutine } from "../graph/routine.ts";
import { attribute, type Combination, rowsIn, type Tensor } from "../graph/tensor.ts";
import {
  events,
  type Feed,
  type Link,
  type NetworkGraph,
  type Rows,
  type Variable,
} from "../network-graph.ts";
import type { Optimizer } from "../types.ts";
import { allocate } from "./allocation.ts";
import { countUses, intoChains } from "./chains.ts";
import { StepEmitter } from "./emit.ts";
import { chooseStored, fuseEpilogues, isPartial } from "./fusion.ts";
import { type Capacities, Layouts, plainBase } from "./layouts.ts";
import { Planner } from "./planner.ts";
import { type Place, Ports } from "./ports.ts";
import { type Call, costOf, type Layout, readsOf, type Step, type Storage } from "./steps.ts";
import { type Arenas, UpdateEmitter } from "./update.ts";

export type Request = Readonly<{
  element: Element;
  capacities: Capacities;
  /** With one, the last phase applies the job's changes. */
  optimizer?: Pick<Optimizer, "layerwise"> | undefined;
  /** Keeps every layer's result, to find where a NaN began. */
  keepsLayers?: boolean | undefined;
}>;

/** What threads must combine after a phase, since each has seen only its own rows. */
export type Exchange = Readonly<{ storage: Storage; combination: Combination }>;

/** What the host does after a phase, in this order. */
type Pause = Readonly<{ exchanges: Exchange[]; calls: Call<HostRoutine>[] }>;

/** The kernel takes the number of a phase, from 1 up. The places of variables count from the start of an arena. */
export type Plan = Lowered &
  Pick<StepEmitter, "rows" | "noiseKey"> &
  Readonly<{
    phases: readonly Pause[];
    /** Where the list of each event's first row is, for each kind of rows. */
    starts: ReadonlyMap<Rows, number>;
    arenas: Arenas;
    variables: ReadonlyMap<Variable, Place>;
    /** Only those that the job reads. */
    sources: ReadonlyMap<Feed | Link, Storage>;
    results: readonly Place[];
    alarm: number;
    /** An estimate of the work that each row of a kind brings. */
    cyclesPerRow: ReadonlyMap<Rows, number>;
    /** What each step wrote, in order. */
    written: readonly Readonly<{ tensor: Tensor; place: Place }>[];
  }>;

type Phase = Readonly<{ steps: Step[]; exchanges: Exchange[]; onHost: Step[] }>;

/** A phase ends when a step needs a sum over all rows, and where the host has work. */
function splitIntoPhases(steps: readonly Step[]): Phase[] {
  const phases: Phase[] = [{ steps: [], exchanges: [], onHost: [] }];
  for (const step of steps) {
    const { exchanges, onHost } = phases[phases.length - 1];
    if (step.call && "compute" in step.call.routine) {
      onHost.push(step);
      continue;
    }
    const awaitsSum = readsOf(step).some(({ storage }) => exchanges.some((each) => each.storage === storage));
    if (awaitsSum || onHost.length > 0) phases.push({ steps: [], exchanges: [], onHost: [] });
    const phase = phases[phases.length - 1];
    phase.steps.push(step);
    if (isPartial(step))
      phase.exchanges.push({ storage: step.destination.storage, combination: step.reduces ?? "add" });
  }
  return phases;
}

function cyclesPerRow(steps: readonly Step[], lanes: number): Map<Rows, number> {
  const cycles = new Map<Rows, number>();
  const count = (rows: Rows | undefined, each: number): void => {
    if (rows?.derived) count(rows.derived.from, each / rows.derived.each);
    else if (rows) cycles.set(rows, (cycles.get(rows) ?? 0) + each);
  };
  for (const { loops, product, value, call } of steps) {
    const vectors = sizeOf(loops.map((loop) => loop.count)) / lanes;
    count(loops.find((loop) => loop.rows)?.rows, vectors * (product ? 0.5 : 2 + costOf(value) / 2));
    if (call && "emit" in call.routine) count(rowsIn(call.results[0].shape), call.routine.cyclesPerRow ?? 0);
  }
  return cycles;
}

/** Has each tensor computed straight into its layout where it can be, and otherwise copied there. */
function pin(wanted: readonly (readonly [Tensor, Layout])[]): Map<Tensor, Layout> {
  const pinned = new Map<Tensor, Layout>();
  for (const [tensor, layout] of wanted) {
    const base = plainBase(tensor);
    const isFree =
      base && ["map", "reduce", "contract", "fold", "scatter"].includes(base.op) && !pinned.has(base);
    pinned.set(isFree ? base : attribute(copy(tensor), tensor.origin), layout);
  }
  return pinned;
}

export function lowerJob(net: NetworkGraph, job: Job, request: Request, target: Target): Plan {
  const { element, capacities, optimizer, keepsLayers = false } = request;
  const builder = new KernelBuilder(target);
  const layouts = new Layouts(target.lanes, capacities);
  const ports = new Ports(builder, layouts, request, net.variables);
  const emitter = new StepEmitter(builder, element, [...capacities.keys()]);
  const results = job.results.map((tensor) => [tensor, ports.reserve(tensor.shape)] as const);
  const alarm = ports.reserve([]);
  const pinned = pin([
    ...results,
    [job.alarm, alarm],
    ...[...job.changes].map(([variable, tensor]) => [tensor, ports.inArena("changes", variable)] as const),
  ]);

  const planner = new Planner(layouts);
  for (const tensor of chooseStored([...pinned.keys(), ...job.makers], layouts, keepsLayers))
    planner.add(tensor, pinned.get(tensor) ?? ports.ofLeaf(tensor));
  const steps = keepsLayers ? planner.steps : fuseEpilogues(planner.steps, target.lanes);
  const phases = splitIntoPhases(steps);
  const work = cyclesPerRow(steps, (4 * target.lanes) / bytesOf(element));
  const uses = countUses(steps);
  const chains = phases.map((own) =>
    keepsLayers ? [{ steps: own.steps }] : intoChains(own.steps, uses, layouts),
  );

  const emitUpdate = (how: Pick<Optimizer, "layerwise">): void => {
    const segments = [...job.changes.keys()].map((variable) => {
      const { address: start, shape, pitch } = ports.variables.get(variable) as Place;
      return {
        variable,
        start,
        end: start + (layouts.elements(shape, pitch) - target.lanes) * bytesOf(element),
      };
    });
    new UpdateEmitter(builder, element, ports.arenas).emit(
      segments,
      how,
      results[results.length - 1][1].storage.address,
    );
  };
  builder.entry(entryName, (phase) => {
    const during = (number: number, emit: () => void): void =>
      builder.when(builder.compare("equal", phase, number), emit);
    chains.forEach((own, at) => {
      during(at + 1, () => emitter.emitPhase(own));
    });
    if (optimizer) during(phases.length + 1, () => builder.outline(() => emitUpdate(optimizer)));
  });

  // Whatever grows with the rows is placed last, so that it moves nothing that the code names.
  const starts = new Map(
    [...capacities.keys()].map((kind) => [kind, builder.memory.reserve(4 * layouts.room(events) + 4)]),
  );
  ports.placeRows();
  const inOrder = phases.flatMap(({ onHost }, at) => [...chains[at], { steps: onHost }]);
  allocate(inOrder, bytesOf(element), builder.memory, !keepsLayers);
  emitter.writeList();

  const placeOf = ({ shape }: Tensor, { storage, pitch }: Layout): Place => ({
    address: storage.address,
    width: layouts.width(shape),
    pitch,
    shape,
  });
  const written = new Set(steps.flatMap((step) => (step.destination.isIndex ? [] : step.tensor)));
  return {
    rows: emitter.rows,
    starts,
    noiseKey: emitter.noiseKey,
    arenas: ports.arenas,
    variables: ports.variables,
    sources: ports.sources,
    kernel: builder.build(),
    capacity: 0,
    cyclesPerRow: work,
    alarm: alarm.storage.address,
    phases: phases.map(({ exchanges, onHost }) => ({
      exchanges,
      calls: onHost.map(({ call }) => call as Call<HostRoutine>),
    })),
    results: results.map(([tensor, layout]) => placeOf(tensor, layout)),
    written: [...planner.placed]
      .filter(([tensor]) => written.has(tensor.op === "result" ? tensor.operands[0] : tensor))
      .map(([tensor, layout]) => ({ tensor, place: placeOf(tensor, layout) })),
  };
}
