import type { Action, FailureKind, Step } from '../failures/failure.ts';
import type { ObjectRef } from '../release/object.ts';
import type { Verdict } from '../release/verdict.ts';
import type { HealthView } from './release-view.ts';

/** Keys and list indexes. A key may hold dots. */
export type ValuePath = (string | number)[];

export interface SourceLine {
  number: number;
  text: string;
}

/** A place in a chart. */
export interface TemplatePlace {
  /** As Helm names it: `web/templates/ingress.yaml`. */
  file: string;
  line?: number;
  /** The line and those around it. Empty when the line is unknown or the chart could not be read. */
  lines: SourceLine[];
}

/** Where a value was set. */
export interface ValueOrigin {
  /** `valuesContent`, `set`, `Secret apps/db key values.yaml`, or for a default the chart's file, `web/values.yaml`. */
  layer: string;
  /** In the layer's own text, where it has any. */
  line?: number;
  /** That line and those around it. Never of a Secret. */
  lines?: SourceLine[];
  chartDefault?: boolean;
  secret?: boolean;
}

export interface ValuePlace {
  path: ValuePath;
  /** The path on one line: `ingress.hosts[0]`, `nodeSelector["node-role.kubernetes.io/worker"]`. */
  name: string;
  /** The value as one line of JSON, cut if long, or `***`. Absent when nothing sets it. */
  value?: string;
  origin?: ValueOrigin;
}

/** What was found out about a cause. Whatever is not known is absent. */
export interface Findings {
  template?: TemplatePlace;
  /** A layer of values that is not YAML, with the layer's name as `file`. */
  input?: TemplatePlace;
  /** The values at fault. A schema can refuse several at once. */
  values: ValuePlace[];
  hint?: string;
  /** Why less is shown than might be, such as a chart that could not be read. */
  limits: string[];
}

export interface TimelineEntry {
  at: string;
  type: 'failure' | 'remedy' | 'dead-letter' | 'retry' | 'revision';
  /** One line. */
  text: string;
}

/** Why a release is as it is. Plain JSON, with secrets masked; its text comes from the cluster, so show it as text. */
export interface Explanation extends Findings {
  /** `HelmChart apps/web` */
  release: string;
  ready: Verdict['status'];
  /** The failure's own words or, where there is none, the release's state. */
  cause: string;
  /** Absent while no revision is installed. */
  health?: HealthView;
  /** These four are absent unless the release is failing. */
  kind?: FailureKind;
  step?: Step;
  action?: Action;
  object?: ObjectRef;
  /** What helmq will do next, or what frees the release. It is shown as the end of the hint. */
  next?: string;
  /** Oldest first. */
  timeline: TimelineEntry[];
}
