// The events that helm-controller would send to notification-controller, in its words, which Alerts may filter on.
import type { Failure } from '../../failures/failure.ts';
import type { Condition } from '../../release/conditions.ts';
import { isObstacle } from '../../release/failures.ts';
import type { KubeObject } from '../../release/object.ts';
import { type JsonObject, valueAt } from '../../util/json.ts';
import { isHeldBack } from '../../release/orders.ts';
import { isPending, type ReleaseState, type Revision } from '../../release/state.ts';
import { counted } from '../../util/text.ts';
import type { PassResult } from '../dialect.ts';
import { conditionsFor } from './conditions.ts';
import { memoOf, ociDigestOf, toSecond } from './history.ts';
import { helmReleases } from './kinds.ts';

interface FluxEvent {
  severity: 'info' | 'error';
  reason: string;
  message: string;
  /** The revision or the attempt that it is about. */
  about?: Pick<Revision, 'chartVersion' | 'appVersion' | 'memo' | 'sourceRevision'>;
}

/** An event with the number of the revision at which it happened. */
type Placed = [revision: number, event: FluxEvent];

const ownAnnotations = 'event.toolkit.fluxcd.io/';

/** What one pass did, oldest first. */
export function eventsOf(resource: KubeObject, result: PassResult): JsonObject[] {
  const { after } = result;
  const failures = [...after.earlierFailures.toReversed(), ...(after.failure ? [after.failure] : [])];
  const placed = [
    ...uninstalled(result),
    ...after.revisions.flatMap((revision) => [...deployed(revision, result), ...tested(revision, result)]),
    ...drifted(result),
    ...failures.flatMap((failure) => [...failed(failure, resource, result), ...remedied(failure, result)]),
  ];
  return placed.sort(([a], [b]) => a - b).map(([, event]) => onTheWire(event, resource, result.now));
}

function onTheWire({ about, ...event }: FluxEvent, resource: KubeObject, now: number): JsonObject {
  const { apiVersion, kind, metadata } = resource;
  const { namespace, name, uid, resourceVersion, annotations = {} } = metadata;
  const facts = about && {
    revision: about.chartVersion,
    token: memoOf(about).config,
    'app-version': about.appVersion,
    'oci-digest': ociDigestOf(about),
  };
  const entries = [
    ...Object.entries(facts ?? {}).map(([key, value]) => [`${helmReleases.group}/${key}`, value] as const),
    ...Object.entries(annotations).filter(([key]) => key.startsWith(ownAnnotations)),
  ];
  return {
    involvedObject: { apiVersion, kind, namespace, name, uid, resourceVersion },
    ...event,
    timestamp: toSecond(now),
    metadata: Object.fromEntries(entries.filter(([, value]) => value)),
    // Providers show this name, and people route by it.
    reportingController: 'helm-controller',
    reportingInstance: 'helmq',
  };
}

/** `apps/web.v3 with chart web@1.2.0` */
function titleOf({ number, chartName, chartVersion }: Revision, { target }: ReleaseState): string {
  return `${target?.namespace}/${target?.name}.v${number} with chart ${chartName}@${chartVersion}`;
}

function earlierSelf({ number, lastDeployed }: Revision, { revisions }: ReleaseState): Revision | undefined {
  return revisions.find((other) => other.number === number && other.lastDeployed === lastDeployed);
}

/** A revision that was there before the pass, and that helmq had not begun, is adopted and is no news. */
function isOwnWork(revision: Revision, { before, startedAt }: PassResult): boolean {
  const earlier = earlierSelf(revision, before);
  return earlier ? isPending(earlier.status) : Date.parse(revision.lastDeployed) >= startedAt;
}

