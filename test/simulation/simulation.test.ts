// The real `decide` and `apply` against a model of the cluster. HELMQ_TEST_SEED=N runs that one seed.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { commandNames } from '../../lib/release/apply/apply.ts';
import { disturbances } from './disturbances.ts';
import { mishaps } from './pass.ts';
import { runSeed } from './run.ts';

const only = process.env.HELMQ_TEST_SEED;
const seeds = only ? [Number(only)] : Array.from({ length: 10_000 }, (_, index) => index + 1);
const deletions = ['release', 'history', 'old-revisions', 'pruned', 'added', 'hooks'].map((of) => `delete ${of}`);
const pauses = ['delayed values', 'a deletion cut short'];

test(`in ${seeds.length} lives nothing is deleted without proof, no hook runs twice, no cause is lost and all settles`, async () => {
  const seen = new Set<string>();
  for (const seed of seeds) await runSeed(seed, seen);
  const expected = only ? [] : [...commandNames, ...deletions, ...Object.keys(disturbances), ...mishaps, ...pauses];
  assert.deepEqual(
    expected.filter((name) => !seen.has(name)),
    [],
    'these never occurred',
  );
});
