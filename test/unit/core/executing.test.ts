// The parts of the executors that need no cluster.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { LockLost, ReleaseError } from '../../../lib/failures/failure.ts';
import { objectsThatMayClear } from '../../../lib/reconcile/wake-on.ts';
import { forEachObject, kindByKind, tryEachObject } from '../../../lib/rollout/objects/batches.ts';
import { objectsOf } from '../../../lib/rollout/objects/manifest.ts';
import type { Obj } from '../../support/cluster.ts';
import { ref } from '../../support/situations.ts';

describe('a batch of objects', () => {
  const items = [ref('a'), ref('b', 'Secret'), ref('c', 'Service')].map((each) => ({ ref: each }));

  for (const batch of [tryEachObject, forEachObject, kindByKind]) {
    test(`${batch.name} passes a lost lock on, even beside a refusal`, async () => {
      const work = ({ ref }: Obj) =>
        Promise.reject(ref.name === 'a' ? new ReleaseError('Permanent', 'no') : new LockLost('lost'));
      await assert.rejects(batch(items, work), LockLost);
    });
  }

  test('goes on past a refused kind, and then throws the refusal', async () => {
    const sent: string[] = [];
    const work = async ({ ref }: Obj) => sent.push(ref.name) > 1 || Promise.reject(new ReleaseError('Permanent', 'no'));
    await assert.rejects(kindByKind(items, work), /^\w+: no$/);
    assert.deepEqual(sent, ['a', 'b', 'c']);
  });
});

test('a manifest that was read leniently is still refused for a kind that is not served', async () => {
  const kube = { typeOf: async () => undefined, typeInGroup: async () => undefined, forgetDiscovery() {} };
  const context: Obj = { kube, manifests: new Map(), secrets: { addObjects() {} } };
  const manifest = 'apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: one}\n';
  const release: Obj = { version: 1, namespace: 'apps', info: {}, manifest };
  assert.deepEqual(await objectsOf(context, release, 'any-version'), []);
  await assert.rejects(objectsOf(context, release, 'refuse'), /no matches for kind "Widget"/);
});

describe('what may clear a failure', () => {
  const rows = [
    [
      'admission webhook "check.example.com" denied the request: no',
      ['validatingwebhookconfigurations', 'mutatingwebhookconfigurations'],
    ],
    [
      "ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no",
      ['validatingadmissionpolicies', 'validatingadmissionpolicybindings'],
    ],
    ['secrets "a" is forbidden: exceeded quota: limit, requested: count/secrets=1', ['resourcequotas']],
    [
      'nodes is forbidden: User "a" cannot list resource "nodes" at the cluster scope',
      ['clusterroles', 'clusterrolebindings'],
    ],
    [
      'pods is forbidden: User "a" cannot list resource "pods" in the namespace "apps"',
      ['roles', 'rolebindings', 'clusterroles', 'clusterrolebindings'],
    ],
  ] as const;
  for (const [cause, plurals] of rows) {
    test(cause, () => {
      const circumstances = { step: 'preflight', namespace: 'apps', mayLookUp: false } as const;
      const addresses = objectsThatMayClear(new ReleaseError('Permanent', cause), circumstances);
      assert.deepEqual(
        addresses.map(({ type }) => type.plural),
        plurals,
      );
    });
  }
});
