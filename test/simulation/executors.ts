// The commands, carried out against the model. As in lib/reconcile/execute, none of them makes a choice.
import { baselineRevision, sinceLastUninstall } from '../../lib/release/history.ts';
import { releaseInHand } from '../../lib/release/observation.ts';
import { originOf } from '../../lib/release/revisions.ts';
import { newApplyRollout } from '../../lib/release/steps.ts';
import { flaws, idOf, removalOf, specOf } from './charts.ts';
import type { Model, Obj, Resource } from './model.ts';
import { checkClaim, checkDeletion, checkHookRun } from './rules.ts';

/** One worker's pass. `resource` is as it was read at the start, and `watches` is what wakes the release. */
export interface Turn {
  model: Model;
  resource: Resource;
  record: Obj;
  watches: Map<string, () => unknown>;
  revision?: Obj;
}

/** A command's error. It is no `Error`, because a stack costs more than a whole pass. */
export class Failed {
  fault: Obj;

  constructor(kind: string, cause: string, more: object = {}) {
    this.fault = { kind, cause, ...more };
  }
}

function failIf(condition: unknown, ...fault: ConstructorParameters<typeof Failed>) {
  if (condition) throw new Failed(...fault);
}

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

const inHand = (pass: Obj) => releaseInHand(pass).target;

function stored({ model }: Turn, pass: Obj, number: number) {
  const revision = model.history(inHand(pass)).find((each) => each.number === number);
  failIf(!revision, 'Transient', `revision ${number} is gone`);
  return revision;
}

/** A write fails if anyone else has written the revision since the pass read it. */
function update(turn: Turn, pass: Obj, number: number, change: object) {
  const revision = stored(turn, pass, number);
  const read = pass.observed.history.entries.find((entry) => entry.number === number);
  failIf(read?.resourceVersion !== revision.resourceVersion, 'Transient', 'conflict');
  return turn.model.write(inHand(pass), { ...revision, ...change });
}

const supersede = (turn: Turn, pass: Obj, numbers: number[]) =>
  numbers.map((number) => update(turn, pass, number, { status: 'superseded' }));

const checkpointOf = ({ cursor, refused, failingSince, expectedAt, ...rollout }: Obj) => ({ ...rollout, added: [] });

function described({ number, uid, status, chartName, firstDeployed, lastDeployed }: Obj) {
  const action = number === 1 ? 'install' : 'upgrade';
  return { number, uid, status, action, chartName, chartVersion: '1.0.0', firstDeployed, lastDeployed };
}

function holderOf({ model, resource, watches }: Turn, { name }: Obj) {
  watches.set(`claim ${name}`, () => model.claims.get(name));
  const holder = model.claims.get(name);
  const record = holder && model.records.get(holder);
  const hasRelease = holder === resource.key || record?.isLocked || record?.state.target?.name === name;
  return { holder: hasRelease ? holder : undefined };
}

function hookOf(turn: Turn, pass: Obj, { rollout, event }: Obj, position: number) {
  const revision = stored(turn, pass, rollout.revision);
  const { name } = revision.contents.hooks[position];
  return { revision, name, job: `${inHand(pass).name}-${name}`, run: `${revision.serial}/${event}/${name}` };
}

function firstJob(turn: Turn, pass: Obj, hooks: Obj) {
  const jobs = hooks.positions.map((position) => hookOf(turn, pass, hooks, position).job);
  const name = jobs.find((job) => turn.model.jobs.has(job));
  return { jobs, found: name && { object: { kind: 'Job', name }, text: name } };
}

function missing({ model }: Turn, revision: Obj, create: boolean, release: string) {
  const refs = revision.contents.objects.filter((ref) => !model.objects.has(idOf(ref)));
  if (create) for (const ref of refs) model.objects.set(idOf(ref), release);
  return refs;
}

