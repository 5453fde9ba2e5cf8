// No failure is for good while the cluster can mend it. The rules themselves are in test/unit/core/ways-out.test.ts.
import assert from 'node:assert/strict';
import { before, describe, test } from 'node:test';
import { echoChart, helmChart } from '../support/charts.ts';
import { eventually, type Obj, useCluster } from '../support/cluster.ts';
import { databaseChart, eventAbout } from '../support/database.ts';
import { configMap, echoed, useReleases } from '../support/flux.ts';
import { crdOf } from '../support/widgets.ts';

const cluster = useCluster();
const scene = useReleases(cluster);

const admission = 'admissionregistration.k8s.io/v1';
const rbac = 'rbac.authorization.k8s.io';
const rules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE', 'UPDATE'], resources: ['configmaps'] }];
const only = (ns: string) => ({ matchLabels: { 'kubernetes.io/metadata.name': ns } });

/** It guards the ConfigMaps of a namespace, and nothing serves it. */
const deadWebhook = (ns: string, failurePolicy = 'Fail') => ({
  apiVersion: admission,
  kind: 'ValidatingWebhookConfiguration',
  metadata: { name: ns },
  webhooks: [
    {
      ...{ name: 'guard.example.com', admissionReviewVersions: ['v1'], sideEffects: 'None', failurePolicy },
      ...{ rules, namespaceSelector: only(ns), clientConfig: { service: { namespace: ns, name: 'guard' } } },
    },
  ],
});

/** Admission follows its configuration a moment late. */
function refusesConfigMaps(ns: string, cause: RegExp) {
  return eventually(() => assert.rejects(cluster.apply(configMap(ns, 'probe', { at: `${Date.now()}` })), cause));
}

async function limitTo(namespace: string, hard: object) {
  const quota = await cluster.apply({
    apiVersion: 'v1',
    kind: 'ResourceQuota',
    metadata: { namespace, name: 'limit' },
    spec: { hard },
  });
  await eventually(async () => assert.deepEqual((await cluster.get(quota)).status?.hard, hard));
}

