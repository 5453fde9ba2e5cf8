// `helmq diff --base` on a one-line change in a Git repository, with its chart cached.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Files, metadataOf, startRepository } from '../support/chart-servers.ts';
import { fromRepository, helmRelease, helmRepository } from '../support/flux.ts';
import { writeFiles } from '../support/operators.ts';
import { diffBase, fluxKustomization, kustomization, yaml } from '../support/repositories.ts';
import { secondsFor } from './measure.ts';
import { record, type Results } from './report.ts';
import type { BenchOptions } from './stage.ts';

export function review(options: BenchOptions) {
  const path = process.env.HELMQ_BENCH_PODINFO;
  return path ? measure(readFileSync(path), options) : 'set HELMQ_BENCH_PODINFO to the packaged podinfo chart';
}

async function measure(chart: Buffer, { releases, runs }: BenchOptions) {
  const [results, server] = [new Map() as Results, await startRepository()];
  const root = mkdtempSync(join(tmpdir(), 'helmq-bench-'));
  server.add(chart);
  const source = helmRepository('flux-system', 'charts', server.url);
  const names = Array.from({ length: releases / 2 }, (_, index) => `app-${index}`);
  const from = fromRepository(source, 'podinfo', { version: metadataOf(chart).version });
  const release = (name: string, replicaCount: number) => ({
    [`apps/${name}/release.yaml`]: yaml(helmRelease('apps', name, { ...from, values: { replicaCount } })),
  });
  const patches = [{ target: { kind: 'HelmRelease' }, patch: yaml(helmRelease('apps', 'any', { timeout: '10m' })) }];
  const layouts = {
    'one Kustomization': [fluxKustomization('apps', './apps', { patches })],
    'a Kustomization each': names.map((name) => fluxKustomization(name, `./apps/${name}`, { patches })),
  };
  try {
    for (const [layout, kustomizations] of Object.entries(layouts)) {
      const files: Files = { 'cluster/all.yaml': yaml(source, ...kustomizations) };
      for (const name of names)
        Object.assign(files, release(name, 1), {
          [`apps/${name}/kustomization.yaml`]: kustomization({ resources: ['release.yaml'] }),
        });
      const folder = writeFiles(join(root, layout), files);
      for (const args of [
        ['init', '-q'],
        ['add', '.'],
        ['commit', '-qm', 'First'],
      ])
        execFileSync('git', ['-C', folder, '-c', 'user.name=a', '-c', 'user.email=a@example.invalid', ...args]);
      writeFiles(folder, release('app-7', 2));
      const once = async () =>
        assert.match((await diffBase(join(root, 'cache'), 'HEAD', folder)).stderr, / 1 changed, 0 would fail/);
      await once();
      for (let run = 0; run < runs; run++)
        record(results, `${names.length} releases, ${layout}`, { seconds: await secondsFor(once) });
    }
  } finally {
    await server.stop();
    rmSync(root, { recursive: true, force: true });
  }
  return results;
}
