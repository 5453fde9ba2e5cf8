import { asReleaseError } from '../../kube/api-failure.ts';
import { isApplying, type Rollout } from '../../release/state.ts';
import { shortened } from '../../util/text.ts';
import { type RolloutContext, type StepResult, warn } from '../context.ts';
import { trimHistory } from '../history.ts';
import { deleteHooks, hooksFor, isDeletedAt } from '../hooks.ts';
import { storedRevision } from '../objects.ts';
import { removeObjects } from '../remove.ts';
import { updateRevision, withHookRuns } from '../revisions.ts';
import { recordTests } from './finish.ts';

/** Ends a rollout that failed or was abandoned. The cause is on the record by now, and nothing here touches it. */
export async function abort(context: RolloutContext, rollout: Rollout): Promise<StepResult> {
  const reason = rollout.abortReason ?? '';
  await cleanUp(context, rollout).catch((error: unknown) => {
    const { kind, message } = asReleaseError(error);
    if (kind === 'Transient') throw error;
    warn(context, `the clean-up after revision ${rollout.revision} failed: ${context.secrets.mask(message)}`);
  });
  if (rollout.action === 'test' && Object.values(rollout.hookRuns).some(({ phase }) => phase === 'Failed')) {
    await recordTests(context, rollout, { passed: false, message: reason });
  }
  const revision = await storedRevision(context, rollout);
  if (!isApplying(rollout) || !revision) return undefined;

  // Helm refuses to upgrade while a revision is pending.
  const status = revision.status.startsWith('pending-') ? 'failed' : revision.status;
  if (status !== revision.status && !context.dismantling) {
    const verb = { install: 'Release', upgrade: 'Upgrade', rollback: 'Rollback' }[rollout.action];
    const description = `${verb} "${revision.release.name}" failed: ${shortened(reason, 600)}`;
    const info = { ...revision.release.info, status, description };
    await context.store.update(revision, {
      ...withHookRuns(revision.release, rollout),
      info,
      apply_method: rollout.clientSide ? 'csa' : 'ssa',
    });
    await trimHistory(context, rollout.maxHistory);
  }
  updateRevision(context.state, revision.number, { status, uid: revision.metadata.uid });
  return undefined;
}

async function cleanUp(context: RolloutContext, rollout: Rollout): Promise<void> {
  const revision = await storedRevision(context, rollout);
  if (revision && rollout.hook) {
    const { event, index } = rollout.hook;
    const done = hooksFor(revision.release, event, rollout).slice(0, index + 1);
    const doomed = done.filter((hook) => {
      const phase = rollout.hookRuns[hook.position]?.phase;
      return phase && isDeletedAt(hook, phase === 'Succeeded' ? 'hook-succeeded' : 'hook-failed');
    });
    await deleteHooks(context, doomed, rollout, event);
  }
  if (isApplying(rollout)) await removeObjects(context, rollout.added);
}
