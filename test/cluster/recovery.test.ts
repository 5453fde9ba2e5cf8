// helmq knows its own work after its state is lost, and carries on after trouble of its own.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { type ApiCall, type Fault, startApiProxy } from '../support/api-proxy.ts';
import { packChart, startRepository } from '../support/chart-servers.ts';
import { echoChart, helmChart } from '../support/charts.ts';
import { eventually, type Obj, TestCluster } from '../support/cluster.ts';
import { claimOn, databaseChart, loseRecord, watchVolume } from '../support/database.ts';
import { echoed, fromRepository, helmRelease, helmRepository } from '../support/flux.ts';

const cluster = new TestCluster();
/** By namespace: how to fail the calls whose path names it. */
const faults = new Map<string, (call: ApiCall) => Fault | undefined>();
let proxy: Awaited<ReturnType<typeof startApiProxy>>;
const runHelmq = () => cluster.runHelmq({}, { connection: proxy.connection });

before(async () => {
  await (await cluster.start()).init();
  proxy = await startApiProxy(cluster.kube.connection, (call) =>
    [...faults].find(([ns]) => new RegExp(`/${ns}\\b`).test(call.path))?.[1](call),
  );
  await runHelmq();
});

after(async () => {
  await cluster.stopHelmq();
  await proxy?.stop();
  await cluster.stop();
});

const hookRuns = (ns: string) => proxy.created.filter((path) => path.endsWith(`/${ns}/pods/app-migrate`)).length;
const inHook = (resource: Obj) =>
  cluster.settled(
    resource,
    ({ state }) => state.rollout?.step === 'post-hooks' && hookRuns(resource.metadata.namespace),
  );

/** Ends a hook that runs for ever, by giving it an image that finishes. */
async function finishHook(ns: string) {
  const address = await cluster.addressOf(await cluster.find('Pod', ns, 'app-migrate'));
  await cluster.kube.patch(address, 'json', [{ op: 'replace', path: '/spec/containers/0/image', value: 'job' }]);
}

/** Creates objects from a backup, so each gets a new UID. */
async function restore(objects: Obj[]) {
  for (const { metadata, status, ...rest } of objects) {
    const { name, namespace, labels, annotations, finalizers } = metadata;
    const object = { ...rest, metadata: { name, namespace, labels, annotations, finalizers } };
    await cluster.kube.create(await cluster.addressOf(object), object);
  }
}

describe('with its state lost', { concurrency: 3 }, () => {
  test('in the middle of a hook, it finishes the revision and runs the hook once', async () => {
    const ns = await cluster.namespace();
    const resource = await cluster.apply(helmChart(ns, 'app', databaseChart, { set: { migrate: 'sim-hang' } }));
    await inHook(resource);
    await loseRecord(cluster, resource);
    assert.equal((await inHook(resource)).state.failure, undefined);
    await finishHook(ns);
    await cluster.ready(resource, 1);
    assert.equal(hookRuns(ns), 1);
  });

  /** Installs a release, and then leaves only its objects and a backup of its resource and its Secret. */
  async function backedUp(isObjectLost: boolean) {
    const ns = await cluster.namespace();
    const resource = await cluster.apply(helmChart(ns, 'app', databaseChart, { set: { migrate: 'job' } }));
    await cluster.ready(resource, 1);
    const backup = [await cluster.find('Secret', ns, 'sh.helm.release.v1.app.v1'), await cluster.get(resource)];
    await cluster.patch(resource, { metadata: { annotations: { 'helmq.dev/disowned': 'true' } } });
    await eventually(async () => !(await cluster.get(resource)).metadata.finalizers);
    await cluster.delete(resource);
    await eventually(async () => !(await cluster.record(resource)) && !(await claimOn(cluster, ns)));
    await cluster.delete(backup[0]);
    if (isObjectLost) await cluster.delete(await cluster.find('ConfigMap', ns, 'app'));
    return { ns, resource, backup, assertKept: await watchVolume(cluster, ns) };
  }

  test('a restored release is Ready with no new revision and no hook, and is uninstalled with its resource', async () => {
    const { ns, resource, backup, assertKept } = await backedUp(false);
    await restore(backup);
    await cluster.ready(resource, 1);
    assert.equal(hookRuns(ns), 1);
    await assertKept();
    await cluster.delete(resource);
    assert.equal(await cluster.find('ConfigMap', ns, 'app'), undefined);
  });

  test('a restored release that lacks an object is not Ready until that is there', async () => {
    const { ns, resource, backup } = await backedUp(true);
    await restore(backup);
    await cluster.failed(resource, /revision 1 is deployed, but its ConfigMap .*app does not exist/, 'Blocked');
    await cluster.retry(resource);
    await cluster.ready(resource, 1);
    assert.deepEqual([await echoed(cluster, ns), hookRuns(ns)], [{ migrate: 'job' }, 1]);
  });
});

