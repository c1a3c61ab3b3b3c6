import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, openSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { exportOnnx } from "../../src/formats/onnx/export.ts";
import { compile, openEmulator, train } from "../../src/index.ts";
import { modelOf } from "../quantize/support.ts";
import { bin, workspace } from "../support/command.ts";

const model = "sum.onnx";
const formats = { inputFormats: ["fixed<6,3>"] };
const emulation = (out = "out.csv", engine = "wasm") => [
  "emulate",
  model,
  "events.csv",
  "--input-format",
  "fixed<6,3>",
  "--engine",
  engine,
  "-o",
  out,
];
const compilation = (...more) => ["compile", model, "--input-format", "fixed<6,3>", "-o", "build", ...more];
const hidden = (folder) =>
  readdirSync(folder, { recursive: true }).filter((name) => /(^|\/)\./.test(String(name)));

function start(rows = 50) {
  const space = workspace();
  space.write("events.csv", "1,0,1,2,0,1,0,1\n0,1,2,1,1,0,1,0\n".repeat(rows / 2));
  space.write(model, exportOnnx(modelOf([8], (builder, x) => builder.reduce("sum", x, [0]))));
  const env = { ...process.env, XDG_CACHE_HOME: space.path("cache") };
  /** `prelude` is a module that runs first, inside the command's process. */
  const launch = (words, { prelude = "", stdio = undefined } = {}) => {
    const preload = prelude ? ["--import", `data:text/javascript,${encodeURIComponent(prelude)}`] : [];
    const child = spawn(process.execPath, [...preload, bin, ...words], { cwd: space.folder, env, stdio });
    let stderr = "";
    child.stderr?.on("data", (text) => {
      stderr += text;
    });
    return Object.assign(child, {
      ended: once(child, "close").then(([status, signal]) => ({ status, signal, stderr })),
    });
  };
  return { ...space, launch };
}

/** Sends the command a signal of its own at the nth call of a file system function, and then slows it down. */
const signalAt = (call, nth, signal) => `
  import fs from "node:fs";
  import { syncBuiltinESMExports } from "node:module";
  let [calls, original] = [0, fs.${call}];
  fs.${call} = (...given) => {
    if (++calls === ${nth}) {
      process.kill(process.pid, "${signal}");
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 150);
    }
    return original(...given);
  };
  syncBuiltinESMExports();`;

test.each([
  ["SIGKILL", 2, { signal: "SIGKILL" }, 1],
  ["SIGINT", 1, { status: 130 }, 0],
  ["SIGTERM", 2, { status: 143 }, 0],
])(
  "%s at write %i leaves the earlier output, and no draft outlasts the next run",
  async (signal, nth, ending, drafts) => {
    const { launch, write, read, folder } = start(100_000);
    write("out.csv", "earlier");
    expect(await launch(emulation(), { prelude: signalAt("writeSync", nth, signal) }).ended).toMatchObject(
      ending,
    );
    expect(read("out.csv")).toBe("earlier");
    expect(hidden(folder)).toHaveLength(drafts);
    if (drafts === 0) return;
    write("events.csv", "1,0,1,2,0,1,0,1\n");
    expect((await launch(emulation()).ended).status).toBe(0);
    expect(hidden(folder)).toEqual([]);
  },
);

test("a build killed while it is written stays the old one, and one killed while it is renamed becomes the new one", async () => {
  const { launch, path, snapshot, folder } = start();
  await compile(path(model), path("build"), { ...formats, languages: ["vhdl"] });
  await compile(path(model), path("new"), { ...formats, stages: 2 });
  const old = snapshot("build");
  expect(
    (await launch(compilation("--stages", "2"), { prelude: signalAt("writeSync", 3, "SIGKILL") }).ended)
      .signal,
  ).toBe("SIGKILL");
  expect(snapshot("build")).toMatchObject(old);
  expect(
    (await launch(compilation("--stages", "2"), { prelude: signalAt("renameSync", 2, "SIGKILL") }).ended)
      .signal,
  ).toBe("SIGKILL");
  expect(snapshot("build")["design.json"]).toBe(old["design.json"]);
  await openEmulator(path("build"), { engine: "wasm" });
  expect(snapshot("build")).toEqual(snapshot("new"));
  expect(hidden(folder)).toEqual([]);
});

