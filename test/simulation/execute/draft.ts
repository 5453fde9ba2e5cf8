// The next revision.
import { originOf } from '../../../lib/release/revisions.ts';
import { newApplyRollout } from '../../../lib/release/steps.ts';
import { flaws, idOf } from '../charts.ts';
import { described, type Executors, failIf, inHand, stored } from './turn.ts';

export const draftExecutors: Executors = {
  'install-crds': () => [],
  render(turn, { action, compareWith }, pass) {
    const { model, resource } = turn;
    const { chartName, values } = resource.wanted;
    failIf(values.flaw === 'render', 'Permanent', flaws.render);
    failIf(model.has('capabilities'), 'Permanent', 'the chart needs a CRD');
    turn.revision = model.newRevision(inHand(pass), chartName, values);
    if (action === 'install') turn.revision.firstDeployed = turn.revision.lastDeployed;
    return compareWith ? { hasSameInputs: stored(turn, pass, compareWith).values.edition === values.edition } : {};
  },
  preflight({ model, revision }, request) {
    const { spec, action } = request;
    const { objects, crds } = revision.contents;
    const existing = objects.filter((ref) => model.objects.has(idOf(ref)));
    const added = spec[action].cleanupOnFail ? objects.filter((ref) => !existing.includes(ref)) : [];
    return {
      rollout: { ...newApplyRollout(spec, action, request, model.now), added, crds },
      revision: {
        ...described(revision),
        number: request.revision,
        uid: undefined,
        status: `pending-${action}`,
        action,
      },
      ...{ objects, existing, warnings: [] },
    };
  },
  'prepare-rollback'(turn, { spec, id, from, to, isOrdered }, pass) {
    const { chartName, values } = stored(turn, pass, to.number);
    const revision = (turn.revision = {
      ...turn.model.newRevision(inHand(pass), chartName, values),
      firstDeployed: from.firstDeployed,
    });
    const placement = { id, revision: from.number + 1, baseline: from.number, followsClientSide: false };
    return {
      rollout: { ...newApplyRollout(spec, 'rollback', placement, turn.model.now), isRemedy: !isOrdered, isOrdered },
      revision: {
        ...described(revision),
        ...originOf(to),
        number: placement.revision,
        uid: undefined,
        status: 'pending-rollback',
        action: 'rollback',
      },
      ...{ objects: revision.contents.objects, existing: [], warnings: [] },
    };
  },
};
