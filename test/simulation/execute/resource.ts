// The record, the resource and its inputs, and the claim.
import { removalOf, specOf } from '../charts.ts';
import type { Obj, Resource } from '../model.ts';
import { checkClaim } from '../rules.ts';
import { type Executors, failIf, inHand, nothing, type Turn } from './turn.ts';

export function factsOf(resource: Resource, retryToken?: string): Obj {
  const {
    key,
    uid,
    generation,
    wanted,
    finalizer,
    isSuspended = false,
    isDisowned = false,
    isDeleting = false,
  } = resource;
  return {
    ...{ key, uid, generation, kind: 'Release', presence: 'present', finalizer, isSuspended, isDisowned, isDeleting },
    isManaged: resource.isManaged && !(isDeleting && finalizer === 'none'),
    requests: { reconcile: resource.force, force: resource.force },
    retryToken,
    removal: removalOf(wanted),
    asksForReinstall: wanted.asksForReinstall ?? false,
    mayHaveDependants: wanted.style === 'flux',
    showsInstall: ({ target, firstDeployed }) =>
      finalizer === 'peer' || (resource.shows?.name === target.name && resource.shows.firstDeployed === firstDeployed),
    mayAdopt: () => true,
  };
}

function holderOf({ model, resource, watches }: Turn, { name }: Obj) {
  watches.set(`claim ${name}`, () => model.claims.get(name));
  const holder = model.claims.get(name);
  const record = holder && model.records.get(holder);
  const hasRelease = holder === resource.key || record?.isLocked || record?.state.target?.name === name;
  return { holder: hasRelease ? holder : undefined };
}

export const resourceExecutors: Executors = {
  save({ model, record }, { step }, { state }) {
    Object.assign(record, { state, step: step ?? record.step });
    model.backups.records.push({ ...record, isLocked: false });
  },
  'summarise-revisions': () => ({}),
  'show-progress': nothing,
  pause: ({ model }, { ms }) => void (model.now += ms),
  'send-dead-letter': ({ model }) => failIf(model.has('queue'), 'Transient', 'the queue is down'),
  notify: ({ model }) => failIf(model.has('queue'), 'Transient', 'the topic is down'),

  'read-spec'({ model, resource: { uid, generation, wanted }, watches }) {
    watches.set('values', () => model.has('values'));
    failIf(wanted.isBroken, 'Permanent', 'the spec is not valid');
    failIf(model.has('values'), 'Blocked', 'a Secret does not exist', { step: 'values' });
    return { spec: specOf(wanted), inputs: `${uid}/${generation}/${wanted.values.edition}` };
  },
  'read-pause': ({ record }) => record.orders?.pause,
  'restore-order': ({ record }, { order }) => void (record.orders = { ...record.orders, rollback: order }),
  'resolve-chart'({ model, resource }) {
    failIf(model.has('source'), 'Transient', 'the repository is down');
    failIf(model.has('unpublished'), 'Permanent', 'the repository has no such version');
    return { id: resource.wanted.chartName };
  },
  'load-chart': ({ resource: { wanted } }) => ({
    name: wanted.chartName,
    version: '1.0.0',
    hasCrds: wanted.values.extra === 'crds',
  }),
  'check-dependencies': ({ model }) => failIf(model.has('dependency'), 'Blocked', 'a dependency is not ready'),
  'find-dependants': ({ model, resource }) =>
    [...model.resources.values()]
      .filter(({ key, finalizer }) => key > resource.key && finalizer !== 'none')
      .map(({ key, isDeleting }) => ({ name: key, isDeleting })),
  'check-dismantling': () => false,
  'set-finalizers'({ model, resource }, { keep }) {
    const live = model.resources.get(resource.key);
    if (live?.uid !== resource.uid || (live.isDeleting && keep === 'own' && live.finalizer !== 'own'))
      return { isGone: true };
    if (keep !== 'peer' || live.finalizer === 'own') live.finalizer = keep === 'own' ? 'own' : 'none';
    model.removeIfFree(live);
    return { isGone: false };
  },
  'clean-up-peer': nothing,

  'read-claim': (turn, _, pass) => holderOf(turn, inHand(pass)),
  'take-claim'(turn, _, pass) {
    const { model, resource } = turn;
    const target = inHand(pass);
    const { holder } = holderOf(turn, target);
    if (holder) return { holder };
    if (pass.observed.claim) checkClaim(model, resource, target);
    model.claims.set(target.name, resource.key);
    model.backups.claims.push([target.name, resource.key]);
    return { holder: resource.key };
  },
  'release-claim'({ model, resource, watches }, _, { state: { target } }) {
    watches.delete(`claim ${target?.name}`);
    if (target && model.claims.get(target.name) === resource.key) model.claims.delete(target.name);
  },
  'check-destination': (turn, { target }) => holderOf(turn, target),
  'find-twin'({ model }, _, pass) {
    const target = inHand(pass);
    const twin = { ...target, driver: target.driver === 'secret' ? 'configmap' : 'secret' };
    return { found: model.isInstalled(twin) ? twin : undefined };
  },
  'find-rivals'({ model, resource, watches }, _, pass) {
    const rivals = [...model.resources.values()].filter(
      ({ key, isManaged, finalizer, wanted }) =>
        key !== resource.key && isManaged && finalizer !== 'none' && wanted.release === inHand(pass).name,
    );
    for (const { key } of rivals) watches.set(key, () => JSON.stringify(model.resources.get(key)));
    return rivals.map((rival) => factsOf({ ...rival }));
  },
};
