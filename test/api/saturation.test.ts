import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { compile, emulate, exportModel, loadModel, openEmulator } from "../../src/index.ts";
import { floats } from "../quantize/float-models.ts";
import { modelOf } from "../quantize/support.ts";
import { csv, workspace } from "../support/command.ts";

const options = { engine: "wasm", inputFormats: ["fixed<8,5>"] } as const;
const values = Array.from({ length: 256 }, (_, code) => (code - 128) / 8);
const scaled = (builder, x, factor) => builder.multiply(x, builder.scalar(factor));

test.each([
  ["a plain value", (_, x) => x, "fixed<4,3>", (x) => x < -4 || x >= 4],
  ["a falling one", (builder, x) => scaled(builder, x, -3), "ufixed<4,4>", (x) => x > 0 || -3 * x >= 16],
  ["a rectified one", (builder, x) => builder.apply("relu", x), "ufixed<3,3>", (x) => x >= 8],
  ["a wrapping port", (_, x) => x, "ap_fixed<3,3,AP_RND,AP_WRAP>", (x) => x < -4.5 || x >= 3.5],
  ["one that never fits", (builder, x) => builder.add(x, builder.scalar(40)), "ufixed<3,3>", () => true],
  ["a table", (builder, x) => builder.apply("sigmoid", x), "ufixed<4,-1>", (x) => x >= 0],
])("emulate counts what a pinned output cannot hold of %s", async (_, body, format, isOutside) => {
  const { write, path, read } = workspace();
  const [model, data] = [modelOf([1], body), write("events.csv", csv({ x: values }))];
  const pinned = { ...options, outputFormats: [format], threshold: "0.25" };
  const count = values.filter(isOutside).length;
  const direct = await emulate(model, data, path("direct.csv"), pinned);
  expect(direct.outputOverflows).toEqual({ y: count });
  expect(direct.warnings).toEqual([expect.stringContaining(`${count} of 256 values of output "y"`)]);
  await compile(model, path("build"), pinned);
  const built = await emulate(path("build"), data, path("built.csv"), { engine: "wasm" });
  expect(built.outputOverflows).toEqual({ y: count });
  expect(read("built.csv")).toBe(read("direct.csv"));
  const { tensors } = (await openEmulator(model, pinned)).run({
    events: 256,
    tensors: [Float32Array.from(values)],
  });
  expect(read("built.csv")).toBe(csv({ y: [...tensors[0]], accept: [...tensors[1]] }));
});

const weighted = modelOf([2], (builder, x) =>
  builder.matMul(
    x,
    floats(builder, [2, 1], (at) => 0.37 - at),
  ),
);

test("calibration holds an extreme event that its random draw leaves out", async () => {
  const { write } = workspace();
  const events = 1_000_000;
  const counts = Uint8Array.from({ length: 2 * events }, (_, at) => at % 3);
  counts.set([250, 0], 2 * 4321);
  const header = `{'descr': '|u1', 'fortran_order': False, 'shape': (${events}, 2)}`.padEnd(118);
  const data = write(
    "events.npy",
    Buffer.concat([Buffer.from(`\x93NUMPY\x01\x00\x76\x00${header}`, "latin1"), counts]),
  );
  const emulator = await openEmulator(weighted, { engine: "wasm", calibrate: data });
  expect(emulator.runEvent([[250, 0]])[0][0]).toBeCloseTo(92.5, -0.5);
});

test("--calibrate takes several files, and an exported model keeps their columns", async () => {
  const { write, path, run } = workspace();
  await exportModel(weighted, path("float.onnx"));
  for (const name of ["a.csv", "b.csv"]) write(name, `pt,eta\n${"1,9\n9,1\n".repeat(30)}`);
  expect(run("export", "float.onnx", "--calibrate", "a.csv", "b.csv", "-o", "out.onnx").stderr).toBe(
    "Wrote out.onnx.\n",
  );
  expect((await loadModel(path("out.onnx"))).trainedColumns).toEqual(["pt", "eta"]);
  const before = run(
    "export",
    "--calibrate",
    "a.csv",
    "--calibrate",
    "b.csv",
    "float.onnx",
    "-o",
    "same.onnx",
  );
  expect(before.status).toBe(0);
  expect(readFileSync(path("same.onnx"))).toEqual(readFileSync(path("out.onnx")));
});
