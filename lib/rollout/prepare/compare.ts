import { parseManifest } from '../../helm/manifest.ts';
import type { HelmRelease } from '../../helm/release.ts';
import { canonicalJson, sameJson } from '../../util/json.ts';

/**
 * Whether two revisions have the same values and chart. A chart may change and keep its version, so its content is
 * compared. What came out may be random: equal objects only excuse a chart that two Helm versions store differently.
 */
export function hasSameInputs(stored: HelmRelease, rendered: HelmRelease): boolean {
  const same = (part: (release: HelmRelease) => unknown): boolean => sameJson(part(stored), part(rendered));
  return (
    same(({ config }) => config ?? {}) &&
    same(({ chart }) => byName(chart.templates)) &&
    (same(({ chart }) => [chart.values ?? {}, byName(chart.files)]) || same(objectsIn))
  );
}

function byName(files?: { name: string; data: string }[] | null): object {
  return Object.fromEntries((files ?? []).map(({ name, data }) => [name, data]));
}

function objectsIn({ manifest = '' }: HelmRelease): string[] {
  return parseManifest(manifest)
    .map(({ object }) => canonicalJson(object))
    .sort();
}
