// Builds what `decide` and `apply` take, for table tests. Each part starts from a release that is settled.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { decide } from '../../lib/release/decide/decide.ts';
import { newPass } from '../../lib/release/observation.ts';
import { helmPolicies } from '../../lib/release/policies.ts';
import { emptyState } from '../../lib/release/state.ts';
import { newApplyRollout, newProgress } from '../../lib/release/steps.ts';
import { parseSettings } from '../../lib/settings/settings.ts';
import type { Obj } from './cluster.ts';

export const now = Date.parse('2030-01-01T12:00:00Z');
export const ago = (seconds: number) => new Date(now - seconds * 1000).toISOString();
export const key = 'releases.example.com/apps/db';
export const rivalKey = 'releases.example.com/apps/copy';
export const target = { name: 'db', namespace: 'apps', storageNamespace: 'apps', driver: 'secret' };
export const installedAt = ago(86_400);

const actor = { fieldManager: 'helm' };
const policies = helmPolicies(60_000);

export const ref = (name: string, kind = 'ConfigMap') => ({ apiVersion: 'v1', kind, namespace: 'apps', name });
export const volume = ref('data', 'PersistentVolumeClaim');

export const spec = (more: object = {}): Obj => ({
  ...{ ...policies, target, actor, values: [], notes: [] },
  chart: { field: 'chart', origin: { type: 'repository' } },
  ...more,
});

/** A revision as the record has it. */
export const revision = (number: number, status: string, more: object = {}): Obj => ({
  ...{ number, status, uid: `secret-${number}`, action: number === 1 ? 'install' : 'upgrade', digest: 'content' },
  ...{ chartName: 'app', chartVersion: '1.0.0', firstDeployed: installedAt, lastDeployed: ago(1000 - number) },
  ...more,
});

/** A revision as its Secret's metadata shows it. */
export const entry = (number: number, status: string, more: object = {}): Obj => ({
  ...{ number, status, uid: `secret-${number}`, resourceVersion: '1', writtenAt: now - 1000, ownerUids: [] },
  ...more,
});

export const mark = (more: object = {}, origin: object = {}) => ({
  ...{ resource: key, uid: 'uid', ...more },
  origin: { action: 'install', digest: 'content', ...origin },
});

export const history = (...entries: Obj[]) => ({ entries, isWhole: true, readAt: now });

/** What decoding shows when the newest revision is also the baseline. */
export const decoded = (newest: Obj, more: object = {}) => {
  const { digest, ...described } = newest;
  return { newest: described, baseline: described, objects: [volume], ...more };
};

export const failure = (more: object = {}): Obj => ({
  ...{ kind: 'Unhealthy', step: 'wait', cause: 'the true cause', inputs: 'inputs', chart: 'chart' },
  ...{ count: 1, firstAt: ago(5), lastAt: ago(5), final: true, ...more },
});

export const rollout = (action: Obj, number: number, more: object = {}): Obj => ({
  ...newApplyRollout(spec(), action, { id: 'rollout', revision: number, followsClientSide: false }, now - 10_000),
  ...more,
});

export const uninstall = (more: object = {}): Obj => ({
  ...newProgress('rollout', 'uninstall', now - 10_000),
  ...{ action: 'uninstall', policy: policies.uninstall, revision: 1, newestUid: 'secret-1', ...more },
});

export const contents = (more: object = {}) => ({ objects: [volume], kept: [], hooks: [], hookObjects: [], ...more });

export function resource(more: object = {}): Obj {
  return {
    ...{ key, uid: 'uid', kind: 'Release', generation: 1, presence: 'present', finalizer: 'own', requests: {} },
    ...{ isManaged: true, isSuspended: false, isDisowned: false, isDeleting: false },
    ...{ removal: { target, actor, uninstall: policies.uninstall }, asksForReinstall: false, mayHaveDependants: false },
    ...{ showsInstall: () => false, mayAdopt: () => true, ...more },
  };
}

export interface Given {
  state?: object;
  resource?: object;
  observed?: object;
}

/** A pass that has read everything, and has saved its state. */
export function passWith(given: Given): Obj {
  const state = {
    ...emptyState(),
    ...{
      resource: { uid: 'uid', kind: 'Release', generation: 1 },
      target,
      actor,
      owned: { firstDeployed: installedAt },
    },
    ...{ revisions: [revision(1, 'deployed')], inventory: [volume] },
    attempt: { action: 'install', inputs: 'inputs', chart: 'chart', chartVersion: '1.0.0' },
    ...given.state,
  } as Obj;
  const { observed } = newPass(state, {
    settings: parseSettings({}),
    resource: resource(given.resource),
    passId: 'pass',
    jitter: 0,
  });
  const read = {
    ...{ hasBegun: true, spec: spec(), inputs: 'inputs', chart: { id: 'chart', content: 'content', isResolved: true } },
    ...{ claim: { holder: key }, history: history(entry(1, 'deployed')), fresh: { claim: true, history: true } },
    ...{ twin: {}, isDismantling: false, isHealthChecked: true, step: { enteredAt: now } },
  };
  return { state, observed: { ...observed, ...read, ...given.observed } };
}

/** Parts laid over one another, the later ones winning field by field. */
function combined(...parts: Given[]): Given {
  const over = (name: keyof Given) => Object.assign({}, ...parts.map((part) => part[name]));
  return { state: over('state'), resource: over('resource'), observed: over('observed') };
}

/** Like `partialDeepStrictEqual`, but a list must match whole, `undefined` means absent, and a pattern matches text. */
export function assertHas(actual: Obj, expected: Obj, path = 'it') {
  if (expected instanceof RegExp) return assert.match(actual ?? '', expected, `${path} is ${JSON.stringify(actual)}`);
  if (typeof expected !== 'object' || expected === null)
    return assert.equal(actual, expected, `${path} is ${JSON.stringify(actual)}`);
  if (Array.isArray(expected)) assert.equal(actual?.length, expected.length, `${path} is ${JSON.stringify(actual)}`);
  for (const [name, value] of Object.entries(expected)) assertHas(actual?.[name], value, `${path}.${name}`);
}

export type Row = [title: string, given: Given[], expected: object];

/** One test for each row: what `decide` chooses, given the parts. */
export function decisions(name: string, rows: Row[]) {
  describe(name, () => {
    for (const [title, given, expected] of rows) {
      test(title, () => assertHas(decide(passWith(combined(...given)), now), expected));
    }
  });
}
