import js from '@eslint/js';
import { defineConfig, globalIgnores } from 'eslint/config';
import typescript from 'typescript-eslint';

// A folder of lib/ may import its own row and the rows below it.
const layers = [
  ['cli'],
  ['ui', 'sandbox', 'uninstall'],
  ['hosts'],
  ['declared'],
  ['alerts', 'operate'],
  ['inspect'],
  ['watcher'],
  ['reconcile'],
  ['dialects'],
  ['rollout'],
  ['records'],
  ['sources'],
  ['helm'],
  ['aws'],
  ['kube'],
  ['queue', 'cel'],
  ['release', 'values', 'failures', 'settings', 'log'],
  ['yaml'],
  ['util'],
];

const importRules = layers.flatMap((row, depth) =>
  row.map((folder) => {
    const above = [...layers.slice(0, depth).flat(), 'infra', ...(folder === 'hosts' ? [] : ['functions'])];
    const patterns = [{ regex: `^(\\.\\./)+(${above.join('|')})/`, message: 'Imports run down the layers.' }];
    if (folder !== 'dialects') {
      patterns.push({ regex: '/dialects/[^/]+/', message: 'Only lib/dialects may know one dialect from another.' });
    }
    return { files: [`lib/${folder}/**/*.ts`], rules: { 'no-restricted-imports': ['error', { patterns }] } };
  }),
);

// The package ships the page as source, and everything around it compiled.
const pageImportsOnlyTypes = {
  files: ['lib/ui/page/*.tsx'],
  rules: {
    '@typescript-eslint/no-restricted-imports': [
      'error',
      {
        patterns: [
          { regex: '^\\.\\./', allowTypeImports: true, message: 'The page shares only types with the server.' },
        ],
      },
    ],
  },
};

// A release's objects and history are deleted in one place, and only on the gate's word.
const forbidding = (selector, message) => ({ 'no-restricted-syntax': ['error', { selector, message }] });
const onlyTheGateDeletes = [
  {
    files: ['lib/{rollout,reconcile,helm}/**/*.ts'],
    ignores: ['lib/rollout/delete.ts'],
    rules: forbidding(
      'MemberExpression[property.name="delete"]:matches([object.name="kube"], [object.property.name="kube"])',
      'Only lib/rollout/delete.ts deletes.',
    ),
  },
  {
    files: ['lib/release/decide/*.ts'],
    ignores: ['lib/release/decide/gate.ts'],
    rules: forbidding('Property[key.name="do"][value.value="delete"]', 'Only the gate may issue a deletion.'),
  },
];

export default defineConfig(
  globalIgnores(['dist', 'build', 'cdk.out']),
  js.configs.recommended,
  typescript.configs.recommended,
  {
    files: ['{lib,functions,infra}/**/*.{ts,tsx}'],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    },
  },
  { rules: { eqeqeq: 'error', '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }] } },
  // tsc checks the names in these.
  { files: ['{bin,scripts}/**/*.js'], rules: { 'no-undef': 'off' } },
  importRules,
  pageImportsOnlyTypes,
  ...onlyTheGateDeletes,
);
