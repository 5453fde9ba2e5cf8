import { type Failure, fullHint } from '../failures/failure.ts';
import type { ReleaseState } from './state.ts';
import { oneLine } from '../util/text.ts';
import { describeHold, describePause } from './orders.ts';

/** Whether a release is ready, and why, in one line. Every status, Event and listing derives from it. */
export interface Verdict {
  status: 'True' | 'False' | 'Unknown';
  reason:
    Failure['kind'] | 'Deployed' | 'Progressing' | 'Uninstalling' | 'Suspended' | 'Disowned' | 'Paused' | 'RolledBack';
  message: string;
}

const doing = {
  install: 'Installing',
  upgrade: 'Upgrading to',
  rollback: 'Rolling back as',
  uninstall: 'Uninstalling',
  test: 'Testing',
};

export function verdictOf(state: ReleaseState): Verdict {
  const { failure, rollout, hold, waitingFor, paused, rollback } = state;
  if (hold === 'disowned') {
    return {
      status: 'Unknown',
      reason: 'Disowned',
      message: 'helmq has let go of this release, which stays installed',
    };
  }
  const held = rollback?.phase === 'holding' && !rollout ? oneLine(describeHold(rollback)) : undefined;
  const waits = paused?.waiting && !rollout ? oneLine(describePause(paused.pause, paused.waiting)) : undefined;
  if (failure) {
    const message = [describeFailure(failure), held ?? waits].filter(Boolean).join(' | ');
    return { status: 'False', reason: failure.kind, message };
  }
  if (held) return { status: 'False', reason: 'RolledBack', message: held };
  const reason = state.deleting ? 'Uninstalling' : 'Progressing';
  const detail = waitingFor ? `: waiting for ${oneLine(waitingFor)}` : '';
  if (rollout) {
    const subject = rollout.revision ? `revision ${rollout.revision}` : 'the release';
    return { status: 'Unknown', reason, message: `${doing[rollout.action]} ${subject}${detail}` };
  }
  const [revision] = state.revisions;
  if (revision && state.inSync) {
    const remarks = [
      ...[...state.warnings, ...(state.drift?.contested ?? [])].map((text) => `Warning: ${text}`),
      ...state.notes.map((text) => `Note: ${text}`),
    ];
    const deployed = `Revision ${revision.number} of ${revision.chartName} ${revision.chartVersion} is deployed`;
    return { status: 'True', reason: 'Deployed', message: [deployed, ...remarks].join('. ') };
  }
  if (hold) return { status: 'Unknown', reason: 'Suspended', message: 'The resource is suspended' };
  if (waits) return { status: 'Unknown', reason: 'Paused', message: waits };
  const message = state.deleting ? `Uninstalling the release${detail}` : 'Preparing a rollout';
  return { status: 'Unknown', reason, message };
}

/** The cause comes first and whole; the hint and the remedy only ever follow it. */
export function describeFailure(failure: Failure): string {
  const { cause, remedy } = failure;
  const hint = fullHint(failure);
  const parts = [cause];
  if (hint) parts.push(`Hint: ${hint}`);
  if (remedy) parts.push(`Remedy: ${remedy.action} ${remedy.outcome}${remedy.message ? ` (${remedy.message})` : ''}`);
  return oneLine(parts.join(' | '));
}
