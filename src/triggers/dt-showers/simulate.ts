/**
 * A fast simulation of the whole barrel: straight muons that sometimes shower, decays in the iron, and noise.
 * Its numbers are round guesses, so it exercises the logic and measures no physics.
 */

import { Random } from "../../index.ts";
import { writingTask } from "../../toolkit.ts";
import { blocksOf } from "../blocks.ts";
import { writeRows } from "../output.ts";
import type { ShardOutcome, SimulateRequest } from "../types.ts";
import type { DtConfig } from "./config.ts";
import {
  barrel,
  type Chamber,
  cellWidthCm,
  collisionBx,
  crossingNs,
  facingSector,
  sectorAngle,
  wirePosition,
} from "./geometry.ts";
import { type Line, lineAt } from "./stub-fit.ts";
import { hitLayout, hitRow } from "./tables.ts";
import { type TruthEvent, type TruthHit, truthColumns } from "./truth.ts";

const collisionNs = collisionBx * crossingNs;
const blockEvents = 256;
const model = {
  resolutionCm: 0.025,
  cellEfficiency: 0.97,
  /** A muon of 1 GeV would leave the coil turned by this many radians. */
  bendingGeV: 1,
  /** The chance of a shower in a station, at 20 GeV and for each factor of ten above. */
  showerChance: [0.05, 0.1],
  muonShower: { hits: 8, widthCm: 8 },
  decayShower: { hits: 30, widthCm: 20, stations: 2 },
  decayRadiiCm: [380, 620],
  eventNs: [250, 1250],
};

/** A straight line through the point at `radius` and azimuth `phi`, heading for azimuth `heading`. */
type Ray = Readonly<{ radius: number; phi: number; heading: number; cotTheta: number }>;

/** A ray's lines in a chamber's two views. */
type Passage = Readonly<{ chamber: Chamber; phi: Line; theta: Line }>;

function passage(chamber: Chamber, { radius, phi, heading, cotTheta }: Ray): Passage | undefined {
  const facing = (facingSector(chamber) - 1) * sectorAngle;
  const [outward, tilt] = [Math.cos(heading - facing), Math.tan(heading - facing)];
  const ahead = chamber.radius - radius * Math.cos(phi - facing);
  const x = chamber.sign * (radius * Math.sin(phi - facing) + tilt * ahead - chamber.offset);
  const y = -chamber.sign * (cotTheta * (radius + ahead / outward) - chamber.beamZ);
  const halfWidth = (chamber.layers[0][1].lastWire * cellWidthCm) / 2;
  const halfLength = Math.abs(chamber.beamZ) === 287.25 ? 100 : 120;
  if (outward < 0.5 || Math.abs(x) > halfWidth || Math.abs(y) > halfLength) return undefined;
  return {
    chamber,
    phi: { x, z: 0, slope: -chamber.sign * tilt },
    theta: { x: y, z: 0, slope: (chamber.sign * cotTheta) / outward },
  };
}

class EventMaker {
  readonly #random: Random;
  /** A cell gives its earliest hit alone. */
  readonly #hits = new Map<string, TruthHit>();

  constructor(random: Random) {
    this.#random = random;
  }

