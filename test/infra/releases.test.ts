import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { Aws, CfnParameter, Duration, Lazy, NestedStack, RemovalPolicy, SecretValue, Stack } from 'aws-cdk-lib';
import { Port, SecurityGroup, Vpc } from 'aws-cdk-lib/aws-ec2';
import { Asset } from 'aws-cdk-lib/aws-s3-assets';
import { Helmq } from '../../infra/helmq.ts';
import { releaseIn } from '../../lib/declared/properties.ts';
import { allows, grantsIn } from '../support/aws/iam.ts';
import { newApp, synthesised } from '../support/aws/synthesised.ts';
import { resolved, resourcesOf, templateIn } from '../support/aws/template.ts';
import { scratchFolder, writeFiles } from '../support/operators.ts';

const root = join(import.meta.dirname, '../..');
const web = { chart: 'web', repository: 'https://charts.invalid' };
const ecr = 'oci://111122223333.dkr.ecr.eu-west-1.amazonaws.com/charts/web';
const releasesIn = (template) => resourcesOf(template, 'Custom::HelmqRelease');
const gateway = (scope) => new Asset(scope, 'Chart', { path: join(root, 'examples/charts/gateway') });

/** Under cdk-nag. */
const withReleases = (add, context = {}) =>
  synthesised({ cluster: 'demo', ...context }, (stack) => add(stack.node.findChild('Helmq'), stack));

