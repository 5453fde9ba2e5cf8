import type { VNode } from 'preact';
import { useContext, useRef } from 'preact/hooks';
import type { Row } from '../protocol.ts';
import { RedriveButton } from './actions.tsx';
import { clustersOf, listed, within } from './cluster-names.tsx';
import { OldMark, StaleClusters, useOld } from './old.tsx';
import type { Redrive } from './orders.tsx';
import { Ago, counted, FirstFew, Icon } from './parts.tsx';
import { hrefTo, noGroup, type Place } from './place.tsx';
import { andMore, type Cause, shortName } from './selection.tsx';

interface Props {
  place: Place;
  redrives: Map<string, Redrive>;
  /** Every release, whatever the filters. */
  releases: Map<string, Row>;
}

/** A cause as it was last drawn. One that has no dead letter left is `gone`. */
type Shown = Cause & { isGone?: boolean };

const lingerMs = 4000;

/** Keeps what was drawn where it was, and adds new causes below. */
function inPlace(drawn: Shown[], causes: Cause[]): Shown[] {
  const present = new Map(causes.map((cause) => [cause.causeId, cause]));
  const known = new Set(drawn.map(({ causeId }) => causeId));
  return [
    ...drawn.map((cause) => present.get(cause.causeId) ?? { ...cause, isGone: true }),
    ...causes.filter(({ causeId }) => !known.has(causeId)),
  ];
}

export function DeadLetters({ causes, ...props }: Props & { causes: Cause[] }): VNode {
  const card = useRef<HTMLDivElement>(null);
  const drawn = useRef<Shown[]>([]);
  // No row may move while someone is about to act on one, or has just done so.
  const isInUse =
    card.current?.querySelector('li:hover, li :focus-visible') ||
    [...props.redrives.values()].some(({ answeredAt = Infinity }) => Date.now() < answeredAt + lingerMs);
  drawn.current = isInUse ? inPlace(drawn.current, causes) : causes;
  const unread = [...useContext(StaleClusters).keys()].filter(
    (name) => !props.place.cluster || name === props.place.cluster,
  );
  const total = causes.reduce((sum, { rows }) => sum + rows.length, 0);
  return (
    <section aria-labelledby="dead-letters">
      <div class="heading">
        <h2 id="dead-letters">Dead letters</h2>
        {total > 0 && (
          <span>
            {counted(total, 'release')}, {counted(causes.length, 'cause')}
          </span>
        )}
      </div>
      <div class="card" ref={card}>
        {drawn.current.length === 0 && (
          <p class="empty good">
            {unread.length === 0 && <Icon name="check" />} No dead letters
            {props.place.search || props.place.namespace || props.place.cluster ? ' among these releases' : ''}
            {unread.length > 0 && `, but ${listed(unread)} cannot be read now`}.
          </p>
        )}
        <FirstFew
          items={drawn.current}
          noun="cause"
          draw={(cause) => <CauseRow key={cause.causeId} cause={cause} {...props} />}
        />
      </div>
    </section>
  );
}

/** `2 Ready, 1 Retrying` */
function tally(rows: (Row | undefined)[]): string {
  const byState = Map.groupBy(rows, (row) => row?.state ?? 'deleted');
  return [...byState].map(([state, { length }]) => `${length.toLocaleString('en')} ${state}`).join(', ');
}

function CauseRow({ cause: shown, place, redrives, releases }: Props & { cause: Shown }): VNode {
  const { causeId, kind, step, cause, at, isGone } = shown;
  const redriven = redrives.get(causeId)?.ids ?? [];
  const ids = [...new Set([...redriven, ...shown.rows.map(({ id }) => id)])];
  const rows = isGone ? [] : shown.rows;
  const isOld = useOld();
  // Only a release of a cluster that answers can be explained.
  const first = shown.rows.find((row) => !isOld(row)) ?? shown.rows[0]!;
  const {
    ready = [],
    leftOut = [],
    old = [],
  } = Object.groupBy(rows, (row) => (isOld(row) ? 'old' : row.canRetry ? 'ready' : 'leftOut'));
  const count = isGone ? ids.length : rows.length;
  const href = hrefTo({ ...place, ...noGroup, cause: count > 1 ? causeId : undefined, release: first.id });
  const isOpen = place.cause === causeId || rows.some(({ id }) => id === place.release);
  const subject = within(
    ready.length === 1 ? shortName(ready[0]!) : counted(ready.length, 'release'),
    clustersOf(ready),
  );
  return (
    <li class={`${isGone ? 'former-cause' : 'cause'} group row${isOpen ? ' open' : ''}`}>
      <span class={`size ${isGone ? 'idle' : 'bad'}`} aria-hidden="true">
        {rows.length}
      </span>
      <div>
        <p class="facts">
          <a href={href} data-stop data-release={first.id}>
            {within(andMore(shortName(first), count), clustersOf(shown.rows))}
          </a>
          {old.length > 0 && old.length === rows.length && <OldMark />}
          {isGone ? (
            <span>now {tally(ids.map((id) => releases.get(id)))}</span>
          ) : (
            <span>
              {kind} at {step} · <Ago at={at} />
              {leftOut.length > 0 && ` · cannot be redriven: ${tally(leftOut)}`}
              {old.length > 0 && ` · out of date: ${within(counted(old.length, 'release'), clustersOf(old))}`}
            </span>
          )}
        </p>
        <p class="words">{cause}</p>
      </div>
      <RedriveButton rows={ready} label={`Redrive ${subject}`}>
        Redrive{count > 1 && !isGone && ` ${ready.length}`}
      </RedriveButton>
    </li>
  );
}
