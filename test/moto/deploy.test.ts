// `cdk deploy` and `cdk destroy` against moto on loopback. It shows that the parts are wired together, and runs no function.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { cachedPrefix, installOnce } from '../../bin/cache.js';
import { runStep } from '../../bin/process.js';
import { cdk, region, synthesise } from '../support/aws/template.ts';
import { startServer } from '../support/chart-servers.ts';
import { eventually, type Obj } from '../support/cluster.ts';
import { scratchFolder } from '../support/operators.ts';

const version = '5.1.22';
const folder = scratchFolder();

async function installedMoto() {
  const prefix = cachedPrefix(`moto-${version}`);
  const program = join(prefix, 'bin/moto_server');
  const create = ['create', '--yes', '--quiet', '--override-channels', '--channel', 'conda-forge', `moto=${version}`];
  await installOnce(
    prefix,
    () => existsSync(program),
    (target: string) => runStep('micromamba', [...create, '--prefix', target]),
  );
  return program;
}

// moto runs functions in Docker. This stands where Docker would, so that no real one is ever asked,
// and with nothing on PATH moto cannot ask one through curl either.
const docker = await startServer((_, response) => response.writeHead(503).end());
const moto = spawn(await installedMoto(), ['--host', '127.0.0.1', '--port', '0'], {
  env: { PATH: folder, HOME: folder, DOCKER_HOST: `tcp://${docker.host}`, AWS_EC2_METADATA_DISABLED: 'true' },
});
after(() => (moto.kill('SIGKILL'), docker.stop()));
let motoLog = '';
for (const stream of [moto.stdout, moto.stderr]) stream.on('data', (chunk) => (motoLog += chunk));
const listening = /Running on http:\/\/127\.0\.0\.1:(\d+)/;
await eventually(() => listening.test(motoLog) || moto.exitCode !== null || moto.signalCode !== null);
const [, port] = listening.exec(motoLog) ?? assert.fail(`moto did not start:\n${motoLog}`);
// With an address in place of the name, moto misreads the template's URL.
const endpoint = `http://localhost:${port}`;

async function cdkOnMoto(...args: string[]) {
  const env = { AWS_ENDPOINT_URL: endpoint, CDK_S3_FORCE_PATH_STYLE: 'true', CDK_HOME: folder };
  const credentials = { AWS_ACCESS_KEY_ID: 'test', AWS_SECRET_ACCESS_KEY: 'test', AWS_REGION: region };
  await cdk(args, { cluster: 'demo' }, { ...env, ...credentials }).catch(({ message }) =>
    assert.fail(`${message}\nmoto: ${motoLog.slice(-3000)}`),
  );
}

/** moto tells services apart by the scope of a signature, which it does not check. */
async function ask(service: string, path: string, target?: string, input: object = {}) {
  const authorization = `AWS4-HMAC-SHA256 Credential=test/20260101/${region}/${service}/aws4_request, Signature=0`;
  const headers = {
    authorization,
    ...(target && { 'x-amz-target': target, 'content-type': 'application/x-amz-json-1.0' }),
  };
  const response = await fetch(endpoint + path, {
    headers,
    ...(target && { method: 'POST', body: JSON.stringify(input) }),
  });
  const text = await response.text();
  return text.startsWith('{') ? JSON.parse(text) : text;
}

const queues = async () => (await ask('sqs', '/', 'AmazonSQS.ListQueues')).QueueUrls ?? [];
const functions = async (): Promise<Obj[]> => (await ask('lambda', '/2015-03-31/functions/')).Functions;
const describeStack = () => ask('cloudformation', '/?Action=DescribeStacks&StackName=helmq-demo');
const pathOf = (url: string) => new URL(url).pathname;
const assembly = join(folder, 'cdk.out');

test('cdk deploy creates the queues, the functions and what joins them', async (t) => {
  await synthesise(assembly, { cluster: 'demo', clusters: 'second,secret:edge' });
  await cdkOnMoto('bootstrap', '--app', assembly);
  await cdkOnMoto('deploy', '--app', assembly, '--require-approval=never');
  assert.match(await describeStack(), /CREATE_COMPLETE/);

  // moto gives a stack no outputs when it comes from a change set.
  const [DeadLetterUrl, QueueUrl] = (await queues()).sort();
  const [, TopicArn] = /<TopicArn>(.*?)</.exec(await ask('sns', '/?Action=ListTopics'))!;
  const attributesOf = async (url: string) =>
    (await ask('sqs', '/', 'AmazonSQS.GetQueueAttributes', { QueueUrl: url, AttributeNames: ['All'] })).Attributes;
  const [work, dead] = [await attributesOf(QueueUrl), await attributesOf(DeadLetterUrl)];
  assert.equal(JSON.parse(work.RedrivePolicy).deadLetterTargetArn, dead.QueueArn);
  assert.deepEqual([work.VisibilityTimeout, dead.MessageRetentionPeriod], ['1800', '1209600']);

  const handlers = ['index.deadLetters', 'index.init', 'index.reconcile', 'index.watch'];
  assert.deepEqual((await functions()).map(({ Handler }) => Handler).sort(), handlers);
  const reconcile = (await functions()).find(({ Handler }) => Handler === 'index.reconcile');
  const deployment = JSON.parse(reconcile.Environment.Variables.HELMQ_DEPLOYMENT);
  assert.deepEqual(
    [...[deployment.queues.queueUrl, deployment.queues.deadLetterUrl].map(pathOf), deployment.topicArn],
    [pathOf(QueueUrl), pathOf(DeadLetterUrl), TopicArn],
  );

  const { Parameters } = await ask('ssm', '/', 'AmazonSSM.GetParametersByPath', { Path: deployment.clustersPath });
  assert.deepEqual(Parameters.map(({ Value }: Obj) => JSON.parse(Value).name).sort(), ['edge', 'second']);

  const [mapping] = (await ask('lambda', '/2015-03-31/event-source-mappings/')).EventSourceMappings;
  assert.deepEqual(
    [mapping.EventSourceArn, mapping.FunctionArn, mapping.BatchSize, mapping.ScalingConfig],
    [work.QueueArn, reconcile.FunctionArn, 1, { MaximumConcurrency: 6 }],
  );
  const { Rules } = await ask('events', '/', 'AWSEvents.ListRules');
  assert.deepEqual(
    Rules.map(({ ScheduleExpression }: Obj) => ScheduleExpression),
    Array(2).fill('rate(1 minute)'),
  );
  t.diagnostic(`moto skipped ${[...new Set(motoLog.match(/(?<=No Moto CloudFormation support for )\S+/g))]}`);
});

test('cdk destroy removes them', async () => {
  assert.equal((await queues()).length, 2);
  await cdkOnMoto('destroy', '--app', assembly, '--force');
  assert.deepEqual([await queues(), await functions()], [[], []]);
  assert.match(await describeStack(), /does not exist/);
});
