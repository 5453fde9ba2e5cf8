import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { after, test } from 'node:test';
import { ecrLogin } from '../../lib/aws/ecr.ts';
import { inScratchFolder } from '../../lib/helm/scratch.ts';
import { sqsClientFor } from '../../lib/queue/queues.ts';
import { lambdaHost } from '../../lib/hosts/lambda/host.ts';
import { parseSettings } from '../../lib/settings/settings.ts';
import { loginFor, withheldFromTenants } from '../../lib/sources/oci/login.ts';
import { verifyToken } from '../support/aws/authenticator.ts';
import { startGateway } from '../support/aws/gateway.ts';
import { credentialsOf } from '../support/aws/iam.ts';
import { brokenLimits } from '../support/aws/sqs-limits.ts';
import { basic } from '../support/chart-servers.ts';
import { ecrLoginOf } from '../../lib/hosts/lambda/member.ts';

const aws = await startGateway();
after(() => aws.stop());
aws.grants = [{ role: 'role', action: '*', resource: '*' }];
const { accessKeyId, secretAccessKey, sessionToken } = credentialsOf('role');
Object.assign(process.env, {
  AWS_ENDPOINT_URL: aws.url,
  AWS_REGION: 'eu-west-1',
  AWS_ACCESS_KEY_ID: accessKeyId,
  AWS_SECRET_ACCESS_KEY: secretAccessKey,
  AWS_SESSION_TOKEN: sessionToken,
});
// These make their clients as they load.
const { eksCredentials } = await import('../../lib/aws/eks.ts');
const { formatNotice } = await import('../../lib/aws/notices.ts');

const minute = 60_000;
const eks = { name: 'demo', stsHost: 'sts.eu-west-1.amazonaws.com' };
const hostFor = (cluster, more = {}) => {
  const queues = { queueUrl: `${aws.url}/0/work`, deadLetterUrl: `${aws.url}/0/dead` };
  const log = { info() {}, warn() {}, error() {} };
  const host = lambdaHost(
    { name: 'demo', cluster, queues, topicArn: '', mayPullFromEcr: false, options: {}, ...more },
    log,
  );
  return { services: async () => (await host.member(undefined)).services() };
};

test('the EKS token passes the verifier, for its own cluster and for 15 minutes', async () => {
  const { token } = await eksCredentials(eks)();
  assert.equal(verifyToken(token, 'demo'), 'role');
  assert.throws(() => verifyToken(token, 'other'), /signature does not match/);
  assert.throws(() => verifyToken(token, 'demo', Date.now() + 16 * minute), /expired/);
  const url = Buffer.from(token.split('.')[1], 'base64url').toString();
  const altered = (from, to) => `k8s-aws-v1.${Buffer.from(url.replace(from, to)).toString('base64url')}`;
  assert.throws(() => verifyToken(altered('?', '?Extra=1&'), 'demo'), /not permitted/);
  assert.throws(() => verifyToken(altered('%3Bx-k8s-aws-id', ''), 'demo'), /not signed/);
  assert.throws(() => verifyToken(altered('amazonaws', 'example'), 'demo'), /not STS/);
  assert.deepEqual(aws.calls, []);
});

test('through an hour, each token that is handed out has at least 10 minutes left', async (t) => {
  t.mock.timers.enable({ apis: ['Date'], now: Date.now() });
  const credentials = eksCredentials(eks);
  const tokens = new Set();
  for (let minutes = 0; minutes < 60; minutes++, t.mock.timers.tick(minute)) {
    const { token } = await credentials();
    verifyToken(token, 'demo', Date.now() + 10 * minute);
    tokens.add(token);
  }
  assert.equal(tokens.size, 15);
});

const kubeconfig = (token) =>
  `\uFEFFcurrent-context: a\r\ncontexts: [{name: a, context: {cluster: a, user: a}}]\r\n` +
  `clusters: [{name: a, cluster: {server: 'https://127.0.0.1:1'}}]\r\nusers: [{name: a, user: {token: ${token}}}]\r\n`;

test('a warm sandbox keeps its services, takes up a rotated kubeconfig, and outlasts a bad one', async (t) => {
  t.mock.timers.enable({ apis: ['Date'], now: Date.now() });
  const host = hostFor({ kubeconfigSecret: 'k3s' });
  const after5Minutes = (secret) => {
    aws.answers.GetSecretValue = () => secret;
    t.mock.timers.tick(5 * minute);
    return host.services();
  };
  const first = await after5Minutes({ SecretString: kubeconfig('one') });
  assert.equal(await after5Minutes({ SecretString: kubeconfig('one') }), first);
  assert.equal(await after5Minutes({ SecretString: 'a: [' }), first);
  const second = await after5Minutes({ SecretBinary: Buffer.from(kubeconfig('two')).toString('base64') });
  assert.equal((await second.kube.connection.credentials()).token, 'two');
});

test('a host leaves the temporary folders of other processes alone', () =>
  inScratchFolder(async (folder) => {
    aws.answers.GetSecretValue = () => ({ SecretString: kubeconfig('one') });
    await hostFor({ kubeconfigSecret: 'k3s' }).services();
    assert.ok(existsSync(folder));
  }));

test('a cluster that cannot be used is named, with the cause and without the secret', async () => {
  aws.answers.GetSecretValue = () => ({ SecretString: 'users: [{token: hunter2' });
  await assert.rejects(hostFor({ kubeconfigSecret: 'k3s' }).services(), ({ message }) => {
    assert.match(message, /^cannot use the secret k3s: cannot read the kubeconfig/);
    return !message.includes('hunter2');
  });
  aws.answers.DescribeCluster = () => ({ cluster: { status: 'CREATING' } });
  await assert.rejects(hostFor({ eks }).services(), /the EKS cluster demo: it is CREATING, and has no endpoint/);
});

