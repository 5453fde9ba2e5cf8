// The diff for an account that may read and not write, which is refused even a dry run.
import { messageOf } from '../../failures/failure.ts';
import { parseManifest } from '../../helm/manifest.ts';
import type { HelmRelease } from '../../helm/release.ts';
import { identityOf, type KubeObject, refOf } from '../../release/object.ts';
import type { Versions } from './change.ts';

/** What the API server has refused to whoever runs the command, as opposed to the release's own ServiceAccount. */
export function lackingRight(error: unknown, serviceAccount?: string): string | undefined {
  const [, user, right] =
    /is forbidden: User \\?"(.+?)\\?" (cannot \w+ resource \\?"[\w/]+\\?")/.exec(messageOf(error)) ?? [];
  return right && user !== serviceAccount ? `${user} ${right.replace(/resource |[\\"]/g, '')}` : undefined;
}

/** The objects of two revisions, paired. */
export function versionsBetween(stored: HelmRelease | undefined, next: HelmRelease): Versions[] {
  const objectsIn = (release?: HelmRelease): Map<string, KubeObject> =>
    new Map(parseManifest(release?.manifest ?? '').map(({ object }) => [identityOf(refOf(object)), object]));
  const [before, after] = [objectsIn(stored), objectsIn(next)];
  return [...new Set([...after.keys(), ...before.keys()])].map((id) => ({
    before: before.get(id),
    after: after.get(id),
  }));
}
