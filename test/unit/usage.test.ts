import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { startServer } from '../support/chart-servers.ts';
import { helmqBin, run } from '../support/cluster.ts';

const folder = mkdtempSync(join(tmpdir(), 'helmq-usage-'));
after(() => rmSync(folder, { recursive: true }));

async function fails(pattern, ...args) {
  const { code, stdout, stderr } = await run(process.execPath, [helmqBin, ...args]);
  assert.match(stdout + stderr, pattern);
  assert.doesNotMatch(stdout + stderr, /a-secret-token|\n +at /);
  assert.equal(code, 1);
}

function kubeconfig(name, text) {
  writeFileSync(join(folder, name), text);
  return `--kubeconfig=${join(folder, name)}`;
}

describe('without a cluster', { concurrency: 2 }, () => {
  test('a server that is down is named', async () => {
    const server = await startServer(() => {});
    await server.stop();
    const config = {
      'current-context': 'c',
      clusters: [{ name: 'c', cluster: { server: `https://me:a-secret-token@${server.host}` } }],
      users: [{ name: 'u', user: { token: 'a-secret-token' } }],
      contexts: [{ name: 'c', context: { cluster: 'c', user: 'u' } }],
    };
    const flag = kubeconfig('down', JSON.stringify(config));
    await fails(/^error: cannot reach the API server at https:\/\/127\.0\.0\.1:\d+: .*ECONNREFUSED/, 'list', flag);
    await fails(/^cluster +error +cannot reach the API server/m, 'doctor', flag);
  });

  test('a broken kubeconfig is not quoted', () =>
    fails(/cannot read the kubeconfig/, 'dlq', 'list', kubeconfig('broken', 'token: a-secret-token\n  x: [')));

  test('a wrong flag is answered with the right values', async () => {
    await fails(/choices are json, yaml, wide/, 'list', '-o', 'xml');
    await fails(/a duration such as 90s/, 'wait', 'web', '--timeout', '5');
  });
});
