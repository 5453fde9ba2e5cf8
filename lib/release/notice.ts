import type { Failure } from '../failures/failure.ts';
import { type ReleaseKey, shortName } from './key.ts';

/** For a person: a release has started to fail, or has recovered; it has stayed unhealthy, or is healthy again. Or a whole cluster is away, or back. */
export interface Notice {
  event: 'failing' | 'recovered' | 'unhealthy' | 'healthy' | 'unreachable' | 'reachable';
  /** The name by which its helmq knows the cluster, if any. */
  cluster?: string;
  key: ReleaseKey;
  /** The resource's kind. */
  kind: string;
  /** The message of the `Ready` condition, or of `Healthy`. */
  message: string;
  failure?: Pick<Failure, 'kind' | 'step' | 'firstAt'>;
}

const states = {
  failing: { one: 'is failing', many: 'are failing' },
  blocked: { one: 'is blocked', many: 'are blocked' },
  recovered: { one: 'has recovered', many: 'have recovered' },
  unhealthy: { one: 'is unhealthy', many: 'are unhealthy' },
  healthy: { one: 'is healthy again', many: 'are healthy again' },
  unreachable: { one: 'is unreachable', many: 'are unreachable' },
  reachable: { one: 'is reachable again', many: 'are reachable again' },
};

export function clusterNotice(event: 'unreachable' | 'reachable', cluster: string, message: string): Notice {
  return { event, cluster, kind: 'Cluster', key: { type: '', namespace: '', name: cluster }, message };
}

export function isAboutCluster({ event }: Notice): boolean {
  return event === 'unreachable' || event === 'reachable';
}

export function stateOf({ event, failure }: Notice, count: 'one' | 'many'): string {
  return states[event === 'failing' && failure?.kind === 'Blocked' ? 'blocked' : event][count];
}

/** `HelmChart apps/web is failing`, and in a fleet `HelmChart apps/web is failing in prod` */
export function headlineOf(notice: Notice, deployment: string): string {
  return `${notice.kind} ${shortName(notice.key)} ${stateOf(notice, 'one')}${placeOf(notice, deployment)}`;
}

/** A stack for one cluster has that cluster's name, and says it once. */
export function placeOf(notice: Notice, deployment: string): string {
  const { cluster = deployment } = notice;
  return cluster === deployment || isAboutCluster(notice) ? '' : ` in ${cluster}`;
}

/** The lines that follow a notice's message. */
export function detailsOf(notice: Notice, deployment: string): string[] {
  const { key, failure, cluster = deployment } = notice;
  const command = isAboutCluster(notice)
    ? ['doctor']
    : ['explain', key.name, ...(key.namespace ? ['-n', key.namespace] : [])];
  const context = cluster === deployment ? [] : ['--context', cluster];
  const details = failure ? [`Failure: ${failure.kind}, at the ${failure.step} step, since ${failure.firstAt}`] : [];
  return [...details, `Deployment: ${deployment}`, `More: ${['helmq', ...command, ...context].join(' ')}`];
}
