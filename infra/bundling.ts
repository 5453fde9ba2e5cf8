import type { BuildOptions } from 'esbuild';

/** How helmq is bundled for Node, in Lambda and in the archive alike. */
export const nodeBundle = {
  outExtension: { '.js': '.mjs' },
  bundle: true,
  // What is imported lazily is then not even parsed in a cold start.
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node24',
  mainFields: ['module', 'main'],
  minify: true,
  banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
  logLevel: 'error',
} satisfies BuildOptions;
