import { Duration, Stack } from 'aws-cdk-lib';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { ILogGroup } from 'aws-cdk-lib/aws-logs';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { type MetricName, metricNamespace } from '../lib/aws/deployment.ts';

export interface MonitoringProps {
  name: string;
  topic: ITopic;
  workQueue: IQueue;
  deadLetterQueue: IQueue;
  functions: Record<'reconcile' | 'watcher' | 'deadLetters', IFunction>;
  reconcileLogs: ILogGroup;
  hasDashboard: boolean;
}

const { ComparisonOperator, TreatMissingData } = cloudwatch;
const period = Duration.minutes(5);

function metricsOf({ name, workQueue, functions }: MonitoringProps): Record<Signal, cloudwatch.IMetric> {
  const own = (metricName: MetricName, statistic: string): cloudwatch.Metric =>
    new cloudwatch.Metric({
      namespace: metricNamespace,
      metricName,
      dimensionsMap: { service: name },
      statistic,
      period,
    });
  const ofFunctions = (metric: 'Errors' | 'Throttles'): Record<string, cloudwatch.IMetric> =>
    Object.fromEntries(
      Object.entries(functions).map(([id, fn]) => [`${id}${metric}`, fn.metric(metric, { statistic: 'Sum' })]),
    );
  const total = (label: string, usingMetrics: Record<string, cloudwatch.IMetric>): cloudwatch.IMetric => {
    const expression = Object.keys(usingMetrics)
      .map((id) => `FILL(${id}, 0)`)
      .join(' + ');
    return new cloudwatch.MathExpression({ label, expression, usingMetrics, period });
  };
  return {
    heartbeats: own('WatcherHeartbeats', 'Sum'),
    releases: own('Releases', 'Maximum'),
    failing: own('FailingReleases', 'Maximum'),
    enqueued: own('Enqueued', 'Sum'),
    silent: own('SilentClusters', 'Minimum'),
    age: workQueue.metricApproximateAgeOfOldestMessage({ period }),
    errors: total('Errors', { ...ofFunctions('Errors'), unhandled: own('UnhandledMessages', 'Sum') }),
    throttles: total('Throttles', ofFunctions('Throttles')),
  };
}

type Signal = 'heartbeats' | 'releases' | 'failing' | 'enqueued' | 'silent' | 'age' | 'errors' | 'throttles';

type AlarmDefinition = Partial<cloudwatch.CreateAlarmOptions> & { signal: Signal };

const clusterAlarm: AlarmDefinition = {
  signal: 'silent',
  alarmDescription:
    'A cluster has had no heartbeat for 5 minutes. Its notice has the cause. Run helmq doctor --all-contexts.',
  // When all are silent, WatcherSilent goes off.
  treatMissingData: TreatMissingData.IGNORE,
};

const alarms: Record<string, AlarmDefinition> = {
  WatcherSilent: {
    signal: 'heartbeats',
    alarmDescription:
      "The watcher has had no heartbeat for 5 minutes, so changes go unseen. Run helmq doctor, and read the watcher's log.",
    comparisonOperator: ComparisonOperator.LESS_THAN_THRESHOLD,
    treatMissingData: TreatMissingData.BREACHING,
  },
  ReleasesFailing: {
    signal: 'failing',
    alarmDescription: 'Releases have been failing for 30 minutes. Run helmq list -A, then helmq explain.',
    // Each failure has its own notice at once. This one says that nobody has acted.
    evaluationPeriods: 6,
    // A silent watcher does not mean that they have recovered.
    treatMissingData: TreatMissingData.IGNORE,
  },
  QueueBehind: {
    signal: 'age',
    alarmDescription: 'A message has waited for 15 minutes. Look for errors and throttles, or raise concurrency.',
    threshold: 15 * 60,
  },
  FunctionErrors: {
    signal: 'errors',
    alarmDescription:
      "A function crashed, timed out or could not reach the cluster. A release's own failure never counts here. Read the functions' logs.",
    // Lambda dates an error at the start of its invocation, which may have lasted 15 minutes.
    evaluationPeriods: 5,
    datapointsToAlarm: 1,
  },
  FunctionThrottles: {
    signal: 'throttles',
    alarmDescription: "Lambda refused invocations. Raise the account's concurrency quota, or lower concurrency.",
  },
};

