// The real Helm makes each release, and the store refuses it before any request.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { ReleaseStore } from '../../lib/helm/storage.ts';
import { runHelm } from '../support/helm-oracle.ts';

const noise = (kib: number) => randomBytes(kib * 768).toString('base64');
const configMap = (name: string, text: string) =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\ndata: {a: "${text}"}\n`;
const many = (count: number, entry: (index: number) => [string, unknown]) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => entry(index)));
const advice = "; Helm stores every file of a chart, so list those that it does not need in the chart's .helmignore";

const cases: [files: object, expected: string][] = [
  [{ 'chart/demo.mp4': randomBytes(1_300_000), 'chart/README.md': 'Small.' }, `the file demo.mp4 (N KiB)${advice}`],
  [
    {
      'chart/docs/a/b.png': noise(900),
      'chart/docs/c.md': '',
      'chart/old.tgz': noise(400),
      'chart/zeros': '0'.repeat(3e6),
    },
    `the file docs/a/b.png (N KiB), the file old.tgz (N KiB)${advice}`,
  ],
  [many(200, (index) => [`chart/.git/objects/${index}/x`, noise(6)]), `200 files in .git/objects/ (N KiB)${advice}`],
  [many(4, (index) => [`chart/crds/${index}.yaml`, `# ${noise(300)}`]), '4 files in crds/ (N KiB)'],
  [{ given: `a: ${noise(1200)}` }, "the release's own values (N KiB)"],
  [{ 'chart/values.yaml': `a: ${noise(1200)}` }, 'values.yaml (N KiB)'],
  [{ 'chart/values.schema.json': JSON.stringify({ title: noise(1200) }) }, 'values.schema.json (N KiB)'],
  [
    { 'chart/templates/a.yaml': configMap('a', '{{ randBytes 900000 }}') },
    'what oracle/templates/a.yaml renders (N KiB)',
  ],
  [
    many(3, (index) => [`chart/templates/${index}.yaml`, configMap(`a${index}`, '{{ randBytes 300000 }}')]),
    'the rendered objects (N KiB)',
  ],
];

for (const [files, expected] of cases) {
  test(`the cause of an oversized release names ${expected.replace(advice, '')}`, async () => {
    const args = ['install', 'a', './chart', '--values=given', '--dry-run=client', '--output=json'];
    const release = JSON.parse(await runHelm(args, { given: '', ...files }));
    const store = new ReleaseStore(undefined, { driver: 'secret', name: 'a', storageNamespace: 'default' });
    await assert.rejects(store.prepare(release, {}), ({ message }) => {
      const start = 'the release takes N KiB compressed, past the 1 MiB limit of its Secret: the most room goes to';
      assert.equal(message.replace(/\d+ KiB/g, 'N KiB'), `${start} ${expected}`);
      const [whole, ...parts] = message.match(/\d+(?= KiB)/g).map(Number);
      assert.ok(Math.abs(parts.reduce((sum, part) => sum + part) / whole - 1) < 0.1, message);
      return true;
    });
  });
}
