import { causeId, type DeadRelease } from '../inspect/cause-groups.ts';
import { type FailureView, type ReleaseView, releaseView } from '../inspect/release-view.ts';
import type { KubeClient } from '../kube/client.ts';
import { storeOutgoing } from '../records/outgoing.ts';
import type { ReleaseRecord } from '../records/record.ts';
import { formatKey } from '../release/key.ts';
import type { Notice } from '../release/notice.ts';
import { timestamp } from '../util/duration.ts';

/** Leaves a notice in the cluster, from where it is delivered. */
export function storeNotice(kube: KubeClient, namespace: string, notice: Notice, found: ReleaseRecord): Promise<void> {
  const subject = subjectOf(notice.event, releaseView(found));
  const group = subject ? `${notice.event} ${causeId(subject)}` : notice.event;
  const about = { at: timestamp(), release: formatKey(notice.key) };
  return storeOutgoing(kube, namespace, { type: 'notice', ...about, notice, group, subject });
}

/** The release with the cause that bad news is grouped by. Good news has none. */
function subjectOf(event: Notice['event'], view: ReleaseView): DeadRelease | undefined {
  const failure = event === 'failing' ? view.failure : event === 'unhealthy' ? illHealthOf(view) : null;
  if (!failure) return undefined;
  // One bad image stops a hook in one chart and a Deployment in another.
  const step = failure.kind === 'Unhealthy' ? 'wait' : failure.step;
  return { ...view, message: '', health: null, failure: { ...failure, step }, deadLetteredAt: failure.lastAt };
}

/** Ill health is worded like a wait that failed, so the same rules tell its causes apart. */
function illHealthOf({ health }: ReleaseView): FailureView | null {
  if (!health) return null;
  const { message: cause, since, objects } = health;
  const unset = { action: null, hint: null, revision: null, remedy: null };
  const times = { count: 1, firstAt: since, lastAt: since };
  return { kind: 'Unhealthy', step: 'wait', cause, object: objects[0] ?? null, ...unset, ...times };
}
