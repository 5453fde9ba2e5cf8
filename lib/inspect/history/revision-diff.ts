// The shapes of `-o json`. They are a promise to scripts: add fields, and never rename or remove one.
import type { LoadedRevision } from '../../helm/storage.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { ReleaseRecord } from '../../records/record.ts';
import { identityOf, type KubeObject, refOf } from '../../release/object.ts';
import { describeMissing } from '../../release/rollback-target.ts';
import { changedPaths } from '../../util/json-diff.ts';
import { type Json, toJson, valueAt } from '../../util/json.ts';
import { nameOf } from '../../values/path-name.ts';
import { mask } from '../../values/scrub.ts';
import { secretLayerOf, type SecretPaths } from '../../values/secret-paths.ts';
import { Secrets } from '../../values/secrets.ts';
import { changeBetween, type Versions } from '../preview/change.ts';
import { changeView, type DiffView } from '../preview/views.ts';
import { objectsIn } from '../trace/evidence.ts';
import { leavesOf, startsWith } from '../values/paths.ts';
import { maskScalar } from '../values/value-map.ts';
import { storeOf } from './stored.ts';

export interface ValueChange {
  path: string[];
  name: string;
  type: 'add' | 'change' | 'remove';
  /** As JSON, or `***`. Null where there is no value, or none is shown. */
  before: string | null;
  after: string | null;
}

export interface RevisionDiff {
  from: number;
  to: number;
  /** Null if both have the same name and version. */
  chart: { before: string; after: string } | null;
  values: ValueChange[];
  /** Hooks are among them. */
  changes: DiffView['changes'];
  /** It is not known which values were secret, so nothing is shown but the paths that changed. */
  pathsOnly: boolean;
  limits: string[];
}

export async function diffRevisions(
  kube: KubeClient,
  found: ReleaseRecord,
  from: number,
  to: number,
): Promise<RevisionDiff> {
  const store = storeOf(kube, found);
  const load = async (number: number): Promise<LoadedRevision> => {
    const stored = await store.load(number);
    if (stored) return stored;
    throw new Error(describeMissing(number, await store.history()));
  };
  return compareRevisions(await load(from), await load(to));
}

export function compareRevisions(before: LoadedRevision, after: LoadedRevision): RevisionDiff {
  const secrets = new Secrets();
  const versions = new Map<string, Versions>();
  for (const [side, { release, secretPaths = [[]] }] of [
    ['before', before],
    ['after', after],
  ] as const) {
    const objects = objectsIn(release).map(({ object }) => object);
    secrets.addValues([secretLayerOf(release.config, secretPaths)]);
    secrets.addObjects(objects);
    for (const object of objects) {
      const identity = identityIn(object, release.namespace);
      versions.set(identity, { ...versions.get(identity), [side]: object });
    }
  }
  const maskText = (text: string): string => secrets.mask(text);
  const unknown = [...new Set([before, after].flatMap(({ number, secretPaths }) => (secretPaths ? [] : number)))];
  const pathsOnly = unknown.length > 0;
  const changes = [...versions.values()].flatMap((pair) => changeBetween(pair, maskText) ?? []).map(changeView);
  const [oldChart = '', newChart = ''] = [before, after].map(
    ({ release: { chart } }) => `${chart.metadata.name} ${chart.metadata.version}`,
  );
  return {
    from: before.number,
    to: after.number,
    chart: oldChart === newChart ? null : { before: oldChart, after: newChart },
    values: valueChanges(before, after, maskText).map((change) =>
      pathsOnly ? { ...change, before: null, after: null } : change,
    ),
    changes: pathsOnly ? changes.map((change) => ({ ...change, diff: '' })) : changes,
    pathsOnly,
    limits: unknown.map(
      (number) => `revision ${number} does not say which of its values were secret, so only paths are shown`,
    ),
  };
}

function identityIn(object: KubeObject, namespace: string): string {
  return identityOf({ ...refOf(object), namespace: object.metadata.namespace || namespace });
}

function valueChanges(
  before: LoadedRevision,
  after: LoadedRevision,
  maskText: (text: string) => string,
): ValueChange[] {
  const configs = [before.release.config ?? {}, after.release.config ?? {}] as const;
  const secretPaths: SecretPaths = [before, after].flatMap((revision) => revision.secretPaths ?? []);
  const valuesAt = (path: string[]): (Json | undefined)[] => configs.map((config) => valueAt(config, path));
  // A whole map that came or went is shown value by value, so that each can be masked by its path.
  const leaves = changedPaths(...configs).flatMap((path) =>
    valuesAt(path).flatMap((value) => (value === undefined ? [] : leavesOf(value, path))),
  );
  const paths = new Map(leaves.map(({ path }) => [JSON.stringify(path.map(String)), path]));
  return [...paths.values()].flatMap((keys) => {
    const path = keys.map(String);
    const isSecret = secretPaths.some((secret) => startsWith(path, secret));
    const [old, next] = valuesAt(path).map((value) => (isBranch(value) ? undefined : value));
    if (toJson(old) === toJson(next)) return [];
    const shown = (value: Json | undefined): string | null =>
      value === undefined ? null : isSecret ? mask : toJson(maskScalar(value, maskText));
    const type = old === undefined ? 'add' : next === undefined ? 'remove' : 'change';
    return {
      path: path.map(maskText),
      name: maskText(nameOf(keys)),
      type,
      before: shown(old),
      after: shown(next),
    } as const;
  });
}

function isBranch(value: Json | undefined): boolean {
  return typeof value === 'object' && value !== null && Object.keys(value).length > 0;
}
