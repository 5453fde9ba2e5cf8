import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readSpec } from '../../lib/dialects/operator-sdk/spec.ts';
import { watchedNamespaces } from '../../lib/dialects/scope.ts';
import { contentDigest, inputsDigest } from '../../lib/release/digests.ts';
import { parseSettings } from '../../lib/settings/settings.ts';

test('a resource with whole numbers has the digests that were stored when they were floats', () => {
  const metadata = { namespace: 'apps', name: 'web', uid: 'u', generation: 1 };
  const resource = { apiVersion: 'a.example/v1', kind: 'App', metadata, spec: { bytes: 10485760, id: 2n ** 53n + 1n } };
  const watch = { group: 'a.example', kind: 'App', chart: '/charts/app', chartName: 'app', overrideValues: { a: 'b' } };
  const spec = readSpec(resource, watch, { a: 'b' }, parseSettings({}));
  assert.equal(inputsDigest(metadata, spec), 'df4a57d2ffc8a788f19142bebeff6ab4');
  assert.equal(contentDigest(metadata, spec, 'chart'), '0982873cbeb53d314893f866b3843dfa');
});

for (const [variable, option, expected] of [
  [undefined, undefined, undefined],
  ['', undefined, undefined],
  [' , ', undefined, undefined],
  ['a', undefined, ['a']],
  [' a, ,b,', undefined, ['a', 'b']],
  ['a', 'b,c', ['b', 'c']],
  ['a', '', undefined],
]) {
  const title = `WATCH_NAMESPACE ${JSON.stringify(variable)} with the option ${JSON.stringify(option)}`;
  test(`${title} serves ${expected ?? 'all'}`, (t) => {
    t.mock.property(process, 'env', { ...process.env, WATCH_NAMESPACE: variable });
    // As a Lambda function reads them: the options that the stack was given, in its own environment.
    assert.deepEqual(
      watchedNamespaces(parseSettings(JSON.parse(JSON.stringify({ watchNamespace: option })))),
      expected,
    );
  });
}
