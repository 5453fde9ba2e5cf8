import type { ChartPackage } from './chart.ts';
import type { Origin } from './history.ts';
import { entriesOf, type Pass } from './observation.ts';

/** A loaded chart, as far as a revision remembers it. */
export interface LoadedChart {
  name: string;
  version: string;
  filesDigest?: string;
}

/** The charts of the release's revisions, newest first. The marks in Helm's storage outlast the record. */
export function knownPackages(pass: Pass): ChartPackage[] {
  const marked = entriesOf(pass).flatMap(({ mark }) => mark?.origin ?? []);
  const origins: Origin[] = [...pass.state.revisions, ...marked.reverse()];
  return origins.flatMap((origin) => origin.package ?? []);
}

/** What a revision that is made or adopted now keeps of its chart. */
export function presentPackage({ observed }: Pass): ChartPackage | undefined {
  const loaded: LoadedChart | undefined = observed.draft?.chart;
  if (!observed.chart || !loaded?.filesDigest) return undefined;
  return { id: observed.chart.id, version: loaded.version, filesDigest: loaded.filesDigest };
}

/** The same files packaged again keep the ID that they had, so nothing that follows takes them for a new chart. */
export function keptId(known: ChartPackage[], id: string, filesDigest: string): string {
  return (known.find((each) => each.id === id) ?? known.find((each) => each.filesDigest === filesDigest))?.id ?? id;
}
