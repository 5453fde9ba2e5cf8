import assert from 'node:assert/strict';
import { test } from 'node:test';
import { endHeartbeat, isAlive, readHeartbeat, writeHeartbeat } from '../../lib/records/heartbeat.ts';
import { eventually, useCluster } from '../support/cluster.ts';

const cluster = useCluster(false);
const isRunning = async () => isAlive(await readHeartbeat(cluster.records), Date.now());

test('a process that is stopped says so at once, and the next one clears that', async () => {
  await cluster.init();
  for (let run = 0; run < 2; run++) {
    await cluster.runHelmq({}, { concurrency: 0 });
    await eventually(isRunning);
    await cluster.stopHelmq();
    assert.equal(await isRunning(), false);
  }
});

test('it says nothing if another watcher has beaten since', async () => {
  const mine = { ...(await readHeartbeat(cluster.records)), stoppedAt: undefined };
  await writeHeartbeat(cluster.records, { ...mine, at: new Date(Date.now() + 1).toISOString() });
  await endHeartbeat(cluster.records, mine);
  assert.equal(await isRunning(), true);
});
