import { describe, expect, test, vi } from "vitest";
import { parseJson } from "../../../src/toolkit.ts";
import {
  classCodes,
  classOf,
  configSchema,
  createModel,
  layoutOf,
  presetNames,
  readModel,
  trainModel,
  writeModel,
} from "../../../src/triggers/particle-flow/index.ts";
import { defaultConfig } from "../../../src/triggers.ts";
import { workspace } from "../../support/command.ts";
import { exampleLists, readEvents, wasm, writeLists } from "./delphes-support.ts";

const parse = (config: unknown) => parseJson(configSchema, config, "config", "");

describe("the config", () => {
  test.each([
    [{ num_steps: 5, max_cpu_seconds: 1 }, "num_steps: it and max_cpu_seconds exclude each other"],
    [{ checkpoint: "a.json", max_cpu_seconds: 1 }, "checkpoint: it and max_cpu_seconds"],
    [{ loss_weighting: "calibrated", regression_loss_weights: { eta: 1 } }, "replaces them"],
    [{ relaxed_load: true }, "set load"],
    [
      { backbone: { num_tracker_layers: 0, num_calo_layers: 0, num_common_layers: 1, num_convs: 1 } },
      "it needs hits",
    ],
    [
      {
        output_mode: "set",
        set_decoder: { query_init: "input-conditioned", hit_grouping: true, tracker_momentum_readout: true },
      },
      "set_decoder.tracker_momentum_readout: it needs hits",
    ],
    [{ output_mode: "set", presence_threshold: 0.9 }, "use set_decoder.presence_threshold"],
    [{ set_decoder: { presence_threshold: 0.9 } }, "outside this section"],
    [
      { output_mode: "set", set_decoder: { num_heads: 3 } },
      "set_decoder.num_heads: 3 heads cannot share an embedding of 64",
    ],
    [{ preset: "pyg-atlas-v1" }, "pyg-cms-v1"],
    [{ pt_mod: "direct" }, "pt_mode"],
  ])("refuses %j", (config, message) => {
    expect(() => parse(config)).toThrow(message);
  });

  test.each(presetNames)("%s is spelled out, so that it reads back the same", (preset) => {
    const config = parse({ preset });
    expect(config).toMatchObject({ preset: null, standardize_inputs: false, jet_loss_weight: 0 });
    expect(parse(JSON.parse(JSON.stringify(config)))).toEqual(config);
  });

  test("a preset has the published values, yields to single keys, and is refused where it could change nothing", async () => {
    expect(parse({ preset: "pyg-cld-v1", attention: { num_convs: 2 } })).toMatchObject({
      dataset: "cld",
      lr: 5e-4,
      num_steps: 100_000,
      attention: { num_convs: 2, num_heads: 16, head_dim: 16 },
      pt_mode: "direct-elemtype-split",
      eta_mode: "linear",
    });
    const printed = Object(await defaultConfig("particle-flow"));
    expect(() => parse({ ...printed, preset: "pyg-cms-v1" })).toThrow("also gives every key");
  });

  test("the CMS preset has its classes and its types of element", () => {
    const config = parse({ preset: "pyg-cms-v1", attention: { num_heads: 1 } });
    const layout = layoutOf([{ id: 0, count: 1, width: 55, elements: new Float32Array(55).fill(1) }], config);
    const weights = createModel(config, layout).trainer.weights();
    expect(layout.types).toEqual([1, 4, 5, 6, 8, 9, 10, 11]);
    expect([weights["class.output.bias"].length, weights["pt_7.output.bias"].length]).toEqual([9, 1]);
    const classes = [2, -13, 2112, 321].map((pid) =>
      classOf({ pid, charge: Number(pid === 321) }, classCodes.cms),
    );
    expect(classes).toEqual([4, 7, 2, 1]);
  });
});

describe("training", async () => {
  const lists = await exampleLists(12);
  const eventsIn = async (path: string) => readEvents(await writeLists(path, lists));
  const tiny = {
    attention: { num_convs: 0, num_heads: 1, head_dim: 8 },
    task_queries: false,
    batch_size: 4,
    lr: 0.03,
  };

  test("learns, resumes, and fine-tunes from a checkpoint or a study", async () => {
    const { path } = workspace();
    const events = await eventsIn(path("a.parquet"));
    const config = parse({ ...tiny, num_steps: 38, checkpoint: path("saved.json") });
    const { model, history, steps } = await trainModel(config, events, wasm);
    expect(steps).toBe(38);
    expect(history[9].training.presence).toBeLessThan(history[0].training.presence / 2);
    const weights = model.trainer.weights();
    // A fast clock makes every step save.
    const cut = { ...config, checkpoint: path("cut.json") };
    const clock = vi.spyOn(performance, "now").mockImplementation(() => 1e4 * clock.mock.calls.length);
    const interrupt = ({ share = 0 }) => expect(share, "cut off").toBeLessThan(0.55);
    await expect(trainModel(cut, events, { ...wasm, onProgress: interrupt })).rejects.toThrow("cut off");
    clock.mockRestore();
    const onProgress = vi.fn();
    expect((await trainModel(cut, events, { ...wasm, onProgress })).model.trainer.weights()).toEqual(weights);
    expect(onProgress.mock.calls[0][0].share).toBeGreaterThan(0.5);
    writeModel(path("study/weights"), model);
    expect(readModel(path("study/weights")).trainer.weights()).toEqual(weights);
    for (const load of [path("saved.json"), path("study")]) {
      const tuned = await trainModel(parse({ ...tiny, num_steps: 1, load }), events.slice(0, 4), wasm);
      expect(tuned.history[0].training.presence).toBeLessThan(history[0].training.presence / 2);
      expect(tuned.model.trainer.weights()["standardize.mean"]).toEqual(weights["standardize.mean"]);
    }
    const reckless = parse({ ...tiny, num_steps: 2, lr: 1, load: path("study") });
    const kept = await trainModel(reckless, events.slice(0, 1), { ...wasm, validation: events });
    expect(kept.warnings).toEqual([expect.stringContaining("raised the validation loss")]);
    expect(kept.model.trainer.weights()).toEqual(weights);
    const other = { ...tiny, num_steps: 1, load: path("study"), eta_mode: "additive" };
    await expect(trainModel(parse(other), events, wasm)).rejects.toThrow(
      'do not fit this model, starting with "eta.',
    );
    const relaxed = await trainModel(parse({ ...other, relaxed_load: true }), events, wasm);
    expect(relaxed.warnings).toEqual([expect.stringContaining("nothing for 6 tensors")]);
  });

  test("a round before the end of the calibration is not taken for the best", async () => {
    const events = await eventsIn(workspace().path("a.parquet"));
    const config = parse({ ...tiny, num_steps: 20, loss_weighting: "calibrated", calibration_steps: 15 });
    const { model } = await trainModel(config, events, { ...wasm, validation: events });
    expect(model.trainer.weights()["calibration.steps"][0]).toBe(15);
  });

  test("needs events with elements and with truth", async () => {
    const [event] = await eventsIn(workspace().path("a.parquet"));
    await expect(trainModel(parse(tiny), [{ ...event, count: 0 }])).rejects.toThrow("none has an element");
    await expect(trainModel(parse(tiny), [{ ...event, truth: undefined }])).rejects.toThrow(
      "no true particles",
    );
  });
});
