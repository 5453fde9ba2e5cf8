import { ReleaseError } from '../../failures/failure.ts';
import type { Notes } from '../../helm/annotations.ts';
import type { ManifestObject } from '../../helm/manifest.ts';
import type { HelmRelease } from '../../helm/release.ts';
import type { LoadedRevision } from '../../helm/storage.ts';
import type { CommandOf, Preflight } from '../../release/commands.ts';
import { identityOf, type ObjectRef, withoutRefs } from '../../release/object.ts';
import type { Prepared } from '../../release/observation.ts';
import { originOf } from '../../release/revisions.ts';
import type { ApplyRollout } from '../../release/state.ts';
import { appliedClientSide, newApplyRollout } from '../../release/steps.ts';
import { timestamp } from '../../util/duration.ts';
import type { RolloutContext } from '../context.ts';
import { describeRevision } from '../history/read.ts';
import { applyMethodOf } from '../history/write.ts';
import { forEachObject } from '../objects/batches.ts';
import { contentsOf, liveMetadata, loadRevision, objectsOf, unplacedRef } from '../objects/manifest.ts';
import { importRefusal, isKept, ownerReferenceTo } from '../objects/marks.ts';
import { fallbackWarning } from '../objects/send.ts';
import { preflight } from './preflight.ts';
import type { SecretPaths } from '../../values/secret-paths.ts';

const maxWarnings = 10;

/** A revision that is ready to be stored, with the call that stores it. */
export interface Storable {
  prepared: Prepared;
  store(notes: Notes): Promise<LoadedRevision>;
}

/** The rollout that an install or an upgrade starts with, before preflight has had its say. */
export async function rolloutFor(context: RolloutContext, request: Preflight): Promise<ApplyRollout> {
  const { spec, action, revision } = request;
  const follows = action === 'upgrade' ? await context.store.load(revision - 1) : undefined;
  const followsClientSide = follows !== undefined && follows.release.apply_method !== 'ssa';
  return newApplyRollout(spec, action, { ...request, followsClientSide }, Date.now());
}

/** A render as the pending revision that it is to become. */
export function asPending(rendered: HelmRelease, { action, revision }: Preflight): HelmRelease {
  if (action === 'upgrade' && rendered.version !== revision) {
    throw new ReleaseError('Transient', `someone else stored revision ${rendered.version - 1} during the render`);
  }
  const description = action === 'install' ? 'Initial install underway' : 'Preparing upgrade';
  return { ...rendered, version: revision, info: { ...rendered.info, status: `pending-${action}`, description } };
}

/**
 * Checks a rendered revision against the cluster, and works out its rollout. It writes nothing, so `helmq diff` runs it
 * too. `chartCrds` gives the objects of the chart's `crds/`, and is called only if something may be pruned.
 */
export async function checkRevision(
  context: RolloutContext,
  release: HelmRelease,
  request: Preflight,
  chartCrds: () => Promise<ManifestObject[]>,
): Promise<Prepared> {
  const { spec, action, inventory, crdRefusals } = request;
  const planned = await rolloutFor(context, request);
  const findings = await preflight(
    context,
    release,
    { ...planned, clientSide: planned.clientSide || crdRefusals.length > 0 },
    request,
  );
  const refusals = [...crdRefusals, ...findings.refusals];
  const { objects, kept } = await contentsOf(context, release, 'refuse');
  const mayPrune = withoutRefs(inventory, objects).length > 0;
  const rollout = {
    ...(refusals.length > 0 ? appliedClientSide(planned) : planned),
    added: spec[action].cleanupOnFail ? findings.added : [],
    crds: mayPrune ? (await chartCrds()).map(({ object }) => unplacedRef(object, release)) : undefined,
  };
  return {
    rollout,
    objects,
    revision: describeRevision(release, action),
    existing: existingAmong(context, withoutRefs(objects, kept)),
    warnings: [...new Set(refusals.map((reason) => fallbackWarning(context, reason)))].slice(0, maxWarnings),
  };
}

/** From what preflight has read. */
function existingAmong({ live }: RolloutContext, refs: ObjectRef[]): ObjectRef[] {
  return refs.filter((ref) => {
    const metadata = live.get(identityOf(ref));
    return metadata && !metadata.deletionTimestamp && !isKept(metadata);
  });
}

/** A rollback is a new revision with an earlier one's manifest. */
export async function prepareRollback(
  context: RolloutContext,
  { spec, id, from, to, isOrdered }: CommandOf<'prepare-rollback'>,
  inventory: ObjectRef[],
): Promise<Storable> {
  const stored = await loadRevision(context, to.number);
  const revision = from.number + 1;
  const info = {
    first_deployed: from.firstDeployed,
    last_deployed: timestamp(),
    status: 'pending-rollback',
    description: `Rollback to ${to.number}`,
    notes: stored.release.info.notes,
  } as const;
  const release = { ...stored.release, version: revision, info };
  const placement = { id, revision, baseline: from.number, followsClientSide: stored.release.apply_method !== 'ssa' };
  const placed = await objectsOf(context, release, 'refuse');
  const objects = placed.map(({ ref }) => ref);
  // An object that the release dropped long ago may be someone else's by now.
  const dropped = new Set(isOrdered ? withoutRefs(objects, inventory) : []);
  await forEachObject(
    placed.filter(({ ref }) => dropped.has(ref)),
    async (each) => {
      const metadata = await liveMetadata(context, each);
      const refusal = metadata && importRefusal(each.ref, metadata, release);
      if (refusal) throw refusal;
    },
  );
  const live = spec.rollback.cleanupOnFail && (await forEachObject(placed, (each) => liveMetadata(context, each)));
  const added = live ? objects.filter((_, index) => !live[index]) : [];
  const prepared = {
    rollout: {
      ...newApplyRollout(spec, 'rollback', placement, Date.now()),
      ...(isOrdered ? { isOrdered } : { isRemedy: true }),
      added,
    },
    revision: { ...describeRevision(release, 'rollback'), ...originOf(to), action: 'rollback' as const },
    ...{ objects, existing: [], warnings: [] },
  };
  return storable(context, release, prepared, stored, stored.secretPaths);
}

/** Encodes the revision. Helm carries a release's own labels on from the revision that a new one `follows`. */
export async function storable(
  { store }: RolloutContext,
  release: HelmRelease,
  prepared: Prepared,
  follows: LoadedRevision | undefined,
  secretPaths: SecretPaths | undefined,
): Promise<Storable> {
  const { rollout } = prepared;
  release.apply_method = applyMethodOf(rollout);
  const owner = rollout.ownership && ownerReferenceTo(rollout.ownership, store.target.storageNamespace);
  const extras = { labels: follows?.metadata.labels, ownerReferences: owner && [owner] };
  const create = await store.prepare(release, extras);
  return { prepared, store: (notes) => create({ ...notes, secretPaths }) };
}
