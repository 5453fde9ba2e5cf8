import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseManifest } from '../../lib/helm/manifest.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { connectionFromKubeconfig } from '../../lib/kube/connection.ts';
import { crds } from '../../lib/kube/types.ts';
import { fromJson, toJson } from '../../lib/util/json.ts';
import { helmDeploy, samplesOf, seed } from '../support/helm-oracle.ts';
import { widgetCrd, widgets } from '../support/widgets.ts';
import { yamlValue } from '../support/yaml-samples.ts';
import { borrowSandbox } from '../support/control-planes.ts';

let sandbox;
let kube;

before(async () => {
  sandbox = await borrowSandbox();
  kube = KubeClient.connect(connectionFromKubeconfig({ kubeconfig: sandbox.kubeconfig }));
  await kube.create({ type: crds }, widgetCrd);
  while (!(await kube.typeOf('example.com/v1', 'Widget'))) await sleep(50);
});

after(async () => {
  kube?.close();
  await sandbox?.stop();
});

test(`a manifest holds the objects that Helm creates from it (seed ${seed})`, async () => {
  const head = 'apiVersion: example.com/v1\nkind: Widget\n';
  const values = (await samplesOf(yamlValue(0, 3), 80)).filter((value) => !value.includes('\t'));
  const documents = [
    ...values.map((value, index) => `${head}metadata: {name: random-${index}}\ndata:${value}\nz: 1\n`),
    `${head}metadata: {name: numbers}\ndata: [9007199254740993, -9223372036854775808, 0755, 1_000, 1.0]\n`,
    `${head}metadata: {name: crlf}\ndata: |\n  a\n  b\n`.replaceAll('\n', '\r\n'),
    '# nothing\n',
    '{"apiVersion": "example.com/v1", "kind": "Widget",\n\t"metadata": {"name": "json"}, "data": 1e3}\n',
    'apiVersion: v1\nkind: List\nitems:\n- {apiVersion: example.com/v1, kind: Widget, metadata: {name: item}, data: 1}\n',
    'apiVersion: example.com/v1\nkind: WidgetList\nitems:\n- {metadata: {name: typed-item}, data: 2}\n',
    'apiVersion: v1\nkind: List\nitems:\n',
  ];
  const flags = ['--server-side=false', '--disable-openapi-validation', '-o', 'json'];
  const release = JSON.parse(await helmDeploy(sandbox.kubeconfig, 'reader', documents.join('---\n'), flags));

  const byName = (objects) =>
    fromJson(toJson(Object.fromEntries(objects.map(({ kind, metadata, data }) => [metadata.name, { kind, data }]))));
  const live = await kube.list({ type: widgets, namespace: 'default' });
  const parsed = parseManifest(release.manifest);
  assert.equal(live.length, values.length + 5);
  assert.deepEqual(byName(parsed.map(({ object }) => object)), byName(live));
  assert.deepEqual([...new Set(parsed.map(({ source }) => source))], ['oracle/templates/all.yaml']);
});
