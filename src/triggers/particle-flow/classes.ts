/** What differs between detectors: the classes of particles, the types of elements, and the jets. */

import type { JetDefinition } from "../../toolkit.ts";

export const datasets = ["clic", "cld", "cms", "clic_hits", "cld_hits"] as const;
export type Dataset = (typeof datasets)[number];

export function readsHits(dataset: Dataset): boolean {
  return dataset.endsWith("_hits");
}

const leptonColliderCodes = [0, 211, 130, 22, 11, 13];

/** The PDG code of each class. Class 0 is "no particle". CMS's 1 and 2 are deposits in its forward calorimeter. */
export const classCodes: Readonly<Record<Dataset, readonly number[]>> = {
  clic: leptonColliderCodes,
  cld: leptonColliderCodes,
  clic_hits: leptonColliderCodes,
  cld_hits: leptonColliderCodes,
  cms: [0, 211, 130, 1, 2, 22, 11, 13, 15],
};

export const elementTypes: Readonly<Record<Dataset, readonly number[]>> = {
  clic: [1, 2],
  cld: [1, 2],
  clic_hits: [1, 2],
  cld_hits: [1, 2],
  cms: [1, 4, 5, 6, 8, 9, 10, 11],
};

const leptonColliderJets: JetDefinition = { algorithm: "ee-genkt", radius: 0.4, minPtGeV: 5 };

export const jetDefinitions: Readonly<Record<Dataset, JetDefinition>> = {
  clic: leptonColliderJets,
  cld: leptonColliderJets,
  clic_hits: leptonColliderJets,
  cld_hits: leptonColliderJets,
  cms: { algorithm: "anti-kt", radius: 0.4, minPtGeV: 3 },
};

export const classNames: Readonly<Record<number, string>> = {
  0: "none",
  211: "charged hadron",
  130: "neutral hadron",
  1: "forward hadronic",
  2: "forward electromagnetic",
  22: "photon",
  11: "electron",
  13: "muon",
  15: "tau",
};

/** The index in `codes` of a particle's class. A particle without a class of its own counts as a hadron. */
export function classOf(
  { pid, charge }: Readonly<{ pid: number; charge: number }>,
  codes: readonly number[] = leptonColliderCodes,
): number {
  const own = codes.indexOf(Math.abs(pid));
  return own > 0 ? own : codes.indexOf(charge === 0 ? 130 : 211);
}

export function isCharged(code: number): boolean {
  return code === 211 || code === 11 || code === 13 || code === 15;
}

/** The PDG code of a class's particle with this charge. An unknown charge, 0, leaves it unsigned. */
export function signedCode(code: number, charge: number): number {
  if (charge === 0 || !isCharged(code)) return code;
  // A lepton's positive code is that of its negative particle.
  return code * Math.sign(code === 211 ? charge : -charge);
}
