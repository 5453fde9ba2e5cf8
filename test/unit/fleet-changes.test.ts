import assert from 'node:assert/strict';
import { test } from 'node:test';
import { faultOf } from '../../lib/cli/fleet/answers.ts';
import { failedWrite, verdictOf } from '../../lib/cli/fleet/changes.ts';
import { missingEverywhere } from '../../lib/cli/fleet/missing.ts';
import { clustersColumn } from '../../lib/cli/releases.ts';
import { KubeError, Unreachable } from '../../lib/kube/error.ts';

test("a cluster's result is the worst of its releases'", () => {
  const refused = { outcome: 'is unchanged: forbidden' };
  const unanswered = { outcome: 'may or may not have been changed: no answer', isInDoubt: true };
  for (const [change, result] of [
    [{}, 'nothing'],
    [{ changed: 2 }, 'done'],
    [{ scopes: ['the whole cluster'] }, 'done'],
    [{ refusals: [refused] }, 'failed'],
    [{ changed: 1, refusals: [refused] }, 'partly'],
    [{ changed: 1, refusals: [refused, unanswered] }, 'doubt'],
  ] as const) {
    const value = { changed: 0, refusals: [], missing: [], ...change };
    assert.equal(verdictOf({ value }).result, result, JSON.stringify(change));
  }
});

test('a failed write leaves no doubt only if the server refused it and took no other', () => {
  const result = (error, tookOthers = false) => verdictOf({ fault: faultOf(failedWrite(error, tookOthers)) }).result;
  assert.equal(result(new KubeError(403, {})), 'failed');
  assert.equal(result(new KubeError(403, {}), true), 'doubt');
  assert.equal(result(new KubeError(500, {})), 'doubt');
  assert.equal(result(new Unreachable('reset')), 'doubt');
});

test('a name is missing everywhere only if no cluster has it', () => {
  const lacking = (...names) => ({ missing: names.map((wanted) => ({ wanted, message: '' })) });
  assert.deepEqual(missingEverywhere([lacking('a', 'b'), lacking('b', 'c')]), ['b']);
  assert.deepEqual(missingEverywhere([]), []);
});

test('a cause of many clusters names three of them, or all in a wide table', () => {
  const clusters = ['a', 'b', 'c', 'd', 'e'];
  assert.equal(clustersColumn(false).text({ clusters }), 'a,b,c,+2');
  assert.equal(clustersColumn(true).text({ clusters }), 'a,b,c,d,e');
});
