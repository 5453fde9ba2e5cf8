import { render, type VNode } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { Row } from '../protocol.ts';
import { Actions, type Proposal } from './actions.tsx';
import { Confirm } from './confirm.tsx';
import { DeadLetters } from './dead-letters.tsx';
import { Header } from './header.tsx';
import { holdsOf, holdsOn } from './holds.tsx';
import { listenToKeys, Shortcuts } from './keyboard.tsx';
import { useLive } from './live.tsx';
import { type Redrive, useOrders } from './orders.tsx';
import { MissingPanel, Panel } from './panel.tsx';
import { Clock } from './parts.tsx';
import { Pauses } from './pauses.tsx';
import { listenToAddress, type Place, usePlace } from './place.tsx';
import { Releases } from './releases.tsx';
import { causesOf, isIn, searched, sharedNames, sorted } from './selection.tsx';
import { Summary } from './summary.tsx';
import { troubleOf } from './trouble.tsx';

const tickMs = 2000;

/** A release stays under the chosen cause once it has been there, so that it can be watched as it recovers. */
function useListed(found: Row[], { state, cause, hold }: Place, redrives: Map<string, Redrive>): Row[] {
  const members = useRef({ cause, ids: new Set<string>() });
  if (members.current.cause !== cause) members.current = { cause, ids: new Set(redrives.get(cause ?? '')?.ids) };
  const { ids } = members.current;
  if (cause) for (const { id, deadLetter } of found) if (deadLetter?.causeId === cause) ids.add(id);
  return found.filter(
    (row) =>
      (!state || isIn(state, row)) &&
      (!cause || ids.has(row.id)) &&
      (!hold || holdsOn(row).some(({ id }) => id === hold)),
  );
}

function App(): VNode {
  const [live, place] = [useLive(), usePlace()];
  const { notice, redrives, mayAct, give, redrive } = useOrders(live);
  const [tick, setTick] = useState(0);
  const [proposal, setProposal] = useState<Proposal>();
  const { namespace, search } = place;
  const all = useMemo(() => sorted(live.rows?.values() ?? []), [live.rows]);
  const twins = useMemo(() => sharedNames(all), [all]);
  const found = useMemo(() => searched(all, { namespace, search }), [all, namespace, search]);
  const causes = useMemo(() => causesOf(found), [found]);
  const wide = live.vitals?.pauses;
  const holds = useMemo(() => holdsOf(found, wide ?? [], namespace), [found, wide, namespace]);
  const listed = useListed(found, place, redrives);
  const open = live.rows?.get(place.release ?? '');

  const trouble = troubleOf(live);
  const dead = all.filter(({ deadLetter }) => deadLetter).length;
  const title = `${dead > 0 ? `(${dead}) ` : ''}helmq${trouble ? `: ${trouble.label}` : ''}`;
  useEffect(() => void (document.title = title), [title]);
  useEffect(() => void setInterval(() => setTick(Date.now()), tickMs), []);

  const propose = (next: Proposal): void => void (mayAct() && setProposal(next));
  return (
    <Clock.Provider value={tick}>
      <Actions.Provider value={{ canAct: !trouble?.isStale, propose, redrive }}>
        <Header live={live} place={place} />
        <div class={trouble?.isStale ? 'columns stale' : 'columns'}>
          <main>
            {live.rows && (
              <>
                <Summary rows={found} place={place} />
                <Pauses holds={holds} isPartial={!wide && !trouble?.isStale} place={place} />
                <DeadLetters key={`${namespace} ${search}`} {...{ causes, place, redrives }} releases={live.rows} />
                <Releases rows={listed} twins={twins} place={place} />
              </>
            )}
          </main>
          {open ? (
            <Panel key={open.id} row={open} />
          ) : (
            live.rows && place.release && <MissingPanel id={place.release} />
          )}
        </div>
        <div role="status">{notice && <p class={`notice ${notice.tone ?? ''}`}>{notice.text}</p>}</div>
        {proposal && (
          <Confirm
            {...{ proposal, live }}
            onConfirm={(request) => void give(request, proposal.subject)}
            onClose={() => setProposal(undefined)}
          />
        )}
        <Shortcuts />
      </Actions.Provider>
    </Clock.Provider>
  );
}

const theme = localStorage.getItem('theme');
if (theme) document.documentElement.dataset.theme = theme;
listenToAddress();
listenToKeys();
render(<App />, document.body);
