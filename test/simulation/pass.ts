// One pass of the real loop against the model, by a worker that may fail, stop or die at any command.
import assert from 'node:assert/strict';
import { stepOf } from '../../lib/release/commands.ts';
import { runLoop } from '../../lib/release/loop.ts';
import { newPass, releaseInHand } from '../../lib/release/observation.ts';
import { emptyState } from '../../lib/release/state.ts';
import { parseSettings } from '../../lib/settings/settings.ts';
import { disturb } from './disturbances.ts';
import { executors } from './execute/executors.ts';
import { factsOf } from './execute/resource.ts';
import { allowNewAttempt, Failed, type Turn } from './execute/turn.ts';
import type { Model, Obj, Resource } from './model.ts';
import { checkCause, checkOrders, checkOwnWork } from './rules.ts';

export const settings = parseSettings({ slowRetry: '30s', waitPollMin: '3s', waitPollMax: '5s', lockLease: '5s' });

/** Each command takes 5 ms, so these passes give up their worker wherever they may. */
const hurried = { ...settings, timeSlice: 1 };

export const mishaps = [
  'error before',
  'error after',
  'crash before',
  'crash after',
  'shutdown',
  'deadline',
  'disturbance',
];

const died = Symbol('the worker died');
const needsRights = /history|revision|contents|hook|objects|mark-|^delete$|checkpoint|set-status|hand-over|destination/;
/** Between the gate's last read and the deletion there is a moment that no controller can close. */
const gateReads = new Set(['read-claim', 'take-claim', 'read-history', 'decode-revisions', 'save']);
const maxCommands = 600;

const fingerprintOf = (resource?: Resource) =>
  resource &&
  [
    resource.uid,
    resource.generation,
    resource.isManaged,
    resource.isDisowned,
    resource.force,
    resource.wanted.values.edition,
  ].join();

/** When the watcher would send the release. It sees only what the real one does. */
export function dueAt(model: Model, key: string) {
  const [record, resource] = [model.records.get(key), model.resources.get(key)];
  if (!record) return resource?.isManaged ? model.now : Infinity;
  if (record.isLocked) return record.lockEndsAt;
  const isChanged = record.seen !== fingerprintOf(resource) || record.woke?.some(([read, value]) => read() !== value);
  return isChanged || record.retry || record.orders !== record.seenOrders || !record.woke
    ? model.now
    : (record.dueAt ?? Infinity);
}

export async function runPass(model: Model, key: string) {
  const live = model.resources.get(key);
  const isRecordNew = !model.records.has(key);
  const record = lock(model, key);
  const { state } = record;
  const isPresent = live !== undefined && live.uid === (state.resource?.uid ?? live.uid);
  const resource = isPresent ? { ...live } : { ...(record.resource ?? live), finalizer: 'none', isDeleting: false };
  const presence = isPresent ? 'present' : live ? 'replaced' : 'gone';
  const [seen, retry, orders] = [fingerprintOf(live), record.retry, record.orders];
  const facts = { ...factsOf(resource, retry), presence };
  const turn: Turn = { model, resource, record: Object.assign(record, { resource }), watches: new Map() };
  const start = newPass(state, {
    settings: model.chance(0.2) ? hurried : settings,
    resource: facts,
    orders,
    passId: model.newId(),
    jitter: 0,
    crashes: record.crashes,
  });
  model.trace.push({ at: model.now, pass: key });

  const watched = new Map<string, unknown>();
  let last: Obj;
  const execute = (command: Obj, pass: Obj) => {
    if (last) checkCause(last.pass, last.command, pass, last.record);
    assert.ok(pass.observed.commandCount < maxCommands, 'the pass does not end');
    last = { pass, command, record: { state: record.state } };
    const step = { command, outcome: undefined as unknown };
    model.trace.push(step);
    model.seen.add(command.delayed ? 'delayed values' : command.do);
    if (isRecordNew) checkOwnWork(model, resource, releaseInHand(pass).target, command);
    checkOrders(turn, orders, command, pass);
    noteTruth(turn, command, pass);
    if (!executors[command.do]) return { result: undefined };
    step.outcome = carryOut(turn, command, pass);
    for (const [name, read] of turn.watches)
      if (!watched.has(name) || /claim/.test(command.do)) watched.set(name, read());
    return step.outcome;
  };

  const ended = await runLoop(start, { execute, now: () => model.now } as Obj).catch((error) => {
    if (error !== died) throw error;
    model.trace.push({ died: key });
  });
  if (!ended || model.records.get(key) !== record || model.has('outage')) return;
  if (ended.observed.ending!.isOver) return model.deleteRecord(key);
  unlock(turn, ended, watched);
  Object.assign(record, { seen, seenOrders: orders, retry: record.retry === retry ? undefined : record.retry });
  if (!record.state.rollout) await lookAtHealth(turn, facts, ended.observed.ending!.dueAt);
}

