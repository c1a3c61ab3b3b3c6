/** Pictures of the patterns and of one event. */

import { clamped, colours, drawPlot, type Markup, markup, type Series, svg, upTo } from "../../toolkit.ts";
import { type Bank, promptPatterns, usesSite } from "./bank.ts";
import type { Track } from "./chain.ts";
import {
  marginDeg,
  phiPerDeg,
  type SectorEvent,
  type Stub,
  siteCount,
  siteNames,
  siteZCm,
  zoneCount,
  zoneEtaEdges,
} from "./geometry.ts";
import type { Kind } from "./sector.ts";

const panel = { width: 114, gap: 6, rowHeight: 10, columns: 57, left: 104, top: 58, between: 14 };

/** A panel for each pattern and zone, with the sites from the inside out going up. */
export function drawPatterns(bank: Bank, kind: Kind): Markup {
  const title = `The ${kind} patterns`;
  const step = panel.width / panel.columns;
  const first = kind === "prompt" ? 0 : promptPatterns;
  const leftOf = (place: number): number => panel.left + place * (panel.width + panel.gap);
  let top = panel.top;
  const zones = upTo(zoneCount).map((zone) => {
    const sites = upTo(siteCount)
      .filter((site) => usesSite(bank, zone, site))
      .sort((left, right) => siteZCm[right] - siteZCm[left]);
    const [start, height] = [top, sites.length * panel.rowHeight];
    top += height + panel.between;
    const names = sites.map(
      (site, row) =>
        markup`<text x="${panel.left - 4}" y="${start + row * panel.rowHeight + 8}" font-size="9" text-anchor="end">${siteNames[site]}</text>`,
    );
    const panels = upTo(promptPatterns).map((place) => {
      const xOf = (column: number): number =>
        leftOf(place) + clamped(panel.width / 2 + step * column, 0, panel.width);
      const bar = (row: number, low: number, high: number, colour: string): Markup =>
        markup`<rect x="${xOf(low - 0.5)}" y="${start + row * panel.rowHeight + 1}" width="${xOf(high + 0.5) - xOf(low - 0.5)}" height="${panel.rowHeight - 2}" fill="${colour}"/>`;
      const bars = sites.map((site, row) => {
        const [low, centre, high] = bank.windows[first + place][zone][site];
        return [bar(row, low, high, colours.blue), bar(row, centre, centre, colours.ink)];
      });
      return markup`<rect x="${leftOf(place)}" y="${start}" width="${panel.width}" height="${height}" fill="#f4f6fa"/>${bars}`;
    });
    const range = `${zoneEtaEdges[zone + 1]}–${zoneEtaEdges[zone]}`;
    return markup`<text x="0" y="${start + 14}">Zone ${zone}</text><text x="0" y="${start + 29}" font-size="11" fill="${colours.muted}">${range}</text>${names}${panels}`;
  });
  const numbers = upTo(promptPatterns).map(
    (place) =>
      markup`<text x="${leftOf(place) + panel.width / 2}" y="${panel.top - 6}" text-anchor="middle">${first + place}</text>`,
  );
  const heading = markup`<text x="0" y="16" font-size="16" font-weight="bold">${title}</text><text x="0" y="34" font-size="12" fill="${colours.muted}">Windows and their centres, in ±15° around the key column. Each zone has its range of |eta|.</text>`;
  return svg(leftOf(promptPatterns), top, title, [heading, numbers, zones]);
}

/** Phi against z. Rings mark the stubs that the first track picked. */
export function drawEvent({ stubs, muon }: SectorEvent, [track]: readonly Track[]): Markup {
  const points = (list: readonly Stub[]): Series["points"] =>
    list.map(({ ring, front, phi }) => ({
      x: front ? ring.frontZCm : ring.rearZCm,
      y: phi / phiPerDeg - marginDeg,
    }));
  const truth =
    muon && `Muon of ${Math.abs(1 / muon.qOverPt).toFixed(1)} GeV at |eta| ${muon.eta.toFixed(2)}.`;
  const found = track
    ? `Pattern ${track.value("pattern")}, trigger pT ${track.value("prompt_pt")} GeV.`
    : "No track.";
  return drawPlot({
    title: "One sector event",
    caption: `${truth ?? ""} ${found}`,
    x: { title: "|z| (cm)", domain: [500, 1100] },
    y: { title: "Phi from the sector's edge (degrees)", domain: [-20, 60] },
    series: [
      {
        title: "pile-up",
        colour: colours.grey,
        style: "points",
        points: points(stubs.filter(({ isMuon }) => !isMuon)),
      },
      {
        title: "muon",
        colour: colours.blue,
        style: "points",
        points: points(stubs.filter(({ isMuon }) => isMuon)),
      },
      {
        title: "picked",
        colour: colours.red,
        style: "points",
        isDashed: true,
        points: points(track?.stubs ?? []),
      },
    ],
  });
}
