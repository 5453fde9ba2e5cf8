import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { Command } from 'commander';
import { parse, parseAllDocuments } from 'yaml';
import { schemaFile, schemaText } from '../../infra/chart-schema.ts';
import { addRunCommands } from '../../lib/cli/commands/run.ts';
import { addGlobalOptions } from '../../lib/cli/options.ts';
import { loadDialects } from '../../lib/dialects/dialects.ts';
import { ownMemoryMib } from '../../lib/helm/memory-budget.ts';
import { crdRevision } from '../../lib/kube/crds.ts';
import { recordCrd } from '../../lib/records/record.ts';
import { parseSettings } from '../../lib/settings/settings.ts';
import { digestOf } from '../../lib/util/json.ts';
import { echoChart } from '../support/charts.ts';
import { type Obj, run } from '../support/cluster.ts';
import { ownChart } from '../support/own-chart.ts';
import { scratchFolder, writeWatches } from '../support/operators.ts';

const read = (path: string) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
const template = (values: object) =>
  run(
    'helm',
    ['template', 'helmq', ownChart, '--kube-version=1.34.0', '-f', '-'],
    {},
    JSON.stringify({ image: { repository: 'helmq' }, ...values }),
  );

async function rendered(values: object = {}) {
  const { code, stdout, stderr } = await template(values);
  assert.equal(code, 0, stderr);
  const objects = parseAllDocuments(stdout).map((document) => document.toJS());
  const find = (kind: string): Obj => objects.find((object) => object?.kind === kind);
  return { find, container: find('Deployment').spec.template.spec.containers[0] };
}

const program = new Command();
addGlobalOptions(program);
addRunCommands(program);
const runCommand = program.commands.find((command) => command.name() === 'run')!;

test("the schema is current, and the chart has the package's version", () => {
  assert.equal(readFileSync(schemaFile, 'utf8'), schemaText, 'run: npm run chart-schema');
  const [{ version, appVersion }, own] = [parse(read('infra/chart/Chart.yaml')), JSON.parse(read('package.json'))];
  assert.deepEqual([version, appVersion], [own.version, own.version]);
});

test('every flag of helmq run is a value, and reaches helmq as it was given', async () => {
  const { properties } = JSON.parse(schemaText).properties.settings;
  // The chart gives the first four itself, and a Pod serves its own cluster.
  const elsewhere = ['init', 'listen', 'notify', 'watches', 'contexts', 'allContexts'];
  const flags = runCommand.options.map((option) => option.attributeName()).filter((name) => !elsewhere.includes(name));
  assert.deepEqual(Object.keys(properties).sort(), [...flags, 'systemNamespace'].sort());

  const sampleFor = ({ type, pattern = '', enum: choices }: Obj) =>
    choices?.[0] ??
    { boolean: true, integer: 2_000_000 }[type as string] ??
    (/http/.test(pattern) ? 'http://a/b?c=d,e' : '7s');
  const settings = Object.fromEntries(Object.entries(properties).map(([name, schema]) => [name, sampleFor(schema)]));
  const { args } = (await rendered({ settings })).container;
  assert.deepEqual(runCommand.parseOptions(program.parseOptions(args).unknown).unknown, []);
  assert.deepEqual(runCommand.optsWithGlobals(), { ...settings, init: true, listen: { host: '', port: 9090 } });
});

test('a wrong value is refused by name', async () => {
  for (const [values, message] of [
    [{ image: {} }, /set image\.repository/],
    [{ settings: { renderTimout: '1m' } }, /renderTimout/],
    [{ settings: { renderTimeout: 'soon' } }, /settings\/renderTimeout/],
    [{ settings: { notify: 'https://a.invalid' } }, /notify/],
    [{ settings: null }, /missing property 'settings'/],
    [{ replicaCount: 2 }, /replicaCount/],
  ] as const) {
    assert.match((await template(values)).stderr, message);
  }
});

test('the memory limit fits one render at its limit, unless another is given', async () => {
  const limitFor = async (values: object) => (await rendered(values)).container.resources.limits.memory;
  assert.equal(await limitFor({}), `${parseSettings({}).renderMemoryMib + ownMemoryMib}Mi`);
  assert.equal(await limitFor({ settings: { renderMemoryMib: 2000 } }), `${2000 + ownMemoryMib}Mi`);
  assert.equal(await limitFor({ resources: { limits: { memory: '300Mi' } } }), '300Mi');
});

test('the ServiceMonitor finds the Service, and the rules are those of monitoring/alerts.yaml', async () => {
  const labels = { release: 'prometheus' };
  const { find } = await rendered({
    serviceMonitor: { enabled: true, labels },
    prometheusRule: { enabled: true, labels },
  });
  const [{ spec, metadata }, service] = [find('ServiceMonitor'), find('Service')];
  assert.partialDeepStrictEqual(service.metadata.labels, { ...spec.selector.matchLabels, [spec.jobLabel]: 'helmq' });
  assert.partialDeepStrictEqual(
    [metadata.labels, spec.endpoints[0]],
    [labels, { port: service.spec.ports[0].name, honorLabels: true }],
  );
  assert.deepEqual(find('PrometheusRule').spec, parse(read('monitoring/alerts.yaml')));
});

test('the limited role may write exactly the CRDs that init makes', async () => {
  const kinds = ['Nginx', 'Proxy', 'Gateway', 'Memcached'];
  const watches = writeWatches(scratchFolder(), Object.fromEntries(kinds.map((kind) => [kind, { chart: echoChart }])));
  const entries = parse(readFileSync(watches, 'utf8'));
  const { find } = await rendered({ settings: { defaultServiceAccount: 'deployer' }, watches: { entries } });
  const made = [recordCrd(), ...(await loadDialects(parseSettings({ watches }))).flatMap((dialect) => dialect.crds())];
  const { resourceNames } = find('ClusterRole').rules.find(({ verbs }: Obj) => verbs.join() === 'create,patch');
  assert.deepEqual(resourceNames.sort(), made.map(({ metadata }) => metadata.name).sort());
});

test('a change to a CRD raises its revision', async () => {
  const crds = [recordCrd(), ...(await loadDialects(parseSettings({}))).flatMap((dialect) => dialect.crds())];
  assert.deepEqual(
    [
      crdRevision,
      digestOf(
        crds.map(({ spec }) => spec),
        12,
      ),
    ],
    [2, 'a320a09ce481'],
  );
});
