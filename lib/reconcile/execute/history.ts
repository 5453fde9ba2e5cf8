import type { LoadedRevision } from '../../helm/storage.ts';
import type { Executors } from '../../release/commands.ts';
import { entriesOf, type Pass } from '../../release/observation.ts';
import { decodeRevisions, readHistory, shown } from '../../rollout/history/read.ts';
import {
  markAborted,
  markDeployed,
  markTested,
  markUninstalled,
  markUninstalling,
} from '../../rollout/history/write.ts';
import { contentsOf, loadRevision } from '../../rollout/objects/manifest.ts';
import type { Worker } from '../worker.ts';
import { secretLayerOf } from '../../values/secret-paths.ts';

/** Helm's storage. */
export const historyExecutors = {
  'read-history': (worker, { around }, pass) => readHistory(worker.context(pass), around),

  'decode-revisions': (worker, { inventoried }, pass) =>
    decodeRevisions(worker.context(pass), entriesOf(pass), inventoried),

  async 'read-contents'(worker, { revision, mustBeServed }, pass) {
    const context = worker.context(pass);
    const stored = await loadRevision(context, revision);
    await learnSecrets(worker, stored, pass);
    return contentsOf(context, stored.release, mustBeServed ? 'refuse' : 'any-version');
  },

  'store-revision': async (worker, { rollout, mark }) => ({
    written: [await worker.material('storable').store({ rolloutId: rollout.id, mark, checkpoint: rollout })],
  }),

  async checkpoint(worker, { revision, rollout, mark }, pass) {
    const context = worker.context(pass);
    const stored = await loadRevision(context, revision);
    return { written: [await context.store.update(stored, stored.release, { mark, checkpoint: rollout })] };
  },

  async 'set-status'(worker, { revision, status, description }, pass) {
    const context = worker.context(pass);
    const stored = await loadRevision(context, revision);
    return { written: [(await context.store.setStatus(revision, status, description)) ?? stored] };
  },

  async 'mark-deployed'(worker, { rollout, mark, supersede }, pass) {
    const context = worker.context(pass);
    const written = await markDeployed(context, rollout, mark, supersede);
    return { written, chartNotes: shown(context, written[0]?.release.info.notes) };
  },

  'mark-aborted': async (worker, { rollout }, pass) => ({ written: await markAborted(worker.context(pass), rollout) }),

  'mark-tested': async (worker, { rollout, mark }, pass) => ({
    written: await markTested(worker.context(pass), rollout, mark),
  }),

  'mark-uninstalling': async (worker, { revision, mark }, pass) => ({
    written: await markUninstalling(worker.context(pass), revision, mark),
  }),

  'mark-uninstalled': async (worker, { rollout, supersede }, pass) => ({
    written: await markUninstalled(worker.context(pass), rollout, supersede),
  }),
} satisfies Partial<Executors<Worker>>;

/**
 * A hook's log may print a value that came from a Secret. Where the pass has not read the values, it reads them now, and
 * if it cannot, it masks all that the revision was given.
 */
export async function learnSecrets(
  { dialect, resource, inputs, secrets }: Worker,
  { release, secretPaths }: LoadedRevision,
  { observed }: Pass,
): Promise<void> {
  // After a rollback they are those of a Secret as it once was.
  if (secretPaths?.length) secrets.addValues([secretLayerOf(release.config, secretPaths)]);
  if (observed.spec) return;
  const quietly = { ...inputs, watch: inputs.peek.bind(inputs) };
  const spec = observed.specFault ? undefined : await dialect.readSpec(resource, quietly).catch(() => undefined);
  secrets.addValues(spec?.values ?? [secretLayerOf(release.config, [[]])]);
}
