import { timestamp } from '../../util/duration.ts';
import type { ApplyRollout, Rollout, TestRollout, UninstallRollout } from '../../release/state.ts';
import { shortened } from '../../util/text.ts';
import { ignoringRefusals, type RolloutContext, type StepResult } from '../context.ts';
import { trimHistory } from '../history.ts';
import { loadRevision, objectsOf, storedRevision } from '../objects.ts';
import { updateRevision, withHookRuns } from '../revisions.ts';

export async function finishApply(context: RolloutContext, rollout: ApplyRollout): Promise<StepResult> {
  const { store, state } = context;
  const revision = await loadRevision(context, rollout.revision);
  const { release } = revision;
  const objects = await objectsOf(context, release, 'any-version');
  if (revision.status !== 'deployed') {
    const descriptions = {
      install: 'Install complete',
      upgrade: 'Upgrade complete',
      rollback: release.info.description,
    };
    const info = { ...release.info, status: 'deployed', description: descriptions[rollout.action] } as const;
    await store.update(revision, {
      ...withHookRuns(release, rollout),
      info,
      apply_method: rollout.clientSide ? 'csa' : 'ssa',
    });
  }
  // Stored first and superseded second, so that the release is never without a deployed revision.
  await supersedeBefore(context, rollout.revision);
  // A `helm rollback` that ended meanwhile saw this revision pending, and so left it alone.
  const overtaken = (await store.probe(rollout.revision + 1))?.status === 'deployed';
  if (overtaken) await store.setStatus(rollout.revision, 'superseded');
  await trimHistory(context, rollout.maxHistory);
  if (overtaken) store.forget();

  updateRevision(state, rollout.revision, { status: 'deployed', uid: revision.metadata.uid });
  state.inventory = objects.map(({ ref }) => ref);
  state.chartNotes = release.info.notes && shortened(context.secrets.mask(release.info.notes), 4000);
  if (rollout.action !== 'rollback' && state.attempt)
    state.attempt.durationMs = Date.now() - Date.parse(rollout.startedAt);
  return undefined;
}

async function supersedeBefore({ store, state }: RolloutContext, newest: number): Promise<void> {
  for (const { number, status } of await store.history()) {
    if (number < newest && status === 'deployed') await store.setStatus(number, 'superseded');
  }
  for (const { number, status } of state.revisions) {
    if (number < newest && status === 'deployed') updateRevision(state, number, { status: 'superseded' });
  }
}

export async function finishUninstall(context: RolloutContext, rollout: UninstallRollout): Promise<StepResult> {
  const { store, state } = context;
  const revision =
    rollout.policy.keepHistory && !context.dismantling ? await storedRevision(context, rollout) : undefined;
  if (revision) {
    await supersedeBefore(context, revision.number);
    const info = { ...revision.release.info, status: 'uninstalled', description: 'Uninstallation complete' } as const;
    await store.update(revision, { ...withHookRuns(revision.release, rollout), info });
  } else {
    // Oldest first: while the newest is there, a resumed uninstall knows the release for its own.
    for (const { number } of (await store.history().catch(ignoringRefusals(context))) ?? []) await store.delete(number);
  }
  state.revisions = state.revisions
    .slice(0, 1)
    .map((known) => ({ deleted: timestamp(), ...known, status: 'uninstalled' }));
  state.inventory = [];
  return undefined;
}

export async function finishTest(context: RolloutContext, rollout: TestRollout): Promise<StepResult> {
  await recordTests(context, rollout, { passed: true });
  return undefined;
}

export async function recordTests(
  context: RolloutContext,
  rollout: Rollout,
  result: { passed: boolean; message?: string },
): Promise<void> {
  const revision = await storedRevision(context, rollout);
  const named = Object.entries(rollout.hookRuns).map(
    ([position, run]) => [revision?.release.hooks?.[Number(position)]?.name ?? '', run] as const,
  );
  if (revision && named.length > 0) await context.store.update(revision, withHookRuns(revision.release, rollout));
  updateRevision(context.state, rollout.revision, { tests: { ...result, runs: Object.fromEntries(named) } });
}
