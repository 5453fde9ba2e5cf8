import { ReleaseError } from '../../failures/failure.ts';
import { parseDuration } from '../../util/duration.ts';
import { isJsonObject, type JsonObject } from '../../util/json.ts';
import { type KubeObject, refOf } from '../../release/object.ts';
import { helmPolicies } from '../../release/policies.ts';
import type { FailurePolicy, Ownership, ReleaseSpec, Removal } from '../../release/spec.ts';
import type { Settings } from '../../settings/settings.ts';
import { actorFor, checkedTarget } from '../fields.ts';
import type { Watch } from './watches-file.ts';

export const prefix = 'helm.sdk.operatorframework.io';

const defaultPeriodMs = 60_000;
// operator-sdk runs Helm 3.
const helm3 = { method: 'client', strictFields: false } as const;

export function readRemoval(resource: KubeObject, settings: Settings): Removal {
  const { name, namespace = 'default' } = resource.metadata;
  return {
    target: { name, namespace, storageNamespace: namespace, driver: 'secret' },
    actor: actorFor('helm', namespace, settings),
    uninstall: { ...helmPolicies().uninstall, wait: flag(resource, 'uninstall-wait') ?? false },
    ownsObjects: true,
  };
}

export function readSpec(resource: KubeObject, watch: Watch, overrides: JsonObject, settings: Settings): ReleaseSpec {
  const values = resource.spec ?? {};
  if (!isJsonObject(values)) throw new ReleaseError('Permanent', 'spec: must be a map of values', { step: 'spec' });
  const { target, actor, uninstall } = readRemoval(resource, settings);
  const helm = helmPolicies();
  const intervalMs = periodOf(resource, watch);
  const overridden = Object.keys(watch.overrideValues);
  return {
    ...helm,
    target: checkedTarget(target),
    actor,
    // Polled, so that a changed chart folder reaches the releases that are settled.
    chart: { field: 'chart', origin: { type: 'folder', path: watch.chart }, pollMs: intervalMs },
    values: [
      { type: 'data', origin: 'spec', data: values, wholeNumbers: true },
      ...(overridden.length > 0 ? [{ type: 'data', origin: 'overrideValues', data: overrides } as const] : []),
    ],
    ownership: ownershipOf(resource, watch),
    install: { ...helm.install, ...helm3, crds: 'create', onFailure: retryAfter('uninstall') },
    upgrade: {
      ...helm.upgrade,
      ...helm3,
      forceReplace: flag(resource, 'upgrade-force') ?? false,
      onChartRename: 'refuse',
      onFailure: retryAfter('rollback'),
    },
    rollback: { ...helm.rollback, ...helm3, forceReplace: flag(resource, 'rollback-force') ?? true },
    uninstall,
    drift: { repair: true, ignore: [] },
    intervalMs,
    isDriftPolled: intervalMs === undefined || watch.watchDependentResources === false,
    configured: { by: `${watch.kind}.${watch.group}`, values: overrides },
    notes: overridden.length > 0 ? [`watches.yaml overrides ${overridden.join(', ')}`] : [],
  };
}

function retryAfter(remedy: FailurePolicy['remedy']): FailurePolicy {
  return { retries: -1, remedy, remedyLast: true, deadLetterAfter: 3, ignoreTestFailures: false };
}

function ownershipOf(resource: KubeObject, { group, kind, chartName }: Watch): Ownership {
  const { name, namespace = '', uid = '' } = resource.metadata;
  return {
    resource: { ...refOf(resource), uid },
    fallbackAnnotations: {
      'operator-sdk/primary-resource': `${namespace}/${name}`,
      'operator-sdk/primary-resource-type': `${kind}.${group}`,
    },
    labels: { [`${prefix}/chart`]: chartName },
  };
}

/** Zero in the annotation turns drift repair and the chart's poll off. In watches.yaml it means the default. */
function periodOf({ metadata }: KubeObject, watch: Watch): number | undefined {
  const name = `${prefix}/reconcile-period`;
  const text = metadata.annotations?.[name];
  if (text === undefined) return watch.reconcilePeriod || defaultPeriodMs;
  const period = parseDuration(String(text));
  if (period !== undefined) return period || undefined;
  throw new ReleaseError('Permanent', `annotation ${name}: must be a duration such as 90s or 5m`, { step: 'spec' });
}

/** As Go reads a boolean. Anything else counts as not set. */
function flag({ metadata }: KubeObject, name: string): boolean | undefined {
  const text = metadata.annotations?.[`${prefix}/${name}`] ?? '';
  if (/^(1|t|T|true|True|TRUE)$/.test(text)) return true;
  return /^(0|f|F|false|False|FALSE)$/.test(text) ? false : undefined;
}
