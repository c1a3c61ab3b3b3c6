import { expect, test, vi } from "vitest";
import { Machine } from "../../src/train/machine.ts";
import { adam, dense, Trainer } from "../../src/train.ts";
import { cloud, cloudNetwork } from "./clouds.ts";
import { largestGap } from "./support.ts";

function createTrainer(mostElements) {
  const { net, points, x } = cloudNetwork();
  const perEvent = net.segment("sum", dense(2, { name: "layer" })(net, x), net.eventOf(points));
  net.minimize(net.multiply(perEvent, perEvent));
  const steps = net.state("steps", [], 0);
  net.update(steps, net.affine(steps, 1, 1));
  // So large an epsilon makes a step show the size of its gradient.
  const optimizer = adam({ learningRate: 0.5, epsilon: 10 });
  return new Trainer(net, { engine: "wasm", optimizer, mostElements });
}

test("a step in parts is the step on the whole batch, and so are its metrics", async () => {
  const [whole, parted] = [undefined, 300].map(createTrainer);
  const batch = cloud([1, 2, 0, 9, 8, 3, 7]);
  const run = vi.spyOn(Machine.prototype, "run");
  for (let step = 0; step < 2; step++)
    expect((await parted.step(batch)).loss).toBeCloseTo((await whole.step(batch)).loss, 4);
  expect(run.mock.calls.slice(0, 5).map(([{ examples }]) => examples.events)).toEqual([2, 2, 2, 1, 7]);
  run.mockRestore();
  for (const [name, values] of Object.entries(whole.weights()))
    expect(largestGap(parted.weights()[name], values), name).toBeLessThan(1e-5);
  expect([...parted.weights().steps]).toEqual([2]);
  const batches = { read: () => [batch] };
  expect((await parted.evaluate(batches)).loss).toBeCloseTo((await whole.evaluate(batches)).loss, 4);

  const before = parted.weights();
  batch.values.x[0] = 1e30;
  await expect(parted.step(batch)).rejects.toThrow("training step 3");
  expect(parted.weights()).toEqual(before);
});