/** Delete and test hooks belong to an attempt, and run again when one that was given up is made anew. */
export function allowNewAttempt(model: Model) {
  for (const run of model.hookRuns) if (/\/(pre-delete|test)\//.test(run)) model.hookRuns.delete(run);
}

const nothing = () => undefined;

export const executors: Record<string, (turn: Turn, command: Obj, pass: Obj) => unknown> = {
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
    return { spec: specOf(wanted), inputs: `${uid}/${generation}` };
  },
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

  'read-history': ({ model }, { around }, pass) =>
    model
      .history(inHand(pass))
      .filter(({ number }) => around === undefined || number === around || number === around + 1),
  'decode-revisions'(_turn, { inventoried }, pass) {
    const { entries } = pass.observed.history;
    const installed = sinceLastUninstall<Obj>(entries);
    const baseline = baselineRevision<Obj>(entries);
    const live = installed.filter(({ number }) => baseline.status !== 'deployed' || number >= baseline.number);
    const objects = live.flatMap(({ uid, contents }) => (inventoried.includes(uid) ? [] : contents.objects));
    return { newest: described(entries.at(-1)), baseline: baseline && described(baseline), objects };
  },
  'read-contents': (turn, { revision }, pass) => stored(turn, pass, revision).contents,
  'store-revision'({ model, resource, revision }, { rollout, mark }, pass) {
    const target = inHand(pass);
    const history = model.history(target);
    failIf(model.has('quota'), 'Transient', 'exceeded quota', { trait: 'refused' });
    failIf(
      history.some(({ number }) => number === rollout.revision),
      'Transient',
      'already exists',
    );
    if (!model.lives.has(target.name)) model.lives.set(target.name, { owners: new Set(), backups: [] });
    const life = model.lives.get(target.name)!;
    const isAnythingThere =
      sinceLastUninstall(history).length > 0 || revision.contents.objects.some((ref) => model.objects.has(idOf(ref)));
    if (!isAnythingThere)
      Object.assign(life, { hasRun: false, isBeingUninstalled: false }).owners.add(resource.lineage);
    const truth = { writer: resource.lineage, isFirst: !life.hasRun, isUpgrade: rollout.action === 'upgrade' };
    const notes = { rolloutId: rollout.id, mark, checkpoint: checkpointOf(rollout) };
    return {
      written: [
        model.write(target, {
          ...revision,
          number: rollout.revision,
          status: `pending-${rollout.action}`,
          ...notes,
          ...truth,
        }),
      ],
    };
  },
  checkpoint: (turn, { revision, rollout, mark }, pass) => ({
    written: [update(turn, pass, revision, { mark, checkpoint: checkpointOf(rollout) })],
  }),
  'set-status': (turn, { revision, status }, pass) => ({
    written: [update(turn, pass, revision, { status, checkpoint: undefined })],
  }),
  'mark-deployed'(turn, { rollout, mark, supersede: numbers }, pass) {
    const revision = stored(turn, pass, rollout.revision);
    const deployed =
      revision.status === 'deployed'
        ? revision
        : update(turn, pass, rollout.revision, { status: 'deployed', mark, checkpoint: undefined });
    const life = turn.model.lives.get(inHand(pass).name)!;
    Object.assign(life, { hasRun: true, isBeingUninstalled: false });
    if (rollout.action !== 'rollback') life.owners.add(turn.resource.lineage);
    return { written: [deployed, ...supersede(turn, pass, numbers)] };
  },
  'mark-aborted'(turn, { rollout }, pass) {
    const revision = turn.model.history(inHand(pass)).find(({ number }) => number === rollout.revision);
    const isApplying = rollout.action !== 'test' && rollout.action !== 'uninstall';
    if (!isApplying) allowNewAttempt(turn.model);
    if (isApplying ? !revision?.status.startsWith('pending-') : !revision?.checkpoint) return { written: [] };
    const status = isApplying ? 'failed' : revision.status;
    return { written: [update(turn, pass, rollout.revision, { status, checkpoint: undefined })] };
  },
  'mark-tested'(turn, { rollout, mark }, pass) {
    const isNoted =
      Object.keys(rollout.hookRuns).length === 0 ||
      stored(turn, pass, rollout.revision).mark?.testsPassed !== undefined;
    return { written: isNoted ? [] : [update(turn, pass, rollout.revision, { mark, checkpoint: undefined })] };
  },
  'mark-uninstalling'(turn, { revision, mark }, pass) {
    const { model, resource } = turn;
    const target = inHand(pass);
    const written = [update(turn, pass, revision, { status: 'uninstalling', mark })];
    checkDeletion(model, { ...resource, key: model.claims.get(target.name)! }, target, { of: 'release' });
    const life = model.lives.get(target.name)!;
    life.isBeingUninstalled = true;
    // A first install that failed its tests has not run in earnest.
    life.hasRun &&= !(written[0].isFirst && written[0].hasFailed);
    return { written };
  },
  'mark-uninstalled'(turn, { rollout, supersede: numbers }, pass) {
    const change = { status: 'uninstalled', checkpoint: undefined };
    const written = [...supersede(turn, pass, numbers), update(turn, pass, rollout.revision, change)];
    turn.model.lives.get(inHand(pass).name)!.backups = [];
    return { written };
  },

  'install-crds': () => [],
  render(turn, { action, compareWith }, pass) {
    const { model, resource } = turn;
    const { chartName, values } = resource.wanted;
    failIf(values.flaw === 'render', 'Permanent', flaws.render);
    failIf(model.has('capabilities'), 'Permanent', 'the chart needs a CRD');
    turn.revision = model.newRevision(inHand(pass), chartName, values);
    if (action === 'install') turn.revision.firstDeployed = turn.revision.lastDeployed;
    return compareWith ? { hasSameInputs: stored(turn, pass, compareWith).values.edition === values.edition } : {};
  },
  preflight({ model, revision }, request) {
    const { spec, action } = request;
    const { objects, crds } = revision.contents;
    const existing = objects.filter((ref) => model.objects.has(idOf(ref)));
    const added = spec[action].cleanupOnFail ? objects.filter((ref) => !existing.includes(ref)) : [];
    return {
      rollout: { ...newApplyRollout(spec, action, request, model.now), added, crds },
      revision: {
        ...described(revision),
        number: request.revision,
        uid: undefined,
        status: `pending-${action}`,
        action,
      },
      ...{ objects, existing, warnings: [] },
    };
  },
  'prepare-rollback'(turn, { spec, id, failed, to }, pass) {
    const { chartName, values } = stored(turn, pass, to.number);
    const revision = (turn.revision = {
      ...turn.model.newRevision(inHand(pass), chartName, values),
      firstDeployed: failed.firstDeployed,
    });
    const placement = { id, revision: failed.number + 1, baseline: failed.number, followsClientSide: false };
    return {
      rollout: { ...newApplyRollout(spec, 'rollback', placement, turn.model.now), isRemedy: true },
      revision: {
        ...described(revision),
        ...originOf(to),
        number: placement.revision,
        uid: undefined,
        status: 'pending-rollback',
        action: 'rollback',
      },
      ...{ objects: revision.contents.objects, existing: [], warnings: [] },
    };
  },

  'apply-objects'(turn, { rollout, positions }, pass) {
    const { model } = turn;
    const { objects } = stored(turn, pass, rollout.revision).contents;
    const kind = model.has('admission') ? 'Permanent' : model.has('webhook') && 'Transient';
    const refusals = positions.flatMap((position) => {
      if (kind && objects[position].kind === 'ConfigMap')
        return { position, fault: { kind, step: 'apply', cause: 'a webhook refuses' } };
      model.objects.set(idOf(objects[position]), inHand(pass).name);
      return [];
    });
    return { refusals, warnings: [], fellBack: false };
  },
  'check-ready'(turn, { rollout, isOverdue }, pass) {
    const revision = stored(turn, pass, rollout.revision);
    if (revision.values.flaw !== 'wait' && missing(turn, revision, false, '').length === 0) return {};
    failIf(isOverdue, 'Unhealthy', flaws.wait);
    return { waitingFor: 'the workload' };
  },
  'check-gone'({ model }, { isOverdue }) {
    failIf(model.has('finalizer') && isOverdue, 'Unhealthy', 'an object was not deleted');
    return model.has('finalizer') ? { waitingFor: 'a deletion' } : {};
  },
  'find-hook-objects': (turn, hooks, pass) => ({ found: firstJob(turn, pass, hooks).found }),
  'create-hook'(turn, hook, pass) {
    const { model } = turn;
    const { revision, name, job, run } = hookOf(turn, pass, hook, hook.position);
    if (!model.jobs.has(job)) {
      checkHookRun(model, run);
      const { flaw } = revision.values;
      const fails = name === { hook: 'check', test: 'smoke', 'delete-hook': 'drain' }[flaw];
      const takesMs = flaw === 'slow-hook' && name === 'check' ? Infinity : model.pick([0, 0, 100, 3000]);
      model.jobs.set(job, { endsAt: model.now + takesMs, fails });
    }
    return { uids: {}, warnings: [], fellBack: false };
  },
  'check-hook'(turn, hook, pass) {
    const { revision, job } = hookOf(turn, pass, hook, hook.position);
    const { endsAt, fails } = turn.model.jobs.get(job) ?? {};
    failIf(endsAt === undefined, 'Unhealthy', 'the hook was deleted');
    const isRunning = endsAt! > turn.model.now;
    failIf(isRunning && hook.isOverdue, 'Unhealthy', flaws['slow-hook']);
    failIf(!isRunning && fails, 'Unhealthy', flaws[revision.values.flaw] ?? 'an earlier hook failed');
    return { waitingFor: isRunning ? job : undefined };
  },
  'check-abandoned-hook'(turn, hook, pass) {
    const { job } = hookOf(turn, pass, hook, hook.position);
    const { endsAt = 0, fails } = turn.model.jobs.get(job) ?? { fails: true };
    if (endsAt <= turn.model.now) return { phase: fails ? 'Failed' : 'Succeeded' };
    return { phase: 'Running', waitingFor: job, hasStarted: endsAt !== Infinity };
  },
  'check-drift': (turn, { revision }, pass) =>
    missing(turn, stored(turn, pass, revision), true, inHand(pass).name).map(idOf),
  'find-missing'(turn, { revision, create }, pass) {
    const refs = missing(turn, stored(turn, pass, revision), create, inHand(pass).name);
    return create ? [] : refs.map((object) => ({ object, text: idOf(object) }));
  },
  'hand-over': nothing,

  delete(turn, { deletion }, pass) {
    const { model, resource } = turn;
    const target = inHand(pass);
    failIf(model.has('deletion'), 'Transient', 'a webhook refuses deletions');
    checkDeletion(model, resource, target, deletion);
    model.seen.add(`delete ${deletion.of}`);
    if (deletion.of === 'hooks') for (const job of firstJob(turn, pass, deletion).jobs) model.jobs.delete(job);
    if (deletion.objects) model.removeObjects(target.name, deletion.objects);
    if (deletion.revisions) {
      model.setHistory(
        target,
        model.history(target).filter(({ uid }) => !deletion.revisions.some((each) => each.uid === uid)),
      );
    }
    if (deletion.of === 'history') model.lives.get(target.name)!.backups = [];
    return {};
  },
};
