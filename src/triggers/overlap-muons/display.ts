/** Pictures of one event's graph, and of the golden patterns. */

import {
  colours,
  drawPlot,
  type Markup,
  markup,
  type Series,
  significant,
  svg,
  upTo,
} from "../../toolkit.ts";
import type { Stage } from "./emulation.ts";
import { bendProfile, type GoldenPatterns } from "./golden-patterns.ts";
import { edges, layerOf, layers, nodeCount } from "./layers.ts";
import { leadingMuon, type Sectors } from "./sectors.ts";

const [width, height] = [560, 440];
const frame = { left: 68, right: width - 20, top: 84, bottom: height - 50 };

/** By the radius at which a muon in the middle of the region crosses them. */
const outwards = [...layers.keys()].sort((left, right) => radiusOf(left) - radiusOf(right));

function radiusOf(layer: number): number {
  return layers[layer].atCm / (layers[layer].isBarrel ? 1 : Math.sinh(1.05));
}

/** `event` holds one event, and `tracks` is the stage of `trackProgram`. */
export function drawEvent(tracks: Stage, event: Sectors): Markup {
  let [isEdge, scores, isMember]: ArrayLike<number>[] = [];
  tracks(event, (outputs) => {
    [isEdge, scores, isMember] = outputs;
  });
  const nodes = upTo(nodeCount).filter((node) => event.isPresent[node]);
  const phis = nodes.map((node) => event.phi[node]);
  const [least, most] = [Math.min(...phis) - 20, Math.max(...phis) + 20];
  const xOf = (phi: number): number =>
    frame.left + ((frame.right - frame.left) * (phi - least)) / (most - least);
  const yOf = (layer: number): number =>
    frame.bottom - ((frame.bottom - frame.top) * outwards.indexOf(layer)) / (layers.length - 1);
  const place = (node: number): Markup => markup`${xOf(event.phi[node])} ${yOf(layerOf(node))}`;
  const { ptGeV, d0Cm } = event.truth;
  return svg(width, height, "An event's graph", [
    markup`<text x="${frame.left}" y="22" font-size="16" font-weight="bold">An event's graph</text>
<g font-size="12" fill="${colours.muted}"><text x="${frame.left}" y="41">Our simulation: pT ${significant(ptGeV[0])} GeV and d0 ${significant(d0Cm[0], 2)} cm, with pile-up</text>
<text x="${frame.left}" y="60">Blue edges are accepted. Filled stubs are the track's. Orange ones are the muon's.</text></g>
<text x="${frame.right}" y="${height - 10}" text-anchor="end" font-size="14">Local phi (2π / 5400)</text>`,
    layers.map(
      ({ name }, layer) =>
        markup`<path d="M${frame.left} ${yOf(layer)}H${frame.right}" stroke="${colours.faint}"/><text x="${frame.left - 7}" y="${yOf(layer) + 4}" text-anchor="end">${name}</text>`,
    ),
    [0.05, 0.35, 0.65, 0.95]
      .map((share) => Math.round(least + share * (most - least)))
      .map(
        (phi) => markup`<text x="${xOf(phi)}" y="${frame.bottom + 22}" text-anchor="middle">${phi}</text>`,
      ),
    edges.map(
      ({ from, to }, edge) =>
        isEdge[edge] > 0 &&
        markup`<path d="M${place(from)}L${place(to)}" stroke="${scores[edge] < 0 ? colours.grey : colours.blue}" stroke-dasharray="${scores[edge] < 0 ? "3 3" : "none"}"/>`,
    ),
    nodes.map((node) => {
      const colour = event.owner[node] === leadingMuon ? colours.orange : colours.muted;
      return markup`<circle cx="${xOf(event.phi[node])}" cy="${yOf(layerOf(node))}" r="4.5" stroke="${colour}" stroke-width="2" fill="${isMember[node] ? colour : "#fff"}"/>`;
    }),
  ]);
}

export function drawPatterns(patterns: GoldenPatterns): Markup {
  const shown = [
    [5, colours.purple],
    [10, colours.orange],
    [20, colours.blue],
    [60, colours.red],
  ] as const;
  return drawPlot({
    title: "Golden patterns for the bend in MB1",
    caption: "Learned from our simulation. Dashed lines are negative muons",
    x: { title: "Bend (1 / 512 rad)" },
    y: { title: "Scaled log-likelihood", domain: [0, 63] },
    series: shown.flatMap(([ptGeV, colour]) =>
      [1, -1].map(
        (charge): Series => ({
          title: charge > 0 ? `${ptGeV} GeV` : undefined,
          colour,
          style: "line",
          isDashed: charge < 0,
          points: bendProfile(patterns, ptGeV, charge),
        }),
      ),
    ),
  });
}
