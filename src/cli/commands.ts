import { readFileSync } from "node:fs";
import type { Command, Option } from "commander";
import { shippedFile } from "../host/package.ts";
import * as actions from "./actions.ts";
import { addCommands, TrigsmithCommand } from "./command.ts";
import {
  commaList,
  type Definition,
  engineOptions,
  eventOptions,
  formatOptions,
  group,
  hardwareOptions,
  json,
  keep,
  languages,
  lowerCase,
  modelOptions,
  number,
  option,
  output,
  repeated,
  threshold,
  tree,
} from "./options.ts";
import { submitCommand } from "./submit.ts";
import { trainCommand } from "./train.ts";
import { triggerCommands } from "./triggers.ts";

function evaluateOptions(): Option[] {
  const numbers = (text: string): number[] => commaList(text, []).map(number);
  return [
    ...group("Truth", [
      option("--label <column>", "1 for signal and 0 for background, or a class index; may be an expression"),
      option("--signal <files...>", "events that should pass"),
      option("--background <files...>", "events that make the rate"),
      option("--truth <column>", "the true value of a regressed quantity"),
      option("--weight <column>", "the weight of each event"),
    ]),
    ...group("Working point", [
      option("--score <output[index]>", "the output to cut on, if there are several"),
      option("--rate-khz <rate>", "choose the threshold that meets this rate", number),
      option("--bunch-rate-khz <rate>", "the rate of filled crossings (default 31,039)", number),
      option("--threshold <[score=]value>", "use this threshold; the value may also be code:INTEGER"),
      option("--baseline <column>", "an existing trigger's score, to show beside the model"),
      option("--turn-on <column>", "plot the efficiency against this; repeatable", repeated, "turnOns"),
      option("--bins <edges>", "bin edges for those plots, such as 0,20,40,100", numbers),
    ]),
  ];
}

const definitions = (): Definition[] => [
  {
    usage: "compile <model>",
    description: "write firmware, the stored design and a report",
    options: [
      output("build", "the folder to write"),
      json(),
      ...modelOptions(),
      ...formatOptions(),
      ...hardwareOptions(),
      ...eventOptions(),
      ...engineOptions(),
    ],
    action: actions.compile,
  },
  {
    usage: "emulate <model-or-build> <data...>",
    description: "write the bit-exact outputs for each event",
    options: [
      output("file", ".npy, .npz, .csv or .parquet"),
      threshold(),
      ...modelOptions(),
      ...formatOptions(),
      ...eventOptions(),
      keep(),
      ...engineOptions(),
    ],
    action: actions.emulate,
  },
  {
    usage: "predict <model> <data...>",
    description: "write the model's own float outputs",
    options: [
      output("file", ".npy, .npz, .csv or .parquet"),
      option("--precision <type>", "float32 or float64", lowerCase),
      ...modelOptions(),
      ...eventOptions(),
      keep(),
      ...engineOptions(),
    ],
    action: actions.predict,
  },
  {
    usage: "verify <build>",
    description: "simulate the firmware on disk against the emulator",
    options: [
      option("--data <files...>", "events of your own, run before the generated ones"),
      option(
        "--events <count>",
        "how many to generate, and the most to take from --data (default 1000)",
        number,
      ),
      option("--seed <number>", "for the generated events", number),
      option("--simulator <name>", "verilator, icarus or yosys", lowerCase),
      languages("the languages to check (default all that were compiled)"),
      json(),
      ...eventOptions(),
      ...engineOptions(),
    ],
    action: actions.verify,
  },
  {
    usage: "synth <build>",
    description: "show Yosys's cell counts beside the estimate",
    options: [
      option("--quick", "map LUTs in one pass"),
      option("--yosys <program>", "use a native Yosys"),
      json(),
    ],
    action: actions.synth,
  },
  {
    usage: "evaluate <build> [data...]",
    description: "show efficiency and rate, in float and in fixed point",
    options: [
      output("folder", "for metrics.json, report.html and the plots"),
      json(),
      ...evaluateOptions(),
      ...eventOptions(),
      ...engineOptions(),
    ],
    action: actions.evaluate,
  },
  {
    usage: "inspect <file>",
    description: "show what a model, build or event file holds",
    options: [json(), tree(), ...modelOptions()],
    action: actions.inspect,
  },
  {
    usage: "export <model>",
    description: "write a model as ONNX or QONNX",
    options: [
      output("file", "the .onnx file to write"),
      option("--dialect <name>", "qonnx (default, if the model is quantised) or onnx", lowerCase),
      ...modelOptions(),
      ...formatOptions(),
      ...eventOptions(),
      ...engineOptions(),
    ],
    action: actions.exportModel,
  },
  {
    usage: "buffers <build> <data...>",
    description: "write EMP or APx link buffer files for a board test",
    options: [
      output("folder", "the folder to write"),
      option("--events <count>", "the most events to take (default 10,000)", number),
      ...eventOptions(),
      ...engineOptions(),
    ],
    action: actions.buffers,
  },
];

export function createCommands(): Command {
  const { version, description } = JSON.parse(readFileSync(shippedFile("package.json"), "utf8"));
  const root = new TrigsmithCommand("trigsmith").description(description).version(version).exitOverride();
  const commands = [...definitions(), trainCommand(), ...triggerCommands()];
  return addCommands(root, [...commands, submitCommand(commands)]);
}
