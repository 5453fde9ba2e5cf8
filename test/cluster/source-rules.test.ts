import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { basic, chartYaml, packChart, startRepository } from '../support/chart-servers.ts';
import { echoChart, helmChart, secret } from '../support/charts.ts';
import { useCluster } from '../support/cluster.ts';
import * as flux from '../support/flux.ts';
import { startRegistry } from '../support/registry-server.ts';
import { stopping } from '../support/sources.ts';

// No failure is tried again by the clock while the tests run.
const cluster = useCluster({ retryDelay: '1h' });

const app = (version: string) => packChart({ ...echoChart, 'Chart.yaml': chartYaml('app', version) });

describe('how each kind of resource chooses and checks its chart', { concurrency: 3 }, () => {
  test('the annotation that the hint names allows a wrong digest, for that resource alone', async (t) => {
    const [ns, server] = [await cluster.namespace(), await stopping(t, startRepository())];
    server.add(app('1.0.0'), { digest: '0'.repeat(64) });
    const source = await cluster.apply(flux.helmRepository(ns, 'charts', server.url));
    for (const [kind, make] of Object.entries({
      k3s: (name) => helmChart(ns, name, undefined, { repo: server.url, chart: 'app' }),
      flux: (name) => flux.helmRelease(ns, name, flux.fromRepository(source, 'app')),
    })) {
      const allowed = await cluster.apply(make(kind));
      const { hint, inputs } = await cluster.failed(allowed, /but the repository's index gives/, 'Permanent');
      const [, name = '', value] = /annotate this resource with (\S+)=(\S+)$/.exec(hint)!;
      await cluster.patch(allowed, { metadata: { annotations: { [name]: value } } });
      const { state } = await cluster.ready(allowed, 1);
      assert.notEqual(state.attempt.inputs, inputs, 'new inputs wait for no recheck');
      await cluster.failed(await cluster.apply(make(`${kind}-other`)), /but the repository's index gives/, 'Permanent');
    }
  });

  test('a HelmRelease takes the latest build of a version, and a HelmChart the first in the index', async (t) => {
    const [ns, server] = [await cluster.namespace(), await stopping(t, startRepository())];
    for (const build of [8, 9]) server.add(app(`1.0.0+${build}`), { created: `2024-01-0${build}T00:00:00Z` });
    const source = await cluster.apply(flux.helmRepository(ns, 'charts', server.url));
    for (const [resource, version] of [
      [flux.helmRelease(ns, 'flux', flux.fromRepository(source, 'app', { version: '1.x' })), '1.0.0+9'],
      [helmChart(ns, 'k3s', undefined, { repo: server.url, chart: 'app', version: '1.x' }), '1.0.0+8'],
    ]) {
      assert.equal((await cluster.ready(await cluster.apply(resource))).state.revisions[0].chartVersion, version);
    }
  });

  test('an OCIRepository logs in by path, from either type of Secret', async (t) => {
    const ns = await cluster.namespace();
    const registry = await stopping(t, startRegistry({ authorization: basic('team', 'hunter22') }));
    registry.push('team/app', app('1.0.0'));
    const auths = {
      [registry.host]: { username: 'anyone', password: 'hunter22' },
      [`${registry.host}/team`]: { username: 'team', password: 'hunter22' },
    };
    for (const [name, config] of Object.entries({ dockerconfigjson: { auths }, dockercfg: auths })) {
      await cluster.apply(secret(ns, name, { [`.${name}`]: JSON.stringify(config) }));
      const spec = { ref: { tag: '1.0.0' }, secretRef: { name } };
      const source = await cluster.apply(flux.ociRepository(ns, name, `oci://${registry.host}/team/app`, spec));
      await cluster.ready(await cluster.apply(flux.helmRelease(ns, name, flux.fromRegistry(source))));
    }
  });
});
