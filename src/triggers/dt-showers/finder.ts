/** The shower finder: one step for each bunch crossing of one link. */

import { type Program, ProgramBuilder, type Signal } from "../../index.ts";
import { bitLength } from "../../toolkit.ts";
import { type DtConfig, dtDefaults } from "./config.ts";
import { crossingsPerOrbit } from "./geometry.ts";
import { mostHitsPerWire } from "./link.ts";

export type FinderOptions = Partial<Pick<DtConfig, "link" | "windowBx">> &
  Readonly<{
    /** Superlayers 1 and 3 share a link, and so can share the memory of its hits. */
    superlayers?: 1 | 2;
    /** The highest wire number. */
    wires?: number;
    /** Without its port, the emulator has far less to write. */
    withProfile?: boolean;
  }>;

/** The hits of one crossing, and for each superlayer which of them are its own. */
type Crossing = Readonly<{ wire: Signal; isOwn: Signal }>;
type Controls = Readonly<{ bx: Signal; threshold: Signal; rearm: Signal }>;
type Primitives = Readonly<Record<"found" | "firstBx" | "nHits" | "minWire" | "maxWire" | "profile", Signal>>;

const bitsFor = (most: number): number => bitLength(BigInt(most));

function settled({
  link = dtDefaults.link,
  windowBx = dtDefaults.windowBx,
  superlayers = 1,
  wires = 96,
  withProfile = true,
}: FinderOptions): Required<FinderOptions> {
  return { link, windowBx, superlayers, wires, withProfile };
}

/** The hits that enter the window in this crossing, and those that leave it. */
function readLink(builder: ProgramBuilder, prefix: string, options: Required<FinderOptions>): Crossing[] {
  const { link, windowBx, superlayers, wires } = options;
  const withPast = (name: string, bits: number): Signal[] => {
    const now = builder.input(prefix + name, { shape: [link.hitsPerBx], bits });
    return [now, builder.delay(`${prefix}window_${name}`, now, windowBx + 1)];
  };
  const wire = withPast("wire", bitsFor(wires));
  const isOuter = superlayers === 2 ? withPast("outer", 1) : undefined;
  return wire.map((codes, at) => ({
    wire: codes,
    isOwn: isOuter
      ? builder.stack([isOuter[at].not(), isOuter[at]])
      : builder.constant(1, [1, link.hitsPerBx]),
  }));
}

function findShowers(
  builder: ProgramBuilder,
  prefix: string,
  { bx, threshold, rearm }: Controls,
  options: Required<FinderOptions>,
): Primitives {
  const { link, windowBx, superlayers, wires } = options;
  const [entering, leaving] = readLink(builder, prefix, options);
  const countBits = bitsFor((windowBx + 1) * link.hitsPerBx);
  const profileBits = bitsFor(mostHitsPerWire(options));
  const count = builder.state(`${prefix}count`, { shape: [superlayers], bits: countBits });
  const isSpent = builder.state(`${prefix}spent`, { shape: [superlayers], bits: 1 });
  const profile = builder.state(`${prefix}histogram`, { shape: [superlayers, wires], bits: profileBits });

  const found = builder.layer("counting", () => {
    const [gained, lost] = [entering, leaving].map(({ wire, isOwn }) =>
      wire.greater(0).and(wire.lessOrEqual(wires)).and(isOwn).sum(),
    );
    const next = count.value.add(gained.subtract(lost)).wrap(countBits);
    const closes = gained.less(lost).and(count.value.greaterOrEqual(threshold)).and(isSpent.value.not());
    count.update(next);
    isSpent.update(isSpent.value.or(closes).and(rearm.and(next.less(threshold)).not()));
    return closes;
  });
  builder.layer("profile", () => {
    const positions = builder.concat([entering.wire, leaving.wire]).subtract(1);
    const changes = builder.concat([entering.isOwn, leaving.isOwn.negate()], -1);
    profile.update(profile.value.scatter(positions, changes, "add").wrap(profileBits));
  });
  const [minWire, maxWire] = builder.layer("extremes", () => extremes(builder, profile.value));
  // The count can only fall as hits leave, so the oldest hit is exactly one window old.
  const firstBx = builder.layer("orbit", () =>
    bx
      .add(
        bx
          .greater(windowBx)
          .select(0, crossingsPerOrbit)
          .subtract(windowBx + 1),
      )
      .wrap(bitsFor(crossingsPerOrbit)),
  );
  return { found, firstBx, nHits: count.value, minWire, maxWire, profile: profile.value };
}

/** Some wires that lie side by side: whether any was hit, and the places of the first and last that were. */
type Span = Readonly<{ isHit: Signal; first: Signal; last: Signal; wires: number }>;

/** Joins spans in fours, since a LUT can choose among four. */
function inWiderSpans(builder: ProgramBuilder, { isHit, first, last, wires }: Span): Span {
  const [rows, length] = isHit.shape;
  const inFours = (signal: Signal): Signal =>
    (length % 4 === 0
      ? signal
      : builder.concat([signal, builder.constant(0, [rows, 4 - (length % 4)])], -1)
    ).reshape([rows, -1, 4]);
  const pattern = inFours(isHit).fromBits();
  const place = (within: Signal, choose: (bits: number) => number): Signal => {
    const part = pattern.lookup((bits) => (bits === 0 ? 0 : 31 - Math.clz32(choose(bits))));
    return wires === 1
      ? part
      : part.multiply(wires).add(
          inFours(within)
            .take(part.reshape([rows, -1, 1]))
            .at(0, -1),
        );
  };
  return {
    isHit: pattern.notEqual(0),
    first: place(first, (bits) => bits & -bits),
    last: place(last, (bits) => bits),
    wires: 4 * wires,
  };
}

/** The numbers of the first and last wires that were hit. */
function extremes(builder: ProgramBuilder, profile: Signal): Signal[] {
  const [rows] = profile.shape;
  const isHit = builder.concat([builder.constant(0, [rows, 1]), profile.notEqual(0)], -1);
  let span: Span = { isHit, first: isHit, last: isHit, wires: 1 };
  while (span.isHit.shape[1] > 1) span = inWiderSpans(builder, span);
  return [span.first.at(0, -1), span.last.at(0, -1)];
}

function withLinks(name: string, links: Readonly<Record<string, FinderOptions>>): Program {
  const builder = new ProgramBuilder(name);
  const controls = {
    bx: builder.input("bx", { bits: bitsFor(crossingsPerOrbit) }),
    threshold: builder.input("threshold", { bits: 8 }),
    rearm: builder.input("rearm", { bits: 1 }),
  };
  for (const [prefix, given] of Object.entries(links)) {
    const options = settled(given);
    const { profile, ...fields } = findShowers(builder, prefix, controls, options);
    for (const [field, value] of Object.entries(fields)) builder.output(prefix + field, value);
    if (options.withProfile) builder.output(`${prefix}profile`, profile);
  }
  return builder.build();
}

/** The finder for one link. docs/dt-showers.md describes its ports. */
export function showerFinder(options: FinderOptions = {}): Program {
  return withLinks("shower_finder", { "": options });
}

/** Both links of a chamber with three superlayers. The default is the largest, that of station 3. */
export function chamberFinder({ wires = 72, ...options }: Omit<FinderOptions, "superlayers"> = {}): Program {
  return withLinks("chamber_finder", {
    phi_: { ...options, wires, superlayers: 2 },
    theta_: { ...options, wires: 58 },
  });
}
