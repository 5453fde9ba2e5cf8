// Compiles the package into dist/. npm runs this when it packs, and when it installs from Git.
import { cpSync, existsSync, rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import { exitWithMessage, runStep, SetupError } from '../bin/process.js';
import { root } from './setup.js';

async function build() {
  const tsc = join(root, 'node_modules', 'typescript', 'bin', 'tsc');
  if (!existsSync(tsc)) {
    throw new SetupError(
      'cannot build without the devDependencies, which npm leaves out under --omit=dev and in a global install from Git. ' +
        'In a clone, run `npm ci --include=dev` and `npm pack`, then install the .tgz file.',
    );
  }
  const dist = join(root, 'dist');
  rmSync(dist, { recursive: true, force: true });
  // `npm test` checks the types.
  await runStep(process.execPath, [tsc, '--noCheck'], { cwd: root });
  for (const folder of ['lib', 'functions', 'infra'].filter((name) => existsSync(join(root, name)))) {
    cpSync(join(root, folder), join(dist, folder), {
      recursive: true,
      dereference: true,
      filter: (path) => !path.endsWith('.ts'),
    });
  }
}

// A checkout runs from its source.
const { npm_command: command, INIT_CWD: startedIn = '' } = process.env;
if (command !== 'ci' || relative(root, startedIn) !== '') await build().catch(exitWithMessage);
