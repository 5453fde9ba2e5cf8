import type { VNode } from 'preact';
import { go, noGroup } from './place.tsx';

const shortcuts: [keys: string[], action: string][] = [
  [['j', 'k'], 'Next and previous row, as do the arrow keys'],
  [['Enter'], 'Open the row'],
  [['r'], 'Redrive the cause in focus, or the open release'],
  [['/'], 'Search'],
  [['Esc'], 'Close the release, or clear the filters'],
  [['t'], 'Light or dark'],
  [['?'], 'This list'],
];

/** The row that last had the focus, which keeps its place while the focus is elsewhere. */
let lastStop: HTMLElement | undefined;

const find = <T extends HTMLElement>(selector: string): T | null => document.querySelector<T>(selector);

export function showShortcuts(): void {
  find<HTMLDialogElement>('dialog.shortcuts')?.showModal();
}

export function toggleTheme(): void {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  dataset.theme = isDark ? 'light' : 'dark';
  localStorage.setItem('theme', dataset.theme);
}

export function isListHidden(): boolean {
  return find('main')?.checkVisibility() === false;
}

export function closePanel(): void {
  const stop = presentStop();
  go({ release: undefined });
  // In a narrow window the list is hidden until the panel has gone.
  requestAnimationFrame(() => stop?.focus());
}

const stops = (): HTMLElement[] => [...document.querySelectorAll<HTMLElement>('main [data-stop]')];

function presentStop(): HTMLElement | undefined {
  return lastStop?.isConnected ? lastStop : (find('main a[aria-current="true"]') ?? undefined);
}

/** A hidden row cannot take the focus, so the place is kept apart from it. */
function moveTo(stop: HTMLElement | undefined): void {
  if (!stop) return;
  lastStop = stop;
  stop.focus();
  if (stop.dataset.release && find('#panel')) go({ release: stop.dataset.release });
}

function step(by: 1 | -1): void {
  const [all, present] = [stops(), presentStop()];
  // Going on from "Show more" would skip the rows behind it.
  if (by === 1 && present?.matches('.more')) return present.click();
  const next = all[present ? all.indexOf(present) + by : 0];
  if (!next?.matches('.more') || !isListHidden()) return moveTo(next);
  if (by === 1) next.click();
  else moveTo(all[all.indexOf(next) - 1]);
}

/** The first new row takes the place of the button. */
function followMore(button: HTMLElement): void {
  const index = stops().indexOf(button);
  requestAnimationFrame(() => moveTo(stops()[index]));
}

function actionFor(key: string, target: HTMLElement): (() => void) | undefined {
  if (target.id === 'search') {
    if (key !== 'ArrowDown' && key !== 'Enter') return key === 'Escape' ? () => target.blur() : undefined;
    return () => moveTo(stops()[0]);
  }
  if (target.closest('dialog') || (target.closest('select') && key !== 'Escape')) return undefined;
  // In the panel, the arrows scroll.
  const inList = !target.closest('#panel');
  if (key === 'j' || (key === 'ArrowDown' && inList)) return () => step(1);
  if (key === 'k' || (key === 'ArrowUp' && inList)) return () => step(-1);
  if (key === 'r') {
    return () => (target.closest('.group') ?? find('#panel'))?.querySelector<HTMLElement>('[data-redrive]')?.click();
  }
  if (key === 'Escape' && find('#panel')) return closePanel;
  const clearFilters = (): void => go({ ...noGroup, search: undefined, namespace: undefined, cluster: undefined });
  return { Escape: clearFilters, '/': () => find('#search')?.focus(), t: toggleTheme, '?': showShortcuts }[key];
}

export function listenToKeys(): void {
  addEventListener('keydown', (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || (event.repeat && event.key === 'r')) return;
    const action = actionFor(event.key, event.target as HTMLElement);
    if (action) event.preventDefault();
    action?.();
  });
  addEventListener('focusin', ({ target }) => {
    if (target instanceof HTMLElement && target.matches('main [data-stop]')) lastStop = target;
  });
  addEventListener(
    'click',
    ({ target }) => {
      const stop = target instanceof Element ? target.closest<HTMLElement>('main [data-stop]') : null;
      if (stop?.matches('.more')) return followMore(stop);
      if (stop) lastStop = stop;
      // Opening a release takes the focus to it, so that Tab and a screen reader go on from there.
      if (stop?.matches(':not(.hold *)')) requestAnimationFrame(() => find('#panel')?.focus());
    },
    { capture: true },
  );
}

export function Shortcuts(): VNode {
  return (
    <dialog class="shortcuts" aria-labelledby="shortcuts" onClick={({ currentTarget }) => currentTarget.close()}>
      <h2 id="shortcuts">Keyboard shortcuts</h2>
      <dl>
        {shortcuts.map(([keys, action]) => (
          <div key={action}>
            <dt>
              {keys.map((key) => (
                <kbd key={key}>{key}</kbd>
              ))}
            </dt>
            <dd>{action}</dd>
          </div>
        ))}
      </dl>
    </dialog>
  );
}
