import type { ComponentChildren, VNode } from 'preact';
import type { TimelineEntry } from '../../inspect/explanation.ts';
import type { HealthView, ReleaseDetail } from '../../inspect/release-view.ts';
import type { Row, Story } from '../protocol.ts';
import { OrderButton, proposalFor, RedriveButton } from './actions.tsx';
import { Findings } from './findings.tsx';
import { Revisions } from './history.tsx';
import { closePanel } from './keyboard.tsx';
import { type Live, vitalsOf } from './live.tsx';
import { Fault, useOld } from './old.tsx';
import { Ago, Icon, StateBadge } from './parts.tsx';
import { Held } from './pauses.tsx';
import { healthTones, tones } from './selection.tsx';
import { pathFor, useAnswer } from './server.tsx';

type FrameProps = Pick<Row, 'cluster' | 'kind' | 'namespace' | 'name'> & { badge?: VNode; children: ComponentChildren };

const entryTones: Record<TimelineEntry['type'], string> = {
  failure: 'bad',
  'dead-letter': 'bad',
  remedy: 'warn',
  retry: 'idle',
  revision: 'busy',
};

function Frame({ cluster, kind, namespace, name, badge, children }: FrameProps): VNode {
  const stale = useOld()({ cluster });
  return (
    <aside id="panel" aria-labelledby="release-name" tabIndex={-1}>
      <div class="title">
        <div>
          <p>
            {namespace ? `${kind} in ${namespace}` : kind}
            {cluster !== undefined && (
              <>
                {' '}
                · <b>{cluster}</b>
              </>
            )}
          </p>
          <h2 id="release-name">{name}</h2>
        </div>
        {badge}
        <button class="quiet" aria-label="Close" title="Close (Esc)" onClick={closePanel}>
          <Icon name="close" />
        </button>
      </div>
      {stale && (
        <p class="verdict warn">
          <Fault {...stale} />
        </p>
      )}
      {children}
    </aside>
  );
}

export function MissingPanel({ id, live }: { id: string; live: Live }): VNode {
  const parts = id.split('/');
  const [kind = '', namespace = '', name = id] = live.clusters ? parts.slice(1) : parts;
  const cluster = live.clusters?.find((each) => encodeURIComponent(each.cluster) === parts[0])?.cluster;
  const isOld = useOld()({ cluster });
  const mayBeLater = vitalsOf(live, [cluster ?? '']).some(({ leftOut }) => leftOut);
  return (
    <Frame {...{ cluster, kind, namespace, name }}>
      {!isOld && (
        <p class="verdict idle">
          helmq no longer has this release: its resource was deleted, or is no longer helmq's. If it is applied again,
          it shows here. {mayBeLater && 'Or a newer helmq wrote its record, which this page cannot read. '}Close this to
          go back to the list.
        </p>
      )}
    </Frame>
  );
}

export function Panel({ row }: { row: Row }): VNode {
  const { value: story, fault } = useAnswer<Story>({ path: pathFor('story', { id: row.id }), version: row.version });
  const { detail, timeline = [] } = story ?? {};
  const isServed = !['Unserved', 'Disowned'].includes(row.state);
  return (
    <Frame
      cluster={row.cluster}
      kind={row.kind}
      namespace={row.namespace}
      name={row.name}
      badge={<StateBadge state={row.state} />}
    >
      {isServed && (
        <div class="buttons">
          {(row.canRetry || row.state === 'Retrying') && (
            <RedriveButton rows={row.canRetry ? [row] : []}>{row.deadLetter ? 'Redrive' : 'Retry now'}</RedriveButton>
          )}
          {row.revision !== null && <OrderButton proposal={proposalFor('rollback', [row])} />}
          <OrderButton proposal={proposalFor('pause', [row])} />
        </div>
      )}
      <Held row={row} />
      {fault && <p class="aside">{fault}</p>}
      {detail && (
        <>
          {(!detail.failure || detail.state === 'Unserved') && !row.rollback && (
            <p class={`verdict ${tones[row.state]}`}>{detail.message}</p>
          )}
          {detail.failure && <Findings row={row} failure={detail.failure} />}
          {detail.health && detail.health.status !== 'Healthy' && <Health {...detail.health} />}
          {row.revision !== null && <Revisions row={row} />}
          {timeline.length > 0 && <Timeline entries={timeline} />}
          <Facts {...detail} />
        </>
      )}
    </Frame>
  );
}

function Health({ status, since, message, objects }: HealthView): VNode {
  return (
    <section>
      <h3>
        Health
        <span>
          {status}, since <Ago at={since} />
        </span>
      </h3>
      {(objects.length > 0 ? objects : [{ message }]).map((each) => (
        <p key={each.message} class={`verdict ${healthTones[status]}`}>
          {each.message}
        </p>
      ))}
    </section>
  );
}

function Timeline({ entries }: { entries: TimelineEntry[] }): VNode {
  return (
    <section>
      <h3>Timeline</h3>
      <ol class="timeline">
        {entries.toReversed().map(({ at, type, text }) => (
          <li key={`${at} ${text}`} class={entryTones[type]}>
            <span>{text}</span>
            <Ago at={at} />
          </li>
        ))}
      </ol>
    </section>
  );
}

function Facts({ chart, revision, helmRelease, rollout, objects, health, drift }: ReleaseDetail): VNode | null {
  const facts: [string, ComponentChildren][] = [
    ['Rollout', rollout && `${rollout.action}, at the ${rollout.step} step`],
    ['Health', health?.status],
    ['Drift', drift.join('; ')],
    ['Chart', chart && `${chart.name} ${chart.version}${chart.appVersion ? ` (app ${chart.appVersion})` : ''}`],
    ['Revision', revision],
    ['Helm release', helmRelease && `${helmRelease.storageNamespace}/${helmRelease.name}`],
    [
      'Objects',
      objects.length > 0 && (
        <details open={objects.length <= 6}>
          <summary>{objects.length}</summary>
          {objects.map(({ kind, namespace, name }) => (
            <div key={`${kind} ${namespace} ${name}`}>
              <span class="muted">{kind}</span> {name}
            </div>
          ))}
        </details>
      ),
    ],
  ];
  const known = facts.filter(([, value]) => value);
  if (known.length === 0) return null;
  return (
    <section>
      <h3>Details</h3>
      <dl>
        {known.map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
    </section>
  );
}
