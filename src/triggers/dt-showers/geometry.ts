/** The 250 drift-tube chambers of the CMS barrel. Lengths are in cm. */

export const cellWidthCm = 4.2;
export const cellHeightCm = 1.3;
export const crossingNs = 25;
export const crossingsPerOrbit = 3564;
/** Hit times count from 20 crossings before the collision. */
export const collisionBx = 20;
export const sectorCount = 12;
export const sectorAngle = (2 * Math.PI) / sectorCount;

/** Wire n lies at `origin` + 4.2 n: along local x, or along local y in superlayer 2. */
export type Layer = Readonly<{ firstWire: number; lastWire: number; origin: number; z: number }>;

/**
 * Local z points to the beam. In its sector's frame a local point lies `radius` - z from the beam, and
 * `offset` + `sign` x across it, towards greater phi. Local y is -`sign` times the beam's direction.
 */
export type Chamber = Readonly<{
  /** Its place in the detector's list, which is sorted by wheel, sector and station. */
  index: number;
  wheel: number;
  /** 13 and 14 are the second halves of sectors 4 and 10 in station 4. */
  sector: number;
  station: number;
  radius: number;
  offset: number;
  beamZ: number;
  sign: number;
  /** By superlayer, then by layer, from 0. Station 4 has no layers in superlayer 2. */
  layers: readonly (readonly Layer[])[];
}>;

export type Detector = Readonly<{ chambers: readonly Chamber[]; driftCmPerNs: number }>;

/** `shift` moves both phi superlayers across the sector, and `stagger` moves them apart. */
type Build = Readonly<{ radius: number; offset: number; wires: number; shift?: number; stagger?: number }>;

const innerStations: readonly Build[] = [
  { radius: 431.175, offset: 39.12, wires: 50, shift: -0.55, stagger: -1.05 },
  { radius: 512.475, offset: -21.43, wires: 60, shift: 1.3, stagger: 2.1 },
  { radius: 617.875, offset: 22.08, wires: 72, shift: -1.5 },
];

const outerStations: readonly (Build & Readonly<{ sectors: readonly number[] }>)[] = [
  { sectors: [1, 2, 3], radius: 720.2, offset: -94.893, wires: 96, stagger: 4.2 },
  { sectors: [4], radius: 720.2, offset: -160.75, wires: 72 },
  { sectors: [13], radius: 720.2, offset: 160.75, wires: 72 },
  { sectors: [5, 6, 7], radius: 720.2, offset: 94.893, wires: 96, stagger: -4.2 },
  { sectors: [8], radius: 720.2, offset: 86.5, wires: 92, stagger: -4.2 },
  { sectors: [12], radius: 720.2, offset: -86.5, wires: 92, stagger: 4.2 },
  { sectors: [9], radius: 722.65, offset: 5.98, wires: 48 },
  { sectors: [11], radius: 722.65, offset: -5.98, wires: 48 },
  { sectors: [10], radius: 720.2, offset: -136.77, wires: 60, stagger: 2.1 },
  { sectors: [14], radius: 720.2, offset: 136.77, wires: 60, stagger: -2.1 },
];

/** The sector, from 1 to 12, whose direction a chamber faces. */
export function facingSector({ sector }: Pick<Chamber, "sector">): number {
  return sector === 13 ? 4 : sector === 14 ? 10 : sector;
}

/** Layer 2 has `wires` wires. Those of 50 and 58 end half a cell earlier in layers 3 and 4. */
function superlayer(wires: number, middle: number, z: number): Layer[] {
  const isShort = wires === 50 || wires === 58;
  const origin = middle - (wires + (isShort ? 1 : 1.5)) * (cellWidthCm / 2);
  return [0, 1, 2, 3].map((layer) => ({
    firstWire: layer === 3 ? 2 : 1,
    lastWire: layer === 0 || (isShort && layer > 1) ? wires - 1 : wires,
    origin: origin + (layer % 2 === 0 ? cellWidthCm / 2 : 0),
    z: z + (1.5 - layer) * cellHeightCm,
  }));
}

