import assert from 'node:assert/strict';
import { afterEach, test } from 'node:test';
import { eventsReceiver, noticeReceivers } from '../../lib/alerts/receivers.ts';
import { startController } from '../../lib/hosts/process/controller.ts';
import { readHeartbeat } from '../../lib/records/heartbeat.ts';
import { outgoingSelector } from '../../lib/records/outgoing.ts';
import { startGateway } from '../support/aws/gateway.ts';
import { badImageWatches, failOnOneImage } from '../support/bad-image.ts';
import { echoChart, helmChart } from '../support/charts.ts';
import { eventually, lastingFailures, type Obj, useCluster } from '../support/cluster.ts';
import { useReleases } from '../support/flux.ts';
import { startHelmq } from '../support/helmq-process.ts';
import { startReceiver, summaryOf, urlSecret } from '../support/receivers.ts';
import { readFileSync } from 'node:fs';

const watches = badImageWatches();
const cluster = useCluster({ watches });
const scene = useReleases(cluster);

const stored = () => cluster.list('ConfigMap', cluster.records.namespace, outgoingSelector);
const waiting = async () => (await stored()).filter(({ data }) => data.message);
const allDelivered = () => eventually(async () => assert.deepEqual(await waiting(), []));
const failingWith = (text: string) => ({ 'templates/a.yaml': `{{ fail ${JSON.stringify(text)} }}` });
const runWith = (options: object, ...urls: string[]) =>
  cluster.runHelmq({ watches, ...options }, { receivers: noticeReceivers(urls, 'prod') });

afterEach(() => cluster.stopHelmq());

test('ten releases of three kinds that wait in vain for one image make one message, whoever delivers it', async () => {
  const receiver = await startReceiver();
  const options = { ...lastingFailures, notifyWindow: '1h' };
  await runWith(options, receiver.url);
  const resources = await failOnOneImage(cluster, scene);
  await cluster.failed(await cluster.apply(helmChart('default', 'other', failingWith('unrelated'))), /unrelated/);
  await eventually(async () => (await waiting()).length === 11);
  assert.deepEqual(receiver.accepted, []);

  // The window ends for two that run at once, as two runs of the watcher's function do.
  await runWith({ ...options, notifyWindow: '3s' }, receiver.url);
  const { settings, log, kube } = cluster.controller!.services;
  const receivers = noticeReceivers([receiver.url], 'prod');
  const second = await startController({ settings, log, connection: kube.connection, concurrency: 0, receivers });
  await allDelivered().finally(() => second.stop());
  assert.deepEqual(receiver.accepted.map(summaryOf).sort(), [
    'failing audit billing cart db edge feed geo home inbox jobs',
    'failing other',
  ]);
  const { text, releases, count } = receiver.accepted.find(({ count }) => count > 1);
  assert.deepEqual([count, new Set(releases.map(({ kind }: Obj) => kind)).size], [10, 3]);
  assert.match(
    text,
    /^10 releases are failing of one cause: .*Batch test-\d+\/audit[^]*pull image[^]*Deployment: prod/,
  );
  for (const resource of resources) await cluster.kube.delete(await cluster.addressOf(resource));
  for (const resource of resources) await cluster.delete(resource);
});

test('receivers that hang or refuse hold up nothing, show in doctor, and get every notice after a restart', async () => {
  const [good, hanging, refusing] = [await startReceiver(), await startReceiver(0), await startReceiver(403)];
  const urls = [hanging.url, refusing.url, good.url];
  await runWith({ notifyWindow: '0s' }, ...urls);
  const ns = await cluster.namespace();
  const resource = await cluster.apply(helmChart(ns, 'web', failingWith('no good')));
  await eventually(() => hanging.others.length > 0 && good.accepted.length > 0);
  await cluster.ready(await cluster.apply(helmChart(ns, 'web', echoChart)));
  await eventually(() => good.accepted.length === 2 && refusing.others.length > 2);
  assert.deepEqual(new Set(refusing.others.map(summaryOf)), new Set(['failing web']));

  // A run starts with a heartbeat.
  await runWith({ notifyWindow: '0s' }, ...urls);
  await eventually(
    async () => (await readHeartbeat(cluster.records))!.receivers!.filter(({ fault }) => fault).length === 2,
  );
  const doctor = await cluster.helmq('doctor');
  assert.match(
    doctor.stdout,
    /^receivers +warning +URL 1 has been failing for \w+, with 2 messages waiting: it gave no answer/m,
  );
  assert.match(doctor.stdout, /^receivers +warning +URL 2 has been failing .*: it answered 403 Forbidden$/m);
  assert.match(doctor.stdout, /^receivers +ok +URL 3: 0 messages waiting$/m);
  const shown = JSON.stringify([doctor, cluster.logs, await stored(), await readHeartbeat(cluster.records)]);
  for (const part of [urlSecret, hanging.host, refusing.host, good.host]) assert.ok(!shown.includes(`${part}`), part);

  await cluster.stopHelmq();
  hanging.status = refusing.status = 200;
  await runWith({ notifyWindow: '0s' }, ...urls);
  await allDelivered();
  for (const { accepted } of [good, hanging, refusing]) {
    assert.deepEqual(accepted.map(summaryOf), ['failing web', 'recovered web']);
  }
  await cluster.delete(resource);
});

