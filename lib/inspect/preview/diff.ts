import { formatManifest, type ManifestObject, parseManifest } from '../../helm/manifest.ts';
import type { HelmRelease } from '../../helm/release.ts';
import { ignoring } from '../../kube/error.ts';
import { namespaces } from '../../kube/types.ts';
import { contentDigest } from '../../release/digests.ts';
import { sameJson, valueAt } from '../../util/json.ts';
import { groupOf, type KubeObject } from '../../release/object.ts';
import type { ReleaseSpec } from '../../release/spec.ts';
import { hasChart, hasSameInputs } from '../../rollout/adopt.ts';
import type { RolloutContext } from '../../rollout/context.ts';
import { isAsLeft } from '../../rollout/decide.ts';
import { fullInventory } from '../../rollout/history.ts';
import { hooksFor } from '../../rollout/hooks.ts';
import { withOwnership } from '../../rollout/ownership.ts';
import { needsReinstall } from '../../rollout/rename.ts';
import { preflight } from '../../rollout/preflight.ts';
import { fallBack } from '../../rollout/send.ts';
import { newApplyRollout } from '../../rollout/store-pending.ts';
import { learnEarlierSecrets } from '../earlier-secrets.ts';
import { explainError } from '../explain.ts';
import type { Explanation } from '../explanation.ts';
import { Inspection, type Inspector, type Subject } from '../inspection.ts';
import { type Change, changeBetween, type Versions } from './change.ts';
import { dryApply, dryInstallCrds, dryPrune } from './dry-run.ts';
import { definitionOf, nextRevision } from './next-revision.ts';

export interface Difference {
  /**
   * What helmq would do. With `none` the inputs are those deployed, and with `adopt` those of another writer's
   * revision: any changes are then drift. Absent when it fails before that is known.
   */
  action?: 'install' | 'upgrade' | 'adopt' | 'none';
  /** In the order of the rollout. */
  changes: Change[];
  /** Those that would run, in order. Their objects are not among the changes. */
  hooks: { event: string; kind: string; name: string }[];
  /** Where the result may differ from the rollout's. */
  limits: string[];
  failure?: Explanation;
}

type Plan = Pick<Difference, 'action' | 'hooks'> & { versions: Versions[] };

/** What the next rollout would change, by server-side dry run. It writes nothing, and a release's failure is a result. */
export async function diffRelease(inspector: Inspector, subject: Subject): Promise<Difference> {
  const inspection = new Inspection(inspector, subject);
  const { mask } = inspection;
  try {
    const context = await inspection.context();
    if (!context) throw new Error('a diff needs a cluster');
    const { action, hooks, versions } = await plan(inspection, context);
    inspection.secrets.addObjects(versions.flatMap(({ before }) => before ?? []));
    return {
      action,
      changes: versions.flatMap((pair) => changeBetween(pair, mask) ?? []),
      hooks: hooks.map((hook) => ({ ...hook, name: mask(hook.name) })),
      limits: [...inspection.limits].map(mask),
    };
  } catch (error) {
    const limits = [...inspection.limits].map(mask);
    return {
      action: inspection.action,
      changes: [],
      hooks: [],
      limits,
      failure: await explainError(inspection, error),
    };
  }
}

async function plan(inspection: Inspection, context: RolloutContext): Promise<Plan> {
  const { limits, subject } = inspection;
  const { state } = context;
  const [spec, chart] = [await inspection.spec(), await inspection.chart()];
  if (subject.dialect.isSuspended(subject.resource))
    limits.add('the resource is suspended: nothing changes until it is resumed');
  if (state.target && !sameJson(state.target, spec.target)) {
    limits.add(
      `the Helm release ${state.target.storageNamespace}/${state.target.name} is uninstalled first, which is not shown`,
    );
    Object.assign(state, { inventory: [], revisions: [] });
  }
  const newest = (await inspection.history()).at(-1);
  const baseline = await inspection.baseline();
  const action = inspection.action ?? 'install';
  await learnEarlierSecrets(inspection);
  state.inventory = await fullInventory(context);
  const last = newest && (await context.store.load(newest.number))?.release;
  const place = { revision: (newest?.number ?? 0) + 1, baseline: baseline?.number };
  const rollout = newApplyRollout(spec, action, { ...place, follows: action === 'upgrade' ? last : undefined });

  const deployed = newest?.status === 'deployed' ? last : undefined;
  const [known] = state.revisions;
  // A render may be random, so a revision that stays is compared as it was stored.
  const drift = async (release: HelmRelease): Promise<Omit<Plan, 'action'>> => {
    const lenient = { ...rollout, policy: { ...rollout.policy, forceConflicts: true } };
    return { hooks: [], versions: await dryApply({ context, release, rollout: lenient, hasPrelude: false, limits }) };
  };
  if (deployed && isAsLeft(known, newest) && known?.digest === contentDigest(subject.resource, spec, chart.id)) {
    return { action: 'none', ...(await drift(deployed)) };
  }
  if (action === 'upgrade') checkRename(spec, baseline?.release.chart.metadata.name, chart.name, limits);
  const { release, crds } = await nextRevision(inspection);
  const mayAdopt = deployed && (subject.dialect.mayAdopt?.(subject.resource, deployed.version) ?? true);
  if (mayAdopt && !isAsLeft(known, newest) && hasChart(deployed, chart) && hasSameInputs(deployed, release)) {
    return { action: 'adopt', ...(await drift(deployed)) };
  }

  inspection.step = 'crds';
  const first = [
    ...(await dryInstallCrds(context, crds, spec[action])),
    ...(await newNamespace(context, spec, action)),
  ];
  inspection.step = 'preflight';
  const { served, awaited } = await partByKind(context, release, crds);
  const checkable = awaited.length > 0 ? { ...release, manifest: formatManifest(served) } : release;
  const { refusals } = await preflight(context, checkable, rollout, spec[action].takeOwnership);
  if (refusals.length > 0) fallBack(rollout);

  inspection.step = 'apply';
  const hooksAt = (event: string): Plan['hooks'] =>
    hooksFor(release, event, rollout).map(({ kind, name }) => ({ event, kind, name }));
  const [before, after] = [hooksAt(`pre-${action}`), hooksAt(`post-${action}`)];
  const definesKinds =
    crds.length > 0 || served.some(({ object }) => groupOf(object.apiVersion) === 'apiextensions.k8s.io');
  const run = { context, release: checkable, rollout, hasPrelude: before.length > 0 || definesKinds, limits };
  const unchecked = awaited.map((object) => ({ after: withOwnership(object, release, rollout.ownership) }));
  const versions = [...first, ...(await dryApply(run)), ...unchecked, ...(await dryPrune(run))];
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

function checkRename(spec: ReleaseSpec, installed: string | undefined, next: string, limits: Set<string>): void {
  if (!needsReinstall(spec, installed, next)) return;
  limits.add(
    `the chart ${installed} is uninstalled first, so even the objects that do not change are deleted and made again`,
  );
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
