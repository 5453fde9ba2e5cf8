import type { Step } from '../../failures/failure.ts';
import type { Command } from '../commands.ts';
import { healthNotice } from '../health.ts';
import type { Ending, Situation } from '../observation.ts';
import { shouldAlert } from '../schedule.ts';
import { verdictOf } from '../verdict.ts';

/** Writes the state to the record, with what the dialect makes of any revision that the pass has decoded. */
export function save({ observed }: Situation, step?: Step): Command {
  return observed.hasNewRevisions ? { do: 'summarise-revisions' } : { do: 'save', step };
}

/** Tells people what they have not yet been told. Undefined once that is done. */
export function report({ state, observed, now }: Situation, { unsent }: Ending): Command | undefined {
  const { failure } = state;
  if (observed.hasNewRevisions) return { do: 'summarise-revisions' };
  if (observed.resource.presence !== 'present') return undefined;

  // The letter tells how the last remedy went too, unless that is stuck.
  const awaitsRemedy = failure?.remedy?.outcome === 'pending' && state.setbacks === 0 && !state.hold && !state.paused;
  const hasNewLetter = failure?.deadLetteredAt && failure.deadLetteredAt !== state.deadLetterSent;
  if (hasNewLetter && !awaitsRemedy && !unsent.includes('send-dead-letter')) return { do: 'send-dead-letter' };

  if (unsent.includes('notify')) return undefined;
  if (state.alerted && verdictOf(state).status === 'True') return { do: 'notify', event: 'recovered' };
  if (!state.alerted && shouldAlert(state, observed.settings, now)) return { do: 'notify', event: 'failing' };
  const event = healthNotice(state, observed.settings, now);
  return event && { do: 'notify', event };
}
