import { availableParallelism } from "node:os";
import { InputError } from "../../tensor/errors.ts";
import {
  type RtlSimulator,
  simulateWithIcarus,
  simulateWithVerilator,
  usesPrimitives,
} from "./simulators.ts";
import type { Sources } from "./sources.ts";
import { isOnPath } from "./tools.ts";
import { simulateWithYosys } from "./yosys-simulator.ts";

const simulatorNames = ["verilator", "icarus", "yosys"] as const;
export type SimulatorName = (typeof simulatorNames)[number];

type Simulator = Readonly<{
  programs: readonly string[];
  run: RtlSimulator;
  seconds: (size: Size) => number;
}>;
type Size = Readonly<{ megabytes: number; cycles: number }>;

/** The times are rough fits, which only have to rank the simulators. */
export const simulators: Readonly<Record<SimulatorName, Simulator>> = {
  verilator: {
    programs: ["verilator", "make", "g++"],
    run: simulateWithVerilator,
    seconds: ({ megabytes }) => 3 + megabytes * (4 + 16 / Math.min(8, availableParallelism())),
  },
  icarus: {
    programs: ["iverilog", "vvp"],
    run: simulateWithIcarus,
    seconds: ({ megabytes, cycles }) => megabytes * (2 + 0.1 * cycles),
  },
  yosys: { programs: [], run: simulateWithYosys, seconds: ({ megabytes }) => 1 + 4 * megabytes },
};

/** An independent simulator is worth this long a wait. Past it, Yosys is several times quicker. */
const patienceSeconds = 25;

/** Yosys from npm has 4 GB. Extrapolated from smaller designs, this much text fills it. */
const yosysMegabytes = { generic: 10, primitives: 30 };

function megabytesOf(sources: Sources): number {
  return [...sources.values()].reduce((total, text) => total + text.length, 0) / 1e6;
}

/** What GHDL simulates in about ten seconds. VHDL has no quicker simulator to turn to. */
export function cyclesInGhdl(sources: Sources): number {
  return 600 / megabytesOf(sources);
}

export function chooseSimulator(sources: Sources, cycles: number): SimulatorName {
  const size = { megabytes: megabytesOf(sources), cycles };
  const fitsYosys = size.megabytes < yosysMegabytes[usesPrimitives(sources) ? "primitives" : "generic"];
  if (!fitsYosys && simulators.verilator.programs.every(isOnPath)) return "verilator";
  const seconds = (name: SimulatorName): number => simulators[name].seconds(size);
  const usable = (["verilator", "icarus"] as const).filter(
    (name) => seconds(name) < patienceSeconds && simulators[name].programs.every(isOnPath),
  );
  return usable.sort((left, right) => seconds(left) - seconds(right))[0] ?? "yosys";
}

export function checkSimulator(name: SimulatorName): void {
  if (!simulatorNames.includes(name)) {
    throw new InputError(
      "--simulator",
      `${JSON.stringify(name)} is not a simulator`,
      `Choose from ${simulatorNames.join(", ")}.`,
    );
  }
  const missing = simulators[name].programs.find((program) => !isOnPath(program));
  if (missing)
    throw new InputError(
      "--simulator",
      `${missing} is not on PATH`,
      "Install it, or choose yosys, which needs only Node.",
    );
}
