import { type Command, stepOf } from '../commands.ts';
import type { Pass, Situation } from '../observation.ts';
import { converge } from './converge.ts';
import { disown, forget, handBack, remove, stayPut } from './exits.ts';
import { afterFault, afterInterruption } from './faults.ts';
import { checkHealth } from './health.ts';
import { report, save } from './report.ts';
import { yieldWorker } from './time-slice.ts';
import { holdForPause } from './pause.ts';
import { rollBack } from './rollback.ts';

// Deploy, test and remedy take three. A release that needs many more is being written by someone else too.
const maxRollouts = 8;
// Far above what the largest chart takes. It keeps a mistake here from holding a worker for ever.
const maxCommands = 20_000;
const maxCrashes = 3;

/** Chooses the next thing to do for a release, or nothing once the pass is over. It is pure. */
export function decide(pass: Pass, now: number): Command | undefined {
  const situation = { state: pass.state, observed: pass.observed, now };
  if (pass.observed.ending) return report(situation, pass.observed.ending);
  if (pass.observed.isHealthOnly) return checkHealth(situation) ?? { do: 'end-look' };
  const wanted = choose(situation);
  const chosen = holdForPause(situation, wanted) ?? wanted;
  const command = yieldWorker(situation, chosen) ?? guardAgainstCrashes(situation, chosen);
  return (command.do === 'end' ? checkHealth(situation) : undefined) ?? command;
}

function choose(situation: Situation): Command {
  const { state, observed, now } = situation;
  const { resource } = observed;
  if (!observed.hasBegun) return { do: 'begin' };
  if (observed.fault) return afterFault(situation, observed.fault.fault, observed.fault.command);
  if (observed.hasFailed && (!state.rollout || observed.step.hasFailed)) return { do: 'end' };
  if (observed.interruption) return afterInterruption(situation, observed.interruption);
  if (observed.commandCount > maxCommands || (observed.rolloutCount >= maxRollouts && !state.rollout)) {
    return { do: 'end', lookAgainAt: now + observed.settings.retryDelay };
  }

  if (resource.presence !== 'present') return forget(situation);
  if (!resource.isManaged) return handBack(situation);
  if (resource.isDisowned) return disown(situation);
  if (resource.isDeleting) return resource.isSuspended ? stayPut(situation) : remove(situation);
  return rollBack(situation) ?? (resource.isSuspended ? stayPut(situation) : converge(situation));
}

/** After a worker has died, each step is saved before it runs, so that the next death is put down to the right one. */
function guardAgainstCrashes(situation: Situation, command: Command): Command {
  const { crashes, savedStep, fault, interruption } = situation.observed;
  const step = crashes && !fault && !interruption && stepOf(command, situation);
  if (!step) return command;
  if (crashes.step === step && crashes.count >= maxCrashes) {
    const cause = `the worker died ${crashes.count} times in a row at the ${step} step, perhaps for lack of memory`;
    return { do: 'fail', fault: { kind: 'Crash', step, cause } };
  }
  return savedStep === step ? command : save(situation, step);
}