/** The revision that a rollback restores, which is the one that Flux names. */
function restoredBy(rollback: Revision, { revisions, rollback: ordered }: ReleaseState): Revision {
  if (ordered?.revision === rollback.number) return { ...rollback, number: ordered.order.to };
  const isSource = ({ number, digest, status }: Revision): boolean =>
    number < rollback.number && digest === rollback.digest && status !== 'failed';
  return revisions.find(isSource) ?? rollback;
}

function deployed(revision: Revision, result: PassResult): Placed[] {
  const { after } = result;
  const { number, status, action } = revision;
  if ((status !== 'deployed' && status !== 'superseded') || !isOwnWork(revision, result)) return [];
  const [reason, message] =
    action === 'rollback'
      ? [
          'RollbackSucceeded',
          `Helm rollback to previous release ${titleOf(restoredBy(revision, after), after)} succeeded`,
        ]
      : [
          action === 'install' ? 'InstallSucceeded' : 'UpgradeSucceeded',
          `Helm ${action} succeeded for release ${titleOf(revision, after)}`,
        ];
  return [[number, { severity: 'info', reason, message, about: revision }]];
}

function tested(revision: Revision, result: PassResult): Placed[] {
  const { number, tests } = revision;
  const earlier = earlierSelf(revision, result.before);
  if (!tests || (earlier ? earlier.tests : !isOwnWork(revision, result))) return [];
  const title = titleOf(revision, result.after);
  if (!tests.passed) {
    const message = `Helm test failed for release ${title}: ${tests.message}`;
    return [[number, { severity: 'error', reason: 'TestFailed', message, about: revision }]];
  }
  const count = Object.keys(tests.runs).length;
  const hooks = count > 0 ? `${counted(count, 'test hook')} completed successfully` : 'no test hooks';
  const message = `Helm test succeeded for release ${title}: ${hooks}`;
  return [[number, { severity: 'info', reason: 'TestSucceeded', message, about: revision }]];
}

/** For a deleted resource, or one that names another release. */
function uninstalled({ before, after, events }: PassResult): Placed[] {
  const [last] = before.revisions;
  const has = (reason: string): boolean => events.some((event) => event.reason === reason);
  const placeOf = ({ target }: ReleaseState): string => `${target?.namespace}/${target?.name}`;
  const hasMoved = after.target !== undefined && placeOf(after) !== placeOf(before) && !has('ReleaseLeftInstalled');
  if (!last || last.status === 'uninstalled' || !(has('Uninstalled') || hasMoved)) return [];
  const message = `Helm uninstall succeeded for release ${titleOf(last, before)}`;
  return [[0, { severity: 'info', reason: 'UninstallSucceeded', message, about: last }]];
}

function drifted({ after, events }: PassResult): Placed[] {
  const [revision] = after.revisions;
  if (!revision) return [];
  const subject = `Cluster state of release ${after.target?.namespace}/${after.target?.name}.v${revision.number}`;
  return events.flatMap(({ reason, message: changes }): Placed[] => {
    if (!reason.startsWith('Drift')) return [];
    const message = `${subject} has drifted from the desired state:\n${changes}`;
    const detected: Placed = [revision.number, { severity: 'error', reason: 'DriftDetected', message }];
    if (reason !== 'DriftCorrected') return [detected];
    const corrected = `${subject} has been corrected:\n${changes}`;
    return [detected, [revision.number, { severity: 'info', reason, message: corrected, about: revision }]];
  });
}

/** An obstacle that is met again is the same failure, and an attempt that fails again is another. */
function sameAs(failure: Failure, { failure: present, earlierFailures }: ReleaseState): Failure | undefined {
  const idOf = ({ step, cause, firstAt, lastAt, ...rest }: Failure): string =>
    JSON.stringify([step, firstAt, isObstacle(rest) && !rest.retryAt ? rest.kind === 'Blocked' && cause : lastAt]);
  return [present, ...earlierFailures].find((other) => other && idOf(other) === idOf(failure));
}

