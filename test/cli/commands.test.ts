import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { bin, csv, example, workspace } from "../support/command.ts";

const adder = `
import { ProgramBuilder } from "trigsmith";
const builder: ProgramBuilder = new ProgramBuilder("adder");
builder.output("sum", builder.input("x", { shape: [2], format: "fixed<6,4>" }).matrix([[3], [5]]), { scale: 0.25 });
export default builder.build();
`;

function withAdder(...options: string[]) {
  const space = workspace();
  space.write("adder.ts", adder);
  space.write("events.csv", csv({ a: [1, 0.3, 100], b: [2, -1, 0] }));
  expect(space.run("compile", "adder.ts", "-o", "build", ...options)).toMatchObject({ status: 0 });
  return space;
}

test("a TypeScript module is compiled, emulated and verified in every language", () => {
  const { run, read, json } = withAdder("--lang", "Verilog,VHDL,cpp", "--stages", "2", "--threshold", "0");
  expect(json("build/report.json")).toMatchObject({ top: "adder", latencyCycles: 2, ii: 1 });
  expect(json("build/report.json").inputs[0]).toMatchObject({
    name: "x",
    port: "x",
    shape: [2],
    bits: 6,
    signed: true,
    scale: 0.25,
    offset: 0,
  });
  const emulated = run("emulate", "build", "events.csv", "-o", "out.csv");
  expect(read("out.csv")).toBe("sum,accept\n13,1\n-4.25,0\n23.25,1\n");
  expect(emulated.stderr).toContain('1 of 6 values of input "x" lay outside its format');
  const verified = run("verify", "build", "--data", "events.csv", "--events", "50", "--json");
  expect(JSON.parse(verified.stdout).checks.map(({ language }: { language: string }) => language)).toEqual([
    "verilog",
    "vhdl",
    "cpp",
  ]);
  expect(
    JSON.parse(verified.stdout).checks.filter(({ status }: { status: string }) => status === "failed"),
  ).toEqual([]);
});

test("with nothing on PATH, verify and synth still work", () => {
  const { folder } = withAdder();
  const bare = (...words: string[]) =>
    spawnSync(process.execPath, [bin, ...words], { cwd: folder, env: { PATH: "" }, encoding: "utf8" });
  expect(bare("verify", "build", "--events", "50")).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("yosys"),
  });
  expect(JSON.parse(bare("synth", "build", "--quick", "--json").stdout).yosys.lutSites).toBeGreaterThan(5);
});

test("verify fails with status 1 on changed, missing or mistimed firmware", () => {
  const { run, read, write, path } = withAdder("--stages", "2");
  const [verilog, report] = [read("build/verilog/adder.v"), read("build/report.json")];
  write("build/verilog/adder.v", verilog.replace(" + ", " - "));
  expect(run("verify", "build", "--events", "50")).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("sum"),
  });
  write("build/verilog/adder.v", verilog);
  write("build/report.json", report.replace('"latencyCycles": 2', '"latencyCycles": 3'));
  expect(run("verify", "build", "--events", "50").status).toBe(1);
  rmSync(path("build/verilog"), { recursive: true });
  expect(run("verify", "build", "--events", "50").status).toBe(1);
});

test("compiling again gives the same bytes, removes its own stale files, and keeps the user's", () => {
  const { run, write, snapshot } = withAdder();
  const first = snapshot("build");
  run("compile", "adder.ts", "-o", "other/build", "--lang", "vhdl,cpp");
  write("other/build/notes.txt", "mine");
  run("compile", "adder.ts", "-o", "other/build");
  expect(snapshot("other/build")).toEqual({ ...first, "notes.txt": "mine" });
});

