import { ReleaseError } from '../../failures/failure.ts';
import { formatManifest, type ManifestObject, parseManifest } from '../../helm/manifest.ts';
import type { HelmRelease } from '../../helm/release.ts';
import { ignoring } from '../../kube/error.ts';
import { namespaces } from '../../kube/types.ts';
import type { Preflight } from '../../release/commands.ts';
import { hooksFor } from '../../release/hooks.ts';
import { groupOf, type KubeObject } from '../../release/object.ts';
import { preflightFor, refuseNewDriver } from '../../release/plan.ts';
import { isSameRelease, releaseName, type ReleaseSpec, userOf } from '../../release/spec.ts';
import type { ApplyRollout } from '../../release/state.ts';
import type { RolloutContext } from '../../rollout/context.ts';
import { loadRevision } from '../../rollout/objects/manifest.ts';
import { outlastsUpgrade, withOwnership } from '../../rollout/objects/marks.ts';
import { checkRevision, rolloutFor } from '../../rollout/prepare/revision.ts';
import { valueAt } from '../../util/json.ts';
import { learnEarlierSecrets } from '../earlier-secrets.ts';
import { explainError } from '../explain.ts';
import type { Explanation } from '../explanation.ts';
import { Inspection, type Inspector, type Subject } from '../inspection.ts';
import { type Change, changeBetween, type Versions } from './change.ts';
import { dryApply, dryInstallCrds, dryPrune } from './dry-run.ts';
import { chartCrds, definitionOf, nextRevision } from './next-revision.ts';
import { previewPass, previewPlan } from './plan.ts';
import { lackingRight, versionsBetween } from './stored-diff.ts';

export interface Difference {
  /**
   * What helmq would do. With `none` the inputs are those deployed, and with `adopt` those of another writer's
   * revision: any changes are then drift. Absent when it fails before that is known.
   */
  action?: 'install' | 'upgrade' | 'adopt' | 'none';
  /** `stored` is the manifest of the last revision, for an account that may only read. Absent if it may not read that. */
  comparedWith?: 'cluster' | 'stored';
  /** In the order of the rollout. */
  changes: Change[];
  /** Those that would run, in order. Their objects are not among the changes. */
  hooks: { event: string; kind: string; name: string }[];
  /** Where the result may differ from the rollout's. */
  limits: string[];
  failure?: Explanation;
}

type Prediction = Pick<Difference, 'action' | 'hooks'> & { versions: Versions[] };

/**
 * What the next rollout would change, by server-side dry run if the account may make one. It writes nothing, and a
 * release's failure is a result.
 */
export async function diffRelease(inspector: Inspector, subject: Subject, lacking?: string): Promise<Difference> {
  const inspection = new Inspection({ ...inspector, actsAsCaller: lacking !== undefined }, subject);
  const { mask, limits } = inspection;
  const comparedWith = lacking ? 'stored' : 'cluster';
  if (lacking) {
    const unchecked = 'drift, CRDs in crds/, and whether the server would take the objects';
    limits.add(`compared with the stored revision, because ${lacking}. Not checked: ${unchecked}`);
  }
  try {
    const context = await inspection.context();
    if (!context) throw new Error('a diff needs a cluster');
    const { action, hooks, versions } = await predict(inspection, context);
    inspection.secrets.addObjects(versions.flatMap(({ before }) => before ?? []));
    return {
      action,
      comparedWith,
      changes: versions.flatMap((pair) => changeBetween(pair, mask) ?? []),
      hooks: hooks.map((hook) => ({ ...hook, name: mask(hook.name) })),
      limits: [...limits].map(mask),
    };
  } catch (error) {
    const right = lackingRight(
      error,
      lacking ? undefined : userOf(subject.dialect.readRemoval(subject.resource).actor),
    );
    if (right && !lacking) return diffRelease(inspector, subject, right);
    const nothing = { action: inspection.action, changes: [], hooks: [] };
    if (right) return { ...nothing, limits: [`not compared, because ${right}`] };
    return { ...nothing, comparedWith, limits: [...limits].map(mask), failure: await explainError(inspection, error) };
  }
}

