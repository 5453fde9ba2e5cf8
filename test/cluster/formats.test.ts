// test/formats holds what released versions of helmq stored. Add a file for a new version, and never change an old one.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { k3sDialect } from '../../lib/dialects/k3s/dialect.ts';
import { inputsFrom } from '../../lib/inspect/files/inputs.ts';
import { contentDigest } from '../../lib/release/digests.ts';
import { readHeartbeat } from '../../lib/records/heartbeat.ts';
import { parseSettings } from '../../lib/settings/settings.ts';
import { eventually, type Obj, useCluster } from '../support/cluster.ts';

const cluster = useCluster(false);
const { items } = JSON.parse(readFileSync(new URL('../formats/version-1.json', import.meta.url), 'utf8'));
const resource = (name: string) => items.find((item: Obj) => item.kind === 'HelmChart' && item.metadata.name === name);
const stateOf = (name: string) => items.find((item: Obj) => item.record?.key.name === name).record.state;

async function digestFor(object: Obj) {
  const spec = await k3sDialect(parseSettings({})).readSpec(object, inputsFrom([]));
  return contentDigest(object.metadata, spec, stateOf(object.metadata.name).chart.id);
}

/** Creates the sample's objects in order. Each gets a new UID, so what was derived from the old one is put right. */
async function restore() {
  const renewed = new Map<string, string>();
  for (const item of items) {
    const text = [...renewed].reduce((json, [old, now]) => json.replaceAll(old, now), JSON.stringify(item));
    const { uid, ...metadata } = JSON.parse(text).metadata;
    const created = await cluster.kube.create(await cluster.addressOf(item), { ...JSON.parse(text), metadata });
    renewed.set(uid, created.metadata.uid!);
    if (item.kind === 'HelmChart') renewed.set(await digestFor(item), await digestFor(created));
  }
}

test('the same inputs have the digest that they had, so that a new helmq upgrades no release', async () => {
  assert.equal(await digestFor(resource('settled')), stateOf('settled').revisions[0].digest);
});

test('a settled release, a dead letter and a rollout in progress all carry on from version 1', async () => {
  await cluster.init();
  await restore();
  assert.equal((await readHeartbeat(cluster.records))?.formatVersion, 1);
  assert.match((await cluster.helmq('dlq', 'list')).stdout, /failed.*a sample failure/);

  await cluster.runHelmq();
  for (const name of ['settled', 'waiting']) {
    await eventually(async () => (await cluster.condition(resource(name)))?.status === 'True');
    assert.deepEqual(await cluster.history('default', name), ['1:deployed']);
  }
  await cluster.failed(resource('failed'), /a sample failure/, 'Permanent');
  await cluster.delete(resource('settled'));
  assert.equal(await cluster.find('ConfigMap', 'default', 'settled'), undefined);
});
