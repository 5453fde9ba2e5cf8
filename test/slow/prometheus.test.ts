// Debian's Prometheus scrapes `helmq run`, under the rules that the package ships.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { parse, stringify } from 'yaml';
import { annotated, deploymentTemplate, echoChart, helmChart } from '../support/charts.ts';
import { eventually, type Obj, run, useCluster } from '../support/cluster.ts';
import { freeAddresses } from '../support/flux-controllers.ts';
import { startHelmqRun } from '../support/helmq-process.ts';
import { scratchFolder, writeFiles } from '../support/operators.ts';
import { startPeer } from '../support/peers.ts';
import { startReceiver } from '../support/receivers.ts';

const rulesFile = new URL('../../monitoring/alerts.yaml', import.meta.url).pathname;
const rules: Obj[] = parse(readFileSync(rulesFile, 'utf8')).groups.flatMap((group: Obj) => group.rules);
const folder = scratchFolder();
const refusing = await startReceiver(500);

async function promtool(args: string[], input?: string) {
  const { code, stdout, stderr } = await run('promtool', args, {}, input);
  assert.equal(code, 0, stdout + stderr);
}

describe('helmq run --listen', () => {
  let helmq: Awaited<ReturnType<typeof startHelmqRun>>;
  let prometheus: Awaited<ReturnType<typeof startPeer>>;
  let url: string, api: string;
  after(() => Promise.all([prometheus?.stop(), helmq?.stop()]));
  const cluster = useCluster(false);

  const ask = async (path: string): Promise<Obj> => ((await (await fetch(`${api}/${path}`)).json()) as Obj).data;
  const query = async (expression: string): Promise<number[]> =>
    (await ask(`query?query=${encodeURIComponent(expression)}`)).result.map(({ value }: Obj) => Number(value[1]));
  const shows = (expression: string, ...values: number[]) =>
    eventually(async () => assert.deepEqual(await query(expression), values, expression));
  const firing = async (): Promise<Obj[]> =>
    (await ask('alerts')).alerts.filter(({ state }: Obj) => state === 'firing');

  before(async () => {
    await cluster.init();
    const flags = ['--listen=127.0.0.1:0', `--notify=${refusing.url}`, '--notify-window=0s'];
    helmq = await startHelmqRun(cluster.sandbox.kubeconfig, ...flags);
    url = await helmq.printed(/listening="(.*?)"/);
    const config = {
      global: { scrape_interval: '4s', evaluation_interval: '1s' },
      rule_files: [rulesFile],
      scrape_configs: [{ job_name: 'helmq', honor_labels: true, static_configs: [{ targets: [new URL(url).host] }] }],
    };
    writeFiles(folder, { 'prometheus.yml': stringify(config) });
    const [address] = await freeAddresses(1);
    const paths = [`--config.file=${join(folder, 'prometheus.yml')}`, `--storage.tsdb.path=${join(folder, 'data')}`];
    prometheus = await startPeer('prometheus', [...paths, `--web.listen-address=${address}`], {}, 'Server is ready');
    api = `http://${address}/api/v1`;
  });

  test('serves three paths, and nothing else', async () => {
    const statusOf = async (path: string, method = 'GET') => (await fetch(url + path, { method })).status;
    await eventually(async () => (await statusOf('/readyz')) === 200);
    const paths = ['/healthz', '/metrics?a=b', '/', '/metrics/', '/api/releases', '/debug/pprof'];
    assert.deepEqual(await Promise.all(paths.map((path) => statusOf(path))), [200, 200, 404, 404, 404, 404]);
    assert.equal(await statusOf('/metrics', 'POST'), 405);
  });

  test('a port that is taken stops a second helmq with the cause', async () => {
    const { code, stderr } = await cluster.helmq('run', `--listen=${new URL(url).host}`);
    assert.match(stderr, /^error: cannot listen on 127\.0\.0\.1:\d+: .*EADDRINUSE/);
    assert.equal(code, 1);
  });

  test('a rule fires for a failing release, and for no other', async () => {
    const crashing = helmChart(
      'default',
      'crashing',
      { 'templates/a.yaml': deploymentTemplate },
      { set: { image: 'sim-crash' } },
    );
    await cluster.apply(annotated(crashing, { wait: 'false' }));
    await cluster.apply(helmChart('default', 'fine', echoChart));
    await cluster.apply(helmChart('default', 'broken', { 'templates/a.yaml': '{{ fail "no good" }}' }));
    await shows('helmq_releases{state="Ready",health=~"Healthy|Unhealthy"}', 1, 1);
    await shows('helmq_release_unhealthy{name="crashing"}', 1);
    await shows('helmq_release_failing{state="Failed",failure="Permanent",step="render"}', 1);
    await shows('sum(helmq_releases)', 3);
    await eventually(async () => (await firing()).length > 0);
    const [{ labels, annotations }, ...others] = await firing();
    assert.deepEqual(others, []);
    assert.deepEqual(labels, {
      ...{ alertname: 'HelmqReleaseFailed', severity: 'critical', job: 'helmq' },
      ...{ resource: 'helmcharts.helm.cattle.io', kind: 'HelmChart', namespace: 'default', name: 'broken' },
    });
    assert.equal(annotations.description, 'Run: helmq explain broken -n default');
  });

  test('the queues, the passes, the watcher and the receivers are measured', async () => {
    await shows('sum(helmq_queue_messages{queue="dead_letters"})', 1);
    await shows('helmq_queue_oldest_message_age_seconds', 0);
    await shows('helmq_render_duration_seconds_count >= bool 3', 1);
    await shows('helmq_pass_duration_seconds_sum > bool helmq_render_duration_seconds_sum', 1);
    await shows('time() - helmq_watcher_heartbeat_timestamp_seconds < bool 60', 1);
    await shows('helmq_receiver_failing{receiver="URL 1"} + helmq_receiver_waiting_messages', 2);
  });

  test('a pause of the cluster shows at once, with its time', async () => {
    const before = Date.now() / 1000;
    assert.equal((await cluster.helmq('pause', '--all', '-A')).code, 0);
    await shows('sum(helmq_releases{state="Paused"})', 2);
    await shows(`${before} < bool helmq_oldest_hold_timestamp_seconds{hold="pause"}`, 1);
    assert.match((await cluster.helmq('doctor')).stdout, /^pauses +warning +the whole cluster is paused by /m);
    assert.equal((await cluster.helmq('resume', '--all', '-A')).code, 0);
    await shows('helmq_oldest_hold_timestamp_seconds');
  });

  test('promtool passes the metrics, and each that a rule or the manual names is among them', async () => {
    const text = await (await fetch(`${url}/metrics`)).text();
    await promtool(['check', 'metrics'], text);
    const namesIn = (source: string, pattern: RegExp) => new Set(source.match(pattern));
    const served = namesIn(text, /(?<=# TYPE )helmq_\w+/g);
    assert.deepEqual(namesIn(readFileSync(rulesFile, 'utf8'), /helmq_\w+/g).difference(served), new Set());
    assert.deepEqual(
      namesIn(readFileSync(new URL('../../docs/alerts.md', import.meta.url), 'utf8'), /helmq_\w+/g),
      served,
    );
  });

  test('the alert ends with the failure', async () => {
    await cluster.apply(helmChart('default', 'broken', echoChart));
    await shows('helmq_release_failing');
    await eventually(async () => (await firing()).length === 0);
  });
});

const release = 'job="helmq",kind="HelmChart",namespace="apps",name="web"';
/** For each rule: a series that sets it off, the minutes that this takes, and a series that never does. */
const cases: Record<string, [series: string, values: string, minutes: number, quiet: [string, string]]> = {
  HelmqReleaseFailed: [
    `helmq_release_failing{${release},state="Failed"}`,
    '_ 1x2000',
    1,
    ['helmq_release_failing{state="Retrying"}', '1x2000'],
  ],
  HelmqReleaseStuck: [
    `helmq_release_failing{${release},state="Blocked"}`,
    '1x2000',
    15,
    ['helmq_release_failing{state="Suspended"}', '1x2000'],
  ],
  HelmqReleaseUnhealthy: [
    `helmq_release_unhealthy{${release},state="Ready"}`,
    '1x2000',
    5,
    ['helmq_release_unhealthy{state="Failed"}', '1x2000'],
  ],
  HelmqHeldTooLong: [
    'helmq_oldest_hold_timestamp_seconds{hold="pause"}',
    '0x2000',
    24 * 60 + 1,
    ['helmq_oldest_hold_timestamp_seconds{hold="rollback"}', '0+60x2000'],
  ],
  HelmqReleasesUnserved: [
    'helmq_releases{state="Unserved",health="None"}',
    '2x2000',
    15,
    ['helmq_releases{job="b",state="Unserved"}', '0x2000'],
  ],
  HelmqDown: ['up{job="helmq"}', '1 0x2000', 6, ['up{job="other"}', '1x2000']],
  HelmqWatcherSilent: [
    'helmq_watcher_heartbeat_timestamp_seconds',
    '0x2000',
    5,
    ['helmq_watcher_heartbeat_timestamp_seconds{job="b"}', '0+60x2000'],
  ],
  HelmqWatchFailing: [
    'helmq_watcher_failing{resource="secrets"}',
    '1x2000',
    10,
    ['helmq_watcher_failing{resource="b"}', '1 stale'],
  ],
  HelmqQueueBehind: [
    'helmq_queue_oldest_message_age_seconds',
    '700x2000',
    5,
    ['helmq_queue_oldest_message_age_seconds{job="b"}', '500x2000'],
  ],
  HelmqReceiverFailing: [
    'helmq_receiver_failing{receiver="URL 1"}',
    '1x2000',
    10,
    ['helmq_receiver_failing{receiver="URL 2"}', '0x2000'],
  ],
};

test('promtool passes the rules, and each fires after its time and not before', async () => {
  await promtool(['check', 'rules', rulesFile]);
  assert.deepEqual(
    Object.keys(cases),
    rules.map(({ alert }) => alert),
  );
  const tests = Object.entries(cases).map(([alert, [series, values, minutes, quiet]]) => {
    const expr = `count(ALERTS{alertname="${alert}",alertstate="firing"})`;
    return {
      interval: '1m',
      input_series: [
        { series, values },
        { series: quiet[0], values: quiet[1] },
      ],
      promql_expr_test: [
        { expr, eval_time: `${minutes - 1}m`, exp_samples: [] },
        ...[minutes, minutes + 20].map((at) => ({
          expr,
          eval_time: `${at}m`,
          exp_samples: [{ labels: '{}', value: 1 }],
        })),
      ],
    };
  });
  writeFiles(folder, { 'rules.test.yaml': stringify({ rule_files: [rulesFile], tests }) });
  await promtool(['test', 'rules', join(folder, 'rules.test.yaml')]);
});

test('the runbook has every alert', () => {
  const runbook = readFileSync(new URL('../../docs/operations.md', import.meta.url), 'utf8');
  assert.deepEqual(
    rules.filter(({ alert }) => !runbook.includes(`| \`${alert}\` |`)),
    [],
  );
});
