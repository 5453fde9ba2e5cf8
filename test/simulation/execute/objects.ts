// The release's objects and hooks.
import { flaws, idOf } from '../charts.ts';
import type { Obj } from '../model.ts';
import { checkDeletion, checkHookRun } from '../rules.ts';
import { type Executors, failIf, inHand, nothing, stored, type Turn } from './turn.ts';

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

export const objectExecutors: Executors = {
  'apply-objects'(turn, { rollout, positions }, pass) {
    const { model } = turn;
    const { contents, values } = stored(turn, pass, rollout.revision);
    const { objects } = contents;
    const kind = model.has('admission')
      ? 'Permanent'
      : (values.flaw === 'apply' || model.has('webhook')) && 'Transient';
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
  'check-drift': (turn, { revision }, pass) => ({
    drifted: missing(turn, stored(turn, pass, revision), true, inHand(pass).name).map((ref) => ({
      identity: idOf(ref),
      text: idOf(ref),
      outcome: 'repaired',
    })),
  }),
  'check-health': (turn, { revision }, pass) => ({
    problems: missing(turn, stored(turn, pass, revision), false, '').map((object) => ({
      object,
      text: idOf(object),
      state: 'failed',
    })),
    expiring: [],
  }),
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
    if (deletion.of === 'release' && model.now >= pass.observed.sliceEndsAt) {
      const left = deletion.objects.filter((ref) => model.objects.get(idOf(ref)) === target.name);
      if (left.length > 1) {
        model.seen.add('a deletion cut short');
        model.removeObjects(target.name, left.slice(-1));
        return { isCutShort: true };
      }
    }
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
