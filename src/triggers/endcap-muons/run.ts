import { openEmulator } from "../../index.ts";
import { counted, inChunks, tallied, writingTask } from "../../toolkit.ts";
import { refuseKeep, writeRows } from "../output.ts";
import type { RunRequest, ShardOutcome } from "../types.ts";
import { batchEvents, openChain, type Track } from "./chain.ts";
import type { EndcapConfig } from "./config.ts";
import { finder2021 } from "./finder-2021.ts";
import {
  etaOfTheta,
  marginDeg,
  phiPerDeg,
  type Stub,
  sectorDeg,
  sectorEdgeDeg,
  stationOneSites,
} from "./geometry.ts";
import { sectorProgram } from "./sector.ts";
import { readSectors, type Sector } from "./stub-files.ts";
import { type Limits, type Row, readTable } from "./table-files.ts";
import { layout2021, packStubs2021, ports2021, readTables2021 } from "./tables-2021.ts";
import { readWeights } from "./weights.ts";

type Found = Readonly<{ sector: Sector; track: Track }>;

/** The columns that are outputs of the sector's Program, under their names there. */
const copied = {
  pt: "prompt_pt",
  charge: "prompt_charge",
  displaced_pt: "displaced_pt",
  displaced_charge: "displaced_charge",
  d0: "d0",
  mode: "mode",
  zone: "zone",
  pattern: "pattern",
};
const muonLayout = {
  columns: ["endcap", "sector", "eta", "phi", ...Object.keys(copied)],
  reals: ["eta", "phi", "pt", "displaced_pt"],
};

function muonRow({ sector: { event, endcap, sector }, track }: Found): Row {
  const phiDeg = sectorEdgeDeg(sector) + track.value("phi") / phiPerDeg - marginDeg;
  const angles = [
    endcap * etaOfTheta(track.value("theta")),
    ((phiDeg > 180 ? phiDeg - 360 : phiDeg) * Math.PI) / 180,
  ];
  return [
    event,
    endcap,
    sector,
    ...angles.map((angle) => Math.round(angle * 1e4) / 1e4),
    ...Object.values(copied).map(track.value),
  ];
}

/** Chambers below a sector's edge are sent to both sectors. Of two tracks that share a stub there, the better stays. */
function withoutGhosts(found: readonly Found[]): readonly Found[] {
  const wholePhi = ({ sector }: Sector, { phi }: Stub): number =>
    (phi + sector * sectorDeg * phiPerDeg) % (360 * phiPerDeg);
  const shares = (one: Found, other: Found): boolean =>
    one.sector.endcap === other.sector.endcap &&
    one.sector !== other.sector &&
    one.track.stubs.some(
      (own) =>
        stationOneSites.includes(own.ring.site) &&
        other.track.stubs.some(
          (stub) =>
            stub.ring === own.ring &&
            stub.theta === own.theta &&
            wholePhi(other.sector, stub) === wholePhi(one.sector, own),
        ),
    );
  const ranked = found.toSorted((left, right) => right.track.value("rank") - left.track.value("rank"));
  return ranked.filter((one, at) => !ranked.slice(0, at).some((better) => shares(one, better)));
}

async function runSectors({
  config,
  weights,
  data,
  out,
  options,
}: RunRequest<EndcapConfig>): Promise<ShardOutcome> {
  const { bank, estimators } = await readWeights(weights, config);
  const table = await readSectors(data, options);
  const chain = await openChain(sectorProgram(bank, config, estimators), config, options);
  let done = 0;
  function* rows(): Iterable<Row[]> {
    for (const events of inChunks(table.events(), batchEvents)) {
      const tracks = chain.find(events.flat());
      let at = 0;
      yield events.flatMap((sectors) =>
        withoutGhosts(sectors.flatMap((sector) => tracks[at++].map((track) => ({ sector, track })))).map(
          muonRow,
        ),
      );
      done += events.length;
      options.onProgress?.({ task: writingTask, share: done / table.eventCount });
    }
  }
  const muons = await writeRows(out, muonLayout, rows(), [data].flat()).finally(chain.close);
  const { cut, outOfTime } = chain.losses;
  const warning = tallied`Sites with over ${counted(config.stubsPerSite, "stub")} in a sector lost ${[cut, "stub"]} of the lowest quality. "stubsPerSite" in the config sets that capacity.`;
  return {
    counts: {
      events: table.eventCount,
      "stubs read": table.stubCount,
      "stubs of other crossings": outOfTime,
      "stubs past capacity": cut,
      "muons written": muons,
    },
    warnings: [...table.warnings, warning],
  };
}

/** An event is one sector. */
async function run2021(
  tables: string,
  { data, out, options }: RunRequest<EndcapConfig>,
): Promise<ShardOutcome> {
  const program = finder2021(readTables2021(tables));
  const limits: Limits = { chamber: [0, layout2021.chambers - 1], slot: [0, 255], ...ports2021 };
  const table = await readTable(data, limits, options);
  const emulator = await openEmulator(program, { engine: options.engine, threads: options.threads });
  const [tracks, featureCount] = program.outputs[0].shape;
  const sites = program.outputs[1].shape[1];
  let [done, cut] = [0, 0];
  function* rows(): Iterable<Row[]> {
    for (const events of inChunks(table.events(), batchEvents)) {
      const packed = packStubs2021(events.map(([, stubs]) => stubs));
      const [features, ids, isTrack, inversePt] = emulator.run(packed).tensors;
      cut += packed.cut;
      done += events.length;
      options.onProgress?.({ task: writingTask, share: done / table.eventCount });
      const rowOf = (at: number): Row => [
        events[Math.floor(at / tracks)][0],
        inversePt[at],
        ...features.subarray(at * featureCount, (at + 1) * featureCount),
        ...ids.subarray(at * sites, (at + 1) * sites),
      ];
      yield [...isTrack.subarray(0, events.length * tracks).keys()].filter((at) => isTrack[at]).map(rowOf);
    }
  }
  const numbered = (name: string, length: number): string[] =>
    Array.from({ length }, (_, at) => `${name}_${at}`);
  const columns = ["inverse_pt", ...numbered("feature", featureCount), ...numbered("stub", sites)];
  const written = await writeRows(out, { columns }, rows(), [data].flat()).finally(() => emulator.close());
  return {
    counts: {
      events: table.eventCount,
      "stubs read": table.rowCount,
      "stubs past capacity": cut,
      "tracks written": written,
    },
    warnings: table.warnings,
  };
}

export function runEndcap(request: RunRequest<EndcapConfig>): Promise<ShardOutcome> {
  refuseKeep(request, "a row of the output stands for many stubs");
  return request.config.tables2021 ? run2021(request.config.tables2021, request) : runSectors(request);
}
