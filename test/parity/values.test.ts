import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { fromJson, toJson } from '../../lib/util/json.ts';
import { mergeLayers } from '../../lib/values/merge.ts';
import { applySet } from '../../lib/values/set.ts';
import { runHelm, samplesOf, seed } from '../support/helm-oracle.ts';
import { textOf, yamlValue } from '../support/yaml-samples.ts';

async function configByHelm(layers) {
  const files = {};
  const flags = layers.map((layer, index) => {
    if (layer.type === 'set') return `--${layer.flag}=${layer.assignment}`;
    files[`${index}.yaml`] = layer.text ?? toJson(layer.data);
    return `--values=${index}.yaml`;
  });
  const output = await runHelm(['install', 'oracle', './chart', '--dry-run=client', '-o', 'json', ...flags], files);
  return fromJson(output).config ?? {};
}

async function assertMergesAsHelm(layers) {
  const normalised = (value) => fromJson(toJson(value));
  assert.deepEqual(normalised(mergeLayers(layers)), normalised(await configByHelm(layers)));
}

function isAccepted(work) {
  try {
    work();
    return true;
  } catch {
    return false;
  }
}

const setLayer = (flag, assignment) => ({ type: 'set', origin: flag, flag, assignment });

test(`files and flags merge as in Helm, in whatever order they are given (seed ${seed})`, async () => {
  const key = fc.nat(25).map((number) => `k${number}`);
  const document = fc.tuple(key, yamlValue(0, 2)).map((pair) => `${pair.join(':')}\n`);
  const file = fc
    .tuple(
      fc.constantFrom('', '\uFEFF', '---\n', '# comment\n'),
      fc.array(document, { maxLength: 3 }),
      fc.constantFrom('---\n', '--- # comment\n---\n'),
      fc.constantFrom('\n', '\r\n'),
      fc.boolean(),
    )
    .map(([start, documents, separator, newline, isTrimmed]) => {
      const text = (start + documents.join(separator)).replaceAll('\n', newline);
      return { type: 'text', origin: 'file', text: isTrimmed ? text.trimEnd() : text };
    });
  // A tab may not follow a dash in Go.
  const files = (await samplesOf(file, 150)).filter(({ text }) => !text.includes('\t'));
  await assertMergesAsHelm([
    setLayer('set-literal', 'order.a=literal'),
    setLayer('set-string', 'order.a=string,order.b=string'),
    setLayer('set', 'order.b=1,order.c=9007199254740993'),
    setLayer('set-json', '{"order": {"c": 1, "d": 9007199254740993}}'),
    ...files,
    { type: 'data', origin: 'data', data: { order: { d: 0, e: null, 'f.g': 9007199254740993n } } },
  ]);
});

const path = textOf(['.a', '.a', '.b', '[0]', '[1]', '[2]', '\\.', '.__proto__'], 3);
const noise = textOf([...'ab.,=[]{}\\0- "'], 5);
const plain = fc.oneof(
  fc.constantFrom(...'true FALSE Null 0 007 -07 +1 -0 1.5 9223372036854775807 9223372036854775808 é'.split(' ')),
  fc.constantFrom('', '{a,1,null}', '{}', '{a},', 'a\\,b', 'a=b'),
  noise,
);
const json = fc.oneof(fc.constantFrom('', ' 1 ', '{"a":[1,"],"]}', '[{"a":null}]', '"a"', '1e3,', 'true'), noise);

for (const flag of ['set', 'set-string', 'set-json', 'set-literal']) {
  test(`--${flag} parses as in Helm (seed ${seed})`, async () => {
    const assignment = fc.tuple(
      fc.oneof(path, path, noise),
      fc.constantFrom('=', '=', '=', ''),
      flag === 'set-json' ? json : plain,
    );
    const samples = (await samplesOf(fc.array(assignment, { minLength: 1, maxLength: 2 }), 600)).map((parts, index) =>
      parts.map((part) => `s${index}${part.join('')}`).join(','),
    );
    const accepted = [];
    const refused = [];
    let values = {};
    for (const sample of samples) {
      if (isAccepted(() => (values = applySet(values, flag, sample)))) accepted.push(sample);
      else if (!isAccepted(() => applySet({}, flag, sample))) refused.push(sample);
    }
    assert.ok(accepted.length > 50 && refused.length > 8);
    await assertMergesAsHelm(accepted.map((sample) => setLayer(flag, sample)));
    // Helm stops at the first refusal, so each takes a process.
    for (const sample of refused.slice(0, 8)) {
      await assert.rejects(configByHelm([setLayer(flag, sample)]), /failed parsing --set/, sample);
    }
  });
}

test('the limits on nesting and indexes are those of Helm', async () => {
  await assertMergesAsHelm([setLayer('set', `${'a.'.repeat(30)}a=1`), setLayer('set', 'b[65536]=1')]);
  for (const assignment of [`${'a.'.repeat(31)}a=1`, 'b[65537]=1']) {
    assert.throws(() => applySet({}, 'set', assignment), /30 levels|65536/);
    await assert.rejects(configByHelm([setLayer('set', assignment)]), /maximum supported/);
  }
});
