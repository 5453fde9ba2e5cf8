import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { browse } from '../../lib/queue/browse.ts';
import { caseChart, caseValues, echoChart, helmChart, secret } from '../support/charts.ts';
import { eventually, lastingFailures, type Obj, useCluster } from '../support/cluster.ts';
import { caseFaults, otherFaults } from '../support/failure-cases.ts';
import { configMap as configMapTemplate, type Fault, reportedFaults } from '../support/failure-reports.ts';
import { configMap, useReleases } from '../support/flux.ts';
import { explain, helmqReading, placesOf } from '../support/inspect.ts';

const cluster = useCluster(lastingFailures);
const scene = useReleases(cluster);

function explains({ name, chart, before, hasRival, spec, cause, template, values, hint }: Fault) {
  test(name, async () => {
    await cluster.namespace(name);
    if (hasRival) await cluster.ready(await cluster.apply(helmChart(name, 'rival', chart)));
    if (before) await cluster.ready(await cluster.apply(helmChart(name, 'web', chart, before)));
    if (name === 'aggregated-clusterrole') {
      const role = () => cluster.find('rbac.authorization.k8s.io/v1/ClusterRole', undefined, `${name}-whole`);
      await eventually(async () => (await role()).rules?.length > 0);
    }
    const resource = await cluster.apply(helmChart(name, 'web', chart, spec));
    const failure = await cluster.failed(resource, cause);

    const explanation = await explain(cluster, resource);
    assert.equal(explanation.cause, failure.cause);
    assert.deepEqual(placesOf(explanation), { template, values, limits: [] }, failure.cause);
    if (hint) assert.match(explanation.hint ?? '', hint, `${explanation.hint} for ${failure.cause}`);
    else assert.equal(explanation.hint, undefined);
  });
}

describe('the failing cases', { concurrency: 4 }, () => caseFaults.forEach(explains));
describe('failures from public reports', { concurrency: 4 }, () => reportedFaults.forEach(explains));
describe('harder places, and no guess', { concurrency: 4 }, () => otherFaults.forEach(explains));

