// Helm's storage.
import { baselineRevision, sinceLastUninstall } from '../../../lib/release/history.ts';
import { idOf } from '../charts.ts';
import type { Obj } from '../model.ts';
import { checkDeletion } from '../rules.ts';
import { allowNewAttempt, described, type Executors, failIf, inHand, stored, type Turn } from './turn.ts';

/** A write fails if anyone else has written the revision since the pass read it. */
function update(turn: Turn, pass: Obj, number: number, change: object) {
  const revision = stored(turn, pass, number);
  const read = pass.observed.history.entries.find((entry) => entry.number === number);
  failIf(read?.resourceVersion !== revision.resourceVersion, 'Transient', 'conflict');
  return turn.model.write(inHand(pass), { ...revision, ...change });
}

const supersede = (turn: Turn, pass: Obj, numbers: number[]) =>
  numbers.map((number) => update(turn, pass, number, { status: 'superseded' }));

const checkpointOf = ({ cursor, refused, failingSince, expectedAt, ...rollout }: Obj) => ({ ...rollout, added: [] });

export const historyExecutors: Executors = {
  'read-history': ({ model }, { around }, pass) =>
    model
      .history(inHand(pass))
      .filter(({ number }) => around === undefined || number === around || number === around + 1),
  'decode-revisions'(_turn, { inventoried }, pass) {
    const { entries } = pass.observed.history;
    const installed = sinceLastUninstall<Obj>(entries);
    const baseline = baselineRevision<Obj>(entries);
    const live = installed.filter(({ number }) => baseline.status !== 'deployed' || number >= baseline.number);
    const objects = live.flatMap(({ uid, contents }) => (inventoried.includes(uid) ? [] : contents.objects));
    return { newest: described(entries.at(-1)), baseline: baseline && described(baseline), objects };
  },
  'read-contents': (turn, { revision }, pass) => stored(turn, pass, revision).contents,
  'store-revision'({ model, resource, revision }, { rollout, mark }, pass) {
    const target = inHand(pass);
    const history = model.history(target);
    failIf(model.has('quota'), 'Transient', 'exceeded quota', { trait: 'refused' });
    failIf(
      history.some(({ number }) => number === rollout.revision),
      'Transient',
      'already exists',
    );
    if (!model.lives.has(target.name)) model.lives.set(target.name, { owners: new Set(), backups: [] });
    const life = model.lives.get(target.name)!;
    const isAnythingThere =
      sinceLastUninstall(history).length > 0 || revision.contents.objects.some((ref) => model.objects.has(idOf(ref)));
    if (!isAnythingThere)
      Object.assign(life, { hasRun: false, isBeingUninstalled: false }).owners.add(resource.lineage);
    const truth = { writer: resource.lineage, isFirst: !life.hasRun, isUpgrade: rollout.action === 'upgrade' };
    const notes = { rolloutId: rollout.id, mark, checkpoint: checkpointOf(rollout) };
    return {
      written: [
        model.write(target, {
          ...revision,
          number: rollout.revision,
          status: `pending-${rollout.action}`,
          ...notes,
          ...truth,
        }),
      ],
    };
  },
  checkpoint: (turn, { revision, rollout, mark }, pass) => ({
    written: [update(turn, pass, revision, { mark, checkpoint: checkpointOf(rollout) })],
  }),
  'set-status': (turn, { revision, status }, pass) => ({
    written: [update(turn, pass, revision, { status, checkpoint: undefined })],
  }),
  'mark-deployed'(turn, { rollout, mark, supersede: numbers }, pass) {
    const revision = stored(turn, pass, rollout.revision);
    const deployed =
      revision.status === 'deployed'
        ? revision
        : update(turn, pass, rollout.revision, { status: 'deployed', mark, checkpoint: undefined });
    const life = turn.model.lives.get(inHand(pass).name)!;
    Object.assign(life, { hasRun: true, isBeingUninstalled: false });
    if (rollout.action !== 'rollback') life.owners.add(turn.resource.lineage);
    return { written: [deployed, ...supersede(turn, pass, numbers)] };
  },
  'mark-aborted'(turn, { rollout }, pass) {
    const revision = turn.model.history(inHand(pass)).find(({ number }) => number === rollout.revision);
    const isApplying = rollout.action !== 'test' && rollout.action !== 'uninstall';
    if (!isApplying) allowNewAttempt(turn.model);
    if (isApplying ? !revision?.status.startsWith('pending-') : !revision?.checkpoint) return { written: [] };
    const status = isApplying ? 'failed' : revision.status;
    return { written: [update(turn, pass, rollout.revision, { status, checkpoint: undefined })] };
  },
  'mark-tested'(turn, { rollout, mark }, pass) {
    const isNoted =
      Object.keys(rollout.hookRuns).length === 0 ||
      stored(turn, pass, rollout.revision).mark?.testsPassed !== undefined;
    return { written: isNoted ? [] : [update(turn, pass, rollout.revision, { mark, checkpoint: undefined })] };
  },
  'mark-uninstalling'(turn, { revision, mark }, pass) {
    const { model, resource } = turn;
    const target = inHand(pass);
    const written = [update(turn, pass, revision, { status: 'uninstalling', mark })];
    checkDeletion(model, { ...resource, key: model.claims.get(target.name)! }, target, { of: 'release' });
    const life = model.lives.get(target.name)!;
    life.isBeingUninstalled = true;
    // A first install that failed its tests has not run in earnest.
    life.hasRun &&= !(written[0].isFirst && written[0].hasFailed);
    return { written };
  },
  'mark-uninstalled'(turn, { rollout, supersede: numbers }, pass) {
    const change = { status: 'uninstalled', checkpoint: undefined };
    const written = [...supersede(turn, pass, numbers), update(turn, pass, rollout.revision, change)];
    turn.model.lives.get(inHand(pass).name)!.backups = [];
    return { written };
  },
};
