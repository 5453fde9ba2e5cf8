import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { KubeClient } from '../../lib/kube/client.ts';
import { connectionFromKubeconfig } from '../../lib/kube/connection.ts';
import { diagnose } from '../../lib/kube/diagnose.ts';
import { completionOf, readinessOf } from '../../lib/kube/readiness.ts';
import { borrowSandbox } from '../support/control-planes.ts';

let sandbox;
let kube;

before(async () => {
  sandbox = await borrowSandbox();
  kube = KubeClient.connect(connectionFromKubeconfig({ kubeconfig: sandbox.kubeconfig }));
});

after(async () => {
  kube?.close();
  await sandbox?.stop();
});

/** Applies an object, and returns a function that reads it. */
async function apply(apiVersion, kind, name, body, namespace = 'default') {
  const address = { type: await kube.typeOf(apiVersion, kind), namespace, name };
  await kube.patch(address, 'apply', { apiVersion, kind, metadata: { name }, ...body }, { fieldManager: 'test' });
  return () => kube.get(address);
}

const containers = (image) => [{ name: 'main', image }];

function workload(kind, name, pod, namespace) {
  const labels = { app: name };
  const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } };
  return apply('apps/v1', kind, name, { spec }, namespace);
}

function job(name, image, namespace) {
  const spec = { backoffLimit: 0, template: { spec: { restartPolicy: 'Never', containers: containers(image) } } };
  return apply('batch/v1', 'Job', name, { spec }, namespace);
}

async function eventually(check) {
  for (const deadline = Date.now() + 90_000; ; await sleep(200)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

const assertDiagnosis = (read, pattern, neverStarted) =>
  eventually(async () => {
    const diagnosis = await diagnose(kube, await read(), { logs: true });
    assert.match(diagnosis.text, pattern);
    assert.equal(diagnosis.neverStarted, neverStarted);
  });

const assertState = (judge, read, state) =>
  eventually(async () => assert.equal(judge(await read(), Date.now()).state, state));

describe('diagnose', { concurrency: true }, () => {
  for (const kind of ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet']) {
    test(`a ${kind} becomes ready, or names the image it cannot pull`, async () => {
      const good = await workload(kind, `good-${kind.toLowerCase()}`, { containers: containers('fine') });
      const bad = await workload(kind, `bad-${kind.toLowerCase()}`, { containers: containers('sim-pull-error') });
      await assertDiagnosis(bad, /^Pod bad-\S+: container main: ImagePullBackOff: .*sim-pull-error/, true);
      await assertState(readinessOf, bad, 'progressing');
      await assertState(readinessOf, good, 'ready');
      await assertDiagnosis(good, /^$/, false);
    });
  }

  test('an upgraded Deployment is judged by its newest ReplicaSet', async () => {
    const read = await workload('Deployment', 'upgraded', { containers: containers('sim-crash') });
    await assertDiagnosis(read, /CrashLoopBackOff.*exit code 1.*\nIts log ends:\n./, false);
    await workload('Deployment', 'upgraded', { containers: containers('sim-unschedulable') });
    await assertDiagnosis(read, /^Pod upgraded-\S+: Unschedulable: 0\/1 nodes/, true);
  });

  test('an init container is named', async () => {
    const spec = { initContainers: [{ name: 'setup', image: 'sim-crash' }], containers: containers('fine') };
    await assertDiagnosis(
      await apply('v1', 'Pod', 'init', { spec }),
      /^Pod init: init container setup: CrashLoop/,
      false,
    );
  });

  test('a failed Job gives its exit code, and its log only when asked', async () => {
    const read = await job('failing', 'sim-fail');
    await assertState(completionOf, read, 'failed');
    await assertDiagnosis(read, /container main ended with exit code 1.*\nIts log ends:\n./, false);
    assert.doesNotMatch((await diagnose(kube, await read(), { logs: false })).text, /log/);
  });

  test('a hanging Job gives its log, and is ready to kstatus but not complete', async () => {
    const read = await job('hanging', 'sim-hang');
    await assertDiagnosis(read, /container main is .*running.*\nIts log ends:\n./, false);
    await assertState(readinessOf, read, 'ready');
    await assertState(completionOf, read, 'progressing');
  });

  test('a quota that keeps Pods from being created is quoted', async () => {
    await apply('v1', 'Namespace', 'full', {});
    await apply('v1', 'ResourceQuota', 'none', { spec: { hard: { pods: '0' } } }, 'full');
    const deployment = await workload('Deployment', 'over', { containers: containers('fine') }, 'full');
    await assertDiagnosis(await job('over', 'fine', 'full'), /^FailedCreate: .*quota: none/, true);
    await assertDiagnosis(deployment, /^FailedCreate: .*quota: none/, true);
  });

  test('a claim gives the Event that says why it is not bound', async () => {
    const spec = {
      storageClassName: 'absent',
      accessModes: ['ReadWriteOnce'],
      resources: { requests: { storage: '1' } },
    };
    await assertDiagnosis(await apply('v1', 'PersistentVolumeClaim', 'claim', { spec }), /"absent" not found/, false);
  });

  test('a missing right costs only what it guards, and an abort is rethrown', async () => {
    const read = await apply('v1', 'Pod', 'guarded', {
      spec: { restartPolicy: 'Never', containers: containers('sim-fail') },
    });
    await assertState(completionOf, read, 'failed');
    const nobody = kube.scoped({ impersonate: 'nobody' });
    const { text } = await diagnose(nobody, await read(), { logs: true });
    assert.match(text, /^Pod guarded: container main ended with exit code 1[^\n]*$/);
    const owner = await (await job('guarded', 'sim-pull-error'))();
    assert.deepEqual(await diagnose(nobody, owner, { logs: true }), { text: '', neverStarted: false });
    await assert.rejects(diagnose(kube.scoped({ signal: AbortSignal.abort() }), owner, { logs: true }), {
      name: 'AbortError',
    });
  });
});
