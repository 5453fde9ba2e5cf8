import { type Condition, conditionsOf, withTransitionTimes } from '../../release/conditions.ts';
import { driftCondition } from '../../release/drift.ts';
import { type JsonObject, valueAt } from '../../util/json.ts';
import type { KubeObject, ObjectMeta } from '../../release/object.ts';
import type { InstalledRelease } from '../../release/observation.ts';
import type { ReleaseState } from '../../release/state.ts';
import { verdictOf } from '../../release/verdict.ts';
import type { Settings } from '../../settings/settings.ts';
import { checkDependencies, dependantsFinder } from '../dependencies.ts';
import { type Dialect, ownFinalizer, type Survey } from '../dialect.ts';
import { quietRules, ruleKinds } from '../metric-rules.ts';
import { dependencies, managedByAnnotation } from './annotations.ts';
import { k3sCrds } from './crds.ts';
import { helmChartConfigs, helmCharts } from './schema.ts';
import { readRemoval, readSpec } from './spec.ts';

const k3sFinalizer = 'wrangler.cattle.io/on-helm-chart-remove';

export function k3sDialect(settings: Settings): Dialect {
  return {
    type: helmCharts,
    referencedTypes: [helmChartConfigs],
    finalizer: ownFinalizer,
    peerFinalizers: [k3sFinalizer],
    crds: k3sCrds,
    survey,
    namesReleaseAfterResource: true,
    manages,
    showsInstall,
    isSuspended: () => false,
    requests: () => ({}),
    readRemoval: (resource) => readRemoval(resource, settings),
    readSpec: (resource, inputs) => readSpec(resource, inputs, settings),
    checkDependencies: (resource, inputs) => checkDependencies(dependencies, resource, inputs, settings),
    findDependants: dependantsFinder(dependencies),
    status,
  };
}

const survey: Survey = {
  peer: 'k3s',
  optIn: true,
  namesChart: ({ spec }) => Boolean(valueAt(spec, ['chart']) || valueAt(spec, ['chartContent'])),
  cautions: ({ spec }) =>
    valueAt(spec, ['bootstrap']) === true
      ? [{ code: 'remark', message: 'a bootstrap chart is needed to start the cluster: leave it with k3s' }]
      : [],
  literalFields: ['valuesContent', 'values', 'set'],
  surroundings: ruleKinds,
  warnings: (object) => quietRules(object, "k3s's Jobs", (expression) => /helm-(install|delete)-/.test(expression)),
};

function manages({ annotations = {} }: ObjectMeta, ownsCrd: boolean): boolean {
  if ('helmcharts.helm.cattle.io/unmanaged' in annotations) return false;
  const manager = annotations[managedByAnnotation];
  // A resource exported from k3s still names its controller, which does not run where the CRD is helmq's.
  return manager === 'helmq' || (ownsCrd && (!manager || manager === 'helm-controller'));
}

function showsInstall(resource: KubeObject, { firstDeployed = '', isByHelmq }: InstalledRelease): boolean {
  const { finalizers, generation = 0, deletionTimestamp } = resource.metadata;
  if (finalizers?.includes(k3sFinalizer)) return true;
  // helmq reports Ready only for a release that is the resource's, but that must have been this very release.
  const {
    status,
    observedGeneration,
    lastTransitionTime = '',
  } = conditionsOf(resource).find(({ type }) => type === 'Ready') ?? {};
  if (status !== 'True') return false;
  // k3s's own CRD drops the generation and the time.
  if (observedGeneration === undefined) return isByHelmq;
  const isOfThisSpec = observedGeneration === generation - (deletionTimestamp ? 1 : 0);
  return isOfThisSpec && Date.parse(firstDeployed) < Date.parse(lastTransitionTime) + 1000;
}

function status(resource: KubeObject, state: ReleaseState, now: number): JsonObject {
  const verdict = verdictOf(state);
  const observedGeneration = state.resource?.generation;
  const failed = verdict.status === 'False';
  const drifted = driftCondition(state.drift);
  const conditions: Condition[] = [
    { type: 'Ready', ...verdict, observedGeneration },
    failed ? { type: 'Failed', ...verdict, status: 'True' } : { type: 'Failed', status: 'False' },
    { type: 'JobCreated', status: 'False', reason: 'NoJob', message: 'helmq applies the chart without a Job' },
    ...(drifted ? [drifted] : []),
  ];
  return { observedGeneration, conditions: withTransitionTimes(conditions, resource, now) };
}
