import assert from 'node:assert/strict';
import { once } from 'node:events';
import { request } from 'node:http';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { after, before, describe, test } from 'node:test';
import { writeHeartbeat } from '../../lib/records/heartbeat.ts';
import { releaseRecords } from '../../lib/records/record.ts';
import { parseSettings } from '../../lib/settings/settings.ts';
import { startUi } from '../../lib/ui/server.ts';
import { eventually, useCluster } from '../support/cluster.ts';
import { madeUpRecord } from '../support/records.ts';

const cluster = useCluster(false);

describe("the page's server", () => {
  const id = 'helmcharts.helm.cattle.io/apps/web';
  const dead = madeUpRecord('apps', 'web', { cause: 'a cause' });
  const address = { type: releaseRecords, namespace: 'helmq-system', name: dead.metadata.name };
  const start = () => startUi({ kube: cluster.kube, settings: parseSettings({}), dialects: [] });
  let ui, token, authorization;
  before(async () => {
    await cluster.init();
    await cluster.kube.create(address, dead);
    ui = await start();
    token = new URL(ui.url).searchParams.get('token');
    authorization = `Bearer ${token}`;
  });
  after(() => ui?.stop());

  // `fetch` lets no caller set Host.
  async function send(path, headers = {}, body) {
    return (
      await once(request(new URL(path, ui.url), { method: body ? 'POST' : 'GET', headers }).end(body), 'response')
    )[0];
  }
  const statusOf = async (...args) => (await send(...args)).resume().statusCode;

  test("it answers only with this run's token, on its own host, to its own page", async () => {
    const other = await start();
    other.stop();
    const stale = `Bearer ${new URL(other.url).searchParams.get('token')}`;
    const redrive = JSON.stringify({ ids: [id] });
    for (const [path, body] of [
      ['/api/updates'],
      [`/api/story?id=${id}`],
      [`/api/explanation?id=${id}`],
      ['/api/redrive', redrive],
      ['/api/changes?after=0'],
      [`/api/history?id=${id}`],
      [`/api/diff?id=${id}&from=1&to=2`],
      ...['/api/plan', '/api/order'].map((path) => [path, JSON.stringify({ action: 'retry', ids: [id] })]),
    ]) {
      const refused = [
        {},
        { authorization: stale },
        { authorization, host: '127.0.0.1.example' },
        { authorization, origin: 'http://127.0.0.1:1' },
        { authorization, origin: 'null' },
      ];
      assert.deepEqual(
        await Promise.all(refused.map((headers) => statusOf(path, headers, body))),
        [401, 401, 403, 403, 403],
        path,
      );
    }
    assert.equal((await cluster.kube.getMetadata(address)).annotations['helmq.dev/retry'], undefined);
    assert.deepEqual([await statusOf('/'), await statusOf(ui.url, { host: 'example.test' })], [401, 403]);
    const page = (await send(ui.url)).resume();
    assert.equal(page.statusCode, 200);
    assert.match(page.headers['content-security-policy'], /^default-src 'none'; script-src 'self'; style-src 'self';/);
  });

  test('a bad or an old order gets its cause, and changes nothing', async () => {
    const pause = { action: 'pause', ids: [id] };
    for (const [order, status, cause] of [
      [{ ...pause, action: 'delete' }, 400, /^The action is wrong: /],
      [{ action: 'pause' }, 400, /must have either ids or all/],
      [{ action: 'rollback', all: {} }, 400, /must name its releases by ids/],
      [{ action: 'pause', all: { namespace: '' } }, 400, /^The namespace is no namespace/],
      [{ action: 'pause', all: { clusters: ['eu'] } }, 400, /can name clusters only if the page shows several/],
      [{ ...pause, duration: 'soon' }, 400, /^The duration must be like 30m/],
      [{ ...pause, reason: 'x'.repeat(301) }, 400, /^The reason may have at most 300 characters/],
      [{ ...pause, seenAt: Date.now() - 60_000 }, 409, /^Nothing was changed: the page was out of date/],
    ]) {
      const response = await send('/api/order', { authorization }, JSON.stringify(order));
      assert.match(await text(response), cause);
      assert.equal(response.statusCode, status);
    }
    assert.match(await text(await send(`/api/diff?id=${id}&from=1&to=x`, { authorization })), /"to" must be a whole/);
    assert.match(await text(await send('/api/plan', { authorization }, JSON.stringify(pause))), /"outcome":"paused"/);
    assert.deepEqual(Object.keys((await cluster.kube.getMetadata(address)).annotations), ['helmq.dev/published']);
  });

  test('an order that is sent again under its key is given once', async () => {
    const give = (action, key) =>
      eventually(async () => {
        const headers = { authorization, 'idempotency-key': key };
        const response = await send('/api/order', headers, JSON.stringify({ action, ids: [id] }));
        assert.equal(response.resume().statusCode, 200);
      });
    const pauseOn = async () => (await cluster.kube.getMetadata(address)).annotations['helmq.dev/pause'];
    await give('pause', 'first');
    const first = await pauseOn();
    assert.match(first, /"by":"admin"/);
    await give('pause', 'first');
    assert.equal(await pauseOn(), first);
    const state = async () => JSON.parse(await text(await send(`/api/story?id=${id}`, { authorization }))).detail;
    await eventually(async () => (await state()).pause !== null);
    await give('resume', 'second');
    await eventually(async () => (await state()).pause === null);
  });

  test('a bad request gets its cause, and one unknown release stops no other redrive', async () => {
    assert.equal(await statusOf('/api/redrive', { authorization }, 'not JSON'), 400);
    assert.equal(await statusOf('/api/story?id=nothing', { authorization }), 404);
    const lines = createInterface({ input: await send('/api/updates', { authorization }) }).on('error', () => {});
    const updates = lines[Symbol.asyncIterator]();
    const next = async () => JSON.parse((await updates.next()).value);
    assert.deepEqual(
      (await next()).changed.map((row) => [row.id, row.state]),
      [[id, 'Failed']],
    );

    const answer = await text(await send('/api/redrive', { authorization }, JSON.stringify({ ids: ['nothing', id] })));
    assert.deepEqual(JSON.parse(answer), { redriven: 1, fault: 'helmq has no such release' });
    assert.deepEqual(
      (await next()).changed.map((row) => row.state),
      ['Retrying'],
    );
    await cluster.kube.delete(address);
    assert.deepEqual((await next()).removed, [id]);
  });

  test('a record of a later format is left out and counted, at the start or later', async (t) => {
    const namespace = await cluster.namespace();
    const [kept, upgraded, newer] = ['kept', 'upgraded', 'newer'].map((name) => madeUpRecord('apps', name));
    const at = ({ metadata }) => ({ type: releaseRecords, namespace, name: metadata.name });
    for (const record of [kept, upgraded, { ...newer, record: { formatVersion: 2 } }]) {
      await cluster.kube.create(at(record), record);
    }
    const own = await startUi({
      kube: cluster.kube,
      settings: parseSettings({ systemNamespace: namespace }),
      dialects: [],
    });
    t.after(() => own.stop());
    const headers = { authorization: `Bearer ${new URL(own.url).searchParams.get('token')}` };
    const shows = (names, count) =>
      eventually(async () => {
        const { changed, vitals } = await (await fetch(new URL('/api/changes?after=0', own.url), { headers })).json();
        assert.deepEqual(
          [changed.map(({ name }) => name).sort(), vitals.leftOut?.count, vitals.fault],
          [names, count, undefined],
        );
      });

    await shows(['kept', 'upgraded'], 1);
    await cluster.kube.patch(at(upgraded), 'merge', { record: { formatVersion: 2, key: null } });
    await shows(['kept'], 2);
    await cluster.kube.delete(at(newer));
    await shows(['kept'], 1);
    await cluster.kube.patch(at(upgraded), 'merge', { record: upgraded.record });
    await shows(['kept', 'upgraded'], undefined);
  });

  test('a release turns Unserved when the heartbeat drops its kind, and cannot be redriven', async (t) => {
    await cluster.kube.create(address, dead);
    ui.stop();
    t.mock.timers.enable({ apis: ['setInterval'] });
    ui = await start();
    authorization = `Bearer ${new URL(ui.url).searchParams.get('token')}`;
    const lines = createInterface({ input: await send('/api/updates', { authorization }) }).on('error', () => {});
    const updates = lines[Symbol.asyncIterator]();
    assert.match((await updates.next()).value, /"state":"Failed"/);

    await writeHeartbeat(cluster.records, { at: new Date().toISOString(), kinds: [] });
    t.mock.timers.tick(5000);
    // The batch from the page's start may come first.
    let update = await updates.next();
    if (!update.value.includes('Unserved')) update = await updates.next();
    assert.match(update.value, /"state":"Unserved"/);
    const story = JSON.parse(await text(await send(`/api/story?id=${id}`, { authorization })));
    assert.match(story.detail.message, /^helmq does not serve the kind HelmChart/);
    const answer = await text(await send('/api/redrive', { authorization }, JSON.stringify({ ids: [id] })));
    assert.match(answer, /"redriven":0,"fault":"web is Unserved: /);
  });
});