test('a message that a receiver always refuses holds up no other release', async () => {
  const receiver = await startReceiver();
  receiver.statusFor = ({ text }) => (text.includes('offensive') ? 400 : 200);
  await runWith({ notifyWindow: '0s' }, receiver.url);
  const ns = await cluster.namespace();
  await cluster.apply(helmChart(ns, 'first', failingWith('offensive')));
  await eventually(() => receiver.others.length > 0);
  await cluster.apply(helmChart(ns, 'second', failingWith('harmless')));
  await eventually(() => receiver.accepted.length > 0);
  assert.deepEqual(receiver.accepted.map(summaryOf), ['failing second']);
  receiver.statusFor = () => 200;
  await allDelivered();
});

test('helmq run posts to --notify and HELMQ_NOTIFY, and gives a topic a notice for each release', async (t) => {
  const [byFlag, byVariable, aws] = [await startReceiver(), await startReceiver(), await startGateway()];
  t.after(() => aws.stop());
  const topic = 'arn:aws:sns:ap-south-1:111122223333:oncall';
  const withLogin = byFlag.url.replace('//', '//me:p%40ss@');
  const flags = ['--notify', withLogin, '--notify', topic, '--name=edge', '--notify-window=2s', `--watches=${watches}`];
  const helmq = startHelmq(['run', '--kubeconfig', cluster.sandbox.kubeconfig, '--log-format=json', ...flags], {
    HELMQ_NOTIFY: byVariable.url,
    ...{ AWS_ENDPOINT_URL: aws.url, AWS_ACCESS_KEY_ID: 'local', AWS_SECRET_ACCESS_KEY: 'local' },
  });
  t.after(() => helmq.stop());
  const ns = await cluster.namespace();
  await cluster.apply(helmChart(ns, 'loud', failingWith('<!channel> @here <@U123> & <https://a.invalid|b>')));
  await eventually(() => byFlag.accepted.length > 0 && byVariable.accepted.length > 0 && aws.notices().length > 0);
  await allDelivered();
  assert.equal(await helmq.stop(), 0);

  assert.deepEqual([byFlag.accepted.length, byFlag.accepted], [1, byVariable.accepted]);
  assert.equal(byFlag.requests[0]!.headers.authorization, `Basic ${btoa('me:p@ss')}`);
  const [{ text }] = byFlag.accepted;
  assert.match(
    text,
    new RegExp(`^HelmChart ${ns}/loud is failing\\.\n.*&lt;!channel&gt; @\u200bhere &lt;@U123&gt; &amp; `),
  );
  assert.doesNotMatch(text, /[<>]/);
  const [{ text: published, ...attributes }, ...more] = aws.notices();
  assert.deepEqual(attributes, {
    ...{ subject: `helmq: HelmChart ${ns}/loud is failing`, formatVersion: '1', event: 'failing', deployment: 'edge' },
    ...{ release: `helmcharts.helm.cattle.io/${ns}/loud`, kind: 'HelmChart', namespace: ns, failure: 'Permanent' },
  });
  assert.match(published, /<!channel>/);
  assert.deepEqual([more, aws.calls[0]!.region], [[], 'ap-south-1']);

  const lines = helmq.output
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const line = lines.find(({ release }) => release?.endsWith('/loud'));
  assert.deepEqual(Object.keys(line), ['timestamp', 'level', 'message', 'release', 'reason']);
  assert.doesNotMatch(
    helmq.output + JSON.stringify(await readHeartbeat(cluster.records)),
    new RegExp(`${urlSecret}|p%40ss`),
  );
});

test('what the first version of the format left waiting is delivered, and what is too old is not', async () => {
  const [receiver, flux] = [await startReceiver(), await startReceiver()];
  const receivers = [...noticeReceivers([receiver.url], 'prod'), eventsReceiver(flux.url)];
  const sample = readFileSync(new URL('../formats/outgoing-1.json', import.meta.url), 'utf8');
  const lately = new Date(Date.now() - 120_000).toISOString();
  const renewed = sample
    .replaceAll('2026-03-02T09:14:07.000Z', lately)
    .replace('receiver-0a1b2c3d', `receiver-${receivers[0]!.id}`);
  for (const item of JSON.parse(renewed).items) await cluster.apply(item);
  await cluster.runHelmq({ watches }, { receivers });
  await allDelivered();
  assert.deepEqual(receiver.accepted.map(summaryOf), ['failing waiting']);
  assert.deepEqual(
    flux.accepted.map(({ reason }) => reason),
    ['InstallSucceeded'],
  );
  await eventually(() => cluster.logs.some((line) => line.includes('gave up on 1 message that')));
});
