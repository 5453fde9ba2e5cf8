// Which remedy and how many retries follow from a resource's fields is in test/unit/core/remediation.test.ts.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { deploymentTemplate, echoChart, jobHook } from '../support/charts.ts';
import { eventually, type Obj, useCluster } from '../support/cluster.ts';
import { conditionsIn, configMap, echoed, requestReconcile, useReleases } from '../support/flux.ts';

const cluster = useCluster();
const scene = useReleases(cluster);

const conditions = (release: Obj) => conditionsIn(cluster, release);
const statusOf = async (release: Obj) => (await cluster.get(release)).status;
const stalled = (release: Obj) =>
  cluster.settled(
    release,
    ({ state: { failure, rollout } }) => failure?.final && !rollout && failure.remedy?.outcome !== 'pending',
  );

const testPod = (name: string) => `apiVersion: v1
kind: Pod
metadata: { name: ${name}, annotations: { helm.sh/hook: test } }
spec:
  restartPolicy: Never
  containers: [{ name: main, image: {{ .Values.${name} | default "test" }} }]
`;

/** `hook: sim-fail` fails an install or upgrade once its objects are applied, and `extra` adds one. */
const chart = {
  ...echoChart,
  'templates/hook.yaml': `{{ if .Values.hook }}${jobHook('hook', 'post-install,post-upgrade', '{{ .Values.hook }}')}{{ end }}`,
  'templates/extra.yaml':
    '{{ if .Values.extra }}{"apiVersion":"v1","kind":"Secret","metadata":{"name":"extra"}}{{ end }}',
  'templates/smoke.yaml': testPod('smoke'),
  'templates/deep.yaml': testPod('deep'),
};
const broken = { hook: 'sim-fail' };