test("training that is killed resumes to the same bytes", async () => {
  const { launch, write, path } = start();
  const rows = Array.from(
    { length: 200 },
    (_, row) => `${row % 17},${row % 5},${Number((row % 17) + (row % 5) > 9)}`,
  );
  write("rows.csv", `a,b,label\n${rows.join("\n")}`);
  const layers = [
    { type: "dense", units: 4, activation: "relu" },
    { type: "dense", units: 1 },
  ];
  const config = write(
    "train.json",
    JSON.stringify({
      data: { train: "rows.csv", label: "label" },
      model: { kind: "network", layers, epochs: 6, batchSize: 16 },
    }),
  );
  // With a clock that races, a checkpoint is due at every look.
  const prelude = `${signalAt("renameSync", 4, "SIGKILL")} let now = 0; performance.now = Date.now = () => (now += 60_000);`;
  expect(
    (await launch(["train", config, "--engine", "wasm", "-o", "killed"], { prelude }).ended).signal,
  ).toBe("SIGKILL");
  expect((await train(config, path("killed"), { engine: "wasm" })).resumed).toBe(true);
  await train(config, path("whole"), { engine: "wasm" });
  expect(readFileSync(path("killed/model.onnx"))).toEqual(readFileSync(path("whole/model.onnx")));
  expect(readdirSync(path("killed"))).toEqual(readdirSync(path("whole")));
});

test.each([
  ["a file", emulation(), "out.csv"],
  ["a build", compilation("--stages", "1"), "build"],
])("%s that the disk has no room for leaves the earlier one", async (_, words, out) => {
  const { path, folder, write, snapshot } = start(20_000);
  if (out === "build") await compile(path(model), path(out), formats);
  else write(out, "earlier");
  const before = snapshot(".");
  const { status, stderr } = spawnSync(
    "/bin/sh",
    ["-c", 'ulimit -f 8; exec "$@"', "sh", process.execPath, bin, ...words],
    { cwd: folder, encoding: "utf8" },
  );
  expect([status, stderr]).toEqual([
    2,
    expect.stringMatching(new RegExp(`^error: ${out}.*larger than the system allows.*\n$`)),
  ]);
  expect(snapshot(".")).toEqual(before);
});

test.skipIf(!existsSync("/dev/full"))(
  "a full standard output is an error, and closed pipes are none",
  async () => {
    const { launch, path } = start();
    const full = await launch(["list"], { stdio: ["ignore", openSync("/dev/full", "w"), "pipe"] }).ended;
    expect(full).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/^error: standard output.*no space.*\n$/),
    });
    const unread = launch(compilation());
    unread.stdout.destroy();
    unread.stderr.destroy();
    expect((await unread.ended).status).toBe(0);
    expect(existsSync(path("build/design.json"))).toBe(true);
  },
);

test("of two builds written at once, the folder holds one whole", async () => {
  const { launch, path, snapshot } = start();
  await compile(path(model), path("build"), formats);
  await compile(path(model), path("second"), { ...formats, stages: 2 });
  const second = launch(compilation("--stages", "2"), { prelude: signalAt("writeSync", 1, "SIGSTOP") });
  while (hidden(path("build")).length === 0) await setTimeout(10);
  const first = launch(compilation("--stages", "1"), { prelude: signalAt("renameSync", 2, "SIGSTOP") });
  while (!existsSync(path("build/.trigsmith-writing"))) await setTimeout(10);
  // The second now has its chance to rename all of its files between two of the first's.
  second.kill("SIGCONT");
  await Promise.race([second.ended, setTimeout(500)]);
  const waking = setInterval(() => [first, second].map((child) => child.kill("SIGCONT")), 20);
  onTestFinished(() => clearInterval(waking));
  expect([(await first.ended).status, (await second.ended).status]).toEqual([0, 0]);
  expect(snapshot("build")).toEqual(snapshot("second"));
});

test("two commands share an empty kernel cache and one output, and a damaged kernel is compiled again", async () => {
  const { launch, path, read, folder } = start();
  const runs = await Promise.all([0, 1].map(() => launch(emulation("out.csv", "native")).ended));
  expect(runs.map(({ status }) => status)).toEqual([0, 0]);
  expect(hidden(folder)).toEqual([]);
  const [name, ...others] = readdirSync(path("cache/trigsmith/kernels"));
  expect(others).toEqual([]);
  const library = path(`cache/trigsmith/kernels/${name}`);
  const bytes = readFileSync(library);
  writeFileSync(library, bytes.fill(0xcc, 4096, bytes.length >> 1));
  expect((await launch(emulation("again.csv", "native")).ended).status).toBe(0);
  expect(read("again.csv")).toBe(read("out.csv"));
  expect(read("out.csv").split("\n")).toHaveLength(52);
});

test.skipIf(process.getuid() === 0)("a read-only kernel cache is passed over", async () => {
  const { launch, path } = start();
  mkdirSync(path("cache/trigsmith"), { recursive: true, mode: 0o700 });
  mkdirSync(path("cache/trigsmith/kernels"), { mode: 0o500 });
  expect((await launch(emulation("out.csv", "native")).ended).status).toBe(0);
});
