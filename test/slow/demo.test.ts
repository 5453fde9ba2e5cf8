import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { run } from '../support/cluster.ts';
import { startHelmq } from '../support/helmq-process.ts';
import { driving, launchBrowser } from '../support/page.ts';

test('the demo reports, stays up for the commands that it and the guide suggest, and leaves nothing', async (t) => {
  const demo = startHelmq(['demo'], { KUBECONFIG: '/no/such/kubeconfig' });
  t.after(() => demo.stop());
  await demo.printed(/Ctrl-C/);
  assert.match(
    demo.output,
    /^Release: +HelmRelease default\/template-error\n.*\nCause: +\S+:7:27\n.*\n +can't evaluate field host/m,
  );
  assert.match(demo.output, /6 Ready, and 1 dead letter[^]*node is simulated/);
  assert.equal((await fetch(await demo.printed(/http:\S+token=\S+/))).status, 200);

  const KUBECONFIG = await demo.printed(/export KUBECONFIG=(\S+)/);
  const tools = await demo.printed(/export PATH=(\S+):/);
  const typed = async (line) => {
    const [program, ...args] = line.match(/'.*'|\S+/g).map((word) => word.replaceAll("'", ''));
    const { code, stdout, stderr } = await run(join(tools, program), args, {
      KUBECONFIG,
      KUBECACHEDIR: join(tools, 'cache'),
    });
    assert.equal(code, 0, `${line}: ${stderr}`);
    return stdout;
  };
  const outputs = [];
  for (const [, line] of demo.output.matchAll(/^ {2}((?:helmq|kubectl|helm) .*)$/gm)) outputs.push(await typed(line));
  assert.match(outputs.join(''), /routes\[0\][^]*template-error is Ready[^]*template-error\s+default\s+1\s.*deployed/);

  const objects = await typed('kubectl get configmaps,deployments,jobs -o yaml');
  for (const text of [
    'node-role.kubernetes.io/worker: "true"',
    'typed-set-migration',
    'skipVerify: bool true',
    'list-kind-latency',
  ]) {
    assert.ok(objects.includes(text), text);
  }

  const guide = readFileSync(new URL('../../docs/first-steps.md', import.meta.url), 'utf8');
  const rollingBack = guide.split('\n## ').find((section) => section.includes('helmq rollback'));
  for (const [, line] of rollingBack.matchAll(/^((?:helmq|kubectl) .*?)(?: +#.*)?$/gm)) await typed(line);
  assert.match(await typed('helmq history typed-set'), /^3 +deployed +rollback/m);
  assert.equal(await demo.stop(), 0);
  assert.equal(existsSync(KUBECONFIG), false);
});

test('the demo of two clusters has a context for each, and a page that shows how they differ', async (t) => {
  const demo = startHelmq(['demo', '--clusters', '2'], { KUBECONFIG: '/no/such/kubeconfig' });
  t.after(() => demo.stop());
  await demo.printed(/Ctrl-C/);
  assert.match(demo.output, /Releases in sandbox-1[^]*Releases in sandbox-2[^]*12 Ready, and 2 dead letters/);

  const KUBECONFIG = await demo.printed(/export KUBECONFIG=(\S+)/);
  const chartIn = async (...flags) =>
    (await run('helm', ['list', ...flags], { KUBECONFIG })).stdout.match(/^storefront\s.*\s(web-\S+)/m)?.[1];
  assert.deepEqual([await chartIn(), await chartIn('--kube-context', 'sandbox-2')], ['web-1.0.0', 'web-1.1.0']);

  const browser = await launchBrowser();
  t.after(() => browser.close());
  const { page, badge, shows, says, open } = driving(await browser.newPage());
  await page.goto(await demo.printed(/http:\S+token=\S+/));
  await badge('Live');
  await shows('.cause a', ['default/template-error and 1 more in sandbox-1 and sandbox-2']);
  await open('Chart versions');
  await says('.charts .differs', /^web2 versions1\.0\.0 \d releases, behind1\.1\.0 \d releases$/);
  assert.equal(await demo.stop(), 0);
  assert.equal(existsSync(KUBECONFIG), false);
});
