import type { VNode } from 'preact';
import type { ClusterVitals, Row } from '../protocol.ts';
import { isLifted } from './holds.tsx';
import { Fault } from './old.tsx';
import { counted } from './parts.tsx';
import { hrefTo, noGroup, type Place } from './place.tsx';
import { isIn, states, tones } from './selection.tsx';
import { accessTrouble, troubleIn, watcherTrouble } from './trouble.tsx';

interface Props {
  clusters: ClusterVitals[];
  /** Every release, whatever the filters. */
  rows: Row[];
  place: Place;
}

const counts = [...states.map((state) => [state, tones[state]] as const), ['Unhealthy', 'bad'] as const];

/** One row for each cluster of a fleet. Those in trouble come first, since a long table scrolls. */
export function Clusters({ clusters, rows, place }: Props): VNode {
  const byCluster = Map.groupBy(rows, ({ cluster }) => cluster);
  const rank = (vitals: ClusterVitals): number => (troubleIn(vitals)?.advice ? 0 : 1);
  return (
    <section aria-labelledby="clusters">
      <div class="heading">
        <h2 id="clusters">Clusters</h2>
        <span>{clusters.length}</span>
      </div>
      <div class="card scrolls short">
        <table class="clusters">
          <thead>
            <tr>
              {['Cluster', 'Connection', 'helmq', 'Releases', 'Paused'].map((title) => (
                <th key={title}>{title}</th>
              ))}
            </tr>
          </thead>
          {clusters
            .toSorted((a, b) => rank(a) - rank(b))
            .map((vitals) => (
              <ClusterRow
                key={vitals.cluster}
                vitals={vitals}
                rows={byCluster.get(vitals.cluster) ?? []}
                place={place}
              />
            ))}
        </table>
      </div>
    </section>
  );
}

/** `the whole cluster`, or `2 namespaces, 1 release` */
function describePauses({ pauses }: ClusterVitals, rows: Row[]): string {
  const wide = pauses?.filter((pause) => !isLifted(pause));
  if (wide?.some(({ scope }) => scope === 'cluster')) return 'the whole cluster';
  const own = rows.filter((row) => row.pauses.some((pause) => pause.scope === 'release' && !isLifted(pause)));
  const parts = [wide?.length && counted(wide.length, 'namespace'), own.length && counted(own.length, 'release')];
  return parts.filter(Boolean).join(', ') || (wide ? 'no' : 'unknown');
}

function ClusterRow({ vitals, rows, place }: { vitals: ClusterVitals; rows: Row[]; place: Place }): VNode {
  const { cluster, isListed, fault } = vitals;
  const [access, watcher] = [accessTrouble(vitals), watcherTrouble(vitals)];
  const isChosen = place.cluster === cluster;
  const paused = isListed ? describePauses(vitals, rows) : 'unknown';
  const dim = access ? ' old' : '';
  return (
    <tbody class={isChosen ? 'chosen' : undefined}>
      <tr>
        <th scope="row">
          <a
            href={hrefTo({ ...place, ...noGroup, view: undefined, cluster: isChosen ? undefined : cluster })}
            aria-current={isChosen}
          >
            {cluster}
          </a>
        </th>
        <td class="connection">
          <span class={`badge ${access?.tone ?? 'good'}`}>{access?.label ?? 'Reachable'}</span>
        </td>
        <td class="watcher" data-title="helmq">
          {access ? 'unknown' : <span class={`badge ${watcher?.tone ?? 'good'}`}>{watcher?.label ?? 'Running'}</span>}
        </td>
        <td class={`counts${dim}`} data-title="Releases">
          {rows.length === 0 && (isListed ? 'none' : 'unknown')}
          {counts.map(([state, tone]) => {
            const { length } = rows.filter((row) => isIn(state, row));
            return (
              length > 0 && (
                <a key={state} class={`badge ${tone}`} href={hrefTo({ cluster, state })}>
                  {length.toLocaleString('en')} {state}
                </a>
              )
            );
          })}
        </td>
        <td class={`paused${dim}`} data-title="Paused">
          {['no', 'unknown'].includes(paused) ? paused : <span class="badge held">{paused}</span>}
        </td>
      </tr>
      {(fault ?? (!access && watcher)) && (
        <tr>
          <td class="why" colSpan={5}>
            {fault ? <Fault {...vitals} /> : watcher?.advice}
          </td>
        </tr>
      )}
    </tbody>
  );
}
