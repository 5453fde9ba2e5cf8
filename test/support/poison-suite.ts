import assert from 'node:assert/strict';
import { test } from 'node:test';
import { SendMessageCommand } from '@aws-sdk/client-sqs';
import { browse } from '../../lib/queue/browse.ts';
import { type Queues, sqsClientFor } from '../../lib/queue/queues.ts';
import { eventually, type Obj, type TestCluster } from './cluster.ts';
import { healthyReleases, poisonReleases } from './poison.ts';
import { formatMessage } from '../../lib/queue/messages.ts';

interface Helmq {
  queues(): Queues;
  /** Each as `event name`. */
  notices(): string[];
  /** The cluster's name, where others share the queues. */
  name?: string;
  /** Stands around each look into the dead-letter queue, which hides its messages from anyone else. */
  aroundLook?(look: () => Promise<void>): Promise<void>;
}

/** The poison tests, for a helmq with `poisonLimits` and two workers, wherever it is hosted. */
export function testPoison(cluster: TestCluster, helmq: Helmq) {
  const poisons = poisonReleases('poison');
  const names = poisons.map(({ resource }) => resource.metadata.name).sort();

  async function deadLetterQueue() {
    const messages: Obj[] = [];
    const look = () => browse(helmq.queues().deadLetters, (message) => (messages.push(message), 'keep'));
    await (helmq.aroundLook?.(look) ?? look());
    return messages.filter(({ cluster }) => !helmq.name || cluster === helmq.name);
  }

  async function listedDeadLetters() {
    const { stdout, stderr, code } = await cluster.helmq('dlq', 'list', '--no-headers');
    assert.equal(code, 0, stderr);
    return names.flatMap((name) =>
      stdout
        .split('\n')
        .filter((line) =>
          line
            .split(/\s+/)
            .slice(0, 3)
            .some((cell) => cell === name || cell.endsWith(`/${name}`)),
        )
        .map(() => name),
    );
  }

  test('with every kind of poison sent first, the healthy releases all become Ready', async () => {
    await cluster.namespace('poison');
    for (const { resource } of poisons) await cluster.apply(resource);
    const healthy = healthyReleases('poison', 20);
    for (const resource of healthy) await cluster.apply(resource);
    for (const resource of healthy) await cluster.ready(resource, 1);
  });

  test('each poison release shows its true cause to kubectl, and has changed nothing', async () => {
    for (const { resource, cause } of poisons) {
      const failure = await cluster.failed(resource, cause, 'Permanent');
      assert.deepEqual([failure.count, failure.final, failure.remedy], [1, true, undefined], resource.metadata.name);
      assert.deepEqual(await cluster.history('poison', resource.metadata.name), []);
    }
    const rows = (await cluster.run('kubectl', ['get', 'helmcharts', '-n', 'poison', '-o', 'wide'])).stdout.split('\n');
    for (const { resource, cause } of poisons) {
      const row = rows.find((line) => line.startsWith(`${resource.metadata.name} `)) ?? '';
      assert.match(row.replace(/^.*False\s+Permanent\s+/, ''), cause);
    }
  });

  test('each is dead-lettered once, and a person is told once', async () => {
    assert.deepEqual(await listedDeadLetters(), names);
    await eventually(async () => assert.deepEqual((await deadLetterQueue()).map(({ key }) => key.name).sort(), names));
    const told = names.map((name) => `failing ${name}`);
    await eventually(() => assert.deepEqual(helmq.notices().sort(), told));
  });

  test('a redrive tries again, and fails with the same cause', async () => {
    const { resource, cause } = poisons.find((poison) => poison.resource.metadata.name === 'template-error')!;
    assert.equal((await cluster.helmq('dlq', 'redrive', 'template-error', '-n', 'poison')).code, 0);
    const { state } = await cluster.settled(resource, (record) => record.state.failure.count === 2);
    assert.match(state.failure.cause, cause);
    assert.deepEqual(await listedDeadLetters(), names);
  });

  test('a fix heals each and clears its dead letter; only a garbled message stays', async () => {
    const { queueUrl } = helmq.queues().location;
    const sqs = sqsClientFor(new URL(queueUrl).origin);
    // One that cannot be read belongs to no cluster, so in a fleet it is one of an unknown kind.
    const unknownKind = formatMessage({
      type: 'work',
      cluster: helmq.name,
      key: { type: 'a.b', namespace: '', name: 'c' },
    });
    const garbled = helmq.name
      ? [unknownKind, 'the message names a kind that this helmq does not serve']
      : ['{"v":1,"type":"work","key":', 'the message is not JSON'];
    await sqs.send(new SendMessageCommand({ QueueUrl: queueUrl, MessageBody: garbled[0] }));
    sqs.destroy();

    for (const { fixed } of poisons) await cluster.apply(fixed);
    for (const { fixed } of poisons) await cluster.ready(fixed, 1);
    assert.deepEqual(await listedDeadLetters(), []);
    await eventually(async () => {
      const left = (await deadLetterQueue()).map(({ type, body, reason }) => [type, body, reason]);
      assert.deepEqual(left, [['garbled', ...garbled]]);
    });
    const recovered = () => helmq.notices().filter((notice) => notice.startsWith('recovered '));
    await eventually(() => assert.equal(recovered().length, poisons.length));
  });

  test('each can be deleted while it is poisoned, deployed or not', async () => {
    const never = poisonReleases(await cluster.namespace()).filter(
      ({ resource }) => resource.metadata.name !== 'endless',
    );
    const all = [...poisons, ...never];
    for (const { resource } of all) await cluster.apply(resource);
    for (const { resource, cause } of all) await cluster.failed(resource, cause);
    await Promise.all(all.map(({ resource }) => cluster.delete(resource)));
    const left = (await cluster.list('ConfigMap', 'poison', 'app.kubernetes.io/managed-by=Helm')).map(
      ({ metadata }) => metadata.name,
    );
    assert.deepEqual(
      left.filter((name) => !name.startsWith('healthy-')),
      [],
    );
    await eventually(async () => assert.equal((await cluster.records.list()).length, 20));
  });
}
