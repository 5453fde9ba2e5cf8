import pMap from 'p-map';
import { ReleaseError } from '../../failures/failure.ts';
import { asReleaseError } from '../../kube/api-failure.ts';
import type { ObjectRef } from '../../release/object.ts';

const requestsAtOnce = 8;

type Work<T, R> = (item: T) => Promise<R>;

/** Runs a few at a time and lets all finish. Each gives its result or its error, but a lost lock ends them all. */
export function tryEachObject<T extends { ref: ObjectRef }, R>(
  items: T[],
  work: Work<T, R>,
): Promise<(R | ReleaseError)[]> {
  const attempt = (item: T): Promise<R | ReleaseError> =>
    work(item).catch((error: unknown) => asReleaseError(error, item.ref));
  return pMap(items, attempt, { concurrency: requestsAtOnce });
}

/** The same, but it fails if any did. */
export async function forEachObject<T extends { ref: ObjectRef }, R>(items: T[], work: Work<T, R>): Promise<R[]> {
  return unlessAnyFailed(await tryEachObject(items, work));
}

/** As Helm does, it finishes with one kind before it starts on the next, and goes on past an object that is refused. */
export async function kindByKind<T extends { ref: ObjectRef }, R>(items: T[], work: Work<T, R>): Promise<R[]> {
  const results = [];
  for (const run of runsOfOneKind(items)) {
    results.push(...(await tryEachObject(run, work)));
    if (results.some((result) => result instanceof ReleaseError && result.trait === 'outage')) break;
  }
  return unlessAnyFailed(results);
}

/** Throws the first object's error, a final one before a passing one. */
function unlessAnyFailed<R>(results: (R | ReleaseError)[]): R[] {
  const errors = results.filter((result) => result instanceof ReleaseError);
  const error = errors.find(({ kind }) => kind === 'Permanent') ?? errors[0];
  if (error) throw error;
  return results as R[];
}

function runsOfOneKind<T extends { ref: ObjectRef }>(items: T[]): T[][] {
  const runs: T[][] = [];
  for (const item of items) {
    const run = runs.at(-1);
    if (run?.[0]?.ref.kind === item.ref.kind) run.push(item);
    else runs.push([item]);
  }
  return runs;
}
