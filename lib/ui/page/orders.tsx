import { useEffect, useRef, useState } from 'preact/hooks';
import type { OrderRequest, OrderResult, Row } from '../protocol.ts';
import { clustersOf } from './cluster-names.tsx';
import { heard, type Live } from './live.tsx';
import { delayOf, summaryOf } from './outcomes.tsx';
import { subjectOf } from './selection.tsx';
import { ask, NoAnswer } from './server.tsx';
import { obstacleTo } from './trouble.tsx';

export interface Notice {
  text: string;
  tone?: 'fault' | 'pending';
}

/** The last redrive of a cause. */
export interface Redrive {
  ids: Set<string>;
  /** Unset while it is being sent. */
  answeredAt?: number;
}

export interface Orders {
  notice?: Notice;
  redrives: Map<string, Redrive>;
  /** False, with a notice, while the page or each of these clusters is out of date. */
  mayAct: (clusters: string[]) => boolean;
  give: (request: OrderRequest, subject: string) => Promise<unknown>;
  redrive: (rows: Row[]) => void;
}

const noticeMs = 6000;
// A quick failure must not turn the second of two presses into a second redrive.
const restMs = 1500;

export function useOrders(live: Live): Orders {
  const [notice, setNotice] = useState<Notice>();
  const { current: redrives } = useRef(new Map<string, Redrive>());
  const { current: busy } = useRef(new Set<string>());

  useEffect(() => {
    if (notice?.tone === 'pending') return;
    const timer = setTimeout(() => setNotice(undefined), notice?.tone ? 3 * noticeMs : noticeMs);
    return () => clearTimeout(timer);
  }, [notice]);

  const mayAct = (clusters: string[]): boolean => {
    const obstacle = obstacleTo(live, clusters);
    if (obstacle) setNotice({ text: `Nothing was changed. ${obstacle}`, tone: 'fault' });
    return !obstacle;
  };

  const give = async (request: OrderRequest, subject: string): Promise<void> => {
    setNotice({ text: `${subject}: waiting for the cluster to take the order…`, tone: 'pending' });
    try {
      const result = await ask<OrderResult>('/api/order', JSON.stringify({ ...request, seenAt: heard.update?.sentAt }));
      const { change, refused } = Object.groupBy(result.steps, ({ effect }) => effect);
      const lines = [...summaryOf(result, request.action === 'rollback'), change && delayOf(live, clustersOf(change))];
      setNotice({ text: lines.filter(Boolean).join('\n'), tone: refused && 'fault' });
    } catch (error) {
      const doubt = error instanceof NoAnswer ? 'It is not known whether the order was given. ' : '';
      setNotice({ text: doubt + (error as Error).message, tone: 'fault' });
    }
  };

  const redrive = (asked: Row[]): void => {
    const rows = asked.filter(({ id }) => !busy.has(id));
    const ids = rows.map(({ id }) => id);
    if (!rows[0] || !mayAct(clustersOf(rows))) return;
    const sent: Redrive = { ids: new Set(ids) };
    if (rows[0].deadLetter) redrives.set(rows[0].deadLetter.causeId, sent);
    for (const id of ids) busy.add(id);
    void give({ action: 'retry', ids }, subjectOf(rows)).then(() => {
      sent.answeredAt = Date.now();
      setTimeout(() => ids.forEach((id) => busy.delete(id)), restMs);
    });
  };

  return { notice, redrives, mayAct, give, redrive };
}
