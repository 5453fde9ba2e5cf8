// What must hold whatever happens. Each rule is checked against the model's truth, and never against helmq's own view.
import assert from 'node:assert/strict';
import { sinceLastUninstall } from '../../lib/release/history.ts';
import { idOf } from './charts.ts';
import type { Model, Obj, Resource } from './model.ts';

/** Nothing is deleted without proof. `resource` is as the pass read it. */
export function checkDeletion(model: Model, resource: Resource, target: Obj, deletion: Obj) {
  const { name } = target;
  assert.equal(model.claims.get(name), resource.key, 'proof 1: deleted without the claim');
  const life = model.lives.get(name);
  const history = model.history(target);
  const newest = history.at(-1);
  const isOwner = life?.owners.has(resource.lineage) || resource.finalizer === 'peer';

  if (deletion.of === 'old-revisions') {
    const deployed = history.findLast(({ status }) => status === 'deployed');
    return assert.ok(!deletion.revisions.some(({ uid }) => uid === deployed?.uid), 'trimmed the deployed revision');
  }
  if (deletion.of !== 'release' && deletion.of !== 'history') {
    assert.ok(isOwner || newest?.writer === resource.lineage, "proof 2: deleted from another's release");
    if (deletion.of !== 'pruned') return;
    const { objects, hookObjects, crds } = newest.contents;
    const wanted = [...objects, ...hookObjects, ...crds].map(idOf);
    return assert.ok(
      !deletion.objects.some((ref) => wanted.includes(idOf(ref))),
      'proof 4: pruned what is still wanted',
    );
  }

  if (!life) return;
  assert.ok(isOwner, 'proof 2: uninstalled a release that it neither installed nor adopted');
  assert.ok(isAsked(resource, name, life, history), 'proof 3: uninstalled a release although nobody asked');
}

function isAsked(resource: Resource, name: string, life: Obj, history: Obj[]) {
  const { wanted, isDeleting, isSuspended, isDisowned, isManaged } = resource;
  if (isDisowned) return false;
  if (isDeleting) return isManaged && !isSuspended;
  if (life.isBeingUninstalled || wanted.release !== name || !life.hasRun) return true;
  if (wanted.asksForReinstall && history.some(({ chartName }) => chartName !== wanted.chartName)) return true;
  const newest = history.at(-1);
  // A remedy that the resource stated when the attempt was made: for an upgrade, or for the tests of a first install.
  return newest.hasFailed && (newest.isUpgrade ? newest.remedy === 'uninstall' : newest.isFirst);
}

/** After a loss of state, the resource that has a release goes before a newcomer. */
export function checkClaim(model: Model, claimant: Resource, target: Obj) {
  if (claimant.finalizer !== 'none' || sinceLastUninstall(model.history(target)).length === 0) return;
  for (const other of model.resources.values()) {
    const hasIt = other.isManaged && other.finalizer !== 'none' && other.wanted.release === target.name;
    const isOwner = model.lives.get(target.name)?.owners.has(other.lineage);
    assert.ok(
      other.key === claimant.key || !hasIt || !isOwner,
      `took the claim from ${other.key}, which has the release`,
    );
  }
}

/** A worker that finds no record carries the resource's own pending revision on, and does not give it up as abandoned. */
export function checkOwnWork(model: Model, resource: Resource, target: Obj, command: Obj) {
  if (command.do !== 'set-status' || command.status !== 'failed') return;
  const { number, status, writer, mark } = model.history(target).at(-1) ?? {};
  if (number !== command.revision || !status.startsWith('pending-')) return;
  assert.ok(writer !== resource.lineage || mark?.uid !== resource.uid, 'gave up its own rollout with the record');
}

/** Nothing starts during a pause, or during the hold after a rollback, but a rollback that a person asks for. */
export function checkOrders({ resource }: Obj, orders: Obj, command: Obj, { state }: Obj) {
  if (!['start-rollout', 'start-uninstall', 'install-crds'].includes(command.do)) return;
  if (command.prepared?.rollout.isOrdered) return assert.ok(orders.rollback, 'rolled back with no order');
  assert.ok(!orders?.pause, `${command.do} during a pause`);
  const isHeld = state.rollback && state.rollback.phase !== 'over';
  assert.ok(!isHeld || resource.wanted.release !== state.target.name, `${command.do} during a hold`);
}

/** No hook runs twice for a revision. */
export function checkHookRun(model: Model, run: string) {
  assert.ok(!model.hookRuns.has(run), `the hook ${run} ran twice`);
  model.hookRuns.add(run);
}

/** These end a failure because something outside has changed. */
const mayEndFailure = new Set(['begin', 'forget-failure', 'notice-writer', 'recognise', 'release-claim', 'end']);

/** No cause is overwritten by a clean-up, and none starts before the cause is on the record. */
export function checkCause(before: Obj, command: Obj, after: Obj, record: Obj) {
  const { failure, rollout } = before.state;
  // Secrets from a backup can bring back the attempt itself, which may then fail for another reason.
  const isAttempt = rollout && !rollout.isRemedy && rollout.step !== 'abort';
  const isCleaningUp =
    (failure?.remedy?.outcome === 'pending' && !isAttempt) ||
    (rollout?.step === 'abort' && failure?.revision === rollout.revision);
  if (!isCleaningUp || failure?.kind === 'Transient' || failure?.kind === 'Blocked' || failure?.revision === undefined)
    return;
  if (['delete', 'mark-aborted', 'store-revision'].includes(command.do)) {
    assert.equal(record?.state.failure?.cause, failure.cause, 'cleaned up before the cause was saved');
  }
  if (after.state.failure?.cause === failure.cause || (mayEndFailure.has(command.do) && !after.state.failure)) return;
  assert.fail(`${command.do} put "${after.state.failure?.cause}" in the place of "${failure.cause}"`);
}
