// Bundles the CLI for the archive: `node infra/archive/bundle.ts FOLDER`.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build, type Plugin } from 'esbuild';
import { loadAssets } from '../../lib/ui/assets.ts';
import { nodeBundle } from '../bundling.ts';

const root = join(import.meta.dirname, '../..');

/** The archive has neither esbuild nor a control plane, so the page is built beforehand and the demo is left out. */
async function replacements(): Promise<Plugin> {
  const page = [...(await loadAssets())].map(([path, { type, body }]) => [path, type, Buffer.from(body).toString()]);
  const modules = new Map([
    [
      join(root, 'lib/ui/assets.ts'),
      `export const loadAssets = async () =>
        new Map(${JSON.stringify(page)}.map(([path, type, text]) => [path, { type, body: Buffer.from(text) }]));`,
    ],
    [
      join(root, 'lib/cli/demo.ts'),
      "export function runDemo() { throw new Error('this archive has no control plane: run npm start in a checkout'); }",
    ],
  ]);
  return {
    name: 'replacements',
    setup: (bundler) =>
      bundler.onLoad({ filter: /(assets|demo)\.ts$/ }, ({ path }) =>
        modules.has(path) ? { contents: modules.get(path) } : undefined,
      ),
  };
}

function licencesOf(inputs: string[]): string {
  const packages = new Set(inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  const sections = [...packages].sort().map((folder) => {
    const read = (name: string): string => readFileSync(join(root, folder, name), 'utf8');
    const { name, version, license } = JSON.parse(read('package.json')) as Record<string, string>;
    const texts = readdirSync(join(root, folder)).filter((file) => /^(licen[cs]e|notice)(\.\w+)?$/i.test(file));
    return [`${name} ${version} (${license})`, ...texts.map(read)].join('\n\n');
  });
  return sections.join(`\n${'-'.repeat(80)}\n`);
}

const [outdir = ''] = process.argv.slice(2);
const { metafile } = await build({
  ...nodeBundle,
  absWorkingDir: root,
  entryPoints: ['lib/cli/main.ts'],
  outdir,
  plugins: [await replacements()],
  metafile: true,
});
const { name, version } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')) as Record<string, string>;
writeFileSync(join(outdir, 'package.json'), JSON.stringify({ name, version }));
// The page's library is bundled with the page.
writeFileSync(join(outdir, 'LICENSES.txt'), licencesOf([...Object.keys(metafile.inputs), 'node_modules/preact']));
