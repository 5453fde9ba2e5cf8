// One seed: a storm of disturbances, and then a calm in which every release must settle.
import assert from 'node:assert/strict';
import { sinceLastUninstall } from '../../lib/release/history.ts';
import { verdictOf } from '../../lib/release/verdict.ts';
import { flaws, idOf } from './charts.ts';
import { disturb } from './disturbances.ts';
import { Model, type Obj, type Resource } from './model.ts';
import { dueAt, runPass } from './pass.ts';

const maxCalmPasses = 150;

export async function runSeed(seed: number, seen: Set<string>) {
  const model = new Model(seed, seen);
  try {
    disturb(model, ['create', 'create', 'helm install', 'move in from a peer']);
    if (model.resources.size === 0) disturb(model, ['name a release of the CLI']);
    for (let round = 0; round < 6; round++) {
      for (let passes = model.pick([0, 1, 1, 2, 4]); passes > 0; passes--) await nextPass(model);
      disturb(model);
    }
    model.isCalm = true;
    model.troubles.clear();
    model.trace.push({ at: model.now, disturbance: 'calm' });
    await settle(model);
  } catch (cause) {
    throw new Error(`seed ${seed}: ${(cause as Error).message}\n${stepsOf(model)}`, { cause });
  }
}

/** Moves time on to the release that is due first, and runs its pass. Resolves to false if none is ever due. */
async function nextPass(model: Model) {
  const keys = [...new Set([...model.resources.keys(), ...model.records.keys()])];
  const times = keys.map((key) => dueAt(model, key));
  const first = Math.min(...times);
  if (first === Infinity) return false;
  model.now = Math.max(model.now + 20, first, model.troubles.get('outage') ?? 0);
  await runPass(model, model.pick(keys.filter((_, index) => times[index] === first)));
  return true;
}

async function settle(model: Model) {
  const helped = new Set<string>();
  for (let passes = 0; ; passes++) {
    const isQuiet = [...model.records.keys(), ...model.resources.keys()].every((key) => dueAt(model, key) > model.now);
    const verdicts = isQuiet
      ? [...model.resources.values()].map((resource) => judge(model, resource, helped))
      : ['busy'];
    const stray = [...model.records.keys()].find((key) => !model.resources.get(key)?.isManaged);
    const unsettled = stray ? `the record of ${stray} stays` : verdicts.find(Boolean);
    if (!unsettled) return;
    assert.ok(passes < maxCalmPasses && (await nextPass(model)), `it never settles: ${unsettled}`);
  }
}

/**
 * Why a release has not settled, if it has not. Where helmq rightly waits for a person, this does once what the hint
 * tells them to.
 */
function judge(model: Model, resource: Resource, helped: Set<string>): string | undefined {
  const { key, wanted } = resource;
  const record = model.records.get(key);
  if (!resource.isManaged) return undefined;
  const { state, isLocked } = record;
  const { failure, rollout, hold } = state;
  const unsettled = `${key} is at "${verdictOf(state).message}"`;
  const help = (kind: string, act: () => unknown) => {
    if (!helped.has(key + kind)) {
      model.trace.push({ at: model.now, disturbance: `${kind} ${key}, as the hint says` });
      act();
    }
    helped.add(key + kind);
    return unsettled;
  };
  if (record.orders?.pause || record.orders?.rollback) {
    if (isLocked || rollout || state.rollback?.phase === 'asked') return unsettled;
    return help('resume', () => (record.orders = {}));
  }
  if (isLocked || rollout || failure?.remedy?.outcome === 'pending') {
    if (!(wanted.isBroken || hold) || rollout || isLocked) return unsettled;
  }
  if (failure?.cause === flaws['delete-hook'] && /helmq disown/.test(failure.next))
    return help('disown', () => (resource.isDisowned = true));
  if (resource.isDeleting) return unsettled;
  if (hold) return undefined;
  if (wanted.isBroken) return failure?.cause === 'the spec is not valid' ? undefined : unsettled;

  const history = sinceLastUninstall(model.history(state.target ?? {}));
  const holder = model.claims.get(wanted.release) ?? '';
  const owners = [...model.resources.values()].filter(
    (other) => other.key !== key && (other.key === holder || other.finalizer !== 'none'),
  );
  if (/belongs to/.test(failure?.cause)) return owners.length > 0 ? undefined : unsettled;
  if (history.some(({ status, mark }) => status.startsWith('pending-') && mark?.uid === resource.uid))
    return `${unsettled}, with a pending revision`;
  if (/^spec\.driver/.test(failure?.cause)) return history.length > 0 ? undefined : unsettled;
  if (/^a release named/.test(failure?.cause))
    return history.some(({ chartName }) => chartName !== wanted.chartName) ? undefined : unsettled;
  if (failure?.final && failure.cause === flaws[wanted.values.flaw!]) return undefined;

  const needsPerson = /you run helmq retry/.test(failure?.cause) || (failure?.final && !failure.recheck);
  if (needsPerson)
    return /helmq retry/.test(verdictOf(state).message)
      ? help(failure.step === 'history' ? 'overrule' : 'retry', () => (record.retry = model.newId()))
      : unsettled;
  if (verdictOf(state).status !== 'True' || state.delayed) return unsettled;
  const newest = history.at(-1);
  assert.deepEqual(
    [newest?.status, newest?.values.edition, holder],
    ['deployed', wanted.values.edition, key],
    `${key} is wrongly Ready`,
  );
  assert.ok(
    newest.contents.objects.every((ref) => model.objects.has(idOf(ref))),
    `${key} is Ready without its objects`,
  );
  return undefined;
}

function stepsOf({ trace }: Model) {
  const clock = (at: number) => new Date(at).toISOString().slice(11, 23);
  const lines = trace.map(({ at, disturbance, resources, pass, died, command, outcome }: Obj) => {
    if (disturbance)
      return [`${clock(at)} ${disturbance}`, ...(resources ?? []).map((each) => `      ${JSON.stringify(each)}`)].join(
        '\n',
      );
    if (pass || died) return pass ? `${clock(at)} pass over ${pass}` : '    the worker died';
    const {
      do: name,
      step,
      phase,
      reason,
      message,
      deletion,
      occurrence,
      fault,
      owned,
      holder,
    } = { ...outcome?.result, ...command };
    const details = [
      step,
      phase,
      reason,
      message,
      deletion?.of,
      (occurrence ?? fault)?.cause,
      holder,
      owned === false && 'not owned',
    ];
    const result = outcome?.fault?.cause ?? outcome?.interruptedBy;
    return `    ${[name, ...details].filter(Boolean).join(' ')}${result ? ` -> ${result}` : ''}`;
  });
  return lines.join('\n');
}
