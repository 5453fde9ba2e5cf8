// Why a revision was made.
import type { Pass } from './observation.ts';
import { describeOrder, type RollbackOrder } from './orders.ts';
import type { Revision } from './state.ts';

export interface Trigger {
  type:
    | 'created'
    | 'resource'
    | 'input'
    | 'chart'
    | 'retry'
    | 'force'
    | 'resume'
    | 'rollback'
    | 'remedy'
    | 'adoption'
    | 'other';
  text: string;
  /** The Secret, ConfigMap or other input that changed. */
  object?: string;
  /** The fields of the resource that changed. */
  fields?: string[];
  /** The field manager that wrote the change. */
  manager?: string;
  /** The user who gave the command. */
  by?: string;
}

/** Enough of a release's inputs to tell later which have changed. It holds no value. */
export interface InputPrint {
  /** A short digest of each field of the spec, down to `depth`, by JSON Pointer. */
  fields: Record<string, string>;
  depth: number;
  /** The version of each other object that the spec reads. */
  objects: Record<string, string>;
  /** A digest of the values and the patches. */
  values: string;
  chart?: { id: string; version: string };
}

const changeTypes: Trigger['type'][] = ['created', 'resource', 'input', 'chart'];

/** The print to compare the next change with, once the present inputs are rolled out or found to change nothing. */
export function presentPrint({ observed: { print, chart } }: Pass, version: string): InputPrint | undefined {
  return print && chart && { ...print, chart: { id: chart.id, version } };
}

/** For an install or an upgrade to a version of the chart, made now. */
export function triggersOf(pass: Pass, chartVersion: string): Trigger[] {
  const { state, observed } = pass;
  const changes = [...(observed.inputChanges ?? []), ...chartChange(pass, chartVersion)];
  const request = requestOf(pass);
  if (changes.length > 0) return request?.type === 'force' ? [request, ...changes] : changes;

  // A failing release makes revision after revision, and the first is soon trimmed from the history.
  const tried = state.revisions.find(({ action }) => action !== 'rollback');
  const isAgain = tried?.digest === observed.chart?.content && (state.failure ?? request?.type === 'resume');
  const earlier = isAgain ? (tried?.triggers?.filter(({ type }) => changeTypes.includes(type)) ?? []) : [];
  return [request ?? withoutRequest(pass), ...earlier];
}

function chartChange({ state, observed }: Pass, version: string): Trigger[] {
  const last = state.print?.chart;
  if (!last || last.id === observed.chart?.id) return [];
  const text =
    last.version === version ? `chart ${version} has other contents` : `chart ${last.version} became ${version}`;
  return [{ type: 'chart', text }];
}

function requestOf({ state: { forced, retried, rollback, revisions } }: Pass): Trigger | undefined {
  const who = retried ? ` ${describeOrder(retried)}` : '';
  if (forced) return { type: 'force', text: `forced${who}`, by: retried?.by };
  if (retried) return { type: 'retry', text: `retry${who}`, by: retried.by };
  const wasHeld = rollback?.revision !== undefined && rollback.revision === revisions[0]?.number;
  return wasHeld ? { type: 'resume', text: 'resumed after a rollback' } : undefined;
}

function withoutRequest({ state: { failure, otherWriter, revisions } }: Pass): Trigger {
  if (otherWriter) return { type: 'other', text: 'someone else had changed the release' };
  if (failure ?? revisions[0]?.status === 'failed') return { type: 'retry', text: 'retry' };
  return { type: 'other', text: 'the release differed from its inputs' };
}

/** For a rollback: a person's, or else the remedy for the revision that failed. */
export function rollbackTrigger(to: number, failed: Revision | undefined, order?: RollbackOrder): Trigger {
  if (order) return { type: 'rollback', text: `rollback to ${to} ${describeOrder(order)}`, by: order.by };
  return { type: 'remedy', text: `rollback to ${to}, as revision ${failed?.number} failed` };
}

export function describeTriggers(triggers: Pick<Trigger, 'text'>[]): string {
  return triggers.map(({ text }) => text).join('; ');
}
