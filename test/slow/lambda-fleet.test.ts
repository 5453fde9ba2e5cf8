// One synthesised stack under AWS's runtime client, for three control planes: the stack's first cluster, one in another
// account, and one behind a kubeconfig.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { SendMessageCommand } from '@aws-sdk/client-sqs';
import { sqsClientFor } from '../../lib/queue/queues.ts';
import { readHeartbeat } from '../../lib/records/heartbeat.ts';
import { entryGroup } from '../support/aws/cluster-endpoint.ts';
import { LocalStack } from '../support/aws/local-stack.ts';
import { echoChart, helmChart } from '../support/charts.ts';
import { eventually, type Obj, quick, TestCluster } from '../support/cluster.ts';
import { LambdaFunction } from '../support/lambda-host.ts';
import { configMap } from '../support/flux.ts';
import { testPoison } from '../support/poison-suite.ts';
import { poisonLimits } from '../support/poison.ts';

const clusters = { first: new TestCluster(), far: new TestCluster(), edge: new TestCluster() };
const { first, far, edge } = clusters;
const stack = new LocalStack();
const signalEdge = (signal: NodeJS.Signals) => process.kill(edge.sandbox.pids['kube-apiserver'], signal);
after(async () => (await stack.stop(), Promise.all(Object.values(clusters).map((cluster) => cluster.stop()))));

const app = (set: object) => helmChart('default', 'app', echoChart, { set });
const flood = Array.from({ length: 200 }, (_, index) => helmChart('default', `flood-${index}`, undefined));
const noticesOf = (name: string) => stack.aws.notices().filter(({ cluster }) => cluster === name);
const logOf = (handler: string): Obj[] => stack.functions[handler].lines.map((line: string) => JSON.parse(line));

let firstRun: Promise<Obj>;

/** The watcher as another deployment would have it. */
function watcherWith(change: object) {
  const { config } = stack.functions.watch;
  const HELMQ_DEPLOYMENT = JSON.stringify({ ...JSON.parse(config.environment.HELMQ_DEPLOYMENT), ...change });
  return new LambdaFunction({ ...config, environment: { ...config.environment, HELMQ_DEPLOYMENT } });
}

let looks: Promise<unknown> = Promise.resolve();
/** One at a time, and each after a dead-letter pass, so that none hides a letter from another. */
const aroundLook = (look: () => Promise<void>) =>
  (looks = looks.then(() => stack.functions.deadLetters.invoke()).then(look));

/** Gives helmq's users three seats, and refuses what comes on top. */
async function throttle(cluster: TestCluster) {
  const [apiVersion, metadata] = ['flowcontrol.apiserver.k8s.io/v1', { name: 'helmq' }];
  const limited = { nominalConcurrencyShares: 1, borrowingLimitPercent: 0, limitResponse: { type: 'Reject' } };
  await cluster.apply({ apiVersion, kind: 'PriorityLevelConfiguration', metadata, spec: { type: 'Limited', limited } });
  const resourceRules = [{ verbs: ['*'], apiGroups: ['*'], resources: ['*'], namespaces: ['*'], clusterScope: true }];
  const rules = [{ subjects: [{ kind: 'Group', group: { name: entryGroup } }], resourceRules }];
  const spec = { priorityLevelConfiguration: metadata, matchingPrecedence: 500, rules };
  await cluster.apply({ apiVersion, kind: 'FlowSchema', metadata, spec });
}

