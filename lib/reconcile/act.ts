import { ReleaseError } from '../failures/failure.ts';
import type { StoredRevision } from '../helm/storage.ts';
import type { ResolvedChart } from '../release/chart.ts';
import { sameJson } from '../util/json.ts';
import type { ReleaseSpec } from '../release/spec.ts';
import type { Revision } from '../release/state.ts';
import type { RolloutContext } from '../rollout/context.ts';
import type { Decision, Observed } from '../rollout/decide.ts';
import { checkDrift } from '../rollout/drift.ts';
import { baselineRevision } from '../rollout/history.ts';
import { newTestRollout } from '../rollout/plan.ts';
import { needsReinstall } from '../rollout/rename.ts';
import { updateRevision } from '../rollout/revisions.ts';
import { startDeploy } from '../rollout/start-deploy.ts';
import { startRollback } from '../rollout/start-rollback.ts';
import { startUninstall } from '../rollout/start-uninstall.ts';
import { nowTryingChart, resolveChart, startAfresh } from './desired.ts';
import { contentDigest } from '../release/digests.ts';
import { isObstacle, withRemedyOutcome } from './failures.ts';
import type { Pass } from './pass.ts';
import { showProgress } from './status.ts';

interface Situation {
  spec: ReleaseSpec;
  /** Only when the source was asked in this pass. */
  resolved?: ResolvedChart;
  digests: Observed['digests'];
  /** This pass has already changed the release. */
  changed: boolean;
}

/** Carries out one decision, and says whether another is needed. */
export async function act(
  pass: Pass,
  context: RolloutContext,
  decision: Decision,
  situation: Situation,
): Promise<'stop' | 'again'> {
  const { spec } = situation;
  switch (decision.next) {
    case 'rest':
      return 'stop';
    case 'in-sync':
      await settle(pass, context, decision.revision, situation);
      return 'stop';
    case 'yield':
      throw await secondWriter(context, decision.newest);
    case 'await-writer':
      pass.lookAgainAt = decision.until;
      throw new ReleaseError(
        'Blocked',
        `revision ${decision.newest.number} is ${decision.newest.status}, and someone else started it`,
      );
    case 'unlock':
      await context.store.setStatus(decision.newest.number, 'failed', `Left ${decision.newest.status}, and given up`);
      updateRevision(pass.state, decision.newest.number, { status: 'failed' });
      return 'again';
    case 'remedy':
      await remedy(pass, context, decision.action, spec);
      return 'again';
    case 'test':
      if (spec.test) pass.state.rollout = newTestRollout(spec, spec.test, decision.revision, Date.now());
      return 'again';
    case 'deploy':
      await deploy(pass, context, decision, situation);
      return 'again';
  }
}

async function deploy(
  pass: Pass,
  context: RolloutContext,
  { action, adopt: isCandidate }: Decision & { next: 'deploy' },
  situation: Situation,
): Promise<void> {
  const { state, resource, dialect, signal, kube } = pass;
  const { spec } = situation;
  pass.trying.action = action;
  await pass.enter('dependencies');
  await dialect.checkDependencies?.(resource, pass.inputs);

  const resolved = situation.resolved ?? (await resolveChart(pass, spec));
  nowTryingChart(pass, resolved.id);
  await pass.enter('source');
  const chart = await pass.services.sources.load(spec.chart, resolved, { signal, kube });

  const { onChartRename } = spec.upgrade;
  const nameMatters = onChartRename === 'refuse' || (onChartRename === 'reinstall' && action === 'upgrade');
  const baseline = nameMatters && baselineRevision(await context.store.history());
  const installed = baseline ? (await context.store.load(baseline.number))?.release.chart.metadata.name : undefined;
  if (needsReinstall(spec, installed, chart.name)) return startUninstall(context, spec.uninstall);

  const origin = {
    digest: contentDigest(resource, spec, resolved.id),
    sourceRevision: resolved.revision,
    memo: spec.memo,
  };
  const { inputs } = situation.digests;
  const { generation } = resource.metadata;
  state.attempt = {
    action,
    generation,
    inputs,
    chart: resolved.id,
    chartVersion: chart.version,
    sourceRevision: resolved.revision,
    memo: spec.memo,
  };
  state.drift = undefined;
  const newest = (await context.store.history()).at(-1)?.number ?? 0;
  const adopt = isCandidate && (dialect.mayAdopt?.(resource, newest) ?? true);
  // A release that may only need adopting stays Ready meanwhile.
  if (!adopt) await showProgress(pass);
  await startDeploy(context, { spec, chart, action, adopt, origin });
}

async function remedy(
  pass: Pass,
  context: RolloutContext,
  action: 'rollback' | 'uninstall',
  spec: ReleaseSpec,
): Promise<void> {
  try {
    await (action === 'rollback'
      ? startRollback(context, spec)
      : startUninstall(context, spec.uninstall, { isRemedy: true }));
  } catch (error) {
    const occurrence = pass.occurrenceOf(error);
    if (isObstacle(occurrence)) throw error;
    pass.update(withRemedyOutcome(pass.state, 'failed', occurrence.cause, Date.now()));
  }
}

async function settle(
  pass: Pass,
  context: RolloutContext,
  revision: Revision,
  { spec, digests, changed }: Situation,
): Promise<void> {
  const { state } = pass;
  // From here on, a revision by anyone else is one that these inputs did not ask for.
  if (state.attempt) Object.assign(state.attempt, { inputs: digests.inputs, chart: digests.chart });
  if (spec.drift) {
    await pass.enter('drift');
    const changes = changed ? [] : (await checkDrift(context, spec, spec.drift, revision.number)).slice(0, 20);
    const { repair } = spec.drift;
    if (changes.length > 0 && (repair || !sameJson(changes, state.drift?.changes))) {
      pass.events.push({
        type: 'Warning',
        reason: repair ? 'DriftCorrected' : 'DriftDetected',
        message: changes.join('; '),
      });
    }
    state.drift = { changes, repaired: repair };
  } else {
    state.drift = undefined;
  }
  startAfresh(pass);
  state.inSync = true;
}

async function secondWriter({ store }: RolloutContext, newest?: StoredRevision): Promise<ReleaseError> {
  const description = newest && (await store.load(newest.number))?.release.info.description;
  const isGone = !newest || newest.status === 'uninstalled' || newest.status === 'uninstalling';
  const deed = isGone ? 'uninstalled the release' : `wrote revision ${newest.number} (${description})`;
  return new ReleaseError(
    'Blocked',
    `someone else ${deed}. helmq leaves it so until the inputs change or you run helmq retry`,
  );
}