describe('a release gets on', { concurrency: 4 }, () => {
  test('when admission stops refusing it, and is one failure and one notice meanwhile', async () => {
    const { ns, apply } = await scene(echoChart);
    const named = { apiVersion: admission, metadata: { name: ns } };
    await cluster.apply({
      ...{ ...named, kind: 'ValidatingAdmissionPolicy' },
      spec: { matchConstraints: { resourceRules: rules }, validations: [{ expression: 'false', message: 'not now' }] },
    });
    const binding = await cluster.apply({
      ...{ ...named, kind: 'ValidatingAdmissionPolicyBinding' },
      spec: { policyName: ns, validationActions: ['Deny'], matchResources: { namespaceSelector: only(ns) } },
    });
    await refusesConfigMaps(ns, /not now/);
    const resource = await apply();
    const { state } = await cluster.settled(resource, ({ state }) => state.failure?.recheck?.count >= 3);
    assert.deepEqual([state.failure.kind, state.failure.count], ['Permanent', 1]);
    assert.match((await cluster.condition(resource)).message, /not now.* \| Hint: helmq tries again by itself/);
    assert.equal((await cluster.condition(resource, 'Stalled')).status, 'True');
    assert.deepEqual(await cluster.history(ns, 'app'), []);

    await cluster.delete(binding);
    await cluster.ready(resource, 1);
    assert.deepEqual(
      cluster.notices.filter(({ key }) => key.namespace === ns).map(({ event }) => event),
      ['failing', 'recovered'],
    );
  });

  test('when a webhook comes back, however many tries that takes', async () => {
    const ns = await cluster.namespace();
    await cluster.ready(await cluster.apply(helmChart(ns, 'app', echoChart)), 1);
    const webhook = await cluster.apply(deadWebhook(ns));
    await refusesConfigMaps(ns, /failed calling webhook/);
    const resource = await cluster.apply(helmChart(ns, 'app', echoChart, { set: { step: 2 } }));
    const { dueAt } = await cluster.settled(resource, ({ state }) => state.failure?.deadLetteredAt);
    assert.ok(Date.parse(dueAt) < Date.now() + 60_000, `the next try is at ${dueAt}`);
    assert.match((await cluster.condition(resource)).message, /failed calling webhook.*tries again for up to 5m/);
    await cluster.delete(webhook);
    await cluster.ready(resource, 2);
  });

  test('when the mend for its own webhook comes after the object that is refused', async () => {
    const ns = await cluster.namespace();
    const files = { ...echoChart, 'templates/guard.yaml': JSON.stringify(deadWebhook(ns, '{{ .Values.policy }}')) };
    const apply = (policy: string) => cluster.apply(helmChart(ns, 'app', files, { set: { policy } }));
    await cluster.ready(await apply('Fail'), 1);
    await refusesConfigMaps(ns, /failed calling webhook/);
    await cluster.ready(await apply('Ignore'), 2);
    assert.deepEqual(await echoed(cluster, ns), { policy: 'Ignore' });
  });

  test('by a rollback, when an error outlasts the timeout', async () => {
    const service = `apiVersion: v1
kind: Service
metadata: {name: {{ .Values.name }}}
spec: {type: NodePort, ports: [{port: 80, nodePort: 30123}]}`;
    const { ns, apply } = await scene({ ...echoChart, 'templates/service.yaml': service });
    const spec = {
      timeout: '2s',
      upgrade: { remediation: { remediateLastFailure: true } },
      rollback: { timeout: '5m' },
    };
    await cluster.ready(await apply({ values: { name: 'old' } }), 1);
    const resource = await apply({ ...spec, values: { name: 'new' } });
    const { state } = await cluster.settled(resource, ({ state }) => state.failure?.remedy?.outcome === 'succeeded');
    assert.match(state.failure.cause, /port is already allocated.*\(still so after 2s\)/);
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:superseded', '2:failed', '3:deployed']);
    assert.deepEqual(await echoed(cluster, ns), { name: 'old' });
  });

  test('under a quota that has room for no more Secrets than its history', async () => {
    const { ns, apply } = await scene(echoChart);
    await limitTo(ns, { 'count/secrets': '2' });
    for (const step of [1, 2, 3]) await cluster.ready(await apply({ maxHistory: 2, values: { step } }), step);
    assert.deepEqual(await cluster.history(ns, 'app'), ['2:superseded', '3:deployed']);
  });

  test('after a rollback by hand, when new inputs first have to wait', async () => {
    const ns = await cluster.namespace();
    const extra =
      '{{ with .Values.other }}{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: {{ . }}}}{{ end }}';
    const files = { ...echoChart, 'templates/extra.yaml': extra };
    const apply = (set: object) => cluster.apply(helmChart(ns, 'app', files, { set }));
    await cluster.ready(await apply({ step: 1 }), 1);
    const resource = await apply({ step: 2 });
    await cluster.ready(resource, 2);
    await cluster.helm('rollback', 'app', '1', '-n', ns);
    await cluster.failed(resource, /someone else wrote revision 3/, 'Blocked');
    await cluster.failed(await apply({ other: `${ns}-late` }), /namespaces ".*-late" not found/, 'Blocked');
    await cluster.namespace(`${ns}-late`);
    await cluster.ready(resource, 4);
  });
});

test("a person's rollback of a Failed release is noticed, and a redrive of all leaves it", async () => {
  const ns = await cluster.namespace();
  const apply = (set: object) => cluster.apply(helmChart(ns, 'app', databaseChart, { set, failurePolicy: 'abort' }));
  await cluster.ready(await apply({ step: 1 }), 1);
  const resource = await apply({ migrate: 'sim-fail' });
  await cluster.settled(resource, ({ state }) => state.failure?.final && !state.rollout);
  await cluster.helm('rollback', 'app', '1', '-n', ns);
  await cluster.failed(resource, /someone else wrote revision 3 \(Rollback to 1\)/, 'Blocked');
  const { code, stdout } = await cluster.helmq('dlq', 'redrive', '--all', '-n', ns);
  assert.deepEqual([code, stdout.includes('app')], [0, false], stdout);
  assert.deepEqual(await cluster.history(ns, 'app'), ['1:superseded', '2:failed', '3:deployed']);
  assert.match((await cluster.record(resource)).state.earlierFailures[0].cause, /app-migrate failed/);
});