describe('a fleet in Lambda', () => {
  before(async () => {
    await Promise.all(Object.values(clusters).map(async (cluster) => throttle(await cluster.start())));
    const added = {
      far: { cluster: 'arn:aws:eks:eu-west-1:111122223333:cluster/far', roleArn: 'arn:aws:iam::111122223333:role/far' },
      edge: { kubeconfigSecret: 'edge' },
    };
    const settings = { ...quick, ...poisonLimits, deadLetterPass: '1m', concurrency: 4 };
    await stack.deploy(clusters, { cluster: 'first', clusters: JSON.stringify(added), ...settings });
  });

  test('a cluster that is down fails no deployment', async () => {
    stack.endpoints.edge.isDown = true;
    const { Status, Data } = await stack.initialise({}, 40_000);
    assert.equal(Status, 'SUCCESS');
    assert.match(Data.Unreachable, /^edge: the cluster is down/);
    stack.endpoints.edge.isDown = false;
  });

  test('a cluster with many changes gets three of the four workers', async () => {
    const many = flood.slice(0, 10).map(({ metadata }) => helmChart('default', metadata.name, echoChart));
    for (const resource of many) await first.apply(resource);
    firstRun = stack.functions.watch.invoke();
    const isOfFirst = ({ Entries }: Obj) => Entries && JSON.parse(Entries[0].MessageBody).cluster === 'first';
    const { input } = await eventually(() => stack.aws.calls.find((call) => isOfFirst(call.input)) ?? false);
    assert.equal(input.Entries.length, 3);
    stack.poll(4);
    for (const resource of many) await first.ready(resource, 1);
    await Promise.all(many.map((resource) => first.delete(resource)));
  });

  test('the cluster that missed the deployment is initialised', () =>
    eventually(async () => assert.ok(await readHeartbeat(edge.records))));

  test('the same release name is another release in each', async () => {
    for (const [name, cluster] of Object.entries(clusters)) await eventually(() => cluster.apply(app({ name })));
    for (const [name, cluster] of Object.entries(clusters)) {
      await cluster.ready(app({}), 1);
      assert.equal((await cluster.find('ConfigMap', 'default', 'app')).data.values, JSON.stringify({ name }));
    }
    await first.delete(app({}));
    await far.delete(app({}));
    assert.deepEqual(await edge.history('default', 'app'), ['1:deployed']);
  });

  test('one cluster freezes with 200 changes in the queue', async () => {
    // So that no worker gets to this change before the freeze.
    stack.endpoints.edge.isDown = true;
    const type = (await edge.keyOf(app({}))).type;
    await edge.apply(app({ name: 'thawed' }));
    signalEdge('SIGSTOP');
    stack.endpoints.edge.isDown = false;
    for (const { metadata } of flood)
      await stack.queues.work.send({ type: 'work', cluster: 'edge', key: { type, ...metadata } });
    await eventually(() =>
      logOf('reconcile').some(({ cluster, message }) => cluster === 'edge' && /^skipping/.test(message)),
    );
  });

  describe('meanwhile', { concurrency: 2 }, () => {
    for (const [name, cluster] of Object.entries({ first, far })) {
      describe(`in ${name}`, { concurrency: 1 }, () =>
        testPoison(cluster, {
          name,
          aroundLook,
          queues: () => stack.queues,
          notices: () => noticesOf(name).map(({ event, release }) => `${event} ${release?.split('/').at(-1)}`),
        }),
      );
    }
  });

  test('the frozen cluster got one notice with the cause, sets off its alarm, and converges once thawed', async () => {
    await eventually(() => logOf('watch').some((line) => line.SilentClusters === 1));
    assert.deepEqual(
      noticesOf('edge').map(({ event }) => event),
      ['unreachable'],
    );
    assert.match(noticesOf('edge')[0].text, /the API server at https:\S+ gave no answer for 10s/);
    signalEdge('SIGCONT');
    await edge.ready(app({}), 2);
    await stack.functions.deadLetters.invoke();
    await eventually(() =>
      assert.deepEqual(
        noticesOf('edge').map(({ event }) => event),
        ['unreachable', 'reachable'],
      ),
    );
    assert.deepEqual((await edge.record(app({}))).state.earlierFailures, []);
  });

  test('after an update, a new run takes every cluster over and the old one ends', async () => {
    const updated = watcherWith({ code: 'updated' });
    void updated.invoke();
    const { outcome, durationMs } = await firstRun.finally(() => updated.stop());
    assert.deepEqual([outcome, durationMs < updated.config.timeoutMs - 60_000], ['response', true]);
  });

  test('a message from before the update is for the first cluster, and one for a cluster that has left is dropped', async () => {
    const early = await first.apply(helmChart('default', 'early', echoChart));
    const { queueUrl: QueueUrl } = stack.queues.location;
    const sqs = sqsClientFor(new URL(QueueUrl).origin);
    await sqs.send(
      new SendMessageCommand({
        QueueUrl,
        MessageBody: '{"v":1,"type":"work","key":"helmcharts.helm.cattle.io/default/early"}',
      }),
    );
    sqs.destroy();
    await first.ready(early, 1);
    await stack.queues.work.send({ type: 'work', cluster: 'left', key: await first.keyOf(early) });
    await eventually(() =>
      logOf('reconcile').some(({ cluster, message }) => cluster === 'left' && /^dropped/.test(message)),
    );
  });

  test('a watcher that looks once finds a change, and reads large lists compressed', async () => {
    const looking = watcherWith({ looksOnce: true });
    const annotations = { padding: 'x'.repeat(200_000) };
    await far.apply({
      ...configMap('default', 'large', {}),
      metadata: { namespace: 'default', name: 'large', annotations },
    });
    const resource = await far.apply(helmChart('default', 'looked-at', echoChart));
    const { outcome, durationMs } = await looking.invoke({}, 600_000).finally(() => looking.stop());
    assert.deepEqual([outcome, durationMs < 60_000], ['response', true]);
    await far.ready(resource, 1);
    assert.ok(stack.endpoints.far.requests.some(({ encoding }) => encoding === 'gzip'));
    assert.ok(looking.lines.some((line) => JSON.parse(line).SilentClusters === 0));
  });

  test('each cluster saw only its own credentials, throttled helmq, and refused nothing; nor did IAM', () => {
    const { init, ...entering } = stack.roles;
    const holders = Object.values(stack.endpoints).map((endpoint) => new Set(endpoint.holders));
    assert.deepEqual(holders, [new Set(Object.values(entering)), new Set(['assumed-far']), new Set(['kubeconfig'])]);
    const statuses = Object.values(stack.endpoints).flatMap(({ requests }) => requests.map(({ status }) => status));
    assert.deepEqual([statuses.includes(429), statuses.includes(403)], [true, false]);
    assert.deepEqual(
      Object.values(stack.endpoints).flatMap(({ refusals }) => refusals),
      [],
    );
    assert.deepEqual(
      stack.aws.calls.flatMap(({ refusal }) => refusal ?? []),
      [],
    );
    assert.equal(stack.aws.calls.find(({ role }) => role === 'assumed-far')?.region, 'eu-west-1');
    assert.deepEqual(
      new Set(stack.functions.reconcile.invocations.map(({ outcome }) => outcome)),
      new Set(['response']),
    );
  });
});
