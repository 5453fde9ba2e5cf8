// test/formats holds what released versions of helmq stored. Add a file for a new version, and never change an old one.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { k3sDialect } from '../../lib/dialects/k3s/dialect.ts';
import { inputsFrom } from '../../lib/inspect/files/inputs.ts';
import { contentDigest, inputsDigest } from '../../lib/release/digests.ts';
import { readHeartbeat } from '../../lib/records/heartbeat.ts';
import { parseSettings } from '../../lib/settings/settings.ts';
import { eventually, type Obj, type TestCluster, useCluster } from '../support/cluster.ts';

function readSample(file: string) {
  const { items } = JSON.parse(readFileSync(new URL(`../formats/${file}`, import.meta.url), 'utf8'));
  const resource = (name: string) =>
    items.find((item: Obj) => item.kind === 'HelmChart' && item.metadata.name === name);
  const stateOf = (name: string) => items.find((item: Obj) => item.record?.key.name === name).record.state;

  async function digestsFor(object: Obj) {
    const { uid, name } = object.metadata;
    const spec = await k3sDialect(parseSettings({})).readSpec(object, inputsFrom([]));
    return [contentDigest({ uid }, spec, stateOf(name).chart.id), inputsDigest({ uid, generation: 1 }, spec)];
  }

  /** Creates the sample's objects in order. Each gets a new UID, so what was derived from the old one is put right. */
  async function recreate(cluster: TestCluster) {
    const renewed = new Map<string, string>();
    for (const item of items) {
      const text = [...renewed].reduce((json, [old, now]) => json.replaceAll(old, now), JSON.stringify(item));
      const created = await create(cluster, JSON.parse(text));
      renewed.set(item.metadata.uid, created.metadata.uid!);
      if (item.kind !== 'HelmChart') continue;
      const digests = await digestsFor(created);
      for (const [index, old] of (await digestsFor(item)).entries()) renewed.set(old, digests[index]!);
    }
  }
  return { items, resource, stateOf, digestsFor, recreate };
}

async function create(cluster: TestCluster, { metadata: { uid, ...metadata }, ...rest }: Obj) {
  const object = { ...rest, metadata };
  return cluster.kube.create(await cluster.addressOf(object), object);
}

/** Runs helmq, and holds it to storing no revision and running no hook. */
async function assertCarriesOn(cluster: TestCluster, resource: (name: string) => Obj) {
  const hookUid = async () => (await cluster.find('batch/v1/Job', 'default', 'waiting-hook')).metadata.uid;
  const hook = await hookUid();
  await cluster.runHelmq();
  for (const name of ['settled', 'waiting']) {
    await eventually(async () => (await cluster.condition(resource(name)))?.status === 'True');
    assert.deepEqual(await cluster.history('default', name), ['1:deployed']);
  }
  assert.equal(await hookUid(), hook);
  await cluster.failed(resource('failed'), /a sample failure/, 'Permanent');
  await cluster.delete(resource('settled'));
  assert.equal(await cluster.find('ConfigMap', 'default', 'settled'), undefined);
}

// The second has the optional fields of ownership and rechecks, and marks on its release Secrets.
for (const file of ['version-1.json', 'version-1-marked.json']) {
  describe(file, () => {
    const cluster = useCluster(false);
    const { resource, stateOf, digestsFor, recreate } = readSample(file);

    test('the same inputs have the digests that they had, so that a new helmq upgrades no release', async () => {
      const { revisions, attempt } = stateOf('settled');
      assert.deepEqual(await digestsFor(resource('settled')), [revisions[0].digest, attempt.inputs]);
    });

    test('a settled release, a dead letter and a rollout in progress all carry on', async () => {
      await cluster.init();
      await recreate(cluster);
      assert.equal((await readHeartbeat(cluster.records))?.formatVersion, 1);
      assert.match((await cluster.helmq('dlq', 'list')).stdout, /failed.*a sample failure/);
      await assertCarriesOn(cluster, resource);
    });
  });
}

describe('version-1-marked.json as a backup', () => {
  const cluster = useCluster(false);
  const { items, resource } = readSample('version-1-marked.json');

  test('carries on from its marks, with every UID new and every record stale', async () => {
    await cluster.init();
    for (const item of items) await create(cluster, item);
    await assertCarriesOn(cluster, resource);
  });
});
