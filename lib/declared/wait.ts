// A request that waits for its verdict. It is a delayed message, so it holds no function, and it has no values in it.
import * as z from 'zod';
import { roughly } from '../util/duration.ts';
import type { Progress } from './steps.ts';

/** CloudFormation gives up after an hour. The rest of that is for the request's way here, and the answer's way back. */
export const maxWaitMs = 58 * 60_000;
const pauseMs = { first: 2000, longest: 15_000 };

export const waitSchema = z.object({
  v: z.literal(1),
  reply: z.object({
    ...{ ResponseURL: z.string(), StackId: z.string(), RequestId: z.string() },
    ...{ LogicalResourceId: z.string(), PhysicalResourceId: z.string() },
  }),
  isCreate: z.boolean(),
  isRollingBack: z.boolean(),
  cluster: z.string().optional(),
  target: z.object({ namespace: z.string(), name: z.string() }),
  awaited: z.discriminatedUnion('until', [
    z.object({ until: z.literal('ready') }),
    z.object({ until: z.literal('gone'), uid: z.string().optional() }),
  ]),
  startedAt: z.number(),
  /** How long it may stay stalled: the release's timeout. */
  patienceMs: z.number(),
  stalledSince: z.number().optional(),
});

export type Wait = z.output<typeof waitSchema>;

export type Next = { do: 'answer'; fault?: string } | { do: 'wait'; wait: Wait; delayMs: number };

export function afterLook(wait: Wait, { outcome, message }: Progress, now: number): Next {
  if (outcome === 'done') return { do: 'answer' };
  if (outcome === 'failed') return { do: 'answer', fault: message };
  const waitedMs = now - wait.startedAt;
  const stalledSince = outcome === 'stalled' ? (wait.stalledSince ?? now) : undefined;
  if (waitedMs >= maxWaitMs || now - (stalledSince ?? now) >= wait.patienceMs) {
    return { do: 'answer', fault: `gave up after ${roughly(waitedMs)}: ${message}` };
  }
  const delayMs = Math.min(Math.max(waitedMs / 10, pauseMs.first), pauseMs.longest);
  return { do: 'wait', wait: { ...wait, stalledSince }, delayMs };
}