function buildChamber(wheel: number, sector: number, station: number, build: Build): Omit<Chamber, "index"> {
  const { radius, offset, wires, shift = 0, stagger = 0 } = build;
  const sign = wheel < 0 || (wheel === 0 && [1, 4, 5, 8, 9, 12, 13].includes(sector)) ? 1 : -1;
  // These are shorter, to let the magnet's supply lines through.
  const isChimney = (wheel === -1 && sector === 3) || (wheel === 1 && facingSector({ sector }) === 4);
  const wheelZ = [0, isChimney ? 287.25 : 267.75, 533.35][Math.abs(wheel)];
  const z = station > 2 ? -1.8 : 0;
  const layers = [
    superlayer(wires, sign * (shift + stagger), z + 11.75),
    station === 4 ? [] : superlayer(isChimney ? 48 : 58, 0, z - 6.4),
    superlayer(wires, sign * (shift - stagger), z - 11.75),
  ];
  const beamZ = wheel === 0 ? 0.85 * sign : Math.sign(wheel) * wheelZ;
  return { wheel, sector, station, radius, offset, beamZ, sign, layers };
}

function buildBarrel(): Chamber[] {
  const inWheel = (wheel: number): Omit<Chamber, "index">[] =>
    outerStations.flatMap((outer) =>
      outer.sectors.flatMap((sector) => [
        ...(sector > sectorCount ? [] : innerStations).map((build, at) =>
          buildChamber(wheel, sector, at + 1, build),
        ),
        buildChamber(wheel, sector, 4, outer),
      ]),
    );
  return [-2, -1, 0, 1, 2]
    .flatMap((wheel) => inWheel(wheel).sort((left, right) => left.sector - right.sector))
    .map((chamber, index) => ({ index, ...chamber }));
}

/** The drift speed is usually quoted as 0.00542. The stubs of the CMS emulator agree three times better with this one. */
export const barrel: Detector = { chambers: buildBarrel(), driftCmPerNs: 0.00543 };

const addressOf = (wheel: number, sector: number, station: number): number =>
  (wheel * 16 + sector) * 8 + station;
const byAddress = new Map(
  barrel.chambers.map((chamber) => [addressOf(chamber.wheel, chamber.sector, chamber.station), chamber]),
);

export function findChamber(wheel: number, sector: number, station: number): Chamber | undefined {
  const chamber = byAddress.get(addressOf(wheel, sector, station));
  return chamber?.sector === sector && chamber.station === station ? chamber : undefined;
}

export function describeChamber({
  wheel,
  sector,
  station,
}: Pick<Chamber, "wheel" | "sector" | "station">): string {
  return `wheel ${wheel}, sector ${sector}, station ${station}`;
}

export function wirePosition({ origin }: Layer, wire: number): number {
  return origin + cellWidthCm * wire;
}

/** The local z of a superlayer's middle. */
export function middleZ({ layers }: Chamber, sl: number): number {
  return (layers[sl - 1][1].z + layers[sl - 1][2].z) / 2;
}

/** A local x as a distance across the sector. */
export function acrossSector({ offset, sign }: Chamber, x: number): number {
  return offset + sign * x;
}

/** The azimuth of a local point, from the middle of its sector. */
export function azimuthInSector(chamber: Chamber, x: number, z: number): number {
  return Math.atan2(acrossSector(chamber, x), chamber.radius - z);
}

/** A local point in the detector's x-y plane. */
export function globalPoint(chamber: Chamber, x: number, z: number): [x: number, y: number] {
  const angle = (facingSector(chamber) - 1) * sectorAngle;
  const [out, across] = [chamber.radius - z, acrossSector(chamber, x)];
  return [out * Math.cos(angle) - across * Math.sin(angle), out * Math.sin(angle) + across * Math.cos(angle)];
}
