/** One event in eta and phi: its elements, and the true particles beside those of one reconstruction. */

import { type Content, colours, type Markup, markup, svg, wrapPhi } from "../../toolkit.ts";
import { classCodes, classNames, classOf } from "./classes.ts";
import { elementColumns, type FlowEvent, type Jet, type Particle } from "./types.ts";

const [width, height] = [560, 480];
const frame = { left: 68, right: width - 20, top: 104, bottom: height - 50 };
const mostEta = 3;
const jetRadius = 0.4;
/** Beyond this, only the hardest of a kind are drawn. */
const mostMarks = 3000;
const classColours = [colours.blue, colours.purple, colours.orange, colours.red, colours.ink];

function xOf(eta: number): number {
  return frame.left + ((frame.right - frame.left) * (eta + mostEta)) / (2 * mostEta);
}

function yOf(phi: number): number {
  return frame.bottom - ((frame.bottom - frame.top) * (wrapPhi(phi) + Math.PI)) / (2 * Math.PI);
}

function visible<Mark extends Readonly<{ pt: number; eta: number }>>(marks: readonly Mark[]): Mark[] {
  return marks
    .filter(({ eta }) => Math.abs(eta) <= mostEta)
    .sort((left, right) => right.pt - left.pt)
    .slice(0, mostMarks);
}

function drawElements({ elements, count, width: size }: FlowEvent): Content {
  const marks = Array.from({ length: count }, (_, element) => {
    const [pt, eta, sin, cos] = elements.subarray(element * size + elementColumns.pt);
    return { pt, eta, phi: Math.atan2(sin, cos) };
  });
  const squares = visible(marks).map(({ eta, phi }) => markup`M${xOf(eta) - 1} ${yOf(phi) - 1}h2v2h-2z`);
  return markup`<path d="${squares}" fill="${colours.grey}"/>`;
}

function drawParticles(particles: readonly Particle[], isTrue: boolean): Content {
  return visible(particles).map((particle) => {
    const colour = classColours[classOf(particle) - 1];
    const paint = isTrue ? markup`fill="none" stroke="${colour}"` : markup`fill="${colour}" opacity="0.45"`;
    return markup`<circle cx="${xOf(particle.eta)}" cy="${yOf(particle.phi)}" r="${Math.min(30, 1.5 + 2.2 * Math.sqrt(particle.pt))}" ${paint}/>`;
  });
}

function drawJets(jets: readonly Jet[]): Content {
  const [across, up] = [xOf(jetRadius) - xOf(0), yOf(0) - yOf(jetRadius)];
  return visible(jets).map(({ pt, eta, phi }) => {
    const labelY = yOf(phi) + (phi > 2 ? up + 12 : -up - 3);
    return markup`<ellipse cx="${xOf(eta)}" cy="${yOf(phi)}" rx="${across}" ry="${up}" fill="none" stroke="${colours.grey}" stroke-dasharray="3 3"/>
<text x="${xOf(eta)}" y="${labelY}" text-anchor="middle" font-size="11" stroke="#fff" stroke-width="3" paint-order="stroke">${pt}</text>`;
  });
}

function drawFrame(title: string, caption: string): Content {
  const { left, right, top, bottom } = frame;
  const ticks = [-3, -2, -1, 0, 1, 2, 3].map(
    (tick) =>
      markup`<path d="M${xOf(tick)} ${top}V${bottom}M${left} ${yOf(tick)}H${right}" stroke="${colours.faint}"/><text x="${xOf(tick)}" y="${bottom + 19}" text-anchor="middle">${tick}</text><text x="${left - 7}" y="${yOf(tick) + 4}" text-anchor="end">${tick}</text>`,
  );
  let x = left + 5;
  const legend = classCodes.clic.slice(1).map((code, at) => {
    const entry = markup`<circle cx="${x}" cy="${top - 26}" r="5" fill="${classColours[at]}"/><text x="${x + 9}" y="${top - 22}" font-size="12">${classNames[code]}</text>`;
    x += 30 + 6 * classNames[code].length;
    return entry;
  });
  return markup`<text x="${left}" y="22" font-size="16" font-weight="bold">${title}</text>
<g font-size="12" fill="${colours.muted}"><text x="${left}" y="41">${caption}</text>
<text x="${left}" y="58">Rings are true, discs are found, and both grow with pT. Grey dots are elements.</text></g>
${ticks}${legend}<path d="M${left} ${top}H${right}V${bottom}H${left}Z" fill="none" stroke="${colours.ink}"/>
<text x="${right}" y="${height - 10}" text-anchor="end" font-size="14">η</text>
<text transform="translate(27 ${top}) rotate(-90)" text-anchor="end" font-size="14">φ</text>`;
}

/** `jets` are those of `found`, and are marked with their pT. */
export function drawEvent(
  title: string,
  event: FlowEvent,
  found: readonly Particle[],
  jets: readonly Jet[] = [],
): Markup {
  const truths = event.truth?.particles ?? event.truth?.targets ?? [];
  const caption = `Event ${event.id}: ${event.count} elements, ${truths.length} true particles and ${found.length} found. Jets show pT in GeV`;
  return svg(width, height, title, [
    drawFrame(title, caption),
    drawElements(event),
    drawParticles(found, false),
    drawParticles(truths, true),
    drawJets(jets),
  ]);
}
