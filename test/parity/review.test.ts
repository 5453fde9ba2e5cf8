import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { chartYaml, type Files, packChart, startRepository, startServer } from '../support/chart-servers.ts';
import { echoChart, helmChart, secret } from '../support/charts.ts';
import type { Obj } from '../support/cluster.ts';
import * as flux from '../support/flux.ts';
import { operand, scratchFolder, writeFiles, writeWatches } from '../support/operators.ts';
import { diffBase, fluxKustomization, kustomization, yaml } from '../support/repositories.ts';
import { stopping } from '../support/sources.ts';

const root = scratchFolder();
const server = await startRepository();
after(() => server.stop());
let count = 0;

const object = (kind: string, name: string, rest = '') =>
  `apiVersion: v1\nkind: ${kind}\nmetadata:\n  name: ${name}\n${rest}\n`;
const app = {
  ...echoChart,
  'values.schema.json': JSON.stringify({ properties: { size: { type: 'integer' } } }),
  'templates/more.yaml': `{{ if .Values.claim }}${object('PersistentVolumeClaim', '{{ .Release.Name }}', '  annotations: {{ toJson .Values.claim.annotations }}')}{{ end }}`,
};
const charts: Record<string, Files> = {
  'app 1.0.0': app,
  'app 1.1.0': { ...app, 'templates/new.yaml': object('Service', '{{ .Release.Name }}') },
  'other 1.0.0': app,
  'able 1.0.0': {
    'templates/a.yaml': object(
      'ConfigMap',
      'able',
      `data: {v: "{{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has "a.example/v1" }}"}`,
    ),
    'templates/hook.yaml': object('ConfigMap', 'hook', '  annotations: {helm.sh/hook: pre-install}'),
  },
  'random 1.0.0': {
    'templates/a.yaml': [
      '{{- $ca := genCA "app" 1 }}',
      object('Secret', 'keys', 'data: {password: {{ randAlphaNum 20 | b64enc }}, key: {{ $ca.Key | b64enc }}}'),
      object('Secret', 'url', 'data: {url: {{ printf "db://me:%s@%s/app" (randAlphaNum 20) .Values.host | b64enc }}}'),
      object(
        'ConfigMap',
        'job-{{ randAlphaNum 12 | lower }}',
        'data: {at: "{{ now }}", id: {{ uuidv4 }}, ca: {{ quote $ca.Cert }}}',
      ),
      object(
        'ConfigMap',
        'file',
        'data:\n  file: |\n    a={{ randAlphaNum 20 }}\n    b={{ .Values.host }}\n    c={{ randAlphaNum 20 }}',
      ),
    ].join('\n---\n'),
  },
};
for (const [id, files] of Object.entries(charts))
  server.add(packChart({ ...files, 'Chart.yaml': chartYaml(...id.split(' ')) }));

const source = flux.helmRepository('flux-system', 'charts', server.url);
const release = (name: string, spec: object = {}, chart = 'app', version = '1.0.0') =>
  flux.helmRelease('apps', name, { ...flux.fromRepository(source, chart, { version }), ...spec });

function folders(files: Files, changes: Record<string, string | null>) {
  const next = Object.entries({ ...files, ...changes }).filter((entry): entry is [string, string] => entry[1] !== null);
  const folder = join(root, String(++count));
  return [writeFiles(join(folder, 'old'), files), writeFiles(join(folder, 'new'), Object.fromEntries(next))];
}

const diff = (...args: string[]) => diffBase(join(root, `cache-${++count}`), ...args);

async function review(files: Files, changes: Record<string, string | null>, ...args: string[]) {
  const { code, stdout, stderr } = await diff(...folders(files, changes), '-o', 'json', ...args);
  assert.ok(stdout, stderr);
  const result = JSON.parse(stdout);
  const summary = result.items.map(({ cluster, name, action, changes: own }: Obj) =>
    [cluster, name, action, ...own.map((one: Obj) => `${one.type}:${one.object.kind}`)].join(' '),
  );
  return { code, stdout, summary, ...result };
}

const added = (item: Obj) => item.changes.flatMap(({ diff: text }: Obj) => text.match(/^\+.*/gm)).join('\n');

/** Two clusters over shared bases, with variables from a ConfigMap and a Secret that another Kustomization brings. */
const settings = (domain: string, password: string) =>
  yaml(
    flux.configMap('flux-system', 'settings', { DOMAIN: domain }),
    secret('flux-system', 'logins', { PASSWORD: password }),
  );
