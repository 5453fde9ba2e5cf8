import { useEffect, useState } from 'preact/hooks';

/** What the page shows. It is kept in the address, so that a reload or a new tab shows the same. */
export interface Place {
  /** Of a fleet: `charts` for the table of chart versions, in place of the releases. */
  view?: string;
  cluster?: string;
  state?: string;
  namespace?: string;
  search?: string;
  cause?: string;
  /** A pause, or the hold after a rollback. */
  hold?: string;
  /** The name and version of a deployed chart. */
  chart?: string;
  release?: string;
}

/** What an entry of the browser's history remembers. */
interface Entry {
  /** The address of the entry before it. */
  from?: string;
}

const fields = ['view', 'cluster', 'namespace', 'state', 'search', 'cause', 'hold', 'chart', 'release'] as const;

/** For a change that picks another group of releases. */
export const noGroup: Place = { state: undefined, cause: undefined, hold: undefined, chart: undefined };

let place = placeIn(location.hash);
let onChange = (): void => {};
/** The browser goes back later than it is asked to, and the next change of the address has to wait for that. */
let writing = Promise.resolve();
let onReturn: (() => void) | undefined;

function placeIn(hash: string): Place {
  return Object.fromEntries(new URLSearchParams(hash.slice(1)));
}

export function hrefTo(to: Place): string {
  return `#${new URLSearchParams(fields.flatMap((field) => (to[field] ? [[field, to[field]]] : [])))}`;
}

/** Typing on, and going from one release to another or to none, are no steps for Back to undo. */
function isStep(from: Place, to: Place): boolean {
  return fields.some(
    (field) => (from[field] || '') !== (to[field] || '') && !(from[field] && ['search', 'release'].includes(field)),
  );
}

export function go(change: Place): void {
  const [from, to] = [place, { ...place, ...change }];
  if (hrefTo(from) === hrefTo(to)) return;
  place = to;
  onChange();
  writing = writing.then(async () => {
    const entry = history.state as Entry | null;
    if (isStep(from, to)) return history.pushState({ from: hrefTo(from) }, '', hrefTo(to));
    if (entry?.from !== hrefTo(to)) return history.replaceState(entry, '', hrefTo(to));
    // Two entries in a row would be the same.
    await new Promise<void>((resolve) => {
      onReturn = resolve;
      history.back();
    });
  });
}

export function listenToAddress(): void {
  addEventListener('popstate', () => {
    if (onReturn) onReturn();
    else place = placeIn(location.hash);
    onReturn = undefined;
    onChange();
  });
  addEventListener('click', (event) => {
    const link = event.target instanceof Element ? event.target.closest<HTMLAnchorElement>('a[href^="#"]') : null;
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go({ ...Object.fromEntries(fields.map((field) => [field, undefined])), ...placeIn(link.hash) });
  });
}

export function usePlace(): Place {
  const [, setShown] = useState(place);
  useEffect(() => {
    onChange = () => setShown(place);
    onChange();
  }, []);
  return place;
}
