import { ReleaseError } from '../../failures/failure.ts';
import { parseManifest } from '../../helm/manifest.ts';
import type { HelmRelease } from '../../helm/release.ts';
import type { Chart } from '../../release/chart.ts';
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

/**
 * Whether a chart with the present values is the one that helmq stored a revision of. Helm stores no subcharts, so
 * those are judged by their objects, leaving out any that two renders do not agree on.
 */
export async function hasSameFiles(
  stored: HelmRelease,
  { hasSubcharts }: Chart,
  render: () => Promise<HelmRelease>,
): Promise<boolean> {
  const rendered = await render().catch((error: unknown) => {
    // A changed chart may render only once its CRDs are in. The upgrade finds out, and reports any fault.
    if (!(error instanceof ReleaseError) || error.kind === 'Transient') throw error;
  });
  if (!rendered || !sameJson(contentOf(stored), contentOf(rendered))) return false;
  if (!hasSubcharts) return true;
  const [before, now] = [everythingIn(stored), everythingIn(rendered)];
  const changed = new Set(now).difference(new Set(before));
  if (before.length !== now.length) return false;
  return changed.size === 0 || changed.isDisjointFrom(new Set(everythingIn(await render())));
}

function contentOf({ config, chart }: HelmRelease): unknown {
  return [config ?? {}, chart.metadata, chart.values ?? {}, byName(chart.templates), byName(chart.files)];
}

function everythingIn(release: HelmRelease): string[] {
  return [release, ...(release.hooks ?? [])].flatMap(objectsIn);
}

function byName(files?: { name: string; data: string }[] | null): object {
  return Object.fromEntries((files ?? []).map(({ name, data }) => [name, data]));
}

function objectsIn({ manifest = '' }: { manifest?: string }): string[] {
  return parseManifest(manifest)
    .map(({ object }) => canonicalJson(object))
    .sort();
}
