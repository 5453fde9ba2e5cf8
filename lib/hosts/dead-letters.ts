import pMap from 'p-map';
import { messageOf } from '../failures/failure.ts';
import { browse } from '../queue/browse.ts';
import type { DeadLetter, Message, Outage, WorkMessage } from '../queue/messages.ts';
import { letterJudge } from '../reconcile/dead-letter-pass.ts';
import { unlessAborted } from '../sources/flights.ts';
import { pruneSourceStates } from '../sources/sources.ts';
import type { Host, Member } from './host.ts';
import { trackOutage } from './outages.ts';
import { probe } from './reach.ts';

export interface DeadLetterTally {
  kept: number;
  dropped: number;
}

const patienceMs = 10_000;
// All that one cluster may take of a pass. Its other letters wait for the next.
const shareMs = 15_000;
const clustersAtOnce = 25;

/** One cluster's part in a pass. */
interface Turn {
  fault?: string;
  outages: Outage[];
  stays(message: WorkMessage | DeadLetter): Promise<boolean>;
}

/** Leaves in the dead-letter queue one letter for each dead release and each unreachable cluster, and whatever is garbled. */
export async function deadLetterPass(host: Host, signal: AbortSignal): Promise<DeadLetterTally> {
  const begin = async (member: Member): Promise<[Member, Turn]> => [member, await turnOf(host, member)];
  const turns = new Map(await pMap(await host.members(), begin, { concurrency: clustersAtOnce }));
  const stays = async (message: Message): Promise<boolean> => {
    if (message.type === 'garbled' || message.type === 'init') return message.type === 'garbled';
    const member = await host.member(message.cluster);
    const turn = member && turns.get(member);
    // Its cluster has left, or has only just joined.
    if (!turn) return member !== undefined;
    if (message.type !== 'outage') return turn.stays(message);
    turn.outages.push(message);
    return false;
  };

  const tally = { kept: 0, dropped: 0 };
  try {
    await browse(
      host.queues.deadLetters,
      async (message) => {
        const keep = await stays(message);
        tally[keep ? 'kept' : 'dropped']++;
        return keep ? 'keep' : 'drop';
      },
      signal,
    );
  } finally {
    await pMap(turns, ([member, { fault, outages }]) => trackOutage(host, member, fault, outages));
  }
  return tally;
}

async function turnOf(host: Host, member: Member): Promise<Turn> {
  const fault = await probe(member, patienceMs);
  if (fault) return { fault, outages: [], stays: () => Promise.resolve(true) };
  const services = await member.services();
  let leftMs = host.isFleet ? shareMs : 10 * shareMs;
  const withinShare = async <T>(work: () => Promise<T>): Promise<T | undefined> => {
    if (leftMs <= 0) return undefined;
    const startedAt = Date.now();
    try {
      return await unlessAborted(work(), AbortSignal.timeout(leftMs));
    } catch (error) {
      member.log.warn('cannot tidy its dead letters for now', { error: messageOf(error) });
      leftMs = 0;
      return undefined;
    } finally {
      leftMs -= Date.now() - startedAt;
    }
  };
  await withinShare(() => pruneSourceStates(services.kube, services.settings, Date.now()));
  const judge = letterJudge(services);
  return { outages: [], stays: async (message) => (await withinShare(() => judge(message))) ?? true };
}
