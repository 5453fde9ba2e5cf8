// The parity script must be able to fail. Each test plants one difference, and holds the script to naming it.
import assert from 'node:assert/strict';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { before, describe, test } from 'node:test';
import { inScratchFolder } from '../../lib/helm/scratch.ts';
import { ReleaseStore } from '../../lib/helm/storage.ts';
import { chartYaml, packChart } from '../support/chart-servers.ts';
import { run, useCluster } from '../support/cluster.ts';
import { configMap, deployment, documents, hook, object } from '../support/parity/case.ts';
import { type Run, runChart, runWithHelm } from '../support/parity/chart-run.ts';
import { type InstallerFactory, namespace, release, withHelmq } from '../support/parity/installers.ts';
import { reportOn } from '../support/parity/report.ts';
import { judge } from '../support/parity/verdict.ts';

describe('the script, where Helm fails', () => {
  const script = join(import.meta.dirname, 'compare-charts.ts');
  const runScript = (template: string) =>
    inScratchFolder(async (folder) => {
      await writeFile(join(folder, 'app.tgz'), packChart({ 'templates/all.yaml': template }));
      return run(process.execPath, [script, folder], { HELMQ_TEST_LOG: '' });
    });

  test('says DIFFERENT and exits 1 if helmq installs what Helm cannot', async () => {
    // Only helmq's run has a HelmChart.
    const failsUnderHelm = '{{ if not (lookup "helm.cattle.io/v1" "HelmChart" "" "").items }}{{ fail "no" }}{{ end }}';
    const { code, stdout, stderr } = await runScript(failsUnderHelm + documents(configMap('app')));
    assert.match(stdout, /helmq succeeds where it must fail\n[^]*^DIFFERENT app 0\.1\.0/m, stdout + stderr);
    assert.equal(code, 1);
  });

  test('says MATCH and exits 0 if helmq falls back, and then fails, where Helm does', async () => {
    const env = ['a', 'b'].map((value) => ({ name: 'TWICE', value }));
    const failsToUpgrade = '{{ if .Release.IsUpgrade }}{{ fail "no upgrades" }}{{ end }}';
    const { code, stdout, stderr } = await runScript(failsToUpgrade + documents(deployment({ env })));
    assert.match(
      stdout,
      /only with --server-side=false\n.*\n +Helm fails: .*no upgrades\n +helmq fails: .*no upgrades/,
    );
    assert.match(stdout, /^MATCH app 0\.1\.0 \(Helm fails at the upgrade\)/m, stdout + stderr);
    assert.equal(code, 0);
  });
});

describe('a chart with a generated password', () => {
  const cluster = useCluster(false);
  const keepsPassword = `
{{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}
{{- $password := dig "data" "password" (randAlphaNum 24 | b64enc) $old }}
apiVersion: v1
kind: Secret
metadata:
  name: login
data:
  password: {{ $password }}
  user: YWRtaW4=
`;
  const files = {
    'templates/login.yaml': keepsPassword,
    'templates/rest.yaml': documents(
      configMap('settings', { level: 'info' }),
      configMap('note', { nonce: 'x{{ randAlpha 12 }}', text: 'hello' }, hook('post-install,post-upgrade')),
    ),
  };
  const deployments = ['1.0.0', '1.0.1'].map((version) => ({
    archive: packChart({ ...files, 'Chart.yaml': chartYaml('app', version) }),
    values: '',
  }));
  const earlier = object('scheduling.k8s.io/v1', 'PriorityClass', 'earlier', { value: 1 });
  const inNamespace = (kind: string, name: string) => object('v1', kind, name, {}, { namespace });

  let helm: [Run, Run];
  before(async () => {
    await cluster.init();
    await cluster.apply(earlier);
    helm = await runWithHelm(cluster, deployments);
  });

  /** Runs the real helmq, with something done to the cluster right before or after its upgrade. */
  async function reportWith(plant: { before?: () => Promise<unknown>; after?: () => Promise<unknown> }) {
    const planted: InstallerFactory = async () => {
      const helmq = await withHelmq(cluster);
      return {
        ...helmq,
        async deploy(deployment, index) {
          if (index === 1) await plant.before?.();
          const outcome = await helmq.deploy(deployment, index);
          if (index === 1) await plant.after?.();
          return outcome;
        },
      };
    };
    return reportOn('app', judge([...helm, await runChart(cluster, planted, deployments)]));
  }

  function assertDifferent({ text, exitCode }: { text: string; exitCode: number }, ...lines: string[]) {
    for (const line of lines) assert.ok(text.includes(`    ${line}\n`), `"${line}" is not in:\n${text}`);
    assert.match(text, /^DIFFERENT app$/m);
    assert.equal(exitCode, 1);
  }

  test('matches with nothing planted', async () => {
    const { text, exitCode } = await reportWith({});
    assert.match(text, /upgrade: 3 objects, [1-9]\d* fields masked, 0 differences\n.*\nMATCH app\n$/);
    assert.equal(exitCode, 0);
  });

  test('differs if the upgrade loses the password', async () => {
    const before = () => cluster.patch(inNamespace('Secret', 'login'), { data: { password: null } });
    assertDifferent(
      await reportWith({ before }),
      'Secret parity/login /data/password: Helm keeps the value from the install, helmq has another',
    );
  });

  test('differs if the upgrade makes an object anew', async () => {
    assertDifferent(
      await reportWith({ before: () => cluster.delete(inNamespace('ConfigMap', 'settings')) }),
      'ConfigMap parity/settings: created at install under Helm, at upgrade under helmq',
    );
  });

  test('differs if the stored manifest or a stored hook is wrong beside a random field', async () => {
    async function after() {
      const target = { name: release, namespace, storageNamespace: namespace, driver: 'secret' } as const;
      const store = new ReleaseStore(cluster.kube, target);
      const revision = await store.load(2);
      const manifest = revision.release.manifest.replace('YWRtaW4=', 'cm9vdA==');
      const hooks = revision.release.hooks.map((each) => ({
        ...each,
        manifest: each.manifest.replace('hello', 'bye'),
      }));
      await store.update(revision, { ...revision.release, manifest, hooks });
    }
    assertDifferent(
      await reportWith({ after }),
      'revision 2 manifest Secret login /data/user: Helm has "YWRtaW4=", helmq "cm9vdA=="',
      'revision 2 hook ConfigMap note /data/text: Helm has "hello", helmq "bye"',
    );
  });

  test('differs if the upgrade deletes what is not its own', async () => {
    const victims = [
      earlier,
      inNamespace('ConfigMap', 'bystander'),
      inNamespace('Secret', 'sh.helm.release.v1.parity-2.v1'),
      inNamespace('ServiceAccount', 'default'),
    ];
    const after = async () =>
      Promise.all(victims.map(async (each) => cluster.kube.delete(await cluster.addressOf(each))));
    assertDifferent(
      await reportWith({ after }),
      'PriorityClass earlier: Helm has it, helmq not',
      'ConfigMap parity/bystander: Helm has it, helmq not',
      'Secret parity/sh.helm.release.v1.parity-2.v1: Helm has it, helmq not',
      'ServiceAccount parity/default: created at setup under Helm, at upgrade under helmq',
    );
    await cluster.apply(earlier);
  });
});
