import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Row } from '../protocol.ts';
import { OrderButton, proposalFor } from './actions.tsx';
import { isLifted, scopeName } from './holds.tsx';
import { Ago, counted, HealthBadge, Icon, StateBadge } from './parts.tsx';
import { go, hrefTo, noGroup, type Place } from './place.tsx';
import { shortName } from './selection.tsx';

interface Props {
  rows: Row[];
  /** Names that only the kind tells apart. */
  twins: Set<string>;
  place: Place;
}

// Enough to scroll through, and few enough that an update costs the same at any number of releases.
const pageSize = 100;

function emptyText({ cause, hold, state, search, namespace }: Place): string {
  if (cause && !search && !namespace) return 'No dead letter has this cause any more.';
  if (cause || hold || state || search || namespace) return 'No release matches.';
  return 'No releases yet. Apply a HelmChart or a HelmRelease, and it shows here.';
}

export function Releases({ rows, twins, place }: Props): VNode {
  const [limit, setLimit] = useState(pageSize);
  const filter = place.cause ? 'One cause' : place.hold ? 'One pause or hold' : place.state;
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
        <ListOrders rows={rows} isChosen={Boolean(filter ?? place.search)} namespace={place.namespace || undefined} />
      </div>
      <div class="card">
        {rows.length === 0 ? (
          <p class="empty">{emptyText(place)}</p>
        ) : (
          <table>
            <thead>
              <tr>
                {['Name', 'Namespace', 'State', 'Health', 'Kind', 'Chart', 'Message', 'Changed'].map((title) => (
                  <th key={title} class={title.toLowerCase()}>
                    {title}
                  </th>
                ))}
              </tr>
            </thead>
            <tbody>
              {rows.slice(0, limit).map((row) => (
                <ReleaseRow key={row.id} row={row} place={place} isTwin={twins.has(shortName(row))} />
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

/** They act on the releases that were chosen, or else on all of the namespace or the cluster. */
function ListOrders({
  rows,
  isChosen,
  namespace,
}: {
  rows: Row[];
  isChosen: boolean;
  namespace?: string;
}): VNode | null {
  if (isChosen && rows.length === 0) return null;
  const subject = scopeName(namespace);
  return (
    <div class="buttons">
      {isChosen ? (
        <>
          <OrderButton proposal={proposalFor('pause', rows)}>Pause these</OrderButton>
          <OrderButton proposal={proposalFor('rollback', rows)}>Roll back these</OrderButton>
        </>
      ) : (
        <OrderButton proposal={{ subject, request: { action: 'pause', all: { namespace } } }}>
          {namespace ? 'Pause the namespace' : 'Pause the cluster'}
        </OrderButton>
      )}
    </div>
  );
}

function ReleaseRow({ row, place, isTwin }: { row: Row; place: Place; isTwin: boolean }): VNode {
  const isAlsoPaused = row.state !== 'Paused' && row.pauses.some((pause) => !isLifted(pause));
  const isOpen = row.id === place.release;
  return (
    <tr class={`row${isOpen ? ' open' : ''}`}>
      <td class="name">
        <a href={hrefTo({ ...place, release: row.id })} aria-current={isOpen} data-stop data-release={row.id}>
          {row.name}
        </a>
        {isTwin && <small>{row.kind}</small>}
      </td>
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
