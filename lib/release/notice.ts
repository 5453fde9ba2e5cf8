import type { Failure } from '../failures/failure.ts';
import { type ReleaseKey, shortName } from './key.ts';

/** For a person: a release has started to fail, or has recovered; it has stayed unhealthy, or is healthy again. */
export interface Notice {
  event: 'failing' | 'recovered' | 'unhealthy' | 'healthy';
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
};

export function stateOf({ event, failure }: Notice, count: 'one' | 'many'): string {
  return states[event === 'failing' && failure?.kind === 'Blocked' ? 'blocked' : event][count];
}

/** `HelmChart apps/web is failing` */
export function headlineOf(notice: Notice): string {
  return `${notice.kind} ${shortName(notice.key)} ${stateOf(notice, 'one')}`;
}

/** The lines that follow a notice's message. */
export function detailsOf({ key, failure }: Notice, deployment: string): string[] {
  const explain = ['helmq explain', key.name, ...(key.namespace ? ['-n', key.namespace] : [])].join(' ');
  const details = failure ? [`Failure: ${failure.kind}, at the ${failure.step} step, since ${failure.firstAt}`] : [];
  return [...details, `Deployment: ${deployment}`, `More: ${explain}`];
}
