import { InputError } from "../index.ts";
import { parseJson, readJson } from "../toolkit.ts";
import { loadTrigger } from "./catalog.ts";
import { overlaid } from "./overlay.ts";
import type { Trigger } from "./types.ts";

export type Settings = Readonly<{
  /** A JSON file, or its content. Keys that are left out take their defaults. */
  config?: string | object;
  seed?: number;
}>;

export const configFile = "config.json";

/** Keys that `config` leaves out come from `base`, and then from the defaults. */
export function readConfig(
  trigger: Trigger,
  name: string,
  config: Settings["config"] = {},
  base: unknown = {},
): unknown {
  const [json, place] = typeof config === "string" ? [readJson(config), config] : [config, "config"];
  return parseJson(
    trigger.config,
    overlaid(base, json),
    place,
    `"trigsmith init ${name}" prints every key with its default.`,
  );
}

export function checkedSeed({ seed = 1 }: Settings): number {
  if (Number.isInteger(seed) && seed >= 0 && seed < 2 ** 31) return seed;
  throw new InputError("--seed", `${seed} is not allowed`, `Give a whole number from 0 to ${2 ** 31 - 1}.`);
}

/** A trigger's config with every default filled in, ready to edit. */
export async function defaultConfig(name: string): Promise<unknown> {
  return readConfig(await loadTrigger(name), name);
}

/** The JSON Schema of a trigger's config, which describes every key. */
export async function configSchema(name: string): Promise<unknown> {
  return (await loadTrigger(name)).config.toJSONSchema({ io: "input" });
}
