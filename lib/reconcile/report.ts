import { messageOf } from '../failures/failure.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasCode } from '../kube/error.ts';
import { events } from '../kube/types.ts';
import { timestamp } from '../util/duration.ts';
import { sameJson } from '../util/json.ts';
import { shortened } from '../util/text.ts';
import { describeFailure, type Verdict, verdictOf } from '../release/verdict.ts';
import type { Pass, ResourceEvent } from './pass.ts';
import { clusterInputs } from './references.ts';
import { shouldAlert } from './schedule.ts';
import { writeStatus } from './status.ts';

export interface Audience {
  before: Verdict;
  /** False once the status is another controller's to write, or the resource is gone. */
  status: boolean;
}

/** Tells everyone who should know. One that cannot be reached keeps it from no other. Resolves to true if all were. */
export async function report(pass: Pass, kube: KubeClient, audience: Audience): Promise<boolean> {
  const { dialect, resource, state } = pass;
  const tasks = {
    'dead letter': () => sendDeadLetter(pass),
    notification: () => notify(pass),
    status: async () => audience.status && writeStatus(pass, kube),
    "sources' status": async () =>
      audience.status && dialect.report?.(resource, state, clusterInputs(kube, {}, pass.watched), kube),
    Event: () => recordEvents(pass, kube, audience.before),
  };
  let complete = true;
  for (const [name, task] of Object.entries(tasks)) {
    await task().catch((error: unknown) => {
      complete = false;
      pass.log.error(`cannot write the ${name}`, { error: pass.secrets.mask(messageOf(error)) });
    });
  }
  return complete;
}

async function sendDeadLetter({ state, services, lock }: Pass): Promise<void> {
  const { failure } = state;
  if (!failure?.deadLetteredAt || failure.deadLetteredAt === state.deadLetterSent) return;
  // The letter tells how the last remedy went too, unless that is stuck.
  if (failure.remedy?.outcome === 'pending' && state.setbacks === 0 && !state.hold) return;
  const { key } = lock.record.record;
  const letter = { key, digest: failure.inputs, reason: describeFailure(failure), time: failure.deadLetteredAt };
  await services.queues.deadLetters.send({ type: 'dead-letter', ...letter });
  state.deadLetterSent = failure.deadLetteredAt;
}

async function notify({ state, services, lock, resource }: Pass): Promise<void> {
  const verdict = verdictOf(state);
  const failing = !state.alerted && shouldAlert(state, services.settings, Date.now());
  if (state.hold === 'disowned') state.alerted = undefined;
  if (!failing && !(state.alerted && verdict.status === 'True')) return;
  const { key } = lock.record.record;
  await services.notify?.({
    event: failing ? 'failing' : 'recovered',
    key,
    kind: resource.kind,
    message: verdict.message,
    failure: state.failure,
  });
  state.alerted = failing || undefined;
}

async function recordEvents(pass: Pass, kube: KubeClient, before: Verdict): Promise<void> {
  const verdict = verdictOf(pass.state);
  const isNews =
    verdict.status === 'Unknown' ? verdict.reason !== before.reason && pass.state.hold : !sameJson(verdict, before);
  const change: ResourceEvent = { ...verdict, type: verdict.status === 'False' ? 'Warning' : 'Normal' };
  for (const { type, reason, message } of [...pass.events, ...(isNews ? [change] : [])]) {
    pass.log[type === 'Warning' ? 'warn' : 'info'](message, { reason });
    const { apiVersion, kind, metadata } = pass.resource;
    const { name, namespace, uid } = metadata;
    const now = timestamp();
    const event = {
      metadata: { generateName: `${name.slice(0, 200).replace(/[.-]+$/, '')}-` },
      involvedObject: { apiVersion, kind, name, namespace, uid },
      ...{ type, reason, message: shortened(message, 2000), source: { component: 'helmq' } },
      ...{ firstTimestamp: now, lastTimestamp: now, count: 1 },
    };
    await kube
      .create({ type: events, namespace: namespace ?? 'default' }, event, { metadataOnly: true })
      .catch((error: unknown) => {
        // A namespace that is being deleted takes no new objects.
        if (!hasCode(error, 403, 404)) throw error;
      });
  }
}
