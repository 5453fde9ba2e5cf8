import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { parseYamlDocuments } from '../../lib/yaml/yaml.ts';
import { chartYaml } from '../support/chart-servers.ts';
import { caseChart, casesFolder, caseValues, echoChart, helmChart } from '../support/charts.ts';
import { helmqBin, type Obj, run } from '../support/cluster.ts';
import { fromRepository, helmRelease, helmRepository } from '../support/flux.ts';
import { asFile } from '../support/inspect.ts';

const helmq = (args: string[], input: string) =>
  run(process.execPath, [helmqBin, ...args], { KUBECONFIG: '/nonexistent/kubeconfig' }, input);

describe('with no cluster', { concurrency: 2 }, () => {
  test('render gives the objects of helm template, CRDs and hooks too', async () => {
    const names = ['crds-with-cr', 'hook-weights-policies', 'library-subchart', 'yaml11-values'];
    const resources = names.map((name) =>
      helmChart('apps', 'case', caseChart(name), { valuesContent: caseValues(name) }),
    );
    const { code, stdout, stderr } = await helmq(['render', '-'], asFile(...resources));
    assert.deepEqual([code, stderr], [0, '']);
    const expected = [];
    for (const name of names) {
      const folder = `${casesFolder}${name}`;
      const helm = await run('helm', [
        'template',
        'case',
        `${folder}/chart`,
        '-f',
        `${folder}/values.yaml`,
        '-n',
        'apps',
        '--include-crds',
      ]);
      expected.push(...parseYamlDocuments(helm.stdout));
    }
    assert.deepEqual(parseYamlDocuments(stdout), expected);
  });

  test('render says what it could not resolve or read, and goes on', async () => {
    const valuesSecrets = [{ name: 'private', keys: ['values.yaml'] }];
    const file = asFile(
      helmChart('apps', 'lacks-secret', echoChart, { valuesSecrets, set: { a: 1 } }),
      helmRelease(
        'apps',
        'lacks-source',
        fromRepository(helmRepository('apps', 'charts', 'http://127.0.0.1:1'), 'web'),
      ),
    );
    const { code, stdout } = await helmq(['render', '-f', '-', '-o', 'json'], `${file}\n---\na: [\n`);
    const { items, unreadable } = JSON.parse(stdout);
    assert.equal(code, 1);
    assert.deepEqual(
      items.map(({ name, line, objects, limits, failure }: Obj) => [
        name,
        line,
        objects[0]?.object.data,
        limits,
        failure?.kind,
      ]),
      [
        [
          'lacks-secret',
          1,
          { values: '{"a":1}' },
          ['Secret apps/private is not in the files, so it is taken as empty'],
          undefined,
        ],
        ['lacks-source', 3, undefined, ['HelmRepository apps/charts is not in the files'], 'Blocked'],
      ],
    );
    assert.deepEqual(
      unreadable.map(({ file: name }: Obj) => name),
      ['-'],
    );
  });

  test('values names the layer of each value, through subcharts, globals, lists and nulls', async () => {
    const chart = {
      'values.yaml': 'gone: 1\nkept: a\ncache:\n  size: 2\n',
      'charts/cache/Chart.yaml': chartYaml('cache'),
      'charts/cache/values.yaml': 'size: 1\nmode: lru\nglobal:\n  zone: own\n',
    };
    const valuesContent = 'gone: null\nglobal:\n  zone: b\nlist:\n  - {a: 1, b: 2}\ntext: "two\\nlines \\e[31m"\n';
    const file = asFile(helmChart('apps', 'web', chart, { valuesContent, set: { 'list[0].b': 3 } }));
    const lines = async (...flags: string[]) =>
      (await helmq(['values', '-', ...flags], file)).stdout.replace(/ +#/g, ' #').split('\n');
    const given = [
      ...['list:', '  - a: 1 # valuesContent, line 5', '    b: 3 # set'],
      ...['text: "two\\nlines \\u001b[31m" # valuesContent, line 6', ''],
    ];
    const global = ['global:', '  zone: b # valuesContent, line 3'];
    assert.deepEqual(await lines(), [
      ...['cache:', '  mode: lru # app/charts/cache/values.yaml:2', '  size: 2 # app/values.yaml:4'],
      ...[...global, 'kept: a # app/values.yaml:2', ...given],
    ]);
    assert.deepEqual(await lines('--no-defaults'), [...global, ...given]);
  });

  test('diff exits with 2 for a wrong flag or no cluster, and a missing file is named', async () => {
    assert.equal((await helmq(['diff', '--nonsense'], '')).code, 2);
    assert.equal((await helmq(['diff', '-'], '')).code, 2);
    assert.deepEqual(await helmq(['render', 'absent.yaml'], ''), {
      code: 1,
      stdout: '',
      stderr: 'error: absent.yaml: no such file or folder\n',
    });
  });
});
