import { describe, expect, test } from "vitest";
import { emulate, readColumns } from "../../src/index.ts";
import { configSchema } from "../../src/triggers/graph-sage/config.ts";
import { subgraphAround, subgraphsOf } from "../../src/triggers/graph-sage/graph.ts";
import { project } from "../../src/triggers/graph-sage/projection.ts";
import { readLabelledGraph } from "../../src/triggers/graph-sage/read-graph.ts";
import { generateGraph } from "../../src/triggers/graph-sage/sample.ts";
import { trainFloat } from "../../src/triggers/graph-sage/train-float.ts";
import { floatScores, quantizeVariant } from "../../src/triggers/graph-sage/variants.ts";
import { runOnGraph } from "../../src/triggers/graph-sage/whole-graph.ts";
import { graphSage, run, study } from "../../src/triggers.ts";
import { csv, workspace } from "../support/command.ts";
import { hasSharedData, sharedData } from "../support/data.ts";
import { publishedVectors } from "./graph-sage-support.ts";

const small = {
  projected: 4,
  hidden: 4,
  compare: [],
  training: { epochs: 100, learningRate: 0.03, hiddenDropout: 0, quantizedEpochs: 60 },
  widths: { learnedLuts: 8000 },
};
const engine = "wasm";
const column = async (file: string, name: string) =>
  Array.from<unknown, number>((await readColumns(file, [name])).columns[name].values, Number);

describe.skipIf(!hasSharedData)("on Cora", () => {
  const files = { nodes: sharedData("cora/nodes.csv"), edges: sharedData("cora/edges.csv") };

  test("node 0 has the published subgraph, and only the published rule drops a centre", async () => {
    const { graph } = await readLabelledGraph(files, {});
    for (const rule of ["nearest", "lowest-ids"] as const) {
      expect(subgraphAround(graph, 0, rule)).toEqual([0, 633, 926, 1166, 1701, 1862, 1866, 2582]);
      const { masks, centres } = subgraphsOf(graph, new Float32Array(2708), graph.ids, rule);
      expect([...masks.slice(0, 8)]).toEqual(publishedVectors().cases[0].masks);
      expect(centres.includes(-1)).toBe(rule === "lowest-ids");
    }
  });

  test("the default config and seed give the weights that ship, with no test label, and integers follow float", async () => {
    const whole = (await readLabelledGraph(files, {})).graph;
    const graph = { ...whole, labels: whole.labels.slice(0, 640) };
    const config = configSchema.parse({});
    const { projection, weights } = await trainFloat(graph, config, 1, () => {});
    const [float, features] = [{ weights, classes: 7, config, seed: 1 }, project(graph, projection)];
    const teacher = await floatScores(float, graph.neighbours, features);
    const network = await quantizeVariant(config.design, float, graph.neighbours, { features, teacher });
    for (const [variant, tolerance] of [
      ["fixed-point", 0.01],
      ["int8", 0.1],
      ["int8-po2", 0.6],
    ] as const) {
      const integers = await quantizeVariant(variant, float, graph.neighbours, { features, teacher });
      const { scores } = await runOnGraph(integers, graph.neighbours, features, { engine });
      const error = teacher.reduce(
        (sum, score, at) => sum + Math.abs(scores[at] * integers.outputScale - score),
        0,
      );
      expect(error / teacher.length, variant).toBeLessThan(tolerance);
    }
    const isSame = JSON.stringify({ projection, network }) === JSON.stringify(graphSage.readWeights());
    expect(isSame, "Training has changed: renew the weights as weights/graph-sage/README.md says").toBe(true);
  });

  test("the command line classes the test nodes with the weights that ship", async () => {
    const { run: command, path } = workspace();
    expect(
      command("run", "graph-sage", sharedData("cora"), "--keep", "label", "--engine", engine, "-o", "out.csv")
        .status,
    ).toBe(0);
    const [labels, classes] = [
      await column(path("out.csv"), "label"),
      await column(path("out.csv"), "class"),
    ];
    expect(labels.filter((label, node) => node >= 1708 && label === classes[node]).length).toBeGreaterThan(
      750,
    );
  });
});

