import { execFileSync } from 'node:child_process';
import { chmodSync, readdirSync, statSync } from 'node:fs';
import { dirname, extname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { AssetHashType, DockerImage } from 'aws-cdk-lib';
import { Architecture, Code } from 'aws-cdk-lib/aws-lambda';
import { buildSync } from 'esbuild';
import { copyWatches } from '../lib/dialects/watches.ts';
import { nodeBundle } from './bundling.ts';

// TypeScript in a checkout, and JavaScript in the package.
const entry = fileURLToPath(new URL(`../functions/index${extname(import.meta.url)}`, import.meta.url));

/** Relative to the function's folder, which is where Lambda starts it. */
export const shippedWatches = 'watches/watches.yaml';

/** An asset that `fill` makes on this machine. The CDK skips that for a stack that it is not asked for. */
function builtLocally(inputs: Record<string, string>, fill: (folder: string) => void): Code {
  return Code.fromAsset(dirname(entry), {
    assetHashType: AssetHashType.OUTPUT,
    bundling: {
      // Required, and never used: `tryBundle` succeeds or throws.
      image: DockerImage.fromRegistry('scratch'),
      // The CDK takes two assets with the same options for one.
      environment: inputs,
      local: {
        tryBundle(folder) {
          fill(folder);
          makeReadable(folder);
          return true;
        },
      },
    },
  });
}

/** Lambda runs as a user who owns none of the files. */
function makeReadable(folder: string): void {
  for (const name of readdirSync(folder, { recursive: true, encoding: 'utf8' })) {
    const path = join(folder, name);
    chmodSync(path, statSync(path).mode & 0o100 ? 0o755 : 0o644);
  }
}

/** The bundle of every function, with the charts of a watches.yaml. */
export function functionCode(watches: string | undefined): Code {
  return builtLocally({ watches: watches ? resolve(watches) : '' }, (folder) => {
    buildSync({ ...nodeBundle, absWorkingDir: dirname(entry), entryPoints: [entry], outdir: folder });
    if (watches) copyWatches(watches, join(folder, dirname(shippedWatches)));
  });
}

/** Helm and kustomize in `bin/`, which Lambda puts on PATH. */
export function layerCode(architecture: Architecture): Code {
  const cpu = architecture.name === Architecture.ARM_64.name ? 'arm64' : 'x64';
  return builtLocally({ cpu }, (folder) => {
    const program = fileURLToPath(import.meta.resolve('#layer'));
    execFileSync(process.execPath, [program, cpu, folder], { stdio: ['ignore', 2, 2] });
  });
}
