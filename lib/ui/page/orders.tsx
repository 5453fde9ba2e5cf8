import { useEffect, useRef, useState } from 'preact/hooks';
import type { OrderRequest, OrderResult, Row } from '../protocol.ts';
import { heard, type Live } from './live.tsx';
import { delayOf, summaryOf } from './outcomes.tsx';
import { andMore, shortName } from './selection.tsx';
import { ask, NoAnswer } from './server.tsx';
import { troubleOf } from './trouble.tsx';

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
  /** False, with a notice, while the page is out of date. */
  mayAct: () => boolean;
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

  const mayAct = (): boolean => {
    const { isStale, advice = 'The page is still connecting.' } = troubleOf(live) ?? {};
    if (isStale) setNotice({ text: `Nothing was changed. ${advice}`, tone: 'fault' });
    return !isStale;
  };

  const give = async (request: OrderRequest, subject: string): Promise<void> => {
    setNotice({ text: `${subject}: waiting for the cluster to take the order…`, tone: 'pending' });
    try {
      const result = await ask<OrderResult>('/api/order', JSON.stringify({ ...request, seenAt: heard.update?.sentAt }));
      const has = (wanted: string): boolean => result.steps.some(({ effect }) => effect === wanted);
      const lines = [...summaryOf(result, request.action === 'rollback'), has('change') && delayOf(live.vitals)];
      setNotice({ text: lines.filter(Boolean).join('\n'), tone: has('refused') ? 'fault' : undefined });
    } catch (error) {
      const doubt = error instanceof NoAnswer ? 'It is not known whether the order was given. ' : '';
      setNotice({ text: doubt + (error as Error).message, tone: 'fault' });
    }
  };

  const redrive = (asked: Row[]): void => {
    const rows = asked.filter(({ id }) => !busy.has(id));
    const ids = rows.map(({ id }) => id);
    if (!rows[0] || !mayAct()) return;
    const sent: Redrive = { ids: new Set(ids) };
    if (rows[0].deadLetter) redrives.set(rows[0].deadLetter.causeId, sent);
    for (const id of ids) busy.add(id);
    void give({ action: 'retry', ids }, andMore(shortName(rows[0]), rows.length)).then(() => {
      sent.answeredAt = Date.now();
      setTimeout(() => ids.forEach((id) => busy.delete(id)), restMs);
    });
  };

  return { notice, redrives, mayAct, give, redrive };
}
