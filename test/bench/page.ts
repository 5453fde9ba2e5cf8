// node scripts/with-tools.js node test/bench/page.ts [RELEASES]
import pMap from 'p-map';
import type { Page } from 'playwright-core';
import { writePause } from '../../lib/records/pauses.ts';
import { TestCluster } from '../support/cluster.ts';
import { startHelmq } from '../support/helmq-process.ts';
import { beat, createRecords, desktop, launchBrowser } from '../support/page.ts';
import { madeUpRecord } from '../support/records.ts';
import { memoryMib, secondsFor } from './measure.ts';
import { record, type Results, table } from './report.ts';

const count = Number(process.argv[2] ?? 5000);
if (!(Number.isInteger(count) && count >= 100)) throw new Error('the number of releases must be 100 or more');
const runs = 3;
const failing = Math.round(count / 5);
const log = Array.from({ length: 100 }, (_, n) => `line-${n}`).join(' ');
const records = Array.from({ length: count }, (_, n) =>
  madeUpRecord(`team-${n % 50}`, `app-${n}`, n < failing ? { cause: `fault ${n % 10} ${log}` } : undefined),
);

const shown = (page: Page, selector: string, text: string) =>
  page.waitForFunction(
    ([selector, text]) => [...document.querySelectorAll(selector)].some((it) => it.textContent === text),
    [selector, text],
  );
const tile = (page: Page, state: string, size: number) => shown(page, '.tile', `${state} ${size.toLocaleString('en')}`);

/** Times `work`, and the longest that the page was too busy to take a key. Chromium reports none under 50 ms. */
async function measure(page: Page, row: string, work: () => Promise<unknown>) {
  const seconds = await secondsFor(work);
  record(results, row, { seconds, 'longest task, ms': await page.evaluate('Math.max(0, ...tasks.splice(0))') });
}

async function run(url: string, uiPid: number) {
  const page = await browser.newPage({ viewport: desktop });
  page.setDefaultTimeout(300_000);
  await page.addInitScript(`
    window.tasks = [];
    new PerformanceObserver((list) => tasks.push(...list.getEntries().map((task) => task.duration)))
      .observe({ type: 'longtask' });`);
  await measure(page, 'Load', () => page.goto(url).then(() => tile(page, 'All', count)));
  const search = (text: string, found: number) =>
    page
      .locator('#search')
      .fill(text)
      .then(() => tile(page, 'All', found));
  await measure(page, 'Search for a name', () => search(`app-${count - 1}`, 1));
  await measure(page, 'Search within causes', () => search('line-50', failing));
  await search('', count);

  const annotate = (retry: string | null) =>
    pMap(records.slice(0, failing), (each) => cluster.records.annotate(each.record.key, { retry }), { concurrency: 8 });
  await measure(page, `Writing a burst of ${failing} updates`, () => annotate('now'));
  await measure(page, 'From its last write to the page', () => tile(page, 'Retrying', failing));
  await annotate(null);
  await tile(page, 'Failed', failing);

  await measure(page, 'The confirmation of a pause of the cluster', () =>
    page
      .getByText('Pause the cluster')
      .click()
      .then(() => page.locator('.plan').waitFor()),
  );
  await page.keyboard.press('Escape');
  const pause = { scope: 'cluster', by: 'bench', at: new Date().toISOString() } as const;
  await measure(page, 'A pause that changes every row', () =>
    Promise.all([writePause(cluster.records, pause), tile(page, 'Paused', count - failing)]),
  );
  await writePause(cluster.records, { ...pause, until: pause.at });
  await tile(page, 'Ready', count - failing);

  for (const [name, pid, label] of [
    ['helmq ui', uiPid, 'Disconnected'],
    ['the API server', cluster.sandbox.pids['kube-apiserver'], 'Out of date'],
  ] as const) {
    await beat(cluster, cluster.records.namespace);
    await shown(page, 'header .badge', 'Live');
    process.kill(pid, 'SIGSTOP');
    const noticing = measure(page, `From freezing ${name} to the badge`, () => shown(page, 'header .badge', label));
    await noticing.finally(() => process.kill(pid, 'SIGCONT'));
  }
  await page.close();
}

const results: Results = new Map();
const cluster = await new TestCluster().start({ isLarge: true });
const browser = await launchBrowser();
let ui: ReturnType<typeof startHelmq> | undefined;
try {
  await cluster.init();
  await createRecords(cluster, cluster.records.namespace, records);
  for (let n = 0; n < runs; n++) {
    await beat(cluster, cluster.records.namespace);
    const started = (ui = startHelmq(['ui'], { KUBECONFIG: cluster.sandbox.kubeconfig }));
    const seconds = await secondsFor(() => started.printed(/http:\S+/));
    await run(await ui.printed(/http:\S+/), ui.pid);
    record(results, 'Start of helmq ui', { seconds, 'peak MiB': memoryMib(ui.pid, 'VmHWM') });
    await ui.stop();
  }
  console.log(table(results));
} finally {
  await Promise.all([ui?.stop(), browser.close()]);
  await cluster.stop();
}
