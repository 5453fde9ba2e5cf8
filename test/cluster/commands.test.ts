import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { SendMessageCommand } from '@aws-sdk/client-sqs';
import { parse } from 'yaml';
import { sqsClientFor } from '../../lib/queue/queues.ts';
import { packChart, startRepository } from '../support/chart-servers.ts';
import { caseChart, caseValues, echoChart, helmChart, jobHook, secret } from '../support/charts.ts';
import { eventually, useCluster } from '../support/cluster.ts';
import { helmRelease } from '../support/flux.ts';
import { startHelmq } from '../support/helmq-process.ts';
import { cells, commandsOn } from '../support/commands.ts';

const cluster = useCluster({ slowRetry: '1h' });

const broken = (ns, name) =>
  helmChart(ns, name, caseChart('template-error'), { valuesContent: caseValues('template-error') });
const valuesFrom = (name) => ({ valuesSecrets: [{ name, keys: ['values.yaml'] }] });
const { helmq, refused } = commandsOn(cluster);

describe('the commands', { concurrency: 4 }, () => {
  test('list and status show states and whole causes, in the shapes that the docs give', async () => {
    const ns = await cluster.namespace();
    await cluster.ready(await cluster.apply(helmChart(ns, 'web', echoChart)));
    await cluster.failed(await cluster.apply(broken(ns, 'routes')), /host/);

    const [headers, routes, web] = cells(await helmq('list', '-n', ns));
    assert.deepEqual(headers, ['NAME', 'KIND', 'STATE', 'REVISION', 'AGE', 'HEALTH', 'MESSAGE']);
    assert.deepEqual(web.toSpliced(4, 1), [
      'web',
      'HelmChart',
      'Ready',
      '1',
      'Healthy',
      'Revision 1 of app 0.1.0 is deployed',
    ]);
    assert.deepEqual(routes.slice(0, 4), ['routes', 'HelmChart', 'Failed', '-']);
    assert.match(routes[6], /routes\.yaml:7:27 .* can't evaluate field host/);
    const failed = cells(await helmq('list', '-A', '--state', 'failed', '--no-headers'));
    assert.deepEqual(
      failed.filter(([namespace]) => namespace === ns).map(([, name]) => name),
      ['routes'],
    );

    const { items } = JSON.parse(await helmq('list', '-n', ns, '-o', 'json'));
    const { createdAt, changedAt, health, ...ready } = items[1];
    assert.deepEqual(health, {
      status: 'Healthy',
      message: 'Every object is healthy',
      since: health.since,
      objects: [],
    });
    assert.ok(Date.parse(createdAt) <= Date.parse(changedAt) + 1000);
    assert.deepEqual(ready, {
      ...{ resource: 'helmcharts.helm.cattle.io', kind: 'HelmChart', namespace: ns, name: 'web' },
      ...{ state: 'Ready', ready: true, message: 'Revision 1 of app 0.1.0 is deployed', observedGeneration: 1 },
      helmRelease: { name: 'web', namespace: ns, storageNamespace: ns },
      ...{ revision: 1, chart: { name: 'app', version: '0.1.0', appVersion: null } },
      ...{ failure: null, pause: null, rollback: null, deadLetteredAt: null },
    });

    assert.match(
      await helmq('status', 'routes', '-n', ns),
      /^State: +Failed\nFailure: +Permanent at the render step.*\nCause: +\S+routes\.yaml:7:27\n/m,
    );
    const detail = parse(await helmq('status', 'HelmChart/routes', '-n', ns, '-o', 'yaml'));
    assert.deepEqual(detail.failure, items[0].failure);
    const docs = readFileSync(new URL('../../docs/cli.md', import.meta.url), 'utf8');
    for (const field of Object.keys({ ...detail, ...detail.failure })) assert.ok(docs.includes(`\`${field}\``), field);
  });

  test("a name is looked for in the context's namespace, and the error says where else it is or which kinds have it", async () => {
    const ns = await cluster.namespace();
    await cluster.ready(await cluster.apply(helmChart(ns, 'twin', echoChart)));
    await refused(new RegExp(`no release "twin" in namespace default: try -n ${ns}`), 'status', 'twin');

    const config = JSON.parse(readFileSync(cluster.sandbox.kubeconfig, 'utf8'));
    config.contexts.push({ name: 'team', context: { ...config.contexts[0].context, namespace: ns } });
    const kubeconfig = join(cluster.sandbox.directory, 'team.kubeconfig');
    writeFileSync(kubeconfig, JSON.stringify(config));
    assert.match(await helmq('status', 'twin', '--kubeconfig', kubeconfig, '--context', 'team'), /State: +Ready/);

    await cluster.failed(await cluster.apply(helmRelease(ns, 'twin', {})), /chart/);
    await refused(
      /say helmcharts\.helm\.cattle\.io\/twin or helmreleases\.helm\.toolkit\.fluxcd\.io\/twin/,
      'retry',
      'twin',
      '-n',
      ns,
    );
    assert.match(await helmq('status', 'hr/twin', '-n', ns), /Release: +HelmRelease/);
  });

  test('dead letters are listed once, grouped by cause, purged, and redriven to Ready', async (t) => {
    const ns = await cluster.namespace();
    const repository = await startRepository();
    t.after(() => repository.stop());
    repository.add(packChart(echoChart));
    repository.intercept = (_, response) => response.writeHead(503).end();
    const stranded = ['one', 'two'].map((name) =>
      helmChart(ns, name, undefined, { repo: repository.url, chart: 'app' }),
    );
    for (const resource of stranded) await cluster.apply(resource);
    for (const resource of stranded) await cluster.settled(resource, ({ state }) => state.failure?.deadLetteredAt);
    const bad = await cluster.apply(broken(ns, 'bad-template'));
    await cluster.failed(bad, /host/);

    const listed = cells(await helmq('dlq', 'list', '--no-headers')).filter(([namespace]) => namespace === ns);
    assert.deepEqual(
      listed.map((row) => row.slice(1, 5)),
      [
        ['bad-template', 'HelmChart', 'Permanent', 'render'],
        ['one', 'HelmChart', 'Transient', 'source'],
        ['two', 'HelmChart', 'Transient', 'source'],
      ],
    );
    assert.match(await helmq('dlq', 'show', 'bad-template'), /\n +can't evaluate field host in type interface \{\}\n/);
    const { items: groups } = JSON.parse(await helmq('dlq', 'list', '-n', ns, '--by-cause', '-o', 'json'));
    assert.deepEqual(
      groups.map(({ releases }) => releases.map(({ name }) => name)),
      [['one', 'two'], ['bad-template']],
    );

    await refused(/say what to purge/, 'dlq', 'purge');
    assert.equal(await helmq('dlq', 'purge', 'bad-template', '-n', ns), `HelmChart ${ns}/bad-template purged\n`);
    await refused(/is not a dead letter: it is Failed/, 'dlq', 'redrive', 'bad-template', '-n', ns);
    repository.intercept = undefined;
    await helmq('dlq', 'redrive', '--cause', groups[0].id);
    for (const resource of stranded) await cluster.ready(resource);
    assert.deepEqual(JSON.parse(await helmq('dlq', 'list', '-n', ns, '-o', 'json')), { items: [] });

    await helmq('retry', 'bad-template', '-n', ns);
    await cluster.settled(bad, ({ state }) => state.failure.count === 2);
    assert.equal(await helmq('dlq', 'redrive', '--all', '-n', ns), `HelmChart ${ns}/bad-template redriven\n`);
  });

  test("no output holds a Secret's value or a terminal's escape, and peek shows a garbled message too", async () => {
    const ns = await cluster.namespace();
    await cluster.apply(secret(ns, 'values', { 'values.yaml': 'password: MARKER-71xq0z' }));
    const chart = {
      'templates/a.yaml':
        '{{ fail (printf "loud \\x1b[2J \\u009b \\u202e %s %s" .Values.password (b64enc .Values.password)) }}',
    };
    await cluster.failed(await cluster.apply(helmChart(ns, 'loud', chart, valuesFrom('values'))), /loud/);
    const { queueUrl } = cluster.controller.services.queues.location;
    const sqs = sqsClientFor(new URL(queueUrl).origin);
    await sqs.send(new SendMessageCommand({ QueueUrl: queueUrl, MessageBody: 'nonsense \u009b' }));
    sqs.destroy();

    // The dead-letter pass hides the messages while it looks at them.
    const peeked = await eventually(async () => {
      const table = await helmq('dlq', 'peek', '-n', ns);
      assert.match(table, /^garbled .* the message is not JSON: nonsense \\u009b$/m);
      assert.match(table, new RegExp(`^dead-letter +${ns}/loud `, 'm'));
      return table;
    });
    const outputs = [peeked];
    for (const line of [
      'list',
      'status loud',
      'status loud -o yaml',
      'dlq list -o json',
      'dlq show loud',
      'wait loud',
    ]) {
      const { stdout, stderr } = await cluster.helmq(...line.split(' '), '-n', ns);
      outputs.push(stdout + stderr);
    }
    for (const output of outputs) {
      assert.match(output, /loud \\u001b\[2J \\u009b \\u202e/);
      assert.doesNotMatch(output, /MARKER|TUFSS0VS|[^\P{Cc}\n]|\p{Bidi_Control}/u);
    }
  });

  test('wait shows the steps and ends on the present inputs: 0 when Ready, and 1 when failed', async () => {
    const ns = await cluster.namespace();
    const chart = {
      'templates/hook.yaml': jobHook('migrate', 'pre-install', 'sim-slow-8'),
      'templates/check.yaml': '{{ if .Values.bad }}{{ fail "a bad value" }}{{ end }}',
    };
    await cluster.apply(helmChart(ns, 'app', chart, valuesFrom('values')));
    const waiting = startHelmq(['wait', 'app', '-n', ns], { KUBECONFIG: cluster.sandbox.kubeconfig });
    await waiting.printed(/Blocked: .*Secret/);
    await cluster.apply(secret(ns, 'values', { 'values.yaml': 'bad: false' }));
    assert.equal(await waiting.ended, 0);
    assert.match(waiting.output, /install of revision 1: pre-hooks, for .*app-migrate[^]*app is Ready: Revision 1 of/);

    await cluster.apply(secret(ns, 'values', { 'values.yaml': 'bad: true' }));
    const failed = await cluster.helmq('wait', 'app', '-n', ns);
    assert.match(failed.stdout, /app is Failed\n[^]*Cause: .*a bad value/);
    assert.equal(failed.code, 1);
    await refused(/there is no resource "typo"/, 'wait', 'typo', '-n', ns);
  });

  test('once disown returns, deleting the resource uninstalls nothing and Helm can upgrade', async () => {
    const ns = await cluster.namespace();
    const resource = await cluster.apply(helmChart(ns, 'app', echoChart));
    await cluster.ready(resource);
    assert.match(await helmq('disown', 'app', '-n', ns), /disowned: its release stays installed/);
    assert.equal((await cluster.get(resource)).metadata.finalizers, undefined);
    await refused(/is disowned, so helmq will not try it\n$/, 'retry', 'app', '-n', ns);
    await cluster.ready(await cluster.apply(helmChart(ns, 'other', echoChart)));
    await refused(/is disowned, .*\nnote: none of the releases .* was retried/, 'retry', 'other', 'app', '-n', ns);

    await cluster.delete(resource);
    const archive = join(cluster.sandbox.directory, 'disowned.tgz');
    writeFileSync(archive, packChart(echoChart));
    await cluster.helm('upgrade', 'app', archive, '-n', ns, '--set', 'by=helm');
    assert.equal((await cluster.find('ConfigMap', ns, 'app')).data.values, '{"by":"helm"}');
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:superseded', '2:deployed']);
  });

  test('doctor finds the queues with no flags', async () => {
    const { healthy, checks } = JSON.parse(await eventually(() => helmq('doctor', '-o', 'json')));
    assert.equal(healthy, true);
    assert.deepEqual(
      checks.filter(({ name, status }) => name !== 'releases' && status !== 'ok'),
      [],
    );
    const { queueUrl } = cluster.controller.services.queues.location;
    assert.equal(
      checks.find(({ name }) => name === 'queues').message.replace(/\b\d+ /g, 'N '),
      `work: N waiting, N in flight, N delayed (${queueUrl})`,
    );
  });
});
