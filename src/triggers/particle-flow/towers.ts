/** The calorimeters of Delphes's CLICdet card: their towers and resolutions. */

/** Towers of one size, out to `eta` on either side. */
type Ring = Readonly<{ eta: number; etaStep: number; phiTowers: number }>;
/** The terms of the resolution, out to `eta` on either side. */
type Resolution = Readonly<{ eta: number; noiseGeV: number; stochastic: number; constant: number }>;
export type Calorimeter = Readonly<{ rings: readonly Ring[]; resolutions: readonly Resolution[] }>;

export const ecal: Calorimeter = {
  rings: [
    { eta: 1.2, etaStep: 0.003, phiTowers: 1800 },
    { eta: 2.5, etaStep: 0.02, phiTowers: 450 },
    { eta: Infinity, etaStep: 0.02, phiTowers: 360 },
  ],
  resolutions: [
    { eta: 0.78, noiseGeV: 0, stochastic: 0.156, constant: 0.01 },
    // Where the card has its constant term here, it has a power that is 1 at any energy.
    { eta: 0.83, noiseGeV: 1, stochastic: 0.175, constant: 0 },
    { eta: Infinity, noiseGeV: 0, stochastic: 0.151, constant: 0.01 },
  ],
};

export const hcal: Calorimeter = {
  rings: [
    { eta: 0.9, etaStep: 0.02, phiTowers: 360 },
    { eta: Infinity, etaStep: 0.1, phiTowers: 60 },
  ],
  resolutions: [
    { eta: 0.3, noiseGeV: 1.38, stochastic: 0.308, constant: 0.05 },
    { eta: 0.78, noiseGeV: 1.25, stochastic: 0.322, constant: 0.048 },
    { eta: 1.099, noiseGeV: 1.159, stochastic: 0.341, constant: 0.049 },
    { eta: Infinity, noiseGeV: 1.09, stochastic: 0.319, constant: 0.052 },
  ],
};

function reaching<Band extends Readonly<{ eta: number }>>(bands: readonly Band[], eta: number): Band {
  let at = 0;
  while (Math.abs(eta) > bands[at].eta) at++;
  return bands[at];
}

/** A number that only the points of one tower share. */
export function towerAt({ rings }: Calorimeter, eta: number, phi: number): number {
  const ring = reaching(rings, eta);
  const turns = phi / (2 * Math.PI);
  const around = Math.floor((turns - Math.floor(turns)) * ring.phiTowers);
  return (Math.floor(eta / ring.etaStep) * 2048 + around) * rings.length + rings.indexOf(ring);
}

export function resolutionGeV({ resolutions }: Calorimeter, eta: number, energy: number): number {
  const { noiseGeV, stochastic, constant } = reaching(resolutions, eta);
  return Math.sqrt(noiseGeV ** 2 + stochastic ** 2 * energy + (constant * energy) ** 2);
}
