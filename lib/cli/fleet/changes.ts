// How a command that changes releases has ended in each of several clusters.
import { messageOf } from '../../failures/failure.ts';
import { wasRefused } from '../../kube/error.ts';
import type { Step } from '../../operate/order.ts';
import { counted } from '../../util/text.ts';
import { remark, type Style } from '../output.ts';
import { type Column, printTable } from '../table.ts';
import { print } from '../terminal.ts';
import { type Answer, InDoubt, isFleet } from './answers.ts';
import { type Missing, reportMissingEverywhere } from './missing.ts';
import { clusterColumn } from './rows.ts';

/** What a command did in one cluster. */
export interface Change {
  /** How many releases. */
  changed: number;
  /** Of the releases that could not be changed. */
  refusals: Pick<Step, 'outcome' | 'isInDoubt'>[];
  /** The namespaces, or the cluster, that were changed as a whole. */
  scopes?: string[];
  missing: Missing[];
}

export interface Verdict {
  cluster?: string;
  result: 'done' | 'nothing' | 'partly' | 'failed' | 'doubt';
  detail: string;
}

const styles: Record<Verdict['result'], Style> = {
  done: 'green',
  nothing: 'yellow',
  partly: 'red',
  failed: 'red',
  doubt: 'red',
};

export function tally(steps: Step[]): Pick<Change, 'changed' | 'refusals'> {
  return {
    changed: steps.filter(({ event }) => event).length,
    refusals: steps.filter(({ isRefused }) => isRefused),
  };
}

/** The error to throw for a write that failed. Nothing has changed only if the server refused it, and took no other. */
export function failedWrite(error: unknown, mayHaveTakenOthers: boolean): unknown {
  return wasRefused(error) && !mayHaveTakenOthers ? error : new InDoubt(messageOf(error));
}

export function verdictOf({ cluster, value, fault }: Answer<Change>): Verdict {
  if (!value) return { cluster, result: fault?.isInDoubt ? 'doubt' : 'failed', detail: fault?.message ?? '' };
  const { changed, refusals, scopes = [], missing } = value;
  const doubt = refusals.find(({ isInDoubt }) => isInDoubt);
  const done = [...scopes, ...(changed > 0 ? [counted(changed, 'release')] : [])];
  const details = [
    done.join(', '),
    refusals.length > 0 && `${counted(refusals.length, 'release')} failed, and one ${(doubt ?? refusals[0])?.outcome}`,
    ...missing.map(({ message }) => message),
  ];
  const detail = details.filter(Boolean).join('; ') || 'nothing to change';
  if (doubt) return { cluster, result: 'doubt', detail };
  if (refusals.length > 0) return { cluster, result: done.length > 0 ? 'partly' : 'failed', detail };
  return { cluster, result: done.length > 0 ? 'done' : 'nothing', detail };
}

/** Ends with a row for each of several clusters. `verb` is as in "was paused". */
export function reportChanges(answers: Answer<Change>[], verb: string, dryRun?: boolean): void {
  if (!isFleet(answers)) return;
  const labels: Record<Verdict['result'], string> = {
    done: dryRun ? `would be ${verb}` : verb,
    nothing: 'skipped',
    partly: `PARTLY ${verb}`,
    failed: `NOT ${verb}`,
    doubt: 'IN DOUBT',
  };
  const columns: Column<Verdict>[] = [
    clusterColumn,
    { title: 'RESULT', text: ({ result }) => labels[result], style: ({ result }) => styles[result] },
    { title: 'DETAIL', text: ({ detail }) => detail },
  ];
  const verdicts = answers.map(verdictOf);
  if (verdicts.some(({ result }) => result === 'done' || result === 'partly')) print();
  printTable(verdicts, columns, { wide: true });
  reportMissingEverywhere(answers);
  for (const bad of ['failed', 'partly', 'doubt'] as const) {
    const names = verdicts.filter(({ result }) => result === bad).map(({ cluster }) => cluster);
    if (names.length > 0) remark(`error: ${labels[bad]}: ${names.join(', ')}`);
  }
}
