import { randomUUID } from 'node:crypto';
import { ReleaseError } from '../../failures/failure.ts';
import type { Settings } from '../../settings/settings.ts';
import { sleepUnlessAborted } from '../../util/sleep.ts';
import { slowAfterMs } from '../flights.ts';
import { slowDownloader, type SourceState, withoutSlowDownload, withSlowDownload } from './state.ts';

/** Changes the shared state, and gives it as it then is. */
type Update = (change: (state: SourceState) => SourceState) => Promise<SourceState | undefined>;

export function busy(url: string): ReleaseError {
  const cause = `${url} is slow, and another release is downloading from it what this one needs`;
  return new ReleaseError('Transient', cause, { trait: 'busy' });
}

/**
 * Runs a download. Once it turns out to be slow, one worker goes on with it, and the signal of every other fires.
 * A quick download writes nothing.
 */
export async function aloneIfSlow<T>(
  { url, thing, update }: { url: string; thing: string; update: Update },
  settings: Settings,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const [done, yielded] = [new AbortController(), new AbortController()];
  const worker = randomUUID();
  const stepMs = slowAfterMs(settings);
  // Trouble with the cluster must not stop the download. The lease of a worker that dies runs out by itself.
  const tryUpdate: Update = (change) => update(change).catch(() => undefined);

  async function holdLease(): Promise<void> {
    let hasAsked = false;
    while (await sleepUnlessAborted(hasAsked ? 2 * stepMs : stepMs, done.signal)) {
      hasAsked = true;
      const now = Date.now();
      const isOthers = (state: SourceState): boolean => (slowDownloader(state, thing, now) ?? worker) !== worker;
      const lease = { worker, until: now + 4 * stepMs };
      const state = await tryUpdate((found) => (isOthers(found) ? found : withSlowDownload(found, thing, lease, now)));
      if (state && isOthers(state)) return yielded.abort(busy(url));
    }
    if (hasAsked) await tryUpdate((state) => withoutSlowDownload(state, thing, worker));
  }

  const holding = holdLease();
  try {
    return await work(yielded.signal);
  } finally {
    done.abort();
    await holding;
  }
}
