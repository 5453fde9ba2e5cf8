import assert from 'node:assert/strict';
import { annotated, deploymentTemplate, helmChart, jobHook, secret } from './charts.ts';
import { eventually, type Obj, type TestCluster } from './cluster.ts';
import type { useReleases } from './flux.ts';
import { operand, scratchFolder, writeWatches } from './operators.ts';

const chart = { 'templates/app.yaml': deploymentTemplate };
const operatorTimeoutMs = 5 * 60_000;

/** operator-sdk waits for nothing but hooks, so this kind runs its image in one. */
export const badImageWatches = () =>
  writeWatches(scratchFolder(), {
    Batch: { chart: { 'templates/hook.yaml': jobHook('migrate', 'pre-install', '{{ .Values.image }}') } },
  });

/** Ten releases of three kinds, whose waits all time out on one image, which some read from a Secret. Resolves once all have failed. */
export async function failOnOneImage(cluster: TestCluster, scene: ReturnType<typeof useReleases>) {
  const [image, timeout] = ['registry.invalid/sim-pull-error:2', '8s'];
  const { ns, release } = await scene(chart);
  await cluster.apply(secret(ns, 'shared', { 'values.yaml': `image: ${image}` }));
  const operands = ['audit', 'billing'].map((name) => operand('Batch', ns, name, { image }));
  const others = [
    ...['cart', 'db', 'edge', 'feed'].map((name) =>
      annotated(helmChart(ns, name, chart, { timeout, set: { image }, failurePolicy: 'abort' }), { wait: 'true' }),
    ),
    ...['geo', 'home', 'inbox', 'jobs'].map((name) =>
      release({ timeout, valuesFrom: [{ kind: 'Secret', name: 'shared' }] }, name),
    ),
  ];
  for (const resource of operands) await cluster.apply(resource);
  await eventually(async () => {
    const reasons = (await cluster.list('Pod', ns)).map(
      ({ status }) => status.containerStatuses?.[0].state.waiting?.reason,
    );
    assert.deepEqual(reasons, ['ImagePullBackOff', 'ImagePullBackOff']);
  });
  for (const resource of others) await cluster.apply(resource);
  const failed = (resource: Obj) => cluster.failed(resource, /within \w+: .*image "(\*\*\*|\S+sim-pull-error:2)"/);
  await failed(others[0]);
  for (const resource of operands) await endHookTimeout(cluster, resource);
  const resources = [...operands, ...others];
  for (const resource of resources) await failed(resource);
  return resources;
}

/** An operator's timeout cannot be set, so the start of its hook is moved back by as much. */
function endHookTimeout(cluster: TestCluster, resource: Obj) {
  return eventually(async () => {
    const key = await cluster.keyOf(resource);
    const found: Obj = await cluster.records.get(key);
    const { lock, state } = found.record;
    assert.ok(!lock && state.rollout.hook.phase === 'running');
    state.rollout.hook.since = new Date(Date.now() - operatorTimeoutMs).toISOString();
    await cluster.kube.replace(cluster.records.addressOf(key), found);
  });
}
