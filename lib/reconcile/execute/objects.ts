import { withSuspectWebhooks } from '../../kube/hung-webhooks.ts';
import type { Awaiting, Executors } from '../../release/commands.ts';
import { named } from '../../rollout/context.ts';
import { carryOut } from '../../rollout/delete.ts';
import { faultOf } from '../../rollout/fault.ts';
import { checkAbandonedHook, checkHook } from '../../rollout/hooks/check.ts';
import { createHook } from '../../rollout/hooks/create.ts';
import { firstExisting, objectsOfHooks } from '../../rollout/hooks/objects.ts';
import { applyObjects } from '../../rollout/objects/apply.ts';
import { checkDrift } from '../../rollout/objects/drift.ts';
import { handOverToHelmCli } from '../../rollout/objects/hand-over.ts';
import { checkHealth } from '../../rollout/objects/health.ts';
import { loadRevision } from '../../rollout/objects/manifest.ts';
import { findMissing } from '../../rollout/objects/missing.ts';
import { checkGone, checkReady } from '../../rollout/objects/wait.ts';
import { oneLine, shortened } from '../../util/text.ts';
import type { Worker } from '../worker.ts';
import { learnSecrets } from './history.ts';

const maxProblemLength = 1000;

/** The release's objects and hooks. */
export const objectExecutors = {
  async 'apply-objects'(worker, { rollout, positions }, pass) {
    const { refusals, ...sent } = await applyObjects(worker.context(pass), rollout, positions);
    // The first is the one that the release shows.
    if (refusals[0]) refusals[0].error = await withSuspectWebhooks(worker.kube, refusals[0].error);
    const faults = refusals.map(({ position, error }) => ({
      position,
      fault: faultOf(error, 'apply', worker.secrets),
    }));
    return { ...sent, refusals: faults };
  },

  'check-ready': async (worker, { rollout, isOverdue }, pass) =>
    awaited(worker, await checkReady(worker.context(pass), rollout, isOverdue)),

  'check-gone': async (worker, { rollout, objects, isOverdue }, pass) =>
    awaited(worker, { waitingFor: await checkGone(worker.context(pass), rollout, objects, isOverdue) }),

  async 'find-hook-objects'(worker, hooks, pass) {
    const context = worker.context(pass);
    const found = await firstExisting(context, await objectsOfHooks(context, hooks));
    return { found: found && named(context, found.ref) };
  },

  'create-hook': (worker, hook, pass) => createHook(worker.context(pass), hook),

  'check-hook': async (worker, hook, pass) =>
    awaited(worker, await checkHook(worker.context(pass), hook, hook.isOverdue)),

  'check-abandoned-hook': (worker, hook, pass) => checkAbandonedHook(worker.context(pass), hook),

  async 'check-drift'(worker, command, pass) {
    const { secrets } = worker;
    const expiring = pass.state.health?.expiring ?? [];
    const { drifted, error } = await checkDrift(worker.context(pass), { ...command, expiring });
    return {
      drifted: drifted.map((each) => ({ ...each, text: secrets.mask(each.text) })),
      fault: error && faultOf(error, 'drift', secrets),
    };
  },

  async 'check-health'(worker, { revision, isOverdue }, pass) {
    const context = worker.context(pass);
    const { rollout, health } = pass.state;
    const check = { revision, isOverdue, isAwaited: rollout?.step === 'wait', expiring: health?.expiring ?? [] };
    const { problems, expiring } = await checkHealth(context, check);
    // A Pod's last words may quote a secret value.
    if (problems.length > 0) await learnSecrets(worker, await loadRevision(context, revision), pass);
    const masked = problems.map(({ object, state, text }) => ({
      object: named(context, object).object,
      state,
      text: shortened(oneLine(worker.secrets.mask(text)), maxProblemLength),
    }));
    return { problems: masked, expiring };
  },

  async 'find-missing'(worker, { spec, revision, create }, pass) {
    const context = worker.context(pass);
    const { release } = await loadRevision(context, revision);
    return (await findMissing(context, spec, release, create)).map((ref) => named(context, ref));
  },

  'hand-over': (worker, { withFields }, pass) =>
    handOverToHelmCli(worker.context(pass), {
      ownerUid: pass.observed.resource.uid,
      inventory: pass.state.inventory,
      withFields,
    }),

  async delete(worker, { deletion }, pass) {
    const context = worker.context(pass);
    const { lingering, isCutShort } = await carryOut(context, deletion, pass.observed.sliceEndsAt);
    return { found: lingering && named(context, lingering), isCutShort };
  },
} satisfies Partial<Executors<Worker>>;

function awaited({ secrets }: Worker, { waitingFor, isFollowed }: Awaiting): Awaiting {
  return { waitingFor: waitingFor && secrets.mask(waitingFor), isFollowed };
}
