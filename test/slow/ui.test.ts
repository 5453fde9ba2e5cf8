import assert from 'node:assert/strict';
import { test } from 'node:test';
import { packChart, startRepository } from '../support/chart-servers.ts';
import { caseChart, caseValues, deploymentTemplate, echoChart, helmChart, secret } from '../support/charts.ts';
import { eventually, useCluster } from '../support/cluster.ts';
import { createRecords, usePages } from '../support/page.ts';
import { madeUpRecord } from '../support/records.ts';

const cluster = useCluster({ slowRetry: '1h' });
const { openPage } = usePages(cluster);

test('one broken repository is one row, and redriving it makes its releases Ready', async (t) => {
  const ns = await cluster.namespace();
  const repository = await startRepository();
  t.after(() => repository.stop());
  repository.add(packChart(echoChart));
  repository.intercept = (_, response) => response.writeHead(503).end();
  const { page, shows, open } = await openPage(t, `#namespace=${ns}`);
  await page.getByText('No dead letters').waitFor();

  for (const name of ['a', 'b', 'c'])
    await cluster.apply(helmChart(ns, name, undefined, { repo: repository.url, chart: 'app' }));
  await cluster.apply(helmChart(ns, 'healthy', echoChart));
  await shows('td.state', ['Failed', 'Failed', 'Failed', 'Ready']);
  await shows('.cause a', [`${ns}/a and 2 more`]);
  assert.match(await page.locator('.cause .words').textContent(), /index\.yaml.*503/);
  assert.equal(await page.title(), '(3) helmq');

  // No record names the chart of a release that was never installed.
  await shows('td.chart', ['app', 'app', 'app', 'app 0.1.0']);

  repository.intercept = undefined;
  await open(`${ns}/a and 2 more`);
  await page.getByRole('button', { name: 'Redrive 3 releases' }).click();
  // The cause's releases stay in its list as they recover.
  await shows('td.state', ['Ready', 'Ready', 'Ready']);
  await shows('.former-cause .facts span', ['now 3 Ready']);
  await page.getByRole('button', { name: 'Clear the filter: One cause' }).click();
  await shows('td.state', ['Ready', 'Ready', 'Ready', 'Ready']);
  await shows('.former-cause', []);
  await shows('.cause', []);
  assert.deepEqual(await cluster.history(ns, 'c'), ['1:deployed']);

  await cluster.delete(helmChart(ns, 'b', undefined));
  await shows('td.name', ['a', 'c', 'healthy']);
});

