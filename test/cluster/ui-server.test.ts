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
import { useCluster } from '../support/cluster.ts';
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
