// `npm run parity -- FOLDER|ARCHIVE...` holds helmq to the Helm CLI on whole charts. See docs/helm-parity.md.
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { parseDocument } from 'yaml';
import { messageOf } from '../../lib/failures/failure.ts';
import { parseVersion } from '../../lib/sources/versions.ts';
import { splitYamlDocuments } from '../../lib/yaml/yaml.ts';
import { metadataOf, packChart, unpackChart } from '../support/chart-servers.ts';
import { TestCluster } from '../support/cluster.ts';
import { runChart, runWithHelm } from '../support/parity/chart-run.ts';
import { withHelmq } from '../support/parity/installers.ts';
import { reportOn } from '../support/parity/report.ts';
import { judge } from '../support/parity/verdict.ts';

const stockValues = join(import.meta.dirname, 'chart-values');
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

async function main(paths: string[]) {
  if (paths.length === 0) throw new Error('usage: npm run parity -- FOLDER|ARCHIVE...');
  // npm runs a script in the package's folder, and says in INIT_CWD where it was called.
  const archives = paths.flatMap((path) => archivesIn(resolve(process.env.INIT_CWD ?? '', path)));
  try {
    await cluster.start();
    await cluster.init();
    for (const path of archives)
      await compareArchive(path).catch((error) => show({ text: `FAILED ${path}: ${messageOf(error)}\n`, exitCode: 1 }));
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
    const helm = await runWithHelm(cluster, deployments);
    const helmq = await runChart(cluster, withHelmq, deployments);
    show(reportOn(`${label} ${version}`, judge([...helm, helmq]), Boolean(process.env.HELMQ_TEST_LOG)));
  }
}

function show({ text, exitCode }: { text: string; exitCode: number }) {
  console.log(text);
  process.exitCode ||= exitCode;
}

await main(process.argv.slice(2)).catch((error) => {
  console.error(messageOf(error));
  process.exitCode = 2;
});
