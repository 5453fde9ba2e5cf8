import { setTimeout as sleep } from 'node:timers/promises';
import type { Executors } from '../../release/commands.ts';
import { isPending } from '../../release/state.ts';
import { describeFailure, verdictOf } from '../../release/verdict.ts';
import { showProgress } from '../status.ts';
import type { Worker } from '../worker.ts';

/** The record, and the people who are told. */
export const recordExecutors = {
  save({ lock }, { step }, { state }) {
    lock.step = step ?? lock.step;
    return lock.save(state);
  },

  // Shows the dialect each revision that this pass has read or written.
  'summarise-revisions'(worker, _, pass) {
    const { store } = worker.context(pass);
    const summaries = pass.state.revisions.flatMap((revision) => {
      const stored = store.remembered(revision.number);
      if (!stored || stored.uid !== revision.uid || isPending(stored.status)) return [];
      return [[revision.number, worker.dialect.observe?.(stored.release, revision)] as const];
    });
    return Object.fromEntries(summaries);
  },

  'show-progress': (worker, _, { state }) => showProgress(worker, state),

  pause: ({ signal }, { ms }) => sleep(ms, undefined, { signal }),

  async 'send-dead-letter'({ services, lock }, _, { state: { failure } }) {
    if (!failure?.deadLetteredAt) return;
    lock.assertHeld();
    const { key } = lock.record.record;
    const letter = { key, digest: failure.inputs, reason: describeFailure(failure), time: failure.deadLetteredAt };
    await services.queues.deadLetters.send({ type: 'dead-letter', ...letter });
  },

  async notify({ services, lock, resource }, { event }, { state }) {
    lock.assertHeld();
    const { metadata, record } = lock.record;
    const verdict = verdictOf(state);
    const failure = state.failure && {
      kind: state.failure.kind,
      step: state.failure.step,
      firstAt: state.failure.firstAt,
    };
    const isOfHealth = event === 'unhealthy' || event === 'healthy';
    const about = isOfHealth ? { message: state.health?.message ?? '' } : { message: verdict.message, failure };
    const notice = { event, key: record.key, kind: resource.kind, ...about };
    await services.notify?.(notice, { metadata, record: { ...record, state, verdict } });
  },
} satisfies Partial<Executors<Worker>>;
