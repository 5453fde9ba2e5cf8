import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { echoChart } from '../support/charts.ts';
import { type Obj, useCluster } from '../support/cluster.ts';
import { configMap, useReleases } from '../support/flux.ts';
import { diff } from '../support/inspect.ts';
import { crdOf } from '../support/widgets.ts';

const cluster = useCluster();
const scene = useReleases(cluster);

const upgrade = { crds: 'CreateReplace' };
// With one version, the webhook is never called.
const conversion = {
  strategy: 'Webhook',
  webhook: { conversionReviewVersions: ['v1'], clientConfig: { url: 'https://127.0.0.1:1/' } },
};

/** A chart whose version 3 drops an annotation and a short name of version 2's CRD. */
async function crdScene() {
  const { ns, publish, chart, ...rest } = await scene(echoChart);
  const plain = crdOf(`${ns}.example.com`);
  const old = {
    ...plain,
    metadata: { ...plain.metadata, annotations: { dropped: 'yes' } },
    spec: { ...plain.spec, names: { ...plain.spec.names, shortNames: ['old'] } },
  };
  publish('2.0.0', { ...echoChart, 'crds/a.json': JSON.stringify(old) });
  publish('3.0.0', { ...echoChart, 'crds/a.json': JSON.stringify(plain) });
  const address = await cluster.addressOf(plain);
  // Helm's manager stands for another release that has the CRD among its templates.
  const writeAsOthers = () =>
    cluster.kube.patch(
      address,
      'merge',
      { metadata: { annotations: { theirs: 'yes' } }, spec: { conversion } },
      { fieldManager: 'helm' },
    );
  const left = async () => {
    const { metadata, spec } = await cluster.get(plain);
    return [metadata.annotations, spec.names.shortNames, spec.conversion.strategy];
  };
  return { ...rest, old, address, writeAsOthers, left, first: chart('2.0.0'), second: chart('3.0.0') };
}

describe("a HelmRelease's crds/", { concurrency: 4 }, () => {
  for (const wasCreated of [false, true]) {
    test(`CreateReplace keeps what others wrote and drops what the chart did, of a CRD ${wasCreated ? 'created client' : 'applied server'}-side`, async () => {
      const { apply, release, old, address, writeAsOthers, left, first, second } = await crdScene();
      if (wasCreated) await cluster.kube.create(address, old, { fieldManager: 'helm-controller' });
      await cluster.ready(await apply(first), 1);
      await writeAsOthers();

      const { changes, limits } = await diff(cluster, release({ ...second, upgrade }));
      const predicted = changes.map(({ diff: text }: Obj) => text).join('\n');
      assert.doesNotMatch(predicted, /^-.*(theirs|Webhook)/m);
      assert.match(wasCreated ? limits.join() : predicted, wasCreated ? /was written client-side/ : /^-.*dropped/m);

      await cluster.ready(await apply({ ...second, upgrade }), 2);
      assert.deepEqual(await left(), [{ theirs: 'yes' }, undefined, 'Webhook']);
    });
  }

  test('CreateReplace replaces it whole in a release that is applied client-side', async () => {
    const { apply, writeAsOthers, left, first, second } = await crdScene();
    await cluster.ready(await apply({ ...first, install: { serverSideApply: false } }), 1);
    await writeAsOthers();
    await cluster.ready(await apply({ ...second, upgrade }), 2);
    assert.deepEqual(await left(), [undefined, undefined, 'None']);
  });

  test('a CRD gets the origin labels alone, and any other kind there is ignored', async () => {
    const crd = crdOf('labelled.example.com');
    const stray = JSON.stringify(configMap('', 'stray', {}));
    const { ns, apply } = await scene({ ...echoChart, 'crds/a.json': JSON.stringify(crd), 'crds/b.json': stray });
    await cluster.ready(await apply({ commonMetadata: { labels: { team: 'a' } } }), 1);
    assert.deepEqual((await cluster.get(crd)).metadata.labels, {
      'helm.toolkit.fluxcd.io/name': 'app',
      'helm.toolkit.fluxcd.io/namespace': ns,
    });
    assert.equal(await cluster.find('ConfigMap', ns, 'stray'), undefined);
  });
});