describe('what follows a failure', { concurrency: 4 }, () => {
  const installs: [string, object, number, string[], string[]][] = [
    ['stays as it failed by default', {}, 1, ['1:failed'], []],
    ['is uninstalled at last if asked', { remediateLastFailure: true }, 1, [], ['Remediated=True UninstallSucceeded']],
  ];
  for (const [title, remediation, attempts, history, remedied] of installs) {
    test(`an install ${title}`, async () => {
      const { ns, apply } = await scene(chart);
      const release = await apply({ values: broken, install: { remediation } });
      await stalled(release);
      assert.deepEqual(await cluster.history(ns, 'app'), history);
      assert.equal((await statusOf(release)).installFailures, attempts);
      assert.deepEqual(await conditions(release), [
        'Stalled=True RetriesExceeded',
        'Ready=False InstallFailed',
        'Released=False InstallFailed',
        ...remedied,
      ]);
      assert.match((await cluster.condition(release)).message, /^post-install hook Job .*simulated failure/);
    });
  }

  test('an upgrade is tried, rolled back, retried, stalled and dead-lettered once, with its cause in Ready', async () => {
    const { ns, apply } = await scene(chart);
    const spec = { maxHistory: 0, upgrade: { remediation: { retries: 1 } } };
    const release = await apply({ ...spec, values: { step: 1 } });
    await cluster.ready(release, 1);
    const changes = await cluster.kube.open({
      method: 'GET',
      path: `/apis/helm.toolkit.fluxcd.io/v2/namespaces/${ns}/helmreleases`,
      query: { watch: 'true', resourceVersion: (await cluster.get(release)).metadata.resourceVersion },
    });
    let stream = '';
    changes.on('data', (chunk) => (stream += chunk)).on('error', () => {});

    await apply({ ...spec, values: broken });
    const { state } = await stalled(release);
    await eventually(() => stream.includes('"Stalled"') && stream.endsWith('\n'));
    changes.destroy();
    assert.deepEqual(await cluster.history(ns, 'app'), [
      '1:superseded',
      '2:failed',
      '3:superseded',
      '4:failed',
      '5:deployed',
    ]);
    assert.deepEqual(await echoed(cluster, ns), { step: 1 });
    assert.deepEqual(await conditions(release), [
      'Stalled=True RetriesExceeded',
      'Ready=False UpgradeFailed',
      'Released=False UpgradeFailed',
      'Remediated=True RollbackSucceeded',
    ]);
    const written = stream
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).object.status.conditions);
    const ready = written.map((all) => all.find(({ type }: Obj) => type === 'Ready'));
    for (const { message } of ready.slice(ready.findIndex(({ status }) => status === 'False'))) {
      assert.match(message, /^post-upgrade hook Job .*simulated failure/);
    }
    assert.equal(written.filter((all) => all.some(({ type }: Obj) => type === 'Stalled')).length, 1);
    assert.equal(state.deadLetterSent, state.failure.deadLetteredAt);
    assert.deepEqual(
      state.earlierFailures.map(({ deadLetteredAt }: Obj) => deadLetteredAt),
      [undefined],
    );

    await apply({ ...spec, values: { step: 1 } });
    await cluster.ready(release, 5);
  });

  const upgrades: [string, object, string[], object | undefined][] = [
    ['stays as it failed by default', {}, ['1:deployed', '2:failed'], broken],
    ['may be uninstalled', { strategy: 'uninstall', remediateLastFailure: true }, [], undefined],
  ];
  for (const [title, remediation, history, values] of upgrades) {
    test(`an upgrade ${title}`, async () => {
      const { ns, apply } = await scene(chart);
      await cluster.ready(await apply());
      await stalled(await apply({ values: broken, upgrade: { remediation } }));
      assert.deepEqual(await cluster.history(ns, 'app'), history);
      assert.deepEqual(await echoed(cluster, ns).catch(() => undefined), values);
    });
  }

  test('cleanupOnFail deletes what the failed upgrade added', async () => {
    const { ns, apply } = await scene(chart);
    await cluster.ready(await apply());
    await stalled(await apply({ values: { ...broken, extra: true }, upgrade: { cleanupOnFail: true } }));
    assert.equal(await cluster.find('Secret', ns, 'extra'), undefined);
    await stalled(await apply({ values: { ...broken, extra: true } }));
    assert.ok(await cluster.find('Secret', ns, 'extra'));
  });

  test('a rollback that fails is told beside the cause, and rollback.disableHooks gets past it', async () => {
    const { ns, apply } = await scene({ ...chart, 'templates/undo.yaml': jobHook('undo', 'pre-rollback', 'sim-fail') });
    await cluster.ready(await apply());
    const spec = { values: broken, upgrade: { remediation: { remediateLastFailure: true } } };
    const release = await apply(spec);
    await stalled(release);
    assert.match(
      (await cluster.condition(release)).message,
      /^post-upgrade hook .*Remedy: rollback failed \(pre-rollback/,
    );
    assert.equal((await cluster.condition(release, 'Remediated')).reason, 'RollbackFailed');

    await stalled(await apply({ ...spec, rollback: { disableHooks: true } }));
    assert.equal((await cluster.condition(release, 'Remediated')).reason, 'RollbackSucceeded');
    assert.deepEqual(await echoed(cluster, ns), {});
  });

  test('a rollback waits for its own timeout, cleans up if asked, and need not wait', async () => {
    const { ns, apply } = await scene({ ...chart, 'templates/app.yaml': deploymentTemplate });
    await cluster.ready(await apply({ values: { image: 'sim-hang', extra: true }, install: { disableWait: true } }));
    const spec = { values: broken, upgrade: { disableWait: true, remediation: { remediateLastFailure: true } } };
    const { state } = await stalled(await apply({ ...spec, rollback: { timeout: '1s', cleanupOnFail: true } }));
    assert.match(state.failure.remedy.message, /Deployment .* was not ready within 1s/);
    assert.equal(await cluster.find('Secret', ns, 'extra'), undefined);
    const next = await stalled(await apply({ ...spec, rollback: { disableWait: true } }));
    assert.equal(next.state.failure.remedy.outcome, 'succeeded');
  });

  test('a rollback waits for Jobs, unless disableWaitForJobs', async () => {
    const job = JSON.stringify({ ...JSON.parse(jobHook('job', '', 'sim-hang')), metadata: { name: 'job' } });
    const { apply } = await scene({ ...chart, 'templates/job.yaml': job });
    await cluster.ready(await apply({ install: { disableWaitForJobs: true } }));
    const spec = { values: broken, upgrade: { disableWait: true, remediation: { remediateLastFailure: true } } };
    const remedyWith = async (rollback: object) =>
      (await stalled(await apply({ ...spec, rollback }))).state.failure.remedy;
    assert.match((await remedyWith({ timeout: '1s' })).message, /Job .* was not ready within 1s/);
    assert.equal((await remedyWith({ disableWaitForJobs: true })).outcome, 'succeeded');
  });

  test('a rollback has its own serverSideApply and force', async () => {
    const { ns, apply } = await scene(chart);
    await cluster.ready(await apply());
    await cluster.patch(configMap(ns, 'app', {}), { data: { theirs: 'yes' } });
    const spec = { values: broken, upgrade: { remediation: { remediateLastFailure: true } } };
    const outcomeOf = async (rollback: object) => {
      await stalled(await apply({ ...spec, rollback }));
      const { applyMethod } = JSON.parse(await cluster.helm('get', 'metadata', 'app', '-n', ns, '-o', 'json'));
      return [applyMethod, (await cluster.find('ConfigMap', ns, 'app')).data.theirs];
    };
    assert.deepEqual(await outcomeOf({}), ['ssa', 'yes']);
    assert.deepEqual(await outcomeOf({ serverSideApply: 'disabled' }), ['csa', 'yes']);
    assert.deepEqual(await outcomeOf({ serverSideApply: 'disabled', force: true }), ['csa', undefined]);
  });

  test('resetAt gives fresh retries, and requestedAt alone does not', async () => {
    const { ns, apply } = await scene(chart);
    const release = await apply({ values: broken });
    await stalled(release);
    const plain = await requestReconcile(cluster, release);
    await cluster.settled(release, ({ state }) => state.handled.reconcile === plain);
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:failed']);

    const token = await requestReconcile(cluster, release, 'reset');
    await cluster.settled(release, ({ state }) => state.handled.reset === token);
    await stalled(release);
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:failed', '2:failed']);
    const { lastHandledResetAt, installFailures } = await statusOf(release);
    assert.deepEqual([lastHandledResetAt, installFailures], [token, 1]);
  });

  test('a redrive does what resetAt does', async () => {
    const { ns, apply } = await scene(chart);
    const release = await apply({ values: broken });
    await stalled(release);
    const { code, stderr } = await cluster.helmq('dlq', 'redrive', 'app', '-n', ns);
    assert.equal(code, 0, stderr);
    await eventually(async () => assert.deepEqual(await cluster.history(ns, 'app'), ['1:failed', '2:failed']));
    await stalled(release);
    assert.equal((await statusOf(release)).installFailures, 1);
  });

  test('RetryOnFailure retries at its interval with no remedy, and never stalls', async () => {
    const { ns, apply } = await scene(chart);
    const install = { strategy: { name: 'RetryOnFailure', retryInterval: '1s' }, remediation: { retries: 0 } };
    const release = await apply({ values: broken, install, maxHistory: 0 });
    const { state } = await cluster.settled(release, (record) => record.state.failure?.deadLetteredAt);
    assert.equal(Date.parse(state.failure.retryAt) - Date.parse(state.failure.lastAt), 1000);
    assert.deepEqual((await cluster.history(ns, 'app')).slice(0, 2), ['1:failed', '2:failed']);
    assert.equal((await conditions(release))[0], 'Reconciling=True ProgressingWithRetry');
    await cluster.ready(await apply({ install }));
  });

  test('tests run once for each revision, and filters choose them', async () => {
    const { ns, apply } = await scene(chart);
    const ran = async (release: Obj) => Object.keys((await statusOf(release)).history[0].testHooks).sort();
    const release = await apply({ test: { enable: true } });
    await cluster.ready(release, 1);
    assert.deepEqual(await ran(release), ['deep', 'smoke']);
    assert.deepEqual(await conditions(release), [
      'Ready=True TestSucceeded',
      'Released=True InstallSucceeded',
      'TestSuccess=True TestSucceeded',
    ]);
    const { uid } = (await cluster.find('Pod', ns, 'deep')).metadata;
    await apply({ values: { deep: 'sim-fail' }, test: { enable: true, filters: [{ name: 'deep', exclude: true }] } });
    await cluster.ready(release, 2);
    assert.deepEqual(await ran(release), ['smoke']);
    assert.equal((await cluster.find('Pod', ns, 'deep')).metadata.uid, uid);
    await apply({ values: { smoke: 'sim-fail' }, test: { enable: true, filters: [{ name: 'deep' }] } });
    await cluster.ready(release, 3);
    assert.deepEqual(await ran(release), ['deep']);
  });

  test('a test that outlasts test.timeout fails the upgrade, which is rolled back', async () => {
    const { ns, apply } = await scene(chart);
    await cluster.ready(await apply());
    const upgrade = { remediation: { remediateLastFailure: true } };
    const release = await apply({ values: { deep: 'sim-hang' }, test: { enable: true, timeout: '1s' }, upgrade });
    await stalled(release);
    const { reason, message } = await cluster.condition(release);
    assert.equal(reason, 'TestFailed');
    assert.match(message, /^test hook Pod .*deep did not finish within 1s.*Remedy: rollback succeeded/);
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:superseded', '2:superseded', '3:deployed']);
  });

  test('with ignoreFailures a failed test leaves the release Ready, and fit to roll back to', async () => {
    const { ns, apply } = await scene(chart);
    const spec = {
      test: { enable: true, ignoreFailures: true },
      upgrade: { remediation: { remediateLastFailure: true } },
    };
    const release = await apply({ ...spec, values: { deep: 'sim-fail' } });
    await cluster.ready(release, 1);
    assert.equal((await conditions(release)).at(-1), 'TestSuccess=False TestFailed');
    await stalled(await apply({ ...spec, values: broken }));
    assert.deepEqual(await echoed(cluster, ns), { deep: 'sim-fail' });
  });
});
