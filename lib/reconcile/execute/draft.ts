import type { ManifestObject } from '../../helm/manifest.ts';
import type { HelmRelease } from '../../helm/release.ts';
import { renderCrds } from '../../helm/render.ts';
import type { Executors } from '../../release/commands.ts';
import { isAsLeft } from '../../release/history.ts';
import { identityOf } from '../../release/object.ts';
import { entriesOf } from '../../release/observation.ts';
import type { ReleaseSpec } from '../../release/spec.ts';
import type { RolloutContext } from '../../rollout/context.ts';
import { loadRevision } from '../../rollout/objects/manifest.ts';
import { hasSameFiles, hasSameInputs } from '../../rollout/prepare/compare.ts';
import { installCrds } from '../../rollout/prepare/crds.ts';
import { createNamespace } from '../../rollout/prepare/namespace.ts';
import { renderOver, renderRequest } from '../../rollout/prepare/render.ts';
import { asPending, checkRevision, prepareRollback, storable } from '../../rollout/prepare/revision.ts';
import type { Worker } from '../worker.ts';
import { fullInventory } from '../../release/plan.ts';
import { secretPathsOf } from '../../values/secret-paths.ts';
import { learnSecrets } from './history.ts';

/** The next revision, up to the moment that it can be stored. */
export const draftExecutors = {
  async 'install-crds'(worker, { spec, action }, pass) {
    const context = worker.context(pass);
    return installCrds(context, await chartCrds(worker, context, spec, action), spec, spec[action]);
  },

  async render(worker, command, pass) {
    const context = worker.context(pass);
    const chart = worker.material('chart');
    const render = async (): Promise<HelmRelease> =>
      (worker.materials.rendered = await renderOver(context, command, chart));
    if (command.compareWith === undefined) return render().then(() => ({}));
    if (isAsLeft(pass.state.revisions[0], entriesOf(pass).at(-1))) {
      const own = await loadRevision(context, command.compareWith);
      return { hasSameInputs: await hasSameFiles(own.release, chart, render) };
    }
    const rendered = await render();
    return { hasSameInputs: hasSameInputs((await loadRevision(context, command.compareWith)).release, rendered) };
  },

  async preflight(worker, command, pass) {
    const { spec, action, revision, baseline } = command;
    const context = worker.context(pass);
    // An earlier rollout of this pass may have changed any of them.
    context.live.clear();
    const release = asPending(worker.material('rendered'), command);
    // A namespace that is made here was not there before the release, although the apply will find it.
    const namespace = identityOf({ apiVersion: 'v1', kind: 'Namespace', name: release.namespace });
    const isNew = action === 'install' && spec.install.createNamespace && (await createNamespace(context, release));
    if (isNew) context.live.set(namespace, undefined);
    const prepared = await checkRevision(context, release, command, () => chartCrds(worker, context, spec, action));
    if (isNew) context.live.delete(namespace);
    const follows = action === 'upgrade' ? await context.store.load(revision - 1) : undefined;
    // Values that are reused may come from the deployed revision as well as from the last.
    const sources =
      action === 'upgrade' && spec.upgrade.reuseValues
        ? entriesOf(pass).filter(({ number }) => number >= (baseline ?? 0))
        : [];
    const carried = sources.flatMap(({ secretPaths }) => secretPaths ?? []);
    const secretPaths = sources.every((entry) => entry.secretPaths) ? secretPathsOf(spec.values, carried) : undefined;
    worker.materials.storable = await storable(context, release, prepared, follows, secretPaths);
    return prepared;
  },

  async 'prepare-rollback'(worker, command, pass) {
    const context = worker.context(pass);
    context.live.clear();
    await learnSecrets(worker, await loadRevision(context, command.to.number), pass);
    worker.materials.storable = await prepareRollback(context, command, fullInventory(pass));
    return worker.materials.storable.prepared;
  },
} satisfies Partial<Executors<Worker>>;

async function chartCrds(
  worker: Worker,
  context: RolloutContext,
  spec: ReleaseSpec,
  action: 'install' | 'upgrade',
): Promise<ManifestObject[]> {
  return (worker.materials.crds ??= await renderCrds(renderRequest(spec, worker.material('chart'), action), context));
}
