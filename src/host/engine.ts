import { availableParallelism } from "node:os";
import {
  chunkBytes,
  type Engine,
  type Loaded,
  type Lowered,
  type Request,
  type Started,
} from "../execute/types.ts";
import type { Flavour } from "../kernel/c-prelude.ts";
import { createMemory } from "../kernel/memory.ts";
import type { LoadedKernel, Target } from "../kernel/types.ts";
import { instantiateWasm, printWasm, wasmTarget } from "../kernel/wasm.ts";
import { InputError } from "../tensor/errors.ts";
import { loadNative, NativeBuild, supportedFlavours } from "./native.ts";
import { type Code, Thread } from "./threads.ts";

const engines = ["auto", "native", "wasm"] as const;
export type EngineOptions = Readonly<{
  engine?: (typeof engines)[number] | undefined;
  threads?: number | undefined;
}>;

type Lower<Plan> = (request: Request) => Plan;
type Threaded<Plan extends Lowered> = Loaded<Plan> & Readonly<{ helpers: readonly Thread[] }>;

/** Threads that were asked for by number start at once. */
type Threads = Readonly<{ most: number; areEager: boolean }>;

const oneThread: Threads = { most: 1, areEager: false };

/** Milliseconds of work after which a job looks for a cached native kernel, and has one compiled. */
const lookAfterMs = 10;
const compileAfterMs = 100;
const pollEveryMs = 10;

function requestFor(target: Target, { most }: Threads): Request {
  return { target, chunkBytes: most > 1 ? chunkBytes.shared : chunkBytes.alone };
}

/** The caller's own copy never has shared memory, which is slower to fill. */
function loadCopies<Plan extends Lowered>(
  plan: Plan,
  codeFor: (isShared: boolean) => Code,
  { most, areEager }: Threads,
): Threaded<Plan> {
  const load = (code: Code, memory: WebAssembly.Memory): LoadedKernel =>
    "module" in code ? instantiateWasm(code.module, memory) : loadNative(code.library, memory);
  const own = codeFor(false);
  const isShared = most > 1;
  let theirs = isShared ? undefined : own;
  const hire = (): Thread => {
    theirs ??= codeFor(true);
    const memory = createMemory(plan.kernel, isShared);
    return new Thread(theirs, memory, load(theirs, memory));
  };
  const helpers = Array.from({ length: areEager ? most - 1 : 0 }, hire);
  const kernel = load(own, createMemory(plan.kernel, false));
  return { engine: "module" in own ? "wasm" : "native", plan, kernel, threads: most, helpers, hire };
}

function startWasm<Plan extends Lowered>(lower: Lower<Plan>, threads: Threads): Threaded<Plan> {
  const plan = lower(requestFor(wasmTarget, threads));
  return loadCopies(
    plan,
    (isShared) => ({ module: new WebAssembly.Module(printWasm(plan.kernel, isShared)) }),
    threads,
  );
}

async function whenReady<Plan extends Lowered>(first: Threaded<Plan>): Promise<Started<Plan>> {
  await Promise.all(first.helpers.map((helper: Thread) => helper.started()));
  return { first };
}

function planNative<Plan extends Lowered>(
  lower: Lower<Plan>,
  flavour: Flavour,
  threads: Threads,
): Readonly<{ plan: Plan; build: NativeBuild }> {
  const plan = lower(requestFor(flavour.target, threads));
  return { plan, build: new NativeBuild(plan.kernel, flavour) };
}

export function nativeEngine(flavour: Flavour, threads = oneThread): Engine {
  return async (lower) => {
    const { plan, build } = planNative(lower, flavour, threads);
    if (!build.isCached()) await build.compile();
    return whenReady(loadCopies(plan, () => ({ library: build.library }), threads));
  };
}

/** The job goes on in WebAssembly while the compiler runs, and stays there if anything fails. */
function upgradeToNative<Plan extends Lowered>(
  lower: Lower<Plan>,
  threads: Threads,
  loweringMs: number,
): Started<Plan>["upgrade"] {
  // Looking means lowering again, which only a job of at least that length can repay.
  let [totalMs, nextLookMs, isCompiling] = [0, Math.max(lookAfterMs, loweringMs), false];
  let planned: Readonly<{ plan: Plan; build: NativeBuild }> | undefined;
  return (workedMs) => {
    totalMs += workedMs;
    if (totalMs < nextLookMs) return undefined;
    nextLookMs = totalMs + pollEveryMs;
    try {
      planned ??= planNative(lower, supportedFlavours()[0], threads);
      const { plan, build } = planned;
      if (build.isCached()) return loadCopies(plan, () => ({ library: build.library }), threads);
      if (totalMs >= compileAfterMs && !isCompiling) build.compileInBackground();
      isCompiling = totalMs >= compileAfterMs;
    } catch {
      nextLookMs = Infinity;
    }
    return undefined;
  };
}

/** All cores by default. More than that would only take turns, so they are not started. */
export function threadCount(threads: number = availableParallelism()): number {
  if (!Number.isInteger(threads) || threads < 1)
    throw new InputError("threads", `${threads} is no number of threads`, "Give a whole number from 1 up.");
  return Math.min(threads, availableParallelism());
}

export function createEngine({ engine = "auto", threads }: EngineOptions, canSplit: boolean): Engine {
  if (!engines.includes(engine))
    throw new InputError("engine", `"${engine}" is no engine`, "Use auto, native or wasm.");
  const most = threadCount(threads);
  const used = canSplit ? { most, areEager: threads !== undefined } : oneThread;
  if (engine === "native") return nativeEngine(supportedFlavours()[0], used);
  if (engine === "wasm") return (lower) => whenReady(startWasm(lower, used));
  return async (lower) => {
    const startedMs = performance.now();
    const first = startWasm(lower, used);
    return { first, upgrade: upgradeToNative(lower, used, performance.now() - startedMs) };
  };
}
