// The archive, the image and the systemd unit, with nothing of the checkout or of this machine's tools around them.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { flagOf } from '../../lib/cli/options.ts';
import { connectQueues } from '../../lib/queue/queues.ts';
import { readHeartbeat } from '../../lib/records/heartbeat.ts';
import {
  archiveName,
  buildArchive,
  checkout,
  makeBase,
  nodeBelow,
  startConfined,
  startWrapped,
} from '../support/archive.ts';
import { echoChart, helmChart } from '../support/charts.ts';
import { eventually, type Obj, quick, TestCluster } from '../support/cluster.ts';
import { fromRepository, helmRelease, helmRepository } from '../support/flux.ts';
import { packChart, startRepository } from '../support/chart-servers.ts';
import { accessTo, kubeconfigOf, startGate } from '../support/gate.ts';
import { startProgram } from '../support/helmq-process.ts';
import { scratchFolder, writeFiles } from '../support/operators.ts';
import { testPoison } from '../support/poison-suite.ts';
import { poisonLimits } from '../support/poison.ts';
import { startReceiver } from '../support/receivers.ts';

const folder = scratchFolder();
const home = buildArchive(folder);
const base = makeBase(join(folder, 'base'), home);
const [forArchive, forImage] = [await startReceiver(), await startReceiver()];
const limits = { ...quick, ...poisonLimits, notifyWindow: '0s', concurrency: 2 };
const flags = [
  '--kubeconfig=/var/access/kubeconfig',
  ...Object.entries(limits).map(([name, value]) => `${flagOf(name)}=${value}`),
];

/** The poison tests, for a helmq that starts before its kubeconfig is written and its API server answers. */
function testHost(receiver: Obj, start: (access: string) => ReturnType<typeof startWrapped>) {
  const cluster = new TestCluster();
  const running: Obj = { cluster };
  before(() => cluster.start());
  after(async () => (await running.helmq?.stop(), running.queues?.close(), cluster.stop()));

  test('it waits for its API server, initialises it, and has no root and no capability', async () => {
    const gate = await startGate(cluster);
    const access = writeFiles(join(folder, receiver.host.replace(':', '-')), { empty: '' });
    const helmq = (running.helmq = start(access));
    await helmq.printed(/waiting for the cluster.*no such file/);
    writeFiles(access, {
      kubeconfig: kubeconfigOf({ default: { ...(await accessTo(cluster)), server: gate.server } }),
    });
    await helmq.printed(/waiting for the cluster.*cannot reach the API server/);
    gate.open();
    await helmq.printed(/watching/);
    running.queues = connectQueues(
      (await eventually(async () => (await readHeartbeat(cluster.records)) ?? false)).queues,
    );
    const status = readFileSync(`/proc/${nodeBelow(helmq.pid)}/status`, 'utf8');
    assert.match(status, /^Uid:\s+[1-9][^]*^CapEff:\s+0+$/m);
  });

  testPoison(cluster, {
    queues: () => running.queues,
    notices: () =>
      receiver.accepted.flatMap(({ event, releases }: Obj) => releases.map(({ name }: Obj) => `${event} ${name}`)),
  });
  return running;
}

test('the checksum is that of the archive, which starts through a link and serves the page', async (t) => {
  execFileSync('sha256sum', ['--check', `${archiveName}.sha256`], { cwd: join(folder, 'build') });
  const link = join(folder, 'link');
  symlinkSync(join(home, 'bin/helmq'), link);
  const { version } = JSON.parse(readFileSync(join(checkout, 'package.json'), 'utf8'));
  assert.equal(execFileSync(link, ['--version'], { env: { PATH: '/nowhere' }, encoding: 'utf8' }), `${version}\n`);
  assert.match(spawnSync(link, ['demo'], { encoding: 'utf8' }).stderr, /this archive has no control plane/);

  writeFiles(folder, { closed: kubeconfigOf({ a: { server: 'https://127.0.0.1:1' } }) });
  const ui = startProgram(link, ['ui', '--all-contexts', '--kubeconfig', join(folder, 'closed')], { env: {} });
  t.after(() => ui.stop());
  const page = new URL(await ui.printed(/http:\/\/127\.0\.0\.1:\d+\S*/));
  const first = await fetch(page, { redirect: 'manual' });
  const cookie = first.headers.get('set-cookie')?.split(';')[0] ?? '';
  assert.match(
    await (await fetch(new URL(`/app.js${page.search}`, page), { headers: { cookie } })).text(),
    /Dead letters/,
  );
});

