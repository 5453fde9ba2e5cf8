import { setMaxListeners } from 'node:events';
import type { Context } from 'aws-lambda';
import type { Pace } from '../reconcile/services.ts';
import type { Host } from './host.ts';

/** Lambda gives no `pace`, since there each pass has a sandbox to itself. */
export type PacedContext = Context & { pace?: Pace };

// Time to end the Helm child, save the rollout's place and unlock.
export const marginMs = 10_000;

/** Runs work under a signal that fires shortly before the invocation ends, and waits for the work to wind up. */
export async function withinInvocation<T>(
  host: Pick<Host, 'shutdown'>,
  context: Pick<Context, 'getRemainingTimeInMillis'>,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const remaining = context.getRemainingTimeInMillis();
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const timeout = new DOMException('the invocation is about to end', 'TimeoutError');
  const timer = setTimeout(() => controller.abort(timeout), remaining - Math.min(marginMs, remaining / 4));
  const stop = (): void => controller.abort();
  if (host.shutdown?.aborted) stop();
  host.shutdown?.addEventListener('abort', stop);
  try {
    return await work(controller.signal);
  } finally {
    clearTimeout(timer);
    host.shutdown?.removeEventListener('abort', stop);
  }
}
