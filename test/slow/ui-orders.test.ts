// History, diffs, pauses and rollbacks from the page, with helmq at work.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readPauses, writePause } from '../../lib/records/pauses.ts';
import { echoChart, helmChart, secret } from '../support/charts.ts';
import { eventually, useCluster } from '../support/cluster.ts';
import { usePages } from '../support/page.ts';

const cluster = useCluster();
const { openPage } = usePages(cluster);

const valuesOf = async (ns, name) => JSON.parse((await cluster.find('ConfigMap', ns, name)).data.values);
const eventsIn = async (ns, reason) =>
  (await cluster.list('Event', ns)).filter((event) => event.reason === reason).map(({ message }) => message);
const confirm = (page, name) => page.getByRole('dialog').getByRole('button', { name, exact: true }).click();

test('history names the Secret, the diff is masked, and a rollback holds until it is resumed', async (t) => {
  const ns = await cluster.namespace();
  const setPassword = (text) => cluster.apply(secret(ns, 'login', { 'values.yaml': `password: MARKER-${text}` }));
  const webWith = (size) =>
    helmChart(ns, 'web', echoChart, { set: { size }, valuesSecrets: [{ name: 'login', keys: ['values.yaml'] }] });
  await setPassword('93kd7q');
  const web = await cluster.apply(webWith('small'));
  await cluster.ready(web, 1);
  await setPassword('x81mfa');
  await cluster.ready(web, 2);
  await cluster.ready(await cluster.apply(webWith('large')), 3);

  const { page, ui, shows, says, click, open } = await openPage(t, `#namespace=${ns}`);
  const answers = [];
  await page.route(/\/api\//, async (route) => {
    const response = await route.fetch();
    if (response.status() === 200) answers.push([new URL(response.url()).pathname, await response.text()]);
    await route.fulfill({ response });
  });
  await page.reload();
  await open('web');
  await shows('.revision b', ['Revision 3', 'Revision 2', 'Revision 1']);
  await says('.revision:nth-child(1) .trigger', /spec\.set\.size.*test/);
  await says('.revision:nth-child(2) .trigger', new RegExp(`Secret ${ns}/login`));
  await click('Changes in revision 3');
  await shows('.diff li:first-child span', ['-size: "small"', '+size: "large"']);
  await page.getByRole('combobox', { name: 'Compare with' }).selectOption('1');
  await says('.diff li:first-child', /-password: \*\*\*\+password: \*\*\*/);
  await says('.diff figcaption', /ConfigMap \S*web/);
  const withDiff = await page.content();

  await click('Roll back');
  await says('.plan', /web: will be rolled back to revision 2$/);
  await click('Cancel');
  await click('Roll back to revision 1');
  await says('.plan', /web: will be rolled back to revision 1$/);
  assert.deepEqual(await eventsIn(ns, 'RollbackRequested'), []);
  await page.getByLabel('Reason').fill('<b>too big</b>');
  await confirm(page, 'Roll back');
  await shows('td.state', ['RolledBack']);
  await says('.hold', /Rolled back by admin .* · <b>too big<\/b>/);
  await says('#panel .holds', /It holds at revision 1/);
  await says('.revision:nth-child(1) .trigger', /rollback to 1 by admin \(<b>too big<\/b>\)/);
  assert.deepEqual(await valuesOf(ns, 'web'), { password: 'MARKER-93kd7q', size: 'small' });
  await eventually(async () => assert.match((await eventsIn(ns, 'RollbackRequested')).join(), /by admin \(<b>too big/));

  await click('Resume');
  await says('.plan', /no longer held after its rollback/);
  await confirm(page, 'Resume');
  await cluster.ready(web, 5);
  await shows('td.state', ['Ready']);
  await shows('.hold', []);

  await page.unrouteAll({ behavior: 'wait' });
  assert.deepEqual(
    [...new Set(answers.map(([path]) => path))].sort(),
    ['changes', 'diff', 'history', 'order', 'plan', 'story'].map((name) => `/api/${name}`),
  );
  assert.doesNotMatch([answers, withDiff, await page.content(), ui.output].join(), /MARKER/);
});

test('every pause shows with what waits behind it, and each can be ended', async (t) => {
  const ns = await cluster.namespace();
  const [web, shop] = ['web', 'shop'].map((name) => helmChart(ns, name, echoChart));
  for (const resource of [web, shop]) await cluster.ready(await cluster.apply(resource));
  const { page, shows, says, click, open, press } = await openPage(t, `#namespace=${ns}`);

  await open('web');
  await click('Pause');
  await says('.plan', /web: will be paused$/);
  await page.getByLabel('Reason').fill('migration');
  await page.getByLabel('For how long').selectOption('4 hours');
  await confirm(page, 'Pause');
  await shows('td.state', ['Paused', 'Ready']);
  await says('.hold', /web.*Paused by admin .*, ends in 4h · migration.*Nothing waits/);

  await click('Pause the namespace');
  await says('dialog.confirm', /Resources that are made later are paused too/);
  await confirm(page, 'Pause 2 releases');
  await says('.notice', new RegExp(`^the namespace ${ns}: paused$`));
  await cluster.patch(shop, { spec: { set: { size: 'large' } } });
  await cluster.apply(helmChart(ns, 'later', echoChart));
  await shows('.hold a', [`The namespace ${ns}`, `${ns}/web`]);
  await says('.hold:first-child .behind', /later awaits an install[^]*shop awaits an upgrade: .*spec\.set/);
  assert.deepEqual(await valuesOf(ns, 'shop'), {});

  await click(`Resume the namespace ${ns}`);
  await says('dialog.confirm', /later, .*shop, .*web: will be resumed[^]*later awaits an install/);
  await confirm(page, 'Resume 3 releases');
  await shows('td.state', ['Ready', 'Ready', 'Ready']);
  await cluster.ready(shop, 2);
  await shows('.hold', []);

  await page.getByRole('combobox', { name: 'Namespace' }).selectOption('');
  await click('Pause the cluster');
  await says('.plan', /^the whole cluster: paused/);
  await page.locator('dialog .primary:enabled').waitFor();
  await press('Enter');
  await shows('.hold a', ['The whole cluster']);
  assert.deepEqual(
    (await readPauses(cluster.records)).map(({ scope, by }) => `${scope} ${by}`),
    ['cluster admin'],
  );

  // No record changes when a pause ends by time, and none is needed for one to show.
  await cluster.stopHelmq();
  const order = { by: 'ada', at: new Date().toISOString() };
  await writePause(cluster.records, { ...order, scope: 'namespace', namespace: 'empty' });
  await writePause(cluster.records, { ...order, scope: 'cluster', until: new Date(Date.now() + 3000).toISOString() });
  await shows('.hold a', ['The namespace empty']);
  await shows('td.state:has-text("Paused")', []);
});
