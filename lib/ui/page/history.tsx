import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { History, HistoryItem } from '../../inspect/history/history.ts';
import type { Row } from '../protocol.ts';
import { OrderButton, proposalFor } from './actions.tsx';
import { Diff } from './diff.tsx';
import { Ago, Asides, FirstFew } from './parts.tsx';
import { pathFor, settleMs, useAnswer } from './server.tsx';

const statusTones: Record<string, string> = {
  deployed: 'good',
  failed: 'bad',
  superseded: 'idle',
  uninstalled: 'idle',
};

/** The revisions, newest first, each with why it was made. */
export function Revisions({ row }: { row: Row }): VNode {
  const path = pathFor('history', { id: row.id });
  const { value, fault } = useAnswer<History>({ path, version: row.version, delayMs: settleMs });
  const items = value?.items.toReversed() ?? [];
  return (
    <section class="history">
      <h3>History</h3>
      <FirstFew
        items={items}
        noun="revision"
        draw={(item) => <Revision key={`${item.revision} ${item.at}`} row={row} item={item} all={items} />}
      />
      <Asides texts={value?.limits ?? [fault ? `Cannot read the history: ${fault}` : 'Reading the history…']} />
    </section>
  );
}

function Revision({ row, item, all }: { row: Row; item: HistoryItem; all: HistoryItem[] }): VNode {
  const { revision, status, action, chart, at, triggers, cause } = item;
  const earlier = all.map((each) => each.revision).filter((number) => number < revision);
  const [from, setFrom] = useState<number>();
  const { request, ...target } = proposalFor('rollback', [row]);
  return (
    <li class="revision">
      <p class="facts">
        <b>Revision {revision}</b>
        <span class={`badge ${statusTones[status] ?? 'busy'}`}>{status}</span>
        <span>
          {action} · {chart.name} {chart.version} · <Ago at={at} />
        </span>
      </p>
      {triggers.map(({ text }) => (
        <p key={text} class="trigger">
          {text}
        </p>
      ))}
      {triggers.length === 0 && <p class="trigger muted">Why it was made was not recorded.</p>}
      {cause && <p class="words muted">{cause}</p>}
      <div class="buttons">
        {earlier.length > 0 && (
          <button
            aria-label={`Changes in revision ${revision}`}
            aria-expanded={from !== undefined}
            onClick={() => setFrom(from ? undefined : earlier[0])}
          >
            Changes
          </button>
        )}
        {from && (
          <select
            aria-label="Compare with"
            value={from}
            onChange={({ currentTarget }) => setFrom(Number(currentTarget.value))}
          >
            {earlier.map((number) => (
              <option key={number} value={number}>
                since revision {number}
              </option>
            ))}
          </select>
        )}
        {item !== all[0] && ['deployed', 'superseded'].includes(status) && (
          <OrderButton
            proposal={{ ...target, request: { ...request, revisions: { [row.id]: revision } } }}
            label={`Roll back to revision ${revision}`}
          >
            Roll back to this
          </OrderButton>
        )}
      </div>
      {from && <Diff key={from} id={row.id} from={from} to={revision} />}
    </li>
  );
}
