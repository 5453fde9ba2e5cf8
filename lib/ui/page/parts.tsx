import { createContext, type VNode } from 'preact';
import { useContext, useState } from 'preact/hooks';
import type { Phase } from '../../inspect/release-view.ts';
import type { Row } from '../protocol.ts';
import { healthTones, tones } from './selection.tsx';

/** Changes now and then, so that ages move on by themselves. */
export const Clock = createContext(0);

const units = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
  ['s', 1],
] as const;

export function Ago({ at }: { at: string | null }): VNode | null {
  useContext(Clock);
  if (!at) return null;
  const seconds = (Date.now() - Date.parse(at)) / 1000;
  const [unit, size] = units.find(([, length]) => Math.abs(seconds) >= length) ?? units[3];
  const span = `${(seconds > 0 ? Math.floor : Math.round)(Math.abs(seconds) / size)}${unit}`;
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {Math.abs(seconds) < 5 ? 'now' : seconds > 0 ? `${span} ago` : `in ${span}`}
    </time>
  );
}

export function StateBadge({ state }: { state: Phase }): VNode {
  return <span class={`badge ${tones[state]}`}>{state}</span>;
}

export function HealthBadge({ health }: Pick<Row, 'health'>): VNode | null {
  return health ? <span class={`badge ${healthTones[health]}`}>{health}</span> : null;
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

export function Asides({ texts }: { texts: string[] }): VNode {
  return (
    <>
      {texts.map((text) => (
        <p key={text} class="aside">
          {text}
        </p>
      ))}
    </>
  );
}

interface FirstFewProps<T> {
  items: T[];
  noun: string;
  count?: number;
  draw: (item: T) => VNode;
}

/** A list that grows by at most a hundred items at a time. */
export function FirstFew<T>({ items, noun, count = 4, draw }: FirstFewProps<T>): VNode {
  const [limit, setLimit] = useState(count);
  const more = Math.min(100, items.length - limit);
  return (
    <>
      <ul>{items.slice(0, limit).map(draw)}</ul>
      {more > 0 && (
        <button class="more" data-stop onClick={() => setLimit(limit + 100)}>
          Show {counted(more, `more ${noun}`)}
        </button>
      )}
    </>
  );
}

const icons = {
  pause: 'M5.5 3v10M10.5 3v10',
  resume: 'M4.5 2.5v11l8.5-5.5z',
  rollback: 'M5.5 2.5l-3 3 3 3M2.5 5.5h7a4 4 0 0 1 0 8H6',
  redrive: 'M13.5 8a5.5 5.5 0 1 1-1.7-4M12.5 1.5v3h-3',
  close: 'M4 4l8 8M12 4l-8 8',
  search: 'M11 11l3 3M7 12A5 5 0 1 0 7 2a5 5 0 0 0 0 10',
  theme: 'M13.5 9.5A6 6 0 0 1 6.5 2.5a6 6 0 1 0 7 7',
  keys: 'M1.5 4h13v8.5h-13zM4.5 7h0M7 7h0M9.5 7h0M12 7h0M5 10h6',
  check: 'M3 8.5l3.5 3.5L13 4.5',
};

export function Icon({ name }: { name: keyof typeof icons }): VNode {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={icons[name]} />
    </svg>
  );
}
