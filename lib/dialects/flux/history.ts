import type { HelmRelease } from '../../helm/release.ts';
import type { JsonObject } from '../../util/json.ts';
import { groupOf, type KubeObject, type ObjectRef } from '../../release/object.ts';
import type { InstalledRelease } from '../../release/observation.ts';
import type { ReleaseTarget } from '../../release/spec.ts';
import type { ReleaseState, Revision } from '../../release/state.ts';
import { isGood } from '../../release/revisions.ts';
import { validFields } from '../fields.ts';
import { configDigest, postRenderDigests, releaseDigest } from './digests.ts';
import { releaseSchema } from './schema.ts';
import { statusOf } from './stored-status.ts';

/** Flux's digests of the inputs of an attempt or a revision. */
export type Memo = { config?: string; postRenderers?: string; commonMetadata?: string; oci?: true };

export function memoOf(made: { memo?: JsonObject } | undefined): Memo {
  return made?.memo ?? {};
}

export function ociDigestOf(made: Pick<Revision, 'memo' | 'sourceRevision'>): string | undefined {
  return memoOf(made).oci && made.sourceRevision?.replace(/^.*@/, '');
}

export function observe(release: HelmRelease, revision: Revision): JsonObject {
  return { digest: releaseDigest(release, ociDigestOf(revision)), configDigest: configDigest(release.config) };
}

/** Post-rendering leaves no trace in a revision but its output, so only the status can vouch for it. */
export function mayAdopt(resource: KubeObject, revision: number): boolean {
  const wanted = postRenderDigests(validFields(releaseSchema, resource.spec));
  const { history, observedPostRenderersDigest, observedCommonMetadataDigest } = statusOf(resource);
  if (history?.[0]?.version !== revision) return !wanted.postRenderers && !wanted.commonMetadata;
  return wanted.postRenderers === observedPostRenderersDigest && wanted.commonMetadata === observedCommonMetadataDigest;
}

/** Flux sets its finalizer before any install, so only the history in the status is proof of one. */
export function showsInstall(resource: KubeObject, { target, firstDeployed }: InstalledRelease): boolean {
  const { history: [last] = [], storageNamespace = resource.metadata.namespace } = statusOf(resource);
  if (last?.name !== target.name || last.namespace !== target.namespace) return false;
  const isSameInstall =
    typeof last.firstDeployed !== 'string' ||
    !firstDeployed ||
    toSecond(last.firstDeployed) === toSecond(firstDeployed);
  return storageNamespace === target.storageNamespace && last.status !== 'uninstalled' && isSameInstall;
}

/** The part of the status that says what is installed, by which Flux decides to upgrade or uninstall. */
export function installedStatus(
  resource: KubeObject,
  { target, revisions, inventory, owned }: ReleaseState,
): JsonObject {
  const ended = revisions.filter(({ status, observed }) => observed && !status.startsWith('pending-'));
  // A history would tell Flux, and helmq after a loss of its record, that the release is the resource's to uninstall.
  if (!target || ended.length === 0 || owned === false) return inheritedStatus(resource, target);
  // Flux keeps the entries back to the one that it would roll back to.
  const good = ended.findIndex((revision, index) => index > 0 && isGood(revision));
  const memo = memoOf(ended.find(({ status }) => status === 'deployed'));
  return {
    storageNamespace: target.storageNamespace,
    history: ended.slice(0, good < 0 ? undefined : good + 1).map((revision) => snapshot(revision, target)),
    inventory: { entries: inventory.map(inventoryEntry) },
    observedPostRenderersDigest: memo.postRenderers,
    observedCommonMetadataDigest: memo.commonMetadata,
  };
}

/** Until helmq has a revision of its own to tell of, what was said of the same release stands. */
function inheritedStatus(resource: KubeObject, target: ReleaseTarget | undefined): JsonObject {
  const { history, storageNamespace, observedPostRenderersDigest, observedCommonMetadataDigest } = statusOf(resource);
  const [last] = history ?? [];
  const isSame = last?.name === target?.name && storageNamespace === target?.storageNamespace;
  if (target && !(isSame && last?.namespace === target.namespace)) return { storageNamespace: target.storageNamespace };
  const { inventory } = (resource.status ?? {}) as JsonObject;
  return { storageNamespace, history, inventory, observedPostRenderersDigest, observedCommonMetadataDigest };
}

function snapshot(revision: Revision, { name, namespace }: ReleaseTarget): JsonObject {
  const { number, status, action, chartName, chartVersion, appVersion, tests, deleted } = revision;
  const runs = Object.entries(tests?.runs ?? {}).map(
    ([hook, { started_at, completed_at, phase }]) =>
      [
        hook,
        { lastStarted: toSecond(started_at), lastCompleted: completed_at && toSecond(completed_at), phase },
      ] as const,
  );
  return {
    apiVersion: 'v2',
    ...revision.observed,
    ...{ name, namespace, version: number, status, action, chartName, chartVersion, appVersion },
    firstDeployed: toSecond(revision.firstDeployed),
    lastDeployed: toSecond(revision.lastDeployed),
    deleted: deleted && toSecond(deleted),
    ociDigest: ociDigestOf(revision),
    testHooks: tests && Object.fromEntries(runs),
  };
}

export function toSecond(time: string | number): string {
  return new Date(new Date(time).getTime() || 0).toISOString().replace(/\.\d+Z$/, 'Z');
}

function inventoryEntry({ apiVersion, kind, namespace = '', name }: ObjectRef): JsonObject {
  const group = groupOf(apiVersion);
  const written = group === 'rbac.authorization.k8s.io' ? name.replaceAll(':', '__') : name;
  return { id: [namespace, written, group, kind].join('_'), v: apiVersion.replace(/^.*\//, '') };
}
