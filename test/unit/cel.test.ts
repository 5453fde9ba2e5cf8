import assert from 'node:assert/strict';
import { test } from 'node:test';
import { evaluate } from '../../lib/cel/evaluate.ts';
import { fluxDialect } from '../../lib/dialects/flux/dialect.ts';
import { inputsFrom } from '../../lib/inspect/files/inputs.ts';
import { parseSettings } from '../../lib/settings/settings.ts';
import type { Obj } from '../support/cluster.ts';
import { helmRelease } from '../support/flux.ts';

test('the first true expression is the answer, and whole numbers are integers', async () => {
  const variables = { status: { count: 3, ratio: 0.5, large: 9007199254740993n, list: [{ type: 'Ready' }] } };
  const cases: [string[], object][] = [
    [['false', 'status.count / 2 == 1', 'status.none'], { index: 1 }],
    [['status.ratio < 1 && status.large == 9007199254740993'], { index: 0 }],
    [["status.list.exists(e, e.type == 'Synced')", 'has(status.none)'], { index: -1 }],
    [['false', 'status.none == 1', 'true'], { index: 1, fault: 'No such key: none' }],
    [['status.count'], { index: 0, fault: 'it gave neither true nor false' }],
  ];
  const questions = cases.map(([expressions]) => ({ expressions, variables }));
  assert.deepEqual(
    await evaluate(questions, 'field'),
    cases.map(([, answer]) => answer),
  );
});

test('an expression that doubles its data is ended by the memory limit', async () => {
  const expression = `[[1]]${'.map(a, a + a)'.repeat(26)}.size() == 0`;
  await assert.rejects(evaluate([{ expressions: [expression], variables: {} }], 'field'), {
    kind: 'Permanent',
    message: 'field: the expression passed the memory limit of 96 MiB',
  });
});

test('readyExpr is additive on request, and sees no spec across namespaces among tenants', async () => {
  const backend = helmRelease('other', 'backend', { values: { password: 'hunter22' } });
  const inputs = inputsFrom([{ object: backend, file: 'test.yaml', line: 1 }] as Obj);
  const dependsOn = [{ name: 'backend', namespace: 'other', readyExpr: "dep.spec.values.password == 'hunter22'" }];
  const check = (options: object) =>
    fluxDialect(parseSettings(options)).checkDependencies!(helmRelease('apps', 'app', { dependsOn }), inputs);
  await check({});
  await assert.rejects(check({ additiveCelDependencyCheck: true }), /dependency 'other\/backend' is not ready$/);
  await assert.rejects(check({ noCrossNamespaceRefs: true }), /No such key: spec/);
});
