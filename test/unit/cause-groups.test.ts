import assert from 'node:assert/strict';
import { test } from 'node:test';
import { groupByCause } from '../../lib/inspect/cause-groups.ts';
import { releaseView } from '../../lib/inspect/release-view.ts';
import { madeUpRecord } from '../support/records.ts';

/** The names in each group, given the cause of each `namespace/name`. */
function grouped(causes: Record<string, string>, failure: object = {}): string[] {
  const views = Object.entries(causes).map(([id, cause]) =>
    releaseView(madeUpRecord(...id.split('/'), { ...failure, cause })),
  );
  return groupByCause(views).map(({ releases }) => releases.map(({ name }) => name).join(' '));
}

test("a word that happens to start with a release's name keeps causes apart", () => {
  for (const [api, db] of [
    ['api-key is required', 'db-password is required'],
    ['api-key is required', 'db-key is required'],
    ['Missing api', 'Missing db'],
    ['key "api" is not set', 'key "db" is not set'],
    ['template: api/templates/app.yaml:3: nil pointer', 'template: db/templates/app.yaml:3: nil pointer'],
    ['Secret a/api-key does not exist', 'Secret a/db-password does not exist'],
    ['secret "api-key" not found', 'secret "db-password" not found'],
    ['lookup api.example: no such host', 'lookup db.example: no such host'],
  ]) {
    assert.deepEqual(grouped({ 'a/api': api, 'a/db': db }), ['api', 'db'], api);
  }
});

test('the same words are one cause, even where they hold the name of one release', () => {
  const cause = 'execution error at (api/templates/app.yaml:3:4): api-key is required';
  assert.deepEqual(grouped({ 'a/api': cause, 'b/db': cause }), ['api db']);
});

test("causes that differ in their releases' own objects and namespaces are one", () => {
  for (const causeOf of [
    (namespace, name) => `Secret ${namespace}/${name}-values does not exist`,
    (namespace) => `ConfigMap ${namespace}/shared has no key values.yaml`,
    (namespace, name) => `Service ${namespace}/${name}: Service "${name}" is invalid: spec.ports: Required value`,
    (namespace, name) => `deployments.apps "${name}" is forbidden: exceeded quota in the namespace "${namespace}"`,
    (namespace, name) => `pre-install hook Job ${namespace}/${name}-migrate-${name.length} failed`,
    (namespace, name) => `User "system:serviceaccount:${namespace}:${name}" cannot get resource "secrets"`,
  ]) {
    assert.deepEqual(grouped({ 'a/api': causeOf('a', 'api'), 'b/db': causeOf('b', 'db') }), ['api db'], `${causeOf}`);
  }
});

test('an image that cannot be pulled is one cause, whatever runs it and however long it was awaited', () => {
  const pull = (image) => `ErrImagePull: failed to pull image "${image}": not found`;
  const backOff = (image) => `ImagePullBackOff: Back-off pulling image "${image}": ${pull(image)}`;
  const causes = {
    'a/web': `Deployment a/web-app was not ready within 5m: 0 of 2; Pod web-app-5d9f-x2k: container app: ${pull('app:9')}`,
    'b/app': `StatefulSet c/store was not ready within 30s: 0 of 1; Pod store-0: container main: ${backOff('app:9')}`,
    'b/old': `Deployment b/old was not ready within 5m: 0 of 2; Pod old-77c1-q9z: container app: ${pull('app:8')}`,
  };
  assert.deepEqual(grouped(causes, { kind: 'Unhealthy', step: 'wait' }), ['web app', 'old']);
});
