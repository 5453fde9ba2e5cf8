import type { Command } from '../commands.ts';
import type { Situation } from '../observation.ts';

/** Whether the pass has had its share of a worker. */
export function isSliceOver({ observed, now }: Situation): boolean {
  return now >= (observed.sliceEndsAt ?? Infinity);
}

/**
 * Sends a rollout to the back of the queue, in place of a command that may take long. Every pass gets something done
 * first, so that a release moves on however slow its cluster is.
 */
export function yieldWorker(situation: Situation, command: Command): Command | undefined {
  const { observed, now } = situation;
  if (!observed.hasWritten || !isSliceOver(situation) || !isResumable(command)) return undefined;
  // An object that the server did not take holds the release up, and that must be on it meanwhile.
  const fault = observed.step.refusals?.find(({ kind }) => kind !== 'Permanent');
  return fault ? { do: 'fail', fault } : { do: 'end', lookAgainAt: now };
}

function isResumable(command: Command): boolean {
  if (command.do === 'delete') return command.deletion.of === 'pruned' || command.deletion.of === 'release';
  return command.do === 'apply-objects' || command.do === 'create-hook';
}
