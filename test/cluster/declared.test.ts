// What a worker does for a release that is declared in CDK, on a cluster whose CRDs are k3s's own.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { look } from '../../lib/declared/look.ts';
import { newPhysicalId } from '../../lib/declared/physical-id.ts';
import { declare, withdraw } from '../../lib/declared/write.ts';
import { chartYaml, packChart, startRepository } from '../support/chart-servers.ts';
import { deploymentTemplate, echoChart, helmChart, secret } from '../support/charts.ts';
import { eventually, type Obj, useCluster } from '../support/cluster.ts';
import { installK3sCrds, managedBy, wranglerFinalizer } from '../support/k3s-crds.ts';
import { widgetCrd } from '../support/widgets.ts';

const cluster = useCluster(false);
const repository = await startRepository();
after(() => repository.stop());
for (const version of ['1.0.0', '2.0.0'])
  repository.add(packChart({ ...echoChart, 'Chart.yaml': chartYaml('echo', version) }));

const services = () => cluster.controller!.services;
const inline = (files: Obj) => packChart(files).toString('base64');
const resourceOf = ({ namespace, name }: Obj) => cluster.find('helm.cattle.io/v1/HelmChart', namespace, name);
const historyOf = ({ namespace, name }: Obj) => cluster.history(namespace, name);
const newTarget = async () => ({ namespace: await cluster.namespace(), name: 'web' });
const goneThrough = () => ({ completedAt: new Date(Date.now() + 1000).toISOString() });
let requests = 0;

const requestOf = (more = {}) => ({
  ...{ stack: 'stack', logicalId: 'Web', physicalId: newPhysicalId('stack', 'Web', 'create') },
  ...{ id: `request-${++requests}`, isRollingBack: false, ...more },
});

/** Looks until there is more to say than that the release is being worked on. */
async function verdictOn(target: Obj, progress: Obj, unfinished = ['working']): Promise<Obj> {
  let last = progress;
  await eventually(async () => {
    if (unfinished.includes(last.outcome)) last = await look(services(), target, progress.awaited);
    assert.ok(!unfinished.includes(last.outcome), last.message);
  });
  return last;
}

async function deploy(target: Obj, given: Obj, request = {}, movedFrom?: Obj) {
  const release = { timeout: '1m', ...(!given.chart && { archive: inline(echoChart) }), ...given };
  return verdictOn(target, await declare(services(), { target, release, movedFrom, request: requestOf(request) }));
}

const remove = async (target: Obj, request = {}) =>
  verdictOn(target, await withdraw(services(), target, requestOf(request)));

