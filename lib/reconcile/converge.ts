import { ReleaseError } from '../failures/failure.ts';
import type { ReleaseStore, StoredRevision } from '../helm/storage.ts';
import { asReleaseError } from '../kube/api-failure.ts';
import { LockLost } from '../records/lock.ts';
import { referenceId, type References } from '../records/published.ts';
import type { ResolvedChart } from '../release/chart.ts';
import { sameJson } from '../util/json.ts';
import type { ReleaseSpec } from '../release/spec.ts';
import { isApplying, type ReleaseState } from '../release/state.ts';
import type { RolloutContext } from '../rollout/context.ts';
import { decide } from '../rollout/decide.ts';
import { act } from './act.ts';
import { knowsChart, nowTryingChart, readSpec, resolveChart } from './desired.ts';
import { contentDigest } from '../release/digests.ts';
import { uninstall } from './endings.ts';
import { checkClaimable, claim, setFinalizers, unclaim } from './ownership.ts';
import type { Pass } from './pass.ts';
import { giveUpRollout, rollOut } from './roll-out.ts';

// Deploy, test, remedy and rest take four; a release that needs more is being written by someone else too.
const maxDecisions = 8;

/** Brings the release as close to its resource as it can get without waiting. `insistence` is a person's retry token. */
export async function converge(pass: Pass, insistence?: string): Promise<void> {
  const { state } = pass;
  state.inSync = false;
  const desired = await readDesired(pass, insistence);
  if (!desired) return;
  const { spec } = desired;
  const context = await takeCharge(pass, spec);
  if (!context) return;

  let changed = state.rollout !== undefined;
  for (let turn = 0; turn < maxDecisions; turn++) {
    const digests = {
      inputs: pass.trying.inputs ?? '',
      chart: pass.trying.chart ?? '',
      content: contentDigest(pass.resource, spec, pass.trying.chart ?? ''),
    };
    if (state.rollout) {
      const isStale = isOutdated(state, digests.content);
      if (!isStale) refreshPolicy(state, spec);
      const justStarted = turn > 0;
      if (
        !(await (isStale
          ? giveUpRollout(pass, context, 'the inputs changed')
          : rollOut(pass, context, { justStarted })))
      )
        return;
    }
    await pass.enter('history');
    const history = await context.store.history();
    const decision = decide({
      state,
      spec,
      history,
      digests,
      insisted: insistence !== undefined && !changed,
      now: Date.now(),
    });
    pass.storageReferences = storageReferences(context.store, history);
    if ((await act(pass, context, decision, { ...desired, digests, changed })) === 'stop') return;
    pass.storageReferences = {};
    changed = true;
  }
  pass.lookAgainAt = Date.now() + pass.services.settings.retryDelay;
}

/** The spec and its chart. When they cannot be had, a rollout for the inputs before them is given up first. */
async function readDesired(
  pass: Pass,
  insistence?: string,
): Promise<{ spec: ReleaseSpec; resolved?: ResolvedChart } | undefined> {
  const { state } = pass;
  try {
    const spec = await readSpec(pass);
    const { failure } = state;
    // Only a polled source is asked again for a chart that it has said it does not have.
    if (failure?.final && failure.step === 'source' && spec.chart.pollMs === undefined) return undefined;
    const isKnown = knowsChart(pass, spec, Date.now()) && insistence === undefined;
    // A source that is down is no reason to stop a rollout that already has its chart.
    const mayFail = state.rollout && state.chart?.inputs === pass.trying.inputs;
    const resolved = isKnown
      ? undefined
      : await resolveChart(pass, spec, insistence).catch((error: unknown) => {
          if (mayFail && error instanceof ReleaseError) return undefined;
          throw error;
        });
    nowTryingChart(pass, state.chart?.id ?? '');
    return { spec, resolved };
  } catch (error) {
    const { rollout, target, actor } = state;
    const isPassing =
      error instanceof LockLost || (asReleaseError(error).kind === 'Transient' && pass.trying.inputs === undefined);
    if (!rollout || !target || !actor || isPassing) throw error;
    const step = pass.lock.step;
    await giveUpRollout(pass, pass.contextFor(target, actor), 'the inputs changed');
    pass.lock.step = step;
    throw error;
  }
}

/** Claims the spec's release, after uninstalling the one that the resource stood for before. */
async function takeCharge(pass: Pass, spec: ReleaseSpec): Promise<RolloutContext | undefined> {
  const { state } = pass;
  const context = pass.contextFor(spec.target, spec.actor);
  if (!sameJson(state.target, spec.target)) {
    // Reading the history first keeps a tenant from claiming a release that it has no right to touch.
    await pass.enter('history');
    await context.store.history();
    await pass.enter('claim');
    if (state.target) {
      await checkClaimable(pass, spec.target);
      const old = pass.contextFor(state.target, spec.actor);
      if (state.failure?.final || !(await uninstall(pass, old, spec.uninstall, 'the release was moved')))
        return undefined;
      await unclaim(pass);
      context.store.forget();
    }
    await claim(pass, spec.target);
  }
  state.actor = spec.actor;
  await setFinalizers(pass, [pass.dialect.finalizer]);
  return context;
}

function isOutdated({ rollout, revisions, failure, forced }: ReleaseState, content: string): boolean {
  return forced === true || (rollout?.isRemedy ? !failure : revisions[0]?.digest !== content);
}

/** A longer timeout, or no wait, takes effect on the rollout that it was meant to help. */
function refreshPolicy({ rollout }: ReleaseState, spec: ReleaseSpec): void {
  if (!rollout || !isApplying(rollout)) return;
  const { timeoutMs, wait, waitForJobs } = spec[rollout.action];
  rollout.policy = { ...rollout.policy, timeoutMs, wait, waitForJobs };
  if (rollout.action !== 'rollback') rollout.onFailure = spec[rollout.action].onFailure;
}

/** Wakes the release when anyone else changes its newest revision, or adds one. */
function storageReferences(store: ReleaseStore, history: StoredRevision[]): References {
  const newest = history.at(-1);
  const references: References = { [referenceId(store.addressOf((newest?.number ?? 0) + 1))]: null };
  // The watcher leaves superseded revisions out of its view.
  if (newest && newest.status !== 'superseded') {
    references[referenceId(store.addressOf(newest.number))] = newest.metadata.resourceVersion ?? null;
  }
  return references;
}
