/** Finds the cheapest formats that meet a tolerance on the fitted events. */

import { isQuantizer } from "../../model/operations.ts";
import type { ModelNode } from "../../model/types.ts";
import { clamped } from "../../tensor/reals.ts";
import type { QuantizeOptions } from "../types.ts";
import { toleranceMet } from "./accuracy.ts";
import { buildDesign, measureEdits } from "./design.ts";
import type { Edits } from "./edits.ts";
import { fixedPointEdits, roundedSlopes, variancePerPrice } from "./fixed-point.ts";
import type { Gains } from "./gains.ts";
import type { Graph } from "./graph.ts";
import { exponentCeilings, type Survey } from "./survey.ts";

/** Steps grow about in proportion to `coarseness` times their site's entry in `bySite`: values first, then weights. */
export type Choice = Readonly<{ coarseness: number; bySite: readonly number[] }>;

/** `error` is the least tolerance that the choice meets before tables. `variance` is a steadier measure of it. */
export type Trial = Readonly<{ choice: Choice; error: number; variance: number }>;

/** What doubling the steps of some sites saves and adds. */
type Trade = Readonly<{ luts: number; variance: number }>;

const mostFittingTrials = 14;
const mostRounds = 3;
/** More sites than this are weighed in runs of neighbours. */
const mostGroups = 24;

/** It takes about this many events to meet the few that a rounded value sends across a tree's split or a sign. */
const eventsToSeeJumps = 15_000;

/** Whether the least change in the operand can move the result by much of its range. */
function jumps(node: ModelNode): boolean {
  if (node.op === "quantize") return node.quantizer.max[0] - node.quantizer.min[0] < 15;
  if (node.op === "arithmetic") return node.kind === "less" || node.kind === "lessOrEqual";
  return isQuantizer(node) || node.op === "argMax" || (node.op === "function" && node.name === "sign");
}

function nodesBeforeJumps(graph: Graph): Set<number> {
  const before = new Set(
    graph.variableNodes().flatMap((index) => (jumps(graph.nodes[index]) ? graph.variablesOf(index) : [])),
  );
  for (const index of before) for (const operand of graph.variablesOf(index)) before.add(operand);
  return before;
}

/** At the optimum, every site trades LUTs for variance at one rate. Measurements are noisy, so this goes part of the way. */
function balancingFactors(trades: readonly Trade[]): number[] {
  const total = (key: keyof Trade): number => trades.reduce((sum, trade) => sum + Math.max(trade[key], 0), 0);
  const rate = total("luts") / total("variance");
  return trades.map(({ luts, variance }) => {
    const advantage = Math.max(luts, 0) / Math.max(variance, total("variance") / 1000) / rate;
    return Number.isFinite(advantage) ? clamped(advantage ** 0.4, 0.5, 2) : 1;
  });
}

export class Search {
  readonly #survey: Survey;
  readonly #gains: Gains;
  readonly #spareBits: number;
  readonly #variancePerPrice: number;
  readonly #isBeforeJump: readonly boolean[];

  /** A weight's error grows with its input, so weights stay fine enough for peaks that the fitted events may lack. */
  readonly #coarsestWeights: number;

  constructor(survey: Survey, gains: Gains, spareBits: number, tolerance: number) {
    this.#coarsestWeights = 1.25 * tolerance;
    this.#survey = survey;
    this.#gains = gains;
    this.#spareBits = spareBits;
    this.#variancePerPrice = variancePerPrice(survey, gains);
    const before = nodesBeforeJumps(survey.graph);
    this.#isBeforeJump = [...survey.sites.values, ...survey.sites.weights].map((node) => before.has(node));
  }