describe('a declared release', { concurrency: true }, () => {
  before(async () => {
    await installK3sCrds(cluster);
    await cluster.init();
    await cluster.runHelmq();
  });

  test('comes from a repository, and is kept from k3s', async () => {
    const target = await newTarget();
    const verdict = await deploy(target, { chart: 'echo', repository: repository.url, version: '1.0.0' });
    assert.deepEqual(verdict, { outcome: 'done', message: 'Revision 1 of echo 1.0.0 is deployed' });
    assert.equal((await resourceOf(target)).metadata.annotations[managedBy], 'helmq');
    const missing = await deploy(target, { chart: 'echo', repository: repository.url, version: '3.0.0' });
    assert.match(`${missing.outcome} ${missing.message}`, /^failed .*source step: .*3\.0\.0/);
  });

  test('asks for the AWS login by an annotation', async () => {
    const chart = 'oci://111122223333.dkr.ecr.eu-west-1.amazonaws.com/web';
    const reading = async (annotations: object) => {
      const resource = helmChart('default', 'web', undefined, { chart });
      const nothing = { watch: async () => undefined };
      const spec = await services().dialects[0].readSpec(
        { ...resource, metadata: { name: 'web', annotations } },
        nothing,
      );
      return spec.chart.origin.access.awsLogin;
    };
    assert.deepEqual([await reading({ 'helmq.dev/aws-login': 'true' }), await reading({})], [true, undefined]);
  });

  test('installs no CRD with skipCrds', async () => {
    const archive = inline({ ...echoChart, 'crds/widgets.yaml': JSON.stringify(widgetCrd) });
    assert.equal((await deploy(await newTarget(), { archive, skipCrds: true })).outcome, 'done');
    assert.equal(await cluster.get(widgetCrd), undefined);
    assert.equal((await deploy(await newTarget(), { archive })).outcome, 'done');
    assert.ok(await cluster.get(widgetCrd));
  });

  test('needs its namespace unless it may create it, and takeOwnership if the chart renders that', async () => {
    const target = { namespace: `${await cluster.namespace()}-new`, name: 'web' };
    assert.match((await deploy(target, {})).message, /does not exist, and createNamespace is false/);
    const own = 'apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {{ .Release.Namespace }}';
    const release = { archive: inline({ 'templates/namespace.yaml': own }), createNamespace: true };
    assert.match((await deploy(target, release)).message, /Hint: .*take ownership/);
    assert.equal((await deploy(target, { ...release, takeOwnership: true })).outcome, 'done');
  });

  test('is stalled by a missing Secret, and goes on once that is there', async () => {
    const target = await newTarget();
    const stalled = await deploy(target, { valuesSecrets: [{ name: 'late', keys: ['values.yaml'] }] });
    assert.match(`${stalled.outcome} ${stalled.message}`, /^stalled .*Secret \S+late does not exist \| Hint: create/);
    await cluster.apply(secret(target.namespace, 'late', { 'values.yaml': 'a: 1' }));
    const verdict = await verdictOn(target, { ...stalled, awaited: { until: 'ready' } }, ['stalled', 'working']);
    assert.equal(verdict.outcome, 'done');
  });

  test('is tried again when it is deployed again, and with atomic fails only once it is rolled back', async () => {
    const target = await newTarget();
    const release = { archive: inline({ 'templates/web.yaml': deploymentTemplate }), atomic: true };
    assert.equal((await deploy(target, release)).outcome, 'done');
    const broken = { ...release, values: { image: 'sim-crash' }, timeout: '4s' };
    assert.match((await deploy(target, broken)).message, /wait step: .* \| Remedy: rollback (succeeded|failed)/);
    assert.equal((await historyOf(target)).length, 3);
    assert.equal((await deploy(target, broken)).outcome, 'failed');
    assert.equal((await historyOf(target)).length, 5);
  });

  test('fails at once while it is paused, and says by whom', async () => {
    const target = await newTarget();
    await deploy(target, {});
    assert.equal((await cluster.helmq('pause', 'web', '-n', target.namespace, '--reason', 'incident 7')).code, 0);
    const verdict = await deploy(target, { values: { a: 1 } });
    assert.match(`${verdict.outcome} ${verdict.message}`, /^failed .* is Paused: .*incident 7/);
    assert.equal((await deploy(target, {}, { isRollingBack: true })).outcome, 'done');
    assert.deepEqual(await historyOf(target), ['1:deployed']);
  });

  test('leaves the old release running when it moves, and says so', async () => {
    const [from, to] = [await newTarget(), await newTarget()];
    await deploy(from, {});
    assert.equal((await deploy(to, {}, goneThrough(), from)).outcome, 'done');
    assert.deepEqual([await historyOf(from), await historyOf(to)], [['1:deployed'], ['1:deployed']]);
    const event = (await cluster.list('Event', from.namespace)).find(({ reason }) => reason === 'ReleaseLeftInstalled');
    assert.match(event.message, new RegExp(`Web now declares HelmChart ${to.namespace}/web`));
  });

  test('uninstalls only the new release when a move is rolled back', async () => {
    const [from, to] = [await newTarget(), await newTarget()];
    await deploy(from, {});
    const completedAt = new Date().toISOString();
    await deploy(to, {}, { completedAt }, from);
    assert.equal((await deploy(from, {}, { completedAt, isRollingBack: true }, to)).outcome, 'done');
    await eventually(async () => !(await resourceOf(to)));
    assert.deepEqual([await historyOf(from), await historyOf(to)], [['1:deployed'], []]);
  });

  test("goes back to k3s, still installed, when taking over k3s's resource is rolled back", async () => {
    const target = await newTarget();
    const theirs = helmChart(target.namespace, 'web', echoChart);
    await cluster.apply({ ...theirs, metadata: { ...theirs.metadata, finalizers: [wranglerFinalizer] } });
    const { spec } = await resourceOf(target);
    assert.equal((await deploy(target, { values: { a: 1 } })).outcome, 'done');
    assert.match((await remove(target, { isRollingBack: true })).message, /leaves it alone/);
    const { metadata, spec: restored } = await resourceOf(target);
    assert.deepEqual([restored, metadata.annotations, metadata.finalizers], [spec, undefined, undefined]);
    assert.deepEqual(await historyOf(target), ['1:deployed']);
  });

  test('keeps objects whose Helm history was lost when its Create is rolled back', async () => {
    const target = await newTarget();
    const annotations = { 'meta.helm.sh/release-name': 'web', 'meta.helm.sh/release-namespace': target.namespace };
    const metadata = { ...target, annotations, labels: { 'app.kubernetes.io/managed-by': 'Helm' } };
    const data = await cluster.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata });
    assert.equal((await deploy(target, {})).outcome, 'done');
    assert.equal((await remove(target, { isRollingBack: true })).outcome, 'done');
    assert.ok((await cluster.get(data)) && !(await resourceOf(target)));
  });

  test('refuses to take over a resource that it could not put back', async () => {
    const target = await newTarget();
    const theirs = await cluster.apply(
      helmChart(target.namespace, 'web', undefined, { valuesContent: `a: ${'x'.repeat(300_000)}` }),
    );
    assert.match((await deploy(target, {})).message, /differs by more than helmq could put back/);
    assert.equal((await cluster.get(theirs)).metadata.generation, 1);
  });
});
