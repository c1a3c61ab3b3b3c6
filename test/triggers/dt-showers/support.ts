import { readFileSync } from "node:fs";
import { Random } from "../../../src/index.ts";
import { type Chamber, findChamber } from "../../../src/triggers/dt-showers/geometry.ts";
import type { Hit } from "../../../src/triggers/dt-showers/link.ts";
import { sharedData } from "../../support/data.ts";

export const readShared = (name: string) =>
  readFileSync(sharedData(`dt/${name}`), "utf8").replaceAll("\r", "");

export const chamberAt = (wheel: number, sector: number, station: number) =>
  findChamber(wheel, sector, station) as Chamber;

/** Bursts that fill the links and fire cells again and again. */
export function burstyHits(seed: number, chamber = chamberAt(0, 1, 3)): Hit[] {
  const random = new Random(seed);
  const [count, lengthNs, wires] = [
    random.choice([8, 40, 400]),
    random.choice([30, 400, 1500]),
    random.choice([1, 6, 55]),
  ];
  const start = random.choice([500, -200, 25 * 3555]);
  return Array.from({ length: count }, () => ({
    chamber,
    sl: random.integer(1, 3),
    layer: random.integer(1, 4),
    wire: 1 + random.integer(1, wires),
    time: start + random.integer(0, lengthNs),
  }));
}

/** The published steps for one chamber, followed word for word with lists. */
export function stepByStep(hits: readonly Hit[], threshold = 6) {
  const sorted = hits
    .map((hit) => ({ hit, bx: Math.floor(hit.time / 25), sentBx: 0 }))
    .sort(({ hit: a }, { hit: b }) => a.time - b.time || a.sl - b.sl || a.layer - b.layer || a.wire - b.wire);
  type Entry = (typeof sorted)[number];
  const sameCell = ({ hit: a }: Entry, { hit: b }: Entry) =>
    a.sl === b.sl && a.layer === b.layer && a.wire === b.wire;
  let [queues, windows, accepted]: [Entry[][], Entry[][], Entry[]] = [[[], []], [[], [], []], []];
  const states = ["idle", "idle", "idle"];
  const [sentBx, showers] = [new Map<Hit, number>(), [] as object[]];
  let hot = 0;
  for (let now = sorted[0].bx; now <= sorted[sorted.length - 1].bx + 17; now++) {
    const before = windows;
    queues = queues.map((queue) => queue.filter(({ bx }) => now - bx <= 4));
    windows = windows.map((window) => window.filter((entry) => now - entry.sentBx <= 16));
    accepted = accepted.filter(({ bx }) => now - bx <= 2);
    for (const entry of sorted.filter(({ bx }) => bx === now)) {
      if (accepted.some((other) => sameCell(entry, other))) hot++;
      else for (const list of [accepted, queues[entry.hit.sl % 2]]) list.push(entry);
    }
    for (const entry of queues.flatMap((queue) => queue.splice(0, 8))) {
      sentBx.set(entry.hit, now);
      windows[entry.hit.sl - 1].push({ ...entry, sentBx: now });
    }
    for (const [at, window] of windows.entries()) {
      if (states[at] === "idle" && window.length >= threshold) states[at] = "flagged";
      if (states[at] !== "flagged" || window.length >= before[at].length) continue;
      states[at] = "done";
      const wires = before[at].map(({ hit }) => hit.wire);
      const profile = Array.from(
        { length: 96 },
        (_, place) => wires.filter((wire) => wire === place + 1).length,
      );
      const extremes = { minWire: Math.min(...wires), maxWire: Math.max(...wires) };
      showers[at] = { sl: at + 1, bx: before[at][0].sentBx, nHits: wires.length, ...extremes, profile };
    }
  }
  return { sentBx, hot, dropped: hits.length - hot - sentBx.size, showers: showers.filter(Boolean) };
}
