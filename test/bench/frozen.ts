// How long a change takes in one cluster of a fleet, while another is frozen with a full queue.
import { setTimeout as sleep } from 'node:timers/promises';
import { formatMessage } from '../../lib/queue/messages.ts';
import { LocalStack } from '../support/aws/local-stack.ts';
import { echoChart, helmChart } from '../support/charts.ts';
import { secondsFor } from './measure.ts';
import { record, type Results } from './report.ts';
import { type BenchOptions, onStage } from './stage.ts';

const defaultConcurrency = 6;

/** The synthesised functions, with the default props. Each change comes right after the frozen cluster's messages. */
export function frozen({ releases, runs }: BenchOptions): Promise<Results> {
  return onStage((a) =>
    onStage((b) =>
      onStage(async (c) => {
        const results: Results = new Map();
        const stack = c.until(new LocalStack());
        await stack.deploy({ a, b, c }, { clusters: 'a,b,c' });
        await stack.initialise();
        const change = (round: number) =>
          a.applyUntilReady([helmChart('default', 'app', echoChart, { set: { round } })]);
        const key = await c.keyOf(helmChart('default', 'absent', undefined));
        // Six cold starts at once would measure this machine's two cores.
        const body = formatMessage({ type: 'work', cluster: 'c', key });
        const warmUp = () =>
          Promise.all(
            Array.from({ length: defaultConcurrency }, () => stack.functions.reconcile.invoke({ Records: [{ body }] })),
          );
        await warmUp();
        stack.poll(defaultConcurrency);
        stack.schedule('watch');
        await change(0);
        for (let run = 1; run <= runs; run++) {
          process.kill(c.sandbox.pids['kube-apiserver'], 'SIGSTOP');
          await sleep(1500);
          for (let sent = 0; sent < releases; sent += 10) {
            await stack.queues.work.sendBatch(Array.from({ length: 10 }, () => ({ type: 'work', cluster: 'c', key })));
          }
          record(results, `Ready, behind ${releases} messages of a frozen cluster`, {
            s: await secondsFor(() => change(run)),
          });
          process.kill(c.sandbox.pids['kube-apiserver'], 'SIGCONT');
          // Until the workers have forgotten the freeze.
          await sleep(10_000);
          await warmUp();
        }
        return results;
      }),
    ),
  );
}