test("bad input gets one message and status 2, and leaves earlier output whole", () => {
  const { run, write, path, snapshot } = withAdder();
  const float = example("electron.onnx");
  write("cut.onnx", readFileSync(float).subarray(0, 900));
  write("nan.csv", "a,b\n1,2\n3,nan\n");
  write("wide.csv", "a,b,c\n1,2,3\n");
  write("broken.ts", adder.replace("[[3], [5]]", "[[3]]"));
  write("empty.ts", "export const x = 1;");
  write("out.csv", "earlier");
  mkdirSync(path("mine"));
  write("mine/report.html", "mine");
  const before = snapshot(".");
  const cases: [string[], RegExp][] = [
    [["compile", "cut.onnx", "-o", "build"], /cut\.onnx.*cut short/],
    [["compile", "absent.onnx", "-o", "build"], /absent\.onnx: there is no such file/],
    [["compile", float, "-o", "build"], /--input-format.*--calibrate/],
    [["compile", float, "-o", "build", "--tolerance", "1%"], /Add --calibrate/],
    [["compile", "broken.ts", "-o", "build"], /broken\.ts, line 4/],
    [["compile", "empty.ts", "-o", "build"], /default export is not a Program/],
    [["compile", "adder.ts", "-o", "build", "--clock", "5000"], /--clock/],
    [["compile", "adder.ts", "-o", "build", "--clock", "fast"], /Give a number/],
    [["compile", "adder.ts", "-o", "build", "--stage", "2"], /--stages/],
    [["compile", "adder.ts", "-o", "mine"], /report\.html: this file is in the way/],
    [["emulate", "build", "nan.csv", "-o", "out.csv"], /nan\.csv.*3.*"b".*NaN/],
    [["emulate", "build", "wide.csv", "-o", "out.csv"], /--columns/],
    [["emulate", "build", "events.csv", "-o", "events.csv"], /would replace one of the inputs/],
    [["emulate", "build", "events.csv", "-o", "out.csv", "--input-format", "fixed<8,3>"], /is a build/],
    [["predict", "adder.ts", "events.csv", "-o", "out.csv"], /no float model/],
    [
      ["export", float, "-o", "out.onnx", "--calibrate", "events.csv", "--output-format", "fixed<8,3>"],
      /no part of an exported model/,
    ],
    [["verify", "mine"], /not a build/],
    [["compile", "adder.ts", "-o", "other", "--threads", "0"], /--threads.*whole number from 1 up/],
  ];
  for (const [words, message] of cases) {
    const { status, stdout, stderr } = run(...words);
    expect({ words, status, stdout, stderr }).toEqual({
      words,
      status: 2,
      stdout: "",
      stderr: expect.stringMatching(message),
    });
    expect(stderr).not.toMatch(/\n\s+at /);
  }
  expect(snapshot(".")).toEqual(before);
});

test("a build from a later release is refused by name", () => {
  const { run, read, write } = withAdder();
  write("build/design.json", read("build/design.json").replace('"formatVersion": 1', '"formatVersion": 99'));
  expect(run("emulate", "build", "events.csv", "-o", "out.csv")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("Upgrade"),
  });
});

test("inspect tells models, builds, modules and event files apart", () => {
  const { run } = withAdder();
  const inspected = (path: string) => JSON.parse(run("inspect", path, "--json").stdout);
  expect(inspected(example("electron.onnx"))).toMatchObject({ kind: "model", weights: 264 });
  expect(inspected("adder.ts")).toMatchObject({ kind: "program", name: "adder" });
  expect(inspected("build")).toMatchObject({ kind: "build", top: "adder" });
  expect(inspected(example("signal.root"))).toMatchObject({ kind: "events", rows: 3000 });
});

test("a calibrated model, once exported, emulates to the same outputs", () => {
  const { run, read, path } = workspace();
  symlinkSync(example("."), path("electron"));
  const features = ["--features", "electron/features.json"];
  const calibration = ["--calibrate", "electron/calibration.root", ...features];
  run(
    "export",
    "electron/electron.onnx",
    "-o",
    "quantised.onnx",
    ...calibration,
    "--threads=2",
    "--engine=wasm",
  );
  expect(existsSync(path("quantised.onnx"))).toBe(true);
  run("emulate", "electron/electron.onnx", "electron/signal.root", "-o", "direct.csv", ...calibration);
  run("emulate", "quantised.onnx", "electron/signal.root", "-o", "exported.csv", ...features);
  expect(read("exported.csv")).toBe(read("direct.csv"));
});

test("a module outside the package may import its subpaths", () => {
  const { write, run } = workspace();
  write("sub.ts", `import { bitLength } from "trigsmith/toolkit";\n${adder}\nconsole.log(bitLength(255n));`);
  expect(run("inspect", "sub.ts")).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^8\nProgram adder/),
  });
});
