import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { Duration, Stack } from 'aws-cdk-lib';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { Helmq } from '../../infra/helmq.ts';
import { propNames } from '../../infra/plan.ts';
import { HelmqStack } from '../../infra/stack.ts';
import { marginMs } from '../../lib/hosts/invocation.ts';
import { settingsSchema } from '../../lib/settings/settings.ts';
import { newApp, synthesised } from '../support/aws/synthesised.ts';
import { resourcesOf } from '../support/aws/template.ts';
import { echoChart } from '../support/charts.ts';
import { scratchFolder, writeWatches } from '../support/operators.ts';

const demo = synthesised({ cluster: 'demo' });

test('both queues are encrypted and TLS-only, and dead letters stay for 14 days', () => {
  const [dead, work] = resourcesOf(demo.template, 'AWS::SQS::Queue');
  assert.deepEqual(dead.Properties, { MessageRetentionPeriod: 14 * 86_400, SqsManagedSseEnabled: true });
  assert.equal(work.Properties.SqsManagedSseEnabled, true);
  assert.ok(work.Properties.RedrivePolicy.deadLetterTargetArn.endsWith(dead.id));
  assert.equal(work.Properties.VisibilityTimeout, 6 * demo.fn('reconcile').Timeout);
  const denials = demo
    .all('SQS::QueuePolicy')
    .map(({ PolicyDocument: { Statement } }) => [Statement[0].Effect, Statement[0].Condition]);
  assert.deepEqual(denials, Array(2).fill(['Deny', { Bool: { 'aws:SecureTransport': 'false' } }]));
});

test('the reconcile function takes one message at a time, 6 at once, and may feed its own queue', () => {
  const [{ BatchSize, FunctionResponseTypes, ScalingConfig }] = demo.all('Lambda::EventSourceMapping');
  assert.deepEqual([BatchSize, FunctionResponseTypes], [1, ['ReportBatchItemFailures']]);
  assert.deepEqual(ScalingConfig, { MaximumConcurrency: 6 });
  const { RecursiveLoop, Layers, Runtime } = demo.fn('reconcile');
  assert.deepEqual([RecursiveLoop, Layers.length, Runtime], ['Allow', 1, 'nodejs24.x']);
});

test("the watcher's runs overlap, and nothing runs before the cluster is initialised", () => {
  const [{ id }] = resourcesOf(demo.template, 'Custom::HelmqInit');
  const rules = resourcesOf(demo.template, 'AWS::Events::Rule');
  assert.deepEqual(
    rules.map(({ Properties }) => Properties.ScheduleExpression),
    ['rate(1 minute)', 'rate(1 minute)'],
  );
  assert.ok(demo.fn('watch').Timeout * 1000 - marginMs > 60_000);
  for (const { DependsOn } of [...rules, ...resourcesOf(demo.template, 'AWS::Lambda::EventSourceMapping')]) {
    assert.ok(DependsOn.includes(id));
  }
});

test('IAM names every action and resource, and each role has its own log group', () => {
  assert.deepEqual(
    demo.grants.filter(({ action, resource }) => `${action}${resource}`.includes('*')),
    [],
  );
  for (const { Role, LoggingConfig } of demo.all('Lambda::Function')) {
    const logs = demo.grants.filter(({ role, action }) => Role.endsWith(role) && action.startsWith('logs:'));
    assert.deepEqual(
      logs.map(({ resource }) => resource.split(':').at(-1)),
      Array(2).fill(LoggingConfig.LogGroup),
    );
  }
  assert.deepEqual(demo.warnings, []);
});

test('only the workers administer the cluster, and Init does not enter it', () => {
  const policiesOf = (handler) =>
    demo
      .all('EKS::AccessEntry')
      .filter(({ PrincipalArn, ClusterName }) => PrincipalArn === demo.fn(handler).Role && ClusterName === 'demo')
      .flatMap(({ AccessPolicies }) => AccessPolicies)
      .map(({ PolicyArn, AccessScope }) => `${PolicyArn.split('/')[1]} ${AccessScope.Namespaces ?? 'everywhere'}`);
  const looking = ['AmazonEKSAdminViewPolicy everywhere', 'AmazonEKSClusterAdminPolicy helmq-system'];
  assert.deepEqual(['reconcile', 'watch', 'deadLetters', 'init'].map(policiesOf), [
    ['AmazonEKSClusterAdminPolicy everywhere'],
    looking,
    looking,
    [],
  ]);
});

