// From what a unit of work uses to what a month costs. docs/cost.md explains each assumption.

export interface Usage {
  memoryMib: number;
  invocations: number;
  cpuMs: number;
  wallMs: number;
  peakMemoryMib: number;
  sqsCalls: number;
  apiRequests: number;
  logBytes: number;
}

type Work = 'coldStart' | 'upgrade' | 'sweep' | 'poll' | 'watcher' | 'deadLetters';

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
// An operator has one chart folder for each kind, and each is polled once a minute.
const operatorKinds = 5;
// What is measured is the poll of a folder. That of a server also reads a source, a Secret and its shared state, and waits for an answer.
const serverPollMs = 6 * apiRequestMs + 200;
// What comes due while two watcher runs overlap is sent twice.
const overlap = 70 / 60;
const coldStartShare = 0.02;

/** A pass is billed for its CPU time, stretched by its share of a CPU, and for waiting on each request in turn. */
function passMs({ cpuMs, memoryMib, apiRequests, sqsCalls }: Usage) {
  return cpuMs * Math.max(1, oneCpuMib / memoryMib) + apiRequests * apiRequestMs + sqsCalls * sqsCallMs;
}

export function monthlyCosts(usage: Record<Work, Usage>, releases: number): Record<string, number> {
  const lambda = (work: Work, times: number, ms = passMs(usage[work])) =>
    times *
    ((ms / 1000) * (usage[work].memoryMib / 1024) * price.gbSecond + usage[work].invocations * price.invocation);

  const costsWith = (polls: number, pollMs: number) => {
    const sweeps = (overlap * releases * hours) / sweepHours;
    const times = {
      upgrade: releases * upgradesEach,
      sweep: sweeps,
      poll: polls,
      watcher: minutes,
      deadLetters: minutes,
    };
    const sum = (part: (used: Usage) => number) =>
      Object.entries(times).reduce((total, [work, count]) => total + count * part(usage[work]), 0);
    const passes = times.upgrade * usage.upgrade.invocations + sweeps + polls;
    // Each message is sent, received and deleted.
    const messageCalls = 3 * passes;
    const scheduledCalls = minutes * (usage.watcher.sqsCalls + usage.deadLetters.sqsCalls);
    return {
      Watcher: lambda('watcher', minutes, usage.watcher.wallMs),
      // It waits a second for messages.
      'Dead-letter pass': lambda('deadLetters', minutes, 1000 + passMs(usage.deadLetters)),
      'Upgrades, with cold starts': lambda('upgrade', times.upgrade) + lambda('coldStart', passes * coldStartShare),
      'Source polls': lambda('poll', polls, pollMs),
      Sweep: lambda('sweep', sweeps),
      SQS: (emptyPolls + scheduledCalls + messageCalls) * price.sqsCall + messageCalls * price.fairQueueCall,
      Logs: (sum(({ logBytes, invocations }) => logBytes + invocations * platformLogBytes) / 1e9) * price.logGb,
      'Metrics, alarms and dashboard': 5 * price.metric + 10 * price.alarmMetric + price.dashboard,
    };
  };

  const totalOf = (costs: object) => Object.values(costs).reduce((sum, cost) => sum + cost, 0);
  const costs = costsWith(
    (overlap * (releases / releasesPerSource) * minutes) / sourceMinutes,
    passMs(usage.poll) + serverPollMs,
  );
  return {
    ...costs,
    '**Total for Flux**': totalOf(costs),
    '**The same with a NAT gateway**': totalOf(costs) + hours * (price.natHour + price.publicAddressHour),
    'Total for k3s': totalOf(costsWith(0, 0)),
    'Total for operator-sdk': totalOf(costsWith(overlap * operatorKinds * minutes, passMs(usage.poll))),
  };
}
