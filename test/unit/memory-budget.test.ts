import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as turn } from 'node:timers/promises';
import { MemoryBudget, type Share } from '../../lib/helm/memory-budget.ts';

/** A process of 168 MiB under a limit of 1,000 has room for 800. */
function budgetOf(t, limitMib = 1000) {
  t.mock.timers.enable({ apis: ['setTimeout'] });
  const budget = new MemoryBudget(limitMib, 8, () => 168);
  const running = new Map<string, Share>();
  return {
    ask: (name: string, mib: number, signal = new AbortController().signal) =>
      budget.take(mib, signal).then(
        (share) => running.set(name, share),
        (error) => error,
      ),
    end: (name: string) => (running.get(name)!.release(), running.delete(name)),
    running: async () => (await turn(), [...running].map(([name, { mib }]) => `${name}:${mib}`).join(' ')),
  };
}

test('renders wait for room, and small ones do not starve a large one', async (t) => {
  const { ask, end, running } = budgetOf(t);
  for (const name of 'abc') void ask(name, 100);
  void ask('large', 640);
  void ask('d', 100);
  assert.equal(await running(), 'a:100 b:100 c:100');
  for (const name of 'ab') end(name);
  assert.equal(await running(), 'c:100 large:640');
  end('c');
  assert.equal(await running(), 'large:640 d:100');
});

test('nobody waits behind a render that waits for one which may never end', async (t) => {
  const { ask, running } = budgetOf(t);
  for (const [name, mib] of Object.entries({ endless: 640, large: 640, small: 100 })) void ask(name, mib);
  assert.equal(await running(), 'endless:640');
  t.mock.timers.tick(2000);
  assert.equal(await running(), 'endless:640 small:100');
});

test('one that gives up leaves the line, and one that can never fit gets all there is', async (t) => {
  const { ask, end, running } = budgetOf(t, 400);
  const stop = new AbortController();
  void ask('a', 100);
  const gaveUp = ask('large', 640, stop.signal);
  void ask('b', 100);
  stop.abort('enough');
  assert.deepEqual([await gaveUp, await running()], ['enough', 'a:100 b:100']);
  void ask('huge', 640);
  for (const name of 'ab') end(name);
  assert.equal(await running(), 'huge:200');
});
