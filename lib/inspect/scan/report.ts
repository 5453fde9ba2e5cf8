// These types are the output of `helmq scan -o json`. Fields and values may be added, and none changed or removed.
import type { Caution, MoveWarning } from '../../dialects/dialect.ts';
import type { Skipped } from '../files/documents.ts';

export interface ScanReport {
  formatVersion: 1;
  summary: Record<Support, number>;
  releases: ScannedRelease[];
  warnings: Warning[];
  /** Always empty for a cluster. */
  skipped: (Omit<Skipped, 'line'> & { line: number | null })[];
}

/** `unknown`: something that decides it is missing. `fragment`: a part of a release, for kustomize to merge. */
export type Support = 'supported' | 'unsupported' | 'unknown' | 'fragment';

export interface ScannedRelease {
  apiVersion: string;
  kind: string;
  /** Null where the document or the kind has none. */
  namespace: string | null;
  name: string;
  /** Null for a cluster. */
  file: string | null;
  line: number | null;
  support: Support;
  /** Why it is unsupported. */
  refusals: Refusal[];
  notes: Note[];
  /** `helmq`, `flux`, `k3s`, `operator-sdk` or `none`. For a file, the one that it would go to beside a running peer. */
  manager: string;
  /** Null for a file, and for a release that is helmq's already or cannot be. */
  takeover: Takeover | null;
}

export interface Refusal {
  /** `spec.kubeConfig`, or with the kind of the object that has it, `OCIRepository spec.verify`. */
  field: string | null;
  message: string;
}

export interface Note {
  code:
    | 'fragment'
    | 'missing-input'
    | 'variables'
    | 'no-namespace'
    | 'encrypted'
    | 'shared-release'
    | 'needs-source-controller'
    | 'render'
    | 'next-render'
    | Caution['code'];
  message: string;
}

/** What a move would break, besides a release. `unchecked` is a limit of the scan. */
export interface Warning {
  code: MoveWarning['code'] | 'chart' | 'unchecked';
  message: string;
  /** To give helmq. */
  flags: string[];
  object: ObjectChange['object'] | null;
  file: string | null;
  line: number | null;
}

export interface Takeover {
  /** `adopt` changes nothing. `blocked` and `fail` are what helmq would report, and `unknown` is a limit of the scan. */
  action: 'adopt' | 'install' | 'upgrade' | 'reinstall' | 'blocked' | 'fail' | 'unknown';
  message: string;
  /** Helm's newest revision. */
  revision: number | null;
  /** From the deployed manifest to the next one. After `adopt` they wait for the next upgrade. */
  changes: ObjectChange[];
}

export interface ObjectChange {
  type: 'create' | 'update' | 'delete';
  /** The namespace is null where the manifest gives none. */
  object: { apiVersion: string; kind: string; namespace: string | null; name: string };
  /** Of an update, the fields that differ, each as its keys. */
  paths: string[][];
}

export type Finding = Pick<ScannedRelease, 'support' | 'refusals' | 'notes'>;

export function scanReport(releases: ScannedRelease[], warnings: Warning[], skipped: Skipped[] = []): ScanReport {
  const summary = { supported: 0, unsupported: 0, unknown: 0, fragment: 0 };
  for (const { support } of releases) summary[support]++;
  return {
    formatVersion: 1,
    summary,
    releases,
    warnings,
    skipped: skipped.map(({ file, line = null, reason, message }) => ({ file, line, reason, message })),
  };
}

/** Why a report does not show that every release can move. Empty if it does. */
export function doubtsAbout({ releases, warnings, skipped }: ScanReport): string[] {
  const whole = releases.filter(({ support }) => support !== 'fragment');
  const isStuck = ({ takeover }: ScannedRelease): boolean =>
    ['blocked', 'fail', 'unknown'].includes(takeover?.action ?? '');
  const counts = {
    'releases that are not supported': whole.filter(({ support }) => support === 'unsupported').length,
    'releases that could not be judged': whole.filter(({ support }) => support === 'unknown').length,
    'releases whose takeover may not go through': whole.filter((one) => one.support === 'supported' && isStuck(one))
      .length,
    'patches that were not judged with their releases': releases.length - whole.length,
    'files that may hide a release': skipped.filter(({ reason }) => reason === 'unreadable' || reason === 'invalid')
      .length,
    'charts that cannot be used': warnings.filter(({ code }) => code === 'chart').length,
  };
  const doubts = Object.entries(counts).flatMap(([what, count]) => (count > 0 ? `${what}: ${count}` : []));
  return releases.length > 0 ? doubts : ['no release was found', ...doubts];
}
