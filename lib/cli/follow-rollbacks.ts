import pMap from 'p-map';
import { releaseView, titleOf } from '../inspect/release-view.ts';
import { hasCode } from '../kube/error.ts';
import { refusal, type Step, writesAtOnce } from '../operate/order.ts';
import { rollbackResult } from '../operate/rollback.ts';
import { isHeldBack, type Order } from '../release/orders.ts';
import { formatDuration, roughly } from '../util/duration.ts';
import type { Cluster } from './cluster.ts';
import { progressOf } from '../inspect/sighting.ts';
import { looks } from './follow-release.ts';
import { printSteps } from './orders.ts';
import { remark } from './output.ts';
import { timedOut } from './exit-codes.ts';

/** Shows each step of the rollbacks, and each one's outcome as it ends. */
export async function followRollbacks(
  { records }: Cluster,
  steps: Step[],
  order: Order,
  timeoutMs: number,
): Promise<void> {
  const startedAt = Date.now();
  const running = new Map(steps.map((step) => [step, '']));

  const lookAt = async (step: Step): Promise<Step | undefined> => {
    const found = await records.get(step.found.record.key);
    if (!found) return refusal(step.found, 'was deleted meanwhile');
    const result = rollbackResult(found, order);
    if (result?.fault) return refusal(found, `was not ${step.outcome}: ${result.fault}`);
    if (result) {
      const stored =
        step.found.record.state.revisions[0]?.number === result.revision ? '' : `, as revision ${result.revision}`;
      const hold = isHeldBack(found.record.state) ? ': it holds until its inputs change or helmq resume' : '';
      return { found, outcome: `${step.outcome}${stored}${hold}` };
    }
    const progress = progressOf({ found, isCurrent: found.record.state.rollback?.order.at === order.at });
    if (progress !== running.get(step))
      remark(`${roughly(Date.now() - startedAt).padStart(4)}  ${titleOf(releaseView(found))}: ${progress}`);
    running.set(step, progress);
    return undefined;
  };

  for await (const isLast of looks(timeoutMs)) {
    const follow = async (step: Step): Promise<void> => {
      const ended = await lookAt(step).catch((error: unknown) => {
        if (isLast || hasCode(error, 401, 403)) throw error;
      });
      if (!ended) return;
      running.delete(step);
      printSteps([ended]);
    };
    await pMap([...running.keys()], follow, { concurrency: writesAtOnce });
    if (running.size === 0) return;
  }
  const late = `after ${formatDuration(timeoutMs)}, and the order stands`;
  printSteps([...running].map(([{ found }, progress]) => refusal(found, `is not rolled back ${late}: ${progress}`)));
  process.exitCode = timedOut;
}
