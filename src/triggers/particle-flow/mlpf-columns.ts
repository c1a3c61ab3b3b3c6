/** The columns of MLPF's files. Each is a list of rows for each event, and ends in the name of a collection. */

export const collections = {
  tracks: ["track", "cluster"],
  hits: ["hit_tracker", "hit_calo"],
  cms: ["cms"],
} as const;

const common = ["type", "pt", "eta", "sin_phi", "cos_phi", "energy"];

export const trackNames = [
  ...common,
  ...["chi2", "ndf", "dEdx", "dEdxError", "radiusOfInnermostHit", "tanLambda", "D0", "omega", "Z0", "time"],
];

export const clusterNames = [
  ...common,
  ...["x", "y", "z", "iTheta", "energy_ecal", "energy_hcal", "energy_other", "num_hits"],
  ...["sigma_x", "sigma_y", "sigma_z"],
];

const numbered = (stem: string, count: number): string[] =>
  Array.from({ length: count }, (_, at) => `${stem}${at + 1}`);

/** MLPF keeps CMS's events in pickles, so the name of their collection is ours. */
export const cmsNames = [
  ...common,
  ...["layer", "depth", "charge", "trajpoint", "eta_ecal", "phi_ecal", "eta_hcal", "phi_hcal"],
  ...["muon_dt_hits", "muon_csc_hits", "muon_type", "px", "py", "pz", "deltap", "sigmadeltap"],
  ...["gsf_electronseed_trkorecal", ...numbered("gsf_electronseed_dnn", 5)],
  ...["num_hits", "cluster_flags", "corr_energy", "corr_energy_err", "vx", "vy", "vz"],
  ...["pterror", "etaerror", "phierror", "lambd", "lambdaerror", "theta", "thetaerror", "time", "timeerror"],
  ...[...numbered("etaerror", 4), ...numbered("phierror", 4), "sigma_x", "sigma_y", "sigma_z"],
];

/** Of targets and of candidates. */
export const targetNames = [
  ...["PDG", "charge", "pt", "eta", "sin_phi", "cos_phi", "energy", "ispu", "generatorStatus"],
  ...["simulatorStatus", "gp_to_track", "gp_to_cluster", "jet_idx", "particle_number"],
];

export const jetNames = ["pt", "eta", "phi", "energy"];

/** Only our simple simulation writes these: its label, and the row of the truth file that an event was made from. */
export const [simulationLabel, originColumn] = ["simple_simulation", "truth_row"];
