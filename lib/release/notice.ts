import type { Failure } from '../failures/failure.ts';
import type { ReleaseKey } from './key.ts';

/** For a person: a release has started to fail, or has recovered; it has stayed unhealthy, or is healthy again. */
export interface Notice {
  event: 'failing' | 'recovered' | 'unhealthy' | 'healthy';
  key: ReleaseKey;
  /** The resource's kind. */
  kind: string;
  /** The message of the `Ready` condition, or of `Healthy`. */
  message: string;
  failure?: Failure;
}
