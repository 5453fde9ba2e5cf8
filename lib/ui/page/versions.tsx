// Which version of each chart is deployed in which cluster.
import type { Row } from '../protocol.ts';
import { compare } from './selection.tsx';

export interface ChartVersions {
  name: string;
  /** Every version that is deployed anywhere, the newest first. */
  versions: string[];
  byCluster: Map<string | undefined, Row[]>;
}

/** Charts with more than one version come first. */
export function chartVersionsOf(rows: Row[]): ChartVersions[] {
  const charts = [...Map.groupBy(rows, ({ deployed }) => deployed?.name)].flatMap(([name, releases]) => {
    if (name === undefined) return [];
    const versions = [...new Set(releases.flatMap(({ deployed }) => deployed?.version ?? []))];
    versions.sort((a, b) => compareVersions(b, a) || compare(a, b));
    return { name, versions, byCluster: Map.groupBy(releases, ({ cluster }) => cluster) };
  });
  const rank = ({ versions }: ChartVersions): number => (versions.length > 1 ? 0 : 1);
  return charts.sort((a, b) => rank(a) - rank(b) || compare(a.name, b.name));
}

/** As SemVer has it, a pre-release comes before its release, and build metadata has no order. */
export function compareVersions(a: string, b: string): number {
  const partsOf = (version: string): string[] => /^v?([^-+]*)-?([^+]*)/.exec(version)?.slice(1) ?? [];
  const [[coreA = '', preA = ''], [coreB = '', preB = '']] = [partsOf(a), partsOf(b)];
  return compare(coreA, coreB) || Number(!preA) - Number(!preB) || compare(preA, preB);
}
