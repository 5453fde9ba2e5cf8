// Releases that are declared in CDK: the synthesised functions under AWS's runtime client, with a stand-in for CloudFormation.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { App, CfnParameter, Duration, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { Asset } from 'aws-cdk-lib/aws-s3-assets';
import { Helmq } from '../../infra/helmq.ts';
import { LocalCloudFormation } from '../support/aws/cloudformation.ts';
import { allows } from '../support/aws/iam.ts';
import { LocalStack } from '../support/aws/local-stack.ts';
import { templateIn } from '../support/aws/template.ts';
import { chartYaml } from '../support/chart-servers.ts';
import { deploymentTemplate, echoChart, secret } from '../support/charts.ts';
import { type Obj, quick, useCluster } from '../support/cluster.ts';
import { scratchFolder, writeFiles } from '../support/operators.ts';

const stack = new LocalStack();
let formation: LocalCloudFormation;
after(() => Promise.all([stack.stop(), formation?.stop()]));
const [cluster, edgeCluster] = [useCluster(false), useCluster(false)];

const scratch = scratchFolder();
const folder = writeFiles(join(scratch, 'chart'), {
  ...echoChart,
  'Chart.yaml': `\uFEFF${chartYaml('web').replaceAll('\n', '\r\n')}`,
  '.helmignore': 'templates/draft.yaml\n',
  'templates/draft.yaml': '{{ fail "ignored" }}',
  'templates/web.yaml': `${deploymentTemplate}      nodeSelector: {{ toJson .Values.nodeSelector }}\n`,
  'templates/refusal.yaml': '{{ if .Values.refuses }}{{ fail (print .Values.password (repeat 3000 "é")) }}{{ end }}',
});
const marker = 'marker-s3cr3t-value';

let assemblies = 0;
type Releases = (app: { helmq: Helmq; edge: Obj; chartAsset: Asset; scope: Stack }) => unknown;

function synthesise(releases: Releases, outdir = join(scratch, `assembly-${++assemblies}`), context = {}) {
  const app = new App({ outdir, context: { 'aws:cdk:bundling-stacks': [], ...context } });
  const scope = new Stack(app, 'Platform');
  const helmq = new Helmq(scope, 'Helmq', { cluster: 'demo', ...quick, deadLetterPass: '1m' });
  releases({ helmq, edge: helmq.addCluster('edge'), chartAsset: new Asset(scope, 'Chart', { path: folder }), scope });
  return app.synth().directory;
}

/** The releases that each deployment keeps, by their constructs' IDs. */
let kept: Record<string, Obj> = {};

/** Deploys the kept releases with some changes. They are kept too, unless the deployment is rolled back. */
async function deploy(changes: Record<string, Obj>, laterFault?: string) {
  const wanted = Object.entries({ ...kept, ...changes }).filter(([, props]) => props);
  const assembly = synthesise(({ helmq, edge, chartAsset, scope }) => {
    for (const [id, given] of wanted) {
      const { inEdge, ...props } = typeof given === 'function' ? given(scope, helmq) : given;
      (inEdge ? edge : helmq).addRelease(id, { chartAsset, namespace: 'apps', ...props });
    }
  });
  const reason = await formation.deploy(assembly, laterFault);
  if (!reason) kept = Object.fromEntries(wanted);
  return reason;
}

const valuesOf = async (name: string) => JSON.parse((await cluster.find('ConfigMap', 'apps', name)).data.values);
const resourceOf = (name: string) => cluster.find('helm.cattle.io/v1/HelmChart', 'apps', name);
const historyOf = (name: string) => cluster.history('apps', name);
const declarerOf = async (name: string) =>
  JSON.parse((await resourceOf(name)).metadata.annotations['helmq.dev/declared-by']).logicalId;

