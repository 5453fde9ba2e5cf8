import pMap from 'p-map';
import { ReleaseError } from '../../failures/failure.ts';
import { asReleaseError } from '../../kube/api-failure.ts';
import type { ObjectRef } from '../../release/object.ts';

const requestsAtOnce = { usual: 8, slow: 64 };
const slowMs = 2000;

type Work<T, R> = (item: T) => Promise<R>;

/**
 * Runs a few at a time and lets all finish. Each gives its result or its error, but a lost lock ends them all.
 * Behind a slow webhook the rest go many at a time, as with Helm. Behind a hung one they share its error, unsent.
 */
export async function tryEachObject<T extends { ref: ObjectRef }, R>(
  items: T[],
  work: Work<T, R>,
): Promise<(R | ReleaseError)[]> {
  let isSlow = false;
  let hung: ReleaseError | undefined;
  const attempt = async (item: T): Promise<{ result: R | ReleaseError }> => {
    if (hung) return { result: hung };
    const startedAt = Date.now();
    const result = await work(item).catch((error: unknown) => asReleaseError(error, item.ref));
    if (Date.now() - startedAt >= slowMs) {
      isSlow = true;
      if (result instanceof ReleaseError && result.kind === 'Transient') hung ??= result;
    }
    return { result };
  };
  const first = await pMap(items, (item) => (isSlow ? undefined : attempt(item)), {
    concurrency: requestsAtOnce.usual,
  });
  const all = await pMap(items, (item, index) => first[index] ?? attempt(item), { concurrency: requestsAtOnce.slow });
  return all.map(({ result }) => result);
}

/** The same, but it fails if any did. */
export async function forEachObject<T extends { ref: ObjectRef }, R>(items: T[], work: Work<T, R>): Promise<R[]> {
  return unlessAnyFailed(await tryEachObject(items, work));
}

/**
 * As Helm does, it finishes with one kind before it starts on the next, and goes on past an object that is refused.
 * If `mayStop` says so after a kind, the later ones have no result.
 */
export async function kindByKind<T extends { ref: ObjectRef }, R>(
  items: T[],
  work: Work<T, R>,
  mayStop = (): boolean => false,
): Promise<R[]> {
  const results = [];
  for (const run of runsOfOneKind(items)) {
    results.push(...(await tryEachObject(run, work)));
    if (results.some((result) => result instanceof ReleaseError && result.trait === 'outage')) break;
    if (mayStop()) break;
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
