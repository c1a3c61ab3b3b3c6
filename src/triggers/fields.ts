import { z } from "zod";

/** A whole number in a config, with its default, its bounds and its description. */
export function count(usual: number, least: number, most: number, meaning: string): z.ZodDefault<z.ZodInt> {
  return z.int().min(least).max(most).default(usual).describe(meaning);
}

/** The same for any number. */
export function real(usual: number, least: number, most: number, meaning: string): z.ZodDefault<z.ZodNumber> {
  return z.number().min(least).max(most).default(usual).describe(meaning);
}

/** The factor of a term in a sum, such as a loss. */
export function weight(usual: number, meaning: string): z.ZodDefault<z.ZodNumber> {
  return z.number().min(0).default(usual).describe(meaning);
}

export const languageList = z.array(z.enum(["verilog", "vhdl", "cpp"]));

/** As the options of `compile`. */
export const deviceFields = {
  target: z.enum(["xilinx", "generic"]).default("xilinx").describe("Xilinx primitives, or portable RTL."),
  part: z.string().default("VU13P").describe("The FPGA, for capacities and delays."),
};
