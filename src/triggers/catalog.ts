import { InputError } from "../index.ts";
import { suggestNames } from "../toolkit.ts";
import type { Trigger } from "./types.ts";

type Entry = Readonly<{ name: string; summary: string; load(): Promise<Readonly<{ trigger: Trigger }>> }>;

const catalog: readonly Entry[] = [
  {
    name: "dt-showers",
    summary: "muon showers in the CMS drift tubes, stubs, and the Barrel Filter that matches them",
    load: () => import("./dt-showers/trigger.ts"),
  },
  {
    name: "endcap-muons",
    summary:
      "EMTF++: patterns, track building and neural pT for prompt and displaced muons in the CMS endcaps",
    load: () => import("./endcap-muons/trigger.ts"),
  },
  {
    name: "graph-sage",
    summary: "a two-layer graph network on 8-node subgraphs, trained on Cora",
    load: () => import("./graph-sage/trigger.ts"),
  },
  {
    name: "overlap-muons",
    summary: "prompt and displaced muons where the CMS barrel and endcap meet, by a graph network",
    load: () => import("./overlap-muons/trigger.ts"),
  },
  {
    name: "particle-flow",
    summary: "MLPF: particles from tracks and clusters or from hits, judged on jets and missing momentum",
    load: () => import("./particle-flow/trigger.ts"),
  },
  {
    name: "ringer",
    summary: "electrons against jets, from calorimeter rings, ICA and a small network",
    load: () => import("./ringer/trigger.ts"),
  },
  {
    name: "tau",
    summary: "hadronic taus against jets, from a calorimeter image and a Bi-Real binary network",
    load: () => import("./tau/trigger.ts"),
  },
];

export function listTriggers(): Pick<Entry, "name" | "summary">[] {
  return catalog.map(({ name, summary }) => ({ name, summary }));
}

export async function loadTrigger(name: string): Promise<Trigger> {
  const entry = catalog.find((each) => each.name === name);
  if (entry) return (await entry.load()).trigger;
  const names = catalog.map((each) => each.name);
  throw new InputError(`trigger "${name}"`, "there is none of that name", suggestNames(name, names));
}
