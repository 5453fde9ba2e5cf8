// From what a unit of work uses to what a month costs. docs/cost.md explains each assumption.

export interface Usage {
  invocations: number;
  cpuMs: number;
  wallMs: number;
  peakMemoryMib: number;
  sqsCalls: number;
  apiRequests: number;
  logBytes: number;
}

type Work =
  'coldStart' | 'upgrade' | 'sweep' | 'poll' | 'look' | 'leave' | 'watcher20' | 'deadLetters' | 'deadLetters20';

export interface Shape {
  clusters: number;
  /** In all. */
  releases: number;
  /** `watcher: 'everyMinute'` and `dashboard: false`. */
  isFrugal?: boolean;
}

/** US dollars in us-east-1, on x86-64, without the free tier. */
const price = {
  gbSecond: 0.0000166667,
  invocation: 0.2 / 1e6,
  sqsCall: 0.4 / 1e6,
  fairQueueCall: 0.1 / 1e6,
  logGb: 0.5,
  metric: 0.3,
  alarmMetric: 0.1,
  dashboard: 3,
  key: 1,
  natHour: 0.045,
  publicAddressHour: 0.005,
};

const hours = 730;
const minutes = hours * 60;
const oneCpuMib = 1769;
const apiRequestMs = 10;
const sqsCallMs = 20;
// What Lambda logs by itself for each invocation.
const platformLogBytes = 700;
// Five pollers, each asking every 20 s.
const emptyPolls = 5 * 3 * minutes;
const upgradesEach = 30;
const sweepHours = 12;
const releasesPerSource = 10;
const sourceMinutes = 10;
// What is measured is the poll of a folder. That of a server also reads a source, a Secret and its shared state, and waits for an answer.
const serverPollMs = 6 * apiRequestMs + 200;
// A run of the watcher lasts until the one that starts 14 minutes later has listed everything.
const runMinutes = 14;
const overlapMs = 30_000;
const overlap = 1 + overlapMs / (runMinutes * 60_000);
const coldStartShare = 0.02;

/** A pass is billed for its CPU time, stretched by its share of a CPU, and for waiting on each request in turn. */
function passMs({ cpuMs, apiRequests, sqsCalls }: Usage, memoryMib: number) {
  return cpuMs * Math.max(1, oneCpuMib / memoryMib) + apiRequests * apiRequestMs + sqsCalls * sqsCallMs;
}

export function monthlyCosts(
  usage: Record<Work, Usage>,
  { clusters, releases, isFrugal }: Shape,
): Record<string, number> {
  const watcherMib = clusters > 10 ? 512 : 256;
  const tidying = clusters > 1 ? usage.deadLetters20 : usage.deadLetters;
  const billed = (times: number, ms: number, mib: number, invocations = 1) =>
    times * ((ms / 1000) * (mib / 1024) * price.gbSecond + invocations * price.invocation);
  const lambda = (used: Usage, times: number, mib = oneCpuMib, moreMs = 0) =>
    billed(times, passMs(used, mib) + moreMs, mib, used.invocations);

  const costsWith = (polls: number, pollMs: number) => {
    const sweeps = (overlap * releases * hours) / sweepHours;
    const upgrades = releases * upgradesEach;
    const watching: [Usage, number][] = isFrugal
      ? [[usage.look, minutes]]
      : [
          [usage.leave, minutes],
          [{ ...usage.watcher20, invocations: 0 }, minutes],
        ];
    const scheduled: [Usage, number][] = [...watching, [tidying, minutes]];
    const all: [Usage, number][] = [
      ...scheduled,
      [usage.upgrade, upgrades],
      [usage.sweep, sweeps],
      [usage.poll, polls],
    ];
    const sum = (works: [Usage, number][], part: (used: Usage) => number) =>
      works.reduce((total, [used, count]) => total + count * part(used), 0);
    const passes = upgrades * usage.upgrade.invocations + sweeps + polls;
    // Each message is sent, received and deleted.
    const messageCalls = 3 * passes;
    const scheduledCalls = sum(scheduled, ({ sqsCalls }) => sqsCalls);
    // A metric is billed only for the hours in which it has data, so UnhandledMessages is free while all is well.
    const [metrics, alarmMetrics] = [(isFrugal ? 2 : 4) + Number(clusters > 1), 10 + Number(clusters > 1)];
    return {
      Watcher: isFrugal
        ? lambda(usage.look, minutes, watcherMib)
        : billed(minutes, 60_000 * overlap, watcherMib, 0) + lambda(usage.leave, minutes, watcherMib),
      // It waits a second for messages.
      'Dead-letter pass': lambda(tidying, minutes, 256, 1000),
      'Upgrades, with cold starts': lambda(usage.upgrade, upgrades) + lambda(usage.coldStart, passes * coldStartShare),
      'Source polls': lambda(usage.poll, polls, oneCpuMib, pollMs),
      Sweep: lambda(usage.sweep, sweeps),
      SQS: (emptyPolls + scheduledCalls + messageCalls) * price.sqsCall + messageCalls * price.fairQueueCall,
      Logs: (sum(all, ({ logBytes, invocations }) => logBytes + invocations * platformLogBytes) / 1e9) * price.logGb,
      'Metrics, alarms and dashboard':
        metrics * price.metric + alarmMetrics * price.alarmMetric + (isFrugal ? 0 : price.dashboard),
      "The topic's key": price.key,
    };
  };

  const totalOf = (costs: object) => Object.values(costs).reduce((sum, cost) => sum + cost, 0);
  const costs = costsWith((overlap * (releases / releasesPerSource) * minutes) / sourceMinutes, serverPollMs);
  return {
    ...costs,
    '**Total for Flux**': totalOf(costs),
    '**For each cluster**': totalOf(costs) / clusters,
    'Total for Flux, with a NAT gateway': totalOf(costs) + hours * (price.natHour + price.publicAddressHour),
    // Neither has a source that is polled.
    'Total for k3s or operator-sdk': totalOf(costsWith(0, 0)),
  };
}
