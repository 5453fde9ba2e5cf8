// Health is a second axis beside `Ready`. It is only ever reported: no decision about the cluster reads it.
import type { Settings } from '../settings/settings.ts';
import { formatDuration, timestamp } from '../util/duration.ts';
import type { ObjectRef } from './object.ts';
import type { ReleaseState } from './state.ts';
import { isHeldBack } from './orders.ts';

export type HealthStatus = 'Healthy' | 'Progressing' | 'Unhealthy' | 'Unknown';

export interface Health {
  readonly status: HealthStatus;
  /** It names the first object at fault, and its Pod's reason. */
  readonly message: string;
  /** Since when it has had this status. */
  readonly since: string;
  /** Whose objects were looked at. */
  readonly revision?: number;
  /** The first few objects that are not healthy, the worst first. */
  readonly problems: Problem[];
  /** How long an object may be on its way before that is ill health. */
  readonly timeoutMs: number;
  /** When that time is up for the objects that are on their way now. */
  readonly overdueAt?: string;
  /** When the present spell of ill health began. A short recovery, as between two crashes, does not end it. */
  readonly illSince?: string;
  /** A person has been told of this spell, and is owed word of its end. */
  readonly alerted?: boolean;
  /** The Jobs that were seen with a TTL, by identity. A webhook may have given them one that their manifest lacks. */
  readonly expiring?: string[];
}

export interface Problem {
  object: ObjectRef;
  /** The object's name and what is wrong with it, with secrets masked. */
  text: string;
  /** `progressing` may pass by itself, and `running` is a Job, which may take as long as it likes. */
  state: 'failed' | 'progressing' | 'running';
}

export interface HealthFindings {
  problems: Problem[];
  expiring: string[];
}

type Timing = Pick<Settings, 'unhealthyAlertAfter'>;

const problemsKept = 5;

/** The health after a look at the objects, or after one that failed for the `fault`. */
export function withFindings(
  last: Health | undefined,
  findings: HealthFindings | { fault: string },
  timeoutMs: number,
  now: number,
): Health {
  if ('fault' in findings) {
    const message = `cannot read the objects: ${findings.fault}`;
    return withStatus(last, { status: 'Unknown', message, problems: [], timeoutMs, overdueAt: undefined }, now);
  }
  const isOnItsWay = findings.problems.some(({ state }) => state === 'progressing');
  const overdueAt = isOnItsWay ? (last?.overdueAt ?? timestamp(now + timeoutMs)) : undefined;
  const isOverdue = now >= Date.parse(overdueAt ?? '');
  const all = findings.problems.map((problem): Problem => {
    if (problem.state !== 'progressing' || !isOverdue) return problem;
    return { ...problem, state: 'failed', text: `${problem.text} (still so after ${formatDuration(timeoutMs)})` };
  });
  const failed = all.filter(({ state }) => state === 'failed');
  const [first, ...others] = failed.length > 0 ? failed : all;
  const status = failed.length > 0 ? 'Unhealthy' : first ? 'Progressing' : 'Healthy';
  const message = first
    ? first.text + (others.length > 0 ? ` (and ${others.length} more)` : '')
    : 'Every object is healthy';
  const problems = [...new Set([...failed, ...all])].slice(0, problemsKept);
  const expiring = findings.expiring.length > 0 ? findings.expiring : undefined;
  return withStatus(last, { status, message, problems, timeoutMs, overdueAt, expiring }, now);
}

/** A new revision's objects get their full time. */
export function withNewRevision(last: Health | undefined, revision: number, timeoutMs: number, now: number): Health {
  const message = `Revision ${revision} is being rolled out`;
  return withStatus(last, { status: 'Progressing', message, problems: [], timeoutMs, overdueAt: undefined }, now);
}

function withStatus(last: Health | undefined, next: Omit<Health, 'since'>, now: number): Health {
  return {
    ...last,
    ...next,
    since: last?.status === next.status ? last.since : timestamp(now),
    illSince: last?.illSince ?? (next.status === 'Unhealthy' ? timestamp(now) : undefined),
  };
}

/** When a spell of ill health is over, or calls for a notice, if nothing changes before. */
function spellTurnsAt({ status, since, illSince, alerted }: Health, { unhealthyAlertAfter }: Timing): number {
  if (illSince === undefined) return Infinity;
  if (status === 'Healthy') return Date.parse(since) + unhealthyAlertAfter / 5;
  return status === 'Unhealthy' && !alerted ? Date.parse(illSince) + unhealthyAlertAfter : Infinity;
}

/** A spell that nobody was told of ends without a word. */
export function withoutPastSpell(health: Health | undefined, timing: Timing, now: number): Health | undefined {
  const isOver = health?.status === 'Healthy' && !health.alerted && now >= spellTurnsAt(health, timing);
  return isOver ? { ...health, illSince: undefined } : health;
}

/** The notice that is due. A release that is known to be failing, is suspended or is being deleted needs none. */
export function healthNotice(state: ReleaseState, timing: Timing, now: number): 'unhealthy' | 'healthy' | undefined {
  const { health, alerted, hold, deleting } = state;
  if (!health || now < spellTurnsAt(health, timing)) return undefined;
  if (health.status === 'Healthy') return health.alerted ? 'healthy' : undefined;
  return alerted || hold || deleting ? undefined : 'unhealthy';
}

/** When time alone next changes the health, or calls for a notice. */
export function nextHealthLookAt(health: Health | undefined, timing: Timing, now: number): number | undefined {
  if (!health) return undefined;
  // A quiet end of a spell can wait for the next look.
  const spell = health.status === 'Healthy' && !health.alerted ? Infinity : spellTurnsAt(health, timing);
  const at = Math.min(...[spell, Date.parse(health.overdueAt ?? '')].filter((time) => time > now));
  return Number.isFinite(at) ? Math.round(at) : undefined;
}

/** The health to show. Between an edit of the resource and its rollout, the last look says nothing of the new objects. */
export function shownHealth(state: ReleaseState): Health | undefined {
  const { health, rollout, inSync, failure, hold, deleting, paused } = state;
  if (!health || deleting || hold === 'disowned') return undefined;
  if (rollout || inSync || failure || hold || paused?.waiting || isHeldBack(state)) return health;
  return { ...health, status: 'Progressing', message: 'A rollout is being prepared', problems: [] };
}
