// The bundles, the layer, the environment and the roles of `cdk synth -c cluster=demo`, under AWS's runtime client.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { tools } from '../../bin/tools.js';
import { allows } from '../support/aws/iam.ts';
import { operator } from '../support/aws/gateway.ts';
import { LocalStack } from '../support/aws/local-stack.ts';
import { resourcesOf } from '../support/aws/template.ts';
import { annotated, deploymentTemplate, echoChart, helmChart, jobHook } from '../support/charts.ts';
import { eventually, type Obj, quick, useCluster } from '../support/cluster.ts';
import { fromRegistry, helmRelease, ociRepository } from '../support/flux.ts';
import { LambdaFunction } from '../support/lambda-host.ts';
import { scratchFolder, writeFiles } from '../support/operators.ts';
import { testPoison } from '../support/poison-suite.ts';
import { poisonLimits } from '../support/poison.ts';
import { commandsOn } from '../support/commands.ts';
import { readHeartbeat } from '../../lib/records/heartbeat.ts';

const stack = new LocalStack();
after(() => stack.stop());
const cluster = useCluster(false);
const startedAt = Date.now();

const refusedCalls = () => stack.aws.calls.flatMap(({ refusal }) => refusal ?? []);
const releaseNotices = () => stack.aws.notices().filter(({ release }) => release);
const noticesOf = (name: string) => releaseNotices().filter(({ release }) => release.endsWith(`/${name}`));
const logOf = (handler: string): Obj[] => stack.functions[handler].lines.map((line: string) => JSON.parse(line));
const metricsOf = (handler: string) => logOf(handler).filter((line) => line._aws);