test("a demonstration compares every variant, and its build, weights and events agree", async () => {
  const { path, json, write } = workspace();
  await study("graph-sage", path("s"), { config: { ...small, compare: undefined }, engine });
  const metrics = json("s/metrics.json");
  expect(metrics.variants.map(({ name }: { name: string }) => name)).toEqual([
    "float",
    "fixed-point",
    "int8",
    "int8-qat",
    "int8-po2",
    "learned",
  ]);
  expect(metrics.variants[0].testAccuracy).toBeGreaterThan(0.6);
  for (const variant of metrics.variants) {
    expect(Math.abs(variant.testAccuracy - metrics.variants[0].testAccuracy), variant.name).toBeLessThan(
      0.06,
    );
    expect(variant.lut, variant.name).toBeGreaterThanOrEqual(metrics.lut);
  }
  expect(json("s/build/report.json")).toMatchObject({
    ii: 1,
    latencyCycles: metrics.cycles,
    estimate: { lut: metrics.lut, dsp: 0 },
  });

  const from = { from: path("s"), engine } as const;
  await run(
    "graph-sage",
    [path("s/sample/edges.csv"), path("s/sample/nodes.csv")],
    path("nodes.parquet"),
    from,
  );
  const classes = await column(path("nodes.parquet"), "class");
  expect(classes.filter((guess, node) => node >= 340 && guess === node % 7).length / 360).toBe(
    metrics.subgraphAccuracy,
  );

  await emulate(path("s/build"), path("s/subgraphs.npz"), path("build.npz"), { engine });
  const [features, masks] = [
    await column(path("s/subgraphs.npz"), "features"),
    await column(path("s/subgraphs.npz"), "masks"),
  ];
  const named = (prefix: string, values: number[]) => values.map((value, at) => [`${prefix}${at}`, [value]]);
  const events = write(
    "first.csv",
    csv(Object.fromEntries([...named("m", masks.slice(0, 8)), ...named("f", features.slice(0, 32))])),
  );
  const expected = (await column(path("build.npz"), "scores")).slice(0, 56);
  const inputs = {
    features: Array.from({ length: 32 }, (_, at) => `f${at}`),
    masks: Array.from({ length: 8 }, (_, at) => `m${at}`),
  };
  for (const reading of [{ columns: ["f0..f31", "m0..m7"] }, { features: { inputs } }]) {
    await run("graph-sage", events, path("first.npz"), { ...from, ...reading });
    expect(await column(path("first.npz"), "scores")).toEqual(expected);
  }
});

test("a self term and numeric columns find classes that neighbours cannot tell", async () => {
  const { path, write, folder } = workspace();
  const nodes = Array.from({ length: 300 }, (_, at) => at);
  const label = nodes.map((node) => Number(Math.sin(node * node) > 0));
  write(
    "nodes.csv",
    csv({
      node: nodes.map((node) => 9000 - node),
      label,
      split: nodes.map((node) => ["train", "val", "test"][node % 3]),
      energyMeV: label.map((value, node) => 5000 * value + node),
      eta: nodes.map(Math.cos),
    }),
  );
  write(
    "edges.csv",
    csv({ a: nodes.slice(1).map((node) => 9000 - node), b: nodes.slice(1).map((node) => 9001 - node) }),
  );
  const { metrics } = await study("graph-sage", path("s"), {
    data: folder,
    columns: ["energyMeV", "eta"],
    config: { ...small, selfTerm: true, design: "int8" },
    engine,
  });
  expect(metrics.subgraphAccuracy).toBe(1);
  await run("graph-sage", folder, path("out.csv"), { from: path("s"), engine });
  expect(await column(path("out.csv"), "class")).toEqual(label);
  await expect(run("graph-sage", folder, path("out.csv"), { columns: ["eta"] })).rejects.toThrow(
    "the weights take words",
  );
});

test("a design that loses the float network's accuracy is warned of", async () => {
  const config = { ...small, design: "fixed-point", widths: { fixedBits: 4, fixedIntegerBits: 8 } };
  const { warnings } = await study("graph-sage", workspace().path("s"), { config, engine });
  expect(warnings[1]).toMatch(/Validation accuracy fell .* in fixed-point/);
});

describe("tables of a graph", () => {
  const [nodes, edges] = generateGraph(1).values();
  const read = (nodeText: string, edgeText: string, options = {}) => {
    const { write } = workspace();
    return readLabelledGraph(
      { nodes: write("nodes.csv", nodeText), edges: write("edges.csv", edgeText) },
      options,
    );
  };

  test("give the same graph as users save them", async () => {
    const clean = await read(nodes, edges);
    const saved =
      `My papers\n\n${nodes.replace("node,label,split", "Node,LABEL,Split").replaceAll(",val,", ",Validation,")}\n\n`
        .replaceAll(",", ";")
        .replaceAll("\n", "\r\n");
    const bothWays = `${edges}${edges.replace("a,b\n", "").replace(/(\d+),(\d+)/g, "$2,$1")}5,5\n`;
    const other = await read(saved, bothWays);
    expect(other.graph).toEqual(clean.graph);
    expect(other.warnings).toEqual([expect.stringContaining("1 self-loop")]);
    const renamed = await read(nodes.replace("label", "topic"), edges.replace("a,b", "source,target"), {
      features: { define: { label: "topic", a: "source", b: "target" } },
    });
    expect(renamed.graph).toEqual(clean.graph);
  });

  test.each([
    [nodes, `${edges}3,700\n`, /edges.csv, data row \d+.*no node 700/],
    [`${nodes}3,1,none,4\n`, edges, /row 701.*node 3 is listed twice/],
    [`${nodes}700,1,tset,4\n`, edges, /node 700.*"tset".*test/s],
    [`${nodes}700,,train,4\n`, edges, /node 700.*no label/],
    [`${nodes}700,1,none,4 muon\n`, edges, /node 700.*"muon"/],
    [nodes.replaceAll(",val,", ",none,"), edges, /no node is in the validation split/],
  ])("are refused with the place (%#)", (nodeText, edgeText, message) =>
    expect(read(nodeText, edgeText)).rejects.toThrow(message),
  );

  test("must both be given", async () => {
    const { path, write, folder } = workspace();
    const file = write("nodes.csv", nodes);
    for (const data of [file, folder])
      await expect(study("graph-sage", path("s"), { data })).rejects.toThrow(
        "one table of nodes and one of edges",
      );
  });
});
