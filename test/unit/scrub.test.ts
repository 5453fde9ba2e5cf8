import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { test } from 'node:test';
import { scrubberFor, secretStrings } from '../../lib/values/scrub.ts';

const secretText = (text) => scrubberFor([{ type: 'text', origin: 'Secret', secret: true, text }]);
const base64 = (text) => Buffer.from(text).toString('base64');

test('a secret is masked in every form that messages give it', () => {
  const secret = 'p@ss "w<rd" (1)\\';
  const scrub = scrubberFor([], [secret]);
  const json = JSON.stringify(secret).slice(1, -1);
  const forms = [secret, base64(secret), json, json.replace('<', '\\u003c'), encodeURIComponent(secret)];
  for (const form of [...forms, 'p%40ss+%22w%3Crd%22+%281%29%5C'])
    assert.equal(scrub(`got ${form}.`), 'got ***.', form);
  for (const user of ['a', 'ab', 'abc']) assert.match(scrub(base64(`${user}:${secret}@db`)), /^.{2,8}\*{3}.{2,8}$/);
});

test('only secret layers count, of every type', () => {
  const scrub = scrubberFor([
    { type: 'text', origin: '', text: 'a: public-value' },
    { type: 'data', origin: '', secret: true, data: { a: [{ b: 'from-data' }], pin: 12345678 } },
    { type: 'set', origin: '', secret: true, flag: 'set', assignment: 'a.b=from\\,set' },
  ]);
  assert.equal(scrub('public-value from-data from,set 12345678 1.2345678e+07'), 'public-value *** *** *** ***');
});

test("a secret is masked as a schema's error spells it", () => {
  const scrub = secretText(`a: 73519284\nb: 735192\nc: x"y'z\\w`);
  assert.equal(scrub(`got 7.3519284×10⁰⁷, got 735,192, 'x"y\\'z\\\\w' does`), "got ***×10⁰⁷, got ***, '***' does");
});

test('each line of a value is masked by itself', () => {
  assert.equal(secretText('key: |\n  first-line\n  second-line\n')('    second-line\n'), '    ***\n');
});

test('ordinary words, small numbers and parts of longer words stay', () => {
  const scrub = secretText('a: true\nb: "false"\nc: 8080\nd: db\ne: admin\nf: ""');
  const text = 'true false 8080 db administrator sysadmin';
  assert.equal(scrub(text), text);
  assert.equal(scrub('admin:x "a\\nadmin" %3Aadmin'), '***:x "a\\n***" %3A***');
});

test('overlapping secrets leave nothing of each other', () => {
  assert.equal(scrubberFor([], ['abc-123', '123-xyz'])('abc-123-xyz!'), '***!');
});

test('the quoted start of a value is masked', () => {
  const scrub = secretText('a: hunter2hunter2');
  assert.equal(
    scrub('cannot unmarshal !!str `hunter2...` into "other..."'),
    'cannot unmarshal !!str `***...` into "other..."',
  );
});

test('the lines of a layer that does not parse are secret', () => {
  const scrub = secretText('password: "hunter2-x\ntoken: *s3cr3t$tail\nlist: [first-1, second-2');
  assert.equal(scrub("hunter2-x, unknown anchor 's3cr3t', second-2"), "***, unknown anchor '***', ***");
});

test('nothing is read before the first use, or again after it', () => {
  let reads = 0;
  const scrub = scrubberFor([
    {
      type: 'text',
      origin: '',
      secret: true,
      get text() {
        return `a: secret-${++reads}`;
      },
    },
  ]);
  assert.equal(reads, 0);
  assert.deepEqual([scrub('secret-1'), scrub('secret-1'), reads], ['***', '***', 1]);
});

test('secretStrings decodes a Secret, keeps what was never encoded, and ignores other kinds', () => {
  const body = { apiVersion: 'v1', data: { a: base64('one'), b: 'not base64!', c: null }, stringData: { d: 'two' } };
  assert.deepEqual(secretStrings({ ...body, kind: 'Secret' }), ['one', 'not base64!', 'two']);
  assert.deepEqual(secretStrings({ ...body, kind: 'ConfigMap' }), []);
});

test('a folded or requoted secret is masked whole, and the text around it stays', () => {
  const scrub = scrubberFor([], ['user=me  password="it\'s <1>" mode=on']);
  for (const form of [
    'user=me  password="it\'\'s\n    <1>" mode=on',
    'user=me\\\n  \\ password=\\"it\'s <1>\\" mode=on',
    'user=me  password=\\\\\\"it\'s\\n  \\\\u003c1\\\\u003e\\\\\\" mode=on',
    'user=me  password=&#34;it&#39;s &lt;1&gt;&#34; mode=on',
  ]) {
    assert.equal(scrub(`dsn: \\"${form}\\"\n  next: user=me`), 'dsn: \\"***\\"\n  next: user=me', form);
  }
});

test('unquoting makes no secret of ordinary words', () => {
  const text = 'no table in the namespace default';
  assert.equal(scrubberFor([], ['notable', '[\n  "default"\n]'])(text), text);
});

test('thousands of secrets are found in megabytes of text', () => {
  const line = (index) => `export KEY_${index}="${createHash('sha1').update(String(index)).digest('hex')} x"`;
  const lines = Array.from({ length: 3000 }, (_, index) => line(index));
  const filler = `${'export OTHER="some \\"quoted\\" words"\n'.repeat(10)}${base64('plain text '.repeat(30))}\n`;
  const masked = scrubberFor([], [lines.join('\n')])(lines.map((each) => `${filler}${each}\n`).join(''));
  assert.ok(masked === `${filler}***\n`.repeat(lines.length));
});

test('what is left of a secret beside a cut is masked', () => {
  const scrub = scrubberFor([], ['user=me password=hunter2 sslmode=require']);
  for (const [text, masked] of [
    ['got user=me password=hunter2 ...', 'got *** ...'],
    ['Its log ends:\n... password=hunter2\n  sslmode=require\nbye', 'Its log ends:\n... ***\nbye'],
    ['Its log ends:\n  password=hunter2 sslmode=require', 'Its log ends:\n  ***'],
    ['a user=me password=hun [...] ter2 sslmode=require b', 'a *** [...] *** b'],
    ['waiting for user=me... sslmode=off', 'waiting for user=me... sslmode=off'],
  ]) {
    assert.equal(scrub(text), masked);
  }
});