/** The alarms, which report to the topic, and the dashboard. */
export class Monitoring extends Construct {
  readonly alarms: cloudwatch.Alarm[] = [];
  readonly dashboard?: cloudwatch.Dashboard;
  readonly #props: MonitoringProps;
  readonly #metrics: Record<Signal, cloudwatch.IMetric>;

  constructor(scope: Construct, id: string, props: MonitoringProps) {
    super(scope, id);
    this.#props = props;
    this.#metrics = metricsOf(props);
    for (const [alarmId, definition] of Object.entries(alarms)) this.#addAlarm(alarmId, definition);
    if (props.hasDashboard) this.dashboard = this.#addDashboard();
  }

  /** For a fleet. */
  watchClusters(): void {
    this.#addAlarm('ClusterSilent', clusterAlarm);
    const left = [this.#metrics.silent];
    this.dashboard?.addWidgets(new cloudwatch.GraphWidget({ title: 'Silent clusters', left, width: 24, height: 3 }));
  }

  #alarmName(alarmId: string): string {
    return `helmq-${this.#props.name}-${alarmId}`;
  }

  #addAlarm(alarmId: string, { signal, ...options }: AlarmDefinition): void {
    const alarm = new cloudwatch.Alarm(this, alarmId, {
      alarmName: this.#alarmName(alarmId),
      metric: this.#metrics[signal],
      threshold: 1,
      evaluationPeriods: 1,
      treatMissingData: TreatMissingData.NOT_BREACHING,
      ...options,
    });
    this.alarms.push(alarm);
    alarm.addAlarmAction(new SnsAction(this.#props.topic));
    if (signal !== 'heartbeats') return;
    alarm.addOkAction(new SnsAction(this.#props.topic));
    // It would otherwise go off between a first deployment and the watcher's first run.
    (alarm.node.defaultChild as cloudwatch.CfnAlarm).warmUpConfiguration = { warmUpPeriodDurationInMinutes: 10 };
  }

  #addDashboard(): cloudwatch.Dashboard {
    const { name, workQueue, deadLetterQueue, functions, reconcileLogs } = this.#props;
    const metrics = this.#metrics;
    const graph = (title: string, left: cloudwatch.IMetric[], right?: cloudwatch.IMetric[]): cloudwatch.IWidget =>
      new cloudwatch.GraphWidget({ title, left, right, width: 8 });
    const { reconcile } = functions;
    const named = Object.keys(alarms).map((each) =>
      cloudwatch.Alarm.fromAlarmName(this, `${each}Name`, this.#alarmName(each)),
    );
    return new cloudwatch.Dashboard(this, 'Dashboard', {
      // Dashboards of every region share their names.
      dashboardName: `helmq-${name}-${Stack.of(this).region}`,
      widgets: [
        [new cloudwatch.AlarmStatusWidget({ title: 'Alarms', alarms: named, width: 24, height: 2 })],
        [
          graph('Releases', [metrics.releases], [metrics.failing]),
          graph('Watcher', [metrics.enqueued], [metrics.heartbeats]),
          graph('Work queue', [workQueue.metricApproximateNumberOfMessagesVisible()], [metrics.age]),
        ],
        [
          graph('Passes', [reconcile.metricInvocations()], [reconcile.metricDuration({ statistic: 'p95' })]),
          graph('Errors and throttles', [metrics.errors, metrics.throttles]),
          graph('Dead letters', [deadLetterQueue.metricApproximateNumberOfMessagesVisible()]),
        ],
        [
          new cloudwatch.LogQueryWidget({
            title: 'Latest failures',
            logGroupNames: [reconcileLogs.logGroupName],
            queryLines: [
              'fields @timestamp, cluster, release, reason, message, error',
              'filter level in ["WARN", "ERROR"]',
              'sort @timestamp desc',
              'limit 50',
            ],
            width: 24,
          }),
        ],
      ],
    });
  }
}
