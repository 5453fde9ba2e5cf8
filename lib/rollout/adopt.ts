import { parseManifest } from '../helm/manifest.ts';
import type { HelmRelease } from '../helm/release.ts';
import type { LoadedRevision } from '../helm/storage.ts';
import type { Chart } from '../release/chart.ts';
import { canonicalJson, sameJson } from '../util/json.ts';
import type { Revision } from '../release/state.ts';
import { shortened } from '../util/text.ts';
import type { RolloutContext } from './context.ts';
import { objectsOf } from './objects.ts';
import { describeForeign, withNewest } from './revisions.ts';

export function hasChart({ chart: { metadata } }: HelmRelease, { name, version }: Chart): boolean {
  return metadata.name === name && metadata.version === version;
}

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

/** Takes another writer's revision for helmq's own. It writes nothing. */
export async function adopt(
  context: RolloutContext,
  revision: LoadedRevision,
  origin: Pick<Revision, 'digest' | 'sourceRevision' | 'memo'>,
): Promise<void> {
  const { state, secrets } = context;
  // Whoever deployed it has run its tests, or chosen not to.
  const adopted = { ...describeForeign(revision), ...origin, tests: { passed: true, runs: {} } };
  state.revisions = withNewest(state.revisions, adopted);
  state.inventory = (await objectsOf(context, revision.release, 'any-version')).map(({ ref }) => ref);
  const { notes } = revision.release.info;
  state.chartNotes = notes && shortened(secrets.mask(notes), 4000);
}
