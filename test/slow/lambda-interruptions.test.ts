// The synthesised bundles again, for a cluster given as a kubeconfig, with runs that overlap, gap, die and time out.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { pollIn } from '../../lib/records/polls.ts';
import { LocalStack } from '../support/aws/local-stack.ts';
import { deploymentTemplate, echoChart, helmChart, secret } from '../support/charts.ts';
import { eventually, type Obj, quick, useCluster } from '../support/cluster.ts';
import { operand, scratchFolder, sdk, writeWatches } from '../support/operators.ts';
import { startHelmqRun } from '../support/helmq-process.ts';

const stack = new LocalStack();
after(() => stack.stop());
const cluster = useCluster(false);
const watches = writeWatches(scratchFolder(), { Echo: { chart: echoChart, overrideValues: { stage: '$STAGE' } } });
const namespace = 'default';
let reconcileTimeoutMs: number | undefined;

const valuesOf = async (name: string) => JSON.parse((await cluster.find('ConfigMap', namespace, name)).data.values);

/** Keeps watcher runs going, each started when `between` ends, until the work is done and all have ended. */
async function withRuns(
  timeoutMs: number,
  between: (run: Promise<Obj>) => Promise<unknown>,
  work: () => Promise<void>,
) {
  const runs: Promise<Obj>[] = [];
  let isDone = false;
  const starting = (async () => {
    while (!isDone) await between((runs[runs.length] = stack.functions.watch.invoke({}, timeoutMs)));
  })();
  await work().finally(() => ((isDone = true), starting));
  return Promise.all(runs);
}

const watching = (work: () => Promise<void>) => withRuns(12_000, (run) => run, work);

/** Releases whose values come from the resource and from a Secret, and what the cluster should hold for them. */
class Fleet {
  readonly wanted = new Map<string, Obj>();
  #round = 0;

