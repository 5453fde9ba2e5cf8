import { causeId, isDead } from '../inspect/cause-groups.ts';
import { headlineOf, healthReasons, releaseView } from '../inspect/release-view.ts';
import { planRetry } from '../operate/retry.ts';
import type { Heartbeat } from '../records/heartbeat.ts';
import { ownPause, pausesOn } from '../records/orders.ts';
import { hasEnded } from '../records/pauses.ts';
import { pendingRetry } from '../records/published.ts';
import type { ReleaseRecord } from '../records/record.ts';
import { formatKey, shortName } from '../release/key.ts';
import type { Pause } from '../release/orders.ts';
import { digestOf } from '../util/json.ts';
import { shortened } from '../util/text.ts';
import type { Row } from './protocol.ts';

/** What a row depends on besides its record. */
export interface Surroundings {
  heartbeat?: Heartbeat;
  pauses?: Pause[];
}

/** `namedChart` stands in for the chart of a release that has no revision. */
export function rowOf(found: ReleaseRecord, { heartbeat, pauses }: Surroundings, namedChart = ''): Row {
  const view = releaseView(found, heartbeat, pauses);
  const { key, state } = found.record;
  const kind = view.kind ?? key.type;
  const chart = view.chart ? `${view.chart.name} ${view.chart.version}` : namedChart;
  const held = view.state === 'Disowned' ? [] : pausesOf(found, pauses, Date.now());
  const isRefused = planRetry(found, { by: '', at: '' }, heartbeat, pauses).isRefused;
  const canRetry = view.failure !== null && !isRefused && !pendingRetry(found.metadata);
  const deployed = state.revisions.find(({ status }) => status === 'deployed');
  const row: Row = {
    id: formatKey(key),
    kind,
    namespace: key.namespace,
    name: key.name,
    state: view.state,
    health: view.health?.status,
    chart,
    deployed: deployed && { name: deployed.chartName, version: deployed.chartVersion },
    revision: view.revision,
    message: shortened(headlineOf(view), 400),
    words: wordsOf([
      ...[kind, shortName(key), chart, view.state, view.message, view.failure?.cause],
      ...[view.pause?.message, view.rollback?.message, view.health?.status],
      ...(view.health ? healthReasons(view.health) : []),
    ]),
    changedAt: view.changedAt,
    version: digestOf(
      [view, chart, held, canRetry, state.revisions, state.rollout?.step, state.earlierFailures[0]?.lastAt],
      12,
    ),
    canRetry,
    pauses: held,
    waiting: view.pause?.waiting ?? undefined,
    rollback: view.rollback ?? undefined,
  };
  if (!isDead(view)) return row;
  const { failure, deadLetteredAt: at } = view;
  const { step, hint } = failure;
  const cause = shortened(failure.cause, 600);
  return { ...row, deadLetter: { causeId: causeId(view), kind: failure.kind, step, cause, hint, at } };
}

function pausesOf(
  { metadata, record: { key, state } }: ReleaseRecord,
  wide: Pause[] | undefined,
  now: number,
): Pause[] {
  const own = ownPause(metadata);
  // Whoever may not read the wide pauses still sees the one that the last pass met.
  const known = wide ?? (state.paused && state.paused.pause.scope !== 'release' ? [state.paused.pause] : []);
  const wider = pausesOn(metadata, key, known, now).filter(({ scope }) => scope !== 'release');
  return own && !hasEnded(own, now) ? [own, ...wider] : wider;
}

/** A search is for words, so each is needed only once. */
function wordsOf(texts: (string | undefined)[]): string {
  return [...new Set(texts.join(' ').toLowerCase().split(/\s+/))].join(' ');
}
