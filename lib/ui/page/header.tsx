import type { VNode } from 'preact';
import { isListHidden, showShortcuts, toggleTheme } from './keyboard.tsx';
import { heard, type Live } from './live.tsx';
import { Icon } from './parts.tsx';
import { go, type Place } from './place.tsx';
import { troubleOf } from './trouble.tsx';

/** In a narrow window the panel hides the list, so it makes way for what a filter finds. */
function filterBy(change: Place): void {
  go(isListHidden() ? { ...change, release: undefined } : change);
}

export function Header({ live, place }: { live: Live; place: Place }): VNode {
  const { label = 'Live', tone = 'good', advice, isStale } = troubleOf(live) ?? {};
  const asOf = isStale && heard.update && new Date(heard.update.asOf).toLocaleString();
  const namespaces = new Set([place.namespace, ...[...(live.rows?.values() ?? [])].map(({ namespace }) => namespace)]);
  return (
    <header>
      <div class="bar">
        <h1>
          <img src="/icon.svg" alt="" width="24" height="24" />
          helmq
        </h1>
        <span class="server">{live.vitals?.cluster}</span>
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
        <select
          aria-label="Namespace"
          value={place.namespace ?? ''}
          onChange={({ currentTarget }) => filterBy({ namespace: currentTarget.value })}
        >
          <option value="">All namespaces</option>
          {[...namespaces]
            .filter(Boolean)
            .sort()
            .map((name) => (
              <option key={name}>{name}</option>
            ))}
        </select>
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
    </header>
  );
}