describe('with the backoff an hour long, an event has a release tried again', { concurrency: 4 }, () => {
  before(() => cluster.runHelmq({ retryDelay: '1h', slowRetry: '1h' }));

  async function clears(resource: Obj, cause: RegExp, mend: () => Promise<unknown>) {
    await cluster.failed(await cluster.apply(resource), cause);
    await mend();
    await cluster.ready(resource);
  }

  /** A namespace whose ServiceAccount `deployer` may store revisions, and do no more until it is granted a role. */
  async function restricted() {
    const { ns, release } = await scene(echoChart);
    const named = (kind: string, name: string) => ({
      apiVersion: `${rbac}/v1`,
      kind,
      metadata: { namespace: ns, name },
    });
    async function grant(resource: string) {
      await cluster.apply({
        ...named('Role', resource),
        rules: [{ apiGroups: [''], resources: [resource], verbs: ['*'] }],
      });
      return cluster.apply({
        ...named('RoleBinding', resource),
        roleRef: { apiGroup: rbac, kind: 'Role', name: resource },
        subjects: [{ kind: 'ServiceAccount', namespace: ns, name: 'deployer' }],
      });
    }
    await cluster.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { namespace: ns, name: 'deployer' } });
    await grant('secrets');
    return { ns, grant, resource: release({ serviceAccountName: 'deployer' }) };
  }

  test('the CRD that its chart checks for', async () => {
    const check = '{{ if not (.Capabilities.APIVersions.Has "needed.example.com/v1") }}{{ fail "no CRDs" }}{{ end }}';
    const resource = helmChart(await cluster.namespace(), 'app', { ...echoChart, 'templates/check.yaml': check });
    await clears(resource, /no CRDs/, () => cluster.apply(crdOf('needed.example.com')));
  });

  test('the Secret that its chart looks up', async () => {
    const ns = await cluster.namespace();
    const check = `{{ if not (lookup "v1" "Secret" "${ns}" "login") }}{{ fail "no login" }}{{ end }}`;
    await clears(helmChart(ns, 'app', { ...echoChart, 'templates/check.yaml': check }), /no login/, () =>
      cluster.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace: ns, name: 'login' } }),
    );
  });

  test('another release giving up the object that is in its way', async () => {
    const ns = await cluster.namespace();
    const files = {
      'templates/a.yaml': '{{ if .Values.has }}{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}{{ end }}',
    };
    const holding = (name: string, has: boolean) => helmChart(ns, name, files, { values: { has } });
    await cluster.ready(await cluster.apply(holding('first', true)));
    await clears(holding('second', true), /belongs to the release .*\/first/, () =>
      cluster.apply(holding('first', false)),
    );
    const { annotations } = (await cluster.find('ServiceAccount', ns, 'a')).metadata;
    assert.equal(annotations['meta.helm.sh/release-name'], 'second');
  });

  test('a larger quota', async () => {
    const ns = await cluster.namespace();
    await limitTo(ns, { 'count/secrets': '0', 'count/configmaps': '0' });
    await clears(helmChart(ns, 'app', echoChart), /configmaps "app" is forbidden: exceeded quota/, async () => {
      await limitTo(ns, { 'count/secrets': '0', 'count/configmaps': '5' });
      await cluster.failed(helmChart(ns, 'app', undefined), /secrets .* is forbidden: exceeded quota/);
      await limitTo(ns, { 'count/secrets': '5', 'count/configmaps': '5' });
    });
  });

  test('a right that is granted', async () => {
    const { resource, grant } = await restricted();
    await clears(resource, /cannot get resource "configmaps"/, () => grant('configmaps'));
  });

  test('disown, which frees a deletion that helmq has no right to carry out', async () => {
    const { ns, resource, grant } = await restricted();
    const binding = await grant('configmaps');
    await cluster.ready(await cluster.apply(resource));
    await cluster.delete(binding);
    const asDeployer = cluster.kube.scoped({ impersonate: `system:serviceaccount:${ns}:deployer` });
    const address = await cluster.addressOf(configMap(ns, 'app', {}));
    await eventually(() => assert.rejects(asDeployer.get(address), /forbidden/));

    await cluster.kube.delete(await cluster.addressOf(resource));
    await eventually(async () => assert.match((await cluster.condition(resource)).message, /run helmq disown/));
    const { code, stdout, stderr } = await cluster.helmq('disown', 'app', '-n', ns);
    assert.equal(code, 0, stderr);
    assert.match(stdout, /is deleted: whatever its uninstall had not removed stays installed/);
    assert.equal(await cluster.get(resource), undefined);
    assert.match(await eventAbout(cluster, resource, 'HandOverIncomplete'), /forbidden/);
    assert.ok(await cluster.find('ConfigMap', ns, 'app'));
  });

  test("disown, which names another controller's finalizer and does not wait for it", async () => {
    const ns = await cluster.namespace();
    const resource = helmChart(ns, 'app', echoChart);
    resource.metadata.finalizers = ['example.com/backup'];
    await cluster.ready(await cluster.apply(resource));
    await cluster.kube.delete(await cluster.addressOf(resource));
    const { code, stdout, stderr } = await cluster.helmq('disown', 'app', '-n', ns, '--timeout', '30s');
    assert.equal(code, 0, stderr);
    assert.match(stdout, /^helmq has let go of HelmChart \S+, whose deletion still waits for example\.com\/backup: /);
    assert.deepEqual((await cluster.get(resource)).metadata.finalizers, ['example.com/backup']);
    await cluster.patch(resource, { metadata: { finalizers: null } });
  });
});
