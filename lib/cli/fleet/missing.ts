// A name or a cause need not be in every cluster, but must be in one.
import { remark } from '../output.ts';
import { type Answer, valuesOf } from './answers.ts';

/** The cluster has nothing by this name or ID. */
export class NotFound extends Error {}

export interface Missing {
  /** The name or the ID, as it was given. */
  wanted: string;
  message: string;
}

export interface Lookup<T> {
  found: T[];
  missing: Missing[];
}

/** `cluster` is the name of one of several. Without it, what is not found is an error. */
export async function lookUp<T>(
  cluster: string | undefined,
  names: string[],
  find: (name: string) => T | Promise<T>,
): Promise<Lookup<T>> {
  const results = await Promise.all(
    names.map(async (wanted): Promise<Lookup<T>> => {
      try {
        return { found: [await find(wanted)], missing: [] };
      } catch (error) {
        if (cluster === undefined || !(error instanceof NotFound)) throw error;
        return { found: [], missing: [{ wanted, message: error.message }] };
      }
    }),
  );
  return { found: results.flatMap(({ found }) => found), missing: results.flatMap(({ missing }) => missing) };
}

/** What every one of these clusters lacks. */
export function missingEverywhere(clusters: { missing: Missing[] }[]): string[] {
  const lacks = clusters.map(({ missing }) => new Set(missing.map(({ wanted }) => wanted)));
  return [...(lacks[0] ?? [])].filter((wanted) => lacks.every((lacking) => lacking.has(wanted)));
}

export function reportMissingEverywhere(answers: Answer<{ missing: Missing[] }>[]): void {
  const which = answers.some(({ fault }) => fault) ? 'cluster that answered' : 'cluster';
  for (const wanted of missingEverywhere(valuesOf(answers))) {
    remark(`error: no ${which} has a match for "${wanted}"`);
    process.exitCode = 1;
  }
}