test("neither an API error nor a shutdown during a source's poll abandons a rollout", async (t) => {
  const ns = await cluster.namespace();
  const repository = await startRepository();
  t.after(() => repository.stop());
  repository.add(packChart(databaseChart));
  const source = await cluster.apply(helmRepository(ns, 'charts', repository.url, { interval: '1s' }));
  const spec = { ...fromRepository(source, 'app', { version: '*', interval: '1s' }), values: { migrate: 'sim-hang' } };
  const resource = await cluster.apply(helmRelease(ns, 'app', spec));
  await inHook(resource);

  let refused = 0;
  faults.set(ns, ({ path }) => (path.includes('/helmrepositories/') && ++refused ? '500 before' : undefined));
  await eventually(() => refused >= 3);
  faults.delete(ns);

  let isPolling = false;
  repository.intercept = () => (isPolling = true);
  await eventually(() => isPolling);
  await cluster.stopHelmq();
  repository.intercept = undefined;
  assert.deepEqual(await cluster.history(ns, 'app'), ['1:pending-install']);

  await runHelmq();
  await finishHook(ns);
  await cluster.ready(resource, 1);
  assert.equal(hookRuns(ns), 1);
});

test('a pass that cannot unlock is not counted as a crash', async (t) => {
  const { work } = cluster.controller!.services.queues;
  const send = work.send.bind(work);
  t.mock.method(work, 'send', (message: Obj, delayMs: number) => send(message, message.endedHolder ? 0 : delayMs));
  const ns = await cluster.namespace();
  const resource = helmChart(ns, 'app', echoChart);
  const { name } = cluster.records.addressOf(await cluster.keyOf(resource));
  const failedUnlocks = () =>
    cluster.logs.filter((line) => /cannot end the pass/.test(line) && line.includes(ns)).length;
  // The status is the last thing that a pass writes before it unlocks.
  let isReported = false;
  faults.set(ns, ({ path, isWrite }) => {
    if (!isWrite) return undefined;
    if (path.endsWith('/status')) isReported = true;
    return isReported && path.endsWith(`/${name}`) && failedUnlocks() === 0 ? '500 before' : undefined;
  });
  const crashes: unknown[] = [];
  await cluster.apply(resource);
  await eventually(async () => {
    const record = await cluster.record(resource);
    crashes.push(record?.crashes);
    return failedUnlocks() === 1 && !record.lock && record.verdict.status === 'True';
  });
  assert.deepEqual(crashes.filter(Boolean), []);
});

test("a fault of helmq's own is on the release as such, with its stack in the log", async (t) => {
  const { sources } = cluster.controller!.services;
  t.mock.method(sources, 'resolve', async () => (undefined as Obj).version);
  const resource = await cluster.apply(helmChart(await cluster.namespace(), 'app', echoChart));
  const { cause, final } = await cluster.failed(resource, /reading 'version'/, 'Crash');
  assert.match(cause, /a fault in helmq itself/);
  assert.equal(final, true);
  assert.match(cluster.logs.find((line) => line.includes('"stack"')) ?? '', /TypeError.*recovery\.test\.ts/);
});
