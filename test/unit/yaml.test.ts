import assert from 'node:assert/strict';
import { test } from 'node:test';
import { inspect } from 'node:util';
import { formatYaml, parseYamlDocuments } from '../../lib/yaml/yaml.ts';

test('scalars are read as Go reads them', () => {
  assert.deepEqual(parseYamlDocuments('[0755, 0o17, 1_000, y, 1:30, 2001-01-01, 9007199254740993, {on: 1}]'), [
    [493, 15, 1000, true, '1:30', '2001-01-01', 9007199254740993n, { true: 1 }],
  ]);
});

test('a BOM, CRLF and empty documents change nothing', () => {
  const text = '\uFEFF---\r\n# a\r\n---\r\na: |\r\n  b\r\n--- # c\r\n---\r\nd: |\r\n  e';
  assert.deepEqual(parseYamlDocuments(text), [{ a: 'b\n' }, { d: 'e\n' }]);
  assert.deepEqual(parseYamlDocuments(''), []);
});

test('__proto__ is a key like any other, through aliases and merges too', () => {
  const [document] = parseYamlDocuments('a: &a {__proto__: {x: 1}}\nb: {<<: *a}');
  assert.deepEqual(document, JSON.parse('{"a": {"__proto__": {"x": 1}}, "b": {"__proto__": {"x": 1}}}'));
});

test('an alias is a copy', () => {
  const [{ a, b }] = parseYamlDocuments('a: &a {c: 1}\nb: *a');
  a.c = 2;
  assert.deepEqual(b, { c: 1 });
});

test('alias bombs are refused: by nodes, by text, and when spread over documents', () => {
  const levels = (count) =>
    Array.from({ length: count }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]\n`).join('');
  assert.throws(() => parseYamlDocuments(`a0: &a0 x\n${levels(12)}`), /excessive aliasing/);
  assert.throws(() => parseYamlDocuments(`a0: &a0 ${'x'.repeat(100_000)}\n${levels(4)}`), /excessive aliasing/);
  assert.throws(() => parseYamlDocuments(`---\na0: &a0 x\n${levels(5)}`.repeat(100)), /excessive aliasing/);
});

test('endless nesting is refused', () => {
  assert.throws(() => parseYamlDocuments('['.repeat(100_000)), { message: /^line 1: nesting/ });
});

test('a long block of JSON without indentation is read', () => {
  const items = Array.from({ length: 20_000 }, (_, index) => ({ index }));
  const json = JSON.stringify(items, null, 1).replace(/^ +/gm, '');
  assert.deepEqual(parseYamlDocuments(`a:\n  b: ${json}\n  c: 1`), [{ a: { b: items, c: 1 } }]);
});

test('an error names the line in the whole text, and holds none of it', () => {
  for (const line of [
    'b: hunter2: x',
    'b: *hunter2',
    'b: !hunter2!x y',
    'b: !hunter2^ y',
    'b: !!int hunter2',
    '--- hunter2',
  ]) {
    assert.throws(
      () => parseYamlDocuments(`a: 1\n---\na: 1\n${line}\n`),
      (error) => /^line 4: .+$/.test(error.message) && !inspect(error, { depth: 5 }).includes('hunter2'),
      line,
    );
  }
});

test('formatYaml quotes only what could be misread, and keeps large integers', () => {
  const value = { a: ['on', '0755', 'web', 9007199254740993n], b: { c: 'x\ny\n' }, d: undefined, e: {} };
  assert.equal(
    formatYaml(value),
    'a:\n  - "on"\n  - "0755"\n  - web\n  - 9007199254740993\nb:\n  c: |\n    x\n    y\ne: {}\n',
  );
});
