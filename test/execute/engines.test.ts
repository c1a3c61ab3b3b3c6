import { once } from "node:events";
import { chmodSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { afterEach, expect, test, vi } from "vitest";
import { startEmulator } from "../../src/execute/emulator.ts";
import { entryName } from "../../src/execute/types.ts";
import { createEmulator } from "../../src/host/emulator.ts";
import { createEngine, nativeEngine } from "../../src/host/engine.ts";
import { supportedFlavours } from "../../src/host/native.ts";
import { kernelCacheFolder, pruneKernelCache } from "../../src/host/native-cache.ts";
import { KernelBuilder } from "../../src/kernel/builder.ts";
import { ProgramBuilder } from "../../src/program/builder.ts";
import { Random } from "../../src/tensor/random.ts";
import { list, useScratchCache } from "./support.ts";

const cache = useScratchCache();
afterEach(() => {
  vi.stubEnv("CC", "");
  vi.stubEnv("XDG_CACHE_HOME", cache);
});

function dense(columns: number) {
  const builder = new ProgramBuilder("dense");
  const x = builder.input("x", { shape: [8], bits: 8, signed: true, scale: 0.1 });
  builder.output("y", x.matrix(list(8, (row) => list(columns, (column) => row * column - 5))));
  return builder.build();
}

function counter() {
  const builder = new ProgramBuilder("counter");
  const total = builder.state("total", { bits: 40, initial: 5 });
  total.update(total.value.add(builder.input("x", { bits: 4 })).wrap(40, false));
  builder.output("total", total.value);
  return builder.build();
}

const random = new Random(1);
const events = 90_001;
// One value in a hundred lies next to a boundary, where the kernel asks for exact arithmetic.
const batch = {
  events,
  tensors: [new Float64Array(8 * events).map((_, at) => (at % 101 ? 6 * random.normal() : 0.1 * (at % 7)))],
};
const bytesOf = ({ tensors }: { tensors: readonly { buffer: ArrayBufferLike }[] }) =>
  Buffer.from(tensors[0].buffer);

test.each(["wasm", "native"] as const)("threads change neither results nor errors in %s", async (engine) => {
  const [single, shared] = [
    await createEmulator(dense(3), { engine: "wasm", threads: 1 }),
    await createEmulator(dense(3), { engine, threads: 2 }),
  ];
  const expected = bytesOf(single.run(batch));
  expect(bytesOf(shared.run(batch)).equals(expected)).toBe(true);
  expect(shared.overflows).toEqual(single.overflows);
  expect(single.overflows[0]).toBeGreaterThan(1000);
  const damaged = { events, tensors: [batch.tensors[0].with(8 * 7, Number.NaN).with(8 * 30_000, Infinity)] };
  expect(() => shared.run(damaged)).toThrow('event 7, input "x", element 0');
  expect(bytesOf(shared.run(batch)).equals(expected)).toBe(true);
  shared.close();
  expect(bytesOf(shared.run(batch)).equals(expected)).toBe(true);
});

test.skipIf(availableParallelism() < 2)(
  "by default a long job hires threads, and a short one does not",
  async () => {
    let [hired, handed] = [0, 0];
    const watched = async (lower) => {
      const { first } = await createEngine({ engine: "wasm" }, true)(lower);
      const hire = () => {
        const helper = first.hire();
        const start = helper.start.bind(helper);
        hired++;
        return Object.assign(helper, { start: (count) => start(count, handed++) });
      };
      return { first: { ...first, hire } };
    };
    const emulator = await startEmulator(dense(3), watched);
    emulator.run({ ...batch, events: 100 });
    expect(hired).toBe(0);
    const expected = bytesOf((await createEmulator(dense(3), { engine: "wasm", threads: 1 })).run(batch));
    // Values on the grid leave the kernel all the work.
    const easy = { events, tensors: [new Float32Array(8 * events).fill(0.55)] };
    for (let calls = 0; handed === 0 && calls < 5000; calls++) emulator.run(easy);
    expect(handed).toBeGreaterThan(0);
    expect(bytesOf(emulator.run(batch)).equals(expected)).toBe(true);
    emulator.close();
  },
);

test("a thread closed at any moment of its start ends by itself", async () => {
  const lower = ({ target }) => {
    const builder = new KernelBuilder(target);
    builder.entry(entryName, () => {});
    return { kernel: builder.build(), capacity: 1 };
  };
  const { first } = await nativeEngine(supportedFlavours()[0], { most: 2, areEager: false })(lower);
  const terminate = vi.spyOn(Worker.prototype, "terminate");
  for (const delayMs of [0, 15, 25, 35, 100]) {
    const [helper, made] = [first.hire(), once(process, "worker")];
    helper.isReady();
    const [worker] = await made;
    const ended = once(worker, "exit");
    await setTimeout(delayMs);
    helper.close();
    expect([await ended, helper.isReady()]).toEqual([[0], false]);
  }
  // That aborts the process if the thread is loading its kernel.
  expect(terminate).not.toHaveBeenCalled();
});

test("a short job compiles nothing, and a long one moves to native code with its state", async () => {
  const emulator = await createEmulator(counter(), { threads: 2 });
  const before = readdirSync(kernelCacheFolder());
  expect(emulator.runEvent([[3]])[0][0]).toBe(5);
  expect([emulator.engine, readdirSync(kernelCacheFolder())]).toEqual(["wasm", before]);
  const ones = { events: 100_000, tensors: [new Uint8Array(100_000).fill(1)] };
  let calls = 0;
  for (; emulator.engine === "wasm" && calls < 50_000; calls++) emulator.run(ones);
  expect([emulator.engine, emulator.runEvent([[0]])[0][0]]).toEqual(["native", 8 + calls * ones.events]);
  emulator.reset();
  expect(emulator.runEvent([[0]])[0][0]).toBe(5);
});

test("batches and single events share one state, which a refused batch leaves as it was", async () => {
  const emulator = await createEmulator(counter(), { engine: "wasm" });
  const values = new Float32Array(50_000).fill(20);
  expect(emulator.runEvent([[3]])[0][0]).toBe(5);
  expect([...emulator.run({ events: 3, tensors: [values] }).tensors[0]]).toEqual([8, 23, 38]);
  expect(() => emulator.run({ events: 50_000, tensors: [values.with(49_000, Number.NaN)] })).toThrow(
    "event 49000",
  );
  expect([emulator.runEvent([[1]])[0][0], emulator.overflows]).toEqual([53, [3]]);
  expect(emulator.runCodes([[[0n]]])).toEqual([[[54n]]]);
});

test("an earlier result's arrays are reused only where they are long enough", async () => {
  const emulator = await createEmulator(dense(3), { engine: "wasm" });
  const [short, long] = [10, 20].map((count) => ({
    events: count,
    tensors: [batch.tensors[0].subarray(count)],
  }));
  const [spare, expected] = [emulator.run(long), emulator.run(short)];
  const reused = emulator.run(short, 0, spare);
  expect(reused).toEqual(expected);
  expect(reused.tensors[0].buffer).toBe(spare.tensors[0].buffer);
  expect(emulator.run(long, 0, expected)).toEqual(emulator.run(long));
});

test("without a compiler, native needs a cached kernel", async () => {
  await createEmulator(dense(3), { engine: "native" });
  vi.stubEnv("CC", "no-such-compiler");
  expect((await createEmulator(dense(3), { engine: "native" })).engine).toBe("native");
  await expect(createEmulator(dense(4), { engine: "native" })).rejects.toThrow(
    'no C compiler "no-such-compiler" was found. Install GCC',
  );
  expect(readdirSync(kernelCacheFolder()).filter((name) => name.startsWith("draft"))).toEqual([]);
});

test("a cache folder that others can write to is not used", () => {
  const open = join(cache, "open", "trigsmith", "kernels");
  mkdirSync(open, { recursive: true, mode: 0o700 });
  vi.stubEnv("XDG_CACHE_HOME", join(cache, "open"));
  expect(kernelCacheFolder()).toBe(open);
  chmodSync(open, 0o777);
  expect(kernelCacheFolder()).not.toBe(open);
});

test("a full cache is halved", () => {
  const folder = join(cache, "full");
  mkdirSync(folder);
  for (let index = 0; index < 500; index++) writeFileSync(join(folder, `${index}.so`), "");
  pruneKernelCache(folder);
  expect(readdirSync(folder)).toHaveLength(250);
});

test("wrong options are refused", async () => {
  await expect(createEmulator(dense(1), { threads: 0 })).rejects.toThrow(
    "threads: 0 is no number of threads.",
  );
  await expect(createEmulator(dense(1), { engine: "gpu" as "auto" })).rejects.toThrow(
    "Use auto, native or wasm.",
  );
});
