/** The older method's view of a track: the address of a table in external memory, from CSCs and RPCs alone. */

import { clamped } from "../../toolkit.ts";
import type { Track } from "./chain.ts";
import { stationOfSite } from "./geometry.ts";
import { standIns, stationPairs } from "./tracks.ts";

export type AddressBits = 30 | 37;

/** Where the displaced network's inputs hold what the address is made from. */
const input = { phi: 0, theta: 6, bend: 12, trackTheta: 17, isRpc: 19 };
const mostPhi = 511;

/** A, B, C and D are the stations that the track has, from the inside out, and are counted from 0. */
type View = Readonly<{ stations: readonly number[]; inputs: ArrayLike<number>; fronts: readonly number[] }>;
type Field = Readonly<{
  bits: Readonly<Record<AddressBits, number>>;
  code(view: View, bits: number): number;
}>;

const pairPlaces = [0, 1, 2, 3].map((a) =>
  [0, 1, 2, 3].map((b) => stationPairs.findIndex((pair) => pair[0] === a && pair[1] === b)),
);
const difference = ({ stations, inputs }: View, first: number, a: number, b: number): number =>
  inputs[first + pairPlaces[stations[a]][stations[b]]];
/** Signs are relative to that of the first difference. */
const signOf = (view: View): number => (difference(view, input.phi, 0, 1) < 0 ? -1 : 1);
const limited = (code: number, bits: number): number => clamped(Math.floor(code), 0, 2 ** bits - 1);
const field = (narrow: number, wide: number, code: Field["code"]): Field => ({
  bits: { 30: narrow, 37: wide },
  code,
});

/** Steps of about one unit near 0, which grow with the difference. */
const dPhi = (a: number, narrow: number, wide: number): Field =>
  field(narrow, wide, (view, bits) => {
    const [size, knee] = [Math.abs(difference(view, input.phi, a, a + 1)), 2 ** bits / 4];
    return (2 ** bits * Math.log1p(size / knee)) / Math.log1p(mostPhi / knee);
  });
const sign = (a: number): Field =>
  field(1, 1, (view) => Number(signOf(view) * difference(view, input.phi, a, a + 1) < 0));
const dTheta = (last: number, narrow: number, wide: number): Field =>
  field(
    narrow,
    wide,
    (view, bits) => difference(view, input.theta, 0, last) / (bits > 2 ? 1 : 2) + 2 ** (bits - 2),
  );
const bend = (a: number, narrow: number, wide: number): Field =>
  field(
    narrow,
    wide,
    (view, bits) =>
      signOf(view) * view.inputs[input.bend + view.stations[a]] + 2 ** (bits - 1) + (bits > 2 ? 0 : 1) - 1,
  );
const front = (a: number, narrow = 1): Field => field(narrow, 1, ({ fronts }) => fronts[a]);
/** Theta 48, where ME1/2 takes over, is an edge at every width. */
const theta = (narrow: number, wide: number): Field =>
  field(narrow, wide, ({ inputs }, bits) => (inputs[input.trackTheta] * 2 ** bits) / 96);
const rpc = (a: number, narrow = 1): Field =>
  field(narrow, 1, ({ inputs, stations }) => inputs[input.isRpc + stations[a]]);
const mode = (bits: number, modes: readonly number[]): Field =>
  field(bits, bits, ({ stations }) =>
    modes.indexOf(stations.reduce((sum, station) => sum + (8 >> station), 0)),
  );

/** `prefixBits` tell the layouts apart. The 37-bit widths are our own choice. */
export const layouts: readonly Readonly<{ prefixBits: number; fields: readonly Field[] }>[] = [
  {
    prefixBits: 1,
    fields: [
      theta(4, 5),
      rpc(0),
      rpc(1),
      bend(0, 2, 3),
      front(0),
      front(1, 0),
      dTheta(3, 2, 3),
      sign(1),
      sign(2),
      dPhi(2, 4, 5),
      dPhi(1, 5, 6),
      dPhi(0, 7, 8),
    ],
  },
  {
    prefixBits: 1,
    fields: [
      mode(2, [0, 11, 13, 14]),
      theta(5, 6),
      rpc(0),
      rpc(1),
      rpc(2, 0),
      bend(0, 2, 4),
      front(0),
      front(1),
      front(2, 0),
      dTheta(2, 3, 3),
      sign(1),
      dPhi(1, 5, 6),
      dPhi(0, 7, 8),
    ],
  },
  {
    prefixBits: 4,
    fields: [
      theta(5, 6),
      rpc(0),
      rpc(1),
      rpc(2, 0),
      bend(0, 2, 4),
      front(0),
      front(1, 0),
      dTheta(2, 3, 3),
      sign(1),
      dPhi(1, 5, 6),
      dPhi(0, 7, 8),
    ],
  },
  {
    prefixBits: 4,
    fields: [
      mode(3, [3, 5, 6, 9, 10, 12]),
      theta(5, 6),
      rpc(0, 0),
      rpc(1, 0),
      bend(0, 3, 4),
      bend(1, 3, 4),
      front(0),
      front(1),
      dTheta(1, 3, 4),
      dPhi(0, 7, 8),
    ],
  },
];

/** The layout, or -1 for a track with fewer than two stations, and then the code of each of its fields. */
export function addressOf(track: Track, bits: AddressBits): number[] {
  const stubs = standIns.flatMap((sites) => track.stubs.find(({ ring }) => sites.includes(ring.site)) ?? []);
  const stations = stubs.map(({ ring }) => stationOfSite[ring.site] - 1);
  if (stations.length < 2) return [-1];
  const layout = stations.length === 4 ? 0 : stations.length === 2 ? 3 : stations[0] === 0 ? 1 : 2;
  const view = { stations, inputs: track.values("displaced"), fronts: stubs.map((stub) => stub.front) };
  return [
    layout,
    ...layouts[layout].fields.map((each) => limited(each.code(view, each.bits[bits]), each.bits[bits])),
  ];
}