describe('a release that is declared in CDK', () => {
  before(async () => {
    const withAssets = { 'aws:cdk:bundling-stacks': ['**'], 'aws:cdk:enable-asset-metadata': true };
    await stack.deploy({ demo: cluster, edge: edgeCluster }, {}, async (outdir) =>
      templateIn(synthesise(({ helmq, chartAsset }) => helmq.addRelease('Any', { chartAsset }), outdir, withAssets)),
    );
    assert.equal((await stack.initialise()).Status, 'SUCCESS');
    formation = new LocalCloudFormation(stack);
    stack.poll(2);
    stack.poll(2, undefined, 'releases');
    stack.schedule('watch');
  });

  const awkward = 'line "one"\n\\two ${x} é';
  const tokens = (scope: Stack, helmq: Helmq) => ({
    text: new CfnParameter(scope, 'Text', { default: awkward }).valueAsString,
    port: new CfnParameter(scope, 'Port', { type: 'Number', default: 5432 }).valueAsNumber,
    zones: new CfnParameter(scope, 'Zones', { type: 'CommaDelimitedList', default: 'a,b' }).valueAsList,
    topic: `to ${helmq.topic.topicArn}`,
  });

  test('is created in its new namespace, with its tokens filled in, although the request comes twice', async () => {
    formation.copies = 2;
    const plain = { on: 'on', yes: true, count: 3, version: '1.10' };
    const reason = await deploy({ Web: (...app) => ({ values: { ...plain, ...tokens(...app) }, wait: true }) });
    formation.copies = 1;
    assert.equal(reason, undefined);
    const { topic, ...values } = await valuesOf('web');
    assert.deepEqual(values, { ...plain, text: awkward, port: 5432, zones: ['a', 'b'] });
    assert.match(topic, /^to arn:aws:sns:/);
    assert.deepEqual(await historyOf('web'), ['1:deployed']);
    assert.equal(new Set(formation.requests[0].answers.map(JSON.stringify)).size, 1);
    const [listed] = JSON.parse((await cluster.helmq('list', '-A', '-o', 'json')).stdout).items;
    assert.deepEqual([listed.name, listed.state, listed.health.status], ['web', 'Ready', 'Healthy']);
  });

  const web = { values: { step: 2 }, valuesSecrets: [{ name: 'web', keys: ['values.yaml'] }], wait: true };

  test('is updated, with values from a Secret', async () => {
    await cluster.apply(secret('apps', 'web', { 'values.yaml': `password: ${marker}` }));
    assert.equal(await deploy({ Web: web }), undefined);
    assert.deepEqual(await valuesOf('web'), { step: 2, password: marker });
    assert.deepEqual(await historyOf('web'), ['1:superseded', '2:deployed']);
  });

  test('fails an update with the cause, the template and the hint, and its rollback changes nothing', async () => {
    const reason = await deploy({ Web: { ...web, values: { nodeSelector: { worker: true } } } });
    assert.match(reason!, /^HelmChart apps\/web: upgrade failed at the preflight step: .*expected string/);
    assert.match(
      reason!,
      /Template: web\/templates\/web\.yaml:17 \| Hint: nodeSelector\.worker is a boolean.*quote it$/,
    );
    assert.deepEqual(await historyOf('web'), ['1:superseded', '2:deployed']);
    assert.equal((await cluster.condition(await resourceOf('web'))).status, 'True');
  });

  test('masks a long cause, and cuts it to what CloudFormation takes', async () => {
    const reason = await deploy({ Web: { ...web, values: { refuses: true } } });
    assert.match(reason!, /render step: .*\*\*\*é+ \[\.\.\.\] é+/);
    const { bytes } = formation.requests.at(-2).answers[0];
    assert.ok(bytes > 3500 && bytes <= 4096, `${bytes} bytes`);
  });

  test('holds no function while Pods fail, and is put back by the rollback', async () => {
    const { invocations } = stack.functions.releases;
    const [from, startedAt] = [invocations.length, Date.now()];
    const broken = { ...web, values: { image: 'sim-crash' }, timeout: Duration.seconds(8) };
    assert.match((await deploy({ Web: broken }))!, /upgrade failed at the wait step: .*CrashLoopBackOff/);
    const waits = stack.aws.calls.filter(
      ({ role, operation }) => role === stack.roles.releases && operation === 'SendMessage',
    );
    assert.ok(waits.every(({ input }) => input.DelaySeconds >= 2));
    // The Update and its rollback each take one invocation, and so does each look.
    assert.ok(invocations.length - from >= 5, `${invocations.length - from} in ${Date.now() - startedAt} ms`);
    assert.deepEqual((await historyOf('web')).slice(2), ['3:failed', '4:deployed']);
    assert.deepEqual(await valuesOf('web'), { step: 2, password: marker });
  });

  test('is not changed by a late copy of an earlier request', async () => {
    const { metadata } = await resourceOf('web');
    const [create, , failedUpdate] = formation.requests;
    assert.match((await formation.deliver(create)).Reason, /its stack was already UPDATE_ROLLBACK_COMPLETE/);
    await formation.deliver(failedUpdate);
    assert.equal((await resourceOf('web')).metadata.generation, metadata.generation);
  });

  test('goes back to its old construct, as it was, when a rename is rolled back', async () => {
    const [{ spec }, declarer] = [await resourceOf('web'), await declarerOf('web')];
    const renamed = { Web: undefined, Shop: { ...web, values: { step: 3 } } };
    assert.equal(await deploy(renamed, 'another resource failed'), 'another resource failed');
    assert.deepEqual([(await resourceOf('web')).spec, await declarerOf('web')], [spec, declarer]);
    assert.deepEqual((await historyOf('web')).slice(4), ['5:superseded', '6:deployed']);
  });

  test('is not touched when its construct is renamed', async () => {
    const [history, { metadata }] = [await historyOf('web'), await resourceOf('web')];
    assert.equal(await deploy({ Web: undefined, Shop: web }), undefined);
    assert.deepEqual(
      formation.requests.slice(-2).map(({ RequestType }) => RequestType),
      ['Create', 'Delete'],
    );
    assert.deepEqual([await historyOf('web'), (await resourceOf('web')).metadata.uid], [history, metadata.uid]);
    assert.match(await declarerOf('web'), /^HelmqReleaseShop/);
  });

  // As addHelmChart's handler calls Helm.
  const installWithHelm = async (name: string, values: object, helm = 'helm') => {
    const file = join(writeFiles(scratch, { 'values.yaml': JSON.stringify(values, null, 2) }), 'values.yaml');
    const args = ['upgrade', name, folder, '--install', '--create-namespace', '--values', file, '-n', 'apps'];
    const { code, stderr } = await cluster.run(helm, args);
    assert.equal(code, 0, stderr);
  };
  const database = { release: 'database', values: { size: 10, name: 'orders' } };

  test('stays installed when a failed Create is rolled back, if it was there before', async () => {
    await installWithHelm('database', database.values);
    const { uid } = (await cluster.find('ConfigMap', 'apps', 'database')).metadata;
    assert.match((await deploy({ Database: { ...database, values: { refuses: true } } }))!, /render step/);
    assert.equal(await deploy({ Database: database }, 'another resource failed'), 'another resource failed');
    assert.deepEqual([await resourceOf('database'), await historyOf('database')], [undefined, ['1:deployed']]);
    assert.equal((await cluster.find('ConfigMap', 'apps', 'database')).metadata.uid, uid);
  });

  test('is adopted from addHelmChart with no new revision, whether that ran Helm 3 or 4', async () => {
    await installWithHelm('cache', {}, process.env.HELMQ_HELM3);
    const retained = { ...database, removalPolicy: RemovalPolicy.RETAIN };
    assert.equal(await deploy({ Database: retained, Cache: { release: 'cache' } }), undefined);
    assert.deepEqual([await historyOf('database'), await historyOf('cache')], [['1:deployed'], ['1:deployed']]);
    assert.equal((await cluster.record(await resourceOf('database'))).verdict.status, 'True');
  });

  test('is uninstalled when the Create that installed it is rolled back', async () => {
    const fresh = { release: 'fresh', values: { image: 'sim-crash' }, wait: true, timeout: Duration.seconds(2) };
    assert.match((await deploy({ Fresh: fresh }))!, /install failed at the wait step/);
    const left = [
      await resourceOf('fresh'),
      await historyOf('fresh'),
      await cluster.find('ConfigMap', 'apps', 'fresh'),
    ];
    assert.deepEqual(left, [undefined, [], undefined]);
  });

  test('fails a deployment while its cluster is down, and never the rollback', async () => {
    assert.equal(await deploy({ Edge: { inEdge: true } }), undefined);
    assert.deepEqual(await edgeCluster.history('apps', 'web'), ['1:deployed']);
    [stack.endpoints.edge.isDown, formation.timeoutMs] = [true, 8000];
    const reason = await deploy({ Edge: { inEdge: true, values: { step: 2 } } });
    [stack.endpoints.edge.isDown, formation.timeoutMs] = [false, undefined];
    assert.match(reason!, /^HelmChart apps\/web: the cluster is down/);
  });

  test('is uninstalled when the stack is destroyed, unless it is retained', async () => {
    formation.copies = 2;
    assert.equal(await formation.destroy(), undefined);
    assert.deepEqual([await resourceOf('web'), await historyOf('web')], [undefined, []]);
    assert.deepEqual(
      [await cluster.find('apps/v1/Deployment', 'apps', 'web'), await historyOf('cache')],
      [undefined, []],
    );
    assert.deepEqual([await edgeCluster.history('apps', 'web'), await historyOf('database')], [[], ['1:deployed']]);
  });

  test('takes only calls that the roles allow, and every right of its own role', () => {
    const { calls, grants } = stack.aws;
    assert.deepEqual(
      calls.flatMap(({ refusal }) => refusal ?? []),
      [],
    );
    const unused = grants.filter(
      (grant) => grant.role === stack.roles.releases && !calls.some((call) => allows([grant], call)),
    );
    // Lambda itself writes the logs, and demands the last of a role whose function has a queue.
    assert.deepEqual(unused.map(({ action }) => action).sort(), [
      'logs:CreateLogStream',
      'logs:PutLogEvents',
      'sqs:ChangeMessageVisibility',
    ]);
  });

  test('puts no value in a message, and no secret or answering URL in a log or a reason', () => {
    const messages = JSON.stringify(stack.aws.calls.filter(({ action }) => action === 'sqs:SendMessage'));
    assert.match(messages, /awaited/);
    assert.doesNotMatch(messages, new RegExp(`${marker}|orders`));
    const logs = Object.values(stack.functions).flatMap(({ lines }) => lines);
    const shown = JSON.stringify([logs, formation.requests.map(({ answers }) => answers)]);
    assert.match(shown, /the rollback goes on, although/);
    assert.ok(!shown.includes(marker) && !formation.requests.some(({ ResponseURL }) => shown.includes(ResponseURL)));
  });
});
