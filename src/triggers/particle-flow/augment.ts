/** The symmetries of Delphes's detector. */

import type { Random } from "../../index.ts";
import { deltaPhi } from "../../toolkit.ts";
import { delphesFeatureNames } from "./delphes-features.ts";
import { elementColumns, type FlowEvent, type Jet, type Particle } from "./types.ts";

const chargeColumn = delphesFeatureNames.indexOf("charge");
/** A turn by a multiple of this takes every tower onto another. */
const phiStep = (2 * Math.PI) / 30;

/** A copy, mirrored in eta and phi and turned at random. Other layouts hold positions, and stay as they are. */
export function augmented(event: FlowEvent, random: Random): FlowEvent {
  const { id, count, width, truth } = event;
  if (width !== delphesFeatureNames.length || !truth) return event;
  const [etaSign, phiSign] = [random.choice([-1, 1]), random.choice([-1, 1])];
  const turn = random.integer(0, 29) * phiStep;
  const [sin, cos] = [Math.sin(turn), Math.cos(turn)];
  const elements = event.elements.slice();
  for (let start = 0; start < count * width; start += width) {
    const [x, y] = [
      elements[start + elementColumns.cosPhi],
      phiSign * elements[start + elementColumns.sinPhi],
    ];
    elements[start + elementColumns.eta] *= etaSign;
    elements[start + elementColumns.cosPhi] = x * cos - y * sin;
    elements[start + elementColumns.sinPhi] = x * sin + y * cos;
    // The mirror image of a track bends the other way.
    elements[start + chargeColumn] *= phiSign;
  }
  const moved = <Item extends Jet>(item: Item): Item => ({
    ...item,
    eta: etaSign * item.eta,
    phi: deltaPhi(phiSign * item.phi + turn, 0),
  });
  const conjugated = <Item extends Particle>(item: Item): Item =>
    item.charge === 0 || phiSign > 0 ? moved(item) : { ...moved(item), pid: -item.pid, charge: -item.charge };
  return {
    id,
    count,
    width,
    elements,
    truth: {
      ...truth,
      targets: truth.targets.map(conjugated),
      particles: truth.particles?.map(conjugated),
      jets: truth.jets?.map(moved),
    },
  };
}
