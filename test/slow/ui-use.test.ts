// Finding one's way about the page, and redriving, on records that stay as they are written.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { pendingRetry } from '../../lib/records/published.ts';
import { recordName } from '../../lib/records/record.ts';
import { RecordStore } from '../../lib/records/store.ts';
import { eventually, useCluster } from '../support/cluster.ts';
import { createRecords, desktop, driving, phone, usePages } from '../support/page.ts';
import { madeUpRecord } from '../support/records.ts';

const cluster = useCluster(false);
const { startUi, visit } = usePages(cluster);

describe('the page', () => {
  let ui, records;
  before(async () => {
    await cluster.init();
    records = new RecordStore(cluster.kube, 'helmq-system');
    ui = await startUi();
  });
  after(() => ui?.stop());

  /** Opens the page on a namespace of the test's own, with a release for each name and a dead letter for each cause. */
  async function scene(t, namespace, causes, viewport = desktop) {
    const made = Object.entries(causes).map(([name, cause]) =>
      madeUpRecord(namespace, name, cause ? { cause } : undefined),
    );
    await cluster.namespace(namespace);
    await createRecords(cluster, 'helmq-system', made);
    const driver = await visit(t, `${ui.url}#namespace=${namespace}`, viewport);
    await driver.shows('.tile.all', [`All ${made.length}`]);
    const redriven = async () =>
      (await records.list())
        .filter(({ metadata, record }) => record.key.namespace === namespace && pendingRetry(metadata))
        .map(({ record }) => record.key.name);
    return { ...driver, redriven };
  }

  /** The releases named by each order that the page sends. */
  function ordersOf(page) {
    const orders = new Map();
    page.on('request', (request) => {
      if (request.url().endsWith('/api/order'))
        orders.set(request.headers()['idempotency-key'], request.postDataJSON());
    });
    return () => [...orders.values()].map(({ ids }) => ids.map((id) => id.split('/').at(-1)).join(' '));
  }

  test('a second click or a second r redrives nothing else', async (t) => {
    const causes = { api: 'api-key is required', db: 'db-password is required', mail: 'no relay', web: 'no host' };
    const { page, shows, press, open, redriven } = await scene(t, 'twice', causes);
    const orders = ordersOf(page);
    await shows('.cause .words', Object.values(causes));
    const { x, y } = await page.getByRole('button', { name: 'Redrive twice/api' }).boundingBox();
    await page.mouse.click(x + 20, y + 10);
    await shows('.former-cause .facts span', ['now 1 Retrying']);
    await page.mouse.click(x + 20, y + 10);

    await open('web');
    await shows(':focus h2', ['web']);
    await page.getByRole('link', { name: 'twice/db' }).focus();
    await press('r');
    await shows('td.state', ['Failed', 'Failed', 'Retrying', 'Retrying']);
    await press('r');
    await page.locator('#panel').focus();
    await shows('#panel .title .badge', ['Failed']);
    assert.deepEqual(orders(), ['api', 'db']);

    await press('r', 'r');
    await shows('#panel .title .badge', ['Retrying']);
    await press('r');
    assert.deepEqual(await redriven(), ['api', 'db', 'web']);
    assert.deepEqual(orders(), ['api', 'db', 'web']);
  });

  test("a cause's redrive leaves out what is suspended, and says that helmq is not running", async (t) => {
    const { shows, says, click, open, redriven } = await scene(t, 'group', { a: 'down', b: 'down', other: '' });
    const suspended = madeUpRecord('group', 'c', { cause: 'down' });
    suspended.record.state.hold = 'suspended';
    await createRecords(cluster, 'helmq-system', [suspended]);
    await says('.cause .facts', /cannot be redriven: 1 Suspended/);
    await open('group/a and 2 more');
    await click('Redrive 2 releases');
    await says('.notice:not(.fault)', /^group\/a and 1 more: will be tried again\nhelmq is not running, so/);
    await shows('td.state', ['Retrying', 'Retrying', 'Suspended']);
    assert.deepEqual(await redriven(), ['a', 'b']);
  });

  test('the search covers the whole of a long cause', async (t) => {
    const filler = Array.from({ length: 200 }, (_, n) => `word${n}`).join(' ');
    const { page, shows } = await scene(t, 'search', { long: `${filler} Needle ${filler}`, other: filler });
    await page.getByRole('searchbox').fill('needle');
    await shows('td.name', ['long']);
  });

  test('Back undoes a filter, a search and the opening of a release, and meets no dead entry', async (t) => {
    const { page, shows, press, open, click } = await scene(t, 'back', { bad: 'no', web: '', shop: '' });
    const back = () => page.evaluate('history.back()');
    await click('Ready 2');
    await press('/', 'w', 'e', 'b');
    await shows('td.name', ['web']);
    for (const close of [() => press('Escape'), () => click('Close'), back]) {
      await open('web');
      await shows(':focus h2', ['web']);
      await close();
      await shows('#panel', []);
      await eventually(() => !page.url().includes('release='));
    }
    await back();
    await shows('td.name', ['shop', 'web']);
    assert.equal(await page.getByRole('searchbox').inputValue(), '');
    await back();
    await shows('td.name', ['bad', 'shop', 'web']);
    await page.evaluate('history.forward()');
    await shows('td.name', ['shop', 'web']);
  });

  test('eight tabs of one browser all work', async (t) => {
    const { page, redriven } = await scene(t, 'tabs', { web: 'no host' });
    const tabs = [driving(page)];
    while (tabs.length < 8) {
      tabs.push(driving(await page.context().newPage()));
      await tabs.at(-1).page.goto(`${page.url()}&release=helmcharts.helm.cattle.io/tabs/web`);
    }
    for (const { shows } of tabs.slice(1)) await shows('#panel pre.verdict', ['no host']);
    await tabs[7].click('Redrive');
    for (const { shows } of tabs) await shows('td.state', ['Retrying']);
    assert.deepEqual(await redriven(), ['web']);
  });

  test('on a phone, releases can be told apart, and a long name or a panel hides nothing', async (t) => {
    const long = 'checkout-service-payments-gateway-production-eu-west-';
    const twin = madeUpRecord('narrow', 'web');
    twin.record.key.type = 'helmreleases.helm.toolkit.fluxcd.io';
    twin.record.state.resource.kind = 'HelmRelease';
    twin.metadata.name = recordName(twin.record.key);
    const causes = { web: '', [`${long}1`]: 'no host', [`${long}2`]: '' };
    const { page, shows, open } = await scene(t, 'narrow', causes, phone);
    await createRecords(cluster, 'helmq-system', [twin]);
    await eventually(async () => {
      assert.deepEqual((await page.locator('td small:visible').allTextContents()).sort(), ['HelmChart', 'HelmRelease']);
    });
    await shows('td.namespace:visible', Array(4).fill('narrow'));
    const overflowing = (selector) =>
      page.locator(selector).evaluateAll((all) => all.filter((it) => it.scrollWidth > it.clientWidth).length);
    assert.equal(await overflowing('html, main, td.name, td.namespace'), 0);

    await open(`${long}1`);
    const { y, height } = await page.locator('#panel pre.verdict').boundingBox();
    assert.ok(y + height < phone.height, 'the cause is on the first screen');
    assert.equal(await overflowing('html, #panel'), 0);
    await page.getByRole('searchbox').fill('west-2');
    await shows('td.name:visible', [`${long}2`]);
  });

  for (const [namespace, viewport] of Object.entries({ desktop, phone })) {
    test(`j reaches every row on a ${namespace}, the open release follows, and Esc clears every filter`, async (t) => {
      const failing = Array.from({ length: 6 }, (_, n) => [`bad-${n}`, `cause ${'abcdef'[n]}`]);
      const sound = Array.from({ length: 96 }, (_, n) => [`ok-${n}`, '']);
      const { page, shows, press } = await scene(t, namespace, Object.fromEntries([...failing, ...sound]), viewport);
      // Where the list is in view, "Show more" is a stop of its own.
      const goTo = async (name, isBehindMore = false) => {
        await press(...(isBehindMore && viewport === desktop ? ['j', 'j'] : ['j']));
        await shows('#panel h2', [name]);
      };
      await press('j', 'Enter');
      await shows(':focus h2', ['bad-0']);
      for (const n of [1, 2, 3, 4, 5, 0]) await goTo(`bad-${n}`, n === 4);

      await press('Escape');
      await page.getByRole('link', { name: 'ok-92', exact: true }).click();
      await shows(':focus h2', ['ok-92']);
      for (const n of [93, 94, 95]) await goTo(`ok-${n}`, n === 94);
      await press('k');
      await shows('#panel h2', ['ok-94']);
      await press('Escape');
      await shows(':focus', ['ok-94']);

      await page.getByRole('combobox', { name: 'Namespace' }).press('Escape');
      await eventually(async () => assert.equal(await page.getByRole('combobox').inputValue(), ''));
    });
  }

  test('an Enter that is held down opens a confirmation, and does not give it', async (t) => {
    const { page, shows } = await scene(t, 'held', { web: '' });
    await page.getByRole('button', { name: 'Pause the namespace' }).focus();
    await page.keyboard.down('Enter');
    await page.locator('dialog .primary:enabled').waitFor();
    await page.keyboard.down('Enter');
    await page.keyboard.up('Enter');
    await shows('dialog[open] h2', ['Pause the namespace held?']);
    await page.keyboard.press('Escape');
    await shows('dialog[open], .notice', []);
  });

  test('the panel says so when its release is deleted', async (t) => {
    const { says, shows, open, click } = await scene(t, 'deleted', { web: '', shop: '' });
    await open('web');
    await cluster.kube.delete(records.addressOf(madeUpRecord('deleted', 'web').record.key));
    await says('#panel', /^.*web.*helmq no longer has this release: its resource was deleted/);
    await click('Close');
    await shows('#panel', []);
    await shows('td.name', ['shop']);
  });
});
