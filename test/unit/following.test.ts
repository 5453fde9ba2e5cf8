// What a pass publishes of its objects, against what the watcher then makes of their changes.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { nextFollowed } from '../../lib/records/followed.ts';
import { contentOf, sightingOf } from '../../lib/records/sightings.ts';
import { healthNotice, nextHealthLookAt, withFindings, withoutPastSpell } from '../../lib/release/health.ts';
import { objectNeedOf, Summaries } from '../../lib/watcher/live-objects.ts';
import type { Obj } from '../support/cluster.ts';
import { widgets } from '../support/widgets.ts';

const collection = 'example.com/v1/widgets/Widget';
const widget = (name: string, version: number, size = 1, status = 'True'): Obj => ({
  ...{ apiVersion: 'example.com/v1', kind: 'Widget', spec: { size } },
  metadata: {
    namespace: 'apps',
    name,
    resourceVersion: String(version),
    labels: { 'app.kubernetes.io/managed-by': 'Helm' },
  },
  status: { conditions: [{ type: 'Ready', status, message: `at ${version}` }] },
});

function pass(last: Obj, objects: Obj[], now = 0, more: object = {}) {
  const sightings = objects.map((live) => ({
    ...sightingOf({ type: widgets, ref: live.metadata }, live),
    content: contentOf(widgets, live),
  }));
  return nextFollowed(
    last,
    {
      sightings,
      checksDrift: true,
      isHealthOnly: false,
      isWoken: Boolean(last),
      hasWritten: false,
      pollMs: 500,
      ...more,
    },
    now,
  );
}

function need(followed: Obj, objects: Obj[], now = 0, more: object = {}) {
  const view = new Summaries(collection);
  for (const object of objects) view.put(object);
  view.advance('1000000');
  return objectNeedOf(followed, new Map([[collection, Object.assign(view, more)]]), now)?.need;
}

test('an edit or a deletion asks for a drift check, a change of health for less, and any other status for nothing', () => {
  const followed = pass(undefined, [widget('a', 5)]);
  const changes = [[widget('a', 6, 2)], [], [widget('a', 6, 1, 'False')], [widget('a', 6), widget('stranger', 7)]];
  assert.deepEqual(
    changes.map((objects) => need(followed, objects)),
    ['drift', 'drift', 'health', undefined],
  );
});

test("a view from before the pass's own write wakes nothing, and one that is at fault leads to polling", () => {
  const followed = pass(undefined, [widget('a', 5)]);
  assert.equal(need(followed, [], 0, { asOf: 4 }), undefined);
  assert.deepEqual(
    [499, 500].map((now) => need(followed, [], now, { fault: 'forbidden' })),
    [undefined, 'drift'],
  );
  assert.equal(need(followed, [widget('a', 5)], 500), undefined);
});

test('a look at health alone hides no edit', () => {
  const edited = [widget('a', 6, 2, 'False')];
  const looked = pass(pass(undefined, [widget('a', 5)]), edited, 0, { isHealthOnly: true });
  assert.equal(need(looked, edited), 'drift');
});

/** The seconds at which there is a pass, for objects that change ten times a second for three minutes. */
function passesFor(objectsAt: (tick: number) => Obj[], seenAt = objectsAt) {
  let followed = pass(undefined, objectsAt(0));
  const seconds = [];
  for (let tick = 1; tick < 1800; tick++) {
    if (!need(followed, objectsAt(tick), tick * 100)) continue;
    followed = pass(followed, seenAt(tick), tick * 100);
    seconds.push(Math.floor(tick / 10));
  }
  return { followed, seconds };
}

test('an object that never stops changing costs two passes a minute after the first three, and holds up no other', () => {
  const { followed, seconds } = passesFor((tick) => [widget('a', tick, tick), widget('b', 0)]);
  assert.deepEqual(seconds, [0, 0, 0, 30, 60, 90, 120, 150]);
  assert.equal(need(followed, [widget('a', 0)], 151_000), 'drift');
});

test('so do changes that no pass can find', () => {
  assert.deepEqual(
    passesFor(
      (tick) => [widget('a', 0, tick)],
      () => [widget('a', 0, 0)],
    ).seconds,
    [0, 0, 0, 30, 60, 90, 120, 150],
  );
});

test('a crash loop is one spell of ill health, with one notice, which a lasting recovery ends', () => {
  const timing = { unhealthyAlertAfter: 300_000 };
  const problems = [{ object: {}, text: 'it crashes', state: 'failed' }] as Obj;
  let health: Obj;
  const look = (seconds: number, isIll: boolean) => {
    const now = seconds * 1000;
    health = withFindings(
      withoutPastSpell(health, timing, now),
      { problems: isIll ? problems : [], expiring: [] },
      1000,
      now,
    );
    return [healthNotice({ health } as Obj, timing, now), (nextHealthLookAt(health, timing, now) ?? 0) / 1000];
  };
  assert.deepEqual(
    [look(0, true), look(10, false), look(100, true)],
    [
      [undefined, 300],
      [undefined, 0],
      [undefined, 400],
    ],
  );
  assert.deepEqual(
    [look(200, false), look(210, true), look(400, true)],
    [
      [undefined, 0],
      [undefined, 400],
      ['unhealthy', 0],
    ],
  );
  health.alerted = true;
  assert.deepEqual(
    [look(500, true), look(510, false), look(570, false)],
    [
      [undefined, 0],
      [undefined, 570],
      ['healthy', 0],
    ],
  );
});
