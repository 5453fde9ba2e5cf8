// What would break, or go quiet, when releases move from Flux to helmq.
import type { ChartSource } from '../../release/chart.ts';
import { groupOf, type KubeObject } from '../../release/object.ts';
import type { Settings } from '../../settings/settings.ts';
import { isJsonObject, valueAt } from '../../util/json.ts';
import type { Caution, MoveWarning, Survey } from '../dialect.ts';
import { quietRules, ruleKinds } from '../metric-rules.ts';
import { controllerWarnings } from './controller-flags.ts';
import { readRemoval } from './spec.ts';
import { statusOf } from './stored-status.ts';

const fluxAccounts =
  /^((helm|kustomize|source|notification|image-reflector|image-automation)-controller|source-watcher|flux-operator)$/;
const fluxCharts = ['flux2', 'flux2-sync', 'flux-instance', 'flux-operator'];
const alertGroup = 'notification.toolkit.fluxcd.io';

export function fluxSurvey(settings: Settings): Survey {
  return {
    peer: 'flux',
    optIn: true,
    namesChart,
    cautions: (resource, chart) => [...ownAccount(resource, settings), ...ownChart(resource, chart)],
    surroundings: [
      { group: 'apps', kind: 'Deployment', name: 'helm-controller' },
      { group: alertGroup, kind: 'Alert' },
      ...ruleKinds,
    ],
    warnings: (object, { sendsEvents }) => [
      ...quietAlert(object, sendsEvents),
      ...quietRules(object, "helm-controller's metrics", readsHelmController),
      ...controllerWarnings(object, settings),
    ],
  };
}

function namesChart({ spec }: KubeObject): boolean {
  const has = (...path: string[]): boolean => Boolean(valueAt(spec, path));
  const names = (...reference: string[]): boolean => has(...reference, 'kind') && has(...reference, 'name');
  return names('chartRef') || (has('chart', 'spec', 'chart') && names('chart', 'spec', 'sourceRef'));
}

function ownAccount(resource: KubeObject, settings: Settings): Caution[] {
  const name = readRemoval(resource, settings).actor.serviceAccount?.name ?? '';
  const message = `it acts as Flux's own ServiceAccount ${name}, which goes when that controller is removed: give it another first`;
  return fluxAccounts.test(name) ? [{ code: 'flux-service-account', message }] : [];
}

function ownChart(resource: KubeObject, chart?: ChartSource): Caution[] {
  const url = chart?.origin.type === 'oci' ? chart.origin.url : undefined;
  const names = [
    valueAt(resource, ['spec', 'chart', 'spec', 'chart']),
    url,
    statusOf(resource).history?.[0]?.chartName,
  ];
  if (!names.some((name) => typeof name === 'string' && fluxCharts.includes(name.replace(/.*\//, '')))) return [];
  const message =
    "it installs Flux itself: move it to helmq before it removes helm-controller, and do not delete it, which could take Flux's CRDs and every HelmRelease along";
  return [{ code: 'flux-itself', message }];
}

function quietAlert({ apiVersion, kind, spec }: KubeObject, sendsEvents: boolean): MoveWarning[] {
  const sources = valueAt(spec, ['eventSources']);
  if (kind !== 'Alert' || groupOf(apiVersion) !== alertGroup || valueAt(spec, ['suspend']) === true) return [];
  const kinds = (Array.isArray(sources) ? sources : []).filter(isJsonObject).map((source) => source.kind);
  const messages = [
    kinds.includes('HelmRelease') &&
      !sendsEvents &&
      'it hears nothing of a moved HelmRelease unless helmq has --events-addr',
    kinds.includes('HelmChart') &&
      !kinds.includes('HelmRelease') &&
      'helmq makes no HelmChart for most new releases, and reports a missing chart on the HelmRelease: add that kind',
  ];
  return messages.flatMap((message) => (message ? { code: 'alert', message } : []));
}

/** `gotk_resource_info` and `flux_resource_info` come from the status, which helmq goes on writing. */
function readsHelmController(expression: string): boolean {
  const selectors = expression.matchAll(/\bgotk_(?:reconcile_\w+|suspend_status)\s*(\{[^}]*\})?/g);
  const coversReleases = ([, labels = '']: string[]): boolean => {
    const [, operator, kinds = ''] = /\bkind\s*(=~|!~|!=|=)\s*["']([^"']*)/.exec(labels) ?? [];
    if (!operator) return true;
    return operator.startsWith('!') ? !kinds.includes('HelmRelease') : /HelmRelease|Helm\.|^\.[*+]$/.test(kinds);
  };
  return (
    [...selectors].some(coversReleases) ||
    /=~?\s*["'][^"']*(helm-controller|\bhelmrelease["'|)])/.test(
      expression.replace(/\b\w+_resource_info\s*\{[^}]*\}/g, ''),
    )
  );
}
