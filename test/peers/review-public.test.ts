// Public repositories, with every source pointed at loopback. The oracle is `flux build`, and then `helm template`.
import assert from 'node:assert/strict';
import { cpSync, globSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { changedPaths } from '../../lib/util/json-diff.ts';
import { parseYamlDocuments } from '../../lib/yaml/yaml.ts';
import { metadataOf, startRepository } from '../support/chart-servers.ts';
import { type Obj, run } from '../support/cluster.ts';
import { fluxPath } from '../support/flux-controllers.ts';
import { scratchFolder } from '../support/operators.ts';
import { peerPath } from '../support/peers.ts';
import { startRegistry } from '../support/registry-server.ts';
import { diffBase, yaml } from '../support/repositories.ts';
import { substitutions, variables } from '../support/substitutions.ts';

const root = scratchFolder();
const [repository, registry] = [await startRepository(), await startRegistry()];
after(() => Promise.all([repository.stop(), registry.stop()]));
const charts = peerPath('REVIEW_CHARTS');
for (const archive of readdirSync(charts).map((file) => readFileSync(join(charts, file)))) {
  repository.add(archive);
  registry.push(metadataOf(archive).name, archive);
}
let count = 0;

type Edit = [file: string, from: string | RegExp, to: string];

interface Case {
  checkout: () => string;
  /** Each file of Flux Kustomizations, the one in it that leads to the releases, and where its artifact's root is. */
  roots: [file: string, name: string, prefix?: string][];
  /** Those whose charts are at hand. */
  releases: string[];
  /** For both sides, so that each has a version that is at hand. */
  setUp: Edit[];
  changes: Record<string, Edit>;
}

const annotating = (indent: number, name: string) =>
  yaml([
    {
      patch: JSON.stringify([{ op: 'add', path: '/spec/values/podAnnotations', value: { team: 'a' } }]),
      target: { kind: 'HelmRelease', name },
    },
  ]).replace(/^(?=.)/gm, ' '.repeat(indent));
const metrics = 'kubernetes/kube-system/metrics-server/metrics-server.yaml';
const system = 'kubernetes/apps/kube-system';

const cases: Record<string, Case> = {
  'fluxcd/flux2-kustomize-helm-example': {
    checkout: () => fluxPath('EXAMPLE'),
    roots: ['production', 'staging'].map((name) => [`clusters/${name}/apps.yaml`, 'apps', 'apps']),
    releases: ['podinfo'],
    setUp: ['production', 'staging'].map((name) => [
      `apps/${name}/podinfo-values.yaml`,
      /version: .*/,
      'version: 6.13.0',
    ]),
    changes: {
      'a values change': ['apps/base/podinfo/release.yaml', /redis:\n( +)enabled: true/, 'redis:\n$1enabled: false'],
      'a version bump': ['apps/staging/podinfo-values.yaml', '6.13.0', '6.14.1'],
      'a shared patch': ['apps/base/podinfo/kustomization.yaml', /$/, `patches:\n${annotating(2, '.*')}`],
    },
  },
  'onedr0p/home-ops': {
    checkout: () => peerPath('ONEDR0P_HOME_OPS'),
    roots: [['kubernetes/flux/cluster/ks.yaml', 'cluster-apps']],
    releases: ['reloader', 'metrics-server'],
    setUp: [
      [`${system}/metrics-server/app/ocirepository.yaml`, /tag: .*/, 'tag: 3.13.1'],
      [`${system}/reloader/app/ocirepository.yaml`, /tag: .*/, 'tag: 2.2.14'],
    ],
    changes: {
      'a values change': [`${system}/reloader/app/helmrelease.yaml`, 'enableHA: true', 'enableHA: false'],
      'a version bump': [`${system}/reloader/app/ocirepository.yaml`, '2.2.14', '2.2.16'],
      'a shared patch': [
        'kubernetes/flux/cluster/ks.yaml',
        /^ {10}patches:\n/m,
        `$&${annotating(12, 'reloader|metrics-server')}`,
      ],
    },
  },
  'billimek/k8s-gitops': {
    checkout: () => peerPath('BILLIMEK_GITOPS'),
    roots: [['setup/flux/cluster/cluster.yaml', 'cluster-apps']],
    releases: ['metrics-server'],
    setUp: [[metrics, /tag: .*/, 'tag: 3.12.2']],
    changes: {
      'a values change': [metrics, /serviceMonitor:\n( +)enabled: true/, 'serviceMonitor:\n$1enabled: false'],
      'a version bump': [metrics, '3.12.2', '3.13.1'],
      'a shared patch': ['setup/flux/cluster/cluster.yaml', /^ {2}patches:\n/m, `$&${annotating(4, 'metrics-server')}`],
    },
  },
};

function copyOf(checkout: string, edits: Edit[]) {
  const folder = join(root, String(++count));
  cpSync(checkout, folder, { recursive: true, filter: (path) => !path.endsWith('/.git') });
  const edit = (file: string, change: (text: string) => string) =>
    writeFileSync(join(folder, file), change(readFileSync(join(folder, file), 'utf8')));
  for (const file of globSync('**/*.yaml', { cwd: folder })) {
    edit(file, (text) =>
      text
        .replace(/^ {2}url: oci:.*\/(.*)/gm, `  url: oci://${registry.host}/$1\n  insecure: true`)
        .replace(/^ {2}url: https:.*/gm, `  url: ${repository.url}`),
    );
  }
  for (const [file, from, to] of edits)
    edit(file, (text) => (assert.notEqual(text.replace(from, to), text, file), text.replace(from, to)));
  return folder;
}

async function succeeding(program: string, args: string[], input?: string): Promise<Obj[]> {
  const { code, stdout, stderr } = await run(program, args, {}, input);
  assert.equal(code, 0, stderr);
  return parseYamlDocuments(stdout);
}

async function fluxBuild(folder: string, top: Obj, names: string[], prefix = ''): Promise<Obj[]> {
  const file = join(root, `${++count}.yaml`);
  writeFileSync(file, yaml(top));
  const { name, namespace } = top.metadata;
  const flags = [
    `--namespace=${namespace}`,
    `--path=${join(folder, prefix, top.spec.path)}`,
    `--kustomization-file=${file}`,
  ];
  const objects = await succeeding(fluxPath('CLI'), ['build', 'kustomization', name, '--dry-run', ...flags]);
  for (const child of objects.filter(({ kind, metadata }) => kind === 'Kustomization' && names.includes(metadata.name)))
    objects.push(...(await fluxBuild(folder, child, names)));
  return objects;
}

/** What Helm renders, by cluster, release and object. */
async function helmObjects(folder: string, { roots, releases }: Case) {
  const rendered = new Map<string, Obj>();
  for (const [file, name, prefix] of roots) {
    const top = parseYamlDocuments(readFileSync(join(folder, file), 'utf8')).find(
      (one: Obj) => one.metadata.name === name,
    );
    const objects = await fluxBuild(folder, top, releases, prefix);
    for (const { metadata, spec } of objects.filter(
      (one) => one.kind === 'HelmRelease' && releases.includes(one.metadata.name),
    )) {
      const source = objects.find((one) => one.kind === 'OCIRepository' && one.metadata.name === spec.chartRef?.name);
      const chart = join(charts, `${metadata.name}-${source?.spec.ref.tag ?? spec.chart.spec.version}.tgz`);
      const args = [
        'template',
        metadata.name,
        chart,
        `--namespace=${metadata.namespace}`,
        '--values=-',
        '--skip-tests',
      ];
      for (const object of await succeeding('helm', args, yaml(spec.values)))
        rendered.set(`${join(file, '..')} ${metadata.name} ${object.kind} ${object.metadata.name}`, object);
    }
  }
  return rendered;
}

for (const [name, repositoryCase] of Object.entries(cases)) {
  describe(name, () => {
    for (const [title, edit] of Object.entries(repositoryCase.changes)) {
      test(`${title} changes the objects and fields that it changes under Helm`, async (t) => {
        const { checkout, setUp } = repositoryCase;
        const [old, next] = [copyOf(checkout(), setUp), copyOf(checkout(), [...setUp, edit])];
        const [before, after] = [await helmObjects(old, repositoryCase), await helmObjects(next, repositoryCase)];
        const expected = [...new Set([...before.keys(), ...after.keys()])].flatMap((id) => {
          if (!before.has(id) || !after.has(id)) return `${id} ${after.has(id) ? 'create' : 'delete'}`;
          const paths = changedPaths(before.get(id), after.get(id));
          return paths.length > 0 ? [id, 'update', ...paths.map(String).sort()].join(' ') : [];
        });
        // Helm knows no digest to put in a chart's version.
        const { code, stdout, stderr } = await diffBase(
          join(root, 'cache'),
          old,
          next,
          '-o',
          'json',
          '--disable-chart-digest-tracking',
        );
        assert.equal(code, 1, stderr + stdout);
        const found = JSON.parse(stdout).items.flatMap((item: Obj) =>
          item.changes
            // These hooks have random names, so two runs of Helm cannot be compared on them. None is new.
            .filter(({ object, type }: Obj) => type === 'create' || !/-test-/.test(object.name))
            .map(({ object, type, paths }: Obj) =>
              [item.cluster, item.name, object.kind, object.name, type, ...paths.map(String).sort()].join(' '),
            ),
        );
        assert.deepEqual(found.sort(), expected.sort());
        t.diagnostic(`${expected.length} objects`);
      });
    }
  });
}

test('the table of substitutions is what Flux does', async () => {
  for (const [text, expected] of substitutions) {
    const { code, stdout } = await run(fluxPath('CLI'), ['envsubst'], variables, text);
    assert.equal(code === 0 ? stdout.replace(/\n$/, '') : null, expected, text);
  }
});