/** A passing fault, which helmq is still trying to get past, has failed nothing yet. */
function hasFailed({ kind, deadLetteredAt, retryAt }: Failure): boolean {
  return kind !== 'Transient' || deadLetteredAt !== undefined || retryAt !== undefined;
}

/** The `Ready` condition that a failure gives. */
function readyWith(failure: Failure, state: ReleaseState): Condition | undefined {
  return conditionsFor({ ...state, failure }).find(({ type }) => type === 'Ready');
}

function failed(failure: Failure, resource: KubeObject, { before, after }: PassResult): Placed[] {
  const { kind, step, action, cause } = failure;
  const earlier = sameAs(failure, before);
  if (!hasFailed(failure) || (earlier && hasFailed(earlier)) || action === 'test') return [];
  const place = failure.revision ?? (failure === after.failure ? Number.MAX_SAFE_INTEGER : 0);
  const error = (reason: string, message = cause, about?: FluxEvent['about']): Placed[] => [
    [place, { severity: 'error', reason, message, about }],
  ];
  const [newest] = after.revisions;
  const revision = after.revisions.find(({ number }) => number === failure.revision);
  const { reason = '', status } = readyWith(failure, after) ?? {};

  if (status !== 'False') return [];
  if (reason === 'DependencyNotReady') return [[place, { severity: 'info', reason, message: cause }]];
  if (reason === 'SourceNotReady') {
    // Flux says nothing while a source is missing.
    return kind === 'Blocked' ? [] : error('ArtifactFailed');
  }
  if (step === 'drift' && kind !== 'Blocked') return error('DriftCorrectionFailed', cause, newest);
  if (reason === 'UninstallFailed' && newest) {
    return error(reason, `Helm uninstall failed for release ${titleOf(newest, after)}: ${cause}`, newest);
  }
  if (reason === 'RollbackFailed' && revision) return [rollbackFailed(revision, cause, after)];
  if (reason !== 'InstallFailed' && reason !== 'UpgradeFailed') return error(reason);
  const about = revision ?? after.attempt;
  const chart = `${(revision ?? newest)?.chartName ?? chartNameIn(resource)}@${about?.chartVersion ?? ''}`;
  const release = `${after.target?.namespace}/${after.target?.name}`;
  return error(reason, `Helm ${action} failed for release ${release} with chart ${chart}: ${cause}`, about);
}

/** Before any revision has been stored, only the resource names the chart. */
function chartNameIn({ spec }: KubeObject): string {
  const name = valueAt(spec, ['chart', 'spec', 'chart']) ?? valueAt(spec, ['chartRef', 'name']);
  return typeof name === 'string' ? name.replace(/^.*\//, '') : '';
}

function rollbackFailed(revision: Revision, cause: string | undefined, state: ReleaseState): Placed {
  const message = `Helm rollback to previous release ${titleOf(restoredBy(revision, state), state)} failed: ${cause}`;
  return [revision.number, { severity: 'error', reason: 'RollbackFailed', message, about: revision }];
}

/** A rollback that succeeds shows as its revision. */
function remedied(failure: Failure, { before, after }: PassResult): Placed[] {
  const { action, outcome = 'pending', message } = failure.remedy ?? {};
  const [newest] = after.revisions;
  if (outcome === 'pending' || outcome === sameAs(failure, before)?.remedy?.outcome || !newest) return [];
  // A person's rollback takes the place of a remedy, which has then not failed.
  if (isHeldBack(after)) return [];
  if (action === 'rollback') return outcome === 'failed' ? [rollbackFailed(newest, message, after)] : [];
  const subject = `Helm uninstall remediation for release ${titleOf(newest, after)}`;
  const event: FluxEvent =
    outcome === 'failed'
      ? { severity: 'error', reason: 'UninstallFailed', message: `${subject} failed: ${message}` }
      : { severity: 'info', reason: 'UninstallSucceeded', message: `${subject} succeeded` };
  return [[failure.revision ?? newest.number, { ...event, about: newest }]];
}
