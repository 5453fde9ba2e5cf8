// What the executors share.
import { releaseInHand } from '../../../lib/release/observation.ts';
import type { Model, Obj, Resource } from '../model.ts';

/** One worker's pass. `resource` is as it was read at the start, and `watches` is what wakes the release. */
export interface Turn {
  model: Model;
  resource: Resource;
  record: Obj;
  watches: Map<string, () => unknown>;
  revision?: Obj;
}

/** A command's error. It is no `Error`, because a stack costs more than a whole pass. */
export class Failed {
  fault: Obj;

  constructor(kind: string, cause: string, more: object = {}) {
    this.fault = { kind, cause, ...more };
  }
}

export function failIf(condition: unknown, ...fault: ConstructorParameters<typeof Failed>) {
  if (condition) throw new Failed(...fault);
}

export type Executors = Record<string, (turn: Turn, command: Obj, pass: Obj) => unknown>;

export const nothing = () => undefined;

export const inHand = (pass: Obj) => releaseInHand(pass).target;

export function stored({ model }: Turn, pass: Obj, number: number) {
  const revision = model.history(inHand(pass)).find((each) => each.number === number);
  failIf(!revision, 'Transient', `revision ${number} is gone`);
  return revision;
}

export function described({ number, uid, status, chartName, firstDeployed, lastDeployed }: Obj) {
  const action = number === 1 ? 'install' : 'upgrade';
  return { number, uid, status, action, chartName, chartVersion: '1.0.0', firstDeployed, lastDeployed };
}

/** Delete and test hooks belong to an attempt, and run again when one that was given up is made anew. */
export function allowNewAttempt(model: Model) {
  for (const run of model.hookRuns) if (/\/(pre-delete|test)\//.test(run)) model.hookRuns.delete(run);
}
