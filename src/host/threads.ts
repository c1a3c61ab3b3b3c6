import { Worker } from "node:worker_threads";
import { entryName, type Helper } from "../execute/types.ts";
import type { LoadedKernel } from "../kernel/types.ts";
import { declarationOf, koffiPath } from "./native.ts";

export type Code = Readonly<{ module: WebAssembly.Module } | { library: string }>;

/** The shared word holds one of these, or the number of events that the thread is running. */
const signals = { idle: 0, starting: -1, failed: -2, closed: -3 };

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
  Atomics.compareExchange(word, 0, signals.starting, signals.idle);
  parentPort.postMessage("ready");
  for (;;) {
    while (Atomics.load(word, 0) === signals.idle) Atomics.wait(word, 0, signals.idle);
    const events = Atomics.load(word, 0);
    if (events === signals.closed) return;
    let outcome = signals.failed;
    try {
      run(events);
      outcome = signals.idle;
    } finally {
      Atomics.compareExchange(word, 0, events, outcome);
      Atomics.notify(word, 0);
    }
  }
}

/** The thread ends by itself. Terminating one that is inside `koffi` aborts the whole process. */
function dismiss(word: Int32Array): void {
  Atomics.store(word, 0, signals.closed);
  Atomics.notify(word, 0);
}

/** A runner that nobody closed would otherwise keep its threads until the process ends. */
const abandoned = new FinalizationRegistry(dismiss);

function startWorker(code: Code, memory: WebAssembly.Memory, word: Int32Array): Promise<unknown> {
  const sent =
    "module" in code ? code : { ...code, koffi: koffiPath(), declaration: declarationOf(entryName, 1) };
  const workerData: Orders = { code: sent, memory, word, entryName, signals };
  const worker = new Worker(`(${serve})(require)`, { eval: true, workerData, execArgv: [] });
  const started = new Promise((resolve) =>
    worker.once("message", resolve).on("error", resolve).once("exit", resolve),
  );
  return started.then(() => worker.unref());
}

/** A thread that runs the kernel on `memory`. It starts when first needed, and does not keep the process alive. */
export class Thread implements Helper {
  readonly kernel: LoadedKernel;
  readonly #word = new Int32Array(new SharedArrayBuffer(4)).fill(signals.starting);
  readonly #begin: () => Promise<unknown>;
  #started: Promise<unknown> | undefined;

  constructor(code: Code, memory: WebAssembly.Memory, kernel: LoadedKernel) {
    this.kernel = kernel;
    this.#begin = () => startWorker(code, memory, this.#word);
  }

  /** Never rejects. */
  started(): Promise<unknown> {
    if (!this.#started) {
      this.#started = this.#begin();
      abandoned.register(this, this.#word);
    }
    return this.#started;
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
    dismiss(this.#word);
  }
}
