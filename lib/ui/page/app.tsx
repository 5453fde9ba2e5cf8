import { render, type VNode } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { Row } from '../protocol.ts';
import { Actions, type Proposal } from './actions.tsx';
import { Charts } from './charts.tsx';
import { clustersOf } from './cluster-names.tsx';
import { Clusters } from './clusters.tsx';
import { Confirm } from './confirm.tsx';
import { DeadLetters } from './dead-letters.tsx';
import { Header } from './header.tsx';
import { holdsOf, holdsOn } from './holds.tsx';
import { listenToKeys, Shortcuts } from './keyboard.tsx';
import { useLive, vitalsOf } from './live.tsx';
import { StaleClusters } from './old.tsx';
import { type Redrive, useOrders } from './orders.tsx';
import { MissingPanel, Panel } from './panel.tsx';
import { Clock } from './parts.tsx';
import { Pauses } from './pauses.tsx';
import { listenToAddress, type Place, usePlace } from './place.tsx';
import { Releases } from './releases.tsx';
import { causesOf, deployedChart, inCluster, isIn, searched, sharedNames, sorted } from './selection.tsx';
import { Summary } from './summary.tsx';
import { obstacleTo, staleClusters, troubleOf } from './trouble.tsx';
import { Views } from './views.tsx';

const tickMs = 2000;

/** A release stays under the chosen cause once it has been there, so that it can be watched as it recovers. */
function useListed(found: Row[], { state, cause, hold, chart }: Place, redrives: Map<string, Redrive>): Row[] {
  const members = useRef({ cause, ids: new Set<string>() });
  if (members.current.cause !== cause) members.current = { cause, ids: new Set(redrives.get(cause ?? '')?.ids) };
  const { ids } = members.current;
  if (cause) for (const { id, deadLetter } of found) if (deadLetter?.causeId === cause) ids.add(id);
  return found.filter(
    (row) =>
      (!state || isIn(state, row)) &&
      (!chart || deployedChart(row) === chart) &&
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
  const { clusters } = live;
  const cluster = clusters && place.cluster;
  const all = useMemo(() => sorted(live.rows?.values() ?? []), [live.rows]);
  const twins = useMemo(() => sharedNames(all), [all]);
  const matching = useMemo(() => searched(all, { namespace, search }), [all, namespace, search]);
  const found = useMemo(() => inCluster(matching, cluster), [matching, cluster]);
  const causes = useMemo(() => causesOf(found), [found]);
  const stale = useMemo(() => staleClusters(live), [live]);
  const inView = useMemo(() => {
    // Rows name their cluster only in a fleet, and pauses must match them.
    const every = vitalsOf(live).map(({ cluster, pauses }) => ({ cluster: live.clusters && cluster, pauses }));
    return inCluster(every, cluster);
  }, [live, cluster]);
  const holds = useMemo(() => {
    const wide = inView.flatMap(({ cluster, pauses = [] }) => pauses.map((pause) => ({ cluster, pause })));
    return holdsOf(found, wide, namespace);
  }, [found, inView, namespace]);
  const listed = useListed(found, place, redrives);
  const open = live.rows?.get(place.release ?? '');

  const trouble = troubleOf(live);
  const dead = all.filter(({ deadLetter }) => deadLetter).length;
  const title = `${dead > 0 ? `(${dead}) ` : ''}helmq${trouble ? `: ${trouble.label}` : ''}`;
  useEffect(() => void (document.title = title), [title]);
  useEffect(() => void setInterval(() => setTick(Date.now()), tickMs), []);

  const propose = (next: Proposal): void => void (mayAct(next.clusters) && setProposal(next));
  const canAct = (names: string[]): boolean => !obstacleTo(live, names);
  const unread = inView.filter(({ cluster = '', pauses }) => !pauses && !trouble?.isStale && !stale.has(cluster));
  const showsCharts = clusters && place.view === 'charts';
  return (
    <Clock.Provider value={tick}>
      <Actions.Provider value={{ canAct, propose, redrive }}>
        <StaleClusters.Provider value={stale}>
          <Header live={live} place={place} />
          <div class={trouble?.isStale ? 'columns stale' : 'columns'}>
            <main>
              {clusters && <Clusters clusters={clusters} rows={all} place={place} />}
              {clusters && <Views place={place} />}
              {showsCharts && <Charts clusters={clusters} rows={matching} place={place} />}
              {live.rows && !showsCharts && (
                <>
                  <Summary rows={found} place={place} />
                  <Pauses holds={holds} unread={unread} place={place} />
                  <DeadLetters
                    key={`${cluster} ${namespace} ${search}`}
                    {...{ causes, place, redrives }}
                    releases={live.rows}
                  />
                  <Releases rows={listed} twins={twins} clusters={clusters && clustersOf(inView)} place={place} />
                </>
              )}
            </main>
            {open ? (
              <Panel key={open.id} row={open} />
            ) : (
              live.rows && place.release && <MissingPanel id={place.release} live={live} />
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
        </StaleClusters.Provider>
      </Actions.Provider>
    </Clock.Provider>
  );
}

const theme = localStorage.getItem('theme');
if (theme) document.documentElement.dataset.theme = theme;
listenToAddress();
listenToKeys();
render(<App />, document.body);
