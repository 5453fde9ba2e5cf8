import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { deploymentTemplate, jobHook } from '../support/charts.ts';
import { eventually, type Obj, useCluster } from '../support/cluster.ts';
import { useReleases } from '../support/flux.ts';
import { helmDeploy } from '../support/helm-oracle.ts';
import { crdOf } from '../support/widgets.ts';

const cluster = useCluster();
const scene = useReleases(cluster);

const legacy = { waitStrategy: { name: 'legacy' } };
const jobSpec = (image: string, spec: object = {}) => JSON.parse(jobHook('', '', image, {}, spec)).spec;
const object = (apiVersion: string, kind: string, spec: object, rest: object = {}) =>
  JSON.stringify({ apiVersion, kind, metadata: { name: 'app' }, spec, ...rest });
const fleetingJob = object('batch/v1', 'Job', jobSpec('{{ .Values.job }}', { ttlSecondsAfterFinished: 0 }));
const eventsOfJobs = async (ns: string) =>
  (await cluster.list('Event', ns)).filter(({ involvedObject }) => involvedObject.kind === 'Job');

describe('waiting', { concurrency: 4 }, () => {
  test('a Deployment that the chart or a person has paused is not waited for', async () => {
    const paused = '{{ if .Values.paused }}  paused: true{{ end }}';
    const { ns, apply } = await scene({ 'templates/app.yaml': deploymentTemplate + paused });
    await cluster.ready(await apply({ values: { paused: true } }), 1);
    await cluster.ready(await apply(), 2);
    await cluster.patch(await cluster.find('apps/v1/Deployment', ns, 'app'), { spec: { paused: true } });
    await cluster.ready(await apply({ values: { image: 'next' } }), 3);
  });

  test('a Job is judged by how it ended, and not by an earlier one of its name', async () => {
    const { ns, apply } = await scene({ 'templates/job.yaml': fleetingJob });
    const gone = () => eventually(async () => !(await cluster.find('batch/v1/Job', ns, 'app')));
    await cluster.ready(await apply({ values: { job: 'good' } }), 1);
    await gone();
    await cluster.failed(await apply({ values: { job: 'sim-slow-1-sim-fail' } }), /app failed: BackoffLimitExceeded/);
    await gone();
    await cluster.ready(await apply({ values: { job: 'sim-slow-1' } }), 3);
  });

  test('a Job that a person deletes has not finished, TTL or not', async () => {
    const { ns, apply } = await scene({ 'templates/job.yaml': fleetingJob });
    const values = { job: 'sim-hang' };
    await apply({ values });
    await eventually(async () => (await eventsOfJobs(ns)).length > 0);
    await cluster.delete(await cluster.find('batch/v1/Job', ns, 'app'));
    await cluster.failed(
      await apply({ values, timeout: '1s' }),
      /Job .*app was not ready within 1s: it was deleted before it finished/,
    );
  });

  const template = (image: string) => ({
    metadata: { labels: { app: 'a' } },
    spec: { containers: [{ name: 'main', image }] },
  });
  const workload = (kind: string, image: string, spec: object = {}) =>
    object('apps/v1', kind, { selector: { matchLabels: { app: 'a' } }, template: template(image), ...spec });
  const lenient = { strategy: { rollingUpdate: { maxUnavailable: 1 } } };
  const cases: [string, string, RegExp?][] = [
    ['a Deployment', workload('Deployment', 'app')],
    ['a Deployment that may lack its Pod', workload('Deployment', 'sim-hang', lenient)],
    ['a Deployment that may not', workload('Deployment', 'sim-crash'), /Deployment .*app was not ready/],
    ['a DaemonSet that may lack its Pod', workload('DaemonSet', 'sim-hang')],
    ['a StatefulSet', workload('StatefulSet', 'app')],
    ['a Job that fails', object('batch/v1', 'Job', jobSpec('sim-fail')), /Job .*app failed/],
    ['a Job with no number of completions', object('batch/v1', 'Job', jobSpec('sim-hang', { parallelism: 1 }))],
    ['a Pod that ends', object('v1', 'Pod', jobSpec('app').template.spec), /Pod .*app was not ready/],
    ['a LoadBalancer', object('v1', 'Service', { type: 'LoadBalancer', ports: [{ port: 80 }] })],
  ];
  for (const [name, manifest, cause] of cases) {
    test(`legacy ${cause ? 'fails' : 'passes'} ${name}, as Helm does`, async () => {
      const timeout = cause?.source.includes('not ready') ? '3s' : '60s';
      const flags = [
        '-n',
        await cluster.namespace(),
        '--wait=legacy',
        '--wait-for-jobs',
        `--timeout=${cause ? '3s' : '60s'}`,
      ];
      const release = await (await scene({ 'templates/app.yaml': manifest })).apply({ ...legacy, timeout });
      const byHelm = helmDeploy(cluster.sandbox.kubeconfig, 'app', manifest, flags);
      await (cause ? assert.rejects(byHelm, /deadline|job is failed/) : byHelm);
      await (cause ? cluster.failed(release, cause, 'Unhealthy') : cluster.ready(release, 1));
    });
  }

  test('legacy passes a custom resource that is not Ready, in a rollback too', async () => {
    const status = { conditions: [{ type: 'Ready', status: 'False' }] };
    const { ns, apply } = await scene({
      'crds/widget.yaml': JSON.stringify(crdOf('legacy.example.com')),
      'templates/widget.yaml': object('legacy.example.com/v1', 'Widget', {}, { status }),
      'templates/hook.yaml': jobHook('hook', 'post-upgrade', 'sim-fail'),
    });
    await cluster.ready(await apply(legacy), 1);
    const release = await apply({
      ...legacy,
      values: { a: 1 },
      upgrade: { remediation: { remediateLastFailure: true } },
    });
    await cluster.settled(release, ({ state }) => state.failure?.remedy?.outcome === 'succeeded');
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:superseded', '2:failed', '3:deployed']);
  });
});

