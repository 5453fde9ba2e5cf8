import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { resourcesOf, templateIn } from '../support/aws/template.ts';
import { echoChart } from '../support/charts.ts';
import { writeFiles, writeWatches } from '../support/operators.ts';

const root = join(import.meta.dirname, '../..');
const scratch = mkdtempSync(join(tmpdir(), 'helmq-package-'));
const clone = join(scratch, 'clone');
after(() => rmSync(scratch, { recursive: true, force: true }));

// Nothing of the checkout may be found, through PATH or through the variables that `npm run` sets.
const PATH = process.env.PATH.split(':').filter((folder) => !folder.includes('node_modules'));
const inherited = Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|config_local)/.test(name));
const env = { ...Object.fromEntries(inherited), PATH: PATH.join(':') };

async function run(cwd, program, ...args) {
  try {
    return (await promisify(execFile)(program, args, { cwd, env, maxBuffer: Infinity })).stdout;
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`, { cause: error });
  }
}

// A repository of the working tree as it is, with its uncommitted changes.
before(async () => {
  const files = (await run(root, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard')).split('\0');
  for (const file of files.filter((name) => name && existsSync(join(root, name)))) {
    cpSync(join(root, file), join(clone, file));
  }
  const settings = ['-c', 'user.name=test', '-c', 'user.email=test@example.invalid', '-c', 'commit.gpgsign=false'];
  await run(clone, 'git', 'init');
  await run(clone, 'git', 'add', '.');
  await run(clone, 'git', ...settings, 'commit', '--quiet', '--message=Snapshot');
});

async function installAndRunDemo(name, source) {
  const project = join(scratch, name);
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), '{"private": true}');
  await run(project, 'npm', 'install', '--prefer-offline', source);
  assert.equal(existsSync(join(project, 'node_modules/helmq/lib')), false);
  assert.match(await run(project, join(project, 'node_modules/.bin/helmq'), 'demo', '--exit'), /template-error/);
  const assets = pathToFileURL(join(project, 'node_modules/helmq/dist/lib/ui/assets.js'));
  const script = `console.log(String((await (await import('${assets}')).loadAssets()).get('/app.js').body))`;
  assert.match(await run(project, process.execPath, '--input-type=module', '--eval', script), /Dead letters/);
}

test('the demo passes when installed from a git+file URL', () =>
  installAndRunDemo('from-git', `git+${pathToFileURL(clone)}`));

let packing;

/** Resolves with the file that `npm pack` makes. */
function packed() {
  return (packing ??= (async () => {
    await run(clone, 'npm', 'ci', '--include=dev', '--prefer-offline');
    const [{ filename }] = JSON.parse(await run(clone, 'npm', 'pack', '--json'));
    return join(clone, filename);
  })());
}

test('the demo passes when installed from `npm pack`', async () => installAndRunDemo('from-pack', await packed()));

test('a CDK app imports the construct from the packed package, and synthesises it with releases', async () => {
  const project = writeFiles(join(scratch, 'cdk-app'), {
    // CommonJS, as `cdk init` makes it.
    'package.json': '{"private": true}',
    'app.ts': `import { App, Stack } from 'aws-cdk-lib';
      import { Asset } from 'aws-cdk-lib/aws-s3-assets';
      import * as everything from 'helmq';
      import { Helmq, type HelmqProps, type ReleaseProps } from 'helmq';
      // @ts-expect-error A duration is text.
      export const wrong: HelmqProps = { cluster: 'demo', renderTimeout: 30 };
      const app = new App({ outdir: 'cdk.out', context: { 'aws:cdk:enable-asset-metadata': true } });
      const helmq = new Helmq(new Stack(app, 'Platform'), 'Helmq', { cluster: 'demo', renderTimeout: '30s', watches: 'watches.yaml' });
      const local: ReleaseProps = { chartAsset: new Asset(helmq, 'Chart', { path: 'helm-charts/Echo' }), values: { topic: helmq.topic.topicArn } };
      const first = helmq.addRelease('Local', local);
      helmq.addCluster('second', { sweep: '1h' }).addRelease('Web', { chart: 'web', repository: 'https://charts.invalid' }).node.addDependency(first);
      app.synth();
      console.log(Object.keys(everything).filter((name) => name !== 'default').join());`,
  });
  writeWatches(project, { Echo: { chart: echoChart } });
  const { devDependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const own = ['aws-cdk-lib', 'constructs', 'typescript', '@types/node'].map(
    (name) => `${name}@${devDependencies[name]}`,
  );
  await run(project, 'npm', 'install', '--prefer-offline', await packed(), ...own);
  await run(project, 'node_modules/.bin/tsc', '--strict', '--skipLibCheck', '--module', 'nodenext', 'app.ts');
  assert.equal(await run(project, 'env', 'CDK_DOCKER=/bin/false', 'node', 'app.js'), 'Helmq\n');

  const assembly = join(project, 'cdk.out');
  assert.equal(JSON.parse(readFileSync(join(assembly, 'manifest.json'), 'utf8')).missing, undefined);
  const [local, web] = resourcesOf(templateIn(assembly), 'Custom::HelmqRelease');
  assert.deepEqual([local.Properties.Release, web.Properties.Cluster], ['app', 'second']);
  assert.ok(web.DependsOn.includes(local.id));
  const assetOf = (type) => join(assembly, resourcesOf(templateIn(assembly), type)[0].Metadata['aws:asset:path']);
  const [code, layer] = [assetOf('AWS::Lambda::Function'), assetOf('AWS::Lambda::LayerVersion')];
  assert.match(await run(layer, 'bin/helm', 'version', '--short'), /^v4\./);
  assert.ok(existsSync(join(code, 'watches/charts/echo.apps.example.com/templates/echo.yaml')));
  const listExports = "console.log(Object.keys(await import('./index.mjs')).join())";
  const queues = { queueUrl: 'http://127.0.0.1:1/work', deadLetterUrl: 'http://127.0.0.1:1/dead' };
  // Loading it clears helmq's folders out of the temporary one.
  const load = [
    `TMPDIR=${project}`,
    `HELMQ_DEPLOYMENT=${JSON.stringify({ name: 'demo', queues })}`,
    'node',
    '--input-type=module',
    '--eval',
    listExports,
  ];
  assert.equal(await run(code, 'env', ...load), 'deadLetters,init,reconcile,releases,watch\n');
  const [mib] = (await run(assembly, 'du', '--summarize', '--block-size=1M', '.')).split('\t');
  assert.ok(Number(mib) < 250, `Lambda takes 250 MiB unzipped, and these are ${mib}`);
});