const postBuild = (name: string) => ({
  substitute: { CLUSTER: name, SIZE: '2' },
  substituteFrom: [
    { kind: 'ConfigMap', name: 'settings' },
    { kind: 'Secret', name: 'logins' },
  ],
});
const clusterFile = (name: string, spec: object = {}) =>
  yaml(
    fluxKustomization('apps', `./apps/${name}`, { postBuild: postBuild(name), ...spec }),
    fluxKustomization('shared', './shared'),
  );
const prodPatch = (values: object) => yaml({ ...release('web'), spec: { values } });
const fleet: Files = {
  'clusters/dev/all.yaml': clusterFile('dev'),
  'clusters/prod/all.yaml': clusterFile('prod'),
  'shared/source.yaml': yaml(source),
  'shared/settings.yaml': settings('example.com', 'first-password'),
  'apps/base/kustomization.yaml': kustomization({ resources: ['web.yaml', 'db.yaml', 'namespace.yaml'] }),
  'apps/base/namespace.yaml': object('Namespace', 'apps'),
  'apps/base/web.yaml': yaml(
    release('web', { values: { host: '${CLUSTER}.${DOMAIN}', size: '${SIZE}', shell: '$${HOME}' } }),
  ),
  'apps/base/db.yaml': yaml(release('db', { values: { claim: { annotations: {} }, url: 'db://me:${PASSWORD}@db' } })),
  'apps/dev/kustomization.yaml': kustomization({ resources: ['../base'] }),
  'apps/prod/kustomization.yaml': kustomization({ resources: ['../base'], patches: [{ path: 'web.yaml' }] }),
  'apps/prod/web.yaml': prodPatch({ size: 3 }),
};