async function predict(inspection: Inspection, context: RolloutContext): Promise<Prediction> {
  const { limits, subject } = inspection;
  const spec = await inspection.spec();
  await inspection.chart();
  if (subject.dialect.isSuspended(subject.resource))
    limits.add('the resource is suspended: nothing changes until it is resumed');
  checkMove(subject, spec, limits);
  await learnEarlierSecrets(inspection);
  const pass = await previewPass(inspection, context);
  const plan = await previewPlan(inspection, context, pass);
  const request = preflightFor(pass, spec);
  if (plan.next === 'reinstall') {
    const installed = pass.observed.decoded?.baseline?.chartName;
    limits.add(
      `the chart ${installed} is uninstalled first, so even the objects that do not change are deleted and made again`,
    );
  }
  if (plan.next === 'reinstall' || plan.next === 'deploy')
    return (inspection.actsAsCaller ? predictFromStorage : predictRollout)(inspection, context, request);
  const action = plan.next === 'keep' ? 'none' : 'adopt';
  if (inspection.actsAsCaller) return { action, hooks: [], versions: [] };

  // A render may be random, so a revision that stays is compared as it was stored.
  const { release } = await loadRevision(context, request.revision - 1);
  const strict = await rolloutFor(context, request);
  const rollout = { ...strict, policy: { ...strict.policy, forceConflicts: true } };
  return { action, hooks: [], versions: await dryApply({ context, release, rollout, hasPrelude: false, limits }) };
}

async function predictFromStorage(
  inspection: Inspection,
  context: RolloutContext,
  request: Preflight,
): Promise<Prediction> {
  const { action } = request;
  const [{ release }, stored] = [await nextRevision(inspection), await inspection.baseline()];
  const rollout = await rolloutFor(context, request);
  const hooks = ['pre', 'post'].flatMap((time) => hooksAt(`${time}-${action}`, release, rollout));
  const versions = versionsBetween(stored?.release, release);
  return {
    action,
    hooks,
    versions: versions.filter(({ before, after }) => after ?? !outlastsUpgrade(before!.metadata)),
  };
}

function hooksAt(event: string, { hooks }: HelmRelease, rollout: ApplyRollout): Prediction['hooks'] {
  return hooksFor(hooks, event, rollout).map(({ kind, name }) => ({ event, kind, name }));
}

function checkMove({ state }: Subject, { target }: ReleaseSpec, limits: Set<string>): void {
  if (!state?.target || !(state.owned ?? state.revisions.length > 0)) return;
  const cause = refuseNewDriver(state.target, target);
  if (cause) throw new ReleaseError('Permanent', cause, { step: 'spec' });
  if (!isSameRelease(state.target, target)) {
    limits.add(`the Helm release ${releaseName(state.target)} is uninstalled first, which is not shown`);
  }
}

async function predictRollout(
  inspection: Inspection,
  context: RolloutContext,
  request: Preflight,
): Promise<Prediction> {
  const { limits } = inspection;
  const { spec, action } = request;
  const { release, crds } = await nextRevision(inspection);
  inspection.step = 'crds';
  const first = [
    ...(await dryInstallCrds(context, crds, spec[action], limits)),
    ...(await newNamespace(context, spec, action)),
  ];
  inspection.step = 'preflight';
  const { served, awaited } = await partByKind(context, release, crds);
  const checkable = awaited.length > 0 ? { ...release, manifest: formatManifest(served) } : release;
  const { rollout } = await checkRevision(context, checkable, request, () => chartCrds(inspection));

  inspection.step = 'apply';
  const [before, after] = [hooksAt(`pre-${action}`, release, rollout), hooksAt(`post-${action}`, release, rollout)];
  const definesKinds =
    crds.length > 0 || served.some(({ object }) => groupOf(object.apiVersion) === 'apiextensions.k8s.io');
  const run = { context, release: checkable, rollout, hasPrelude: before.length > 0 || definesKinds, limits };
  const unchecked = awaited.map((object) => ({ after: withOwnership(object, release, rollout.ownership) }));
  const versions = [...first, ...(await dryApply(run)), ...unchecked, ...(await dryPrune(run, request.inventory))];
  return { action, hooks: [...before, ...after], versions };
}

/** The server can say nothing of an object whose kind the chart's own CRD is still to define. */
async function partByKind(
  { kube }: RolloutContext,
  release: HelmRelease,
  crds: ManifestObject[],
): Promise<{ served: ManifestObject[]; awaited: KubeObject[] }> {
  const served: ManifestObject[] = [];
  const awaited: KubeObject[] = [];
  for (const item of parseManifest(release.manifest ?? '')) {
    const { apiVersion, kind, metadata } = item.object;
    const crd = definitionOf(crds, apiVersion, kind)?.object;
    const namespace =
      valueAt(crd, ['spec', 'scope']) === 'Cluster' ? undefined : metadata.namespace || release.namespace;
    if (!crd || (await kube.typeOf(apiVersion, kind))) served.push(item);
    else awaited.push({ ...item.object, metadata: { ...metadata, namespace } });
  }
  return { served, awaited };
}

async function newNamespace(
  { kube }: RolloutContext,
  { install, target }: ReleaseSpec,
  action: string,
): Promise<Versions[]> {
  const name = target.namespace;
  if (action !== 'install' || !install.createNamespace) return [];
  const exists = await kube.getMetadata({ type: namespaces, name }).then(Boolean, ignoring(403));
  return exists === false
    ? [{ after: { apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels: { name } } } }]
    : [];
}
