// The charts and the resources of the simulation: small enough to run thousands of lives in a second.
import { helmPolicies } from '../../lib/release/policies.ts';

export const timeoutMs = 10_000;

/** What goes wrong with a chart whatever the cluster does, and the cause that the release must then show. */
export const flaws = {
  render: 'the template fails',
  apply: `a webhook refuses (still so after ${timeoutMs / 1000}s)`,
  hook: 'the hook fails',
  'slow-hook': 'the hook did not finish',
  wait: 'the workload is not ready',
  test: 'the test fails',
  'delete-hook': 'the delete hook fails',
};

export interface Values {
  edition: number;
  flaw?: keyof typeof flaws;
  /** Where the chart has its one optional object, if anywhere. */
  extra?: 'manifest' | 'hook' | 'crds';
  hasHooks: boolean;
}

export interface Wanted {
  /** Which peer's defaults it has. */
  style: 'k3s' | 'flux' | 'operator';
  release: string;
  driver: 'secret' | 'configmap';
  chartName: string;
  values: Values;
  isBroken?: boolean;
  asksForReinstall?: boolean;
  retries: number;
  upgradeRemedy: 'none' | 'rollback' | 'uninstall';
  keepHistory?: boolean;
  hasTests?: boolean;
  maxHistory: number;
}

export const idOf = ({ kind, name }) => `${kind}/${name}`;

const hook = (name, events, ...delete_policies) => ({ name, kind: 'Job', events, delete_policies });

const hooks = [
  hook('migrate', ['pre-install', 'pre-upgrade', 'pre-rollback']),
  hook('check', ['post-install', 'post-upgrade'], 'before-hook-creation', 'hook-succeeded', 'hook-failed'),
  hook('drain', ['pre-delete'], 'before-hook-creation', 'hook-succeeded'),
  hook('smoke', ['test']),
];

export function rendered(release: string, { extra, hasHooks, flaw }: Values) {
  const ref = (kind, name) => ({ apiVersion: 'v1', kind, namespace: 'apps', name: `${release}-${name}` });
  const optional = ref('CustomResourceDefinition', 'extra');
  const at = (place) => (extra === place ? [optional] : []);
  return {
    objects: [ref('PersistentVolumeClaim', 'data'), ref('ConfigMap', 'settings'), ...at('manifest')],
    kept: [],
    hooks: hasHooks || flaw ? hooks : [],
    hookObjects: at('hook'),
    crds: at('crds'),
  };
}

export const targetOf = ({ release, driver }: Wanted) => ({
  name: release,
  namespace: 'apps',
  storageNamespace: 'apps',
  driver,
});

const helm = helmPolicies(timeoutMs);

export function removalOf(wanted: Wanted) {
  const { style, keepHistory = false } = wanted;
  return {
    target: targetOf(wanted),
    actor: { fieldManager: 'helm' },
    uninstall: { ...helm.uninstall, wait: true, keepHistory, ignoreFailures: style === 'k3s' },
    ownsObjects: style === 'operator',
  };
}

export function specOf(wanted: Wanted) {
  const { style, retries, values, chartName, hasTests, maxHistory } = wanted;
  const onFailure = (remedy) => ({ retries, remedy, remedyLast: style !== 'k3s', ignoreTestFailures: false });
  const common = { wait: true, cleanupOnFail: style === 'flux' };
  const onChartRename = { k3s: 'upgrade', flux: 'reinstall', operator: 'refuse' }[style];
  return {
    ...removalOf(wanted),
    chart: { field: 'chart', origin: { type: 'repository', chart: chartName } },
    values: [{ type: 'data', origin: 'values', data: values }],
    install: { ...helm.install, ...common, onFailure: onFailure('uninstall') },
    upgrade: { ...helm.upgrade, ...common, onChartRename, onFailure: onFailure(wanted.upgradeRemedy) },
    rollback: helm.rollback,
    test: hasTests ? { timeoutMs, include: [], exclude: [] } : undefined,
    drift: style === 'operator' ? { repair: true, ignore: [] } : undefined,
    maxHistory,
    notes: [],
  };
}