describe('helmq diff --base', { concurrency: 2 }, () => {
  test('equal inputs are not rendered, however the files are saved', async (t) => {
    const own = await stopping(t, startRepository());
    const files = { ...fleet, 'shared/source.yaml': yaml({ ...source, spec: { url: own.url } }) };
    const saved = Object.entries(files).map(([path, text]) => [
      path,
      `\ufeff# a note\n---\n${text}---\n`.replaceAll('\n', '\r\n'),
    ]);
    const { code, items, unchanged, limits } = await review(files, Object.fromEntries(saved));
    assert.deepEqual([code, items, unchanged, limits, own.requests], [0, [], 4, [], []]);
  });

  test('a shared ConfigMap, an overlay and the patch of a Kustomization each show the releases that they reach', async () => {
    const shared = await review(fleet, { 'shared/settings.yaml': settings('example.org', 'first-password') });
    assert.deepEqual([shared.code, shared.unchanged], [1, 2]);
    assert.deepEqual(shared.summary, [
      'clusters/dev web upgrade update:ConfigMap',
      'clusters/prod web upgrade update:ConfigMap',
    ]);
    assert.equal(JSON.parse(JSON.parse(added(shared.items[0]).replace(/.*?values: /, ''))).shell, '${HOME}');
    assert.match(added(shared.items[0]), /dev\.example\.org.*size\\":2\}/);
    assert.deepEqual([shared.items[0].file, shared.items[0].line], ['apps/base/web.yaml', 1]);

    const overlay = await review(fleet, { 'apps/prod/web.yaml': prodPatch({ size: 4 }) });
    assert.deepEqual(overlay.summary, ['clusters/prod web upgrade update:ConfigMap']);

    const patch = JSON.stringify([{ op: 'replace', path: '/spec/chart/spec/version', value: '1.1.0' }]);
    const bumped = await review(fleet, {
      'clusters/dev/all.yaml': clusterFile('dev', { patches: [{ patch, target: { kind: 'HelmRelease' } }] }),
    });
    assert.deepEqual(bumped.summary, [
      'clusters/dev db upgrade create:Service',
      'clusters/dev web upgrade create:Service',
    ]);
    assert.deepEqual(bumped.items[0].chart, { before: 'app 1.0.0', after: 'app 1.1.0' });
  });

  test('a variable from a Secret is masked on both sides, and so is --var in its place', async () => {
    const changed = await review(fleet, { 'shared/settings.yaml': settings('example.com', 'second-password') });
    assert.deepEqual(changed.summary, [
      'clusters/dev db upgrade update:ConfigMap',
      'clusters/prod db upgrade update:ConfigMap',
    ]);
    assert.doesNotMatch(changed.stdout, /-password/);
    assert.match(added(changed.items[0]), /me:\*\*\* \(after\)@db/);

    const files = { ...fleet, 'shared/settings.yaml': '' };
    const changes = { 'apps/base/db.yaml': String(fleet['apps/base/db.yaml']).replace('@db', '@${DOMAIN}') };
    const given = await review(files, changes, '--var', 'PASSWORD=third-password');
    assert.match(added(given.items[0]), /me:\*\*\*@domain/);
    assert.deepEqual(given.items[0].limits, ['nothing in the repository sets DOMAIN: give --var']);
  });

  test('a change to an encrypted Secret is a change that is not shown', async () => {
    const sealed = (data: string) => ({
      ...{ apiVersion: 'v1', kind: 'Secret', metadata: { namespace: 'apps', name: 'values' } },
      ...{ stringData: { 'values.yaml': `ENC[AES256_GCM,data:${data}]` }, sops: { mac: data } },
    });
    const files = {
      'app.yaml': yaml(source, release('app', { valuesFrom: [{ kind: 'Secret', name: 'values' }] })),
      'secret.yaml': yaml(sealed('a')),
    };
    const { code, summary, items } = await review(files, { 'secret.yaml': yaml(sealed('b')) });
    assert.deepEqual([code, summary], [1, ['. app upgrade']]);
    assert.match(items[0].limits.join('\n'), /encrypted with SOPS.*taken as empty\nan encrypted input has changed/);
  });

  test('random output is no change, and hides none beside it', async () => {
    const file = (values: object) => ({ 'app.yaml': yaml(source, release('app', { values }, 'random')) });
    const same = await review(file({ host: 'a.example' }), file({ host: 'a.example', unused: 1 }));
    assert.deepEqual([same.code, same.summary], [0, ['. app upgrade']]);
    const moved = await review(file({ host: 'a.example' }), file({ host: 'b.example' }));
    assert.deepEqual(
      moved.items[0].changes.map((change: Obj) => change.object.name),
      ['url', 'file'],
    );
    assert.equal(added(moved.items[0]), '+  url: "*** (after)"\n+    b=b.example');
  });

  test('a release that would fail is explained at the line of the patch that broke it', async () => {
    const changes = {
      'apps/prod/web.yaml': prodPatch({ size: 'large' }),
      'apps/base/db.yaml': yaml(release('db', { timeout: 'soon' })),
    };
    const { code, items } = await review(fleet, changes);
    assert.deepEqual(
      [code, ...items.map(({ file, line, failure }: Obj) => `${file}:${line} ${failure.step}`)],
      [2, 'apps/base/db.yaml:16 spec', 'apps/base/db.yaml:16 spec', 'apps/prod/web.yaml:8 render'],
    );
    assert.match(items[2].failure.cause, /got string, want integer/);
  });

  test('a file that does not build is an error at its line, and uninstalls nothing', async () => {
    for (const [path, text, line] of [
      ['apps/base/web.yaml', 'apiVersion: v1\nkind: A\nmetadata:\n\tname: a\n', 4],
      ['apps/base/db.yaml', yaml({ ...release('db'), kind: 'helmrelease' }), null],
      ['apps/base/db.yaml', yaml({ ...release('db'), kind: 'HelmRelease.' }), null],
      ['clusters/prod/all.yaml', 'a: b\nc: [\n', 3],
      ['apps/prod/kustomization.yaml', kustomization({ resources: ['../absent'] }), null],
    ] as const) {
      const { code, unreadable, items, deletions } = await review(fleet, { [path]: text });
      assert.deepEqual(
        [code, unreadable.map((one: Obj) => [one.file, one.line]), items, deletions],
        [2, [[path, line]], [], []],
      );
    }
  });

  test('the deletion of a claim or a namespace comes first, unless Flux or a policy keeps it', async () => {
    const changes = { 'apps/base/kustomization.yaml': kustomization({ resources: ['web.yaml'] }) };
    const files = { ...fleet, 'clusters/dev/all.yaml': clusterFile('dev', { prune: false }) };
    const { code, stdout } = await diff(...folders(files, changes));
    assert.equal(code, 1);
    assert.deepEqual(stdout.match(/^#.*/gm), [
      '# DELETES PersistentVolumeClaim apps/db, of HelmRelease apps/db in clusters/prod',
      '# DELETES Namespace apps, of Kustomization flux-system/apps in clusters/prod',
      '# HelmRelease apps/db in clusters/dev: its file is gone',
      '# HelmRelease apps/db in clusters/prod: uninstall, with 0 to add, 0 to change, 2 to prune',
    ]);

    const claim = (annotations: object) => ({ values: { claim: { annotations } } });
    const file = (...releases: Obj[]) => ({ 'app.yaml': yaml(source, ...releases) });
    const renamed = await review(
      file(
        release('kept', claim({ 'helm.sh/resource-policy': 'keep' })),
        release('swapped', claim({})),
        release('refused'),
      ),
      file(
        release('kept'),
        release('swapped', { ...claim({}), upgrade: { chartNameChangeStrategy: 'Reinstall' } }, 'other'),
        release('refused', {}, 'other'),
      ),
    );
    assert.deepEqual(
      renamed.deletions.map((one: Obj) => one.object.name),
      ['swapped'],
    );
    assert.deepEqual(renamed.summary, ['. kept upgrade update:ConfigMap', '. swapped reinstall', '. refused upgrade']);
    assert.match(renamed.items[2].failure.cause, /of the chart app and not other/);
  });

  test('a Git ref is the base of one cluster, a chart of the repository is read from each side, and a cached one needs no server', async (t) => {
    const own = await stopping(t, startRepository());
    own.add(packChart({ ...app, 'Chart.yaml': chartYaml('app', '1.0.0') }));
    const itself = flux.gitRepository('flux-system', 'flux-system', 'ssh://git@git.invalid/fleet');
    const [folder, next] = folders(
      {
        ...fleet,
        'shared/source.yaml': yaml({ ...source, spec: { url: own.url } }, itself),
        'shared/local.yaml': yaml(flux.helmRelease('apps', 'local', flux.fromGit(itself, './charts/local'))),
        'charts/local/Chart.yaml': chartYaml('local'),
        'charts/local/templates/a.yaml': object('ConfigMap', 'a'),
      },
      {},
    );
    const git = (...args: string[]) =>
      execFileSync('git', ['-C', folder, '-c', 'user.name=a', '-c', 'user.email=a@example.invalid', ...args], {
        encoding: 'utf8',
      });
    for (const args of [
      ['init', '-q'],
      ['add', '.'],
      ['commit', '-qm', 'First'],
    ])
      git(...args);
    writeFiles(folder, {
      'apps/prod/web.yaml': prodPatch({ size: 4 }),
      'charts/local/templates/a.yaml': object('ConfigMap', 'b'),
    });
    const cache = join(next, 'cache');
    const first = await diffBase(cache, 'HEAD', join(folder, 'clusters/prod'));
    assert.deepEqual(first.stdout.match(/^#.*/gm)?.sort(), [
      '# HelmRelease apps/local in clusters/prod: upgrade, with 1 to add, 0 to change, 1 to prune',
      '# HelmRelease apps/web in clusters/prod: upgrade, with 0 to add, 1 to change, 0 to prune',
    ]);
    assert.match(first.stderr, /its version has not.*\n(.*\n)*3 releases: 2 changed, 0 would fail, 1 unchanged\n$/);
    own.requests.length = 0;
    assert.deepEqual([await diffBase(cache, 'HEAD', join(folder, 'clusters/prod')), own.requests], [first, []]);
    assert.equal(git('status', '--short'), ' M apps/prod/web.yaml\n M charts/local/templates/a.yaml\n');
    const absent = await diffBase(cache, '--upload-pack=x', folder);
    assert.deepEqual([absent.code, /is no folder, and no Git ref/.test(absent.stderr)], [2, true]);
  });

  test('a remote base is fetched only on request, and no file outside the repository is read', async (t) => {
    const remote = await stopping(
      t,
      startServer((_, response) => response.end(yaml(release('remote')))),
    );
    const files = {
      'kustomization.yaml': kustomization({ resources: ['source.yaml', 'app.yaml'] }),
      'source.yaml': yaml(source),
      'app.yaml': yaml(release('app')),
    };
    const patches = [{ patch: yaml({ ...release('remote'), spec: { values: { a: 1 } } }) }];
    const changes = {
      'kustomization.yaml': kustomization({ Resources: ['source.yaml', 'app.yaml', `${remote.url}/a.yaml`], patches }),
    };
    const without = await review(files, changes);
    assert.deepEqual([without.code, without.summary, remote.requests], [0, [], []]);
    assert.match(without.limits[0], /^remote bases were left out/);
    assert.deepEqual((await review(files, changes, '--remote-bases')).summary, ['. remote install create:ConfigMap']);

    writeFiles(root, { 'outside.txt': 'from-outside' });
    for (const path of ['../../outside.txt', join(root, 'outside.txt'), 'link.txt', '.git/config']) {
      const text = kustomization({
        resources: ['source.yaml', 'app.yaml'],
        configMapGenerator: [{ name: 'a', files: [`key=${path}`] }],
      });
      const [old, next] = folders(files, { 'kustomization.yaml': text, '.git/config': '' });
      symlinkSync(join(root, 'outside.txt'), join(next, 'link.txt'));
      const { code, stderr } = await diff(old, next);
      assert.deepEqual(
        [code, /^error: kustomization.yaml: .* leads outside the repository/.test(stderr)],
        [2, true],
        stderr,
      );
    }
  });

  test('--kube-version and --api-versions stand in for the cluster', async () => {
    const postRenderers = [{ kustomize: { images: [{ name: 'a', newTag: '1' }] } }];
    const changes = { 'app.yaml': yaml(release('plain', {}, 'able'), release('patched', { postRenderers }, 'able')) };
    const { items } = await review(
      { 'source.yaml': yaml(source) },
      changes,
      '--kube-version',
      '1.29.3',
      '--api-versions',
      'b.example/v1,a.example/v1',
    );
    for (const item of items) assert.match(added(item), /v: "29 true"[^]*helm.sh\/hook/);
    assert.equal(items.length, 2);
  });

  test("k3s's and an operator's resources need no Flux, and only --var is a variable there", async () => {
    const valuesContent = 'host: ${HOST}\nshell: ${HOME}';
    const config = {
      apiVersion: 'helm.cattle.io/v1',
      kind: 'HelmChartConfig',
      metadata: { namespace: 'apps', name: 'app' },
      spec: { valuesContent },
    };
    const files = {
      'k3s/app.yaml': yaml(helmChart('apps', 'app', echoChart)),
      'operands/a.yaml': yaml(operand('Site', 'apps', 'site', {})),
    };
    const [old, next] = folders(files, { 'configs/app.yaml': yaml(config) });
    writeWatches(old, { Site: { chart: echoChart } });
    const watches = writeWatches(next, { Site: { chart: { ...echoChart, 'values.yaml': 'fresh: true' } } });
    const { stdout } = await diff(old, next, '--var=HOST=a.example', '--watches', watches);
    assert.match(stdout, /^\+.*a\.example.*\$\{HOME\}[^]*^# Site apps\/site in operands: upgrade[^]*^\+.*fresh/m);
  });

  test("an ArtifactGenerator's copies are followed, and a Kustomization of another repository is named", async () => {
    const copy = [{ from: '@repo/apps/**', to: '@artifact/', exclude: ['draft.yaml'] }];
    const spec = {
      sources: [{ alias: 'repo', kind: 'GitRepository', name: 'flux-system' }],
      artifacts: [{ name: 'apps', copy }],
    };
    const generator = {
      apiVersion: 'source.extensions.fluxcd.io/v1beta1',
      kind: 'ArtifactGenerator',
      metadata: { namespace: 'flux-system', name: 'all' },
      spec,
    };
    const from = (kind: string, name: string) => ({ sourceRef: { kind, name } });
    const files = {
      'cluster/all.yaml': yaml(
        generator,
        source,
        fluxKustomization('apps', './web', from('ExternalArtifact', 'apps')),
        fluxKustomization('far', './', from('GitRepository', 'far')),
      ),
      'apps/web/app.yaml': yaml(release('app')),
    };
    const { summary, items, limits } = await review(files, {
      'apps/web/app.yaml': yaml(release('app', { values: { a: 1 } })),
      'apps/web/draft.yaml': yaml(release('draft')),
    });
    assert.deepEqual([summary, items[0].file], [['cluster app upgrade update:ConfigMap'], 'apps/web/app.yaml']);
    assert.match(
      limits.join('\n'),
      /^not followed.*flux-system\/far.*\nno build reads 1 changed file: apps\/web\/draft.yaml$/,
    );
  });

  test("a comment in Markdown keeps a chart's text in its fence", async () => {
    const changes = { 'app.yaml': yaml(release('app', { values: { text: '```\n</details> @team' } })) };
    const { code, stdout } = await diff(...folders({ 'source.yaml': yaml(source) }, changes), '-o', 'markdown');
    assert.equal(code, 1);
    assert.match(
      stdout,
      /^### helmq diff\n\n1 release: 1 changed.*\n\n<details>.*\n\n````diff\n[^]*@team[^]*\n````\n\n<\/details>\n$/,
    );
  });
});
