import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { parseManifest } from '../../lib/helm/manifest.ts';
import { render } from '../../lib/helm/render.ts';
import { parseSettings } from '../../lib/settings/settings.ts';
import { canonicalJson } from '../../lib/util/json.ts';
import { mergeLayers } from '../../lib/values/merge.ts';
import { chartYaml, packChart } from '../support/chart-servers.ts';
import { run } from '../support/cluster.ts';
import { samplesOf, seed } from '../support/helm-oracle.ts';
import { scratchFolder, writeFiles } from '../support/operators.ts';
import { typesChart } from '../support/typed-values.ts';

const target = { name: 'app', namespace: 'default', storageNamespace: 'default', driver: 'secret' };
const context = { settings: parseSettings({}), signal: new AbortController().signal };

function renderFiles(files, values) {
  const chart = { archive: packChart(files) };
  return render({ action: 'install', target, chart, values, validateValues: true }, context);
}

/** What the real Helm's templates see of a spec and the overrides. It also holds that helmq predicts the stored values. */
async function typesOf(spec, overrides = {}) {
  const values = [
    { type: 'data', origin: 'spec', data: spec, wholeNumbers: true },
    { type: 'data', origin: 'overrideValues', data: overrides },
  ];
  const release = await renderFiles(typesChart, values);
  assert.equal(canonicalJson(release.config), canonicalJson(mergeLayers(values)));
  return parseManifest(release.manifest)[0].object.data.types.trimEnd().split('\n');
}

const nested = (levels, value) => (levels === 0 ? value : { a: nested(levels - 1, value) });

test('a whole number that fits is an int64, and any other number a float64', async () => {
  const numbers = [0, -0, -7, 10485760, 1e18, 2n ** 53n + 1n, 2n ** 63n - 1n, -(2n ** 63n), 2n ** 63n, 1e21, 0.5, 1e-7];
  assert.deepEqual(await typesOf({ numbers, rest: ['1', true, null, {}, []] }), [
    '/numbers/0 int64 0',
    '/numbers/1 int64 0',
    '/numbers/2 int64 -7',
    '/numbers/3 int64 10485760',
    '/numbers/4 int64 1000000000000000000',
    '/numbers/5 int64 9007199254740993',
    '/numbers/6 int64 9223372036854775807',
    '/numbers/7 int64 -9223372036854775808',
    '/numbers/8 float64 9.223372036854776e+18',
    '/numbers/9 float64 1e+21',
    '/numbers/10 float64 0.5',
    '/numbers/11 float64 1e-07',
    '/rest/0 string 1',
    '/rest/1 bool true',
    '/rest/2 <nil> <nil>',
    '/rest/3 map[string]interface {} map[]',
    '/rest/4 []interface {} []',
  ]);
});

test('an override wins over a whole number, and over whatever holds one', async () => {
  const spec = { a: 1, b: { c: 2, d: 3 }, e: { f: 4 }, g: [5, 6], h: 7 };
  assert.deepEqual(await typesOf(spec, { a: '8', b: { c: 'x' }, e: 'y', g: ['z'], h: { i: 'j' } }), [
    '/a string 8',
    '/b/c string x',
    '/b/d int64 3',
    '/e string y',
    '/g/0 string z',
    '/h/i string j',
  ]);
});

test(`a whole number is found under any keys and lists (seed ${seed})`, async () => {
  const key = fc.string({ unit: fc.constantFrom(...'ab.,=[]{}\\ "-$é0'), minLength: 1, maxLength: 4 });
  const step = fc.oneof(key, fc.nat(2), fc.constant('__proto__'));
  const paths = await samplesOf(fc.array(step, { maxLength: 6 }), 300);
  const wrap = (value, step) => (typeof step === 'number' ? [...Array(step).fill('x'), value] : { [step]: value });
  const spec = { samples: paths.map((path, index) => path.reduceRight(wrap, index)), '': { '': [1] } };
  assert.deepEqual(
    (await typesOf(spec)).filter((line) => !line.endsWith(' string x')),
    ['///0 int64 1', ...paths.map((path, index) => `${['/samples', index, ...path].join('/')} int64 ${index}`)],
  );
});

test('a number that --set cannot name stays a float64, and the rest are not affected', async () => {
  const spec = { deep: nested(30, 1), deeper: nested(31, 2), listed: [nested(31, 3)], more: [nested(32, 4)], '': 5 };
  assert.deepEqual(
    (await typesOf(spec)).map((line) => line.replace(/^\S* /, '')),
    ['float64 5', 'int64 1', 'float64 2', 'int64 3', 'float64 4'],
  );
});

test('more numbers than one argument holds are all passed, and more than a command line holds are refused', async () => {
  const spec = (count) => ({ ['k'.repeat(400)]: Array(count).fill(1) });
  assert.equal((await typesOf(spec(1000))).filter((line) => line.endsWith(' int64 1')).length, 1000);
  await assert.rejects(typesOf(spec(4000)), { kind: 'Permanent', message: /^spec: its 4000 whole numbers / });
});

test("an operator's manifest and hooks are the very text that Helm 3 stores", async () => {
  const object = (name, annotations = '{}') =>
    `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}, annotations: ${annotations}}\ndata:\n  text: |+\n    a`;
  const files = {
    'Chart.yaml': chartYaml(),
    'templates/bare.yaml': object('bare'),
    'templates/blank.yaml': `\n\n${object('blank')}\n\n \n`,
    'templates/crlf.yaml': `${object('crlf')}\n`.replaceAll('\n', '\r\n'),
    'templates/hook.yaml': `${object('hook', '{helm.sh/hook: pre-install}')}\n`,
    'templates/many.yaml': `---\n${object('one')}\n\n---\n\n---\n# comment\n\n---\n${object('two')}\n`,
  };
  const folder = writeFiles(scratchFolder(), files);
  const args = ['template', 'app', folder];
  const { stdout, stderr } = await run(process.env.HELMQ_HELM3, args);
  const { manifest, hooks } = await renderFiles(files, [
    { type: 'data', origin: 'spec', data: {}, wholeNumbers: true },
  ]);
  assert.equal(`${manifest}---\n# Source: ${hooks[0].path}\n${hooks[0].manifest}\n`, stdout, stderr || undefined);
});
