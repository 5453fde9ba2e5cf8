import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { after, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { startSandbox } from '../../lib/sandbox/sandbox.ts';

function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

describe('a sandbox', { concurrency: true }, () => {
  let sandbox;
  before(async () => (sandbox = await startSandbox()));
  after(async () => {
    await sandbox.stop();
    assert.deepEqual(Object.values(sandbox.pids).filter(isRunning), []);
    assert.equal(existsSync(sandbox.directory), false);
  });

  async function kubectl(args, input?) {
    const common = ['--kubeconfig', sandbox.kubeconfig, '--cache-dir', `${sandbox.directory}/cache`];
    const run = promisify(execFile)('kubectl', [...common, ...args]);
    run.child.stdin.end(input && JSON.stringify(input));
    return (await run).stdout;
  }
  const create = (apiVersion, kind, name, spec) =>
    kubectl(['create', '--validate=false', '-f-'], { apiVersion, kind, metadata: { name }, spec });
  const wait = (object, condition) => kubectl(['wait', object, `--for=${condition}`, '--timeout=120s']);
  const get = async (...args) => JSON.parse(await kubectl(['get', ...args, '-ojson']));
  const podSpec = (image, more?) => ({ containers: [{ name: 'main', image }], ...more });
  const workload = (app, spec) => ({
    selector: { matchLabels: { app } },
    template: { metadata: { labels: { app } }, spec },
  });

  test('rolls a Deployment out and over, and gives its Pods no address', async () => {
    await create('apps/v1', 'Deployment', 'web', { replicas: 2, ...workload('web', podSpec('web:1')) });
    await wait('deployment/web', 'condition=Available');
    await kubectl(['set', 'image', 'deployment/web', 'main=sim-slow-1']);
    await kubectl(['rollout', 'status', 'deployment/web', '--timeout=120s']);
    const { items } = await get('pods', '-lapp=web');
    const current = items.filter((pod) => !pod.metadata.deletionTimestamp);
    const seen = current.map(({ spec, status }) => `${spec.containers[0].image} ${status.phase} ${status.podIP}`);
    assert.deepEqual(seen, ['sim-slow-1 Running undefined', 'sim-slow-1 Running undefined']);
  });

  test('runs a DaemonSet that selects Linux nodes', async () => {
    const spec = podSpec('agent', { nodeSelector: { 'kubernetes.io/os': 'linux' } });
    await create('apps/v1', 'DaemonSet', 'agent', workload('agent', spec));
    await wait('daemonset/agent', 'jsonpath={.status.numberReady}=1');
    assert.equal((await get('node/simulated-node')).spec.taints, undefined);
  });

  test("binds a StatefulSet's claim, and drops the volume with it", async () => {
    const spec = {
      accessModes: ['ReadWriteOnce'],
      storageClassName: 'gp3',
      resources: { requests: { storage: '1Gi' } },
    };
    const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec }];
    await create('apps/v1', 'StatefulSet', 'db', { volumeClaimTemplates, ...workload('db', podSpec('db')) });
    await wait('statefulset/db', 'jsonpath={.status.readyReplicas}=1');
    await wait('pvc/data-db-0', 'jsonpath={.status.phase}=Bound');
    const { volumeName } = (await get('pvc/data-db-0')).spec;
    await kubectl(['delete', 'statefulset/db', 'pvc/data-db-0', '--timeout=120s']);
    await wait(`pv/${volumeName}`, 'delete');
    assert.deepEqual((await get('pv')).items, []);
  });

  test('completes one Job, fails another and serves its log', async () => {
    const job = (image) => ({ backoffLimit: 0, template: { spec: podSpec(image, { restartPolicy: 'Never' }) } });
    await Promise.all([
      create('batch/v1', 'Job', 'good', job('tool')),
      create('batch/v1', 'Job', 'bad', job('sim-fail')),
    ]);
    await wait('job/good', 'condition=Complete');
    await wait('job/bad', 'condition=Failed');
    assert.equal(await kubectl(['logs', 'job/bad', '--tail=1']), 'simulated failure in main\n');
  });

  test('reports a Pod that cannot pull or be scheduled, and finishes deleting it', async () => {
    await create('v1', 'Pod', 'pull', podSpec('sim-pull-error', { terminationGracePeriodSeconds: 3600 }));
    await create('v1', 'Pod', 'large', podSpec('sim-unschedulable'));
    await wait('pod/pull', 'jsonpath={.status.containerStatuses[0].state.waiting.reason}=ImagePullBackOff');
    await wait('pod/large', 'jsonpath={.status.conditions[0].reason}=Unschedulable');
    await assert.rejects(kubectl(['logs', 'pull']), /waiting to start/);
    await kubectl(['delete', 'pod/pull', 'pod/large', '--timeout=120s']);
  });

  test('gives a LoadBalancer a name and no address', async () => {
    await create('v1', 'Service', 'front', { type: 'LoadBalancer', ports: [{ port: 80 }] });
    await wait('service/front', 'jsonpath={.status.loadBalancer.ingress}');
    const { status } = await get('service/front');
    assert.deepEqual(status.loadBalancer.ingress, [{ hostname: 'front.default.simulated.invalid' }]);
  });
});

test('a sandbox does not outlive a parent that is killed', async () => {
  const module = JSON.stringify(import.meta.resolve('../../lib/sandbox/sandbox.ts'));
  const script = `console.log(JSON.stringify(await (await import(${module})).startSandbox()))`;
  const parent = spawn(process.execPath, ['--input-type=module', '-e', script], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const [line] = await once(createInterface({ input: parent.stdout }), 'line');
  const { pids, directory } = JSON.parse(line);
  const remains = () => [...Object.values(pids).filter(isRunning), ...[directory].filter(existsSync)];
  assert.equal(remains().length, 4);
  parent.kill('SIGKILL');
  for (let tries = 0; tries < 600 && remains().length > 0; tries++) await sleep(100);
  assert.deepEqual(remains(), []);
});