describe('in Lambda', () => {
  before(() =>
    stack.deploy(cluster, {
      cluster: 'demo',
      ...quick,
      deadLetterPass: '1m',
      unhealthyAlertAfter: '5s',
      ...poisonLimits,
    }),
  );

  test('a deployment that cannot reach the cluster fails with the cause', async () => {
    stack.endpoint.isDown = true;
    const { Status, Reason } = await stack.initialise({}, 20_000);
    assert.equal(Status, 'FAILED');
    assert.match(Reason, /^helmq init failed: .*the cluster is down/);
  });

  test('a deployment outwaits a cluster that does not let it in yet, and initialises it', async () => {
    const asked = stack.endpoint.requests.length;
    const answer = stack.initialise();
    await eventually(() => stack.endpoint.requests.length > asked);
    stack.endpoint.isDown = false;
    const [{ id }] = resourcesOf(stack.template, 'Custom::HelmqInit');
    assert.deepEqual(await answer, {
      ...{ method: 'PUT', contentType: undefined, Status: 'SUCCESS', StackId: 'stack', RequestId: 'request' },
      ...{ LogicalResourceId: id, PhysicalResourceId: id, Data: { Unreachable: 'none' } },
    });
    assert.deepEqual(await cluster.records.list(), []);
  });

  test('a cluster that is down fails no update and no rollback, but a change of network that cuts it off does', async () => {
    const update = { RequestType: 'Update', PhysicalResourceId: 'first' };
    const moved = { ...update, OldResourceProperties: { Network: 'subnet-1' } };
    stack.endpoint.isDown = true;
    const answers = [await stack.initialise(update, 10_000), await stack.initialise(moved, 10_000)];
    stack.stackStatus = 'UPDATE_ROLLBACK_IN_PROGRESS';
    answers.push(await stack.initialise(moved, 10_000));
    stack.endpoint.isDown = false;
    assert.deepEqual(
      answers.map(({ Status }) => Status),
      ['SUCCESS', 'FAILED', 'SUCCESS'],
    );
    assert.deepEqual(
      [answers[0].Data.Unreachable, answers[1].Reason],
      ['demo: the cluster is down', 'helmq init failed: demo: the cluster is down'],
    );
  });

  test('a cluster that stays down gets one notice, and one when it is back', async () => {
    stack.endpoint.isDown = true;
    for (let pass = 0; pass < 3; pass++) await stack.functions.deadLetters.invoke();
    stack.endpoint.isDown = false;
    for (let pass = 0; pass < 2; pass++) await stack.functions.deadLetters.invoke();
    const [away, back, ...others] = stack.aws.notices();
    assert.deepEqual(
      [away.subject, back.subject, others],
      ['helmq: Cluster demo is unreachable', 'helmq: Cluster demo is reachable again', []],
    );
    assert.match(away.text, /the cluster is down/);
  });

  test('while no worker answers, the watcher asks how long the queue is', async () => {
    const early = await cluster.apply(helmChart('default', 'early', echoChart));
    stack.schedule('watch');
    await eventually(() =>
      stack.aws.calls.some(({ role, operation }) => role === stack.roles.watch && operation === 'GetQueueAttributes'),
    );
    await cluster.delete(early);
    stack.poll(2);
    stack.schedule('deadLetters', 5000);
  });

  testPoison(cluster, {
    queues: () => stack.queues,
    notices: () => releaseNotices().map(({ event, release }) => `${event} ${release.split('/').at(-1)}`),
  });

  test('a notice names the release and its cause', () => {
    const [failing, recovered] = noticesOf('schema');
    assert.equal(failing.subject, 'helmq: HelmChart poison/schema is failing');
    assert.match(failing.text, /values\.schema\.json: .*got string, want integer[^]*helmq explain schema -n poison/);
    assert.deepEqual([failing.failure, failing.deployment, failing.namespace], ['Permanent', 'demo', 'poison']);
    assert.equal(recovered.subject, 'helmq: HelmChart poison/schema has recovered');
  });

  test('a hook is awaited through delayed messages', async () => {
    const chart = { ...echoChart, 'templates/hook.yaml': jobHook('wait', 'pre-install', 'sim-slow-3') };
    await cluster.ready(await cluster.apply(helmChart(await cluster.namespace(), 'hooked', chart)), 1);
    const sent = stack.aws.calls.flatMap(({ role, input }) => (role === stack.roles.reconcile && input.Entries) || []);
    assert.ok(sent.some(({ MessageBody, DelaySeconds }) => MessageBody.includes('/hooked') && DelaySeconds > 0));
  });

  test('a deleted Deployment is made again, and a crashing Pod shows on its release and is notified', async () => {
    const ns = await cluster.namespace();
    const chart = annotated(helmChart(ns, 'drifting', { 'templates/app.yaml': deploymentTemplate }), {
      drift: 'repair',
    });
    await cluster.ready(await cluster.apply(chart), 1);
    const deployment = await cluster.find('apps/v1/Deployment', ns, 'drifting');
    await cluster.kube.delete(await cluster.addressOf(deployment));
    await eventually(async () =>
      assert.notEqual((await cluster.get(deployment)).metadata.uid, deployment.metadata.uid),
    );
    assert.deepEqual(await cluster.history(ns, 'drifting'), ['1:deployed']);

    await cluster.patch(chart, { spec: { set: { image: 'sim-crash' } } });
    const [notice] = await eventually(() => noticesOf('drifting').length > 0 && noticesOf('drifting'));
    assert.deepEqual([notice.event, notice.subject], ['unhealthy', `helmq: HelmChart ${ns}/drifting is unhealthy`]);
    assert.match(notice.text, /Deployment .*drifting: .*CrashLoopBackOff/);
    await cluster.delete(chart);
  });

  test('a part of the bundle runs as the child process that evaluates CEL', async () => {
    const ns = await cluster.namespace();
    // A digest needs no look at the registry, and a release that waits downloads nothing.
    const source = await cluster.apply(
      ociRepository(ns, 'app', 'oci://127.0.0.1:1/app', { ref: { digest: `sha256:${'0'.repeat(64)}` } }),
    );
    const dependsOn = [{ name: 'app', readyExpr: "dep.metadata.name == 'other'" }];
    const release = await cluster.apply(helmRelease(ns, 'app', { ...fromRegistry(source), dependsOn }));
    await cluster.failed(release, /is not ready: the expression is false$/, 'Blocked');
    await cluster.delete(release);
  });

  test('doctor, dlq and retry need no flags', async () => {
    const broken = await cluster.apply(helmChart('default', 'broken', undefined));
    await cluster.failed(broken, /neither chart nor chartContent/);
    const doctor = JSON.parse((await cluster.helmq('doctor', '-o', 'json')).stdout);
    const statusOf = (name: RegExp) => doctor.checks.find((check: Obj) => name.test(check.name)).status;
    assert.deepEqual([statusOf(/watcher/i), statusOf(/queue/i)], ['ok', 'ok'], JSON.stringify(doctor));
    await eventually(async () => assert.match((await cluster.helmq('dlq', 'peek')).stdout, /broken/));
    await cluster.helmq('retry', 'broken');
    await cluster.settled(broken, ({ state }) => state.failure.count === 2);
  });

  test('a paused release waits, is rolled back, and takes its change on resume', async () => {
    const ns = await cluster.namespace();
    const { helmq, waiting } = commandsOn(cluster);
    const edition = (number: number) => cluster.apply(helmChart(ns, 'frozen', echoChart, { set: { number } }));
    for (const number of [1, 2]) await cluster.ready(await edition(number), number);
    await helmq('pause', '--all', '-n', ns);
    assert.match(await helmq('rollback', 'frozen', '-n', ns), /rolled back to revision 1, as revision 3/);
    const chart = await edition(3);
    await waiting(chart, /^an upgrade/);
    await helmq('resume', '--all', '-n', ns);
    await cluster.ready(chart, 4);
    await cluster.delete(chart);
  });

  test('no invocation crashed, timed out or outgrew its memory, and no render is left in /tmp', async () => {
    for (const { config, invocations, sandboxes } of Object.values(stack.functions)) {
      assert.deepEqual(
        invocations.filter(({ outcome }) => outcome !== 'response'),
        [],
        config.handler,
      );
      assert.ok(
        invocations.every(({ peakMemoryMib }) => peakMemoryMib < config.memoryMib),
        config.handler,
      );
      await eventually(() =>
        assert.deepEqual(
          sandboxes.flatMap(({ leftovers }) => leftovers()),
          [],
        ),
      );
    }
  });

  test('a run of the watcher leaves while the last one has long to go', async () => {
    const { run } = (await readHeartbeat(cluster.records))!;
    const { outcome } = await stack.functions.watch.invoke();
    assert.deepEqual([outcome, (await readHeartbeat(cluster.records))!.run], ['response', run]);
  });

  test('a message that cannot be handled is reported as failed, counted, and comes back soon', async () => {
    const resource = await cluster.apply(helmChart(await cluster.namespace(), 'unreachable', echoChart));
    await cluster.ready(resource, 1);
    const key = await cluster.keyOf(resource);
    const deliveries = () =>
      logOf('reconcile').filter(({ level, release }) => level === 'ERROR' && release.endsWith('/unreachable'));
    stack.endpoint.isDown = true;
    await stack.queues.work.send({ type: 'work', key });
    await eventually(() => deliveries().length >= 2).finally(() => (stack.endpoint.isDown = false));
    assert.equal(deliveries()[0].messageId, deliveries()[1].messageId);
    assert.ok(metricsOf('reconcile').some((line) => line.UnhandledMessages === 1));
  });

  test('every line is JSON, and each of a pass names its cluster, its release and its request', () => {
    for (const handler of Object.keys(stack.functions)) logOf(handler);
    const lines = logOf('reconcile').filter(
      (line) => !line._aws && !/garbled|^(namespace|customresourcedefinition)\//.test(line.message),
    );
    assert.ok(lines.length > 40);
    assert.deepEqual(
      lines.filter((line) => !line.release || !line.function_request_id || line.cluster !== 'demo'),
      [],
    );
  });

  test('the metrics are those that the alarms watch, and none is per release', async () => {
    const { length } = await cluster.records.list();
    await eventually(() => metricsOf('watch').some((line) => line.FailingReleases === 1 && line.Releases === length));
    const emitted = [...metricsOf('watch'), ...metricsOf('reconcile')].flatMap(({ _aws, service }) =>
      _aws.CloudWatchMetrics.flatMap(({ Namespace, Dimensions, Metrics }: Obj) =>
        Metrics.map(({ Name }: Obj) => `${Namespace} ${Name} ${Dimensions}=${service}`),
      ),
    );
    const names = ['Enqueued', 'FailingReleases', 'Releases', 'UnhandledMessages', 'WatcherHeartbeats'];
    assert.deepEqual(new Set(emitted), new Set(names.map((name) => `helmq ${name} service=demo`)));
    const watched = resourcesOf(stack.template, 'AWS::CloudWatch::Alarm')
      .flatMap(({ Properties }) => Properties.Metrics?.map((query: Obj) => query.MetricStat?.Metric) ?? Properties)
      .filter((metric) => metric?.Namespace === 'helmq')
      .map(({ MetricName, Dimensions: [{ Name, Value }] }) => `helmq ${MetricName} ${Name}=${Value}`);
    assert.equal(watched.filter((metric) => emitted.includes(metric)).length, 3);
  });

  test('a warm sandbox does not look for the cluster again', () => {
    const { invocations, sandboxes } = stack.functions.reconcile;
    const lookups = stack.aws.calls.filter((call) => call.role === stack.roles.reconcile && /^eks:/.test(call.action));
    assert.ok(invocations.length > 80);
    assert.equal(sandboxes.length, 2);
    assert.ok(lookups.length <= 2 * Math.ceil((Date.now() - startedAt) / 300_000), `${lookups.length} look-ups`);
  });

  test('helmq and Helm got in with valid EKS tokens of roles that have access entries', () => {
    const { init, ...entering } = stack.roles;
    const expected = [...Object.values(entering).map((role) => `${role} helmq`), `${stack.roles.reconcile} Helm`];
    assert.deepEqual(stack.endpoint.admitted, new Set(expected));
    assert.deepEqual(
      [stack.endpoint.refusals, stack.endpoint.requests.filter(({ status }) => status === 403)],
      [[], []],
    );
  });

  test("every call was allowed by its role's policy, and was within SQS's limits", () => {
    assert.ok(stack.aws.calls.length > 200);
    assert.deepEqual(refusedCalls(), []);
  });

  test('without any one of the grants, some call would have been refused', () => {
    const { grants } = stack.aws;
    const calls = stack.aws.calls.filter(({ role }) => role !== operator);
    const spare = grants.filter((grant) => {
      const others = grants.filter((other) => other !== grant);
      return calls.every((call) => allows(others, call));
    });
    // Lambda itself writes the logs, which here go to a pipe.
    assert.deepEqual(
      new Set(spare.map(({ action }) => action)),
      new Set(['logs:CreateLogStream', 'logs:PutLogEvents']),
    );
  });

  test('with a grant removed a call is refused, and the notice goes out once it is back', async () => {
    const { grants } = stack.aws;
    stack.aws.grants = grants.filter(({ action }) => action !== 'sns:Publish');
    await cluster.failed(await cluster.apply(helmChart('default', 'untold', undefined)), /neither chart/);
    assert.match(refusedCalls()[0], /not authorized to perform sns:Publish/);
    stack.aws.grants = grants;
    await eventually(() => noticesOf('untold').length === 1);
  });

  test('an update keeps the resource, and a deletion does not touch the cluster', async () => {
    const updated = await stack.initialise({ RequestType: 'Update', PhysicalResourceId: 'first' });
    assert.deepEqual([updated.Status, updated.PhysicalResourceId], ['SUCCESS', 'first']);
    const asked = () => stack.aws.calls.filter(({ role }) => role === stack.roles.init).length;
    const before = asked();
    assert.equal((await stack.initialise({ RequestType: 'Delete', PhysicalResourceId: 'first' })).Status, 'SUCCESS');
    assert.equal(asked(), before);
  });

  test('in these sandboxes only /tmp is writable, and the layer holds the pinned tools', async () => {
    const code = writeFiles(scratchFolder(), {
      'index.mjs': `import { execFileSync } from 'node:child_process';
        import { access, constants } from 'node:fs/promises';
        export const probe = async (paths) => ({
          writable: await Promise.all(paths.map((path) => access(path, constants.W_OK).then(() => path, () => []))),
          versions: execFileSync('helm', ['version', '--short']) + execFileSync('kustomize', ['version']),
        });`,
    });
    const probe = new LambdaFunction({ ...stack.functions.reconcile.config, code, handler: 'index.probe' });
    const paths = ['/', '/tmp', '/opt', '/var', '/var/task', '/dev/shm', process.env.HOME, process.cwd()];
    const { payload } = await probe.invoke(paths).finally(() => probe.stop());
    assert.deepEqual(payload.writable.flat(), ['/tmp']);
    assert.match(payload.versions, new RegExp(`^v${tools.helm.version}\\b.*\\nv${tools.kustomize.version}\\n`));
  });
});
