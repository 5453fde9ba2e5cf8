import type { FailureKind, Step } from '../failures/failure.ts';
import { digestOf } from '../util/json.ts';
import type { FailureView, ReleaseView } from './release-view.ts';

export type DeadRelease = ReleaseView & { failure: FailureView; deadLetteredAt: string };

/** Dead letters that have one cause. */
export interface CauseGroup<Release extends ReleaseView = ReleaseView> {
  id: string;
  kind: FailureKind;
  step: Step;
  /** That of the first release. The others' differ at most in names and paths. */
  cause: string;
  hint: string | null;
  since: string;
  releases: (Release & DeadRelease)[];
}

const workloadKinds = 'Pod|Job|CronJob|ReplicaSet|Deployment|StatefulSet|DaemonSet';
const otherKinds = [
  ...['release', 'container', 'Secret', 'ConfigMap', 'Service', 'ServiceAccount', 'Ingress', 'PersistentVolumeClaim'],
  ...['(?:Cluster)?Role(?:Binding)?', 'Helm\\w+', '\\w+Repository'],
].join('|');

export function isDead<Release extends ReleaseView>(view: Release): view is Release & DeadRelease {
  return view.deadLetteredAt !== null && view.failure !== null;
}

/** Releases with the same ID have the same cause, but for what is particular to each. */
export function causeId(release: DeadRelease): string {
  const { kind, step, cause } = release.failure;
  if (step === 'source') {
    // The cause starts with the field that names the source. A server that is down fails every path alike.
    const fault = cause.replace(/^.*?: /, '');
    const common = kind === 'Transient' ? fault.replace(/(\w+:\/\/[^/\s]+)\S*/g, '$1') : fault;
    return digestOf([kind, step, common], 8);
  }
  const images = unpulledImages(cause);
  return digestOf([kind, step, images.length > 0 ? images : withoutOwnNames(release)], 8);
}

/** The image is the whole cause. The words around it vary with the workload, the timeout and the kubelet's back-off. */
function unpulledImages(cause: string): string[] {
  const pulls = cause.matchAll(/: (?:ErrImagePull|ImagePullBackOff|InvalidImageName): .*?image (?:tag )?"([^"]+)"/g);
  return [...new Set(pulls.map(([, image = '']) => image))].sort();
}

/** A name counts only where the text names an object: `api` in "api-key is required" is just a word. */
function withoutOwnNames({ failure, namespace, name, helmRelease }: DeadRelease): string {
  const anyOf = (...words: (string | null | undefined)[]): string =>
    words
      .filter((word): word is string => Boolean(word))
      .sort((a, b) => b.length - a.length)
      .map((word) => word.replace(/[^\w-]/g, '\\$&'))
      .join('|') || '(?!)';
  const ownNamespace = `(?:${anyOf(namespace, helmRelease?.namespace, helmRelease?.storageNamespace)})`;
  const ownName = `(?:${anyOf(name, helmRelease?.name)})(?!\\.?\\w)`;
  const noun = (kinds: string): string => `(?<![\\w./-])(?:${kinds})(?:e?s)?(?:\\.[a-z0-9.]+)?:?[ =]"?`;
  const anyKind = noun(`${workloadKinds}|${otherKinds}|${anyOf(failure.object?.kind)}`);
  const mask = (text: string, [before, own]: string[]): string =>
    text.replace(new RegExp(`(${before})${own}`, 'gi'), '$1*');
  return [
    [`${noun('namespace')}|system:serviceaccount:`, `${ownNamespace}(?![\\w-])`],
    [anyKind, `${ownNamespace}(?=/)`],
    // A workload's name may end in a hash or a revision. What follows in any other name tells objects apart.
    [`${noun(workloadKinds)}(?:\\*/)?`, `${ownName}[a-z0-9-]*`],
    [`${anyKind}(?:\\*/)?|\\*/|system:serviceaccount:\\*:`, ownName],
  ].reduce(mask, failure.cause);
}

/** The largest group first, then the oldest. */
export function groupByCause<Release extends ReleaseView>(views: Release[]): CauseGroup<Release>[] {
  const groups = [...Map.groupBy(views.filter(isDead), causeId)].map(([id, releases]): CauseGroup<Release> => {
    const [{ failure }] = releases as [Release & DeadRelease];
    const since = releases.map(({ deadLetteredAt }) => deadLetteredAt).reduce((a, b) => (a < b ? a : b));
    return { id, kind: failure.kind, step: failure.step, cause: failure.cause, hint: failure.hint, since, releases };
  });
  return groups.sort((a, b) => b.releases.length - a.releases.length || a.since.localeCompare(b.since));
}
