import type { Random } from "../../../index.ts";
import { wrapPhi } from "../../../toolkit.ts";
import { signedCode } from "../classes.ts";
import type { Particle } from "../types.ts";
import type { HitSimulationConfig } from "./config.ts";

const species = [
  { code: 211, percent: 46, massGeV: 0.1396, isCharged: true },
  { code: 22, percent: 40, massGeV: 0, isCharged: false },
  { code: 130, percent: 8, massGeV: 0.4976, isCharged: false },
  { code: 11, percent: 3, massGeV: 0.0005, isCharged: true },
  { code: 13, percent: 3, massGeV: 0.1057, isCharged: true },
].flatMap((kind) => new Array<typeof kind>(kind.percent).fill(kind));
const mostEta = 1.5;
/** A particle's momentum across its jet, on each axis. */
const acrossGeV = 0.4;
const leastGeV = 0.3;

type JetGun = NonNullable<HitSimulationConfig["jet_gun"]>;

function fireJet(gun: JetGun, random: Random): Particle[] {
  const energy = gun.energy_gev * 2 ** (2 * random.uniform() - 1);
  const [axisEta, axisPhi] = [mostEta * (2 * random.uniform() - 1), 2 * Math.PI * random.uniform()];
  const shares = Array.from(
    { length: Math.max(1, random.poisson(gun.particles_per_jet)) },
    () => random.exponential() ** 2,
  );
  const total = shares.reduce((sum, share) => sum + share);
  return shares.map((share) => {
    const { code, massGeV, isCharged } = random.choice(species);
    const momentum = leastGeV + (energy * share) / total;
    const angle = Math.min(0.4, acrossGeV / momentum);
    const [eta, phi] = [axisEta + angle * random.normal(), wrapPhi(axisPhi + angle * random.normal())];
    const charge = isCharged ? random.choice([-1, 1]) : 0;
    const pt = momentum / Math.cosh(eta);
    return { pid: signedCode(code, charge), charge, pt, eta, phi, energy: Math.hypot(momentum, massGeV) };
  });
}

/** Sprays of particles. They look like jets, but follow no model of fragmentation and do not balance. */
export function fireJets(gun: JetGun, random: Random): Particle[] {
  return Array.from({ length: gun.jets }, () => fireJet(gun, random)).flat();
}
