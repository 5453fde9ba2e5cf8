import type { VNode } from 'preact';
import type { Row } from '../protocol.ts';
import { go, noGroup, type Place } from './place.tsx';
import { isIn, states, tones } from './selection.tsx';

const alwaysShown = ['Failed', 'Blocked', 'Progressing', 'Ready'];

/** How many releases are in each state. Each count is also a filter. */
export function Summary({ rows, place }: { rows: Row[]; place: Place }): VNode {
  const byState = Map.groupBy(rows, ({ state }) => state);
  const tiles = states
    .map((state) => ({ state, count: byState.get(state)?.length ?? 0 }))
    .filter(({ state, count }) => count > 0 || alwaysShown.includes(state) || state === place.state);
  const unhealthy = rows.filter((row) => isIn('Unhealthy', row)).length;
  const tile = (state: string | undefined, count: number, tone: string): VNode => (
    <button
      key={state}
      class={`tile ${count > 0 ? tone : 'none'}`}
      aria-pressed={place.state === state}
      onClick={() => go({ ...noGroup, state: place.state === state ? undefined : state })}
    >
      <span class="label">{state ?? 'All'}</span> <span class="count">{count.toLocaleString('en')}</span>
    </button>
  );
  return (
    <nav aria-label="Releases by state">
      <div class="tiles">
        {tile(undefined, rows.length, 'all')}
        {tiles.map(({ state, count }) => tile(state, count, tones[state]))}
        {(unhealthy > 0 || place.state === 'Unhealthy') && tile('Unhealthy', unhealthy, 'bad')}
      </div>
      <div class="shares" aria-hidden="true">
        {tiles.map(
          ({ state, count }) => count > 0 && <span key={state} class={tones[state]} style={{ flexGrow: count }} />,
        )}
      </div>
    </nav>
  );
}
