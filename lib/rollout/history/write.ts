import { formatManifest, parseManifest } from '../../helm/manifest.ts';
import type { HelmRelease } from '../../helm/release.ts';
import type { LoadedRevision } from '../../helm/storage.ts';
import { ignoring } from '../../kube/error.ts';
import type { Mark } from '../../release/history.ts';
import { deletePolicies } from '../../release/hooks.ts';
import { apiVersionOf, presentGroup } from '../../release/object.ts';
import { type ApplyRollout, isApplying, isPending, type Rollout } from '../../release/state.ts';
import { timestamp } from '../../util/duration.ts';
import { shortened } from '../../util/text.ts';
import type { RolloutContext } from '../context.ts';
import { loadRevision } from '../objects/manifest.ts';

// Each of these resolves with the revisions that it wrote. Running one a second time does no harm.

export async function markDeployed(
  context: RolloutContext,
  rollout: ApplyRollout,
  mark: Mark,
  supersede: number[],
): Promise<LoadedRevision[]> {
  const revision = await loadRevision(context, rollout.revision);
  const { info } = revision.release;
  const description = { install: 'Install complete', upgrade: 'Upgrade complete', rollback: info.description };
  const release = ended(revision.release, rollout, { status: 'deployed', description: description[rollout.action] });
  const deployed =
    revision.status === 'deployed'
      ? revision
      : await context.store.update(revision, release, { mark, checkpoint: null });
  // Stored first and superseded second, so that the release is never without a deployed revision.
  return [deployed, ...(await markSuperseded(context, supersede))];
}

/** Helm refuses to upgrade while a revision is pending. An aborted test or uninstall only takes its checkpoint off. */
export async function markAborted(context: RolloutContext, rollout: Rollout): Promise<LoadedRevision[]> {
  const { store, isDismantling } = context;
  const write = async (): Promise<LoadedRevision | undefined> => {
    const revision = rollout.revision === undefined ? undefined : await store.load(rollout.revision);
    if (!revision) return undefined;
    if (!isApplying(rollout))
      return revision.checkpoint && store.update(revision, revision.release, { checkpoint: null });
    if (!isPending(revision.status)) return undefined;
    const verb = { install: 'Release', upgrade: 'Upgrade', rollback: 'Rollback' }[rollout.action];
    const description = `${verb} "${revision.release.name}" failed: ${shortened(rollout.abortReason ?? '', 600)}`;
    return store.update(revision, ended(revision.release, rollout, { status: 'failed', description }), {
      checkpoint: null,
    });
  };
  const written = await write().catch(isDismantling ? ignoring(403, 404) : ignoring());
  return written ? [written] : [];
}

export async function markTested(context: RolloutContext, rollout: Rollout, mark: Mark): Promise<LoadedRevision[]> {
  if (Object.keys(rollout.hookRuns).length === 0) return [];
  const revision = await loadRevision(context, rollout.revision ?? 0);
  if (revision.mark?.testsPassed !== undefined) return [revision];
  return [await context.store.update(revision, withHookRuns(revision.release, rollout), { mark, checkpoint: null })];
}

export async function markUninstalling(context: RolloutContext, number: number, mark: Mark): Promise<LoadedRevision[]> {
  const revision = await loadRevision(context, number);
  const change = { status: 'uninstalling', deleted: timestamp(), description: 'Deletion in progress' } as const;
  const release = { ...revision.release, info: { ...revision.release.info, ...change } };
  return [await context.store.update(revision, release, { mark })];
}

export async function markUninstalled(
  context: RolloutContext,
  rollout: Rollout,
  supersede: number[],
): Promise<LoadedRevision[]> {
  const superseded = await markSuperseded(context, supersede);
  const revision = await loadRevision(context, rollout.revision ?? 0);
  const release = ended(revision.release, rollout, { status: 'uninstalled', description: 'Uninstallation complete' });
  return [...superseded, await context.store.update(revision, release, { checkpoint: null })];
}

/**
 * Helm cannot upgrade from a manifest that names an API which the server has dropped. This moves such objects to a
 * served version in the stored manifest, or drops them where there is none. Resolves with whether it changed anything.
 */
export async function moveToServedApis({ kube, store }: RolloutContext, number: number): Promise<boolean> {
  const revision = await store.load(number);
  if (!revision) return false;
  kube.forgetDiscovery();
  let changed = false;
  const served = [];
  for (const entry of parseManifest(revision.release.manifest ?? '')) {
    const { apiVersion, kind } = entry.object;
    const same = await kube.typeOf(apiVersion, kind);
    const type = same ?? (await kube.typeInGroup(presentGroup(entry.object), kind));
    changed ||= !same;
    if (type) served.push({ ...entry, object: { ...entry.object, apiVersion: apiVersionOf(type) } });
  }
  if (changed) await store.update(revision, { ...revision.release, manifest: formatManifest(served) });
  return changed;
}

async function markSuperseded({ store }: RolloutContext, numbers: number[]): Promise<LoadedRevision[]> {
  const written = [];
  for (const number of numbers) written.push(await store.setStatus(number, 'superseded'));
  return written.filter((revision) => revision !== undefined);
}

function ended(release: HelmRelease, rollout: Rollout, info: Partial<HelmRelease['info']>): HelmRelease {
  const method = isApplying(rollout) ? { apply_method: applyMethodOf(rollout) } : {};
  return { ...withHookRuns(release, rollout), info: { ...release.info, ...info }, ...method };
}

export function applyMethodOf({ clientSide }: ApplyRollout): HelmRelease['apply_method'] {
  return clientSide ? 'csa' : 'ssa';
}

/** The release with what its hooks did in this rollout, as `helm status` shows it. */
function withHookRuns(release: HelmRelease, { hookRuns }: Rollout): HelmRelease {
  return {
    ...release,
    hooks: release.hooks?.map((hook, index) =>
      hookRuns[index] ? { ...hook, last_run: hookRuns[index], delete_policies: deletePolicies(hook) } : hook,
    ),
  };
}
