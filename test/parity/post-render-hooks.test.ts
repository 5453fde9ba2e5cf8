// The oracle is the real Helm, with the real kustomize as its post-renderer plugin.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseManifest } from '../../lib/helm/manifest.ts';
import type { HelmRelease } from '../../lib/helm/release.ts';
import { helmPolicies } from '../../lib/release/policies.ts';
import { renderRevision } from '../../lib/rollout/prepare/render.ts';
import { parseSettings } from '../../lib/settings/settings.ts';
import { toJson } from '../../lib/util/json.ts';
import { formatYaml } from '../../lib/yaml/yaml.ts';
import { chartYaml, type Files, packChart } from '../support/chart-servers.ts';
import type { Obj } from '../support/cluster.ts';
import { runHelm } from '../support/helm-oracle.ts';

const context = { settings: parseSettings({}), signal: new AbortController().signal };

const object = (kind: string, name: string, annotations?: object): Obj => ({
  apiVersion: 'v1',
  kind,
  metadata: { name, annotations },
});
const hook = (kind: string, name: string, events = 'pre-install', more = {}) =>
  object(kind, name, { 'helm.sh/hook': events, ...more });
const file = (...objects: Obj[]) => objects.map((each) => formatYaml(each)).join('---\n');
const patch = (name: string, ...operations: object[]) => ({ target: { name }, patch: JSON.stringify(operations) });
const setting = (suffix: string, value: string) => ({
  op: 'add',
  path: `/metadata/annotations/helm.sh~1hook${suffix}`,
  value,
});
const unhooking = { op: 'remove', path: '/metadata/annotations/helm.sh~1hook' };

const chart: Files = {
  'templates/a.yaml': file(object('Service', 'web'), hook('Secret', 'login'), object('Zebra', 'z'), object('Ant', 'a')),
  'templates/b.yaml': file(object('ConfigMap', 'settings'), object('Secret', 'key')),
  'templates/c.yaml': file(
    hook('Pod', 'migrate', 'pre-upgrade', { 'helm.sh/hook-weight': '3', 'helm.sh/hook-delete-policy': 'hook-failed' }),
    hook('ConfigMap', 'script'),
  ),
};

const cases: [string, object[], Files?][] = [
  ['nothing is patched', []],
  ['a hook becomes an object', [patch('login|migrate', unhooking)]],
  ['an object becomes a hook', [patch('settings|z', setting('', 'post-install'))]],
  ['every hook becomes an object', [patch('login|migrate|script', unhooking)]],
  [
    'events, weight and policies change',
    [
      patch('migrate', setting('', ' Post-Upgrade , test-success'), setting('-weight', '-5')),
      patch('login', setting('-delete-policy', 'Hook-Succeeded, odd'), setting('-output-log-policy', 'hook-failed')),
    ],
  ],
  [
    'a weight is no whole number',
    [patch('migrate', setting('-weight', '1.5')), patch('login', setting('-weight', ' 2'))],
  ],
  ['an event is unknown or empty', [patch('login', setting('', 'pre-install,never')), patch('web', setting('', ''))]],
  [
    'a name or a kind changes',
    [
      patch('migrate', { op: 'replace', path: '/metadata/name', value: 'renamed' }),
      patch('web|script', { op: 'replace', path: '/kind', value: 'Namespace' }),
    ],
  ],
  [
    'a list holds a hook',
    [],
    {
      'templates/list.yaml': file({
        apiVersion: 'v1',
        kind: 'List',
        items: [hook('Secret', 'listed'), object('Secret', 'plain')],
      }),
    },
  ],
];

