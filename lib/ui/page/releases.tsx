import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Row } from '../protocol.ts';
import { Ago, counted, HealthBadge, Icon, StateBadge } from './parts.tsx';
import { go, hrefTo, type Place } from './place.tsx';

// Enough to scroll through, and few enough that an update costs the same at any number of releases.
const pageSize = 100;

export function Releases({ rows, place }: { rows: Row[]; place: Place }): VNode {
  const [limit, setLimit] = useState(pageSize);
  const filter = place.cause ? 'One cause' : place.state;
  const isFiltered = filter ?? place.search ?? place.namespace;
  return (
    <section aria-labelledby="releases">
      <div class="heading">
        <h2 id="releases">Releases</h2>
        <span>{rows.length.toLocaleString('en')}</span>
        {filter && (
          <button
            class="chip"
            aria-label={`Clear the filter: ${filter}`}
            onClick={() => go({ state: undefined, cause: undefined })}
          >
            {filter} <Icon name="close" />
          </button>
        )}
      </div>
      <div class="card">
        {rows.length === 0 ? (
          <p class="empty">
            {isFiltered
              ? 'No release matches.'
              : 'No releases yet. Apply a HelmChart or a HelmRelease, and it shows here.'}
          </p>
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
                <ReleaseRow key={row.id} row={row} place={place} />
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

function ReleaseRow({ row, place }: { row: Row; place: Place }): VNode {
  const isOpen = row.id === place.release;
  return (
    <tr class={`row${isOpen ? ' open' : ''}`}>
      <td class="name">
        <a
          href={hrefTo({ ...place, release: row.id })}
          title={row.name}
          aria-current={isOpen}
          data-stop
          data-release={row.id}
        >
          {row.name}
        </a>
      </td>
      <td class="namespace">{row.namespace}</td>
      <td class="state">
        <StateBadge state={row.state} />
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
