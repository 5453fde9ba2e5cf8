import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { ClusterVitals, Row } from '../protocol.ts';
import { OldMark } from './old.tsx';
import { counted } from './parts.tsx';
import { hrefTo, noGroup, type Place } from './place.tsx';
import { type ChartVersions, chartVersionsOf, compareVersions } from './versions.tsx';

interface Props {
  clusters: ClusterVitals[];
  /** Of every cluster, since the table is there to compare them. */
  rows: Row[];
  place: Place;
}

const pageSize = 100;

/** The table of chart versions by cluster. */
export function Charts({ clusters, rows, place }: Props): VNode {
  const [limit, setLimit] = useState(pageSize);
  const charts = useMemo(() => chartVersionsOf(rows), [rows]);
  const differing = charts.filter(({ versions }) => versions.length > 1).length;
  return (
    <section aria-labelledby="charts">
      <div class="heading">
        <h2 id="charts">Deployed charts</h2>
        <span>
          {counted(charts.length, 'chart')}, {differing.toLocaleString('en')} in more than one version
        </span>
      </div>
      <div class="card scrolls">
        {charts.length === 0 ? (
          <p class="empty">No chart is deployed{place.search || place.namespace ? ' among these releases' : ''}.</p>
        ) : (
          <table class="charts">
            <thead>
              <tr>
                <th>Chart</th>
                {clusters.map(({ cluster, oldSince }) => (
                  <th key={cluster}>
                    {cluster} {oldSince && <OldMark />}
                  </th>
                ))}
              </tr>
            </thead>
            <tbody>
              {charts.slice(0, limit).map((chart) => (
                <tr key={chart.name} class={chart.versions.length > 1 ? 'differs' : undefined}>
                  <th scope="row">
                    {chart.name}
                    {chart.versions.length > 1 && <small>{chart.versions.length} versions</small>}
                  </th>
                  {clusters.map((vitals) => (
                    <Cell key={vitals.cluster} {...{ chart, vitals, place }} />
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        )}
        {charts.length > limit && (
          <button class="more" onClick={() => setLimit(Infinity)}>
            Show {counted(charts.length - limit, 'more chart')}
          </button>
        )}
      </div>
    </section>
  );
}

function Cell({ chart, vitals, place }: { chart: ChartVersions; vitals: ClusterVitals; place: Place }): VNode {
  const { cluster, isListed, oldSince } = vitals;
  const here = Map.groupBy(chart.byCluster.get(cluster) ?? [], ({ deployed }) => deployed?.version);
  const [newest = '', ...others] = chart.versions;
  return (
    <td class={oldSince && 'old'}>
      {here.size === 0 && (isListed ? 'none' : 'unknown')}
      {chart.versions.map((version) => {
        const count = here.get(version)?.length;
        if (!count) return null;
        const isBehind = compareVersions(version, newest) < 0;
        const href = hrefTo({ ...place, ...noGroup, view: undefined, cluster, chart: `${chart.name} ${version}` });
        return (
          <a key={version} class="version" href={href}>
            <b class={others.length > 0 ? `badge ${isBehind ? 'warn' : 'good'}` : undefined}>{version}</b>{' '}
            {counted(count, 'release')}
            {isBehind && ', behind'}
          </a>
        );
      })}
    </td>
  );
}