test("the topic has a key that alarms may use, and a timeout falls within its alarm's periods", () => {
  const [{ KeyPolicy }] = demo.all('KMS::Key');
  assert.match(demo.all('SNS::Topic')[0].KmsMasterKeyId, /TopicKey/);
  assert.ok(KeyPolicy.Statement.some(({ Principal }) => Principal.Service === 'cloudwatch.amazonaws.com'));
  const errors = demo.all('CloudWatch::Alarm').find(({ AlarmName }) => AlarmName.endsWith('FunctionErrors'));
  assert.deepEqual(
    [errors.DatapointsToAlarm, (errors.EvaluationPeriods - 1) * 300 >= demo.fn('watch').Timeout],
    [1, true],
  );
});

test('five alarms may publish to the topic, a silent watcher sets one off, and there is one dashboard', () => {
  const alarms = demo.all('CloudWatch::Alarm');
  assert.deepEqual(
    alarms.map(({ AlarmActions }) => AlarmActions),
    Array(5).fill([demo.deployment.topicArn]),
  );
  const [{ PolicyDocument }] = demo.all('SNS::TopicPolicy');
  assert.equal(
    PolicyDocument.Statement.find(({ Effect }) => Effect === 'Allow').Principal.Service,
    'cloudwatch.amazonaws.com',
  );
  const silent = alarms.find(({ MetricName }) => MetricName === 'WatcherHeartbeats');
  assert.deepEqual([silent.ComparisonOperator, silent.TreatMissingData], ['LessThanThreshold', 'breaching']);
  assert.deepEqual(
    demo.all('CloudWatch::Dashboard').map(({ DashboardBody }) => JSON.parse(DashboardBody).widgets.length),
    [8],
  );
});

test('a kubeconfig, a VPC, ECR and the rest are context keys too', () => {
  const { template, stackName, all, fn, deployment, grants, warnings } = synthesised({
    ...{ kubeconfigSecret: 'prod/k3s-config', vpc: 'vpc-0123abcd', vpcSubnets: 'subnet-0123abcd, subnet-4567abcd' },
    ...{
      securityGroups: 'sg-0123abcd',
      ecrRepositories: 'charts/web,cache/*',
      email: 'team@example.com',
      timeout: '10m',
    },
    ...{ concurrency: '200', architecture: 'arm64', useHelm3Defaults: 'true', 'transient-attempts': '3' },
    watches: writeWatches(scratchFolder(), { Echo: { chart: echoChart, overrideValues: { a: '$UNSET' } } }),
  });
  assert.equal(stackName, 'helmq-prod-k3s-config');
  assert.deepEqual(deployment.cluster, { kubeconfigSecret: 'prod/k3s-config' });
  assert.deepEqual(deployment.options, {
    useHelm3Defaults: true,
    transientAttempts: 3,
    watches: 'watches/watches.yaml',
  });
  assert.equal(fn('init').VpcConfig, undefined);
  assert.match(resourcesOf(template, 'Custom::HelmqInit')[0].Properties.Network, /subnet-4567abcd sg-0123abcd$/);
  for (const { VpcConfig, Architectures } of ['reconcile', 'watch', 'deadLetters'].map(fn)) {
    assert.deepEqual(VpcConfig, {
      SecurityGroupIds: ['sg-0123abcd'],
      SubnetIds: ['subnet-0123abcd', 'subnet-4567abcd'],
    });
    assert.deepEqual(Architectures, ['arm64']);
  }
  assert.deepEqual([fn('reconcile').Timeout, all('EKS::AccessEntry'), all('SNS::Subscription').length], [600, [], 1]);
  const resourceOf = (name) => grants.find(({ action }) => action === name).resource;
  assert.match(resourceOf('secretsmanager:GetSecretValue'), /:secret:prod\/k3s-config-\?{6}$/);
  for (const action of ['BatchGetImage', 'BatchImportUpstreamImage', 'CreateRepository']) {
    assert.match(resourceOf(`ecr:${action}`), /:repository\/(charts\/web|cache\/\*)$/);
  }
  for (const { action } of grants.filter(({ resource }) => resource === '*')) {
    assert.match(action, /^ec2:|^ecr:GetAuthorizationToken$/);
  }
  assert.equal(warnings.length, 1, String(warnings));
  assert.match(warnings[0], /Echo read \$UNSET, which the environment prop does not set/);
});

