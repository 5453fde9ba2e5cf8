import type { Fault, Step } from '../failures/failure.ts';
import { asReleaseError } from '../kube/api-failure.ts';
import { shortened } from '../util/text.ts';
import type { Secrets } from '../values/secrets.ts';

const maxCauseLength = 4000;

/** An error as people will see it: placed at its step, masked and bounded. */
export function faultOf(error: unknown, running: Step, secrets: Secrets): Fault {
  const { kind, message, step = running, object, trait } = asReleaseError(error);
  const cause = shortened(secrets.mask(message), maxCauseLength);
  return {
    kind,
    step,
    cause,
    object: object?.name ? { ...object, name: secrets.mask(object.name) } : undefined,
    trait,
  };
}