  make({ noiseHits, decayShare }: DtConfig["simulation"]): TruthEvent {
    const made = this.#random.uniform() < decayShare ? this.#decay() : this.#muon();
    for (let wait = this.#random.exponential(); wait < noiseHits; wait += this.#random.exponential())
      this.#noise();
    return { ...made, hits: [...this.#hits.values()].sort((left, right) => left.time - right.time) };
  }

  #between([low, high]: readonly number[]): number {
    return low + (high - low) * this.#random.uniform();
  }

  #passages(radius: number, bending: number): Passage[] {
    const [phi, cotTheta] = [this.#between([0, 2 * Math.PI]), Math.sinh(this.#between([-0.8, 0.8]))];
    const ray = { radius, phi, heading: phi + bending * Math.hypot(1, cotTheta), cotTheta };
    return barrel.chambers.flatMap((chamber) => passage(chamber, ray) ?? []);
  }

  #muon(): Omit<TruthEvent, "hits"> {
    const decades = this.#between([0, 2]);
    const momentumGeV = 20 * 10 ** decades;
    const passages = this.#passages(400, (this.#random.choice([-1, 1]) * model.bendingGeV) / momentumGeV);
    for (const through of passages) {
      this.#track(through);
      if (this.#random.uniform() < model.showerChance[0] + model.showerChance[1] * decades)
        this.#shower(through, model.muonShower.hits * this.#random.exponential(), model.muonShower.widthCm);
    }
    return { momentumGeV, muon: new Map(passages.map(({ chamber, phi }) => [chamber, phi])) };
  }

  #decay(): Omit<TruthEvent, "hits"> {
    const { hits, widthCm, stations } = model.decayShower;
    const radius = this.#between(model.decayRadiiCm);
    const reached = this.#passages(radius, 0)
      .filter(({ chamber }) => chamber.radius > radius)
      .sort((left, right) => left.chamber.radius - right.chamber.radius);
    const size = hits * (0.5 + this.#random.exponential());
    for (const [depth, through] of reached.slice(0, stations).entries())
      this.#shower(through, size / 2 ** depth, widthCm);
    return { momentumGeV: 0, muon: new Map() };
  }

  #track({ chamber, phi, theta }: Passage): void {
    for (const [at, layers] of chamber.layers.entries()) {
      for (const [layer, { z }] of layers.entries()) {
        const x = lineAt(at === 1 ? theta : phi, z) + model.resolutionCm * this.#random.normal();
        if (this.#random.uniform() < model.cellEfficiency) this.#deposit(chamber, at + 1, layer + 1, x, 13);
      }
    }
  }

  /** `hits` is the mean for a superlayer. */
  #shower({ chamber, phi, theta }: Passage, hits: number, widthCm: number): void {
    for (const [at, layers] of chamber.layers.entries()) {
      for (
        let wait = this.#random.exponential();
        layers.length > 0 && wait < hits;
        wait += this.#random.exponential()
      ) {
        const layer = this.#random.integer(1, 4);
        const x = lineAt(at === 1 ? theta : phi, layers[layer - 1].z) + widthCm * this.#random.normal();
        this.#deposit(chamber, at + 1, layer, x, 11);
      }
    }
  }

  #deposit(chamber: Chamber, sl: number, layer: number, x: number, pdg: number): void {
    const cells = chamber.layers[sl - 1][layer - 1];
    const wire = Math.round((x - cells.origin) / cellWidthCm);
    const time = collisionNs + Math.abs(x - wirePosition(cells, wire)) / barrel.driftCmPerNs;
    if (wire >= cells.firstWire && wire <= cells.lastWire)
      this.#keep({ chamber, sl, layer, wire, time: Math.round(time), pdg });
  }

  #noise(): void {
    const chamber = this.#random.choice(barrel.chambers);
    const [sl, layer] = [
      this.#random.choice(chamber.station === 4 ? [1, 3] : [1, 2, 3]),
      this.#random.integer(1, 4),
    ];
    const { firstWire, lastWire } = chamber.layers[sl - 1][layer - 1];
    const time = Math.round(this.#between(model.eventNs));
    this.#keep({ chamber, sl, layer, wire: this.#random.integer(firstWire, lastWire), time, pdg: 0 });
  }

  #keep(hit: TruthHit): void {
    const cell = `${hit.chamber.index} ${hit.sl} ${hit.layer} ${hit.wire}`;
    if (hit.time < (this.#hits.get(cell)?.time ?? Infinity)) this.#hits.set(cell, hit);
  }
}

export function* generateEvents(
  count: number,
  seed: number,
  config: DtConfig["simulation"],
  stream = 0,
): Iterable<TruthEvent> {
  const random = new Random(seed, stream);
  for (let event = 0; event < count; event++) yield new EventMaker(random).make(config);
}

function truthRow({ momentumGeV, muon }: TruthEvent, { chamber, pdg }: TruthHit): number[] {
  const line = muon.get(chamber);
  const reals = [momentumGeV, line?.x ?? 0, line?.slope ?? 0].map((value) => Math.round(value * 1e4) / 1e4);
  return [pdg, Number(line !== undefined), ...reals];
}

export async function simulateDt(request: SimulateRequest<DtConfig>): Promise<ShardOutcome> {
  const { config, seed, out, options } = request;
  let events = 0;
  function* rows(): Iterable<number[][]> {
    for (const { first, count, stream, progress } of blocksOf(request, blockEvents)) {
      yield [...generateEvents(count, seed, config.simulation, stream)].flatMap((event, at) =>
        event.hits.map((hit) => [first + at, ...hitRow(hit), ...truthRow(event, hit)]),
      );
      events += count;
      options.onProgress?.({ task: writingTask, share: progress });
    }
  }
  const layout = { columns: [...hitLayout, ...truthColumns], reals: truthColumns.slice(2) };
  const hits = await writeRows(out, layout, rows());
  return { counts: { events, hits } };
}
