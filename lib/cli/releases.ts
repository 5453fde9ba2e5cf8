import type { CauseGroup, DeadRelease } from '../inspect/cause-groups.ts';
import {
  type FailureView,
  headlineOf,
  healthReasons,
  type Phase,
  type ReleaseDetail,
  type ReleaseView,
  titleOf,
} from '../inspect/release-view.ts';
import { roughly } from '../util/duration.ts';
import type { HealthStatus } from '../release/health.ts';
import { describeObject } from '../release/object.ts';
import { plainText } from '../util/text.ts';
import type { InCluster } from './fleet/rows.ts';
import { naming, paint, type Style } from './output.ts';
import { age, type Column, printFields, printTable } from './table.ts';
import { print } from './terminal.ts';
import { historyColumns } from './revisions.ts';

const phaseStyles: Record<Phase, Style> = {
  Failed: 'red',
  Unserved: 'yellow',
  Blocked: 'yellow',
  Retrying: 'yellow',
  RolledBack: 'yellow',
  Paused: 'magenta',
  Progressing: 'cyan',
  Uninstalling: 'cyan',
  Ready: 'green',
  Suspended: 'dim',
  Disowned: 'dim',
};

const healthStyles: Record<HealthStatus, Style> = {
  Healthy: 'green',
  Progressing: 'cyan',
  Unhealthy: 'red',
  Unknown: 'dim',
};

const namespaceColumn: Column<ReleaseView> = { title: 'NAMESPACE', text: ({ namespace }) => namespace };
const identityColumns: Column<ReleaseView>[] = [
  { title: 'NAME', text: ({ name }) => name },
  { title: 'KIND', text: ({ kind }) => kind },
];

const pauseColumn: Column<ReleaseView> = {
  title: 'PAUSED',
  text: ({ pause }) =>
    pause &&
    [pause.until ? `${roughly(Date.parse(pause.until) - Date.now())}-left` : 'yes', pause.waiting && 'waiting']
      .filter(Boolean)
      .join(','),
};

export function releaseColumns(withNamespace: boolean, withPauses = false): Column<ReleaseView>[] {
  return [
    ...(withNamespace ? [namespaceColumn] : []),
    ...identityColumns,
    { title: 'STATE', text: ({ state }) => state, style: ({ state }) => phaseStyles[state], isState: true },
    { title: 'REVISION', text: ({ revision }) => revision },
    { title: 'CHART', text: ({ chart }) => chart && `${chart.name}-${chart.version}`, wide: true },
    { title: 'RELEASE', text: ({ helmRelease: it }) => it && `${it.storageNamespace}/${it.name}`, wide: true },
    { title: 'AGE', text: ({ createdAt }) => age(createdAt) },
    {
      title: 'HEALTH',
      text: ({ health }) => health?.status,
      style: ({ health }) => healthStyles[health?.status ?? 'Unknown'],
    },
    ...(withPauses ? [pauseColumn] : []),
    { title: 'MESSAGE', text: headlineOf },
  ];
}

export const deadLetterColumns: Column<DeadRelease>[] = [
  namespaceColumn,
  ...identityColumns,
  { title: 'FAILURE', text: ({ failure }) => failure.kind, style: () => 'red', isState: true },
  { title: 'STEP', text: ({ failure }) => failure.step },
  { title: 'COUNT', text: ({ failure }) => failure.count, wide: true },
  { title: 'AGE', text: ({ deadLetteredAt }) => age(deadLetteredAt) },
  { title: 'CAUSE', text: ({ failure }) => failure.cause },
];

export const causeColumns: Column<CauseGroup>[] = [
  { title: 'ID', text: ({ id }) => id },
  { title: 'RELEASES', text: ({ releases }) => releases.length },
  { title: 'FAILURE', text: ({ kind }) => kind, style: () => 'red', isState: true },
  { title: 'STEP', text: ({ step }) => step },
  { title: 'AGE', text: ({ since }) => age(since) },
  { title: 'CAUSE', text: ({ cause }) => cause },
];

const clustersNamed = 3;

/** For the rows of `causeColumns`. Unless the table is wide, it names only the first few. */
export function clustersColumn(wide: boolean): Column<{ clusters?: string[] }> {
  return {
    title: 'CLUSTERS',
    text: ({ clusters = [] }) => {
      const more = wide ? 0 : clusters.length - clustersNamed;
      return (more > 0 ? [...clusters.slice(0, clustersNamed), `+${more}`] : clusters).join(',');
    },
  };
}

type Fields = Parameters<typeof printFields>[0];

