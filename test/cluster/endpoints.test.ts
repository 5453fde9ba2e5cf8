import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startApiProxy } from '../support/api-proxy.ts';
import { helmChart } from '../support/charts.ts';
import { eventually, lastingFailures, useCluster } from '../support/cluster.ts';

const cluster = useCluster(false);

test('without its cluster helmq is alive and not ready, and a failing release keeps its series', async () => {
  await cluster.init();
  const proxy = await startApiProxy(cluster.kube.connection);
  await cluster.runHelmq(lastingFailures, { connection: proxy.connection, listen: { host: '127.0.0.1', port: 0 } });
  const ask = async (path: string) => {
    const response = await fetch(cluster.controller!.url + path);
    return `${response.status} ${await response.text()}`;
  };
  const series = /^helmq_release_failing\{.*name="broken",state="Failed".*\} 1$/m;
  try {
    await cluster.failed(await cluster.apply(helmChart('default', 'broken', undefined)), /neither chart/);
    await eventually(async () => assert.match(await ask('/metrics'), series));
    await eventually(async () => assert.equal(await ask('/readyz'), '200 ok\n'));
  } finally {
    await proxy.stop();
  }
  await eventually(async () => assert.equal(await ask('/readyz'), '503 cannot watch the records\n'));
  assert.equal(await ask('/healthz'), '200 ok\n');
  assert.match(await ask('/metrics'), series);
});