describe('the command', { concurrency: 3 }, () => {
  const broken = (namespace: string, spec: object = {}) =>
    helmChart(namespace, 'shop', caseChart('template-error'), { valuesContent: caseValues('template-error'), ...spec });

  test('shows the cause, the template, the value, the hint and the timeline, as a failing render and diff do', async () => {
    const resource = await cluster.apply(broken(await cluster.namespace('shown')));
    await cluster.failed(resource, /host/);
    const body = `install failed at the render step (Permanent)

Cause     template-error/templates/routes.yaml:7:27
            executing "template-error/templates/routes.yaml" at <$route.host>:
              can't evaluate field host in type interface {}

Template  template-error/templates/routes.yaml:7
            5 | data:
            6 |   {{- range $i, $route := .Values.routes }}
          > 7 |   route-{{ $i }}: {{ $route.host | quote }}
            8 |   {{- end }}

Value     routes[0] = "shop.example"
          set in valuesContent, line 2
            1 | routes:
          > 2 |   - shop.example

Hint      routes[0] is a string and must be a map: the template reads .host from it

`;
    const { code, stdout } = await cluster.helmq('explain', 'shop', '-n', 'shown');
    const timeline = 'Timeline  1s ago  install failed at the render step\n          1s ago  dead-lettered\n';
    assert.deepEqual(
      [code, stdout.replace(/\d+[sm] ago +/g, '1s ago  ')],
      [0, `HelmChart shown/shop: ${body}${timeline}`],
    );

    const stderr = `HelmChart shown/shop (standard input:1): ${body}`;
    assert.deepEqual(await helmqReading(cluster, ['render'], resource), { code: 1, stdout: '', stderr });
    assert.deepEqual(await helmqReading(cluster, ['diff'], resource), { code: 2, stdout: '', stderr });

    const {
      timeline: entries,
      failure,
      ...rest
    } = JSON.parse((await cluster.helmq('explain', 'shop', '-n', 'shown', '-o', 'json')).stdout);
    const identity = { resource: 'helmcharts.helm.cattle.io', kind: 'HelmChart', namespace: 'shown', name: 'shop' };
    assert.deepEqual(rest, { ...identity, ready: false, message: failure.cause, health: null });
    assert.deepEqual(
      entries.map(({ type }: Obj) => type),
      ['failure', 'dead-letter'],
    );
    assert.deepEqual(
      Object.keys(failure),
      'kind step action cause hint object template input values limits'.split(' '),
    );
    const origin = { layer: 'valuesContent', line: 2, chartDefault: false, secret: false };
    assert.deepEqual(failure.values, [{ path: ['routes', 0], name: 'routes[0]', text: '"shop.example"', origin }]);
  });

  test('the hint follows the cause in the status, the dead letter and the notification', async () => {
    const resource = await cluster.apply(broken(await cluster.namespace('hinted')));
    await cluster.failed(resource, /host/);
    const { message } = await cluster.condition(resource);
    assert.match(
      message,
      /^template-error\/.* in type interface \{\} \| Hint: the template reads \.host from a value that is not a map$/,
    );
    assert.equal(cluster.notices.find(({ key }) => key.namespace === 'hinted').message, message);
    await eventually(async () => {
      const letters: Obj[] = [];
      await browse(cluster.controller!.services.queues.deadLetters, (letter) => (letters.push(letter), 'keep'));
      assert.equal(letters.find(({ key }) => key.namespace === 'hinted')?.reason, message);
    });
  });

  test('values that are not YAML are shown at their line, and a mended release keeps its history', async () => {
    const ns = await cluster.namespace('mended');
    const resource = await cluster.apply(helmChart(ns, 'web', echoChart, { valuesContent: 'a: 1\nb: 2\n  c: 3\n' }));
    await cluster.failed(resource, /^valuesContent/);
    const { input } = await explain(cluster, resource);
    assert.deepEqual(
      [input?.file, input?.line, input?.lines.at(-1)],
      ['valuesContent', 3, { number: 3, text: '  c: 3' }],
    );

    await cluster.ready(await cluster.apply(helmChart(ns, 'web', echoChart)));
    const { ready, cause, kind, timeline } = await explain(cluster, resource);
    assert.deepEqual([ready, kind, cause], ['True', undefined, 'Revision 1 of app 0.1.0 is deployed']);
    assert.deepEqual(
      timeline.map(({ type }) => type),
      ['failure', 'revision'],
    );
    assert.match(timeline[0]!.text, /^install failed at the values step: valuesContent: .*line 3/);
  });

  test("a HelmRelease's values are traced to a ConfigMap, a Secret's key and its own values", async () => {
    const { ns, apply } = await scene({
      'values.yaml': 'd: kept\n',
      'templates/a.yaml': configMapTemplate('  a: {{ .Values.a }}\n  b: {{ .Values.b }}\n  c: {{ .Values.c }}'),
    });
    await cluster.apply(configMap(ns, 'shared', { 'values.yaml': 'c: text\na: 1\n' }));
    await cluster.apply(secret(ns, 'private', { b: '2' }));
    const valuesFrom = [
      { kind: 'ConfigMap', name: 'shared' },
      { kind: 'Secret', name: 'private', valuesKey: 'b', targetPath: 'b' },
    ];
    const resource = await apply({ valuesFrom, values: { c: true } });
    await cluster.failed(resource, /expected string/);
    assert.deepEqual(placesOf(await explain(cluster, resource)).values.sort(), [
      `a = 1 <- ConfigMap ${ns}/shared key values.yaml:2`,
      `b = *** <- Secret ${ns}/private key b`,
      'c = true <- values',
    ]);
    assert.deepEqual((await cluster.helmq('values', 'hr/app', '-n', ns)).stdout.split('\n'), [
      `a: 1      # ConfigMap ${ns}/shared key values.yaml, line 2`,
      `b: "***"  # Secret ${ns}/private key b`,
      'c: true   # values',
      `d: kept   # ${ns}/values.yaml:1`,
      '',
    ]);
  });
});

test('a resource that has changed since its failure is not traced', async () => {
  await cluster.stopHelmq();
  const resource = helmChart('template-error', 'web', undefined);
  await cluster.patch(resource, { spec: { valuesContent: 'other: 1\nroutes: [a]\n' } });
  const explanation = await explain(cluster, resource);
  assert.match(explanation.cause, /can't evaluate field host/);
  assert.deepEqual([explanation.template, explanation.values], [undefined, []]);
  assert.match(explanation.limits.join(), /the resource has changed since/);
});
