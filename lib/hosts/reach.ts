import { messageOf } from '../failures/failure.ts';
import { acceptMetadataList, pathOf } from '../kube/client.ts';
import { hasCode } from '../kube/error.ts';
import { releaseRecords } from '../records/record.ts';
import { unlessAborted } from '../sources/flights.ts';
import { formatDuration } from '../util/duration.ts';
import type { Member } from './host.ts';

/** Why a cluster cannot be worked on now, or `undefined` if it can. */
export async function probe(member: Member, patienceMs: number): Promise<string | undefined> {
  const signal = AbortSignal.timeout(patienceMs);
  let subject = 'the cluster';
  const ask = async (): Promise<void> => {
    const { kube, settings } = await member.services();
    subject = `the API server at ${new URL(kube.connection.server).origin}`;
    const path = pathOf({ type: releaseRecords, namespace: settings.systemNamespace });
    await kube.request({ method: 'GET', path, query: { limit: 1 }, accept: acceptMetadataList, signal });
  };
  try {
    await unlessAborted(ask(), signal);
    return undefined;
  } catch (error) {
    if (signal.aborted) return `${subject} gave no answer for ${formatDuration(patienceMs)}`;
    if (hasCode(error, 401)) return `${subject} does not accept helmq's credentials`;
    return hasCode(error, 404) ? 'the cluster has no ReleaseRecord CRD yet' : messageOf(error);
  }
}

const patienceMs = { first: 2000, most: 12_000 };
const trustedMs = 1000;
// After a probe has failed, the cluster is left alone for this many times as long as the probe took.
const restFactor = 3;

/** Bounds the time that a worker spends on a cluster that does not answer: a quarter at most, whatever is queued. */
export class Breaker {
  readonly #probe: (patienceMs: number) => Promise<string | undefined>;
  #patienceMs = patienceMs.first;
  #verdict?: Promise<string | undefined>;
  #validUntil = 0;

  constructor(ask: (patienceMs: number) => Promise<string | undefined>) {
    this.#probe = ask;
  }

  /** Why the cluster's work should be skipped for now. */
  fault(): Promise<string | undefined> {
    if (this.#verdict && Date.now() < this.#validUntil) return this.#verdict;
    this.#validUntil = Infinity;
    const startedAt = Date.now();
    return (this.#verdict = this.#probe(this.#patienceMs).then((fault) => {
      const tookMs = Date.now() - startedAt;
      this.#validUntil = Date.now() + Math.max(trustedMs, restFactor * tookMs);
      // A cluster that is only slow must get its turn in the end.
      const wanted = fault || tookMs > patienceMs.first / 2 ? 2 * tookMs : 0;
      this.#patienceMs = Math.min(Math.max(wanted, patienceMs.first), patienceMs.most);
      return fault;
    }));
  }
}

const breakers = new WeakMap<Member, Breaker>();

export function breakerOf(member: Member): Breaker {
  const ask = async (ms: number): Promise<string | undefined> => {
    const fault = await probe(member, ms);
    if (fault) member.log.warn('skipping its messages for now, and the watcher will send them again', { error: fault });
    return fault;
  };
  if (!breakers.has(member)) breakers.set(member, new Breaker(ask));
  return breakers.get(member)!;
}
