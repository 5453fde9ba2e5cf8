// The sandbox's node runs no containers, so this runs the Pods of the k3s controller's Jobs in its place.
import assert from 'node:assert/strict';
import { mkdirSync, mkdtempSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathOf } from '../../lib/kube/client.ts';
import { ignoring } from '../../lib/kube/error.ts';
import { type Obj, run, type TestCluster } from './cluster.ts';
import { writeFiles } from './operators.ts';
import { peerPath } from './peers.ts';

/** The simulated node leaves a Pod of this image running, until its script has ended here. */
export const jobImage = 'klipper-helm-sim-hang';

export interface JobRun {
  namespace: string;
  /** The first argument: `install` or `delete`. */
  action: string;
  code: number;
  output: string;
}

/** The files of a Secret's, a ConfigMap's or a projected volume, as the kubelet would write them. */
async function filesOf(cluster: TestCluster, pod: Obj, source: Obj): Promise<Record<string, string | Buffer>> {
  const { namespace } = pod.metadata;
  if (source.projected) {
    const parts = await Promise.all(source.projected.sources.map((part: Obj) => filesOf(cluster, pod, part)));
    return Object.assign({}, ...parts);
  }
  if (source.downwardAPI) return { namespace };
  if (source.serviceAccountToken) {
    const metadata = { namespace, name: pod.spec.serviceAccountName };
    const address = await cluster.addressOf({ apiVersion: 'v1', kind: 'ServiceAccount', metadata });
    const path = pathOf({ ...address, subresource: 'token' });
    return { token: (await cluster.kube.request<Obj>({ method: 'POST', path, body: '{"spec":{}}' })).status.token };
  }
  if (source.emptyDir) return {};
  const { name, secretName = name, items, optional } = source.secret ?? source.configMap;
  const object = await cluster.find(source.secret ? 'Secret' : 'ConfigMap', namespace, secretName);
  assert.ok(object ?? optional, `${secretName} does not exist`);
  const data = object?.data ?? {};
  const keys: Obj[] = items ?? Object.keys(data).map((key) => ({ key, path: key }));
  const decode = (text: string) => Buffer.from(text, source.secret ? 'base64' : 'utf8');
  return Object.fromEntries(keys.filter(({ key }) => key in data).map(({ key, path }) => [path, decode(data[key])]));
}

/** Runs klipper-helm's script with the Pod's arguments, environment and volumes. It can write only below `folder`. */
async function runPod(cluster: TestCluster, pod: Obj, folder: string) {
  const [{ args, env, volumeMounts }] = pod.spec.containers;
  const mounts: string[] = [];
  for (const { name, mountPath } of volumeMounts) {
    const volume = pod.spec.volumes.find((each: Obj) => each.name === name);
    mkdirSync(join(folder, name));
    mounts.push('--bind', writeFiles(join(folder, name), await filesOf(cluster, pod, volume)), mountPath);
  }
  const { hostname, port } = new URL(cluster.kube.connection.server);
  const helm = realpathSync((await run('which', ['helm'])).stdout.trim());
  const variables = {
    ...{ HOME: '/home/klipper-helm', PATH: '/image:/usr/bin:/bin' },
    ...Object.fromEntries(env.map(({ name, value = '' }: Obj) => [name, value])),
    ...{ KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port },
  };
  return run('bwrap', [
    ...['--die-with-parent', '--unshare-pid', '--clearenv', '--dev', '/dev', '--proc', '/proc'],
    ...['/usr', '/bin', '/lib', '/lib64'].flatMap((path) => ['--ro-bind-try', path, path]),
    ...['--ro-bind', helm, '/image/helm', '--ro-bind', peerPath('KLIPPER_ENTRY'), '/image/entry'],
    ...mounts,
    ...Object.entries(variables).flatMap(([name, value]) => ['--setenv', name, String(value)]),
    ...['--chdir', variables.HOME, 'bash', '/image/entry', ...args],
  ]);
}

/** Runs each such Pod once, until stopped. One whose script fails ends Failed, and its Job makes another. */
export function runKlipperJobs(cluster: TestCluster, folder: string) {
  const runs: JobRun[] = [];
  let isStopped = false;

  async function runWaitingPods() {
    for (const pod of await cluster.list('Pod', undefined, 'helmcharts.helm.cattle.io/chart')) {
      if (pod.status.phase !== 'Running' || pod.metadata.deletionTimestamp) continue;
      const { code, stdout, stderr } = await runPod(cluster, pod, mkdtempSync(join(folder, 'pod-')));
      const [action] = pod.spec.containers[0].args;
      runs.push({ namespace: pod.metadata.namespace, action, code, output: stdout + stderr });
      const address = {
        ...(await cluster.addressOf({ ...pod, apiVersion: 'v1', kind: 'Pod' })),
        subresource: 'status',
      };
      const status = { phase: code === 0 ? 'Succeeded' : 'Failed' };
      await cluster.kube.patch(address, 'merge', { status }).catch(ignoring(404));
    }
  }

  const ended = (async () => {
    for (; !isStopped; await sleep(200)) await runWaitingPods();
  })();
  return {
    runs,
    stop() {
      isStopped = true;
      return ended;
    },
  };
}
