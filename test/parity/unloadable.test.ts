// The Helm CLI gives no reason for these refusals, so helmq finds it first. It must refuse nothing that Helm takes.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { packChart } from '../support/chart-servers.ts';
import { fails, inline, openSources, template } from '../support/sources.ts';

const limit = 5 * 2 ** 20;
const { get } = openSources({ maxUnpackedMib: 200 });
const twentyFull = Object.fromEntries(Array.from({ length: 20 }, (_, index) => [`${index}.bin`, Buffer.alloc(limit)]));

for (const [what, files, cause] of [
  ['a large file', { 'db/dump.sql': Buffer.alloc(limit + 1) }, /"db\/dump.sql" takes 5121 KiB, past .*\.helmignore/],
  ['a name that starts with two dots', { '..data/a': '' }, /"\.\.data\/a" to lie outside the chart/],
  ['too much in all', twentyFull, /past Helm's limit of 100 MiB/],
]) {
  test(`the cause names ${what}`, async (t) => {
    const archive = packChart(files);
    await assert.rejects(template(t, archive), /unable to load chart archive/);
    await fails(get(inline(archive)), 'Permanent', cause);
  });
}

test('a file at the limit, and two dots further down, are no fault', async (t) => {
  const files = {
    'a.bin': Buffer.alloc(limit),
    'b/..c': '',
    'templates/a.yaml': 'size: {{ len (.Files.Get "a.bin") }}',
  };
  const { archive } = await get(inline(files));
  assert.match(await template(t, archive), /size: 5242880/);
});