test('a release is found, explained and redriven by keyboard alone', async (t) => {
  const ns = await cluster.namespace();
  const failing = await cluster.apply(
    helmChart(ns, 'routes', caseChart('template-error'), { valuesContent: caseValues('template-error') }),
  );
  await cluster.ready(await cluster.apply(helmChart(ns, 'other', echoChart)));
  await cluster.failed(failing, /can't evaluate field host/);
  const { page, shows, press } = await openPage(t, `#namespace=${ns}`);
  await shows('td.name', ['routes', 'other']);

  await press('/', 'h', 'o', 's', 't');
  await shows('td.name', ['routes']);
  await press('ArrowDown', 'j', 'Enter');
  await shows('#panel h2', ['routes']);
  await shows('.at-fault', ['  route-{{ $i }}: {{ $route.host | quote }}']);
  assert.match(
    await page.locator('#panel').textContent(),
    /routes\.yaml:7:27[^]*from valuesContent, line 2[^]*dead-lettered/,
  );

  await press('r');
  await page.getByText('Permanent at render, 2 times').waitFor();
  await press('Escape');
  await shows('#panel', []);
  await shows(':focus', ['routes']);
  await press('Escape');
  await eventually(() => assert.equal(new URL(page.url()).hash, ''));
  await page.getByRole('combobox', { name: 'Namespace' }).selectOption(ns);
  await shows('td.name', ['routes', 'other']);

  await press('Enter');
  await cluster.patch(failing, { spec: { valuesContent: caseValues('template-error', 'values-2.yaml') } });
  await shows('#panel .history .badge', ['deployed']);
  await shows('#panel .title .badge', ['Ready']);
  await page.getByText(/revision 1, install of template-error/).waitFor();

  await press('?');
  assert.equal(await page.getByRole('dialog').isVisible(), true);
});

test('a release that is Ready and unhealthy comes first, with the reason', async (t) => {
  const ns = await cluster.namespace();
  const chart = { 'templates/app.yaml': deploymentTemplate };
  await cluster.apply(helmChart(ns, 'sound', chart));
  await cluster.apply(helmChart(ns, 'web', chart, { set: { image: 'sim-crash' } }));
  const { page, shows } = await openPage(t, `#namespace=${ns}`);
  await shows('td.health', ['Unhealthy', 'Healthy']);
  await shows('td.state', ['Ready', 'Ready']);
  await page.getByRole('link', { name: 'web', exact: true }).click();
  await page
    .locator('#panel')
    .getByText(/Pod web-.*CrashLoopBackOff/)
    .waitFor();
  await page.getByRole('button', { name: 'Unhealthy 1' }).click();
  await shows('td.name', ['web']);
});

test("the cluster's text stays text, and a Secret's value never reaches the browser", async (t) => {
  const ns = await cluster.namespace();
  const markup = '<img src=x onerror=alert(1)><b>bold</b>';
  await cluster.apply(secret(ns, 'values', { 'values.yaml': 'password: MARKER-93kd7q' }));
  const chart = { 'templates/a.yaml': `{{ fail (printf "${markup} \\u202e %s" .Values.password) }}` };
  await cluster.failed(
    await cluster.apply(helmChart(ns, 'markup', chart, { valuesSecrets: [{ name: 'values', keys: ['values.yaml'] }] })),
    /bold/,
  );
  const { page } = await openPage(t, `#namespace=${ns}`);
  const answers = [];
  const isAnswer = (response) => /story|explanation/.test(response.url()) && response.status() !== 202;
  page.on('response', (response) => isAnswer(response) && answers.push(response.text()));
  await page.getByRole('link', { name: 'markup', exact: true }).click();
  await page.locator('.at-fault').waitFor();

  for (const place of ['.words', 'td.message', 'pre.verdict', '.at-fault']) {
    assert.ok((await page.locator(place).textContent()).includes(`${markup} \\u202e`), place);
  }
  assert.equal(await page.locator('img[src=x], b:text-is("bold")').count(), 0);
  assert.equal(answers.length, 2);
  assert.doesNotMatch((await page.content()) + (await Promise.all(answers)), /MARKER/);
});

test('the theme follows the system until it is switched, and the page says when its server has gone', async (t) => {
  const { page, ui } = await openPage(t, '');
  const isDark = async () =>
    Number(/\d+/.exec(await page.evaluate('getComputedStyle(document.body).backgroundColor'))) < 64;
  await page.getByText('Live', { exact: true }).waitFor();
  assert.equal(await isDark(), false);
  await page.emulateMedia({ colorScheme: 'dark' });
  assert.equal(await isDark(), true);
  await page.keyboard.press('t');
  await page.reload();
  await page.getByText('Live', { exact: true }).waitFor();
  assert.equal(await isDark(), false);

  assert.equal(await ui.stop(), 0);
  assert.match(await page.getByRole('alert').textContent(), /does not answer/);
});

test('at 1,000 releases the page draws a bounded list, searches all, and redrives 200 at once', async (t) => {
  // No controller serves this namespace, so the records stay as they are written.
  const namespace = await cluster.namespace();
  const outage = { kind: 'Transient', step: 'source', cause: 'chart: https://charts.example/index.yaml answered 503' };
  const records = Array.from({ length: 1000 }, (_, n) =>
    madeUpRecord(`team-${n % 20}`, `app-${n}`, n < 200 ? outage : undefined),
  );
  await createRecords(cluster, namespace, records);
  const { page, shows } = await openPage(t, '', '--system-namespace', namespace);

  await shows('.tile', ['All 1,000', 'Failed 200', 'Blocked 0', 'Progressing 0', 'Ready 800']);
  assert.equal(await page.locator('.cause').count(), 1);
  assert.equal(await page.locator('tbody tr').count(), 100);
  assert.match(await page.getByRole('alert').textContent(), /helmq is not running/);
  await page.getByRole('button', { name: 'Show 100 more releases' }).click();
  await eventually(async () => assert.equal(await page.locator('tbody tr').count(), 200));
  await page.getByRole('searchbox').fill('app-999');
  await shows('td.name', ['app-999']);
  await page.getByRole('searchbox').fill('');

  await page.getByRole('button', { name: 'Redrive 200 releases' }).click();
  await shows('.tile', ['All 1,000', 'Failed 0', 'Blocked 0', 'Retrying 200', 'Progressing 0', 'Ready 800']);
});

test('the chart of a release that never installed is found, inline or behind a missing Secret', async (t) => {
  const ns = await cluster.namespace();
  const inline = { 'Chart.yaml': 'apiVersion: v2\nname: ledger\nversion: 1.0.0', 'templates/a.yaml': 'kind: [' };
  const url = 'http://ada:MARKER-1@127.0.0.1:1/charts/tariffs-2.0.0.tgz?token=MARKER-2';
  await cluster.apply(helmChart(ns, 'one', inline));
  await cluster.apply(helmChart(ns, 'two', undefined, { chart: url, valuesSecrets: [{ name: 'gone', keys: ['a'] }] }));
  const { page, shows } = await openPage(t, `#namespace=${ns}`);
  await shows('td.chart', ['ledger', 'tariffs-2.0.0.tgz']);
  await page.getByRole('searchbox').fill('tariffs');
  await shows('td.name', ['two']);
});