/** Ill health alone changes nothing: not in the cluster, and of the state only the health. */
async function lookAtHealth(turn: Turn, resource: Obj, dueAt?: number) {
  const { model, record } = turn;
  const given = { settings, resource, passId: 'look', jitter: 0, isHealthOnly: true };
  const execute = (command: Obj, pass: Obj) => {
    model.seen.add(command.do);
    assert.match(command.do, /^(check-health|end-look|notify|send-dead-letter)$/);
    try {
      return { result: command.do === 'check-health' ? executors[command.do](turn, command, pass) : undefined };
    } catch (error) {
      if (!(error instanceof Failed)) throw error;
      return { fault: error.fault };
    }
  };
  const start = newPass(record.state, { ...given, dueAt: dueAt && new Date(dueAt).toISOString() });
  const { state, observed } = await runLoop(start, { execute, now: () => model.now } as Obj);
  const changed = Object.keys(state).filter((field) => state[field] !== record.state[field]);
  assert.deepEqual(
    changed.filter((field) => !['health', 'alerted', 'deadLetterSent'].includes(field)),
    [],
  );
  assert.equal(observed.ending!.dueAt, dueAt);
}

function lock(model: Model, key: string) {
  const record = model.records.get(key) ?? { key, state: emptyState() };
  const { isLocked, hasDied, step, crashes } = record;
  record.crashes = isLocked && hasDied ? { step, count: crashes?.step === step ? crashes.count + 1 : 1 } : undefined;
  model.records.set(key, record);
  return Object.assign(record, {
    isLocked: true,
    hasDied: false,
    step: 'spec',
    lockEndsAt: model.now + settings.lockLease,
  });
}

function unlock({ model, record, resource, watches }: Turn, pass: Obj, watched: Map<string, unknown>) {
  const { state, observed } = pass;
  const woke = [...watches].map(([name, read]) => [read, watched.get(name)]);
  if (observed.history?.isWhole && !state.rollout) {
    const { target } = releaseInHand(pass);
    const versionOf = (newest: Obj) => newest && `${newest.uid}/${newest.resourceVersion}`;
    woke.push([() => versionOf(model.history(target).at(-1)), versionOf(observed.history.entries.at(-1))]);
  }
  const { dueAt, unsent } = observed.ending;
  Object.assign(record, {
    state,
    woke,
    isLocked: false,
    dueAt: unsent.length > 0 ? Math.min(dueAt ?? Infinity, model.now + 10_000) : dueAt,
  });
  model.backups.records.push({ ...record });
  const live = model.resources.get(resource.key);
  if (live?.uid === resource.uid && live.wanted.style === 'flux' && state.owned)
    live.shows = { name: state.target.name, ...state.owned };
}

/** What the rules need to know of the commands that touch nothing in the cluster. */
function noteTruth({ model, resource }: Turn, command: Obj, pass: Obj) {
  const { target } = releaseInHand(pass);
  const isTakenUp =
    command.do === 'recognise' && model.history(target).at(-1)?.values.edition === resource.wanted.values.edition;
  if (command.do === 'adopt' || isTakenUp || resource.finalizer === 'peer')
    model.lives.get(target.name)?.owners.add(resource.lineage);
  if (command.do === 'drop-rollout' || command.do === 'skip-step') allowNewAttempt(model);
  if (command.do !== 'fail-rollout' || command.counts !== 'as-attempt') return;
  const failed = model.history(target).find(({ number }) => number === command.occurrence.revision);
  if (failed) Object.assign(failed, { hasFailed: true, remedy: resource.wanted.upgradeRemedy });
}

function carryOut(turn: Turn, command: Obj, pass: Obj) {
  const { model, record, resource } = turn;
  // A worker whose record is gone has lost its lock.
  if (model.records.get(resource.key) !== record) throw died;
  const step = stepOf(command, pass) ?? 'spec';
  const isHeavy = command.do === 'render' && model.has('memory');
  const mishap = isHeavy ? 'crash before' : !model.isCalm && model.chance(0.012) && model.pick(mishaps);
  if (mishap) model.seen.add(mishap);
  const die = () => {
    record.hasDied = true;
    throw died;
  };
  const failure = (cause: string, more = {}) => ({ fault: { kind: 'Transient', step, cause, ...more } });
  // A render takes long enough for a pause to come meanwhile.
  model.now += command.do === 'render' && model.chance(0.05) ? 4000 : 5;

  if (mishap === 'crash before') die();
  if (!pass.observed.ending && (mishap === 'shutdown' || mishap === 'deadline')) return { interruptedBy: mishap };
  if (command.do === 'summarise-revisions') return { result: {} };
  if (model.has('outage')) return failure('the API server is away', { trait: 'outage' });
  if (mishap === 'error before') return failure('an internal error');
  if (model.has('rights') && needsRights.test(command.do)) {
    const isExcused = pass.observed.isDismantling && ['read-history', 'mark-aborted'].includes(command.do);
    if (!isExcused) return failure('forbidden', { kind: 'Permanent', trait: 'refused' });
  }
  try {
    const result = executors[command.do](turn, command, pass);
    if (mishap === 'crash after') die();
    if (mishap === 'disturbance' && !gateReads.has(command.do)) disturb(model);
    return mishap === 'error after' ? failure('the answer was lost') : { result };
  } catch (error) {
    if (!(error instanceof Failed)) throw error;
    return { fault: { step, ...error.fault } };
  }
}
