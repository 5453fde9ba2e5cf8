// All that people and the cluster do to a release behind helmq's back.
import { sinceLastUninstall, wasDeployed } from '../../lib/release/history.ts';
import { flaws, idOf, type Values, type Wanted } from './charts.ts';
import type { Model, Obj, Resource } from './model.ts';

const keys = ['releases/apps/a', 'releases/apps/b'];
const releases = ['db', 'db', 'db', 'web'];

function newValues(model: Model): Values {
  return {
    edition: Number(model.newId()),
    flaw: model.chance(0.35) ? model.pick(Object.keys(flaws) as Values['flaw'][]) : undefined,
    extra: model.pick([undefined, 'manifest', 'manifest', 'hook', 'crds'] as const),
    hasHooks: model.chance(0.4),
  };
}

function newWanted(model: Model): Wanted {
  const style = model.pick(['k3s', 'flux', 'operator'] as const);
  const remedies = { k3s: ['none'], flux: ['none', 'rollback', 'uninstall'], operator: ['rollback'] } as const;
  return {
    ...{ style, release: model.pick(releases), driver: 'secret', chartName: 'app', values: newValues(model) },
    retries: model.pick([0, 1]),
    upgradeRemedy: model.pick(remedies[style]),
    maxHistory: model.pick([2, 3, 10]),
    ...(style === 'flux' && {
      keepHistory: model.chance(0.2),
      hasTests: model.chance(0.4),
      asksForReinstall: model.chance(0.5),
    }),
  };
}

function create(model: Model, wanted: Wanted, more: Partial<Resource> = {}) {
  const key = keys.find((each) => !model.resources.has(each));
  if (!key) return undefined;
  const uid = model.newId();
  const resource: Resource = {
    key,
    uid,
    lineage: uid,
    generation: 1,
    wanted,
    finalizer: 'none',
    isManaged: true,
    ...more,
  };
  model.resources.set(key, resource);
  return resource;
}

/** Acts on one of the resources that there are, and resolves to false if there is none. */
const onResource = (act: (resource: Resource, model: Model) => unknown) => (model: Model) => {
  const resource = model.pick([...model.resources.values()]);
  return resource !== undefined && act(resource, model) !== false;
};

const edit = (change: (wanted: Wanted, model: Model) => Partial<Wanted> | false) =>
  onResource((resource, model) => {
    const changed = change(resource.wanted, model);
    return (
      changed &&
      Object.assign(resource, { wanted: { ...resource.wanted, ...changed }, generation: resource.generation + 1 })
    );
  });

/** Helm drops helmq's annotations from each revision that it writes. */
function helmWrites(model: Model, target: Obj, { rolloutId, mark, checkpoint, ...revision }: Obj, status: string) {
  return model.write(target, { ...revision, status });
}

function helmDeploys(model: Model, name: string, chartName: string, values: Values, status = 'deployed') {
  const target = { name };
  const before = sinceLastUninstall(model.history(target));
  if (before.length === 0) model.lives.set(name, { owners: new Set(), backups: [] });
  const revision = model.newRevision(target, chartName, values);
  const written = helmWrites(
    model,
    target,
    { ...revision, firstDeployed: before.at(-1)?.firstDeployed ?? revision.firstDeployed },
    status,
  );
  for (const ref of revision.contents.objects) model.objects.set(idOf(ref), name);
  for (const old of before)
    if (status === 'deployed' && old.status === status) helmWrites(model, target, old, 'superseded');
  Object.assign(model.lives.get(name)!, { hasRun: true, isBeingUninstalled: false });
  return written;
}

/** Changes the orders on one of the records, as a command does. */
const order = (change: (record: Obj, order: Obj, model: Model) => object | false) =>
  onResource(({ key }, model) => {
    const record = model.records.get(key);
    const changed = record && change(record, { by: 'ada', at: model.newId() }, model);
    return Boolean(changed) && (record.orders = { ...record.orders, ...changed });
  });

const onRelease = (act: (model: Model, name: string, history: Obj[]) => unknown) => (model: Model) => {
  const name = model.pick(releases);
  const isElsewhere = model.history({ name, driver: 'configmap' }).length > 0;
  return !isElsewhere && act(model, name, sinceLastUninstall(model.history({ name }))) !== false;
};

const trouble = (name: string) => (model: Model) =>
  model.troubles.set(name, model.now + model.pick([1000, 8000, 40_000]));
const troubles =
  'values source unpublished dependency capabilities quota admission webhook deletion finalizer rights queue outage memory';

