import { eventsReceiver, type Receiver } from '../../alerts/receivers.ts';
import type { WatcherRun } from '../../records/heartbeat.ts';
import { timestamp } from '../../util/duration.ts';
import { digestOf } from '../../util/json.ts';
import { inTime } from '../../sources/flights.ts';
import { sleepUnlessAborted } from '../../util/sleep.ts';
import { askForInit, checkInit } from './missed-init.ts';
import { probe } from '../reach.ts';
import { watchMember } from '../watching.ts';
import type { LambdaHost, LambdaMember } from './host.ts';
import { isAnotherRunning } from './other-run.ts';
import { type Measurements, Pulses } from './pulses.ts';

interface Watch {
  stop: AbortController;
  ended: Promise<void>;
}

const relistMs = 60_000;
// A run that writes no heartbeat anywhere is hidden from the next, so it must not outlast it.
const maxSilenceMs = 70_000;
const lookPatienceMs = 10_000;

/** The most workers that one cluster of a fleet may keep busy. A third stay free for the others. */
function shareOf(concurrency: number): number {
  return concurrency - Math.max(1, Math.floor(concurrency / 3));
}

/** Watches every cluster until `endsAt`, unless an earlier run still does, or a later one takes over. */
export async function runWatcher(
  host: LambdaHost,
  { signal, endsAt }: { signal: AbortSignal; endsAt: number },
  measure: (values: Measurements) => void,
): Promise<void> {
  const { deployment, isFleet } = host;
  const { looksOnce } = deployment;
  const run: WatcherRun = { startedAt: timestamp(), endsAt: timestamp(endsAt), revision: digestOf(deployment, 12) };
  let members = await host.members();
  if (!looksOnce && (await isAnotherRunning(members, run, signal))) return;

  const over = new AbortController();
  const until = AbortSignal.any([signal, over.signal]);
  const pulses = new Pulses(Date.now());
  const silence = setInterval(() => Date.now() - pulses.lastAt > maxSilenceMs && over.abort(), 1000);
  const watches = new Map<LambdaMember, Watch>();
  /** Those that a later run has taken over. */
  const relieved = new Set<LambdaMember>();
  const report = (isEnding: boolean): void => {
    const names = members.flatMap((member) => (relieved.has(member) ? [] : member.entry.name));
    const values = pulses.take(names, Date.now(), isEnding);
    if (values) measure(values);
  };

  const start = (member: LambdaMember, shared: Promise<Receiver[]>): Watch => {
    const { name, eventsAddr } = member.entry;
    const stop = new AbortController();
    const watch = async (): Promise<void> => {
      if (looksOnce && (await isOutOfReach(member))) return;
      await watchMember(member, AbortSignal.any([until, stop.signal]), {
        receivers: shared.then((known) => [...known, ...(eventsAddr ? [eventsReceiver(eventsAddr)] : [])]),
        ...{ looksOnce, isShared: isFleet, run: looksOnce ? undefined : run, beside: askForInit },
        // What one look held back would wait a minute.
        share: isFleet && !looksOnce ? shareOf(deployment.concurrency) : undefined,
        onPulse(pulse) {
          pulses.add(name, pulse, Date.now());
          report(false);
        },
        onRelieved() {
          stop.abort();
          if (relieved.add(member).size === members.length) over.abort();
        },
      });
    };
    return { stop, ended: watch() };
  };

  /** Stops the watches of clusters that have left, and starts those of clusters that have joined. */
  const follow = async (receivers: Promise<Receiver[]>, haveChanged: boolean): Promise<void> => {
    const outdated = [...watches].filter(([member]) => haveChanged || !members.includes(member));
    await Promise.all(outdated.map(([member, { stop, ended }]) => (watches.delete(member), stop.abort(), ended)));
    const wanted = members.filter((member) => !watches.has(member) && !relieved.has(member));
    for (const member of wanted) watches.set(member, start(member, receivers));
  };

  try {
    let receivers = host.receivers();
    await follow(receivers, false);
    while (!looksOnce && (await sleepUnlessAborted(relistMs, until))) {
      const before = namesOf(await receivers);
      [members, receivers] = [await host.members(), host.receivers()];
      await follow(receivers, namesOf(await receivers) !== before);
    }
    await Promise.all(watches.values().map(({ ended }) => ended));
    if (looksOnce) report(true);
  } finally {
    over.abort();
    clearInterval(silence);
  }
}

function namesOf(receivers: Receiver[]): string {
  return receivers.map(({ id }) => id).join();
}

/** A look at a cluster that hangs would last the whole minute. */
async function isOutOfReach(member: LambdaMember): Promise<boolean> {
  const fault = await probe(member, lookPatienceMs);
  if (!fault) return false;
  member.log.warn('cannot look at the cluster', { error: fault });
  const signal = AbortSignal.timeout(lookPatienceMs / 2);
  const services = await inTime(member.services(), signal);
  if (services) await checkInit(services, signal);
  return true;
}
