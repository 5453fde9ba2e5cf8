import type { Failure, Step } from '../../failures/failure.ts';
import type { Condition } from '../../release/conditions.ts';
import { driftCondition } from '../../release/drift.ts';
import { isObstacle } from '../../release/failures.ts';
import type { ReleaseState } from '../../release/state.ts';
import { counted, oneLine } from '../../util/text.ts';
import { verdictOf } from '../../release/verdict.ts';
import { memoOf } from './history.ts';

const titles = { install: 'Install', upgrade: 'Upgrade', rollback: 'Rollback', uninstall: 'Uninstall', test: 'Test' };

/** Flux's reasons for what goes wrong before or beside a Helm action. */
const stepReasons: Partial<Record<Step, string>> = {
  spec: 'InvalidSpec',
  values: 'ValuesError',
  access: 'AccessDenied',
  dependencies: 'DependencyNotReady',
  claim: 'ReleaseClaimed',
  source: 'SourceNotReady',
  history: 'StateError',
  drift: 'ReconcileError',
};

/** Flux's conditions, but `Ready` keeps the cause of a failure where Flux would show the remedy. */
export function conditionsFor(recorded: ReleaseState): Condition[] {
  const state = withoutFailedPoll(recorded);
  const ready = readyCondition(state);
  const others = [released(state), testSuccess(state), remediated(state), driftCondition(state.drift)];
  return [progress(state, ready), ready, ...others].filter((condition) => condition !== undefined);
}

/** In Flux a source that is down fails no release that already has its chart, and so holds up none that depends on it. */
function withoutFailedPoll(state: ReleaseState): ReleaseState {
  const { failure, attempt, rollout, revisions } = state;
  const [revision] = revisions;
  if (!failure || !isObstacle(failure) || failure.step !== 'source' || failure.chart || rollout) return state;
  const isDeployed = revision?.status === 'deployed' && revision.chartVersion === attempt?.chartVersion;
  if (!isDeployed || attempt.inputs !== failure.inputs || memoOf(attempt).config !== memoOf(revision).config)
    return state;
  const warnings = [`cannot look for a newer chart: ${oneLine(failure.cause)}`, ...state.warnings];
  return { ...state, failure: undefined, inSync: true, warnings };
}

function readyCondition(state: ReleaseState): Condition {
  const { status, message, reason } = verdictOf(state);
  if (status === 'Unknown')
    return { type: 'Ready', status, message, reason: state.hold || reason === 'Paused' ? reason : 'Progressing' };
  if (state.failure) return { type: 'Ready', status, message, reason: reasonOf(state.failure, state) };
  if (status === 'False') return { type: 'Ready', status, message, reason };
  const tested = testSuccess(state);
  return { type: 'Ready', status, message, reason: (tested?.status === 'True' ? tested : released(state))?.reason };
}

function reasonOf({ step, action }: Failure, { deleting }: ReleaseState): string {
  if (deleting) return 'UninstallFailed';
  return stepReasons[step] ?? (action ? `${titles[action]}Failed` : 'ReconcileError');
}

/** Whatever waits for the release goes on waiting while it is `Reconciling`, and gives up once it is `Stalled`. */
function progress({ failure, rollout, hold }: ReleaseState, ready: Condition): Condition | undefined {
  if (ready.status === 'True' || hold === 'disowned') return undefined;
  const { message } = ready;
  if (failure?.final && !rollout && failure.remedy?.outcome !== 'pending') {
    const reason = failure.revision === undefined ? ready.reason : 'RetriesExceeded';
    return { type: 'Stalled', status: 'True', reason, message };
  }
  if (ready.reason === 'RolledBack') return { type: 'Stalled', status: 'True', reason: ready.reason, message };
  if (hold && !rollout) return undefined;
  return { type: 'Reconciling', status: 'True', reason: failure ? 'ProgressingWithRetry' : 'Progressing', message };
}

function released({ failure, revisions }: ReleaseState): Condition | undefined {
  const type = 'Released';
  if (failure && (failure.action === 'install' || failure.action === 'upgrade') && !stepReasons[failure.step]) {
    return { type, status: 'False', reason: `${titles[failure.action]}Failed`, message: oneLine(failure.cause) };
  }
  const [revision] = revisions;
  if (revision?.status !== 'deployed') return undefined;
  const reason = revision.action === 'install' ? 'InstallSucceeded' : 'UpgradeSucceeded';
  const { number, chartName, chartVersion } = revision;
  return { type, status: 'True', reason, message: `Revision ${number} of ${chartName} ${chartVersion} is deployed` };
}

function testSuccess({ failure, rollout, revisions }: ReleaseState): Condition | undefined {
  const type = 'TestSuccess';
  const { tests } = revisions[0] ?? {};
  const fault = failure?.action === 'test' ? failure.cause : tests?.passed === false && (tests.message ?? '');
  if (fault !== false) return { type, status: 'False', reason: 'TestFailed', message: oneLine(fault) };
  if (rollout?.action === 'test')
    return { type, status: 'Unknown', reason: 'AwaitingTests', message: 'Tests are running' };
  const count = Object.keys(tests?.runs ?? {}).length;
  if (count === 0) return undefined;
  return { type, status: 'True', reason: 'TestSucceeded', message: `${counted(count, 'test hook')} passed` };
}

function remediated({ failure }: ReleaseState): Condition | undefined {
  if (!failure?.remedy || failure.remedy.outcome === 'pending') return undefined;
  const { action, outcome, message } = failure.remedy;
  const succeeded = outcome === 'succeeded';
  return {
    type: 'Remediated',
    status: succeeded ? 'True' : 'False',
    reason: `${titles[action]}${succeeded ? 'Succeeded' : 'Failed'}`,
    message: `${titles[action]} ${outcome}${message ? `: ${oneLine(message)}` : ''}`,
  };
}
