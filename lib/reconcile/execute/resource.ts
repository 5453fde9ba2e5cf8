import { heldFinalizers } from '../../dialects/dialect.ts';
import { digestOfInputs, readSpec } from '../../dialects/read-spec.ts';
import { namespaces, serviceAccounts } from '../../kube/types.ts';
import type { Executors } from '../../release/commands.ts';
import { releaseInHand } from '../../release/observation.ts';
import { knownPackages } from '../../release/packages.ts';
import { setFinalizers } from '../finalizers.ts';
import type { Worker } from '../worker.ts';
import { ordersFor } from '../../records/orders.ts';
import { readPausesForPass } from '../../records/pauses.ts';
import { changesSince, printOf } from '../input-changes.ts';

/** The resource and its inputs. */
export const resourceExecutors = {
  async 'read-spec'({ dialect, resource, inputs, secrets, watched }, _, { state }) {
    const spec = await readSpec(dialect, resource, inputs);
    secrets.addValues(spec.values);
    const read = { resource, spec, objects: [...watched.values()].filter((object) => object !== undefined) };
    const print = printOf(read);
    const changes = changesSince(state.print, print, read, state.revisions.length === 0 && !state.owned);
    return { spec, inputs: digestOfInputs(resource.metadata, spec), print, changes };
  },

  async 'read-pause'({ records, lock }) {
    const { key } = lock.record.record;
    const [metadata, { pauses }] = await Promise.all([
      records.kube.getMetadata(records.addressOf(key)),
      readPausesForPass(records),
    ]);
    return ordersFor(metadata ?? lock.record.metadata, key, pauses, Date.now()).pause;
  },

  'restore-order': ({ records, lock }, { order }) =>
    records.annotate(lock.record.record.key, { rollback: JSON.stringify(order) }),

  async 'resolve-chart'({ services, signal, kube, materials }, { spec, retryToken }, pass) {
    const refreshToken = [spec.chart.refreshToken, retryToken].filter(Boolean).join(' ') || undefined;
    const source = { ...spec.chart, refreshToken };
    return (materials.resolved = await services.sources.resolve(source, { signal, kube }, knownPackages(pass)));
  },

  async 'load-chart'(worker, { spec }) {
    const { services, signal, kube, materials } = worker;
    const chart = await services.sources.load(spec.chart, worker.material('resolved'), { signal, kube });
    Object.assign(materials, { chart, crds: undefined });
    const { name, version, filesDigest, crdsArchive } = chart;
    return { name, version, filesDigest, hasCrds: crdsArchive !== undefined };
  },

  'check-dependencies': ({ dialect, resource, inputs }) => dialect.checkDependencies?.(resource, inputs),

  async 'find-dependants'({ dialect, resource, inputs }) {
    const dependants = (await dialect.findDependants?.(resource, inputs)) ?? [];
    // One without a finalizer has nothing to uninstall.
    return dependants
      .filter(({ metadata }) => heldFinalizers(dialect, metadata).length > 0)
      .map(({ kind, metadata: { namespace, name, deletionTimestamp } }) => ({
        name: `${kind} ${namespace}/${name}`,
        isDeleting: deletionTimestamp !== undefined,
      }));
  },

  async 'check-dismantling'({ kube }, _, pass) {
    const { target, actor } = releaseInHand(pass);
    const { serviceAccount } = actor;
    for (const name of new Set([
      target.namespace,
      target.storageNamespace,
      serviceAccount?.namespace ?? target.namespace,
    ])) {
      const namespace = await kube.getMetadata({ type: namespaces, name });
      if (!namespace || namespace.deletionTimestamp) return true;
    }
    return serviceAccount !== undefined && !(await kube.getMetadata({ type: serviceAccounts, ...serviceAccount }));
  },

  async 'set-finalizers'(worker, { keep }) {
    const { dialect, resource } = worker;
    const peers = heldFinalizers(dialect, resource.metadata).filter((name) => dialect.peerFinalizers.includes(name));
    return { isGone: !(await setFinalizers(worker, { own: [dialect.finalizer], peer: peers, none: [] }[keep])) };
  },

  'clean-up-peer': ({ dialect, resource, kube }) => dialect.afterUninstall?.(resource, kube),
} satisfies Partial<Executors<Worker>>;
