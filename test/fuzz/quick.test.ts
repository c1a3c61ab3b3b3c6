import { expect, test } from "vitest";
import { isFault, runCase } from "../../bench/fuzz/case.ts";
import { targets } from "../../bench/fuzz/targets.ts";
import { InputError } from "../../src/index.ts";
import { workspace } from "../support/command.ts";

/** The benchmark runs every target, for thousands of cases. */
const quick = {
  text: 40,
  npy: 20,
  npz: 20,
  parquet: 40,
  hdf5: 12,
  ttree: 6,
  rntuple: 8,
  features: 16,
  qonnx: 12,
  trees: 10,
  builds: 24,
  checkpoints: 30,
};

test.each(Object.entries(quick))(
  "damaged files of the kind %s are refused or read, and never misread",
  async (name, count) => {
    const specimens = await targets[name](workspace().folder);
    const verdicts = [];
    for (let number = 0; number < count; number++)
      verdicts.push({ number, ...(await runCase(specimens, number)) });
    expect(verdicts.filter(isFault)).toEqual([]);
    expect(verdicts.map(({ outcome }) => outcome)).toContain("refused");
  },
);

const sound = Buffer.from("a file with nothing wrong");

test.each([
  ["misread", (bytes) => [...bytes]],
  ["crash", (bytes) => bytes.equals(sound) || bytes[99].length],
  ["refused", (bytes) => bytes.equals(sound) || Promise.reject(new InputError("a", "b", "C."))],
])("the harness knows a reader that deserves the verdict %s", async (outcome, read) => {
  const { path, read: text } = workspace();
  const specimen = {
    path: path("file"),
    bytes: sound,
    edits: [],
    isSealed: true,
    read: () => read(Buffer.from(text("file"))),
  };
  expect((await runCase([specimen], 1)).outcome).toBe(outcome);
});
