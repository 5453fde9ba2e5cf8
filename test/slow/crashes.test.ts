import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import pMap from 'p-map';
import { KubeClient } from '../../lib/kube/client.ts';
import { startEmbeddedQueue } from '../../lib/hosts/process/embedded-queue.ts';
import { reconcile } from '../../lib/reconcile/reconcile.ts';
import type { Services } from '../../lib/reconcile/services.ts';
import { createServices } from '../../lib/hosts/services.ts';
import { parseSettings } from '../../lib/settings/settings.ts';
import { eventually, quick, useCluster } from '../support/cluster.ts';
import { startApiProxy } from '../support/api-proxy.ts';
import {
  assertOutcome,
  beginStage,
  hasSettled,
  resourceIn,
  rollingBack,
  type Stage,
  stages,
} from '../support/release-life.ts';
import { connectQueues } from '../../lib/queue/queues.ts';

const cluster = useCluster(false);
// No renewal falls into a pass, so that the nth write is the same one in every run.
const settings = parseSettings({ ...quick, lockLease: '10m' });
const dialect = rollingBack(settings);
let queue: Awaited<ReturnType<typeof startEmbeddedQueue>>;
let services: Services;

before(async () => {
  await eventually(() => cluster.records !== undefined);
  await cluster.init();
  queue = await startEmbeddedQueue();
  const log = { info() {}, warn() {}, error() {} };
  const { connection } = cluster.kube;
  services = await createServices({
    settings,
    log,
    connection,
    queues: connectQueues(queue.location),
    refuseLoopback: false,
  });
});
after(async () => {
  services.queues.close();
  services.kube.close();
  await queue.stop();
});

/** Runs passes until the stage has settled. The first worker dies at its nth write, and reaches the server no more. */
async function runStage(namespace: string, stage: Stage, nth: number, moment: 'before' | 'after') {
  let writes = 0;
  let diedAt: string | undefined;
  let isDead = false;
  const api = await startApiProxy(cluster.kube.connection, ({ method, path, isWrite }) => {
    if (isDead) return 'reset before';
    if (!isWrite || ++writes !== nth) return undefined;
    [isDead, diedAt] = [true, `${method} ${path}`];
    return `reset ${moment}`;
  });
  const kube = KubeClient.connect(api.connection);
  const key = await cluster.keyOf(resourceIn(namespace));
  try {
    await beginStage(cluster, namespace, stage);
    // `eventually` would swallow an error, so the faults of a worker that is alive are kept for afterwards.
    const faults: unknown[] = [];
    const onError = (...fault: unknown[]) => void (isDead || faults.push(fault));
    const worker = { ...services, kube, log: { ...services.log, error: onError } };
    await eventually(async () => {
      await reconcile(worker, dialect, { key }, { signal: new AbortController().signal }).catch(onError);
      if (isDead && (await cluster.records.get(key))?.record.lock) {
        const lapsed = { record: { lock: { expiresAt: new Date(0).toISOString() } } };
        await cluster.kube.patch(cluster.records.addressOf(key), 'merge', lapsed);
      }
      isDead = false;
      return hasSettled(cluster, namespace, stage);
    });
    assert.deepEqual(faults, []);
    await assertOutcome(cluster, namespace, stage, api.created);
    return diedAt;
  } catch (cause) {
    const verdict = JSON.stringify((await cluster.records.get(key))?.record.verdict);
    throw new Error(`${stage.name}, stopped ${moment} write ${nth} (${diedAt}): ${verdict}`, { cause });
  } finally {
    kube.close();
    await api.stop();
  }
}

for (const moment of ['before', 'after'] as const) {
  test(`a worker that dies ${moment} any write of an install, upgrade, rollback or uninstall loses nothing`, async (t) => {
    const deaths = new Map(stages.map(({ name }) => [name, 0]));
    const faults: string[] = [];
    let isPastLastWrite = false;
    // A stage that never settles takes minutes to fail, so the first fault ends the sweep.
    function* numbers() {
      for (let nth = 1; nth < 100 && !isPastLastWrite && !faults.length; nth++) yield nth;
    }
    async function runLife(nth: number) {
      const namespace = await cluster.namespace();
      let died = false;
      for (const stage of stages) {
        if (!(await runStage(namespace, stage, nth, moment))) continue;
        deaths.set(stage.name, deaths.get(stage.name)! + 1);
        died = true;
      }
      isPastLastWrite ||= !died;
    }
    await pMap(numbers(), (nth) => runLife(nth).catch((error) => faults.push(`${error.message}\n${error.cause}`)), {
      concurrency: 4,
    });
    assert.equal(faults.join('\n\n'), '');
    assert.ok(isPastLastWrite);
    for (const [name, count] of deaths) assert.ok(count >= 10, `only ${count} deaths in the ${name}`);
    t.diagnostic(`deaths: ${JSON.stringify(Object.fromEntries(deaths))}`);
  });
}
