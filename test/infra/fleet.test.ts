import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { Stack } from 'aws-cdk-lib';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { Cluster, KubernetesVersion } from 'aws-cdk-lib/aws-eks';
import { LayerVersion } from 'aws-cdk-lib/aws-lambda';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { Helmq } from '../../infra/helmq.ts';
import { secretId } from '../../infra/secrets.ts';
import { newApp, synthesised } from '../support/aws/synthesised.ts';
import { resourcesOf } from '../support/aws/template.ts';

const entriesOf = ({ all }) =>
  Object.fromEntries(
    all('SSM::Parameter')
      .map(({ Value }) => JSON.parse(Value))
      .map((entry) => [entry.name, entry]),
  );

test('clusters share the queues, the topic and the functions, and adding one changes nothing of the others', () => {
  const [two, three] = [synthesised({ clusters: 'a,b' }), synthesised({ clusters: 'c, a,b' })];
  const counts = ['SQS::Queue', 'SNS::Topic', 'Lambda::Function', 'EKS::AccessEntry', 'CloudWatch::Alarm'].map(
    (type) => three.all(type).length,
  );
  assert.deepEqual([three.stackName, counts], ['helmq-fleet', [2, 1, 4, 9, 6]]);
  const changed = Object.entries(three.template.Resources)
    .filter(
      ([id, { Properties }]) => JSON.stringify(two.template.Resources[id]?.Properties) !== JSON.stringify(Properties),
    )
    .map(([id, { Type }]) => (id.startsWith('HelmqClusterc') ? 'its own' : Type));
  assert.deepEqual(new Set(changed), new Set(['its own', 'AWS::IAM::Policy', 'Custom::HelmqInit']));
});

