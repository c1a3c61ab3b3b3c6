/** The hit features as their table defines them, one hit at a time, with a search through all hits for each cell. */

const clamp = (value, limit) => Math.min(limit, Math.max(-limit, value));
const sum = (values) => values.reduce((total, value) => total + value, 0);
const turn = (angle) => Math.atan2(Math.sin(angle), Math.cos(angle));
const span = (hits, key) =>
  Math.max(...hits.map((hit) => hit[key])) - Math.min(...hits.map((hit) => hit[key]));
const flag = (condition) => (condition ? 1 : 0);

function describe(row) {
  const [type, , eta, sin, cos, energy, x, y, z, time, subdetector, , system, side, layer] = row;
  const [rho, r] = [Math.hypot(x, y), Math.hypot(x, y, z)];
  return {
    ...{
      type,
      eta: clamp(eta, 5),
      phi: Math.atan2(sin, cos),
      energy,
      x,
      y,
      z,
      time,
      subdetector,
      system,
      rho,
      r,
    },
    ...{ absZ: Math.abs(z), depth: r / 3000, tenths: time / 10, surface: `${system} ${side} ${layer}` },
    ...{
      tau: clamp((time - r / 299.792458) / 10, 10),
      u: clamp((100 * x) / rho ** 2, 8),
      v: clamp((100 * y) / rho ** 2, 8),
    },
  };
}

function cellOf(hit, hits, size) {
  const together = (key, start) => (other) =>
    Math.floor((other[key] + start) / size) === Math.floor((hit[key] + start) / size);
  return hits
    .filter(({ type }) => type === hit.type)
    .filter(together("eta", 5))
    .filter(together("phi", Math.PI));
}

function statistics(hit, cell, weightOf = () => 1) {
  const mean = (value) => sum(cell.map((each) => weightOf(each) * value(each))) / sum(cell.map(weightOf));
  const [sin, cos] = [Math.sin, Math.cos].map((part) => mean(({ phi }) => part(phi)));
  const centre = (key) => mean((each) => each[key]);
  return {
    mean,
    centre,
    offset: (key) => (key === "phi" ? turn(hit.phi - Math.atan2(sin, cos)) : hit[key] - centre(key)),
    sigma: (key) =>
      Math.sqrt(
        key === "phi"
          ? Math.max(0, 2 * (1 - Math.hypot(sin, cos)))
          : mean((each) => (each[key] - centre(key)) ** 2),
      ),
  };
}

function geometry({ type, x, y, z, rho, r, tau, subdetector }) {
  const conformal = [x, y].map((value) => (type === 1 ? (1000 * value) / rho ** 2 : 0));
  const bounded = [
    ...[x, y, z, rho, r].map((value) => value / 3000),
    rho / r,
    z / r,
    rho / (rho + Math.abs(z)),
    ...conformal,
  ];
  return [
    ...bounded.map((value) => clamp(value, 4)),
    tau,
    ...[0, 1, 2, 3].map((each) => flag(each === subdetector)),
  ];
}

const surfacesIn = (cell) => new Set(cell.map(({ surface }) => surface)).size;

function sameSurface(hit, cell) {
  const { offset, sigma } = statistics(hit, cell);
  return [
    Math.log1p(cell.length),
    offset("eta"),
    offset("phi"),
    sigma("eta"),
    sigma("phi"),
    offset("tau"),
    sigma("tau"),
    flag(cell.length <= 1),
  ];
}

function allSurfaces(hit, cell) {
  const { mean, centre, offset, sigma } = statistics(hit, cell);
  const [uu, vv] = [sigma("u") ** 2, sigma("v") ** 2];
  const uv = mean(({ u, v }) => (u - centre("u")) * (v - centre("v")));
  const root = Math.sqrt((uu + vv) ** 2 / 4 - (uu * vv - uv ** 2));
  const [large, small] = [(uu + vv) / 2 + root, (uu + vv) / 2 - root];
  const axis = uu > vv ? [large - vv, uv] : [uv, large - uu];
  const distance = Math.abs(offset("u") * axis[1] - offset("v") * axis[0]) / Math.hypot(...axis);
  return [
    ...[Math.log1p(cell.length), Math.log1p(surfacesIn(cell)), span(cell, "r") / 3000],
    (hit.r - Math.min(...cell.map(({ r }) => r))) / span(cell, "r"),
    ...[
      span(cell, "rho") / 3000,
      span(cell, "absZ") / 3000,
      offset("eta"),
      offset("phi"),
      sigma("eta"),
      sigma("phi"),
    ],
    ...[(large - small) / (large + small), distance, offset("tau"), sigma("tau")],
    ...[1, 3, 5].map((first) => mean(({ system }) => flag(system === first || system === first + 1))),
  ];
}

function tracker(hit, hits) {
  if (hit.type !== 1) return new Array(53).fill(0);
  const cells = [0.025, 0.1].map((size) => cellOf(hit, hits, size));
  const own = cells.map((cell) => cell.filter(({ surface }) => surface === hit.surface));
  return [
    ...own.flatMap((cell) => sameSurface(hit, cell)),
    ...cells.flatMap((cell) => allSurfaces(hit, cell)),
    ...[
      own[0].length / own[1].length,
      cells[0].length / cells[1].length,
      surfacesIn(cells[0]) / surfacesIn(cells[1]),
    ],
  ];
}

const energyOf = (cell) => sum(cell.map(({ energy }) => energy));

function calorimeterCell(hit, cell) {
  const { mean, centre, offset, sigma } = statistics(hit, cell, ({ energy }) => energy);
  const [ecal, hcal, other] = [0, 1, 2].map((part) =>
    energyOf(cell.filter(({ subdetector }) => subdetector === part)),
  );
  const most = Math.max(...cell.map(({ energy }) => energy));
  const middle = Math.min(...cell.map(({ depth }) => depth)) + span(cell, "depth") / 2;
  const early = mean(({ depth }) => flag(depth <= middle));
  return [
    ...[cell.length, energyOf(cell), most, Math.hypot(...cell.map(({ energy }) => energy))].map(Math.log1p),
    ...[
      hit.energy / energyOf(cell),
      Math.log1p(ecal),
      Math.log1p(hcal),
      ecal / (ecal + hcal),
      hcal / (ecal + hcal),
    ],
    ...[
      other / energyOf(cell),
      ...["eta", "phi", "depth"].map(offset),
      ...["eta", "phi", "depth"].map(sigma),
    ],
    ...[early, 1 - early, centre("tenths"), offset("tenths"), sigma("tenths")],
    ...[Math.hypot(offset("eta"), offset("phi")), flag(hit.energy === most)],
  ];
}

function calorimeter(hit, hits) {
  if (hit.type !== 2) return new Array(71).fill(0);
  const cells = [0.025, 0.05, 0.1].map((size) => cellOf(hit, hits, size));
  return [
    ...cells.flatMap((cell) => calorimeterCell(hit, cell)),
    ...[0, 1].map((at) => energyOf(cells[at]) / energyOf(cells[2])),
  ];
}

/** From rows of 15 to rows of 154. */
export function plainFeatures(rows) {
  const hits = rows.map(describe);
  return hits.map((hit, at) =>
    [...rows[at], ...geometry(hit), ...tracker(hit, hits), ...calorimeter(hit, hits)].map((value) =>
      Number.isFinite(value) ? value : 0,
    ),
  );
}