test('with other receivers, no worker may read their secret or publish', () => {
  const topic = 'arn:aws:sns:eu-west-1:111122223333:pager';
  const eventsAddr = 'http://flux.example.internal/';
  const { deployment, grants, fn } = synthesised({
    cluster: 'demo',
    notifySecret: 'helmq/urls',
    notifyTopics: topic,
    eventsAddr,
  });
  assert.deepEqual(
    [deployment.notify, deployment.eventsAddr],
    [{ secret: 'helmq/urls', topicArns: [topic] }, eventsAddr],
  );
  const telling = (handler) =>
    grants
      .filter(({ action, role }) => /^(sns|secretsmanager):/.test(action) && fn(handler).Role.endsWith(role))
      .map(({ resource }) => resource.replace(/.*:secret:/, ''))
      .sort();
  const all = [deployment.topicArn, topic, 'helmq/urls-??????'].sort();
  assert.deepEqual(['watch', 'deadLetters', 'reconcile', 'init'].map(telling), [all, all, [], []]);
});

test('cdk-nag would stop a finding that is not acknowledged', (t) => {
  t.mock.method(console, 'error', () => {});
  assert.throws(
    () => synthesised({ cluster: 'demo' }, (stack) => new Topic(stack, 'Plain')),
    ({ message }) => readFileSync(/\S+\.json$/.exec(message)[0], 'utf8').includes('AwsSolutions-SNS3'),
  );
});

test('a bad prop is refused by name', () => {
  for (const [props, message] of [
    [{ kubeconfigSecret: { secretArn: '' } }, /give either cluster, for EKS, or kubeconfigSecret/],
    [{ cluster: 'arn:aws:eks:eu-west-1:111122223333:cluster/demo' }, /cluster: must be a name/],
    [{ kubeconfigSecret: 'k3s' }, /kubeconfigSecret: must be an ISecret/],
    [{ concurency: 3 }, /Unrecognized key: "concurency"/],
    [{ concurrency: 1 }, /concurrency: .*>=2/],
    [{ renderTimeout: 'soon' }, /renderTimeout: must be a duration/],
    [{ renderTimeout: '10m' }, /timeout: must be at least 11m30s/],
    [{ timeout: Duration.minutes(16) }, /timeout: Lambda allows 15 minutes/],
    [{ renderMemoryMib: 2000 }, /memoryMib: must be at least 2384/],
    [{ deadLetterPass: '30s' }, /deadLetterPass: must be whole minutes/],
    [{ securityGroups: [] }, /securityGroups need vpc/],
    [{ notifySecret: 'urls' }, /notifySecret: must be an ISecret/],
    [{ environment: { HELMQ_NOTIFY: 'https://a.invalid' } }, /the template would show HELMQ_NOTIFY/],
    [{ eventsAddr: 'http://me:secret@flux.invalid' }, /eventsAddr: must be an http or https URL with no user/],
    [{ email: 'team' }, /email: must be an address/],
    [{ watches: 'nowhere.yaml' }, /nowhere\.yaml/],
    [{ ecrRepositories: [{ repositoryArn: '' }], noCrossNamespaceRefs: true }, /ecrRepositories: under /],
  ]) {
    assert.throws(() => new Helmq(new Stack(newApp()), 'Helmq', { cluster: 'demo', ...props }), message);
  }
});

test('so is a bad context key', () => {
  for (const [context, message] of [
    [{ cluster: undefined }, /say which cluster/],
    [{ concurency: '3' }, /Unrecognized key: "concurency"/],
    [{ concurrency: 'many' }, /concurrency: .*expected number/],
    [{ noCrossNamespaceRefs: 'yes' }, /noCrossNamespaceRefs: .*expected boolean/],
    [{ vpc: 'vpc-0123abcd' }, /vpc: needs vpcSubnets/],
    [
      { notifySecret: 'https://a.invalid/token' },
      /notifySecret: must be the name or the ARN of a secret, and not a URL$/,
    ],
    [{ notifyTopics: 'https://a.invalid/token' }, /notifyTopics: must be ARNs of SNS topics, with commas$/],
    [{ architecture: 'arm' }, /architecture: must be x86_64 or arm64/],
  ]) {
    assert.throws(() => new HelmqStack(newApp({ cluster: 'demo', ...context })), message);
  }
});

test('the manual has every hosting prop and every alarm', () => {
  const manual = readFileSync(new URL('../../docs/aws.md', import.meta.url), 'utf8');
  const alarms = resourcesOf(demo.template, 'AWS::CloudWatch::Alarm').map(({ id }) =>
    id.slice('HelmqMonitoring'.length, -8),
  );
  const names = [...propNames.filter((name) => !(name in settingsSchema.shape)), ...alarms];
  assert.deepEqual(
    names.filter((name) => !manual.includes(`| \`${name}\` |`)),
    [],
  );
});
