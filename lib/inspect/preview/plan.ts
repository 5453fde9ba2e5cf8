import { digestOfInputs } from '../../dialects/read-spec.ts';
import { ReleaseError } from '../../failures/failure.ts';
import { observeResource } from '../../reconcile/observe.ts';
import { apply } from '../../release/apply/apply.ts';
import type { Command } from '../../release/commands.ts';
import { decodeRevisions as decodeCommand, examineHistory } from '../../release/decide/history.ts';
import type { KubeObject } from '../../release/object.ts';
import { newPass, type Pass } from '../../release/observation.ts';
import { keptId, knownPackages } from '../../release/packages.ts';
import { isUpToDate, type Plan, planRevision, preflightFor } from '../../release/plan.ts';
import { isSameRelease } from '../../release/spec.ts';
import { emptyState } from '../../release/state.ts';
import type { RolloutContext } from '../../rollout/context.ts';
import { decodeRevisions } from '../../rollout/history/read.ts';
import { loadRevision } from '../../rollout/objects/manifest.ts';
import { hasSameFiles, hasSameInputs } from '../../rollout/prepare/compare.ts';
import type { Inspection, Subject } from '../inspection.ts';
import { nextRevision } from './next-revision.ts';

/** A plan that needs no more to be read. With `keep`, the deployed revision was made from the present inputs. */
export type Preview = Exclude<Plan, { next: 'compare' | 'compare-files' | 'refuse' }>;

/** The pass as it would stand once it had examined Helm's history. It goes through the state machine, and writes nothing. */
export async function previewPass(inspection: Inspection, context: RolloutContext): Promise<Pass> {
  const { subject, settings } = inspection;
  const [spec, history] = [await inspection.spec(), await inspection.history()];
  const recorded =
    subject.state?.target && isSameRelease(subject.state.target, spec.target) ? subject.state : emptyState();
  const resource = observeResource(subject.dialect, asApplied(subject), true);
  let pass = newPass(recorded, { settings, resource, passId: 'preview', jitter: 0 });
  pass = after(pass, { do: 'read-spec' }, { spec, inputs: digestOfInputs(resource, spec) });
  pass = after(pass, { do: 'read-history' }, history);
  for (;;) {
    const wanted = examineHistory({ ...pass, now: Date.now() });
    const command = (wanted?.do === 'set-status' ? undefined : wanted) ?? decodeCommand(pass);
    if (!command) return pass;
    const isDecoding = command.do === 'decode-revisions';
    pass = after(pass, command, isDecoding ? await decodeRevisions(context, history, command.inventoried) : undefined);
  }
}

/** What the rollout's own plan says of the release. It throws where the rollout would fail before its render. */
export async function previewPlan(inspection: Inspection, context: RolloutContext, examined: Pass): Promise<Preview> {
  const [spec, chart] = [await inspection.spec(), await inspection.chart()];
  const id = keptId(knownPackages(examined), chart.id, chart.filesDigest);
  const pass = after(examined, { do: 'resolve-chart', spec }, { id });
  const { unreadable } = pass.observed.decoded ?? {};
  if (unreadable) throw new ReleaseError(unreadable.kind, unreadable.cause, unreadable);
  if (isUpToDate(pass)) return { next: 'keep' };

  let plan = planRevision(pass, spec, chart);
  if (plan.next === 'compare' || plan.next === 'compare-files') {
    const { action, revision } = preflightFor(pass, spec);
    const { release: stored } = await loadRevision(context, revision - 1);
    const rendered = {
      hasSameInputs:
        plan.next === 'compare'
          ? hasSameInputs(stored, (await nextRevision(inspection)).release)
          : await hasSameFiles(stored, chart, () => inspection.render()),
    };
    plan = planRevision(
      after(after(pass, { do: 'start-draft', action }), { do: 'render', spec, action }, rendered),
      spec,
      chart,
    );
  }
  if (plan.next === 'refuse') throw new ReleaseError('Permanent', plan.cause, { step: 'source' });
  return plan as Preview;
}

function after(pass: Pass, command: Command, result?: unknown): Pass {
  return apply(pass, command, { result }, Date.now());
}

/** A file has neither the status nor the finalizers, which applying it leaves as they are. */
function asApplied({ resource, live }: Subject): KubeObject {
  if (!live) return resource;
  return { ...resource, status: live.status, metadata: { ...resource.metadata, finalizers: live.metadata.finalizers } };
}