  #resource(name: string, round?: number) {
    return helmChart(namespace, name, echoChart, { set: { round }, valuesSecrets: [{ name, keys: ['values'] }] });
  }

  /** Adds two releases, changes the oldest's Secret and the newest's spec, and deletes one between them. */
  async change() {
    const round = ++this.#round;
    const [oldest, doomed, ...rest] = this.wanted.keys();
    const writeSecret = (name: string) => cluster.apply(secret(namespace, name, { values: `secret: ${round}` }));
    for (const name of rest.slice(-1)) {
      await cluster.apply(this.#resource(name, round));
      await cluster.kube.delete(await cluster.addressOf(this.#resource(doomed)));
      await writeSecret(oldest);
      this.wanted.get(name).round = this.wanted.get(oldest).secret = round;
      this.wanted.delete(doomed);
    }
    for (const name of [`fleet-${round}-a`, `fleet-${round}-b`]) {
      await writeSecret(name);
      await cluster.apply(this.#resource(name, round));
      this.wanted.set(name, { round, secret: round });
    }
  }

  async converged() {
    await eventually(async () => {
      const live = await cluster.list('ConfigMap', namespace, 'app.kubernetes.io/managed-by=Helm');
      const ours = live.filter(({ metadata }) => metadata.name.startsWith('fleet-'));
      assert.deepEqual(
        new Map(ours.map(({ metadata, data }) => [metadata.name, JSON.parse(data.values)])),
        this.wanted,
      );
      const records = (await cluster.records.list()).filter(({ record }) => record.key.name.startsWith('fleet-'));
      assert.deepEqual(
        new Map(records.map(({ record }) => [record.key.name, record.verdict.status])),
        new Map([...this.wanted.keys()].map((name) => [name, 'True'])),
      );
    });
  }
}

describe('in Lambda, with a kubeconfig', () => {
  const fleet = new Fleet();
  const changeFor = async (rounds: number) => {
    for (let round = 0; round < rounds; round++) await Promise.all([fleet.change(), sleep(2500)]);
    await fleet.converged();
  };

  before(async () => {
    const options = { ...quick, deadLetterPass: '1m', lockLease: '10s', watches, environment: 'STAGE=blue' };
    await stack.deploy(cluster, { kubeconfigSecret: 'k3s-config', ...options });
    assert.equal((await stack.initialise()).Status, 'SUCCESS');
  });

  test('a warm watcher does not send a backlog over again', async () => {
    const sent = () =>
      stack.aws.calls.flatMap(({ role, input }) => (role === stack.roles.watch && input.Entries) || []);
    const heartbeats = () => stack.functions.watch.lines.filter((line) => line.includes('WatcherHeartbeats')).length;
    await fleet.change();
    await watching(() => eventually(() => assert.ok(heartbeats() >= 3)));
    assert.equal(sent().length, fleet.wanted.size);
  });

  test('helmq run works the same queues from another host', async () => {
    const { queueUrl, deadLetterUrl } = stack.queues.location;
    const helmq = await startHelmqRun(
      cluster.sandbox.kubeconfig,
      '--queue-url',
      queueUrl,
      '--dead-letter-url',
      deadLetterUrl,
    );
    try {
      await cluster.ready(await cluster.apply(helmChart(namespace, 'elsewhere', echoChart)), 1);
      await cluster.failed(await cluster.apply(helmChart(namespace, 'no-chart', undefined)), /neither chart/);
      assert.equal((await stack.queues.deadLetters.depth()).waiting, 1);
      assert.ok(stack.aws.calls.some(({ action }) => action === 'sqs:DeleteMessage'));
    } finally {
      await helmq.stop();
      stack.poll(2, () => reconcileTimeoutMs);
    }
  });

  test('runs that overlap lose no change', async () => {
    let mostAtOnce = 0;
    const tick = () => ((mostAtOnce = Math.max(mostAtOnce, stack.functions.watch.busy.size)), sleep(4000));
    const runs = await withRuns(12_000, tick, () => changeFor(5));
    assert.ok(mostAtOnce >= 2);
    assert.deepEqual(new Set(runs.map(({ outcome }) => outcome)), new Set(['response']));
  });

  test('what changed in a gap is found by the next run, and rolled out once', async () => {
    const revisions = async () =>
      new Map((await cluster.records.list()).map(({ record }) => [record.key.name, record.state.revisions[0]?.number]));
    const [earlier, wanted] = [await revisions(), structuredClone(fleet.wanted)];
    const passes = stack.functions.reconcile.invocations.length;
    await fleet.change();
    await fleet.change();
    assert.ok(passes > 0 && !(await cluster.find('ConfigMap', namespace, [...fleet.wanted.keys()].at(-1)!)));
    await watching(() => fleet.converged());
    const now = await revisions();
    for (const [name, values] of fleet.wanted) {
      const hasChanged = JSON.stringify(values) !== JSON.stringify(wanted.get(name));
      assert.equal(now.get(name), (earlier.get(name) ?? 0) + Number(hasChanged), name);
    }
  });

  test('runs that are killed, before, while and after they send, lose no change', async () => {
    const { busy } = stack.functions.watch;
    const kill = () => busy.forEach((sandbox) => sandbox.kill());
    // The first entry of a batch is lost with its sender.
    let batches = 0;
    stack.aws.failsEntry = ({ Id }) => Id === '0' && ++batches % 3 === 1 && (kill(), true);
    let count = 0;
    const killLater = async (run: Promise<Obj>) => {
      const asked = stack.endpoint.requests.length;
      await eventually(() => stack.endpoint.requests.length > asked);
      await Promise.race([run, sleep([0, 3000, 500, 6000][count++ % 4])]);
      kill();
      await run;
    };
    const runs = await withRuns(60_000, killLater, () => changeFor(5)).finally(
      () => (stack.aws.failsEntry = () => false),
    );
    assert.ok(runs.length >= 3 && batches >= 2);
    assert.deepEqual(new Set(runs.map(({ outcome }) => outcome)), new Set(['exit']));
  });

  test('410s and partly failed batches lose no change', async () => {
    let [watchCount, entries] = [0, 0];
    stack.endpoint.expiresWatch = () => ++watchCount % 2 === 1;
    stack.aws.failsEntry = () => ++entries % 2 === 1;
    await fleet.change();
    await watching(() => changeFor(3)).finally(
      () => (stack.endpoint.expiresWatch = stack.aws.failsEntry = () => false),
    );
    assert.ok(watchCount > 10 && entries > 10);
    assert.ok(stack.functions.watch.lines.some((line) => /SQS refused \d+ messages/.test(line)));
  });

  test('near its deadline a pass saves its place and returns, and the next goes on from there', async () => {
    const resource = helmChart(namespace, 'slow', { ...echoChart, 'templates/deployment.yaml': deploymentTemplate });
    const writesOf = (plural: string) =>
      stack.endpoint.requests.filter(
        ({ method, path }) => method === 'PATCH' && path.includes(`/${plural}/slow?`) && !path.includes('dryRun'),
      );
    stack.endpoint.ignores = () =>
      writesOf('deployments').length === 1 && writesOf('deployments')[0] === stack.endpoint.requests.at(-1);
    reconcileTimeoutMs = 20_000;
    await watching(async () => void (await cluster.ready(await cluster.apply(resource), 1)));
    reconcileTimeoutMs = undefined;
    const { invocations } = stack.functions.reconcile;
    assert.deepEqual(new Set(invocations.map(({ outcome }) => outcome)), new Set(['response']));
    assert.deepEqual([writesOf('configmaps').length, writesOf('deployments').length], [1, 2]);
    assert.deepEqual((await cluster.record(resource)).state.earlierFailures, []);
    assert.deepEqual(await cluster.history(namespace, 'slow'), ['1:deployed']);
  });

  test('a worker killed in a render leaves nothing in /tmp, and its release does not wait for the message', async () => {
    const { sandboxes } = stack.functions.reconcile;
    const leftovers = () => sandboxes.filter((sandbox) => sandbox.leftovers().length > 0);
    let killed = 0;
    stack.endpoint.ignores = ({ headers }) => {
      if (killed > 0 || !headers['user-agent']?.startsWith('Helm')) return false;
      for (const sandbox of leftovers()) sandbox.kill();
      return ++killed > 0;
    };
    await watching(
      async () => void (await cluster.ready(await cluster.apply(helmChart(namespace, 'killed', echoChart)), 1)),
    );
    assert.equal(stack.functions.reconcile.invocations.filter(({ outcome }) => outcome === 'exit').length, 1);
    const key = await cluster.keyOf(helmChart(namespace, 'killed', undefined));
    await eventually(async () => {
      // Until the sandbox that was killed has had work again.
      await stack.queues.work.sendBatch([key, key].map((each) => ({ type: 'work', key: each })));
      assert.deepEqual(leftovers(), []);
    });
  });

  test('the charts of a watches.yaml go with the function, and its variables are set', async () => {
    const annotations = { [`${sdk}/reconcile-period`]: '1s' };
    const resource = await cluster.apply(operand('Echo', namespace, 'operand', { size: 2 }, { annotations }));
    await watching(async () => void (await cluster.ready(resource, 1)));
    assert.deepEqual(await valuesOf('operand'), { size: 2, stage: 'blue' });
  });

  test('a chart folder is polled once for each deployment, which rolls a changed variable out', async () => {
    const polls = () =>
      stack.aws.calls.flatMap(({ input }) => input.Entries ?? []).filter((entry) => /"poll"/.test(entry.MessageBody));
    const isAnswered = async () =>
      (await cluster.list('ConfigMap', cluster.records.namespace)).some(({ metadata }) => pollIn(metadata)?.edition);
    await watching(async () => {
      await eventually(isAnswered);
      await sleep(1000);
      const count = polls().length;
      await sleep(5000);
      assert.equal(polls().length, count);
    });
    for (const each of Object.values(stack.functions)) {
      each.config.environment.STAGE = 'green';
      await each.stop();
    }
    await watching(async () => void (await cluster.ready(operand('Echo', namespace, 'operand'), 2)));
    assert.deepEqual(await valuesOf('operand'), { size: 2, stage: 'green' });
  });

  test("every call was allowed by its role's policy, and was within SQS's limits", () => {
    assert.ok(stack.aws.calls.some(({ action }) => action === 'secretsmanager:GetSecretValue'));
    assert.deepEqual(
      stack.aws.calls.flatMap(({ refusal }) => refusal ?? []),
      [],
    );
  });
});