/** Each resolves to false if it does not apply to the cluster as it is. */
export const disturbances: Record<string, (model: Model) => unknown> = {
  create: (model) => create(model, newWanted(model)) ?? false,
  'change a Secret': onResource(
    (resource, model) => (resource.wanted = { ...resource.wanted, values: newValues(model) }),
  ),
  duplicate: onResource(({ wanted }, model) => create(model, { ...wanted, values: newValues(model) }) ?? false),
  'name a release of the CLI': onRelease((model, release, history) => {
    const { chartName, values } = history.at(-1) ?? {};
    return Boolean(
      values && create(model, { ...newWanted(model), release, chartName, ...(model.chance(0.5) && { values }) }),
    );
  }),
  'move in from a peer': onRelease((model, release, history) => {
    if (history.length > 0 || model.lives.has(release)) return false;
    const wanted = { ...newWanted(model), release };
    const resource = create(model, wanted, { finalizer: wanted.style === 'k3s' ? 'peer' : 'own' });
    if (!resource) return false;
    const { firstDeployed } = helmDeploys(model, release, 'app', model.chance(0.5) ? wanted.values : newValues(model));
    if (wanted.style !== 'k3s') resource.shows = { name: release, firstDeployed };
    model.lives.get(release)!.owners.add(resource.lineage);
  }),

  edit: edit((_, model) => ({ values: newValues(model), isBroken: false })),
  'edit the policy': edit(({ retries }) => ({ retries: 1 - retries })),
  'break the spec': edit(() => ({ isBroken: true })),
  move: edit(({ release, style }) => style !== 'operator' && { release: release === 'db' ? 'web' : 'db' }),
  'change the driver': edit(
    ({ driver, style }) => style === 'k3s' && { driver: driver === 'secret' ? 'configmap' : 'secret' },
  ),
  'rename the chart': edit(({ chartName }) => ({ chartName: chartName === 'app' ? 'other' : 'app' })),
  delete: onResource((resource, model) => {
    if (resource.isDeleting) return false;
    model.removeIfFree(Object.assign(resource, { isDeleting: true, generation: resource.generation + 1 }));
  }),
  'remove the finalizer': onResource(
    (resource, model) => resource.isDeleting === true && model.resources.delete(resource.key),
  ),
  'suspend or resume': onResource((resource) => {
    return (
      resource.wanted.style === 'flux' &&
      Object.assign(resource, { isSuspended: !resource.isSuspended, generation: resource.generation + 1 })
    );
  }),
  'disown or take back': onResource((resource) => void (resource.isDisowned = !resource.isDisowned)),
  'opt out or in': onResource((resource) => void (resource.isManaged = !resource.isManaged)),
  retry: onResource(({ key }, model) => model.records.has(key) && (model.records.get(key).retry = model.newId())),
  force: onResource((resource, model) => resource.wanted.style === 'flux' && (resource.force = model.newId())),
  'helmq pause': order((_, given) => ({ pause: { ...given, scope: 'release' } })),
  'helmq resume': order(({ orders }) => Boolean(orders) && { pause: undefined, rollback: undefined }),
  'helmq rollback': order(({ state }, given, model) => {
    const to = model.pick(model.history(state.target ?? {}))?.number;
    return to !== undefined && { rollback: { ...given, to } };
  }),

  'helm install': onRelease(
    (model, name, history) => history.length === 0 && helmDeploys(model, name, 'app', newValues(model)),
  ),
  'helm upgrade': onRelease((model, name, history) => {
    const status = model.pick(['deployed', 'deployed', 'failed', 'pending-upgrade']);
    return /deployed|failed/.test(history.at(-1)?.status) && helmDeploys(model, name, 'app', newValues(model), status);
  }),
  'helm rollback': onRelease(
    (model, name, history) => history.length > 1 && helmDeploys(model, name, history[0].chartName, history[0].values),
  ),
  'helm uninstall': onRelease((model, name, history) => {
    if (history.length === 0) return false;
    model.removeObjects(name);
    model.setHistory({ name }, []);
    model.lives.delete(name);
  }),

  'lose a record': (model) =>
    model.records.size > 0 && (model.deleteRecord(model.pick([...model.records.keys()])), true),
  'lose a claim': (model) => model.claims.delete(model.pick(releases)),
  'lose all state': (model) => keys.forEach((key) => model.deleteRecord(key)),
  'lose the Secrets': onRelease((model, name, history) => history.length > 0 && model.setHistory({ name }, [])),
  'lose the newest Secret': onRelease(
    (model, name, history) => history.length > 1 && model.setHistory({ name }, history.slice(0, -1)),
  ),
  'restore a stale record'(model) {
    const record = model.pick(model.backups.records);
    return record !== undefined && model.records.set(record.key, { ...record, woke: undefined });
  },
  'restore a stale claim': (model) =>
    model.backups.claims.length > 0 && model.claims.set(...model.pick(model.backups.claims)),
  'restore stale Secrets': onRelease((model, name) => {
    const history = model.pick(model.lives.get(name)?.backups ?? []);
    if (!history) return false;
    model.setHistory(
      { name },
      history.map((revision) => ({ ...revision, uid: model.newId() })),
    );
    // What happened after the backup was noted only on these Secrets, so nobody can be held to it.
    model.hookRuns.clear();
    const life = model.lives.get(name)!;
    life.hasRun &&= history.some(wasDeployed);
    life.isBeingUninstalled ||= history.at(-1).status === 'uninstalling';
  }),
  'restore a backup'(model) {
    const isFromGit = model.chance(0.3);
    for (const resource of model.resources.values()) {
      resource.uid = model.newId();
      if (isFromGit && !resource.isDeleting) Object.assign(resource, { finalizer: 'none', shows: undefined });
    }
    for (const [name, history] of model.storage)
      model.storage.set(
        name,
        history.map((revision) => ({ ...revision, uid: model.newId() })),
      );
    if (model.chance(0.5)) model.objects.clear();
    if (model.chance(0.5)) keys.forEach((key) => model.deleteRecord(key));
  },

  ...Object.fromEntries(troubles.split(' ').map((name) => [`trouble: ${name}`, trouble(name)])),
};

/** Edits and deletions are what most of a release's life is made of. */
const weighted = [
  ...Object.keys(disturbances),
  ...Array(7).fill('edit'),
  ...Array(3).fill('delete'),
  ...Array(3).fill('helmq rollback'),
  'helmq pause',
  'create',
  'duplicate',
  'move',
];

export function disturb(model: Model, choices = weighted) {
  for (let attempt = 0; attempt < 20; attempt++) {
    const name = model.pick(choices);
    if (disturbances[name](model) === false) continue;
    model.seen.add(name);
    return void model.trace.push({
      at: model.now,
      disturbance: name,
      resources: [...model.resources.values()].map((each) => ({ ...each })),
    });
  }
}
