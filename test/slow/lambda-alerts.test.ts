// The stack with `notifySecret`, `notifyTopics` and `eventsAddr`, under AWS's runtime client.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { readHeartbeat } from '../../lib/records/heartbeat.ts';
import { LocalStack } from '../support/aws/local-stack.ts';
import { account, region } from '../support/aws/template.ts';
import { helmChart } from '../support/charts.ts';
import { eventually, type Obj, useCluster } from '../support/cluster.ts';
import { helmRelease, helmRepository, fromRepository } from '../support/flux.ts';
import { startReceiver, summaryOf, urlSecret } from '../support/receivers.ts';

const stack = new LocalStack();
after(() => stack.stop());
const cluster = useCluster(false);
const [slack, hanging, flux] = [await startReceiver(), await startReceiver(0), await startReceiver(202)];
const otherTopic = `arn:aws:sns:${region}:${account}:pager`;
const names = ['a', 'b', 'c', 'd'];

const published = (isOwn: boolean) =>
  stack.aws.calls.filter(({ action, resource }) => action === 'sns:Publish' && (resource !== otherTopic) === isOwn);

describe('in Lambda', () => {
  before(async () => {
    const receivers = { notifySecret: 'helmq/notify', notifyTopics: otherTopic, eventsAddr: `http://${flux.host}/` };
    await stack.deploy(cluster, { cluster: 'demo', notifyWindow: '2s', ...receivers });
    assert.equal((await stack.initialise()).Status, 'SUCCESS');
    stack.poll(2);
  });

  test('while the secret cannot be used, doctor says why, and the topics and Flux are told of each release', async () => {
    stack.aws.answers.GetSecretValue = () => ({ SecretString: '\n' });
    void stack.functions.watch.invoke({}, 60_000);
    for (const name of names)
      await cluster.apply(helmChart('default', name, { 'templates/a.yaml': '{{ fail "no good" }}' }));
    const chart = fromRepository(await cluster.apply(helmRepository('default', 'charts', 'http://127.0.0.1:1')), 'app');
    await cluster.apply(
      helmRelease('default', 'flux', { ...chart, valuesFrom: [{ kind: 'Secret', name: 'missing' }] }),
    );
    await eventually(() =>
      assert.deepEqual([published(true).length, published(false).length, flux.accepted.length], [4, 4, 1]),
    );

    const { text, ...attributes } = stack.aws.notices().find(({ release }) => release.endsWith('/a'));
    assert.deepEqual(attributes, {
      ...{ subject: 'helmq: HelmChart default/a is failing', formatVersion: '1', event: 'failing', deployment: 'demo' },
      ...{
        release: 'helmcharts.helm.cattle.io/default/a',
        cluster: 'demo',
        kind: 'HelmChart',
        namespace: 'default',
        failure: 'Permanent',
      },
    });
    assert.match(
      text,
      /no good[^]*\nFailure: Permanent, at the render step, since .*\nDeployment: demo\nMore: helmq explain a -n default$/,
    );
    assert.deepEqual(
      flux.accepted.map(({ reason }) => reason),
      ['ValuesError'],
    );
    assert.match(
      (await cluster.helmq('doctor')).stdout,
      /^receivers +warning +the secret helmq\/notify .*: it holds no URL$/m,
    );
  });

  test('releases that failed in separate invocations make one message, though runs overlap and a receiver hangs', async () => {
    stack.aws.answers.GetSecretValue = () => ({ SecretString: `${hanging.url}\n${slack.url}\n` });
    // Its run would take the new secret up only after a minute.
    await stack.functions.watch.stop();
    const runs = await Promise.all([1, 2].map(() => stack.functions.watch.invoke({}, 16_000)));
    assert.deepEqual(
      runs.map(({ outcome }) => outcome),
      ['response', 'response'],
    );
    await eventually(async () => {
      if (slack.accepted.length === 0 || hanging.others.length === 0) await stack.functions.watch.invoke({}, 16_000);
      return slack.accepted.length > 0 && hanging.others.length > 0;
    });
    assert.deepEqual(slack.accepted.map(summaryOf), ['failing a b c d']);
    const failures = stack.functions.reconcile.lines
      .map((line) => JSON.parse(line))
      .filter(({ reason }) => reason === 'Permanent');
    assert.equal(new Set(failures.map((line: Obj) => line.function_request_id)).size, 4);
  });

  test('a later run tries the other receiver again, and repeats nothing', async () => {
    hanging.status = 200;
    stack.schedule('watch');
    await eventually(() => hanging.accepted.length > 0);
    assert.deepEqual([...slack.accepted, ...hanging.accepted].map(summaryOf), Array(2).fill('failing a b c d'));
    assert.deepEqual([published(true).length, published(false).length], [4, 4]);
  });

  test('no worker reads the secret, every call was allowed, and nothing shows a URL', async () => {
    const readers = stack.aws.calls.filter(({ operation }) => operation === 'GetSecretValue').map(({ role }) => role);
    assert.deepEqual(new Set(readers), new Set([stack.roles.watch]));
    assert.deepEqual(
      stack.aws.calls.flatMap(({ refusal }) => refusal ?? []),
      [],
    );
    const logs = Object.values(stack.functions).map(({ lines }) => lines);
    assert.match(logs.join(), /cannot deliver to URL 1/);
    const shown = JSON.stringify([
      stack.template,
      logs,
      await readHeartbeat(cluster.records),
      await cluster.helmq('doctor'),
    ]);
    for (const part of [urlSecret, `${slack.host}/`, `${hanging.host}/`]) assert.ok(!shown.includes(part), part);
  });
});
