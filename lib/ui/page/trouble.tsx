import type { ClusterVitals, Vitals } from '../protocol.ts';
import { about } from './cluster-names.tsx';
import type { Live } from './live.tsx';
import { expiredAdvice, restartAdvice } from './server.tsx';

export interface Trouble {
  label: string;
  tone: 'bad' | 'warn' | 'idle';
  advice?: string;
  /** The records themselves may have moved on, so nothing may be changed from here. */
  isStale?: boolean;
}

const ofWatcher: Record<Vitals['watcher'], Trouble | undefined> = {
  alive: undefined,
  late: {
    label: 'No heartbeat',
    tone: 'warn',
    advice: 'helmq has missed two heartbeats, so it may have stopped. See helmq doctor.',
  },
  stuck: {
    label: 'Not working',
    tone: 'bad',
    advice: 'helmq cannot reach its queue, so changes and redrives wait. See helmq doctor.',
  },
  stopped: {
    label: 'Not running',
    tone: 'bad',
    advice: 'helmq is not running on this cluster, so changes and redrives wait. See helmq doctor.',
  },
  unknown: {
    label: 'Unconfirmed',
    tone: 'warn',
    advice:
      "You may not get Leases in helmq's namespace, so the page cannot tell whether helmq is running. It shows what helmq last recorded.",
  },
};

const connecting: Trouble = { label: 'Connecting', tone: 'idle', isStale: true };
const clustersTold = 3;

export const notYetAnswered = 'The cluster has not answered yet.';

function stale(label: string, advice: string): Trouble {
  return { label, advice, tone: 'bad', isStale: true };
}

/** What keeps the page from being the present truth, if anything does. One cluster of a fleet never makes all of it stale. */
export function troubleOf({ link, vitals, clusters }: Live): Trouble | undefined {
  if (link === 'expired') return stale('Disconnected', expiredAdvice);
  if (link === 'lost') return stale('Disconnected', `helmq ui does not answer. ${restartAdvice}`);
  if (link === 'checking') return connecting;
  if (clusters) return troubleInFleet(clusters);
  return vitals ? troubleIn({ ...vitals, isListed: true }) : connecting;
}

export function troubleIn(vitals: ClusterVitals): Trouble | undefined {
  return accessTrouble(vitals) ?? watcherTrouble(vitals);
}

/** Why a cluster's releases cannot be read now. */
export function accessTrouble({ fault, isListed }: ClusterVitals): Trouble | undefined {
  if (fault) return stale(isListed ? 'Out of date' : 'Unavailable', fault);
  return isListed ? undefined : connecting;
}

export function watcherTrouble({ watcher }: Vitals): Trouble | undefined {
  return ofWatcher[watcher];
}

function troubleInFleet(clusters: ClusterVitals[]): Trouble | undefined {
  const troubles = clusters.flatMap((vitals) => {
    const trouble = troubleIn(vitals);
    return trouble ? { ...trouble, cluster: vitals.cluster } : [];
  });
  if (troubles.length === 0) return undefined;
  const told = troubles.filter(({ advice }) => advice);
  const words = told.slice(0, clustersTold).map(({ cluster, label }) => about(cluster, label));
  if (told.length > clustersTold) words.push(`and ${told.length - clustersTold} more`);
  return {
    label: `${clusters.length - troubles.length} of ${clusters.length} live`,
    tone: (['bad', 'warn'] as const).find((tone) => troubles.some((each) => each.tone === tone)) ?? 'idle',
    advice: told.length > 0 ? `${words.join(' · ')}. The table of clusters says why.` : undefined,
  };
}

/** The clusters of a fleet whose rows are old or missing, so that no order can go to them. */
export function staleClusters({ clusters = [] }: Live): Map<string, ClusterVitals> {
  return new Map(clusters.filter(accessTrouble).map((vitals) => [vitals.cluster, vitals]));
}

/** Why no order can go to any of these clusters, if that is so. */
export function obstacleTo(live: Live, clusters: string[]): string | undefined {
  const { isStale, advice = 'The page is still connecting.' } = troubleOf(live) ?? {};
  if (isStale) return advice;
  const stale = staleClusters(live);
  const [first] = clusters;
  if (first === undefined || !clusters.every((name) => stale.has(name))) return undefined;
  return about(first, stale.get(first)?.fault ?? notYetAnswered);
}
