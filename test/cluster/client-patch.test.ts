import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { formatManifest } from '../../lib/helm/manifest.ts';
import { clientSidePatch } from '../../lib/kube/client-patch.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { connectionFromKubeconfig } from '../../lib/kube/connection.ts';
import { foldManagers } from '../../lib/kube/field-managers.ts';
import { configMaps, crds } from '../../lib/kube/types.ts';
import { helmDeploy } from '../support/helm-oracle.ts';
import { widgetCrd } from '../support/widgets.ts';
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

const labels = { app: 'a' };
const env = (...names) => names.map((name, index) => ({ name, value: String(index) }));
const podPatch = (spec) => ({ spec: { template: { spec } } });
const deployment = ({ container = {}, pod = {}, ...spec } = {}) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  spec: {
    replicas: 0,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers: [{ name: 'main', image: 'a', ...container }], ...pod } },
    ...spec,
  },
});
const service = (ports) => ({ apiVersion: 'v1', kind: 'Service', spec: { clusterIP: 'None', ports } });
const configMap = (data, metadata) => ({ apiVersion: 'v1', kind: 'ConfigMap', data, metadata });
const widget = (spec) => ({ apiVersion: 'example.com/v1', kind: 'Widget', spec });
const budget = (matchLabels) => ({
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  spec: { selector: { matchLabels } },
});
const role = (rest) => ({ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', ...rest });
const aggregated = role({ aggregationRule: { clusterRoleSelectors: [{ matchLabels: { part: 'none' } }] }, rules: [] });
const rule = (verb) => ({ apiGroups: [''], resources: ['pods'], verbs: [verb] });

/** The object before and after an upgrade, and what someone else patches in between. */
const cases = {
  'strategy-to-recreate': [deployment(), deployment({ strategy: { type: 'Recreate' } })],
  'volume-changes-type': [
    deployment({ pod: { volumes: [{ name: 'v' }, { name: 'gone', emptyDir: {} }] } }),
    deployment({ pod: { volumes: [{ name: 'v', configMap: { name: 'c' } }] } }),
  ],
  'env-reordered-beside-foreign-items': [
    deployment({ container: { env: env('A', 'B', 'C') } }),
    deployment({ container: { env: env('C', 'D', 'A') } }),
    podPatch({
      containers: [
        { name: 'sidecar', image: 's' },
        { name: 'main', env: env('FOREIGN') },
      ],
    }),
  ],
  'value-becomes-reference': [
    deployment({ container: { env: env('A') } }),
    deployment({ container: { env: [{ name: 'A', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }] } }),
  ],
  'lists-emptied-dropped-and-null': [
    deployment({ container: { env: env('A'), args: ['a'], ports: [{ containerPort: 1 }], command: ['c'] } }),
    deployment({ container: { env: [], args: null, command: ['d'], resources: { limits: null }, volumeMounts: [] } }),
  ],
  'edited-value-is-reset': [
    deployment(),
    deployment(),
    podPatch({ containers: [{ name: 'main', image: 'b' }], hostname: 'h' }),
  ],
  'port-changed': [
    service([
      { name: 'a', port: 1 },
      { name: 'b', port: 2 },
    ]),
    service([
      { name: 'b', port: 3 },
      { name: 'a', port: 1 },
    ]),
  ],
  'keys-and-finalizers': [
    configMap({ a: '1', b: '2' }, { finalizers: ['x.io/a', 'x.io/b'], labels: { gone: '1' } }),
    configMap({ b: '3', constructor: '4' }, { finalizers: ['x.io/c', 'x.io/b'] }),
    { data: { foreign: '1' }, metadata: { finalizers: ['x.io/foreign'] } },
  ],
  'finalizers-emptied': [configMap({}, { finalizers: ['x.io/a'] }), configMap({}, { finalizers: [] })],
  'selector-replaced': [
    budget({ a: '1', b: '2' }),
    budget({ a: '1', c: '3' }),
    { spec: { selector: { matchLabels: { a: '1', foreign: '1' } } } },
  ],
  'atomic-list': [role({ rules: [rule('get'), rule('list')] }), role({ rules: [rule('watch')] })],
  'aggregated-clusterrole': [aggregated, aggregated],
  'null-field-in-cr': [widget({ size: 1, tags: ['a'] }), widget({ size: 2, tags: null, added: { a: null, b: 1 } })],
  'cr-keeps-foreign-edits': [
    widget({ same: 1, changed: 1, gone: { a: 1 }, list: [1, 2] }),
    widget({ same: 1, changed: 2, list: [2] }),
    { spec: { same: 9, changed: 9, foreign: 9 } },
  ],
};

const named = (object, name) => ({ ...object, metadata: { ...object.metadata, name } });

async function addressOf({ apiVersion, kind, metadata }) {
  return { type: await kube.typeOf(apiVersion, kind), namespace: 'default', name: metadata.name };
}

async function upgrade(previous, next) {
  const address = await addressOf(next);
  const { type, body } = await clientSidePatch(kube, address.type, previous, next, await kube.get(address));
  return kube.patch(address, type, body, { fieldManager: 'helm', fieldValidation: 'Strict' });
}

const create = async (object) => kube.create(await addressOf(object), object, { fieldManager: 'helm' });

describe('a client-side patch leaves an object as Helm does', () => {
  const ownership = (object) => ({
    ...object,
    metadata: { ...object.metadata, labels: { ...object.metadata.labels, 'app.kubernetes.io/managed-by': 'Helm' } },
  });

  before(async () => {
    const deploy = (step) => {
      const objects = Object.entries(cases).map(([name, steps]) => ({ object: named(steps[step], `helm-${name}`) }));
      return helmDeploy(sandbox.kubeconfig, 'oracle', formatManifest(objects), ['--server-side=false']);
    };
    await deploy(0);
    for (const [name, [first, , edit]] of Object.entries(cases)) {
      await create(ownership(named(first, `ours-${name}`)));
      for (const side of edit ? ['helm', 'ours'] : []) {
        const address = await addressOf(named(first, `${side}-${name}`));
        await kube.patch(address, first.kind === 'Widget' ? 'merge' : 'strategic', edit, { fieldManager: 'other' });
      }
    }
    await deploy(1);
  });

  for (const [name, [first, second]] of Object.entries(cases)) {
    test(name, async () => {
      const content = ({ status, metadata: { labels, finalizers }, ...rest }) => ({ ...rest, labels, finalizers });
      const ours = await upgrade(ownership(named(first, `ours-${name}`)), ownership(named(second, `ours-${name}`)));
      assert.deepEqual(content(ours), content(await kube.get(await addressOf(named(second, `helm-${name}`)))));
    });
  }
});

test('a list with repeated keys is replaced whole, whichever side repeats them', async () => {
  const steps = [env('A', 'B'), env('A', 'B', 'A'), env('B', 'A', 'A', 'A'), env('A')];
  const objects = steps.map((list) => named(deployment({ container: { env: list } }), 'repeats'));
  await create(objects[0]);
  for (const step of [1, 2, 3]) {
    const live = await upgrade(objects[step - 1], objects[step]);
    assert.deepEqual(live.spec.template.spec.containers[0].env, steps[step]);
  }

  const [tcp, udp] = ['TCP', 'UDP'].map((protocol) => ({
    name: protocol.toLowerCase(),
    port: 53,
    targetPort: 53,
    protocol,
  }));
  await create(named(service([tcp]), 'dns'));
  assert.deepEqual((await upgrade(undefined, named(service([tcp, udp]), 'dns'))).spec.ports, [tcp, udp]);
});

test('repeated keys cost nothing that others or the server added beside them', async () => {
  const first = named(deployment({ container: { args: ['gone'] }, pod: { volumes: [{ name: 'v' }] } }), 'beside');
  const volumes = [{ name: 'v', persistentVolumeClaim: { claimName: 'c' } }];
  const second = named(deployment({ container: { env: env('A', 'B', 'A') }, pod: { volumes } }), 'beside');
  await create(first);
  const edit = podPatch({
    hostname: 'h',
    containers: [
      { name: 'sidecar', image: 's' },
      { name: 'main', workingDir: '/w' },
    ],
  });
  const expected = (await kube.patch(await addressOf(first), 'strategic', edit)).spec.template.spec;
  const [sidecar, { args, ...main }] = expected.containers;
  assert.deepEqual((await upgrade(first, second)).spec.template.spec, {
    ...expected,
    volumes,
    containers: [sidecar, { ...main, env: env('A', 'B', 'A') }],
  });
});

test('a value that a failed revision left in a custom resource is set back', async () => {
  const [deployed, failed] = [1, 2].map((size) => named(widget({ size }), 'reverted'));
  await create(deployed);
  await upgrade(deployed, failed);
  assert.deepEqual((await upgrade(deployed, deployed)).spec, { size: 1 });
});

test('a CRD loses what the chart dropped, and an edit to it is reset', async () => {
  const withNames = (names) => ({
    ...widgetCrd,
    spec: { ...widgetCrd.spec, names: { ...widgetCrd.spec.names, ...names } },
  });
  const first = withNames({ shortNames: ['wd'], categories: ['a'] });
  await upgrade(widgetCrd, first);
  await kube.patch(await addressOf(widgetCrd), 'merge', { spec: { names: { shortNames: ['edited'] } } });
  const { names } = (await upgrade(first, withNames({ shortNames: ['wd'] }))).spec;
  assert.deepEqual([names.shortNames, names.categories], [['wd'], undefined]);
});

for (const [flag, into] of [
  ['--server-side=false', 'helm'],
  ['--server-side=false', 'helm-controller'],
  ['--server-side=true', 'helm-controller'],
]) {
  test(`after folding, ${into} changes and removes what helm ${flag} set, and Helm can go on`, async () => {
    const name = `fold-${flag.split('=')[1]}-${into}`;
    const address = { type: configMaps, namespace: 'default', name };
    const deploy = (data, mode) =>
      helmDeploy(sandbox.kubeconfig, name, formatManifest([{ object: named(configMap(data), name) }]), [mode]);
    const fold = async (manager, from) => {
      const managedFields = foldManagers((await kube.getMetadata(address)).managedFields, manager, [from]);
      const { metadata } = await kube.patch(address, 'merge', { metadata: { managedFields } });
      assert.equal(foldManagers(metadata.managedFields, manager, [from]), undefined);
      return metadata;
    };
    await deploy({ changed: '1', gone: '1' }, flag);
    await kube.patch(address, 'merge', { data: { foreign: '1' } }, { fieldManager: 'other' });

    const { labels, annotations } = await fold(into, 'helm');
    const next = configMap({ changed: '2', added: '2' }, { name, labels, annotations });
    const applied = await kube.patch(address, 'apply', next, { fieldManager: into });
    assert.deepEqual(applied.data, { changed: '2', added: '2', foreign: '1' });

    if (into !== 'helm') await fold('helm', into);
    await deploy({ changed: '3' }, '--server-side=true');
    assert.deepEqual((await kube.get(address)).data, { changed: '3', foreign: '1' });
  });
}
