// The real Helm quotes, folds, indents and encodes random secrets. Nothing of them may be left after masking.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { render } from '../../lib/helm/render.ts';
import { parseSettings } from '../../lib/settings/settings.ts';
import { scrubberFor } from '../../lib/values/scrub.ts';
import { packChart } from '../support/chart-servers.ts';
import { runHelm, samplesOf } from '../support/helm-oracle.ts';

/** Each takes a string from the pipeline. Those with `dict` print it as a field, which changes where YAML folds. */
const steps = [
  ...['toYaml', 'toYamlPretty', 'toJson', 'toPrettyJson', 'toRawJson'].flatMap((name) => [
    name,
    `dict "key" | list | dict "outer" | ${name}`,
  ]),
  'dict "key" | toToml',
  'quote',
  'squote',
  'printf "%q"',
  'printf "%+q"',
  'js',
  'indent 4',
  'nindent 6',
  'b64enc',
  'printf "user:%s@host" | b64enc',
];

// No quoting changes these, and nothing else in the output has them, so each one that is left is a leak.
const marker = /zq[g-m]{2}qz/;
const word = fc.stringMatching(/^zq[g-m]{2}qz$/);
const awkward = fc.constantFrom(
  ...[' ', ' ', ' ', '  ', '\t', '\n', '\n\n', '\r\n', '\r', ' \n ', '"', "'", "''", '`', '\\', '\\\\'],
  ...['<', '>', '&', '&amp;', '=', ': ', ' #', '- ', '%', '%20', '{', ']', ',', '...', '\\n', '\\u003c', '\\x4', 'n'],
  ...['é', '日本', '😀', '\u00a0', '\u00ad', '\u0085', '\u2028', '\ufeff', '\u200b', '\0', '\x07', '\x1b', '\x7f'],
);
const gap = fc.array(awkward, { maxLength: 3 }).map((parts) => parts.join(''));
const spaces = fc.constantFrom(' ', ' ', ' ', '  ', "' ", ' "');
/** Those with only spaces stay plain or single-quoted in YAML, and the others become literal or double-quoted. */
const secret = fc
  .constantFrom(gap, spaces, fc.oneof(spaces, spaces, spaces, gap))
  .chain((between) =>
    fc.tuple(between, fc.array(fc.tuple(word, between), { minLength: 1, maxLength: 30, size: 'max' })),
  )
  .map((parts) => parts.flat(2).join(''));

/** Helm returns each output in base64, so that it arrives as the template made it. */
async function outputsOf(cases: { secret: string; pipeline: string[] }[]): Promise<string[]> {
  const lines = cases.map(({ secret, pipeline }) => {
    const input = `"${Buffer.from(secret).toString('base64')}" | b64dec`;
    return `# out:{{ ${[input, ...pipeline].join(' | ')} | b64enc }}\n`;
  });
  const printed = await runHelm(['template', './chart'], { 'chart/templates/all.yaml': lines.join('') });
  const outputs = [...printed.matchAll(/^# out:(.*)/gm)].map(([, text]) => Buffer.from(text, 'base64').toString());
  assert.equal(outputs.length, cases.length);
  return outputs;
}

/** Looks in base64 too, at every alignment and to any depth. */
function showsMarker(text: string): boolean {
  const decodings = (encoded: string) => [0, 1, 2, 3].map((skip) => Buffer.from(encoded.slice(skip), 'base64'));
  const inner = (text.match(/[A-Za-z\d+/]{8,}/g) ?? []).flatMap(decodings);
  return marker.test(text) || inner.some((bytes) => showsMarker(bytes.toString('latin1')));
}

async function assertAllMasked(cases: { secret: string; pipeline: string[] }[]) {
  const outputs = await outputsOf(cases);
  // toYaml prints nothing for a few control characters.
  assert.ok(outputs.filter(showsMarker).length > cases.length * 0.8, 'the search finds secrets that are not masked');
  for (const [index, { secret, pipeline }] of cases.entries()) {
    const masked = scrubberFor([], [secret])(`got: ${outputs[index]} (the end)`);
    const details = JSON.stringify({ secret, pipeline, output: outputs[index], masked }, undefined, 2);
    assert.ok(!showsMarker(masked), details);
    assert.match(masked, /^got: .* \(the end\)$/s, details);
  }
}

test('a secret is masked after any one function', async () =>
  assertAllMasked(
    (await samplesOf(secret, 60)).flatMap((secret) => steps.map((step) => ({ secret, pipeline: [step] }))),
  ));

test('and after any two to four of them', async () => {
  const pipeline = fc.array(fc.constantFrom(...steps), { minLength: 2, maxLength: 4 });
  return assertAllMasked(await samplesOf(fc.record({ secret, pipeline }), 2000));
});

test('and where an error is too long to keep whole', async () => {
  const long = Array.from({ length: 60_000 }, (_, index) => `zqggqz${index}`).join(' ');
  const values = [{ type: 'data', origin: 'a Secret', secret: true, data: { long } }];
  const chart = { archive: packChart({ 'templates/a.yaml': '{{ fail (toYaml .Values) }}' }) };
  const target = { name: 'a', namespace: 'default', storageNamespace: 'default', driver: 'secret' };
  const context = { settings: parseSettings({}), signal: new AbortController().signal };
  const error = await render({ action: 'install', target, chart, values }, context).catch((error) => error);
  assert.match(scrubberFor(values)(error.message).slice(0, 200), /: long: \*\*\* ?\.\.\.$/);
});
