import type { VNode } from 'preact';
import type { Row } from '../protocol.ts';
import { OrderButton, proposalFor, wideProposal } from './actions.tsx';
import { clustersOf, within } from './cluster-names.tsx';
import { describeWaiting, type Hold, holdsOn, isLifted, scopeName } from './holds.tsx';
import { OldMark, useOld } from './old.tsx';
import { Ago, FirstFew } from './parts.tsx';
import { hrefTo, noGroup, type Place } from './place.tsx';

interface Props {
  holds: Hold[];
  /** The clusters whose wide pauses may not be read. */
  unread: { cluster?: string }[];
  place: Place;
}

export function Pauses({ holds, unread, place }: Props): VNode | null {
  const isPartial = unread.length > 0;
  if (holds.length === 0 && !isPartial) return null;
  return (
    <section aria-labelledby="pauses">
      <div class="heading">
        <h2 id="pauses">Paused and held</h2>
      </div>
      {holds.length > 0 && (
        <div class="card">
          <FirstFew items={holds} noun="pause" draw={(hold) => <HoldRow key={hold.id} hold={hold} place={place} />} />
        </div>
      )}
      {isPartial && (
        <p class="aside">
          You may not get the ConfigMap “pauses” in {within("helmq's namespace", clustersOf(unread))}, so a pause of a
          namespace or of the cluster shows only on releases that have met it.
        </p>
      )}
    </section>
  );
}

function HoldRow({ hold, place }: { hold: Hold; place: Place }): VNode {
  const { id, pause, rows } = hold;
  const isWide = pause && pause.scope !== 'release';
  const proposal = isWide ? wideProposal('resume', pause.namespace, clustersOf([hold])) : proposalFor('resume', rows);
  const { subject } = proposal;
  const isOld = useOld()(hold);
  const waiting = pause ? rows.filter((row) => row.waiting) : [];
  const [first] = waiting.length > 0 ? waiting : rows;
  return (
    <li class={`hold group row${place.hold === id ? ' open' : ''}${isOld ? ' old' : ''}`}>
      <span class="size held" aria-hidden="true">
        {rows.length}
      </span>
      <div>
        <p class="facts">
          <a href={hrefTo({ ...place, ...noGroup, hold: id })} data-stop data-release={first?.id}>
            {isWide ? subject.replace(/^./, (letter) => letter.toUpperCase()) : subject}
          </a>
          {isOld && <OldMark />}
          <span>
            <Terms {...hold} />
          </span>
        </p>
        <p class="behind">{pause ? describeWaiting(waiting) : 'Held until its inputs change, or it is resumed.'}</p>
      </div>
      <OrderButton proposal={proposal} label={`Resume ${subject}`} />
    </li>
  );
}

/** Who gave the order, when and why, and when it ends. */
function Terms({ pause, rollback }: Omit<Hold, 'rows'>): VNode {
  const { by, at, reason } = pause ?? rollback!;
  return (
    <>
      {pause ? 'Paused' : 'Rolled back'} by {by} <Ago at={at} />
      {pause?.until && (
        <>
          , ends <Ago at={pause.until} />
        </>
      )}
      {pause?.liftedUntil && isLifted(pause) && (
        <>
          , lifted for now and back <Ago at={pause.liftedUntil} />
        </>
      )}
      {reason && ` · ${reason}`}
    </>
  );
}

/** For the panel: all that holds one release. */
export function Held({ row }: { row: Row }): VNode | null {
  const holds = holdsOn(row);
  if (holds.length === 0) return null;
  return (
    <section class="holds">
      <h3>
        Held
        <OrderButton proposal={proposalFor('resume', [row])} />
      </h3>
      {holds.map((hold) => (
        <p key={hold.id} class="verdict held">
          <Terms {...hold} />
          {hold.pause && hold.pause.scope !== 'release' && `\nIt is a pause of ${scopeName(hold.pause.namespace)}.`}
          {hold.rollback?.fault && `\nThe rollback failed: ${hold.rollback.fault}`}
          {hold.rollback && `\nIt holds at revision ${hold.rollback.to} until its inputs change, or it is resumed.`}
        </p>
      ))}
      {row.waiting && (
        <p class="hint">
          <b>Waiting</b> {row.waiting}
        </p>
      )}
    </section>
  );
}
