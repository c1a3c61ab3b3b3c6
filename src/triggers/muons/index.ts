/** The fast muon simulation and the measures that the endcap and overlap finders share. */

export { shareOf } from "../../toolkit.ts";
export { d0Of, fire, type Gun, type Muon } from "./gun.ts";
export {
  crossingRateKhz,
  efficiencyAgainst,
  fitPtScale,
  type PtScale,
  pointAt,
  pointsOf,
  quantiles,
  ratesAbove,
  resolutionAgainst,
  scalePt,
} from "./performance.ts";
export { type Crossing, type Surfaces, Tracer } from "./tracer.ts";
