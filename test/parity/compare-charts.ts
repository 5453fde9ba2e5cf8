// `npm run parity -- FOLDER|ARCHIVE...` holds helmq to the Helm CLI on whole charts. See docs/helm-parity.md.
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { parseDocument } from 'yaml';
import { messageOf } from '../../lib/failures/failure.ts';
import { changedPaths } from '../../lib/util/json-diff.ts';
import { parseVersion } from '../../lib/sources/versions.ts';
import { splitYamlDocuments } from '../../lib/yaml/yaml.ts';
import { metadataOf, packChart, unpackChart } from '../support/chart-servers.ts';
import { TestCluster } from '../support/cluster.ts';
import { type Deployment, runChart, withHelm, withHelmq } from '../support/parity/chart-run.ts';
import { differences, type Snapshot } from '../support/parity/snapshot.ts';

const stockValues = join(import.meta.dirname, 'chart-values');
const steps = ['install', 'upgrade', 'uninstall'];
const linesShown = 30;
const cluster = new TestCluster();

function archivesIn(path: string) {
  if (!existsSync(path)) throw new Error(`there is no folder or archive ${path}`);
  if (!statSync(path).isDirectory()) return [path];
  const names = readdirSync(path).filter((name) => name.endsWith('.tgz'));
  if (names.length === 0) throw new Error(`${path} holds no packaged chart (*.tgz)`);
  return names.sort().map((name) => join(path, name));
}

/** One run for each `CHART.yaml` or `CHART.VARIANT.yaml`. Its first document is the install's values, its last the upgrade's. */
function variantsOf(chart: string, folder: string) {
  const filesIn = (place: string) =>
    readdirSync(place)
      .filter((name) => name.startsWith(`${chart}.`) && name.endsWith('.yaml'))
      .map((name) => ({ label: name.slice(0, -'.yaml'.length), text: readFileSync(join(place, name), 'utf8') }));
  const found = [filesIn(folder), filesIn(stockValues)].find((files) => files.length > 0);
  return (found ?? [{ label: chart, text: '' }]).map(({ label, text }) => {
    const documents = splitYamlDocuments(text).map((document) => document.text);
    return { label, install: documents[0] ?? '', upgrade: documents.at(-1) ?? '' };
  });
}

function withNextVersion(archive: Buffer) {
  const files = unpackChart(archive);
  const metadata = parseDocument(String(files['Chart.yaml']));
  const [major, minor, patch] = parseVersion(metadataOf(archive).version)?.numbers ?? [0n, 0n, 0n];
  metadata.set('version', `${major}.${minor}.${patch + 1n}`);
  return packChart({ ...files, 'Chart.yaml': String(metadata) });
}

/** A field is masked only if Helm's two runs disagree on it. */
function compare(first: Snapshot, second: Snapshot, helmq: Snapshot) {
  const masked = changedPaths(first, second);
  const isMasked = (path: string[]) => masked.some((mask) => mask.every((key, index) => key === path[index]));
  const paths = changedPaths(first, helmq).filter((path) => !isMasked(path));
  const objects = Object.keys(first).filter((key) => !key.startsWith('revision ') && key !== 'Namespace parity').length;
  return { objects, masked, faults: differences(first, helmq, paths) };
}

async function matches(deployments: Deployment[]) {
  const first = await runChart(cluster, withHelm, deployments);
  const second = await runChart(cluster, withHelm, deployments);
  const helmq = await runChart(cluster, withHelmq, deployments);
  const results = steps.map((step, index) => ({ step, ...compare(first[index], second[index], helmq[index]) }));
  for (const { step, objects, masked, faults } of results) {
    console.log(`  ${step}: ${objects} objects, ${masked.length} fields masked, ${faults.length} differences`);
    if (process.env.HELMQ_TEST_LOG) for (const path of masked) console.log(`    masked: ${path.join(' ')}`);
    for (const line of faults.slice(0, linesShown)) console.log(`    ${line}`);
  }
  return results.every(({ faults }) => faults.length === 0);
}

async function main(paths: string[]) {
  if (paths.length === 0) throw new Error('usage: npm run parity -- FOLDER|ARCHIVE...');
  // npm runs a script in the package's folder, and says in INIT_CWD where it was called.
  const archives = paths.flatMap((path) => archivesIn(resolve(process.env.INIT_CWD ?? '', path)));
  try {
    await cluster.start();
    await cluster.init();
    await cluster.runHelmq();
    for (const path of archives)
      await compareArchive(path).catch((error) => report(false, `${path}: ${messageOf(error)}`));
  } finally {
    await cluster.stop();
  }
}

async function compareArchive(path: string) {
  const archive = readFileSync(path);
  const { name, version } = metadataOf(archive);
  for (const { label, install, upgrade } of variantsOf(name, dirname(path))) {
    console.log(`${label} ${version}`);
    const deployments = [
      { archive, values: install },
      { archive: withNextVersion(archive), values: upgrade },
    ];
    report(await matches(deployments), `${label} ${version}`);
  }
}

function report(passed: boolean, subject: string) {
  console.log(`${passed ? 'MATCH' : 'FAILED'} ${subject}\n`);
  if (!passed) process.exitCode = 1;
}

await main(process.argv.slice(2)).catch((error) => {
  console.error(messageOf(error));
  process.exitCode = 2;
});
