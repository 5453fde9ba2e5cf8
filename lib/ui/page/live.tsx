import { useEffect, useState } from 'preact/hooks';
import type { ClusterVitals, FleetUpdate, Row, Update, Vitals } from '../protocol.ts';
import { call, delay, Expired } from './server.tsx';

export interface Live {
  /** Undefined until the first update. */
  rows?: Map<string, Row>;
  /** A page of one cluster has `vitals`, and a page of a fleet has `clusters`. */
  vitals?: Vitals;
  clusters?: ClusterVitals[];
  /** `checking` has not asked lately, as after a time in the background. */
  link: 'live' | 'checking' | 'lost' | 'expired';
}

const pollMs = 500;
const silenceMs = 4000;

/** The last answer. It is no part of the state, since it changes when nothing else does. */
export const heard: { at: number; update?: Pick<Update, 'asOf' | 'sentAt' | 'cursor'> } = { at: 0 };

/** Of every cluster, or of those that are named. */
export function vitalsOf({ vitals, clusters }: Live, names?: string[]): Vitals[] {
  return clusters?.filter(({ cluster }) => !names || names.includes(cluster)) ?? (vitals ? [vitals] : []);
}

function withUpdate(
  live: Live,
  { changed, removed, isWhole, vitals, clusters }: Omit<Update, 'vitals'> & Pick<Live, 'vitals' | 'clusters'>,
): Live {
  const isSame = JSON.stringify([vitals, clusters]) === JSON.stringify([live.vitals, live.clusters]);
  const hasChanges = isWhole || changed.length + removed.length > 0;
  if (!hasChanges) return isSame && live.link === 'live' ? live : { ...live, vitals, clusters, link: 'live' };
  const rows = new Map(isWhole ? [] : live.rows);
  for (const row of changed) rows.set(row.id, row);
  for (const id of removed) rows.delete(id);
  return { ...(isSame ? live : { vitals, clusters }), rows, link: 'live' };
}

/** It asks again and again: a stream would hold one of the browser's six connections, and is silent when it is dead. */
export function useLive(): Live {
  const [live, setLive] = useState<Live>({ link: 'checking' });
  useEffect(() => {
    const setLink = (link: Live['link']): void => setLive((last) => (last.link === link ? last : { ...last, link }));
    const doubtIfOld = (): void => {
      if (document.hidden || Date.now() - heard.at < silenceMs) return;
      setLive((last) => (last.link === 'live' ? { ...last, link: 'checking' } : last));
    };
    const follow = async (): Promise<void> => {
      for (; ; await delay(pollMs)) {
        doubtIfOld();
        const silence = heard.update && setTimeout(() => setLink('lost'), silenceMs);
        try {
          const update = (await call<Update | FleetUpdate>(`/api/changes?after=${heard.update?.cursor ?? 0}`))!;
          Object.assign(heard, { at: Date.now(), update });
          setLive((last) => withUpdate(last, update));
        } catch (error) {
          if (error instanceof Expired) return setLink('expired');
          setLink('lost');
        } finally {
          clearTimeout(silence);
        }
      }
    };
    document.addEventListener('visibilitychange', doubtIfOld);
    void follow();
  }, []);
  return live;
}