function ago(time: string | null): string | undefined {
  return time ? `${age(time)} ago` : undefined;
}

export function failureFields({ kind, step, action, cause, hint, object, remedy, ...times }: FailureView): Fields {
  const when = times.count > 1 ? `${times.count} times, first ${ago(times.firstAt)}, last ` : '';
  return [
    ['Failure', `${kind} at the ${step} step${action ? ` of the ${action}` : ''}, ${when}${ago(times.lastAt)}`],
    ['Object', object && describeObject({ ...object, namespace: object.namespace ?? undefined })],
    ['Cause', cause, 'bold'],
    ['Hint', hint],
    ['Remedy', remedy && `${remedy.action} ${remedy.outcome}${remedy.message ? `: ${remedy.message}` : ''}`],
  ];
}

export function printDeadLetter(view: InCluster<DeadRelease>): void {
  printFields([
    ['Cluster', view.cluster],
    ['Release', titleOf(view)],
    ['Unserved', view.state === 'Unserved' ? view.message : undefined],
    ...failureFields(view.failure),
    ['Dead letter', ago(view.deadLetteredAt)],
  ]);
}

export function printDetail(detail: ReleaseDetail): void {
  const { state, health, chart, helmRelease, rollout, failure, nextPassAt, revisions, earlierFailures } = detail;
  const stored =
    helmRelease?.storageNamespace === helmRelease?.namespace ? '' : `, stored in ${helmRelease?.storageNamespace}`;
  const waiting = rollout?.waitingFor ? `, waiting for ${rollout.waitingFor}` : '';
  const isUnserved = state === 'Unserved';
  const idleUntil = isUnserved ? 'when helmq serves its kind again' : 'when an input changes';
  printFields([
    ['Release', titleOf(detail)],
    ['State', state, phaseStyles[state]],
    ['Message', failure && !isUnserved ? undefined : detail.message],
    ...(failure ? failureFields(failure) : []),
    ['Dead letter', ago(detail.deadLetteredAt)],
    ['Hold', detail.message === detail.rollback?.message ? undefined : detail.rollback?.message],
    ['Pause', detail.message === detail.pause?.message ? undefined : detail.pause?.message],
    [
      'Health',
      health && `${health.status}, for ${age(health.since)}`,
      health ? healthStyles[health.status] : undefined,
    ],
    ['Reason', health?.status === 'Healthy' ? undefined : health && healthReasons(health).join('\n')],
    ['Drift', detail.drift.join('\n')],
    [
      'Rollout',
      rollout && `${rollout.action} at the ${rollout.step} step, started ${ago(rollout.startedAt)}${waiting}`,
    ],
    ['Helm release', helmRelease && `${helmRelease.namespace}/${helmRelease.name}${stored}`],
    ['Chart', chart && `${chart.name} ${chart.version}${chart.appVersion ? ` (app ${chart.appVersion})` : ''}`],
    ['Objects', detail.objects.length || undefined],
    ['Warnings', detail.ready ? undefined : detail.warnings.join('\n')],
    ['Notes', detail.ready ? undefined : detail.notes.join('\n')],
    ['Last pass', ago(detail.lastPassAt)],
    ['Next pass', nextPassAt ? `in ${roughly(Date.parse(nextPassAt) - Date.now())}` : idleUntil],
  ]);
  printSection('Revisions', revisions, historyColumns);
  printSection('Earlier failures', earlierFailures, [
    { title: 'FAILURE', text: ({ kind }) => kind },
    { title: 'STEP', text: ({ step }) => step },
    { title: 'COUNT', text: ({ count }) => count },
    { title: 'AGE', text: ({ lastAt }) => age(lastAt) },
    { title: 'CAUSE', text: ({ cause }) => cause },
  ]);
}

function printSection<T>(title: string, rows: T[], columns: Column<T>[]): void {
  if (rows.length === 0) return;
  print(`\n${paint('bold', `${title}:`)}`);
  printTable(rows, columns, { indent: '  ' });
}

/** Stops a command that would ask a worker for something, or wait for one, when none will come. */
export function refuseUnserved(views: ReleaseView[]): void {
  const [first, ...others] = views.filter(({ state }) => state === 'Unserved');
  if (!first) return;
  const subject = others.length > 0 ? `${titleOf(first)} and ${others.length} more are` : `${titleOf(first)} is`;
  throw new Error(`${subject} Unserved: ${first.message}`);
}

/** `HelmChart apps/web redriven` */
export function printOutcome(view: InCluster<ReleaseView>, outcome: string): void {
  print(plainText(naming(view.cluster, `${titleOf(view)} ${outcome}`)));
}
