import type { Network, Rows } from "../../../train.ts";
import { electronTrackType, trackType } from "../columns.ts";
import { angleOf, column, equals, not } from "../tensors.ts";
import { type Elements, elementColumns } from "../types.ts";

export type Direction = Readonly<{ eta: number; phi: number }>;

/** Single numbers for each element. `pt` and `energy` are magnitudes. */
export type Measured = Direction &
  Readonly<{ type: number; isTracker: number; isCalorimeter: number; pt: number; energy: number }>;

/** What every part of the set decoder looks at. `memory` is the backbone's embedding of each element. */
export type Scene = Readonly<{
  elements: Elements;
  areHits: boolean;
  measured: Measured;
  memory: number;
  slots: Rows;
}>;

export const etaLimit = 10;

export function measure(net: Network, { raw }: Elements): Measured {
  const read = (name: keyof typeof elementColumns): number => column(net, raw, elementColumns[name]);
  const type = read("type");
  const isTracker = equals(net, type, trackType);
  return {
    type,
    isTracker,
    isCalorimeter: not(net, net.add(isTracker, equals(net, type, electronTrackType))),
    pt: net.apply("abs", read("pt")),
    energy: net.apply("abs", read("energy")),
    eta: net.clip(read("eta"), -etaLimit, etaLimit),
    phi: angleOf(net, read("sinPhi"), read("cosPhi")),
  };
}
