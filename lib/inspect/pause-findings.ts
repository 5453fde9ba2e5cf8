import { ownPause } from '../records/orders.ts';
import { hasEnded } from '../records/pauses.ts';
import type { ReleaseRecord } from '../records/record.ts';
import { describeOrder, describeScope, type Pause } from '../release/orders.ts';
import { counted } from '../util/text.ts';
import { releaseView, type ReleaseView, titleOf } from './release-view.ts';
import type { Finding } from './vital-signs.ts';

const releasesNamed = 5;

/** One warning for each pause with what waits behind it, and one for the releases that hold after a rollback. */
export function pauseFindings(records: ReleaseRecord[], pauses: Pause[], now: number): Finding[] {
  const releases = records.map((found) => ({
    own: ownPause(found.metadata),
    view: releaseView(found, undefined, pauses),
  }));
  const views = releases.map(({ view }) => view);
  const wide = pauses
    .filter((pause) => !hasEnded(pause, now))
    .map((pause) => {
      const covered = views.filter(({ pause: shown }) => shown?.scope === pause.scope && shown.at === pause.at);
      return `${describeWidePause(pause, now)}; ${describeWaiting(covered)}`;
    });
  // One command pauses many releases with one order.
  const paused = releases.flatMap(({ own, view }) => (own && !hasEnded(own, now) ? { own, view } : []));
  const own = [...Map.groupBy(paused, (release) => describeTerms(release.own, now))].map(([terms, group]) => {
    const covered = group.map(({ view }) => view);
    return `${named(covered.map(titleOf))} ${group.length > 1 ? 'are' : 'is'} paused ${terms}; ${describeWaiting(covered)}`;
  });
  const held = views.filter(({ rollback }) => rollback).map(titleOf);
  const holds =
    held.length > 0 ? [`held after a rollback, until the inputs change or helmq resume: ${named(held)}`] : [];
  const messages = [...wide, ...own, ...holds];
  return messages.map((message) => ({ status: 'warning', message }));
}

/** `the whole cluster is paused by ada (an incident) since …` */
export function describeWidePause(pause: Pause, now: number): string {
  return `${describeScope(pause)} is paused ${describeTerms(pause, now)}`;
}

function describeTerms(pause: Pause, now: number): string {
  const { at, until, liftedUntil = '' } = pause;
  const lifted = Date.parse(liftedUntil) > now && `, and lifted until ${liftedUntil}`;
  return [describeOrder(pause), at && ` since ${at}`, until && ` until ${until}`, lifted].filter(Boolean).join('');
}

function describeWaiting(views: ReleaseView[]): string {
  const waiting = views.flatMap((view) => (view.pause?.waiting ? `${titleOf(view)} for ${view.pause.waiting}` : []));
  return waiting.length > 0
    ? `${counted(waiting.length, 'release')} waiting: ${named(waiting, '; ')}`
    : 'nothing is waiting';
}

function named(texts: string[], separator = ', '): string {
  const more = texts.length > releasesNamed ? ` and ${texts.length - releasesNamed} more` : '';
  return texts.slice(0, releasesNamed).join(separator) + more;
}