test('each has its own way in and its own settings, over those of the stack', () => {
  const far = 'arn:aws:eks:eu-west-1:111122223333:cluster/prod';
  const roleArn = 'arn:aws:iam::111122223333:role/helmq';
  const fleet = synthesised({
    renderTimeout: '30s',
    clusters: JSON.stringify({
      near: { sweep: '1h', ecrRepositories: 'near/web' },
      far: { cluster: far, roleArn, renderTimeout: '45s' },
      west: { cluster: far.replace('prod', 'west') },
      edge: { kubeconfigSecret: 'edge', systemNamespace: 'own', eventsAddr: 'http://flux.invalid/' },
    }),
  });
  const { near, edge, ...others } = entriesOf(fleet);
  assert.deepEqual(near.options, { renderTimeout: '30s', sweep: '1h' });
  assert.deepEqual([near.mayPullFromEcr.length, edge.mayPullFromEcr], [1, []]);
  assert.deepEqual(
    [edge.cluster, edge.eventsAddr, near.eventsAddr],
    [{ kubeconfigSecret: 'edge' }, 'http://flux.invalid/', undefined],
  );
  assert.deepEqual(others.far.cluster.eks, {
    name: 'prod',
    region: 'eu-west-1',
    roleArn,
    stsHost: 'sts.eu-west-1.amazonaws.com',
  });
  assert.equal(others.far.options.renderTimeout, '45s');
  assert.deepEqual(new Set(fleet.all('EKS::AccessEntry').map(({ ClusterName }) => ClusterName)), new Set(['near']));
  assert.match(fleet.warnings.join(), /give the functions' roles theirs in .*cluster\/west/);
  assert.deepEqual(Object.keys(entriesOf(synthesised({ clusters: `${far},secret:prod/edge` }))), ['prod', 'prod-edge']);
});

test("50 clusters fit the limits on a function's variables, a role's policies and a stack", () => {
  const fleet = synthesised({
    clusters: Array.from({ length: 50 }, (_, index) => `production-cluster-${index}`).join(),
  });
  assert.ok(JSON.stringify(fleet.fn('watch').Environment).length < 4096);
  assert.ok(fleet.all('IAM::Policy').every(({ PolicyDocument }) => JSON.stringify(PolicyDocument).length < 10_240));
  assert.deepEqual([fleet.all('IAM::ManagedPolicy'), fleet.fn('watch').MemorySize, fleet.warnings], [[], 512, []]);
});

test("a cluster of tenants is told how to do without the construct's ECR repositories", () => {
  const ecrRepositories = [{ repositoryArn: 'arn:aws:ecr:us-east-1:111122223333:repository/charts' }];
  const add = (props) =>
    new Helmq(new Stack(newApp()), 'Helmq', { ecrRepositories }).addCluster('a', {
      noCrossNamespaceRefs: true,
      ...props,
    });
  assert.throws(() => add({}), /cluster a: ecrRepositories: .* unless it has ecrRepositories: \[\]/);
  assert.doesNotThrow(() => add({ ecrRepositories: [] }));
});

test('a bad cluster is refused by name', () => {
  const inAccount = () =>
    new Helmq(new Stack(newApp(), 'A', { env: { account: '999999999999' } }), 'Helmq', { cluster: 'first' });
  for (const [name, props, message] of [
    ['first', {}, /there is a cluster named first already/],
    ['a/b', {}, /cluster a\/b: its name must be/],
    ['a', { concurrency: 3 }, /cluster a: .*Unrecognized key: "concurrency"/],
    ['a', { renderMemoryMib: 2000 }, /cluster a: memoryMib: must be at least 2384/],
    ['a', { watches: 'own.yaml' }, /cluster a: watches: can only be false/],
    ['a', { cluster: 'arn:aws:eks:eu-west-1:111122223333:cluster/a' }, /in another account, so it needs roleArn/],
  ]) {
    assert.throws(() => inAccount().addCluster(name, props), message);
  }
  assert.throws(() => synthesised({ clusters: '{"a": 1}' }), /clusters: must be names with commas/);
  const empty = new Helmq(new Stack(newApp()), 'Helmq');
  assert.throws(() => empty.node.root.synth(), /give cluster, for EKS, or kubeconfigSecret, or call addCluster/);
});

test('the watcher can look once a minute, and the dashboard and the key can be left out', () => {
  const { all, fn, deployment } = synthesised({ cluster: 'demo', watcher: 'everyMinute', dashboard: 'false' });
  assert.deepEqual([all('CloudWatch::Dashboard'), fn('watch').Timeout, deployment.looksOnce], [[], 60, true]);
  assert.deepEqual(synthesised({ cluster: 'demo', encryptTopic: 'false' }).all('KMS::Key'), []);
});

test('a secret keeps its region, and a name that ends like a whole ARN', () => {
  const stack = new Stack(newApp());
  const arn = (name) => `arn:aws:secretsmanager:eu-west-1:111122223333:secret:${name}`;
  const secrets = [
    Secret.fromSecretNameV2(stack, 'A', 'edge-config'),
    Secret.fromSecretPartialArn(stack, 'B', arn('edge-config')),
    Secret.fromSecretPartialArn(stack, 'C', arn('edge')),
    Secret.fromSecretCompleteArn(stack, 'D', arn('edge-Ab12Cd')),
  ];
  assert.deepEqual(secrets.map(secretId), ['edge-config', 'eu-west-1:edge-config', arn('edge'), arn('edge-Ab12Cd')]);
});

test("the manual's way to a private cluster in another stack makes no cycle", () => {
  const app = newApp();
  const [first, second] = [new Stack(app, 'Cluster'), new Stack(app, 'Controller')];
  const vpc = new Vpc(first, 'Vpc');
  const kubectlLayer = LayerVersion.fromLayerVersionArn(
    first,
    'Kubectl',
    'arn:aws:lambda:us-east-1:111122223333:layer:a:1',
  );
  const cluster = new Cluster(first, 'Cluster', {
    vpc,
    version: KubernetesVersion.V1_33,
    kubectlLayer,
    defaultCapacity: 0,
  });
  const helmq = new Helmq(second, 'Helmq', { vpc });
  helmq.addCluster('prod', { cluster: cluster.clusterName });
  helmq.connections.allowToDefaultPort(cluster);
  const { template } = app.synth().getStackByName('Controller');
  assert.equal(
    resourcesOf(template, 'AWS::EC2::SecurityGroupIngress').length,
    cluster.connections.securityGroups.length,
  );
});

test('a stack deployed from fc52f88 updates in place, alone or as the start of a fleet', () => {
  const samples = JSON.parse(readFileSync(new URL('../formats/stacks-fc52f88.json', import.meta.url), 'utf8'));
  for (const { context, stackName, outputs, resources } of samples) {
    for (const more of [{}, { clusters: 'b,c' }]) {
      const now = synthesised({ ...context, ...more });
      assert.equal(now.stackName, stackName);
      assert.partialDeepStrictEqual(now.template.Outputs, outputs);
      const lost = Object.keys(resources).filter((id) => !now.template.Resources[id]);
      assert.deepEqual(
        lost.filter((id) => !id.startsWith('HelmqInitAccessEntry')),
        [],
      );
      for (const [id, { Type, fixed }] of Object.entries(resources).filter(([each]) => !lost.includes(each))) {
        const { Type: type, Properties = {} } = now.template.Resources[id];
        const present = Object.fromEntries(Object.keys(fixed).map((name) => [name, Properties[name] ?? null]));
        assert.deepEqual([type, present], [Type, fixed], id);
      }
    }
  }
});