test("in a fleet, a kubeconfig can name no program and no file of the function's", async () => {
  for (const user of ['tokenFile: /proc/self/environ', 'exec: {command: env}']) {
    aws.answers.GetSecretValue = () => ({ SecretString: kubeconfig('one').replace('token: one', user) });
    const inFleet = hostFor({ kubeconfigSecret: 'k3s' }, { clustersPath: '/helmq' });
    await assert.rejects(inFleet.services(), /the kubeconfig has (tokenFile|exec), but must hold its token/);
  }
});

test('a secret is read in its own region', async () => {
  aws.answers.GetSecretValue = () => ({ SecretString: kubeconfig('one') });
  const arn = 'arn:aws:secretsmanager:ap-south-1:111122223333:secret:edge-Ab12Cd';
  for (const [kubeconfigSecret, ...asked] of [
    [arn, 'ap-south-1', arn],
    ['us-west-2:edge-config', 'us-west-2', 'edge-config'],
    ['edge', 'eu-west-1', 'edge'],
  ]) {
    await hostFor({ kubeconfigSecret }).services();
    assert.deepEqual([aws.calls.at(-1).region, aws.calls.at(-1).input.SecretId], asked);
  }
});

const registry = '111122223333.dkr.ecr.ap-south-1.amazonaws.com';

test("the ECR login comes from the registry's own region", async () => {
  aws.answers.GetAuthorizationToken = () => ({ authorizationData: [{ authorizationToken: btoa('AWS:pass:word') }] });
  const login = await loginFor(registry, { awsLogin: true }, withheldFromTenants(ecrLogin, parseSettings({})));
  assert.equal(login.authorization, basic('AWS', 'pass:word'));
  assert.deepEqual([aws.calls.at(-1).action, aws.calls.at(-1).region], ['ecr:GetAuthorizationToken', 'ap-south-1']);
});

test("a cluster gets the login only for its own repositories, and not for another cluster's", async () => {
  const arns = ['team-a/web', 'cache/*'].map((name) => `arn:aws:ecr:ap-south-1:111122223333:repository/${name}`);
  const login = ecrLoginOf({ mayPullFromEcr: arns });
  for (const repository of ['team-a/web', 'cache/library/web'])
    assert.equal((await login(registry, repository)).username, 'AWS');
  for (const [host, repository] of [
    [registry, 'team-b/web'],
    [registry, 'team-a/web2'],
    [registry.replace('1111', '9999'), 'team-a/web'],
  ]) {
    await assert.rejects(login(host, repository), { kind: 'Permanent', message: /may not pull from/ });
  }
});

test('a repository that a deployment has only just added gets the login too', async () => {
  const latest = async () => ({ mayPullFromEcr: ['arn:aws:ecr:ap-south-1:111122223333:repository/new'] });
  const login = ecrLoginOf({ mayPullFromEcr: [] }, latest);
  assert.equal((await login(registry, 'new')).username, 'AWS');
  await assert.rejects(login(registry, 'other'), /may not pull from/);
});

test('tenants never get the ECR login, and are told why', async () => {
  const calls = aws.calls.length;
  for (const [options, message] of [
    [{ defaultServiceAccount: 'tenant' }, /under --default-service-account no resource may use helmq's AWS identity/],
    [{ noCrossNamespaceRefs: true }, /under --no-cross-namespace-refs/],
  ]) {
    const login = withheldFromTenants(ecrLogin, parseSettings(options));
    await assert.rejects(loginFor(registry, { awsLogin: true }, login), { kind: 'Permanent', message });
  }
  assert.equal(aws.calls.length, calls);
});

test("a queue's URL gives the region, and the host's own credentials sign for it", async () => {
  const { config } = sqsClientFor('https://sqs.ca-central-1.amazonaws.com');
  assert.deepEqual([await config.region(), (await config.credentials()).accessKeyId], ['ca-central-1', 'role']);
});

test("a notice stays within SNS's limits, and says when a release is blocked", () => {
  const key = { type: 'things.example.com', namespace: '', name: 'n'.repeat(253) };
  const failure = { kind: 'Blocked', step: 'values', firstAt: '2026-01-02T03:04:05.000Z' };
  const notice = formatNotice({ event: 'failing', key, kind: 'Thing', message: 'no Secret', failure }, 'demo');
  assert.match(notice.Subject, /^helmq: Thing [ -~]{60,75} is blocked$/);
  assert.match(notice.Message, /\n\nno Secret\n\nFailure: Blocked, at the values step, since 2026-01-02/);
  const attributes = ['formatVersion', 'event', 'deployment', 'release', 'kind', 'failure'];
  assert.deepEqual(Object.keys(notice.MessageAttributes), attributes);
});

test("the check of SQS's limits refuses what SQS does", () => {
  const entry = { Id: 'a', MessageBody: 'text', DelaySeconds: 900, MessageGroupId: 'g'.repeat(128) };
  assert.deepEqual(brokenLimits('SendMessageBatch', { Entries: [entry] }), []);
  const faults = [{ DelaySeconds: 901 }, { DelaySeconds: 0.5 }, { MessageBody: '\0' }, { Id: 'a/b' }];
  for (const fault of [...faults, { MessageGroupId: 'g'.repeat(129) }]) {
    assert.equal(brokenLimits('SendMessageBatch', { Entries: [{ ...entry, ...fault }] }).length, 1);
  }
  assert.equal(brokenLimits('SendMessageBatch', { Entries: Array(11).fill(entry) }).length, 2);
  assert.equal(brokenLimits('ChangeMessageVisibility', { VisibilityTimeout: null }).length, 2);
});
