import assert from 'node:assert/strict';
import { after, before, type TestContext } from 'node:test';
import pMap from 'p-map';
import { type Browser, chromium, type Page } from 'playwright-core';
import { writeHeartbeat } from '../../lib/records/heartbeat.ts';
import { releaseRecords } from '../../lib/records/record.ts';
import { RecordStore } from '../../lib/records/store.ts';
import { eventually, type Obj, type TestCluster } from './cluster.ts';
import { startHelmq } from './helmq-process.ts';

export const desktop = { width: 1440, height: 900 };
export const phone = { width: 320, height: 640 };

export function launchBrowser() {
  // No name resolves, so the browser can reach nothing but the page.
  const args = ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
  return chromium.launch({ executablePath: '/usr/bin/chromium', args });
}

/** The ways in which tests look at a page and act on it. */
export function driving(page: Page) {
  const shows = (selector: string, texts: string[]) =>
    eventually(async () => assert.deepEqual(await page.locator(selector).allTextContents(), texts));
  return {
    page,
    shows,
    says: (selector: string, pattern: RegExp) =>
      eventually(async () => assert.match((await page.locator(selector).allTextContents()).join('\n'), pattern)),
    badge: (text: string) => shows('header .badge', [text]),
    press: (...keys: string[]) => pMap(keys, (key) => page.keyboard.press(key), { concurrency: 1 }),
    click: (name: string) => page.getByRole('button', { name, exact: true }).click(),
    open: (name: string) => page.getByRole('link', { name, exact: true }).click(),
  };
}

/** A browser for the tests of a file. A test fails if its page has an error or breaks its policy. */
export function usePages(cluster: TestCluster) {
  let browser: Browser;
  before(async () => (browser = await launchBrowser()));
  after(() => browser?.close());

  async function startUi(...flags: string[]) {
    const ui = startHelmq(['ui', ...flags], { KUBECONFIG: cluster.sandbox.kubeconfig });
    return Object.assign(ui, { url: await ui.printed(/http:\S+/) });
  }

  async function visit(t: TestContext, url: string, viewport = desktop) {
    const context = await browser.newContext({ viewport });
    context.setDefaultTimeout(Number(process.env.HELMQ_TEST_TIMEOUT ?? 120_000));
    const faults: string[] = [];
    context.on('weberror', (fault) => faults.push(fault.error().message));
    context.on('console', (line) => /Content Security Policy|Trusted/.test(line.text()) && faults.push(line.text()));
    t.after(async () => {
      await context.close();
      assert.deepEqual(faults, []);
    });
    const page = await context.newPage();
    await page.goto(url);
    return driving(page);
  }

  /** Opens the page of a `helmq ui` of its own. */
  async function openPage(t: TestContext, hash: string, ...flags: string[]) {
    const ui = await startUi(...flags);
    t.after(() => ui.stop());
    return { ui, ...(await visit(t, ui.url + hash)) };
  }

  return { startUi, visit, openPage };
}

/** Puts records in a namespace that no controller serves, so that they stay as they are written. */
export function createRecords(cluster: TestCluster, namespace: string, records: Obj[]) {
  return pMap(records, (record) => cluster.kube.create({ type: releaseRecords, namespace }, record), {
    concurrency: 8,
  });
}

/** Writes a heartbeat for such a namespace. By default it is dated ahead, so that it outlasts a slow test. */
export function beat(cluster: TestCluster, namespace: string, { ageMs = -600_000, faults = {} } = {}) {
  const heartbeat: Obj = { formatVersion: 1, at: new Date(Date.now() - ageMs).toISOString(), faults };
  return writeHeartbeat(new RecordStore(cluster.kube, namespace), heartbeat);
}

/** Stops a process that the tests started, for as long as `during` takes. */
export async function frozen(pid: number, during: () => Promise<unknown>) {
  process.kill(pid, 'SIGSTOP');
  try {
    await during();
  } finally {
    process.kill(pid, 'SIGCONT');
  }
}
