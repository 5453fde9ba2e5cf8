import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import * as fc from 'fast-check';
import { startEmbeddedQueue } from '../../lib/hosts/process/embedded-queue.ts';
import { eventually, useCluster } from '../support/cluster.ts';
import { type Fault, startApiProxy } from '../support/api-proxy.ts';
import { assertOutcome, beginStage, hasSettled, rollingBack, type Stage, stages } from '../support/release-life.ts';
import { startHelmqRun } from '../support/helmq-process.ts';

const seed = Number(process.env.HELMQ_TEST_SEED ?? 1);
const patienceMs = 400_000;
const cluster = useCluster(false);

const namespaces = (count: number) => Promise.all(Array.from({ length: count }, () => cluster.namespace()));

async function allSettled(all: string[], stage: Stage) {
  for (const namespace of all) await eventually(() => hasSettled(cluster, namespace, stage), patienceMs);
}

test(`429s, 500s, resets and a lost queue change no outcome (seed ${seed})`, async (t) => {
  await cluster.init();
  const kinds: Fault[] = [429, '500 before', '500 after', 'reset before', 'reset after'];
  const draws = await fc.sample(fc.noBias(fc.nat(kinds.length * 12)), { seed, numRuns: 50_000 });
  const injected = new Map<Fault, number>();
  const api = await startApiProxy(cluster.kube.connection, () => {
    const fault = cluster.controller && kinds[draws.pop() ?? -1];
    if (fault) injected.set(fault, (injected.get(fault) ?? 0) + 1);
    return fault;
  });
  let queue = await startEmbeddedQueue();
  t.after(async () => void [await cluster.stopHelmq(), await api.stop(), await queue.stop()]);
  await cluster.runHelmq({ slowRetry: '2s', lockLease: '15s' }, { connection: api.connection, queues: queue.location });
  const { dialects, settings } = cluster.controller!.services;
  dialects[0] = rollingBack(settings);

  const all = await namespaces(12);
  for (const stage of stages) {
    api.created.length = 0;
    for (const namespace of all) await beginStage(cluster, namespace, stage);
    await eventually(() => api.created.some((path) => path.includes('/pods/')), patienceMs);
    await queue.stop();
    queue = await startEmbeddedQueue(Number(new URL(queue.location.queueUrl).port));
    await allSettled(all, stage);
    for (const namespace of all) await assertOutcome(cluster, namespace, stage, api.created);
  }
  assert.equal(injected.size, kinds.length);
  t.diagnostic(`injected: ${JSON.stringify(Object.fromEntries(injected))}`);
});

test('kill -9 of helmq run, five times during 30 rollouts, changes no outcome', async (t) => {
  await cluster.init();
  const api = await startApiProxy(cluster.kube.connection);
  t.after(() => api.stop());
  const kubeconfig = `${cluster.sandbox.directory}/proxy.kubeconfig`;
  const clusters = [{ name: 'proxy', cluster: { server: api.connection.server, 'insecure-skip-tls-verify': true } }];
  const contexts = [{ name: 'proxy', context: { cluster: 'proxy' } }];
  writeFileSync(kubeconfig, JSON.stringify({ clusters, contexts, users: [], 'current-context': 'proxy' }));

  const [install] = stages as [Stage];
  const all = await namespaces(30);
  for (const namespace of all) await beginStage(cluster, namespace, install);
  for (const pauseMs of await fc.sample(fc.noBias(fc.nat(150)), { seed, numRuns: 5 })) {
    const doomed = await startHelmqRun(kubeconfig);
    t.after(() => doomed.stop('SIGKILL'));
    const before = api.created.length;
    await eventually(() => api.created.slice(before).some((path) => path.includes('/pods/')));
    await sleep(pauseMs);
    await doomed.stop('SIGKILL');
  }
  const cutShort = (await cluster.records.list()).filter(({ record }) => record.lock).length;
  assert.ok(cutShort >= 5, `only ${cutShort} rollouts were cut short`);

  const startedAt = Date.now();
  const helmq = await startHelmqRun(kubeconfig);
  t.after(() => helmq.stop());
  await allSettled(all, install);
  t.diagnostic(`${cutShort} were cut short, and all settled ${(Date.now() - startedAt) / 1000} s after the last start`);
  for (const namespace of all) await assertOutcome(cluster, namespace, install, api.created);
});
