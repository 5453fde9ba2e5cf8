import assert from 'node:assert/strict';
import { test } from 'node:test';
import type { Run, StepResult } from '../support/parity/chart-run.ts';
import type { Trio } from '../support/parity/random-fields.ts';
import { judge } from '../support/parity/verdict.ts';

type Steps = Partial<Record<StepResult['step'], Partial<StepResult>>>;

const runOf = (steps: Steps) =>
  ['setup', 'install', 'upgrade', 'uninstall'].map((step) => ({ step, live: {}, stored: {}, ...steps[step] })) as Run;
const live = (value: unknown, key = 'Secret s') => ({ live: { [key]: { createdAt: 'install', value } } });
const values = (install: unknown, upgrade = install): Steps => ({ install: live(install), upgrade: live(upgrade) });
const file = (password: string, level = 'info') => `level = ${level}\npassword = ${password}\n`;
const base64 = (text: string) => Buffer.from(text).toString('base64');
const pem = (body: string) => `key:\n  -----BEGIN KEY-----\n${body}\n  -----END KEY-----\n`;
const pair = (a: string, b = a) => values({ a, b });
const named = (name: string, value = 1) => ({ install: live(value, `Job ${name}`) });

const stored = { 'revision 2': {} };
const failing = (error: string, value: number, rest: object = {}): Steps => ({
  install: live(1),
  upgrade: { ...live(value), error, ...rest },
});
const refused = failing('Service "s" is invalid', 2, { stored });
const hookFailed = failing('post-upgrade hooks failed', 2, { stored });
const fallback = { install: { fellBack: true } };
const stuck = { uninstall: { error: 'stuck' } };

const rows: [name: string, runs: Trio<Steps>, fault?: RegExp][] = [
  ['a value that all keep', [values('a'), values('b'), values('c')]],
  ['a value that all renew', [values('a', 'b'), values('c', 'd'), values('e', 'f')]],
  ['a value that only Helm keeps', [values('a'), values('b'), values('c', 'd')], /^upgrade: .*Helm keeps the value/],
  ['a value that only Helm renews', [values('a', 'b'), values('c', 'd'), values('e')], /helmq keeps the old/],
  ['a value that only Helm repeats', [pair('a'), pair('b'), pair('c', 'd')], /\/b: Helm repeats the value of .*\/a/],
  ['a random value that is empty', [values('a'), values('b'), values('')], /Helm has "a", helmq ""/],
  ['a random value that is missing', [values('a'), values('b'), values(undefined)], /helmq nothing/],
  ['a list of random length', [values([1]), values([1, 2]), values([3, 4, 5])], /helmq \[3,4,5\]/],
  ['a file with a random line', [values(file('a')), values(file('b')), values(file('c'))]],
  ['a wrong line beside a random one', [values(file('a')), values(file('b')), values(file('c', 'off'))], /level = off/],
  ['the same in base64', [file('a'), file('b'), file('c', 'off')].map((text) => values(base64(text))), /level = off/],
  ['keys of different lengths', [values(pem('a')), values(pem('b')), values(pem('c\nd'))]],
  ['a random name', [named('a'), named('b'), named('c')]],
  ['a wrong field under a random name', [named('a'), named('b'), named('c', 2)], /random name 1 \/value/],
  ['no object for a random name', [named('a'), named('b'), {}], /random name 1: Helm has it, helmq not/],
  ['an object too many', [{}, {}, named('a')], /Job a: helmq has it, Helm not/],
  ['a fallback on both sides', [fallback, fallback, fallback]],
  ['a fallback without a warning', [fallback, fallback, {}], /helmq gives no warning/],
  ['a needless fallback', [{}, {}, fallback], /Helm need not/],
  ['a failure of helmq alone', [values(1), values(1), failing('broken', 1)], /^upgrade: helmq fails: broken/],
  ['a refusal that changes nothing', [refused, refused, failing('invalid', 1)]],
  ['a refusal after a change', [refused, refused, refused], /Secret s: helmq changed it/],
  ['a failed hook after a change', [hookFailed, hookFailed, hookFailed]],
  ['a deletion after a failed hook', [hookFailed, hookFailed, failing('hook', 2, { stored, live: {} })], /deletes it/],
  ['an uninstall that only Helm fails', [stuck, stuck, {}]],
  ['an uninstall that helmq fails too', [stuck, stuck, stuck], /^uninstall: helmq fails/],
];

for (const [name, runs, expected] of rows) {
  test(`the parity script ${expected ? 'reports' : 'accepts'} ${name}`, () => {
    const verdicts = judge(runs.map(runOf) as Trio<Run>);
    const found = verdicts.flatMap(({ step, faults }) => faults.map((fault) => `${step}: ${fault}`)).join('\n');
    assert.match(found, expected ?? /^$/);
  });
}

test('the parity script gives no verdict if Helm fails in one run only', () => {
  assert.throws(() => judge([refused, values(1), values(1)].map(runOf) as Trio<Run>), /end differently: Service/);
});
