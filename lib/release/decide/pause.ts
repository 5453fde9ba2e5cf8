import type { Command } from '../commands.ts';
import type { Situation } from '../observation.ts';
import { describeTriggers, triggersOf } from '../triggers.ts';

// A download or a render can take minutes, and someone may pause the release meanwhile.
const pauseFreshMs = 3000;

export function isPaused({ state }: Situation): boolean {
  return state.paused !== undefined;
}

/** Ends the pass over a paused release in place of any command that begins a change. */
export function holdForPause(situation: Situation, command: Command): Command | undefined {
  const { observed, now } = situation;
  const heldBack = changeBegunBy(situation, command);
  if (heldBack === undefined) return undefined;
  if (isPaused(situation)) return { do: 'end', heldBack };
  return now - (observed.pauseReadAt ?? now) > pauseFreshMs ? { do: 'read-pause' } : undefined;
}

/** A rollout that is under way issues none of these. A person's rollback goes ahead, since they know of the pause. */
function changeBegunBy(situation: Situation, command: Command): string | undefined {
  switch (command.do) {
    case 'start-uninstall':
      return 'an uninstall';
    case 'start-rollout':
      if (command.prepared.rollout.isOrdered) return undefined;
      return command.prepared.rollout.action === 'rollback'
        ? 'a rollback after its failure'
        : describeDeploy(situation);
    case 'install-crds':
    case 'preflight':
      return describeDeploy(situation);
    case 'check-drift':
      return command.policy.repair ? 'a repair of its drift' : undefined;
    case 'find-missing':
      return command.create ? 'the creation of its missing objects' : undefined;
    default:
      return undefined;
  }
}

/** `an upgrade: Secret apps/db changed, by kubectl` */
export function describeDeploy(situation: Situation): string {
  const { action, chart } = situation.observed.draft ?? {};
  return `an ${action}: ${describeTriggers(triggersOf(situation, chart?.version ?? ''))}`;
}
