// Judges helmq's run of a chart against Helm's two, by the rule in docs/helm-parity.md.
import { sameJson } from '../../../lib/util/json.ts';
import type { Obj } from '../cluster.ts';
import type { Run, StepResult } from './chart-run.ts';
import { brokenTies, compareSnapshots, type RandomField, type Trio } from './random-fields.ts';
import type { Snapshot } from './snapshot.ts';

export interface StepVerdict {
  step: string;
  /** How many objects Helm's run has added to the cluster by now. */
  objects: number;
  random: RandomField[];
  notes: string[];
  faults: string[];
}

const filtered = (snapshot: Snapshot, isWanted: (object: Obj, key: string) => boolean): Snapshot =>
  Object.fromEntries(Object.entries(snapshot).filter(([key, object]) => isWanted(object, key)));
const isCrd = ({ kind }: Obj) => kind === 'CustomResourceDefinition';
const isNew = ({ createdAt }: Obj) => createdAt !== 'setup';

export function judge(runs: Trio<Run>): StepVerdict[] {
  const [first, second, helmq] = runs;
  const failures = (run: Run) => run.flatMap(({ step, error }) => (error ? [step] : [])).join();
  if (failures(first) !== failures(second)) {
    const error = [...first, ...second].find((result) => result.error)?.error;
    throw new Error(`Helm's own two runs end differently: ${error}`);
  }
  const steps = first.slice(1).filter(({ step }) => helmq.some((result) => result.step === step));
  const verdicts = steps.map(({ step }) => judgeStep(runs.map((run) => upTo(run, step)) as Trio<Run>));
  for (const { step, fault } of brokenTies(verdicts.flatMap(({ random }) => random)))
    verdicts.find((verdict) => verdict.step === step)!.faults.push(fault);
  return verdicts;
}

const upTo = (run: Run, step: string) => run.slice(0, run.findIndex((result) => result.step === step) + 1);

/** Judges the last step of the runs. */
function judgeStep(runs: Trio<Run>): StepVerdict {
  const results = runs.map((run) => run.at(-1)) as Trio<StepResult>;
  const [helm, , helmq] = results;
  const { step } = helm;
  const verdict = { step, objects: Object.values(helm.live).filter(isNew).length, random: [], notes: [] };
  if (runs.flat().some(({ error }) => error)) return { ...verdict, ...judgeFailure(runs[0], runs[2]) };

  // helmq may have applied some objects server-side before it met the refusal, so field ownership can differ.
  const isClientSide = runs[0].some(({ fellBack }) => fellBack);
  const snapshots = results.map(({ live, stored }) => ({ ...(isClientSide ? withoutFields(live) : live), ...stored }));
  const { faults, random } = compareSnapshots(step, snapshots as Trio<Snapshot>);
  if (helm.fellBack && !helmq.fellBack) faults.unshift('Helm needs --server-side=false, and helmq gives no warning');
  if (!helm.fellBack && helmq.fellBack) faults.unshift('helmq falls back to client-side apply, and Helm need not');
  return { ...verdict, random, faults, notes: helm.fellBack ? ['Helm succeeds only with --server-side=false'] : [] };
}

const withoutFields = (live: Snapshot) =>
  Object.fromEntries(Object.entries(live).map(([key, { fields, ...object }]) => [key, object]));

/** A failure leaves Helm half way, so from there on its objects show only what must not be lost. */
function judgeFailure(helmRun: Run, helmqRun: Run) {
  const [helm, helmq] = [helmRun.at(-1)!, helmqRun.at(-1)!];
  const isUninstall = helm.step === 'uninstall';
  const notes = helm.error ? [`Helm fails: ${helm.error}`] : [];
  const mustStay = filtered(helm.live, ({ createdAt }) =>
    isUninstall ? createdAt === 'setup' : createdAt !== helm.step,
  );
  const faults = Object.entries(mustStay)
    .filter(([key, { createdAt }]) => key in helmqRun.at(-2)!.live && helmq.live[key]?.createdAt !== createdAt)
    .map(([key]) => `${key}: Helm leaves it, helmq deletes it`);

  if (helmq.error && (isUninstall || !helm.error)) faults.unshift(`helmq fails: ${helmq.error}`);
  else if (helm.error && !helmq.error && !isUninstall) faults.unshift('helmq succeeds where it must fail');
  else if (helmq.error) {
    notes.push(`helmq fails: ${helmq.error}`);
    if (isForeseeable(helmRun, helmqRun)) faults.push(...changesAtLastStep(helmqRun));
  }
  return { notes, faults };
}

/** Whether a dry run can see the fault. It cannot see a hook fail, nor judge a kind whose CRD comes with the chart. */
function isForeseeable(helmRun: Run, helmqRun: Run) {
  const storedNothing = (run: Run) => Object.keys(run.at(-1)!.stored).every((key) => key in run.at(-2)!.stored);
  const { error = '', live } = helmRun.at(-1)!;
  const isRefusal = /is invalid|failed to create typed patch/.test(error) && !/\bhooks?\b/i.test(error);
  const bringsCrds = Object.values(live).some((object) => isCrd(object) && isNew(object));
  return storedNothing(helmRun) || storedNothing(helmqRun) || (isRefusal && !bringsCrds);
}

/** CRDs aside, since those in `crds/` must go in before anything can be rendered. */
function changesAtLastStep(run: Run) {
  const [before, after] = run.slice(-2).map(({ live }) => filtered(live, (object) => !isCrd(object)));
  const keys = Object.keys({ ...before, ...after });
  return keys
    .filter((key) => !sameJson(before[key], after[key]))
    .map((key) => `${key}: helmq changed it, though a dry run can see the fault`);
}
