import { formatDuration } from '../util/duration.ts';
import type { Removal } from './spec.ts';
import type { ReleaseState } from './state.ts';
import { isHeldBack } from './orders.ts';

/** What helmq will do about the present failure, or what frees the release. It names no time, so it seldom changes. */
export function nextStepFor(state: ReleaseState, removal: Removal): string | undefined {
  const { failure, rollout, deleting } = state;
  if (!failure) return undefined;
  if (deleting || failure.action === 'uninstall') {
    const isHook = failure.step === 'pre-hooks' || failure.step === 'post-hooks';
    const skip = isHook && removal.skipHooksField ? `set ${removal.skipHooksField} to skip the hook, or ` : '';
    return `helmq keeps trying to uninstall: ${skip}run helmq disown to leave the release as it is`;
  }
  // The hold says for itself what ends it.
  if (isHeldBack(state)) return undefined;
  // Where the cause has a known fix, that says more than the promise to try again.
  if (failure.recheck) return failure.hint ? undefined : 'helmq tries again by itself, and at once on helmq retry';
  if (failure.final) {
    if (failure.kind === 'Crash') return 'helmq does not try again until the inputs change or you run helmq retry';
    return failure.revision === undefined ? undefined : 'no retries are left: change the inputs, or run helmq retry';
  }
  if (rollout?.failingSince && rollout.step !== 'abort') {
    return `helmq tries again for up to ${formatDuration(rollout.policy.timeoutMs)}, and then fails the ${rollout.action}`;
  }
  return failure.kind === 'Blocked' ? undefined : 'helmq tries again by itself';
}
