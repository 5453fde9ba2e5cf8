import type { VNode } from 'preact';
import { hrefTo, type Place } from './place.tsx';

const views = [
  [undefined, 'Releases'],
  ['charts', 'Chart versions'],
] as const;

/** The tabs of a fleet's page. */
export function Views({ place }: { place: Place }): VNode {
  const shown = views.find(([view]) => view === place.view)?.[0];
  return (
    <nav class="views" aria-label="Views">
      {views.map(([view, title]) => (
        <a key={title} href={hrefTo({ ...place, view })} aria-current={view === shown}>
          {title}
        </a>
      ))}
    </nav>
  );
}
