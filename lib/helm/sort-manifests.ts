import { inInstallOrder } from './kind-order.ts';
import { formatManifest, formatObject, type ManifestObject } from './manifest.ts';
import type { HelmRelease, Hook } from './release.ts';

const knownEvents = [
  ...['install', 'upgrade', 'rollback', 'delete'].flatMap((action) => [`pre-${action}`, `post-${action}`]),
  'test',
];

/**
 * Tells hooks from objects by their annotations, and orders each as Helm stores them: by kind, then by template, then
 * as given. `finished` are hooks that need no reading.
 */
export function sortManifests(items: ManifestObject[], finished: Hook[] = []): Pick<HelmRelease, 'manifest' | 'hooks'> {
  const objects = items
    .filter((item) => annotationOf(item, 'helm.sh/hook') === undefined)
    .map((item) => ({ ...item, kind: item.object.kind, path: item.source ?? '' }));
  const hooks = [...finished, ...items.flatMap((item) => hookOf(item) ?? [])];
  return { manifest: formatManifest(sorted(objects)), hooks: hooks.length > 0 ? sorted(hooks) : undefined };
}

function sorted<T extends { kind: string; path: string }>(items: T[]): T[] {
  return inInstallOrder(items.toSorted((a, b) => Buffer.compare(Buffer.from(a.path), Buffer.from(b.path))));
}

/** Helm leaves a hook out of the release altogether if it does not know one of its events. */
function hookOf(item: ManifestObject): Hook | undefined {
  const listed = (name: string): string[] | undefined =>
    annotationOf(item, name)
      ?.split(',')
      .map((word) => word.trim().toLowerCase());
  const events = listed('helm.sh/hook')?.map((event) => (event === 'test-success' ? 'test' : event));
  if (!events?.every((event) => knownEvents.includes(event))) return undefined;
  const weight = annotationOf(item, 'helm.sh/hook-weight') ?? '';
  return {
    name: item.object.metadata.name,
    kind: item.object.kind,
    path: item.source ?? '',
    manifest: formatObject(item.object),
    events,
    last_run: { phase: '' },
    weight: (/^[+-]?\d+$/.test(weight) && Number(weight)) || undefined,
    delete_policies: listed('helm.sh/hook-delete-policy'),
    output_log_policies: listed('helm.sh/hook-output-log-policy'),
  };
}

/** Helm reads a number or a null there as text. */
function annotationOf({ object }: ManifestObject, name: string): string | undefined {
  const value = object.metadata.annotations?.[name] as string | number | boolean | null | undefined;
  return value === undefined ? undefined : String(value ?? '');
}
