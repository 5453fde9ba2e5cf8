import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { hintFor } from '../../../lib/failures/hint.ts';
import { createdLast } from '../../../lib/sources/repository/index-file.ts';
import { prereleaseNote, satisfies } from '../../../lib/sources/versions.ts';
import { chartYaml, packChart, startRepository } from '../../support/chart-servers.ts';
import { startGitServer } from '../../support/git-server.ts';
import { startRegistry } from '../../support/registry-server.ts';
import { fails, folderWith, helm, openSources, stopping } from '../../support/sources.ts';

const chartOf = (version) => packChart({ 'Chart.yaml': chartYaml('app', version) });
const asFlux = { rules: { latestBuildWins: true } };

test('the entry that was created last', () => {
  const cases: [created: (string | undefined)[], winner: number][] = [
    [['2024-01-02T00:00:00Z', '2024-01-01T00:00:00Z'], 0],
    [['2024-01-01T00:00:00.0000002Z', '2024-01-01T00:00:00.000000199Z'], 0],
    [['2024-01-01T10:00:00Z', '2024-01-01T11:00:00.5+02:00'], 0],
    [['2024-01-01T00:00:00Z', undefined, 'soon'], 0],
    [['2024-01-01T00:00:00Z', '2024-01-01T00:00:00Z'], 1],
  ];
  for (const [times, winner] of cases) {
    const [first, ...rest] = times.map((created, index) => ({ version: String(index), created }));
    assert.equal(createdLast([first!, ...rest]).version, String(winner), String(times));
  }
});

test("builds of one version in an index: Flux takes the latest, and the rest take the Helm CLI's", async (t) => {
  const repository = await stopping(t, startRepository());
  for (const [version, day] of Object.entries({ '1.0.0+a': 1, '1.0.0+b': 3, '1.0.0+c': 2, '0.9.0': 4 }))
    repository.add(chartOf(version), { created: `2024-01-0${day}T00:00:00Z` });
  const { resolve } = openSources();
  const chosen = async (version, more = {}) => {
    const origin = { type: 'repository', url: repository.url, chart: 'app', version, access: {} } as const;
    return (await resolve(origin, { pollMs: 60_000, ...more })).version;
  };
  const shown = await helm(folderWith(t), 'show', 'chart', 'app', '--repo', repository.url, '--version', '*');
  assert.equal(await chosen('*'), /^version: (.+)/m.exec(shown)![1]);
  assert.equal(await chosen('*', asFlux), '1.0.0+b');
  assert.equal(await chosen('1.0.0', asFlux), '1.0.0+b');
  assert.equal(await chosen('1.0.0+c', asFlux), '1.0.0+c');
});

test('builds of one version in Git: the latest commit wins, and an unchanged tie is not fetched again', async (t) => {
  const server = await stopping(t, startGitServer());
  const { url, git, commit } = server.repository('charts');
  function tag(build: string, year: number) {
    commit({ 'app/Chart.yaml': chartYaml('app', `1.0.0+${build}`) });
    const text = git('cat-file', 'commit', 'HEAD').replace(/^(committer .*>) \d+/m, `$1 ${Date.UTC(year) / 1000}`);
    const store = ['--git-dir', git('rev-parse', '--absolute-git-dir'), 'hash-object', '-wt', 'commit', '--stdin'];
    git('tag', `v1.0.0+${build}`, execFileSync('git', store, { input: `${text}\n`, encoding: 'utf8' }).trim());
  }
  for (const [build, year] of Object.entries({ a: 2021, b: 2023, c: 2022 })) tag(build, year);
  const origin = { type: 'git', url, ref: { semver: '1.x' }, path: 'app', access: {} } as const;
  const { resolve } = openSources();
  const poll = async () => (await sleep(5), await resolve(origin, { pollMs: 1, ...asFlux })).version;
  assert.equal(await poll(), '1.0.0+b');
  server.requests.length = 0;
  assert.equal(await poll(), '1.0.0+b');
  assert.equal(server.requests.length, 2, 'only the refs are listed');
  tag('0', 2024);
  assert.equal(await poll(), '1.0.0+0');
});

test('the rule on prereleases is named only where it is the reason', () => {
  const cases: [version: string, range: string | undefined, isNamed: boolean][] = [
    ['1.15.0-r3', '1.15.x', true],
    ['1.15.0-r3', '1.15.0', true],
    ['1.15.0-r3', undefined, true],
    ['v1.15.0-r3+build', '*', true],
    ['1.15.0-r3', '>=1.0.0 <1.15.0', true],
    ['1.15.0-r3', '2.x-0 || 1.x', true],
    ['1.15.0-r3', '2.x', false],
    ['1.15.0-r3', '>=1.15.0-r4', false],
    ['1.14.0', '1.15.x', false],
  ];
  for (const [version, range, isNamed] of cases) {
    const note = prereleaseNote([version], range);
    assert.equal(note.includes(`${version} is a prerelease`), isNamed, `${version} and ${range}`);
    if (isNamed) assert.ok(satisfies(version, /"(.+)"/.exec(hintFor(note)!)![1]!), 'the hint gives a range that fits');
  }
});

test('a repository, a registry and Git all name the rule on prereleases', async (t) => {
  const [repository, registry] = [await stopping(t, startRepository()), await stopping(t, startRegistry())];
  const { url, git, commit } = (await stopping(t, startGitServer())).repository('charts');
  repository.add(chartOf('1.15.0-r3'));
  registry.push('app', chartOf('1.15.0-r3'));
  commit({
    'app/Chart.yaml': chartYaml('app', '1.15.0-r3'),
    'parent/Chart.yaml': `${chartYaml('parent')}dependencies: [{name: app, version: 1.x, repository: 'file://../app'}]`,
  });
  git('tag', '1.15.0-r3');
  const access = { plainHttp: true };
  const { get } = openSources();
  for (const origin of [
    ...['1.15.x', undefined].flatMap((version) => [
      { type: 'repository', url: repository.url, chart: 'app', version, access } as const,
      { type: 'oci', url: `oci://${registry.host}/app`, ref: { semver: version }, access } as const,
    ]),
    { type: 'git', url, ref: { semver: '1.15.x' }, path: 'app', access } as const,
    { type: 'git', url, ref: {}, path: 'parent', access } as const,
  ]) {
    await fails(get(origin), 'Permanent', /; 1.15.0-r3 is a prerelease, and a range matches one only if .* -0$/);
  }
});
