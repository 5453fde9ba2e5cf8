import assert from 'node:assert/strict';
import type { Dialect } from '../../lib/dialects/dialect.ts';
import { k3sDialect } from '../../lib/dialects/k3s/dialect.ts';
import type { Settings } from '../../lib/settings/settings.ts';
import { helmChart } from './charts.ts';
import type { TestCluster } from './cluster.ts';

const podHook = (event: string, metadata: string, policy: string, image = 'hook') => `apiVersion: v1
kind: Pod
metadata:
  ${metadata}
  annotations: {helm.sh/hook: ${event}, helm.sh/hook-delete-policy: "${policy}"}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "${image}"}]
`;

// Each event has a hook, and between them they use every way of naming and deleting one.
const hooks = [
  podHook('pre-install', 'name: pre-install', 'hook-succeeded'),
  podHook('post-install', 'generateName: post-install-', 'hook-succeeded'),
  podHook('pre-upgrade', 'name: pre-upgrade', 'before-hook-creation'),
  podHook('post-upgrade', 'name: post-upgrade', 'hook-succeeded,hook-failed', '{{ .Values.check }}'),
  podHook('pre-rollback', 'name: pre-rollback', 'hook-succeeded'),
  podHook('pre-delete', 'name: pre-delete', 'hook-succeeded'),
  podHook('post-delete', 'name: post-delete', 'before-hook-creation'),
];

const chart = {
  'templates/hooks.yaml': hooks.join('---\n'),
  'templates/objects.yaml': `apiVersion: v1
kind: ConfigMap
metadata: {name: always}
data: {stage: {{ .Values.stage }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: only-{{ .Values.stage }}}
`,
};

/** HelmCharts whose failed upgrade is rolled back, which k3s's own fields cannot ask for. */
export function rollingBack(settings: Settings): Dialect {
  const dialect = k3sDialect(settings);
  const onFailure = { retries: 0, remedy: 'rollback', remedyLast: true, ignoreTestFailures: false } as const;
  return {
    ...dialect,
    async readSpec(resource, inputs) {
      const spec = await dialect.readSpec(resource, inputs);
      return { ...spec, upgrade: { ...spec.upgrade, onFailure } };
    },
  };
}

/** One release from install to uninstall: what to apply at each stage, and all that must be so once it has settled. */
export const stages = [
  {
    name: 'install',
    set: { stage: 'one', check: 'hook' },
    history: ['1:deployed'],
    live: 'one',
    hooks: ['pre-install', 'post-install'],
    podsLeft: [],
  },
  {
    name: 'upgrade',
    set: { stage: 'two', check: 'hook' },
    history: ['1:superseded', '2:deployed'],
    live: 'two',
    hooks: ['pre-upgrade', 'post-upgrade'],
    podsLeft: ['pre-upgrade'],
  },
  {
    name: 'rollback',
    set: { stage: 'three', check: 'sim-fail' },
    history: ['1:superseded', '2:superseded', '3:failed', '4:deployed'],
    live: 'two',
    hooks: ['pre-upgrade', 'post-upgrade', 'pre-rollback'],
    podsLeft: ['pre-upgrade'],
    cause: /^post-upgrade hook Pod .*post-upgrade failed/,
  },
  { name: 'uninstall', history: [], hooks: ['pre-delete', 'post-delete'], podsLeft: ['post-delete', 'pre-upgrade'] },
];

export type Stage = (typeof stages)[number];

export const resourceIn = (namespace: string, set?: object) => helmChart(namespace, 'app', chart, { set });

export async function beginStage(cluster: TestCluster, namespace: string, { set }: Stage) {
  const resource = resourceIn(namespace, set);
  await (set ? cluster.apply(resource) : cluster.kube.delete(await cluster.addressOf(resource)));
}

/** Whether helmq has nothing more to do for the stage. */
export async function hasSettled(cluster: TestCluster, namespace: string, stage: Stage) {
  const resource = await cluster.get(resourceIn(namespace));
  const record = await cluster.record(resourceIn(namespace));
  if (!stage.set) return !resource && !record;
  const isCurrent = record?.state.resource?.generation === resource.metadata.generation;
  const isDueOnlyForSweep = Date.parse(record?.dueAt) > Date.now() + 3_600_000;
  return isCurrent && !record.lock && isDueOnlyForSweep;
}

/** `created` is the path of every object that was made during the stage. */
export async function assertOutcome(cluster: TestCluster, namespace: string, stage: Stage, created: string[]) {
  const names = async (kind: string) => (await cluster.list(kind, namespace)).map(({ metadata }) => metadata.name);
  const pods = created.filter((path) => path.includes(`/namespaces/${namespace}/pods/`));
  const ready = await cluster.condition(resourceIn(namespace));
  assert.deepEqual(
    {
      history: await cluster.history(namespace, 'app'),
      hooks: pods.map((path) => /(pre|post)-[a-z]+/.exec(path)?.[0]),
      pods: await names('Pod'),
      configMaps: (await names('ConfigMap')).filter((name) => name !== 'kube-root-ca.crt'),
      live: (await cluster.find('ConfigMap', namespace, 'always'))?.data.stage,
      ready: ready?.status,
    },
    {
      history: stage.history,
      hooks: stage.hooks,
      pods: stage.podsLeft,
      configMaps: stage.live ? ['always', `only-${stage.live}`] : [],
      live: stage.live,
      ready: stage.set && (stage.cause ? 'False' : 'True'),
    },
  );
  if (!stage.cause) return;
  assert.match(ready.message, stage.cause);
  assert.equal((await cluster.record(resourceIn(namespace))).state.failure.remedy.outcome, 'succeeded');
}
