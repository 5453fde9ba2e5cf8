import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Row } from '../protocol.ts';
import { OrderButton, proposalFor, wideProposal } from './actions.tsx';
import { isLifted } from './holds.tsx';
import { OldMark, useOld } from './old.tsx';
import { Ago, counted, HealthBadge, Icon, StateBadge } from './parts.tsx';
import { go, hrefTo, noGroup, type Place } from './place.tsx';
import { fullName } from './selection.tsx';

interface Props {
  rows: Row[];
  /** Names that only the kind tells apart. */
  twins: Set<string>;
  /** Those of a fleet that the filter lets through. Unset on a page of one cluster. */
  clusters?: string[];
  place: Place;
}

// Enough to scroll through, and few enough that an update costs the same at any number of releases.
const pageSize = 100;

const titles = ['Name', 'Cluster', 'Namespace', 'State', 'Health', 'Kind', 'Chart', 'Message', 'Changed'];

function emptyText({ cause, hold, chart, state, search, namespace, cluster }: Place): string {
  if (cause && !search && !namespace && !cluster) return 'No dead letter has this cause any more.';
  if (cause || hold || chart || state || search || namespace || cluster) return 'No release matches.';
  return 'No releases yet. Apply a HelmChart or a HelmRelease, and it shows here.';
}

export function Releases({ rows, twins, clusters, place }: Props): VNode {
  const [limit, setLimit] = useState(pageSize);
  const filter = place.cause ? 'One cause' : place.hold ? 'One pause or hold' : (place.chart ?? place.state);
  const isOld = useOld();
  const isUnread = clusters?.some((cluster) => isOld({ cluster }));
  return (
    <section aria-labelledby="releases">
      <div class="heading">
        <h2 id="releases">Releases</h2>
        <span>{rows.length.toLocaleString('en')}</span>
        {filter && (
          <button class="chip" aria-label={`Clear the filter: ${filter}`} onClick={() => go(noGroup)}>
            {filter} <Icon name="close" />
          </button>
        )}
        <ListOrders
          rows={rows}
          clusters={clusters}
          isChosen={Boolean(filter ?? place.search)}
          namespace={place.namespace || undefined}
        />
      </div>
      <div class="card">
        {rows.length === 0 ? (
          <p class="empty">{isUnread ? 'No release is known, but not every cluster can be read.' : emptyText(place)}</p>
        ) : (
          <table class={clusters ? 'releases fleet' : 'releases'}>
            <thead>
              <tr>
                {titles
                  .filter((title) => clusters || title !== 'Cluster')
                  .map((title) => (
                    <th key={title} class={title.toLowerCase()}>
                      {title}
                    </th>
                  ))}
              </tr>
            </thead>
            <tbody>
              {rows.slice(0, limit).map((row) => (
                <ReleaseRow key={row.id} row={row} place={place} isTwin={twins.has(fullName(row))} />
              ))}
            </tbody>
          </table>
        )}
        {rows.length > limit && (
          <button class="more" data-stop onClick={() => setLimit(limit * 2)}>
            Show {counted(Math.min(limit, rows.length - limit), 'more release')}
          </button>
        )}
      </div>
    </section>
  );
}

interface ListOrdersProps extends Pick<Props, 'rows' | 'clusters'> {
  isChosen: boolean;
  namespace?: string;
}

/** They act on the releases that were chosen, or else on all of the namespace or of the clusters shown. */
function ListOrders({ rows, clusters, isChosen, namespace }: ListOrdersProps): VNode | null {
  if (isChosen ? rows.length === 0 : clusters?.length === 0) return null;
  const several = clusters && clusters.length > 1 && `${clusters.length} clusters`;
  return (
    <div class="buttons">
      {isChosen ? (
        <>
          <OrderButton proposal={proposalFor('pause', rows)}>Pause these</OrderButton>
          <OrderButton proposal={proposalFor('rollback', rows)}>Roll back these</OrderButton>
        </>
      ) : (
        <OrderButton proposal={wideProposal('pause', namespace, clusters ?? [])}>
          {namespace ? `Pause the namespace${several ? ` in ${several}` : ''}` : `Pause ${several || 'the cluster'}`}
        </OrderButton>
      )}
    </div>
  );
}

function ReleaseRow({ row, place, isTwin }: { row: Row; place: Place; isTwin: boolean }): VNode {
  const isAlsoPaused = row.state !== 'Paused' && row.pauses.some((pause) => !isLifted(pause));
  const isOpen = row.id === place.release;
  const isOld = useOld()(row);
  return (
    <tr class={`row${isOpen ? ' open' : ''}${isOld ? ' old' : ''}`}>
      <td class="name">
        <a href={hrefTo({ ...place, release: row.id })} aria-current={isOpen} data-stop data-release={row.id}>
          {row.name}
        </a>
        {isTwin && <small>{row.kind}</small>}
      </td>
      {row.cluster !== undefined && (
        <td class="cluster">
          {row.cluster} {isOld && <OldMark />}
        </td>
      )}
      <td class="namespace">{row.namespace}</td>
      <td class="state">
        <StateBadge state={row.state} />
        {isAlsoPaused && (
          <span class="also-paused held" role="img" aria-label="Paused" title="Paused">
            <Icon name="pause" />
          </span>
        )}
      </td>
      <td class="health">
        <HealthBadge health={row.health} />
      </td>
      <td class="kind">{row.kind}</td>
      <td class="chart">{row.chart}</td>
      <td class="message">{row.message}</td>
      <td class="changed">
        <Ago at={row.changedAt} />
      </td>
    </tr>
  );
}
