/** The links from a chamber's front end to its trigger board: hot wires, capacity and waiting time. */

import { groupBy } from "../../toolkit.ts";
import type { DtConfig } from "./config.ts";
import { type Chamber, crossingNs } from "./geometry.ts";

/** Superlayers, layers and wires count from 1. `time` is in ns. */
export type Hit = Readonly<{ chamber: Chamber; sl: number; layer: number; wire: number; time: number }>;

/** What became of one chamber's hits in one event. `sent` is in order of time, and `sentBx` runs beside it. */
export type Transfer<Kind extends Hit = Hit> = Readonly<{
  chamber: Chamber;
  sent: readonly Kind[];
  sentBx: readonly number[];
  /** Refused, since their cell had just fired. */
  hot: readonly Kind[];
  /** Waited too long in a full queue. */
  dropped: readonly Kind[];
  /** The crossing of the latest hit, sent or not. */
  lastBx: number;
}>;

/** Times are rounded, so many are equal. The cell then decides, since the order of a file's rows must not. */
function inReadoutOrder(left: Hit, right: Hit): number {
  return left.time - right.time || left.sl - right.sl || left.layer - right.layer || left.wire - right.wire;
}

/** A queue is first in, first out, so each hit takes the first free place at or after its own crossing. */
function transfer<Kind extends Hit>(hits: Kind[], link: DtConfig["link"]): Transfer<Kind> {
  const [sent, hot, dropped]: Kind[][] = [[], [], []];
  const sentBx: number[] = [];
  const acceptedBx = new Map<number, number>();
  const nextPlace = [-Infinity, -Infinity];
  let lastBx = 0;
  for (const hit of hits.sort(inReadoutOrder)) {
    lastBx = Math.floor(hit.time / crossingNs);
    const cell = 16 * hit.wire + 4 * hit.sl + hit.layer;
    if (lastBx - (acceptedBx.get(cell) ?? -Infinity) <= link.deadTimeBx) {
      hot.push(hit);
      continue;
    }
    acceptedBx.set(cell, lastBx);
    const queue = hit.sl % 2;
    const place = Math.max(nextPlace[queue], lastBx * link.hitsPerBx);
    const bx = Math.floor(place / link.hitsPerBx);
    if (bx - lastBx > link.lifetimeBx) {
      dropped.push(hit);
      continue;
    }
    nextPlace[queue] = place + 1;
    sent.push(hit);
    sentBx.push(bx);
  }
  return { chamber: hits[0].chamber, sent, sentBx, hot, dropped, lastBx };
}

/** One transfer for each chamber of an event that has hits. */
export function sendHits<Kind extends Hit>(hits: readonly Kind[], link: DtConfig["link"]): Transfer<Kind>[] {
  return [...groupBy(hits, ({ chamber }) => chamber).values()]
    .map((inChamber) => transfer(inChamber, link))
    .sort((left, right) => left.chamber.index - right.chamber.index);
}

/** The most hits that the four cells of one wire number can have in a window. */
export function mostHitsPerWire({ link, windowBx }: Pick<DtConfig, "link" | "windowBx">): number {
  const perCell = Math.ceil((windowBx + 1 + link.lifetimeBx) / (link.deadTimeBx + 1));
  return Math.min(4 * perCell, (windowBx + 1) * link.hitsPerBx);
}