async function byHelm(files: Files, patches: object[]): Promise<HelmRelease> {
  const runtimeConfig = {
    platformCommand: [{ command: 'sh', args: ['-c', 'cat >patching/in.yaml && kustomize build patching'] }],
  };
  const plugin = {
    apiVersion: 'v1',
    name: 'patching',
    version: '1.0.0',
    type: 'postrenderer/v1',
    runtime: 'subprocess',
    runtimeConfig,
  };
  const args = ['install', 'app', './chart', '--dry-run=client', '--output=json', '--post-renderer=patching'];
  const output = await runHelm(args, {
    ...Object.fromEntries(Object.entries(files).map(([name, text]) => [`chart/${name}`, text])),
    '.local/share/helm/plugins/patching/plugin.yaml': JSON.stringify(plugin),
    'patching/kustomization.yaml': JSON.stringify({ resources: ['in.yaml'], sortOptions: { order: 'fifo' }, patches }),
  });
  return JSON.parse(output);
}

function byHelmq(files: Files, patches: object[], hooks: string): Promise<HelmRelease> {
  const target = { name: 'app', namespace: 'default', storageNamespace: 'default', driver: 'secret' };
  const postRender = { kustomizations: [{ patches }], labels: {}, annotations: {}, hooks };
  const archive = packChart({ 'Chart.yaml': chartYaml('oracle', '1.0.0'), ...files });
  return renderRevision(
    { ...helmPolicies(), target, values: [], postRender } as Obj,
    { archive } as Obj,
    'install',
    context,
  );
}

/** The stored objects and hooks in their order, whatever the layout of their YAML. */
function stored({ manifest = '', hooks }: HelmRelease) {
  const read = hooks?.map((each) => ({ ...each, manifest: parseManifest(each.manifest) }));
  return JSON.parse(toJson({ objects: parseManifest(manifest), hooks: read }));
}

for (const [name, patches, more] of cases) {
  test(`the release is Helm's when ${name}`, async () => {
    const files = { ...chart, ...more };
    const expected = stored(await byHelm(files, patches));
    // The CLI knows only the first. With these patches, the second gives the same.
    for (const strategy of ['combined', 'separate'])
      assert.deepEqual(stored(await byHelmq(files, patches, strategy)), expected);
  });
}

test('where hooks are not post-rendered, an object can still become one', async () => {
  const becomesHook = patch('settings', setting('', 'post-install'));
  const release = await byHelmq(chart, [becomesHook, patch('login', unhooking)], 'skip');
  assert.deepEqual(stored(release), stored(await byHelm(chart, [becomesHook])));
});

test('under combined, a patch sees each template as it was rendered, with its unknown hooks', async () => {
  const files = {
    'templates/a.yaml': file(hook('Secret', 'first'), object('Secret', 'second'), hook('Secret', 'old', 'crd-install')),
    'templates/b.yaml': `# A comment alone\n---\n${file(hook('Secret', 'dropped', 'crd-install'))}`,
    'templates/c.yaml': `${file(object('ConfigMap', 'texts'))}data:\n  a: "on"\n  b: |+\n    x\n    ---\n\n  c: '0755'\n`,
  };
  const patches = [patch('first|old', unhooking)];
  const release = stored(await byHelmq(files, patches, 'combined'));
  assert.deepEqual(release, stored(await byHelm(files, patches)));
  assert.deepEqual(
    release.objects.map(({ object }: Obj) => object.metadata.name),
    ['first', 'second', 'old', 'texts'],
  );
});

test('an object with a repeated key keeps the name of its template', async () => {
  const twice = `${file(object('Secret', 'first'))}metadata:\n  name: second\n`;
  const { objects } = stored(await byHelmq({ 'templates/a.yaml': twice }, [], 'combined'));
  assert.deepEqual(objects, [
    { object: { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'second' } }, source: 'oracle/templates/a.yaml' },
  ]);
});

test('a chart that renders nothing, or broken YAML, fares as it does with no patch', async () => {
  assert.deepEqual(stored(await byHelmq({}, [], 'combined')), { objects: [] });
  await assert.rejects(byHelmq({ 'templates/a.yaml': 'a: b: c' }, [], 'combined'), {
    message: /^YAML parse error on oracle\/templates\/a.yaml/,
  });
});
