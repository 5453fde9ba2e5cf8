import type { Failure } from '../../failures/failure.ts';
import { type Condition, conditionsOf, withTransitionTimes } from '../../release/conditions.ts';
import { type JsonObject, valueAt } from '../../util/json.ts';
import type { KubeObject } from '../../release/object.ts';
import type { InstalledRelease } from '../../release/observation.ts';
import type { ReleaseState } from '../../release/state.ts';
import { describeFailure, verdictOf } from '../../release/verdict.ts';

/** operator-sdk's conditions, and `Ready`. Its `deployedRelease.manifest` is left out: it holds rendered Secrets. */
export function status(resource: KubeObject, state: ReleaseState, now: number): JsonObject {
  const deployed = deployedCondition(resource, state);
  const conditions: Condition[] = [
    { type: 'Initialized', status: 'True' },
    ...(deployed ? [deployed] : []),
    ...(state.failure ? [failureCondition(state.failure, state, deployed?.status === 'True')] : []),
    { type: 'Ready', ...verdictOf(state), observedGeneration: state.resource?.generation },
  ];
  return {
    observedGeneration: state.resource?.generation,
    conditions: withTransitionTimes(conditions, resource, now),
    deployedRelease:
      deployed?.status === 'True' && state.owned !== false ? { name: resource.metadata.name } : undefined,
  };
}

/** The operator and helmq both make the resource the owner of each revision that they store for it. */
export function showsInstall(resource: KubeObject, release: InstalledRelease, chartName: string): boolean {
  const { uid = '', name } = resource.metadata;
  const isInStatus = valueAt(resource, ['status', 'deployedRelease', 'name']) === name;
  return release.ownerUids.includes(uid) || (isInStatus && release.chartName === chartName);
}

function deployedCondition(resource: KubeObject, state: ReleaseState): Condition | undefined {
  const type = 'Deployed';
  const { rollout, revisions, deleting, chartNotes } = state;
  if (deleting && rollout?.action === 'uninstall' && rollout.step === 'wait')
    return {
      type,
      status: 'False',
      reason: 'UninstallSuccessful',
      message: 'Waiting until all resources are deleted.',
    };
  // Until helmq has adopted the release, and after it has let go, the last word on it stands.
  if (revisions.length === 0) return conditionsOf(resource).find((condition) => condition.type === type);
  const revision = revisions.find(({ status }) => status === 'deployed');
  const reason = revision?.action === 'install' ? 'InstallSuccessful' : 'UpgradeSuccessful';
  return revision && { type, status: 'True', reason, message: chartNotes || undefined };
}

function failureCondition(failure: Failure, { deleting }: ReleaseState, isDeployed: boolean): Condition {
  const raised = { status: 'True', message: describeFailure(failure) } as const;
  if (deleting) return { type: 'ReleaseFailed', reason: 'UninstallError', ...raised };
  if (!failure.action) return { type: 'Irreconcilable', reason: 'ReconcileError', ...raised };
  return { type: 'ReleaseFailed', reason: isDeployed ? 'UpgradeError' : 'InstallError', ...raised };
}
