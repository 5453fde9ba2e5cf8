import type { VNode } from 'preact';
import { about } from './cluster-names.tsx';
import { isListHidden, showShortcuts, toggleTheme } from './keyboard.tsx';
import { heard, type Live, vitalsOf } from './live.tsx';
import { counted, Icon } from './parts.tsx';
import { go, type Place } from './place.tsx';
import { troubleOf } from './trouble.tsx';

/** In a narrow window the panel hides the list, so it makes way for what a filter finds. */
function filterBy(change: Place): void {
  go(isListHidden() ? { ...change, release: undefined } : change);
}

interface FilterProps {
  field: 'cluster' | 'namespace';
  label: string;
  names: string[];
  place: Place;
}

function Filter({ field, label, names, place }: FilterProps): VNode {
  return (
    <select
      aria-label={label}
      value={place[field] ?? ''}
      onChange={({ currentTarget }) => filterBy({ [field]: currentTarget.value })}
    >
      <option value="">All {field}s</option>
      {[...new Set([place[field], ...names])]
        .filter(Boolean)
        .sort()
        .map((name) => (
          <option key={name} value={name}>
            {name}
          </option>
        ))}
    </select>
  );
}

function leftOutLines(live: Live): string[] {
  return vitalsOf(live).flatMap(({ cluster, leftOut }) => {
    if (!leftOut) return [];
    const text = `This page leaves out ${counted(leftOut.count, 'release')} that a newer helmq wrote. ${leftOut.example}.`;
    return about(live.clusters && cluster, text);
  });
}

export function Header({ live, place }: { live: Live; place: Place }): VNode {
  const { label = 'Live', tone = 'good', advice, isStale } = troubleOf(live) ?? {};
  const asOf = isStale && heard.update && new Date(heard.update.asOf).toLocaleString();
  const namespaces = [...(live.rows?.values() ?? [])].map(({ namespace }) => namespace);
  const clusters = live.clusters?.map(({ cluster }) => cluster);
  const leftOut = leftOutLines(live);
  return (
    <header>
      <div class="bar">
        <h1>
          <img src="/icon.svg" alt="" width="24" height="24" />
          helmq
        </h1>
        <span class="server">{clusters ? counted(clusters.length, 'cluster') : live.vitals?.cluster}</span>
        <span class={`badge ${tone}`}>{label}</span>
        <label class="search">
          <Icon name="search" />
          <input
            id="search"
            type="search"
            aria-label="Search releases"
            placeholder="Search names, charts and causes"
            autocomplete="off"
            spellcheck={false}
            value={place.search ?? ''}
            onInput={({ currentTarget }) => filterBy({ search: currentTarget.value })}
          />
          <kbd>/</kbd>
        </label>
        {clusters && <Filter field="cluster" label="Cluster" names={clusters} place={place} />}
        <Filter field="namespace" label="Namespace" names={namespaces} place={place} />
        <button
          class="quiet"
          aria-label="Switch between light and dark"
          title="Light or dark (t)"
          onClick={toggleTheme}
        >
          <Icon name="theme" />
        </button>
        <button class="quiet" aria-label="Keyboard shortcuts" title="Keyboard shortcuts (?)" onClick={showShortcuts}>
          <Icon name="keys" />
        </button>
      </div>
      {advice && (
        <p class="banner" role="alert">
          {advice}
          {asOf && ` What you see is from ${asOf}.`}
        </p>
      )}
      {leftOut.length > 0 && <p class="banner left-out">{leftOut.join('\n')}</p>}
    </header>
  );
}
