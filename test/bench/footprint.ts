// What the archive takes on a small machine once it has nothing to do.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { startArchive, unawaitedReleasesOf } from './contenders.ts';
import { cpuSeconds, memoryMib } from './measure.ts';
import { record, type Results } from './report.ts';
import { type BenchOptions, onStage } from './stage.ts';

const idleSeconds = 60;

/** The process that installed the releases, in the second minute after the last. */
export function footprint({ releases, concurrency }: BenchOptions) {
  const path = process.env.HELMQ_BENCH_PODINFO;
  if (!path) return 'set HELMQ_BENCH_PODINFO to the packaged podinfo chart';
  return onStage(async (stage) => {
    const results: Results = new Map();
    const namespaces = await stage.namespaces(releases / 2);
    const { pid } = await startArchive(stage, concurrency, '--listen=127.0.0.1:0');
    const resource = await unawaitedReleasesOf(stage, readFileSync(path));
    await stage.applyUntilReady(namespaces.map((namespace) => resource(namespace, {})));
    await sleep(idleSeconds * 1000);
    const before = cpuSeconds(pid);
    let mostMib = 0;
    for (let second = 0; second < idleSeconds; second++, await sleep(1000))
      mostMib = Math.max(mostMib, memoryMib(pid, 'VmRSS'));
    record(results, `${namespaces.length} settled releases`, {
      'memory, MiB': mostMib,
      'per cent of a core': (100 * (cpuSeconds(pid) - before)) / idleSeconds,
    });
    return results;
  });
}
