import type { FailureKind, Step } from '../failures/failure.ts';
import { digestOf } from '../util/json.ts';
import type { FailureView, ReleaseView } from './release-view.ts';

export type DeadRelease = ReleaseView & { failure: FailureView; deadLetteredAt: string };

/** Dead letters that have one cause. */
export interface CauseGroup {
  id: string;
  kind: FailureKind;
  step: Step;
  /** That of the first release. The others' differ at most in names and paths. */
  cause: string;
  hint: string | null;
  since: string;
  releases: DeadRelease[];
}

export function isDead(view: ReleaseView): view is DeadRelease {
  return view.deadLetteredAt !== null && view.failure !== null;
}

/** Releases with the same ID have the same cause, but for what is particular to each. */
export function causeId({ failure, namespace, name, helmRelease }: DeadRelease): string {
  const { kind, step, cause } = failure;
  if (step === 'source') {
    // The cause starts with the field that names the source. A server that is down fails every path alike.
    const fault = cause.replace(/^.*?: /, '');
    const common = kind === 'Transient' ? fault.replace(/(\w+:\/\/[^/\s]+)\S*/g, '$1') : fault;
    return digestOf([kind, step, common], 8);
  }
  const names = [name, namespace, helmRelease?.name, helmRelease?.namespace].filter((word) => typeof word === 'string');
  const own = names.sort((a, b) => b.length - a.length).map((word) => word.replaceAll('.', '\\.'));
  // An object is usually named after its release, and a Pod has a random ending on top.
  const objectName = new RegExp(`(?<![\\w.-])(?:${own.join('|')})(?:-[a-z0-9-]+)?(?![\\w.-]*\\w)`, 'g');
  const ofAnyRelease = cause.replace(objectName, '*');
  return digestOf([kind, step, ofAnyRelease], 8);
}

/** The largest group first, then the oldest. */
export function groupByCause(views: ReleaseView[]): CauseGroup[] {
  const groups = [...Map.groupBy(views.filter(isDead), causeId)].map(([id, releases]): CauseGroup => {
    const [{ failure }] = releases as [DeadRelease];
    const since = releases.map(({ deadLetteredAt }) => deadLetteredAt).reduce((a, b) => (a < b ? a : b));
    return { id, kind: failure.kind, step: failure.step, cause: failure.cause, hint: failure.hint, since, releases };
  });
  return groups.sort((a, b) => b.releases.length - a.releases.length || a.since.localeCompare(b.since));
}
