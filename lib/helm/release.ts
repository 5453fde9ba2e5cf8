import type { JsonObject } from '../util/json.ts';
import type { HookInfo } from '../release/hooks.ts';
import type { HookRun, RevisionStatus } from '../release/state.ts';

export interface Hook extends HookInfo {
  path: string;
  manifest: string;
  /** The phase is empty until it has run. */
  last_run?: Partial<HookRun> | { phase: ''; started_at?: never; completed_at?: never };
  output_log_policies?: string[];
}

export interface ChartFile {
  name: string;
  /** Base64. */
  data: string;
}

/** A release as Helm prints and stores it. Fields not named here pass through untouched. */
export interface HelmRelease {
  name: string;
  namespace: string;
  version: number;
  info: {
    first_deployed?: string;
    last_deployed?: string;
    deleted?: string;
    description?: string;
    status: RevisionStatus;
    notes?: string;
  };
  chart: {
    metadata: { name: string; version: string; appVersion?: string };
    templates?: ChartFile[] | null;
    files?: ChartFile[] | null;
    values?: JsonObject | null;
  };
  config?: JsonObject;
  /** Absent when the chart has only hooks. */
  manifest?: string;
  hooks?: Hook[];
  /** Absent in what Helm 3 stored, which was client-side. */
  apply_method?: 'ssa' | 'csa';
}