describe('the archive, under a memory limit', () => {
  const running = testHost(forArchive, (access) =>
    startConfined({ base, home, mounts: { '/var/access': access } }, [
      ...['run', '--init', '--memory-limit-mib=640', '--notify', forArchive.url],
      ...flags,
    ]),
  );

  test('its kustomize patches a release, its Node evaluates CEL, and SIGTERM stops it cleanly', async (t) => {
    const { cluster, helmq } = running;
    const repository = await startRepository();
    t.after(() => repository.stop());
    repository.add(packChart(echoChart));
    const source = await cluster.apply(helmRepository('default', 'charts', repository.url));
    const patch = JSON.stringify([{ op: 'add', path: '/data/patched', value: 'yes' }]);
    const postRenderers = [{ kustomize: { patches: [{ target: { kind: 'ConfigMap' }, patch }] } }];
    const healthCheckExprs = [{ apiVersion: 'v1', kind: 'ConfigMap', current: "data.patched == 'yes'" }];
    await cluster.ready(
      await cluster.apply(
        helmRelease('default', 'app', { ...fromRepository(source, 'app'), postRenderers, healthCheckExprs }),
      ),
    );
    assert.equal((await cluster.find('ConfigMap', 'default', 'app')).data.patched, 'yes');
    await cluster.ready(await cluster.apply(helmChart('default', 'last', echoChart)));
    assert.equal(await helmq.stop(), 0);
  });
});

describe('the image', () => {
  const storage = ['--storage-driver=vfs', `--root=${folder}/storage`, `--runroot=${folder}/run`];
  const buildah = (...args: string[]) =>
    execFileSync('buildah', [...storage, ...args], { encoding: 'utf8', stdio: ['ignore', 'pipe', 'pipe'] }).trim();
  let config: Obj;
  before(() => {
    const scratch = buildah('from', 'scratch');
    buildah('add', scratch, base, '/');
    buildah('commit', '--rm', scratch, 'base');
    for (const file of ['Dockerfile', '.dockerignore']) cpSync(join(checkout, file), join(folder, file));
    buildah('build', '--isolation=chroot', '--pull-never', '--build-arg=BASE=localhost/base', '--tag=helmq', folder);
    ({ config } = JSON.parse(buildah('inspect', '--type=image', 'helmq')).OCIv1);
  });
  testHost(forImage, (access) => {
    const container = buildah('from', '--pull-never', 'localhost/helmq');
    const options = ['--isolation=chroot', '--cap-drop=ALL', `--volume=${access}:/var/access:ro`];
    const command = [...config.Entrypoint, ...config.Cmd, '--notify', forImage.url, ...flags];
    return startWrapped('buildah', [...storage, 'run', ...options, container, '--', ...command]);
  });
  after(() => buildah('rm', '--all'));
});

test('systemd accepts the unit for k3s and RKE2, rates its exposure as low, and would refuse a wrong one', () => {
  const unit = readFileSync(join(home, 'helmq@.service'), 'utf8').replaceAll('/opt/helmq', home);
  const analyse = (text: string, instance: string, ...args: string[]) => {
    const file = join(writeFiles(folder, { [`helmq@${instance}.service`]: text }), `helmq@${instance}.service`);
    const { status, stderr } = spawnSync('systemd-analyze', [...args, file], { encoding: 'utf8' });
    rmSync(file);
    return [status, stderr];
  };
  for (const server of ['k3s', 'rke2']) assert.deepEqual(analyse(unit, server, 'verify'), [0, '']);
  assert.deepEqual(analyse(unit, 'k3s', 'security', '--offline=true', '--threshold=20'), [0, '']);
  assert.match(String(analyse(unit.replace('PrivateTmp', 'PrivateTemp'), 'k3s', 'verify')), /PrivateTemp/);
});
