// What follows each failed attempt, from the fields that a user writes.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { fluxDialect } from '../../../lib/dialects/flux/dialect.ts';
import { k3sDialect } from '../../../lib/dialects/k3s/dialect.ts';
import { inputsFrom } from '../../../lib/inspect/files/inputs.ts';
import { withFailedAttempt } from '../../../lib/release/failures.ts';
import { emptyState } from '../../../lib/release/state.ts';
import { parseSettings } from '../../../lib/settings/settings.ts';
import { echoChart, helmChart } from '../../support/charts.ts';
import type { Obj } from '../../support/cluster.ts';
import { fromRepository, helmRelease, helmRepository } from '../../support/flux.ts';
import { decisions, failure, now, rollout, spec } from '../../support/situations.ts';

const settings = parseSettings({});
const repository = helmRepository('apps', 'charts', 'https://charts.invalid');
const inputs = { ...inputsFrom([{ object: repository }] as Obj), ownsCrd: async () => true };

const flux = (fields: object) =>
  fluxDialect(settings).readSpec(
    helmRelease('apps', 'app', { ...fromRepository(repository, 'app'), ...fields }),
    inputs,
  );
const k3s = (fields: object) => k3sDialect(settings).readSpec(helmChart('apps', 'app', echoChart, fields), inputs);

/** Fails the action up to four times. Each entry is its remedy, if any, and then `retry` or `stop`. */
function sequelsOf(read: Obj, counter: 'install' | 'upgrade') {
  const sequels = [];
  for (let state = emptyState(); sequels.length < 4 && !state.failure?.final;) {
    state = withFailedAttempt(state, failure(), { counter, policy: read[counter].onFailure }, settings, now);
    const { remedy, final } = state.failure!;
    sequels.push([remedy?.action, final ? 'stop' : 'retry'].filter(Boolean).join(' '));
  }
  return sequels;
}

const endless = (sequel: string) => Array(4).fill(sequel);

describe('a HelmRelease', () => {
  const rows: ['install' | 'upgrade', string, object, string[]][] = [
    ['install', 'stays as it failed by default', {}, ['stop']],
    ['install', 'is uninstalled between retries', { retries: 2 }, ['uninstall retry', 'uninstall retry', 'stop']],
    ['install', 'is uninstalled at last if asked', { remediateLastFailure: true }, ['uninstall stop']],
    ['install', 'may be retried without end', { retries: -1 }, endless('uninstall retry')],
    ['upgrade', 'stays as it failed by default', {}, ['stop']],
    ['upgrade', 'is rolled back after each attempt', { retries: 1 }, ['rollback retry', 'rollback stop']],
    ['upgrade', 'may keep its last failure', { retries: 1, remediateLastFailure: false }, ['rollback retry', 'stop']],
    ['upgrade', 'may be uninstalled', { strategy: 'uninstall', remediateLastFailure: true }, ['uninstall stop']],
  ];
  for (const [action, title, remediation, expected] of rows) {
    test(`its ${action} ${title}`, async () =>
      assert.deepEqual(sequelsOf(await flux({ [action]: { remediation } }), action), expected));
  }
});

describe('a HelmChart', () => {
  const rows: [object, string[], string[]][] = [
    [{}, endless('uninstall retry'), endless('retry')],
    [{ backOffLimit: 1 }, ['uninstall retry', 'stop'], ['retry', 'stop']],
    [{ failurePolicy: 'retry' }, endless('retry'), endless('retry')],
    [{ failurePolicy: 'abort' }, ['stop'], ['stop']],
  ];
  for (const [fields, ...expected] of rows) {
    test(JSON.stringify(fields), async () => {
      const read = await k3s(fields);
      assert.deepEqual([sequelsOf(read, 'install'), sequelsOf(read, 'upgrade')], expected);
    });
  }
});

/** A test hook has just failed, under a HelmRelease with these fields. */
async function failedTest(fields: object) {
  const { onFailure } = (await flux({ test: { enable: true, ignoreFailures: true }, ...fields })).install;
  const fault = { kind: 'Unhealthy', step: 'test', cause: 'a test failed' };
  return {
    state: { rollout: rollout('install', 1, { action: 'test', step: 'test', onFailure }) },
    observed: { spec: spec(), fault: { fault, command: { do: 'check-hook' } } },
  };
}

decisions('a failed test', [
  ['does not count with test.ignoreFailures', [await failedTest({})], { do: 'fail-rollout', counts: 'not' }],
  [
    'unless remediation.ignoreTestFailures says otherwise',
    [await failedTest({ install: { remediation: { ignoreTestFailures: false } } })],
    { do: 'fail-rollout', counts: 'as-attempt' },
  ],
]);
