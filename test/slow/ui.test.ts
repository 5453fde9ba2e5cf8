import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import pMap from 'p-map';
import { chromium } from 'playwright-core';
import { releaseRecords } from '../../lib/records/record.ts';
import { packChart, startRepository } from '../support/chart-servers.ts';
import { caseChart, caseValues, deploymentTemplate, echoChart, helmChart, secret } from '../support/charts.ts';
import { eventually, useCluster } from '../support/cluster.ts';
import { startHelmq } from '../support/helmq-process.ts';
import { madeUpRecord } from '../support/records.ts';

const cluster = useCluster({ slowRetry: '1h' });
let browser;
before(async () => {
  // No name resolves, so the browser can reach nothing but the page.
  const args = ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
  browser = await chromium.launch({ executablePath: '/usr/bin/chromium', args });
});
after(() => browser?.close());

/** Opens the page of a `helmq ui` of its own. The test fails if the page has an error or breaks its policy. */
async function openPage(t, hash, ...flags) {
  const ui = startHelmq(['ui', ...flags], { KUBECONFIG: cluster.sandbox.kubeconfig });
  t.after(() => ui.stop());
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  page.setDefaultTimeout(120_000);
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (line) => /Content Security Policy|Trusted/.test(line.text()) && faults.push(line.text()));
  t.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto((await ui.printed(/http:\S+/)) + hash);
  const shows = (selector, texts) =>
    eventually(async () => assert.deepEqual(await page.locator(selector).allTextContents(), texts));
  return { page, ui, shows };
}

test('one broken repository is one row, and redriving it makes its releases Ready', async (t) => {
  const ns = await cluster.namespace();
  const repository = await startRepository();
  t.after(() => repository.stop());
  repository.add(packChart(echoChart));
  repository.intercept = (_, response) => response.writeHead(503).end();
  const { page, shows } = await openPage(t, `#namespace=${ns}`);
  await page.getByText('No dead letters').waitFor();

  for (const name of ['a', 'b', 'c'])
    await cluster.apply(helmChart(ns, name, undefined, { repo: repository.url, chart: 'app' }));
  await cluster.apply(helmChart(ns, 'healthy', echoChart));
  await shows('td.state', ['Failed', 'Failed', 'Failed', 'Ready']);
  await shows('.cause a', [`${ns}/a and 2 more`]);
  assert.match(await page.locator('.cause .words').textContent(), /index\.yaml.*503/);
  assert.equal(await page.title(), '(3) helmq');

  repository.intercept = undefined;
  await page.getByRole('button', { name: 'Redrive 3 releases' }).click();
  await shows('td.state', ['Ready', 'Ready', 'Ready', 'Ready']);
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
  const { page, shows } = await openPage(t, `#namespace=${ns}`);
  const press = (...keys) => pMap(keys, (key) => page.keyboard.press(key), { concurrency: 1 });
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
  await shows('td.name', ['routes', 'other']);

  await press('Enter');
  await cluster.patch(failing, { spec: { valuesContent: caseValues('template-error', 'values-2.yaml') } });
  await shows('#panel .badge', ['Ready']);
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
  page.on('response', (response) => /story|explanation/.test(response.url()) && answers.push(response.text()));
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
  await pMap(records, (record) => cluster.kube.create({ type: releaseRecords, namespace }, record), { concurrency: 8 });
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
