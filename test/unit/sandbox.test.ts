import assert from 'node:assert/strict';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { nextPodStatus } from '../../lib/sandbox/pod-status.ts';
import { startSandbox } from '../../lib/sandbox/sandbox.ts';

function next(image, restartPolicy, now, initContainers?) {
  const spec = { restartPolicy, initContainers, containers: [{ name: 'main', image }] };
  return nextPodStatus({ metadata: { name: 'pod' }, spec, status: { phase: 'Pending' } }, { startedAt: 0, now });
}

function summary({ status, changesAt }) {
  const { state, ready } = status.containerStatuses[0];
  const reason = state.waiting?.reason ?? state.terminated?.exitCode ?? (ready ? 'ready' : 'unready');
  return `${status.phase} ${reason}${changesAt ? ` until ${changesAt}` : ''}`;
}

test("an image's name decides what its Pod does", () => {
  const cases = [
    ['nginx', 'Always', 0, 'Running ready'],
    ['nginx', 'OnFailure', 0, 'Succeeded 0'],
    ['repo/sim-pull-error:1', 'Never', 0, 'Pending ErrImagePull until 1000'],
    ['repo/sim-pull-error:1', 'Never', 1000, 'Pending ImagePullBackOff'],
    ['sim-crash', 'Always', 0, 'Running CrashLoopBackOff'],
    ['sim-fail', 'Always', 0, 'Running CrashLoopBackOff'],
    ['sim-fail', 'Never', 0, 'Failed 1'],
    ['sim-hang', 'Never', 1e9, 'Running unready'],
    ['sim-slow-5', 'Always', 4999, 'Running unready until 5000'],
    ['sim-slow-5', 'Always', 5000, 'Running ready'],
    ['sim-slow-5', 'Never', 5000, 'Succeeded 0'],
    ['sim-slow-5-sim-fail', 'Never', 5000, 'Failed 1'],
  ];
  for (const [image, policy, now, expected] of cases) assert.equal(summary(next(image, policy, now)), expected, image);
  assert.equal(next('sim-crash', 'Always', 0).status.containerStatuses[0].lastState.terminated.exitCode, 1);
});

test('init containers hold the others back, and sidecars do not', () => {
  const after = (init, policy) => summary(next('app', policy, 0, [{ name: 'init', ...init }]));
  assert.equal(after({ image: 'setup' }, 'Always'), 'Running ready');
  assert.equal(after({ image: 'sim-crash' }, 'Always'), 'Pending PodInitializing');
  assert.equal(after({ image: 'sim-fail' }, 'Never'), 'Failed PodInitializing');
  assert.equal(after({ image: 'proxy', restartPolicy: 'Always' }, 'Never'), 'Succeeded 0');
});

test('a sandbox that cannot start says why, tries again only on a port clash and leaves nothing', async (t) => {
  const folder = mkdtempSync(join(tmpdir(), 'helmq-test-'));
  t.after(() => rmSync(folder, { recursive: true }));
  const usual = { PATH: process.env.PATH, TMPDIR: tmpdir() };
  t.after(() => Object.assign(process.env, usual));
  Object.assign(process.env, { PATH: folder, TMPDIR: folder });
  const program = (name, body) => writeFileSync(join(folder, name), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  const starts = () => readFileSync(join(folder, 'starts'), 'utf8').length;

  await assert.rejects(startSandbox(), /cannot start etcd: it is not on PATH/);
  program('kube-apiserver', 'exec /bin/sleep 600');
  program('etcd', 'echo >>../starts; echo no space left; exit 2');
  await assert.rejects(startSandbox(), { message: 'etcd ended with code 2:\nno space left' });
  assert.equal(starts(), 1);
  program('etcd', 'echo >>../starts; echo bind: address already in use; exit 1');
  await assert.rejects(startSandbox(), /address already in use/);
  assert.equal(starts(), 4);
  assert.deepEqual(readdirSync(folder).sort(), ['etcd', 'kube-apiserver', 'starts']);
});
