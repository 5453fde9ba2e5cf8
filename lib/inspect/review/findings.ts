// What a review could not build or follow.
import { sameJson } from '../../util/json.ts';
import { counted } from '../../util/text.ts';
import { scrubberFor } from '../../values/scrub.ts';
import type { Unit } from '../checkout/unit.ts';
import { filesBelow, isResourceFile } from '../checkout/walk.ts';
import { placeOf } from '../files/documents.ts';
import type { Side } from './side.ts';

export interface Problem {
  file: string;
  line?: number;
  message: string;
}

const namedAtMost = 5;

function some(names: Iterable<string>): string {
  const all = [...new Set(names)];
  return (
    all.slice(0, namedAtMost).join(', ') + (all.length > namedAtMost ? ` and ${all.length - namedAtMost} more` : '')
  );
}

const unitsOf = ({ clusters }: Side): Unit[] => clusters.flatMap(({ units }) => units);

/** A fault that the old side has too, in the same files, is not the change's, and is only a limit. */
export async function findingsIn(before: Side, after: Side): Promise<{ problems: Problem[]; limits: string[] }> {
  const mask = scrubberFor(
    [],
    [...before.clusters, ...after.clusters].flatMap(({ secrets }) => [...secrets]),
  );
  const [old = [], next = []] = [before, after].map((side) => unitsOf(side).filter(({ fault }) => fault));
  const isAmong = (units: Unit[], { id, digest, fault }: Unit): boolean =>
    units.some((other) => sameJson([other.id, other.digest, other.fault?.message], [id, digest, fault?.message]));
  const problemOf = ({ fault }: Unit): Problem => ({
    file: fault?.file ?? '',
    line: fault?.line,
    message: mask(fault?.message ?? ''),
  });
  const described = (unit: Unit): string => `${placeOf(problemOf(unit))}: ${problemOf(unit).message}`;
  const problems = new Map(
    next.filter((unit) => !isAmong(old, unit)).map((unit) => [described(unit), problemOf(unit)]),
  );

  const remoteBases = unitsOf(after).flatMap((unit) => unit.remoteBases);
  const programs = unitsOf(after).flatMap((unit) => unit.programs);
  const unfollowed = after.clusters.flatMap((cluster) =>
    [...cluster.unfollowed].map(([id, source]) => `${id} (${source})`),
  );
  const unread = await changedAndUnread(before, after);
  const limits = [
    ...next.filter((unit) => isAmong(old, unit)).map((unit) => `neither side builds: ${described(unit)}`),
    ...old
      .filter((unit) => !isAmong(next, unit))
      .map((unit) => `the base does not build, so what it had looks new: ${described(unit)}`),
    remoteBases.length > 0 && `remote bases were left out, which --remote-bases would fetch: ${some(remoteBases)}`,
    programs.length > 0 && `generators that run a program were left out: ${some(programs)}`,
    unfollowed.length > 0 && `not followed, since their source is not this repository: ${some(unfollowed)}`,
    unread.length > 0 && `no build reads ${counted(unread.length, 'changed file')}: ${some(unread)}`,
  ];
  return {
    problems: [...problems.values()],
    limits: [...new Set(limits)].flatMap((limit) => (limit ? mask(limit) : [])),
  };
}

/** So that "no changes" is never said of a release that was not found. */
async function changedAndUnread(before: Side, after: Side): Promise<string[]> {
  const units = [...unitsOf(before), ...unitsOf(after)];
  const read = new Set(units.flatMap(({ files, fault }) => [...files, fault?.file]));
  const found: string[] = [];
  for (const path of await filesBelow(after.tree, after.folder, (_, names) => !names.includes('Chart.yaml'))) {
    if (!isResourceFile(path) || read.has(path)) continue;
    const data = await after.tree.read(path);
    const isSame =
      (await before.tree.kind(path).catch(() => undefined)) === 'file' && data.equals(await before.tree.read(path));
    if (!isSame && data.includes('apiVersion')) found.push(path);
  }
  return found;
}
