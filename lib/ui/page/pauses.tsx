import type { VNode } from 'preact';
import type { Row } from '../protocol.ts';
import { OrderButton, proposalFor } from './actions.tsx';
import { describeWaiting, type Hold, holdsOn, isLifted, scopeName } from './holds.tsx';
import { Ago, FirstFew } from './parts.tsx';
import { hrefTo, noGroup, type Place } from './place.tsx';
import { andMore, shortName } from './selection.tsx';

export function Pauses({ holds, isPartial, place }: { holds: Hold[]; isPartial: boolean; place: Place }): VNode | null {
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
          You may not get the ConfigMap “pauses” in helmq's namespace, so a pause of a namespace or of the cluster shows
          only on releases that have met it.
        </p>
      )}
    </section>
  );
}

function HoldRow({ hold, place }: { hold: Hold; place: Place }): VNode {
  const { id, pause, rows } = hold;
  const isWide = pause && pause.scope !== 'release';
  const subject = isWide ? scopeName(pause.namespace) : andMore(shortName(rows[0]!), rows.length);
  const waiting = pause ? rows.filter((row) => row.waiting) : [];
  const [first] = waiting.length > 0 ? waiting : rows;
  const target = isWide ? { all: { namespace: pause.namespace } } : { ids: rows.map((row) => row.id) };
  return (
    <li class={`hold group row${place.hold === id ? ' open' : ''}`}>
      <span class="size held" aria-hidden="true">
        {rows.length}
      </span>
      <div>
        <p class="facts">
          <a href={hrefTo({ ...place, ...noGroup, hold: id })} data-stop data-release={first?.id}>
            {isWide ? subject.replace('the', 'The') : subject}
          </a>
          <span>
            <Terms {...hold} />
          </span>
        </p>
        <p class="behind">{pause ? describeWaiting(waiting) : 'Held until its inputs change, or it is resumed.'}</p>
      </div>
      <OrderButton proposal={{ subject, request: { action: 'resume', ...target } }} label={`Resume ${subject}`} />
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
