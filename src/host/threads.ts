import { Worker } from "node:worker_threads";
import { entryName, type Helper } from "../execute/types.ts";
import type { LoadedKernel } from "../kernel/types.ts";
import { declarationOf, koffiPath } from "./native.ts";

export type Code = Readonly<{ module: WebAssembly.Module } | { library: string }>;
type Running = Readonly<{ started: Promise<unknown>; close(): void }>;

/** The shared word holds one of these, or the number of events that the thread is running. */
const signals = { idle: 0, starting: -1, failed: -2 };

type Orders = Readonly<{
  code: Readonly<{ module: WebAssembly.Module } | { library: string; koffi: string; declaration: string }>;
  memory: WebAssembly.Memory;
  word: Int32Array;
  entryName: string;
  signals: typeof signals;
}>;

/** A helper thread's whole program. It travels as text and imports none of ours, so threads start quickly. */
function serve(load: NodeJS.Require): void {
  const { workerData, parentPort } = load("node:worker_threads");
  const { code, memory, word, entryName, signals }: Orders = workerData;
  const imports = { host: { memory }, Math } as unknown as WebAssembly.Imports;
  const run: CallableFunction =
    "module" in code
      ? new WebAssembly.Instance(code.module, imports).exports[entryName]
      : load(code.koffi)
          .load(code.library)
          .func(code.declaration)
          .bind(undefined, new Uint8Array(memory.buffer));
  Atomics.store(word, 0, signals.idle);
  parentPort.postMessage("ready");
  for (;;) {
    while (Atomics.load(word, 0) <= 0) Atomics.wait(word, 0, signals.idle);
    let outcome = signals.failed;
    try {
      run(Atomics.load(word, 0));
      outcome = signals.idle;
    } finally {
      Atomics.store(word, 0, outcome);
      Atomics.notify(word, 0);
    }
  }
}

/** A runner that nobody closed would otherwise keep its threads until the process ends. */
const abandoned = new FinalizationRegistry<() => void>((close) => close());

function startWorker(code: Code, memory: WebAssembly.Memory, word: Int32Array): Running {
  const sent =
    "module" in code ? code : { ...code, koffi: koffiPath(), declaration: declarationOf(entryName, 1) };
  const workerData: Orders = { code: sent, memory, word, entryName, signals };
  const worker = new Worker(`(${serve})(require)`, { eval: true, workerData, execArgv: [] });
  const started = new Promise((resolve) =>
    worker.once("message", resolve).on("error", resolve).once("exit", resolve),
  );
  return { started: started.then(() => worker.unref()), close: () => void worker.terminate() };
}

/** A thread that runs the kernel on `memory`. It starts when first needed, and does not keep the process alive. */
export class Thread implements Helper {
  readonly kernel: LoadedKernel;
  readonly #word = new Int32Array(new SharedArrayBuffer(4)).fill(signals.starting);
  readonly #begin: () => Running;
  #running: Running | undefined;

  constructor(code: Code, memory: WebAssembly.Memory, kernel: LoadedKernel) {
    this.kernel = kernel;
    this.#begin = () => startWorker(code, memory, this.#word);
  }

  /** Never rejects. */
  started(): Promise<unknown> {
    if (!this.#running) {
      this.#running = this.#begin();
      abandoned.register(this, this.#running.close);
    }
    return this.#running.started;
  }

  isReady(): boolean {
    this.started();
    return Atomics.load(this.#word, 0) >= signals.idle;
  }

  start(events: number): void {
    Atomics.store(this.#word, 0, events);
    Atomics.notify(this.#word, 0);
  }

  wait(): void {
    const word = this.#word;
    for (let events = Atomics.load(word, 0); events > 0; events = Atomics.load(word, 0))
      Atomics.wait(word, 0, events);
    if (Atomics.load(word, 0) === signals.failed) throw new Error("A helper thread's kernel failed");
  }

  close(): void {
    this.#running?.close();
  }
}
