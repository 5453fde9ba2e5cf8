import type { ComponentChildren, VNode } from 'preact';
import type { TimelineEntry } from '../../inspect/explanation.ts';
import type { HealthView, ReleaseDetail } from '../../inspect/release-view.ts';
import type { Row, Story } from '../protocol.ts';
import { Findings } from './findings.tsx';
import { closePanel } from './keyboard.tsx';
import { Ago, Icon, StateBadge } from './parts.tsx';
import { healthTones, tones } from './selection.tsx';
import { useAnswer } from './server.tsx';

const entryTones: Record<TimelineEntry['type'], string> = {
  failure: 'bad',
  'dead-letter': 'bad',
  remedy: 'warn',
  retry: 'idle',
  revision: 'busy',
};

function canRedrive({ state }: Row): boolean {
  return ['Failed', 'Blocked', 'Retrying'].includes(state);
}

export function Panel({ row, onRedrive }: { row: Row; onRedrive: (rows: Row[]) => void }): VNode {
  const { value: story, fault } = useAnswer<Story>('story', row);
  return (
    <aside id="panel" aria-labelledby="release-name" tabIndex={-1}>
      <div class="title">
        <div>
          <p>{row.namespace ? `${row.kind} in ${row.namespace}` : row.kind}</p>
          <h2 id="release-name">{row.name}</h2>
        </div>
        <StateBadge state={row.state} />
        {canRedrive(row) && (
          <button class="primary" data-redrive onClick={() => onRedrive([row])}>
            <Icon name="redrive" /> {row.deadLetter ? 'Redrive' : 'Retry now'}
          </button>
        )}
        <button class="quiet" aria-label="Close" title="Close (Esc)" onClick={closePanel}>
          <Icon name="close" />
        </button>
      </div>
      {fault && <p class="aside">{fault}</p>}
      {story && (
        <>
          {(!story.detail.failure || story.detail.state === 'Unserved') && (
            <p class={`verdict ${tones[row.state]}`}>{story.detail.message}</p>
          )}
          {story.detail.failure && <Findings row={row} failure={story.detail.failure} />}
          {story.detail.health && story.detail.health.status !== 'Healthy' && <Health {...story.detail.health} />}
          {story.timeline.length > 0 && <Timeline entries={story.timeline} />}
          <Facts {...story.detail} />
        </>
      )}
    </aside>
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
