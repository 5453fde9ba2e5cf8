// The page never shows old data as live.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { KubeClient } from '../../lib/kube/client.ts';
import { pendingRetry } from '../../lib/records/published.ts';
import { RecordStore } from '../../lib/records/store.ts';
import { parseSettings } from '../../lib/settings/settings.ts';
import { startUi } from '../../lib/ui/server.ts';
import { startApiProxy } from '../support/api-proxy.ts';
import { eventually, useCluster } from '../support/cluster.ts';
import { startHelmqRun } from '../support/helmq-process.ts';
import { beat, createRecords, frozen, usePages } from '../support/page.ts';
import { madeUpRecord } from '../support/records.ts';

const cluster = useCluster(false);
const { openPage, visit } = usePages(cluster);
const dead = madeUpRecord('apps', 'web', { cause: 'a cause' });

/** A namespace for helmq with one dead letter, and whether that has been redriven. */
async function scene() {
  await cluster.init();
  const namespace = await cluster.namespace();
  await createRecords(cluster, namespace, [dead]);
  const records = new RecordStore(cluster.kube, namespace);
  const isRedriven = async () => pendingRetry((await records.get(dead.record.key)).metadata) !== undefined;
  return { namespace, isRedriven, flags: ['--system-namespace', namespace] };
}

/** Keeps the page from learning anything new, so that a test can act before it notices a freeze. */
async function holdUpdates(page) {
  const last = await (await page.waitForResponse(/changes/)).text();
  await page.route(/changes/, (route) => route.fulfill({ body: last }));
  return () => page.unrouteAll({ behavior: 'wait' });
}

test('a frozen API server makes the page out of date, and a redrive is not left to take effect later', async (t) => {
  const { namespace, isRedriven, flags } = await scene();
  const { page, badge, says, shows, click } = await openPage(t, '', ...flags);
  await badge('Not running');
  const letUpdatesThrough = await holdUpdates(page);

  await frozen(cluster.sandbox.pids['kube-apiserver'], async () => {
    await click('Redrive apps/web');
    await says('.notice', /^Nothing was changed\. The cluster does not answer/);
    await letUpdatesThrough();
    await badge('Out of date');
    await says('[role=alert]', /^The cluster does not answer\. What you see is from \d/);
    await eventually(async () => assert.equal(await page.title(), '(1) helmq: Out of date'));
    assert.equal(await page.locator('.stale tbody tr').count(), 1);
    assert.equal(await page.getByRole('button', { name: 'Redrive apps/web' }).isDisabled(), true);
  });

  await badge('Not running');
  await beat(cluster, namespace);
  await badge('Live');
  await createRecords(cluster, namespace, [madeUpRecord('apps', 'later')]);
  await shows('td.name', ['web', 'later']);
  assert.equal(await isRedriven(), false);
});

test('a watch that has gone silent makes the page out of date, though all else answers', async (t) => {
  const { namespace } = await scene();
  const silence = Promise.withResolvers<void>();
  let isSilent = false;
  const proxy = await startApiProxy(cluster.kube.connection, undefined, async ({ path }) => {
    if (isSilent && path.endsWith('releaserecords')) await silence.promise;
  });
  const kube = KubeClient.connect(proxy.connection);
  await beat(cluster, namespace);
  const ui = await startUi({ kube, settings: parseSettings({ systemNamespace: namespace }), dialects: [] });
  t.after(() => (ui.stop(), kube.close(), proxy.stop()));
  const { badge, shows } = await visit(t, ui.url);
  await badge('Live');

  isSilent = true;
  await badge('Out of date');
  await createRecords(cluster, namespace, [madeUpRecord('apps', 'meanwhile')]);
  await beat(cluster, namespace);
  silence.resolve();
  await badge('Live');
  await shows('td.name', ['web', 'meanwhile']);
});

test('a helmq ui that is frozen, stopped or started again is told, with what to do', async (t) => {
  const { namespace, flags } = await scene();
  await beat(cluster, namespace);
  const { page, ui, badge, says, shows, open, press } = await openPage(t, '', ...flags);
  await badge('Live');

  await frozen(ui.pid, async () => {
    await badge('Disconnected');
    await says('[role=alert]', /^helmq ui does not answer\. If it has stopped, start it again .* is from \d/);
    await press('j', 'r');
    await says('.notice', /^Nothing was changed\. helmq ui does not answer/);
    await createRecords(cluster, namespace, [madeUpRecord('apps', 'meanwhile')]);
    await beat(cluster, namespace);
  });
  await badge('Live');
  await shows('td.state', ['Failed', 'Ready']);

  await ui.stop();
  await open('web');
  await says('#panel .aside', /^helmq ui does not answer\. If it has stopped, start it again/);
  await openPage(t, '', ...flags, '--port', new URL(ui.url).port);
  await says('[role=alert]', /^helmq ui was started again\. Open the new address/);
  assert.doesNotMatch(await page.content(), /Failed to fetch/);
});

test('helmq that was stopped, has gone quiet or cannot reach its queue is not Live', async (t) => {
  await cluster.init();
  const helmq = await startHelmqRun(cluster.sandbox.kubeconfig);
  t.after(() => helmq.stop());
  const { page, badge } = await openPage(t, '');
  await badge('Live');
  await helmq.stop();
  // A heartbeat that merely grows old would pass through another state first.
  const next = await eventually(async () => {
    const text = await page.locator('header .badge').textContent();
    return /heartbeat|running/.test(text) && text;
  });
  assert.equal(next, 'Not running');

  await beat(cluster, 'helmq-system', { ageMs: 46_000 });
  await badge('No heartbeat');
  await beat(cluster, 'helmq-system', { faults: { queue: 'cannot send to the work queue' } });
  await badge('Not working');
});

test('a user who may read only the records is told what the page cannot know', async (t) => {
  const { namespace, flags } = await scene();
  await beat(cluster, namespace);
  const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { namespace, name: 'reader' } };
  const rules = [{ apiGroups: ['helmq.dev'], resources: ['releaserecords'], verbs: ['list', 'watch'] }];
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'reader' };
  await cluster.apply({ ...rbac, kind: 'Role', rules });
  await cluster.apply({ ...rbac, kind: 'RoleBinding', roleRef, subjects: [{ kind: 'User', name: 'reader' }] });
  const config = JSON.parse(readFileSync(cluster.sandbox.kubeconfig, 'utf8'));
  config.users[0].user.as = 'reader';
  const kubeconfig = join(cluster.sandbox.directory, 'reader.kubeconfig');
  writeFileSync(kubeconfig, JSON.stringify(config));

  const { badge, says, click } = await openPage(t, '', ...flags, '--kubeconfig', kubeconfig);
  await badge('Unconfirmed');
  await says('[role=alert]', /You may not get Leases .* cannot tell whether helmq is running/);
  await says('main .aside', /You may not get the ConfigMap “pauses”/);
  await click('Redrive apps/web');
  await says('.notice.fault', /^apps\/web: is unchanged: .*User "reader" cannot patch/);
});
