import { useEffect, useState } from 'preact/hooks';

const askAgainMs = 300;
/** The server answers at once, if only to say that it needs longer. */
const patienceMs = 20_000;
const authorization = `Bearer ${new URLSearchParams(location.search).get('token')}`;

export const restartAdvice = 'If it has stopped, start it again and open the address that it prints.';
export const expiredAdvice = 'helmq ui was started again. Open the new address that it printed.';

export class Expired extends Error {}
export class NoAnswer extends Error {}

/** Resolves with undefined if the answer is not ready. */
export async function call<T>(
  path: string,
  { key, body }: { key?: string; body?: string } = {},
): Promise<T | undefined> {
  const headers = { authorization, ...(key && { 'idempotency-key': key }) };
  let response: Response;
  let text: string;
  try {
    const signal = AbortSignal.timeout(patienceMs);
    response = await fetch(path, { method: body ? 'POST' : 'GET', body, headers, signal });
    text = await response.text();
  } catch {
    throw new NoAnswer(`helmq ui does not answer. ${restartAdvice}`);
  }
  if (!response.ok) throw response.status === 401 ? new Expired(expiredAdvice) : new Error(text);
  return response.status === 202 ? undefined : (JSON.parse(text) as T);
}

export function delay(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** Asks until the answer is ready. The server does the work once. */
export async function ask<T>(path: string, body?: string, signal?: AbortSignal): Promise<T> {
  const key = crypto.randomUUID();
  for (;;) {
    signal?.throwIfAborted();
    const answer = await call<T>(path, { key, body });
    if (answer !== undefined) return answer;
    await delay(askAgainMs);
  }
}

export interface Answer<T> {
  value?: T;
  fault?: string;
  /** The version that it was asked for. */
  version?: string;
}

export interface Question {
  path: string;
  body?: string;
  /** It is asked again when this changes. */
  version?: string;
  delayMs?: number;
}

// Someone who is stepping through the list asks for no chart to be rendered, and no history to be read.
export const settleMs = 200;
const retryMs = 5000;

export function pathFor(topic: string, query: Record<string, string>): string {
  return `/api/${topic}?${new URLSearchParams(query)}`;
}

/** The last answer stays until the next has come. After a fault it asks again by itself. */
export function useAnswer<T>({ path, body, version, delayMs = 0 }: Question): Answer<T> {
  const [answer, setAnswer] = useState<Answer<T>>({});
  useEffect(() => {
    const stale = new AbortController();
    const run = async (): Promise<void> => {
      try {
        const value = await ask<T>(path, body, stale.signal);
        if (!stale.signal.aborted) setAnswer({ value, version });
      } catch (error) {
        if (stale.signal.aborted) return;
        setAnswer({ fault: (error as Error).message, version });
        timer = setTimeout(() => void run(), retryMs);
      }
    };
    let timer = setTimeout(() => void run(), delayMs);
    return () => {
      clearTimeout(timer);
      stale.abort();
    };
  }, [path, body, version, delayMs]);
  return answer;
}
