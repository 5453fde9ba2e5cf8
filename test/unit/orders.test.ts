// The stored texts here are samples of a released format. Add to them, and never change one.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { planResume } from '../../lib/operate/pause.ts';
import { changesSince, printOf } from '../../lib/reconcile/input-changes.ts';
import { ordersFor } from '../../lib/records/orders.ts';
import { parsePause } from '../../lib/records/pauses.ts';
import { secretPathsOf } from '../../lib/values/secret-paths.ts';
import type { Obj } from '../support/cluster.ts';
import { spec } from '../support/situations.ts';

const key = { type: 'helmcharts.helm.cattle.io', namespace: 'apps', name: 'web' };
const noon = Date.parse('2030-01-01T12:00:00Z');
const hours = (count: number) => noon + count * 3_600_000;
const cluster = parsePause('{"by":"ada","at":"2030-01-01T11:00:00.000Z","reason":"incident"}', { scope: 'cluster' });
const ordersAt = (now: number, annotations: Obj, wide = [cluster]) =>
  ordersFor({ name: 'record', annotations }, key, wide, now);

test('stored orders are read', () => {
  const annotations = {
    'helmq.dev/pause': '{"by":"bo","at":"2030-01-01T10:00:00.000Z","until":"2030-01-01T14:00:00.000Z"}',
    'helmq.dev/exempt': '{"pauses":["cluster 2030-01-01T11:00:00.000Z"],"until":"2030-01-01T16:00:00.000Z"}',
    'helmq.dev/rollback': '{"by":"bo","at":"2030-01-01T10:01:00.000Z","to":3}',
    'helmq.dev/retry': '2030-01-01T10:02:00.000Z',
    'helmq.dev/retried-by': '{"by":"bo","at":"2030-01-01T10:02:00.000Z","force":true}',
  };
  assert.partialDeepStrictEqual(ordersAt(noon, annotations), {
    pause: { by: 'bo', scope: 'release' },
    rollback: { to: 3 },
    retry: { force: true },
  });
  assert.equal(ordersAt(hours(3), annotations).pause, undefined);
  assert.equal(ordersAt(hours(5), annotations).pause, cluster);
  assert.equal(ordersAt(noon, { ...annotations, 'helmq.dev/retry': 'a later redrive' }).retry, undefined);
});

test("a pause that cannot be read still pauses, and another namespace's does not", () => {
  assert.match(ordersAt(noon, { 'helmq.dev/pause': '{"until":"tomorrow"' }, []).pause!.reason!, /cannot be read/);
  assert.equal(ordersAt(noon, {}, [{ ...cluster, scope: 'namespace', namespace: 'other' }]).pause, undefined);
});

test("resume --for lifts a release's own pause and the cluster's, and both come back", () => {
  const metadata = { annotations: { 'helmq.dev/pause': '{"by":"bo","at":"2030-01-01T10:00:00.000Z"}' } };
  const request: Obj = {
    order: { by: 'ada', at: '2030-01-01T12:00:00Z' },
    releases: [{ metadata, record: { key, state: {} } }],
    forMs: 3_600_000,
  };
  const { pause, exempt } = planResume(request, [cluster]).steps[0].annotations!;
  const lifted = { 'helmq.dev/pause': pause, 'helmq.dev/exempt': exempt };
  assert.equal(ordersAt(hours(0.5), lifted).pause, undefined);
  assert.equal(ordersAt(hours(2), lifted, []).pause?.by, 'bo');
  assert.equal(ordersAt(hours(2), { 'helmq.dev/exempt': exempt }).pause, cluster);
  const [wide] = planResume({ ...request, scope: { scope: 'cluster' } }, [cluster]).wide;
  assert.deepEqual(
    [ordersAt(hours(0.5), {}, [wide.pause]).pause, ordersAt(hours(2), {}, [wide.pause]).pause?.by],
    [undefined, 'ada'],
  );
});

test('a change is named as deep as both prints go, and a print of a huge spec stays small', () => {
  const read = (values: object): Obj => ({
    resource: { metadata: { uid: 'uid' }, spec: { version: '1', values } },
    spec: spec(),
    objects: [],
  });
  const fieldsChanged = (a: object, b: object) =>
    changesSince(printOf(read(a)), printOf(read(b)), read(b), false).flatMap(({ fields }) => fields);
  const many = Object.fromEntries(Array.from({ length: 500 }, (_, index) => [`key-${index}`, index]));
  assert.deepEqual(fieldsChanged({ a: { 'b.c': 1, d: 1 }, gone: 1 }, { a: { 'b.c': 2, d: 1 } }), [
    'spec.values.gone',
    'spec.values.a["b.c"]',
  ]);
  assert.deepEqual(fieldsChanged({ a: { b: 1 }, c: {} }, { a: { b: 1 }, c: many }), ['spec.values.c']);
  assert.deepEqual(Object.keys(printOf(read(many)).fields), ['/spec/version', '/spec/values']);
});

test('secret paths cover all that a Secret set, in less detail where they are too many', () => {
  const text = (values: string, secret = true): Obj => ({ type: 'text', origin: 'Secret', text: values, secret });
  const set: Obj = { type: 'set', origin: 'Secret', flag: 'set', assignment: 'users[1].password=x', secret: true };
  assert.deepEqual(secretPathsOf([text('plain: 1', false), text('db: {password: x}'), set]), [
    ['db', 'password'],
    ['users'],
  ]);
  assert.deepEqual(secretPathsOf([text('- not a map')]), [[]]);
  const many = Array.from({ length: 2000 }, (_, index) => `  key-${index}: x`).join('\n');
  assert.deepEqual(secretPathsOf([text(`keys:\n${many}`)]), [['keys']]);
});
