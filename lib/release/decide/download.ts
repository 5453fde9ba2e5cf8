import type { Fault } from '../../failures/failure.ts';
import type { Command } from '../commands.ts';
import type { Situation } from '../observation.ts';

/** Ends the pass while another is on a slow download that it needs. That is no failure, so it leads to no dead letter. */
export function awaitDownload({ observed, now }: Situation, fault: Fault): Command | undefined {
  return fault.trait === 'busy' ? { do: 'end', lookAgainAt: now + 2 * observed.settings.retryDelay } : undefined;
}
