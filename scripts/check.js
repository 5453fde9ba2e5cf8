// The linter, the formatter, the type checker and the tests: `node scripts/check.js TASK [PATH...] [--FLAG...]`.
import { existsSync, readdirSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { exitWithMessage, run, say, SetupError } from '../bin/process.js';
import { everyTool, isolatedEnvironment, root, setUp } from './setup.js';

/** @typedef {{ name: string, program: string, args: string[] }} Step */

const code = ['{bin,scripts,lib,functions,infra,test}/**/*.{js,ts,tsx,css,html}', '*.js'];
const sideBySide = ['--test-concurrency=3', '--test-global-setup=./test/support/control-planes.ts'];
// Started last, it would leave a core idle for minutes.
const longestFile = join('test', 'parity', 'cases.test.ts');
const testTimeoutMs = 20 * 60_000;

/** @type {Step[]} */
const lint = [
  { name: 'eslint', program: 'eslint', args: ['.'] },
  { name: 'prettier', program: 'prettier', args: ['--check', '--log-level=warn', ...code] },
  { name: 'types', program: 'tsc', args: ['--noEmit'] },
  { name: 'types of bin and scripts', program: 'tsc', args: ['--project', 'scripts'] },
  { name: 'types of the page', program: 'tsc', args: ['--project', 'lib/ui/page'] },
];

/** @param {string} path */
function testFilesIn(path) {
  if (!existsSync(path)) throw new SetupError(`there is no test file or folder ${path}`);
  if (!statSync(path).isDirectory()) return [path];
  const names = readdirSync(path, { recursive: true, encoding: 'utf8' });
  return names.filter((name) => name.endsWith('.test.ts')).map((name) => join(path, name));
}

/**
 * @param {string[]} paths
 * @param {string[]} flags
 * @returns {Step}
 */
function tests(paths, flags) {
  // Node sorts the files, and an absolute path comes first.
  const files = paths.flatMap(testFilesIn).map((file) => (file === longestFile ? resolve(file) : file));
  // Given no file, Node would look for tests everywhere.
  if (files.length === 0) throw new SetupError(`there are no tests in ${paths.join(', ')}`);
  const options = ['--test', '--test-reporter=spec', `--test-timeout=${testTimeoutMs}`];
  return { name: paths.join(', '), program: 'node', args: [...options, ...flags, ...files] };
}

/**
 * Stages run in order, and the steps of a stage side by side.
 * @param {string | undefined} task
 * @param {string[]} args
 * @returns {Step[][]}
 */
function stagesOf(task, args) {
  const flags = args.filter((arg) => arg.startsWith('-'));
  const paths = args.filter((arg) => !arg.startsWith('-'));
  if (task === 'lint') return [lint];
  if (task === 'format')
    return [[{ name: 'prettier', program: 'prettier', args: ['--write', '--log-level=warn', ...code] }]];
  if (task === 'slow') return [[tests(paths.length > 0 ? paths : ['test/slow'], ['--test-concurrency=1', ...flags])]];
  if (paths.length > 0) return [[tests(paths, [...sideBySide, ...flags])]];
  // Starting a process for each of these files would take longer than their tests do.
  const fast = tests(['test/simulation', 'test/unit'], ['--test-isolation=none', ...flags]);
  if (task === 'fast') return [[fast]];
  if (task !== 'test') throw new SetupError('the tasks are lint, format, test, fast and slow');
  return [[...lint, fast], [tests(['test/cluster', 'test/parity', 'test/infra'], [...sideBySide, ...flags])]];
}

async function main() {
  const [task, ...args] = process.argv.slice(2);
  process.chdir(root);
  const stages = stagesOf(task, args);
  await setUp(task === 'lint' || task === 'format' ? [] : everyTool);
  // Each test file is a process that would compile the same modules again.
  const env = { ...isolatedEnvironment(), NODE_COMPILE_CACHE: join(root, 'node_modules', '.cache', 'node') };
  let interrupted = false;
  // Node's test runner answers a signal with an ordinary failure, after which the next stage would start.
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => (interrupted = true));
  const failed = [];
  for (const steps of stages) {
    say(`running ${steps.map(({ name }) => name).join(', ')}`);
    const endings = await Promise.all(steps.map(({ program, args }) => run(program, args, { env })));
    if (interrupted) throw new SetupError('interrupted');
    failed.push(...steps.filter((_, index) => endings[index]?.code !== 0));
  }
  if (failed.length > 0) throw new SetupError(`failed: ${failed.map(({ name }) => name).join('; ')}`);
}

await main().catch(exitWithMessage);
