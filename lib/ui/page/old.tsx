// Marks what comes from a cluster of a fleet that cannot be read now.
import { createContext, type VNode } from 'preact';
import { useContext } from 'preact/hooks';
import type { ClusterVitals } from '../protocol.ts';
import { Ago } from './parts.tsx';
import { notYetAnswered } from './trouble.tsx';

export const StaleClusters = createContext(new Map<string, ClusterVitals>());

/** The function gives the vitals of a thing's cluster, if that is stale. */
export function useOld(): (thing: { cluster?: string }) => ClusterVitals | undefined {
  const stale = useContext(StaleClusters);
  return ({ cluster }) => (cluster === undefined ? undefined : stale.get(cluster));
}

export function OldMark(): VNode {
  return (
    <span class="old-mark" title="Its cluster cannot be read now">
      old
    </span>
  );
}

export function Fault({ fault, oldSince }: ClusterVitals): VNode {
  return (
    <>
      {fault ?? notYetAnswered}
      {oldSince && (
        <>
          {' '}
          What you see of it is from <Ago at={oldSince} />.
        </>
      )}
    </>
  );
}