test('Jobs that end and go while helmq is away are judged by their Events, or by there being none', async () => {
  const suspended = { suspend: true, ttlSecondsAfterFinished: 0 };
  const start = async (image: string, isHook = false) => {
    const job = isHook
      ? jobHook('job', 'pre-install', image, {}, suspended)
      : object('batch/v1', 'Job', jobSpec(image, suspended));
    const { apply } = await scene({ 'templates/job.yaml': job });
    const release = await apply();
    await cluster.settled(release, ({ state }) => state.waitingFor);
    return release;
  };
  const all = await Promise.all([start('good'), start('sim-fail'), start('good'), start('good', true)]);
  const [good, bad, forgotten, forgottenHook] = all;
  await cluster.stopHelmq();
  for (const { metadata } of all) {
    const [job] = await cluster.list('batch/v1/Job', metadata.namespace);
    await cluster.patch({ apiVersion: 'batch/v1', kind: 'Job', ...job }, { spec: { suspend: false } });
  }
  const isEnd = ({ reason }: Obj) => /Completed|BackoffLimitExceeded/.test(reason);
  for (const { metadata } of all) {
    await eventually(async () => (await cluster.list('batch/v1/Job', metadata.namespace)).length === 0);
    await eventually(async () => (await eventsOfJobs(metadata.namespace)).some(isEnd));
  }
  for (const { metadata } of [forgotten, forgottenHook]) {
    for (const event of await eventsOfJobs(metadata.namespace))
      await cluster.delete({ apiVersion: 'v1', kind: 'Event', ...event });
  }
  await cluster.runHelmq();
  await cluster.ready(good, 1);
  await cluster.failed(bad, /app failed: BackoffLimitExceeded: .*ttlSecondsAfterFinished has since removed it/);
  await cluster.ready(forgotten, 1);
  await cluster.failed(forgottenHook, /hook Job .* no Event says how it ended/);
});
