/** Turns tracks of labelled events into what the networks and the trees learn from. */

import { clamped, inChunks } from "../../toolkit.ts";
import type { Examples } from "../../train.ts";
import { batchEvents, type Chain, isMatched, type Track } from "./chain.ts";
import type { SectorEvent, Truth } from "./geometry.ts";
import { isPrompt } from "./learn-bank.ts";
import { type Kind, networkUnits } from "./sector.ts";

/** A fake track is taught as the softest muon, and so is any muon below this. */
const softestGeV = 2;
const mostD0Cm = 150;
/** Every sector has pile-up, but only those with a muon are in the sample. */
const fakeWeight = 4;

/** Grows by doubling. */
class Table {
  #values = new Float32Array(1024);
  #length = 0;

  push(row: ArrayLike<number>): void {
    if (this.#length + row.length > this.#values.length) {
      const larger = new Float32Array(2 * this.#values.length);
      larger.set(this.#values);
      this.#values = larger;
    }
    this.#values.set(row, this.#length);
    this.#length += row.length;
  }

  get values(): Float32Array {
    return this.#values.subarray(0, this.#length);
  }
}

/** `muon` is missing for a fake. `isOwn` says that the muon is of the kind that is being measured. */
type Label = Readonly<{ muon: Truth | undefined; isOwn: boolean }>;

export class TrackList {
  readonly labels: Label[] = [];
  readonly #features = new Table();
  readonly #featuresOf: (track: Track) => ArrayLike<number>;
  readonly #kind: Kind;
  readonly #wantsOthers: boolean;

  /** With `wantsOthers`, muons of the other kind are kept too, to teach d0. */
  constructor(kind: Kind, featuresOf: (track: Track) => ArrayLike<number>, wantsOthers = false) {
    [this.#kind, this.#featuresOf, this.#wantsOthers] = [kind, featuresOf, wantsOthers];
  }

  add({ muon }: SectorEvent, tracks: readonly Track[]): void {
    const isOwn = muon !== undefined && isPrompt(muon) === (this.#kind === "prompt");
    for (const track of tracks) {
      const isReal = isMatched(track);
      if (!isOwn && !(isReal && this.#wantsOthers)) continue;
      this.labels.push({ muon: isReal ? muon : undefined, isOwn });
      this.#features.push(this.#featuresOf(track));
    }
  }

  get features(): Float32Array {
    return this.#features.values;
  }

  /** The true pT of each track, or 0 if it is no muon of this kind. */
  get truePt(): Float32Array {
    return Float32Array.from(this.labels, ({ muon, isOwn }) =>
      muon && isOwn ? 1 / Math.abs(muon.qOverPt) : 0,
    );
  }

  get examples(): Examples {
    const column = (read: (label: Label) => number): Float32Array => new Float32Array(this.labels.map(read));

    const signed = column(
      ({ muon }) => networkUnits.perGeV * clamped(muon?.qOverPt ?? 1, -1 / softestGeV, 1 / softestGeV),
    );
    const values = {
      x: this.features,
      inverse: signed.map(Math.abs),
      inverseWeight: column(({ muon, isOwn }) => (muon ? Number(isOwn) : fakeWeight)),
      signed,
      signedWeight: column(({ muon, isOwn }) => Number(isOwn && muon !== undefined)),
      d0: column(({ muon }) => networkUnits.perCm * clamped(muon?.d0Cm ?? 0, -mostD0Cm, mostD0Cm)),
      d0Weight: column(({ muon }) => Number(muon !== undefined)),
    };
    return { events: this.labels.length, values };
  }
}

export function networkList(kind: Kind): TrackList {
  return new TrackList(kind, (track) => track.values(kind), kind === "prompt");
}

/** One pass over the events fills the lists of every finder. */
export function fillLists(
  events: Iterable<SectorEvent>,
  finders: readonly (readonly [Chain, readonly TrackList[]])[],
): void {
  for (const batch of inChunks(events, batchEvents)) {
    for (const [chain, lists] of finders) {
      const tracks = chain.find(batch);
      for (const list of lists) for (const [at, event] of batch.entries()) list.add(event, tracks[at]);
    }
  }
}
