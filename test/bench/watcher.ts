// What the watcher needs to follow a large cluster.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { startEmbeddedQueue } from '../../lib/hosts/process/embedded-queue.ts';
import { connectQueues } from '../../lib/queue/queues.ts';
import type { Obj } from '../support/cluster.ts';
import { startHelmq as startCommand } from '../support/helmq-process.ts';
import { startHelmq } from './contenders.ts';
import { copySettledRelease, objectsEach, tenObjects } from './copies.ts';
import { cpuSeconds, memoryMib, secondsFor } from './measure.ts';
import { record, type Results } from './report.ts';
import { type BenchOptions, onStage } from './stage.ts';

/** A cold start of `helmq watch`, until it has sent the one release that lost an object while it was away. */
export function watcher({ releases, runs }: BenchOptions): Promise<Results> {
  return onStage(
    async (stage) => {
      const results: Results = new Map();
      const helmq = await startHelmq(stage, 1);
      await stage.applyUntilReady([tenObjects]);
      await stage.quiet(helmq.pid);
      await helmq.stop();
      await copySettledRelease(stage, releases * 50 - 1);
      await stage.kube.delete(
        await stage.addressOf(await stage.find('apps/v1/Deployment', 'default', `app-${releases * 50 - 2}`)),
      );
      const { location } = stage.until(await startEmbeddedQueue());
      const queues = connectQueues(location);
      for (let run = 0; run < runs; run++) {
        await stage.quiet();
        const flags = [
          `--kubeconfig=${stage.sandbox.kubeconfig}`,
          `--queue-url=${location.queueUrl}`,
          `--dead-letter-url=${location.deadLetterUrl}`,
        ];
        const child = stage.until(startCommand(['watch', ...flags]));
        const received: Obj[] = [];
        const seconds = await secondsFor(async () => {
          for (let turn = 0; received.length === 0 && turn < 10; turn++)
            received.push(...(await queues.work.receive({ max: 10, waitSeconds: 20 })));
        });
        await sleep(30_000);
        received.push(...(await queues.work.receive({ max: 10, waitSeconds: 0 })));
        assert.equal(new Set(received.map(({ body }) => body)).size, 1, 'only the changed release is sent');
        record(results, `${releases * 50} releases of ${objectsEach} objects`, {
          'to watching, s': seconds,
          'peak memory, MiB': memoryMib(child.pid, 'VmHWM'),
          'CPU in all, s': cpuSeconds(child.pid),
        });
        await child.stop();
      }
      queues.close();
      return results;
    },
    { isLarge: true },
  );
}
