// A release with data to lose, and the ways in which tests lose helmq's state around it.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { chartYaml, type Files, packChart } from './chart-servers.ts';
import { echoChart } from './charts.ts';
import { eventually, type Obj, type TestCluster } from './cluster.ts';

/** `echoChart` with a volume. The value `typo` fails the render, and `migrate` is the image of a hook. */
export const databaseChart: Files = {
  ...echoChart,
  'templates/volume.yaml': `{{ if .Values.typo }}{{ fail "bad values" }}{{ end }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ .Release.Name }}-data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`,
  'templates/migrate.yaml': `{{- with .Values.migrate }}
apiVersion: v1
kind: Pod
metadata: {name: {{ $.Release.Name }}-migrate, annotations: {helm.sh/hook: "post-install,post-upgrade"}}
spec: {restartPolicy: Never, containers: [{name: main, image: {{ . }}}]}
{{- end }}`,
};

/** Notes a release's volume, and gives a check that it is still the same one and is not being deleted. */
export async function watchVolume(cluster: TestCluster, namespace: string, release = 'app') {
  const read = async () => (await cluster.find('PersistentVolumeClaim', namespace, `${release}-data`))?.metadata;
  const { uid } = await read();
  return async () => {
    const metadata = await read();
    assert.deepEqual(
      [metadata?.uid, metadata?.deletionTimestamp],
      [uid, undefined],
      `the volume of ${release} is gone`,
    );
  };
}

/** Installs `databaseChart` with the Helm CLI, under the name that `useReleases` gives the namespace's chart. */
export async function installByHand(cluster: TestCluster, namespace: string, release = 'app', chart = namespace) {
  const archive = join(cluster.sandbox.directory, `${namespace}.tgz`);
  writeFileSync(archive, packChart({ ...databaseChart, 'Chart.yaml': chartYaml(chart, '1.0.0') }));
  await cluster.helm('install', release, archive, '-n', namespace);
}

export async function loseRecord(cluster: TestCluster, resource: Obj) {
  await cluster.kube.delete(cluster.records.addressOf(await cluster.keyOf(resource)));
}

export async function claimOn(cluster: TestCluster, namespace: string, release = 'app'): Promise<Obj> {
  const leases = await cluster.list('coordination.k8s.io/v1/Lease', 'helmq-system');
  const lease = leases.find(
    ({ metadata }) => metadata.annotations?.['helmq.dev/release'] === `${namespace}/${release}`,
  );
  return lease && { ...lease, apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' };
}

/** Waits for an Event about a resource, and resolves with its message. */
export function eventAbout(cluster: TestCluster, { metadata }: Obj, reason: string): Promise<string> {
  return eventually(async () => {
    const events = await cluster.list('Event', metadata.namespace);
    const event = events.find((each) => each.reason === reason && each.involvedObject.name === metadata.name);
    assert.ok(event, `no ${reason} among ${events.map((each) => each.reason)}`);
    return event.message;
  });
}
