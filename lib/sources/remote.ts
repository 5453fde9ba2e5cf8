import type { SourceAccess } from '../release/chart.ts';
import type { ChartContent } from './chart/archive.ts';

/** One piece of work on a source. */
export interface Call {
  signal: AbortSignal;
}

/** What a source said about one chart. It is shared through the cluster, so it holds no secret. */
export interface Pin {
  /** Changes exactly when the chart counts as changed. */
  identity: string;
  version?: string;
  revision?: string;
  /** Of the archive or the OCI manifest, as `sha256:…`; in Git, the commit. */
  digest?: string;
  tag?: string;
  /** Where an index says the archive is. */
  url?: string;
  /** A look that meets the same snapshot again confirms every pin that was taken from it. */
  snapshot?: string;
  /** A digest of the Git tags that tied, so that a look that meets the same ones need not fetch them again. */
  tie?: string;
}

/** One chart on a server. */
export interface Remote {
  url: string;
  access: SourceAccess;
  /** What is asked of the server. Releases that ask the same share the answer. */
  question: unknown;
  /** The answer, where the source itself gives it. */
  fixed?: Pin;
  look: (call: Call, previous?: Pin) => Promise<Pin>;
  fetch: (pin: Pin, call: Call) => Promise<ChartContent>;
}