/** All that CloudFormation makes before a resource, and so removes after it. It throws on a cycle. */
function predecessorsOf({ Resources }, start) {
  const found = new Set();
  const visit = (id, path) => {
    assert.ok(!path.includes(id), `a cycle: ${[...path, id].join(' -> ')}`);
    if (found.has(id)) return;
    const named = JSON.stringify(Resources[id].Properties ?? {}).matchAll(/"(?:Ref":|Fn::GetAtt":\[)"(\w+)"/g);
    const before = [...(Resources[id].DependsOn ?? []), ...Array.from(named, ([, other]) => other)];
    for (const other of before.filter((each) => each in Resources)) visit(other, [...path, id]);
    found.add(id);
  };
  visit(start, []);
  return found;
}

test('the example in docs/aws.md synthesises', async () => {
  const blocks = readFileSync(join(root, 'docs/aws.md'), 'utf8').match(/(?<=```ts\n)[^]*?(?=```)/g);
  const example = blocks.find((code) => code.includes('addRelease')).replace("'helmq'", "'./infra/helmq.ts'");
  const outdir = scratchFolder();
  const env = { ...process.env, CDK_OUTDIR: outdir, CDK_CONTEXT_JSON: '{"aws:cdk:bundling-stacks": []}' };
  await promisify(execFile)(process.execPath, ['--input-type=module-typescript', '--eval', example], {
    cwd: root,
    env,
  });
  const template = resolved(templateIn(outdir));
  const named = Object.fromEntries(releasesIn(template).map((release) => [release.Properties.Release, release]));
  assert.deepEqual(Object.keys(named).sort(), ['gateway', 'postgresql', 'web']);
  assert.deepEqual([named.postgresql.DeletionPolicy, named.web.DeletionPolicy], ['Retain', 'Delete']);
  assert.ok(named.web.DependsOn.includes(named.postgresql.id));
  assert.deepEqual(releaseIn(named.web.Properties).release.values, { replicas: 3, region: 'us-east-1' });
  assert.equal(named.gateway.Properties.Cluster, 'staging');
  const grants = grantsIn(template);
  const { role } = grants.find(({ action }) => action === 'ecr:GetAuthorizationToken');
  const resource = 'arn:aws:ecr:us-east-1:000000000000:repository/charts/web';
  assert.ok(allows(grants, { role, action: 'ecr:BatchGetImage', resource }));
});

test('a stack with no release has nothing for them, and one with any passes cdk-nag', () => {
  const count = ({ all }) => [all('Lambda::Function').length, all('SQS::Queue').length];
  assert.deepEqual(count(withReleases(() => {})), [4, 2]);
  const stack = withReleases((helmq, scope) => {
    helmq.addRelease('Web', { chart: 'web', repository: ecr });
    helmq.addCluster('edge').addRelease('Gateway', { chartAsset: gateway(scope) });
  });
  assert.deepEqual(count(stack), [5, 3]);
  assert.equal(stack.fn('releases').RecursiveLoop, 'Allow');
});

test('a release is made after, and removed before, all that its uninstall needs', () => {
  const app = newApp();
  const stack = new Stack(app, 'Platform');
  const vpc = new Vpc(stack, 'Vpc');
  const helmq = new Helmq(stack, 'Helmq', { cluster: 'demo', vpc });
  helmq.addRelease('Web', web);
  helmq.addCluster('edge').addRelease('Web', web);
  helmq.connections.allowTo(new SecurityGroup(stack, 'ApiServer', { vpc }), Port.tcp(443));
  const [{ template }] = app.synth().stacks;
  const releases = releasesIn(template);
  assert.equal(releases.length, 2);
  for (const { id } of releases) {
    const before = predecessorsOf(template, id);
    const others = Object.entries(template.Resources).filter(([other]) => !before.has(other));
    assert.deepEqual(
      new Set(others.map(([, { Type }]) => Type)),
      new Set([
        'AWS::CloudWatch::Alarm',
        'AWS::CloudWatch::Dashboard',
        'AWS::SNS::TopicPolicy',
        'Custom::HelmqRelease',
      ]),
    );
  }
  assert.equal(resourcesOf(template, 'AWS::EC2::SecurityGroupIngress').length, 1);
  assert.equal(
    resourcesOf(template, 'AWS::Lambda::Function').filter(({ Properties }) => !Properties.VpcConfig).length,
    2,
  );
});

test("in a nested stack, it reads the outermost stack's events", () => {
  const app = newApp();
  const outer = new Stack(app, 'Outer');
  new Helmq(new NestedStack(outer, 'Inner'), 'Helmq', { cluster: 'demo' }).addRelease('Web', web);
  const [{ Properties }] = resourcesOf(app.synth().getStackByName('Outer').template, 'AWS::CloudFormation::Stack');
  assert.deepEqual(Object.values(Properties.Parameters), [{ Ref: 'AWS::StackId' }]);
});

test("renaming the construct does not change the release's name", () => {
  const { template } = withReleases((helmq, scope) => {
    helmq.addRelease('A', web);
    helmq.addRelease('B', { chart: 'oci://registry.invalid/charts/api:1.0.0' });
    helmq.addRelease('C', { chartAsset: gateway(scope) });
    helmq.addRelease('D', { repository: ecr, namespace: 'other' });
  });
  assert.deepEqual(
    releasesIn(template).map(({ Properties }) => `${Properties.Namespace}/${Properties.Release}`),
    ['default/web', 'default/api', 'default/gateway', 'other/web'],
  );
});

test('a chart in ECR may be pulled by its own cluster alone, and not if it has a login', () => {
  const { grants, all, deployment } = withReleases((helmq) => {
    helmq.addCluster('edge').addRelease('Web', { chart: 'web', repository: ecr });
    helmq.addRelease('Other', { chart: `${ecr}-other`, dockerRegistrySecret: 'login' });
  });
  const arn = 'arn:aws:ecr:eu-west-1:111122223333:repository/charts/web';
  assert.deepEqual(
    grants.filter(({ action }) => action === 'ecr:BatchGetImage').map(({ resource }) => resource),
    [arn],
  );
  assert.deepEqual([JSON.parse(all('SSM::Parameter')[0].Value).mayPullFromEcr, deployment.mayPullFromEcr], [[arn], []]);
  assert.equal(withReleases((helmq) => helmq.addRelease('Web', { chart: ecr })).deployment.mayPullFromEcr, true);
});

test('values reach the function with their types, whatever a token holds', () => {
  const awkward = 'a "quote"\n\\';
  const plain = { text: '<token 0>', yes: true, none: null, count: 1.5, list: [{ a: '1' }] };
  const { template } = withReleases((helmq, scope) => {
    const text = new CfnParameter(scope, 'Text', { default: awkward });
    const values = {
      ...plain,
      left: undefined,
      lazily: Lazy.any({ produce: () => ({ on: true, region: Aws.REGION }) }),
      nothing: Lazy.string({ produce: () => undefined }),
      [`in-${Aws.REGION}`]: [text.valueAsString, text.value],
      port: new CfnParameter(scope, 'Port', { type: 'Number', default: '80' }).valueAsNumber,
    };
    helmq.addRelease('Web', { ...web, values });
  });
  const [{ Properties }] = releasesIn(template);
  assert.deepEqual(releaseIn(Properties).release.values, {
    ...{ ...plain, lazily: { on: true, region: 'us-east-1' } },
    ...{ 'in-us-east-1': [awkward, awkward], port: 80 },
  });
  Properties.Tokens.at(-1).Value = 'hunter2';
  assert.throws(() => releaseIn(Properties), { message: 'values.port: its token is not a number' });
});

test('a bad prop stops synthesis, and is named', () => {
  const stack = new Stack(newApp({ 'aws:cdk:bundling-stacks': ['**'] }), 'Assets');
  const notAChart = new Asset(stack, 'Empty', { path: writeFiles(scratchFolder(), { 'values.yaml': '' }) });
  const helmq = new Helmq(new Stack(newApp(), 'Platform'), 'Helmq', {
    cluster: 'demo',
    defaultServiceAccount: 'tenant',
  });
  helmq.addRelease('First', { ...web, release: 'taken' });
  const cases = [
    [{}, /give chart or chartAsset/],
    [{ chart: './charts/web' }, /chart: needs repository.*For a folder, give chartAsset/],
    [{ ...web, repository: 'charts.invalid' }, /repository: must be an https/],
    [{ ...web, repository: 'https://me:hunter2@charts.invalid' }, /^(?!.*hunter2).*use authSecret/],
    [{ ...web, chartAsset: notAChart }, /chartAsset goes with no chart/],
    [{ chartAsset: notAChart }, /chartAsset: its folder has no Chart\.yaml/],
    [{ chartAsset: './charts/web' }, /chartAsset: must be an Asset/],
    [{ chart: 'https://charts.invalid/web-1.0.0.tgz' }, /give release/],
    [{ ...web, release: 'Web' }, /release: must be at most 53 lower-case/],
    [{ ...web, release: 'taken' }, /Platform\/Helmq\/Release-First is the release taken in default too/],
    [{ ...web, namespace: 'a.b' }, /namespace: must be the name of a namespace/],
    [{ ...web, version: 1.1 }, /version: .*expected string/],
    [{ ...web, timeout: Duration.minutes(61) }, /timeout: must be above zero, at most an hour/],
    [{ ...web, timeout: '5m' }, /timeout: must be a Duration/],
    [{ ...web, removalPolicy: RemovalPolicy.SNAPSHOT }, /removalPolicy: /],
    [{ ...web, valuesSecrets: [{ name: 'web', keys: [] }] }, /valuesSecrets: 0: keys: /],
    [{ ...web, values: 'a: 1' }, /values: must be a map/],
    [{ ...web, values: { a: [Duration.seconds(1)] } }, /values\.a\[0\]: must be a string, a number/],
    [
      { ...web, values: { db: { password: SecretValue.secretsManager('db') } } },
      /values\.db\.password: .*valuesSecrets/,
    ],
    [{ ...web, wiat: true }, /Unrecognized key: "wiat"/],
    [{ chart: ecr }, /under defaultServiceAccount .* give dockerRegistrySecret/],
  ];
  for (const [index, [props, message]] of cases.entries()) {
    assert.throws(() => helmq.addRelease(`R${index}`, props), { message: new RegExp(`^release R${index}: `) });
    assert.throws(() => helmq.addRelease(`S${index}`, props), { message });
  }
  const unwrapped = { ...web, values: { password: SecretValue.secretsManager('db').unsafeUnwrap() } };
  assert.throws(() => withReleases((own) => own.addRelease('Web', unwrapped)), /values: a secret would be shown/);
  assert.throws(
    () => new Helmq(new Stack(newApp(), 'Fleet'), 'Helmq').addRelease('Web', web),
    /what addCluster returns/,
  );
});
