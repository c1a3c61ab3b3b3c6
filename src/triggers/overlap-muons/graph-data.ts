/** The firmware's graphs as rows of nodes and edges, for training. Stubs with no edge are left out. */

import { upTo } from "../../toolkit.ts";
import type { Examples, Link, Network, Rows } from "../../train.ts";
import type { Stage } from "./emulation.ts";
import { attributeCount, attributeFraction } from "./graph.ts";
import { bendCount, edges, layerOf, layerPairs, layers, nodeCount, sectorUnits } from "./layers.ts";
import { muonTruth, truthSize } from "./objective.ts";
import { leadingMuon, noMuon, type Sectors } from "./sectors.ts";

export type GraphData = Examples &
  Readonly<{ counts: Readonly<Record<"nodes" | "edges", readonly number[]>> }>;

export type GraphInputs = Readonly<
  Record<"nodes" | "edges", Rows> &
    Record<"source" | "destination", Link> &
    Record<"attributes" | "pair" | "layer" | "stub" | "isTrue" | "truth", number>
>;

/** A stub's own phi, bend and eta. */
const stubSize = 3;

export function graphInputs(net: Network): GraphInputs {
  const [nodes, edges] = [net.rows("nodes"), net.rows("edges")];
  const oneHot = (name: string, classes: number, rows: Rows): number =>
    net.arithmetic("equal", net.rowInput(name, [1], rows), net.constant(upTo(classes)));
  return {
    nodes,
    edges,
    source: net.link("source", edges, nodes),
    destination: net.link("destination", edges, nodes),
    attributes: net.rowInput("attributes", [attributeCount], edges),
    pair: oneHot("pair", layerPairs.length, edges),
    layer: oneHot("layer", layers.length, nodes),
    stub: net.rowInput("stub", [stubSize], nodes),
    isTrue: net.target("isTrue", [1], edges),
    truth: net.target("truth", [truthSize], nodes),
  };
}

/** An edge is true if one muon made both of its stubs. */
export function isTrueEdge({ owner }: Sectors, event: number, edge: number): boolean {
  const first = owner[event * nodeCount + edges[edge].from];
  return first !== noMuon && first === owner[event * nodeCount + edges[edge].to];
}

/** `graphs` is the stage of `graphProgram`. */
export function graphData(graphs: Stage, sectors: Sectors): GraphData {
  const [source, destination, attributes, pair, isTrue, layer, stub, truth]: number[][] = [
    [],
    [],
    [],
    [],
    [],
    [],
    [],
    [],
  ];
  const counts: Record<"nodes" | "edges", number[]> = { nodes: [], edges: [] };
  const [rowOfNode, muon, nothing] = [
    new Int32Array(nodeCount),
    new Float32Array(truthSize),
    new Float32Array(truthSize),
  ];
  const rowOf = (event: number, node: number): number => {
    if (rowOfNode[node] >= 0) return rowOfNode[node];
    const at = event * nodeCount + node;
    const bend = node < bendCount ? sectors.bend[event * bendCount + node] : 0;
    layer.push(layerOf(node));
    stub.push(sectors.phi[at] / sectorUnits, bend / 64, sectors.eta[at] === 0 ? 0 : sectors.eta[at] / 32 - 2);
    truth.push(...(sectors.owner[at] === leadingMuon ? muon : nothing));
    rowOfNode[node] = counts.nodes[event]++;
    return rowOfNode[node];
  };
  graphs(sectors, ([isEdge, codes], first, count) => {
    for (let event = first; event < first + count; event++) {
      rowOfNode.fill(-1);
      counts.nodes.push(0);
      counts.edges.push(0);
      muon.set(muonTruth(sectors, event));
      for (let edge = 0, at = (event - first) * edges.length; edge < edges.length; edge++, at++) {
        if (!isEdge[at]) continue;
        source.push(rowOf(event, edges[edge].from));
        destination.push(rowOf(event, edges[edge].to));
        for (let index = 0; index < attributeCount; index++)
          attributes.push(codes[at * attributeCount + index] / 2 ** attributeFraction);
        pair.push(edges[edge].pair);
        isTrue.push(Number(isTrueEdge(sectors, event, edge)));
        counts.edges[event]++;
      }
    }
  });
  const values = Object.entries({ source, destination, attributes, pair, isTrue, layer, stub, truth });
  return {
    events: sectors.count,
    counts,
    values: Object.fromEntries(values.map(([name, list]) => [name, Float32Array.from(list)])),
  };
}
