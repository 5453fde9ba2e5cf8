import { ReleaseError } from '../../failures/failure.ts';
import type { HelmRelease } from '../../helm/release.ts';
import { baselineRevision, type HistoryEntry, sinceLastUninstall } from '../../release/history.ts';
import type { DecodedRevisions } from '../../release/observation.ts';
import type { Revision } from '../../release/state.ts';
import { shortened } from '../../util/text.ts';
import { ignoringRefusals, type RolloutContext } from '../context.ts';
import { faultOf } from '../fault.ts';
import { objectsOf } from '../objects/manifest.ts';

/** Helm's whole history, or with `around` only that revision and the one after it. */
export async function readHistory(context: RolloutContext, around?: number): Promise<HistoryEntry[]> {
  const { store } = context;
  const reading: Promise<(HistoryEntry | undefined)[]> =
    around === undefined ? store.history() : Promise.all([store.probe(around), store.probe(around + 1)]);
  return ((await reading.catch(ignoringRefusals(context))) ?? []).filter((entry) => entry !== undefined);
}

/** Decodes the newest revision and the baseline, and lists the objects of all since the last deployed one but those `inventoried`. */
export async function decodeRevisions(
  context: RolloutContext,
  history: HistoryEntry[],
  inventoried: string[],
): Promise<DecodedRevisions> {
  const decoded: DecodedRevisions = { objects: [] };
  const installed = sinceLastUninstall(history);
  const live = installed.slice(
    Math.max(
      0,
      installed.findLastIndex(({ status }) => status === 'deployed'),
    ),
  );
  const [newest, baseline] = [history.at(-1), baselineRevision(history)];

  for (const entry of live.length > 0 ? live : history.slice(-1)) {
    const needsObjects = live.length > 0 && !inventoried.includes(entry.uid);
    if (!needsObjects && entry !== newest && entry !== baseline) continue;
    try {
      const { release } = (await context.store.load(entry.number).catch(ignoringRefusals(context))) ?? {};
      if (!release) continue;
      if (needsObjects)
        decoded.objects.push(...(await objectsOf(context, release, 'any-version')).map(({ ref }) => ref));
      const revision = describeRevision(release, release.version === 1 ? 'install' : 'upgrade', entry.uid);
      if (entry === baseline) decoded.baseline = revision;
      if (entry !== newest) continue;
      decoded.newest = revision;
      decoded.description = shown(context, release.info.description);
      // Without its objects, the Secrets that the notes may quote are unknown.
      decoded.chartNotes = needsObjects ? shown(context, release.info.notes) : undefined;
    } catch (error) {
      if (!(error instanceof ReleaseError && error.kind === 'Permanent')) throw error;
      decoded.unreadable ??= faultOf(error, 'history', context.secrets);
    }
  }
  return decoded;
}

export function describeRevision(
  { version, info, chart }: HelmRelease,
  action: Revision['action'],
  uid?: string,
): Revision {
  return {
    number: version,
    uid,
    status: info.status,
    action,
    chartName: chart.metadata.name,
    chartVersion: chart.metadata.version,
    appVersion: chart.metadata.appVersion,
    firstDeployed: info.first_deployed ?? '',
    lastDeployed: info.last_deployed ?? '',
  };
}

/** A revision's own text, masked and bounded. */
export function shown({ secrets }: RolloutContext, text: string | undefined): string | undefined {
  return text && shortened(secrets.mask(text), 4000);
}
