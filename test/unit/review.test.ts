import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { reviewAsMarkdown } from '../../lib/cli/review/markdown.ts';
import { envsubst } from '../../lib/inspect/checkout/envsubst.ts';
import { repositoryId } from '../../lib/inspect/checkout/git.ts';
import { withoutRandom } from '../../lib/inspect/preview/random.ts';
import { sameJson } from '../../lib/util/json.ts';
import type { Obj } from '../support/cluster.ts';
import { substitutions, variables } from '../support/substitutions.ts';

test('variables are substituted as in Flux', () => {
  const substitute = (text: string) => envsubst(text, { value: (name) => variables[name] ?? '', onExpanded() {} });
  for (const [text, expected] of substitutions) {
    if (expected === null) assert.throws(() => substitute(text), /Flux cannot substitute/, text);
    else assert.equal(substitute(text), expected, text);
  }
});

test('a repository is known by any spelling of its address', () => {
  const spellings = [
    'https://me:pw@Git.example/team/fleet.git',
    'git@git.example:team/fleet',
    'ssh://git@git.example:22/team/fleet/',
  ];
  assert.deepEqual(new Set(spellings.map(repositoryId)), new Set(['git.example/team/fleet']));
});

test('what is random on both sides is no change, and what stops or starts being random is one', () => {
  const cases: [before: unknown[], after: unknown[], isSame: boolean, isStored?: boolean][] = [
    [['k1x', 'q2y'], ['z3w', 'p4v'], true],
    [[11, 72], [35, 98], true],
    [['12:00:59', '12:01:00'], ['12:01:00', '12:01:00'], true],
    [['12:00:58', '12:01:00'], ['12:00:59', '12:01:01'], true],
    [['a@one', 'b@one'], ['c@two', 'd@two'], false],
    [['k1x', 'q2y'], ['fixed', 'fixed'], false],
    [['fixed', 'fixed'], ['k1x', 'q2y'], false],
    [['fixed', 'fixed'], ['k1x', 'q2y'], true, true],
    [['a\nold', 'a\nold'], ['k1x\nnew', 'q2y\nnew'], false, true],
    [
      [['r1'], ['r2']],
      [
        ['r3', 'more'],
        ['r4', 'more'],
      ],
      false,
    ],
    [[{ r1: 1 }, { r2: 1 }], [{ r3: 1 }, { r4: 1 }], true],
    [[undefined, undefined], ['k1x', 'q2y'], false, true],
  ];
  for (const [before, after, isSame, isStored] of cases) {
    const renders = (values: unknown[]): Obj =>
      values.map((value) => [{ object: { apiVersion: 'v1', kind: 'A', metadata: { name: 'a' }, value } }]);
    const [pair] = withoutRandom(renders(before), renders(after), { namespace: 'apps', isStored });
    assert.equal(sameJson(pair.before, pair.after), isSame, JSON.stringify([before, after]));
  }
});

/** What is left of Markdown without its fenced blocks, by CommonMark's rule for closing one. */
function outsideFences(markdown: string) {
  let fence = '';
  const lines = markdown.split(/\r\n?|\n/).filter((line) => {
    const [, ticks = '', rest] = /^ {0,3}(`{3,})(.*)/.exec(line) ?? [];
    const wasInside = fence !== '';
    if (wasInside ? ticks.length >= fence.length && !rest.trim() : ticks) fence = wasInside ? '' : ticks;
    return !wasInside && !ticks;
  });
  assert.equal(fence, '');
  return lines.join('\n');
}

test("a comment fits GitHub's limit, starts with the deletions, and has others' text only as code", () => {
  const hostile = fc
    .array(fc.constantFrom('```', '`````', '\n', '\r', '</code>', '<img>', '@team', '😀', ' ', 'x'.repeat(90)), {
      maxLength: 40,
    })
    .map((parts) => parts.join(''));
  const sizes = fc.constantFrom(0, 1, 30, 700);
  const check = (text: string, releases: number, lines: number, problems: number) => {
    const object = { apiVersion: 'v1', kind: 'Namespace', name: text };
    const changes = [
      { type: 'update', object, paths: [], diff: `+${text}\n`.repeat(Math.min(lines, 3000 / releases)) },
    ];
    const comment = reviewAsMarkdown({
      deletions: [{ object, cluster: text, from: text }],
      releases: Array(releases).fill({
        title: text,
        cluster: '',
        action: 'upgrade',
        chart: {},
        changes,
        limits: [text],
      }),
      problems: Array(problems).fill({ file: text, message: text }),
      limits: Array(problems).fill(text),
      unchanged: 0,
    } as Obj);
    assert.ok(Buffer.byteLength(comment) < 65_536, `${Buffer.byteLength(comment)} bytes`);
    const markup = outsideFences(comment).replace(/^<details><summary><code>[^<>\n]*<\/code><\/summary>$/gm, '');
    assert.doesNotMatch(markup, /@|<img|<\/code/);
    assert.match(markup, /^### helmq diff\n\n.*\n\n#### Deletions/);
    assert.equal(/was cut/.test(markup), /^# \d+ more lines$|^And \d+ more/m.test(comment));
  };
  fc.assert(fc.property(hostile, sizes, sizes, sizes, check), { seed: 1, numRuns: 40 });
});
