import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { toJson } from '../../lib/util/json.ts';
import { formatYaml, parseYamlDocuments } from '../../lib/yaml/yaml.ts';
import { runHelm, samplesOf, seed } from '../support/helm-oracle.ts';
import { plainScalar, sloppyYaml, textOf, yamlValue } from '../support/yaml-samples.ts';

/** Helm holds all numbers as floats, and the sign of zero does not reach a cluster. */
const asFloats = (value) => JSON.parse(JSON.stringify(JSON.parse(toJson(value))));

/** Each text as Helm's `fromYaml` reads it, or 'refused'. */
async function readByHelm(texts) {
  const template = `{{- range .Files.Get "texts" | fromJsonArray }}
# = {{ fromYaml . | toJson | b64enc }}{{ end }}`;
  const output = await runHelm(['template', './chart'], {
    'chart/texts': JSON.stringify(texts),
    'chart/templates/read.yaml': template,
  });
  const results = [...output.matchAll(/^# = (.*)/gm)].map(([, line]) =>
    JSON.parse(Buffer.from(line, 'base64').toString()),
  );
  assert.equal(results.length, texts.length);
  return results.map((result) => (result.Error ? 'refused' : asFloats(result)));
}

function read(text) {
  try {
    return asFloats(parseYamlDocuments(text)[0]);
  } catch {
    return 'refused';
  }
}

async function assertReadsAsHelm(texts, minAccepted) {
  const expected = await readByHelm(texts);
  const accepted = texts.filter((text, index) => {
    if (expected[index] === 'refused') return false;
    assert.deepEqual({ text, value: read(text) }, { text, value: expected[index] });
    return true;
  });
  assert.ok(accepted.length >= minAccepted, `Helm accepted only ${accepted.length} texts`);
}

test(`scalars resolve as in Helm, as values and as keys (seed ${seed})`, async () => {
  const texts = (await samplesOf(plainScalar, 3000)).flatMap((scalar) => [`a: ${scalar}\n`, `${scalar}: a\n`]);
  await assertReadsAsHelm(texts, 5000);
});

test(`nested documents with careless indentation read as in Helm (seed ${seed})`, async () => {
  const texts = (await samplesOf(yamlValue(0, 3), 2000)).map((value) => `a:${value}\nz: 1\n`);
  await assertReadsAsHelm(texts, 1000);
});

test('sloppy YAML that Helm accepts reads the same', () => assertReadsAsHelm(sloppyYaml, sloppyYaml.length));

test('broken YAML that Helm refuses is refused', async () => {
  const texts = ['a: [1\nb: 2\n', 'a: "b\n', 'a: b: c\n', 'a: 1\n- b\n', 'a: 1\n b: 2\n', 'a:\n\tb: 1\n', 'a: *b\n'];
  texts.push(
    'a: &a [*a]\n',
    'a: .inf\n',
    '~: a\n',
    '[a]: b\n',
    '<<: 1\n',
    'a: !!int b\n',
    'a: "\\q"\n',
    'a: {{ b }}\n',
  );
  texts.push('a:\n  b:\n|\n    c\n', 'a:\n    b: 1\n  c: 2\n', 'a: 1\nb\n', 'a: "b" c\n');
  const refusals = texts.map(() => 'refused');
  assert.deepEqual(await readByHelm(texts), refusals);
  assert.deepEqual(texts.map(read), refusals);
});

test(`Helm and helmq read back what formatYaml wrote (seed ${seed})`, async () => {
  const awkward = [...'a \n\n\t\r#:-"\'\\|<\0\x7f\x85\u2028\ufeffé', '😀', '---', '...', '<<', 'k'.repeat(1100)];
  const text = fc.oneof(plainScalar, fc.string(), textOf(awkward, 6), textOf(['a', 'b', ' ', '\n', '#'], 8));
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      text,
      fc.constantFrom(null, true, false),
      fc.double({ noNaN: true, noDefaultInfinity: true }),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(text, tie('value'), { maxKeys: 3 }),
    ),
  }));
  const values = (await samplesOf(value, 2000)).map((sample) => ({ sample }));
  const texts = values.map(formatYaml);
  const byHelm = await readByHelm(texts);
  for (const [index, text] of texts.entries()) {
    assert.deepEqual({ text, value: byHelm[index] }, { text, value: asFloats(values[index]) });
    assert.deepEqual({ text, value: read(text) }, { text, value: asFloats(values[index]) });
  }
});