  /** The choice that the gains alone suggest for an error. */
  guess(error: number): Choice {
    return { coarseness: error / 2, bySite: this.#isBeforeJump.map(() => 1) };
  }

  /** The choice with about `factor` times the error. Before a jump, the error grows only as the root of the steps. */
  scaled(choice: Choice, factor: number): Choice {
    const change = factor ** (this.#isBeforeJump.includes(true) ? 2 : 1);
    return { ...choice, coarseness: choice.coarseness * clamped(change, 1 / 64, 4) };
  }

  /** Few events cannot show how often a jump is crossed, so steps before one are made finer than they seem to need. */
  cautious({ coarseness, bySite }: Choice): Choice {
    const caution = Math.min(1, this.#survey.halves.fitted.events / eventsToSeeJumps);
    return {
      coarseness,
      bySite: bySite.map((factor, site) => (this.#isBeforeJump[site] ? factor * caution : factor)),
    };
  }

  editsFor({ coarseness, bySite }: Choice): Edits {
    const prices = bySite.map((factor, site) => {
      const ceiling = site < this.#survey.sites.values.length ? Infinity : this.#coarsestWeights;
      return Math.min(coarseness * factor, ceiling) ** 2 / this.#variancePerPrice;
    });
    const parameters = roundedSlopes(this.#survey, Math.min(coarseness, this.#coarsestWeights) / 4);
    const ceilings = exponentCeilings(this.#survey, this.#spareBits);
    return { ...fixedPointEdits(this.#survey, this.#gains, prices, this.#spareBits), parameters, ceilings };
  }

  async #try(choice: Choice): Promise<Trial> {
    const outputs = await measureEdits(this.#survey, this.editsFor(choice), "fitted");
    const variance = outputs.reduce(
      (sum, { rmsError, coreError }) => sum + rmsError ** 2 + coreError ** 2,
      0,
    );
    return { choice, error: toleranceMet(outputs), variance };
  }

  /** The coarsest choice tried that meets `aim`, or else the finest. It stops at an error above `slack` times the aim. */
  async fit(start: Choice, aim: number, slack: number): Promise<Trial> {
    let passed: Trial | undefined;
    let failed: Trial | undefined;
    for (let [trials, choice] = [0, start]; trials < mostFittingTrials; trials++) {
      const trial = await this.#try(choice);
      if (trial.error <= aim) passed = trial;
      else failed = trial;
      if (passed && (passed.error >= aim * slack || choice.coarseness > 16 * start.coarseness)) break;
      if (passed && failed) {
        const [fine, coarse] = [passed.choice.coarseness, failed.choice.coarseness];
        if (fine >= coarse * slack) break;
        choice = { ...start, coarseness: Math.sqrt(fine * coarse) };
      } else choice = this.scaled(choice, (aim * Math.sqrt(slack)) / trial.error);
    }
    return (passed ?? failed) as Trial;
  }

  /**
   * Measures what making each site coarser saves in LUTs and adds in error, moves precision from the sites
   * where it is dear to those where it is cheap, and goes on while the whole design gets smaller.
   */
  async economize(
    start: Choice,
    aim: number,
    inputFormats: QuantizeOptions["inputFormats"],
  ): Promise<Choice> {
    // Tables cost the same in every trial, and coarse ones are quick to make.
    const options = { inputFormats, tableError: 2 ** -4 };
    const lutsOf = (choice: Choice): number => buildDesign(this.#survey, this.editsFor(choice), options).luts;
    const groups = Math.min(start.bySite.length, mostGroups);
    const regrouped = ({ coarseness, bySite }: Choice, factorOf: (group: number) => number): Choice => ({
      coarseness,
      bySite: bySite.map((factor, site) => factor * factorOf(Math.floor((site * groups) / bySite.length))),
    });
    let best = await this.fit(start, aim, 0.95);
    let bestLuts = lutsOf(best.choice);
    for (let round = 0; round < mostRounds; round++) {
      const trades: Trade[] = [];
      for (let group = 0; group < groups; group++) {
        const { choice, variance } = await this.#try(
          regrouped(best.choice, (other) => (other === group ? 2 : 1)),
        );
        trades.push({ luts: bestLuts - lutsOf(choice), variance: variance - best.variance });
      }
      const factors = balancingFactors(trades);
      const trial = await this.fit(
        regrouped(best.choice, (group) => factors[group]),
        aim,
        0.95,
      );
      const luts = trial.error <= aim ? lutsOf(trial.choice) : Infinity;
      if (luts >= bestLuts) break;
      [best, bestLuts] = [trial, luts];
    }
    return best.choice;
  }
}
