import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { after, before } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { loadDialects } from '../../lib/dialects/dialects.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { connectionFromKubeconfig } from '../../lib/kube/connection.ts';
import { type Controller, type ControllerOptions, startController } from '../../lib/hosts/process/controller.ts';
import { publishedIn } from '../../lib/records/published.ts';
import { recordName } from '../../lib/records/record.ts';
import { RecordStore } from '../../lib/records/store.ts';
import { conditionsOf } from '../../lib/release/conditions.ts';
import { typeName } from '../../lib/release/object.ts';
import { initCluster } from '../../lib/hosts/init.ts';
import { type Options, parseSettings } from '../../lib/settings/settings.ts';
import { borrowSandbox } from './control-planes.ts';
import { eventually } from './eventually.ts';
import { PassEnds } from './pass-ends.ts';

export { eventually };

/* eslint-disable @typescript-eslint/no-explicit-any -- tests reach freely into objects */
export type Obj = any;

/** Short pauses, so that retries and waits take a test little time. */
export const quick: Options = {
  retryDelay: '200ms',
  waitPollMin: '200ms',
  waitPollMax: '1s',
  minInterval: '1s',
  valuesDelay: '200ms',
  deadLetterPass: '2s',
};

/** For a file whose releases stay broken, which would otherwise be rendered again and again. */
export const lastingFailures: Options = { retryDelay: '20s' };

/** As for helmq's own renders, these spare Helm some work and change nothing that it does. */
const quickHelm = { GOGC: 'off', GOMEMLIMIT: '1GiB', GOMAXPROCS: '1', LANG: 'fr_FR.UTF-8' };

export const helmqBin = new URL('../../bin/helmq.js', import.meta.url).pathname;

export function run(program: string, args: string[], env: NodeJS.ProcessEnv = {}, input = '') {
  return new Promise<{ code: number; stdout: string; stderr: string }>((resolve) => {
    const options = { env: { ...process.env, ...env }, maxBuffer: 256 * 1024 * 1024, timeout: 240_000 };
    const child = execFile(program, args, options, (error, stdout, stderr) =>
      resolve({ code: error ? Number(error.code ?? 1) : 0, stdout, stderr }),
    );
    child.stdin?.on('error', () => {}).end(input);
  });
}

/** A sandbox control plane, and the ways in which tests act on it. Objects are named by any `{apiVersion, kind, metadata}`. */
export class TestCluster {
  sandbox!: Awaited<ReturnType<typeof borrowSandbox>>;
  kube!: KubeClient;
  records!: RecordStore;
  controller?: Controller;
  /** Every line that the controller has logged. */
  logs: string[] = [];
  /** Every notification that it has sent. */
  notices: Obj[] = [];
  #namespaces = 0;
  #passEnds?: PassEnds;

  async start(options = {}) {
    this.sandbox = await borrowSandbox(options);
    // A controller may be late with an object for a namespace of the last borrower's.
    this.#namespaces = (this.sandbox.loan ?? 0) * 1000;
    this.kube = KubeClient.connect(connectionFromKubeconfig({ kubeconfig: this.sandbox.kubeconfig }));
    this.records = new RecordStore(this.kube, parseSettings({}).systemNamespace);
    return this;
  }

  async init(options: Options = {}) {
    const settings = parseSettings(options);
    await initCluster(this.kube, settings.systemNamespace, await loadDialects(settings, this.kube));
  }

  /** Starts helmq in this process, in place of one that is running. */
  async runHelmq(options: Options = {}, overrides: Partial<ControllerOptions> = {}) {
    await this.stopHelmq();
    const line = (message: string, fields?: object) => {
      this.logs.push(JSON.stringify({ message, ...fields }));
      if (process.env.HELMQ_TEST_LOG) console.error(this.logs.at(-1));
    };
    this.controller = await startController({
      connection: connectionFromKubeconfig({ kubeconfig: this.sandbox.kubeconfig }),
      settings: parseSettings({ ...quick, ...options }),
      concurrency: 4,
      log: { info: line, warn: line, error: line },
      notify: async (notice) => void this.notices.push(notice),
      ...overrides,
    });
  }

  async stopHelmq() {
    await this.controller?.stop();
    this.controller = undefined;
  }

  async stop() {
    await this.stopHelmq();
    this.#passEnds?.stop();
    this.kube?.close();
    await this.sandbox?.stop();
  }

  async namespace(name = `test-${++this.#namespaces}`) {
    await this.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
    return name;
  }

  async addressOf({ apiVersion, kind, metadata }: Obj) {
    const type = await this.kube.typeOf(apiVersion, kind);
    assert.ok(type, `the server does not serve ${apiVersion} ${kind}`);
    return { type, namespace: metadata?.namespace, name: metadata?.name };
  }

  /** Server-side apply: a field that is left out the next time is removed. Resolves with the object as given. */
  async apply(object: Obj): Promise<Obj> {
    await this.kube.patch(await this.addressOf(object), 'apply', object, { fieldManager: 'test', force: true });
    return object;
  }

  async patch(object: Obj, change: object) {
    await this.kube.patch(await this.addressOf(object), 'merge', change, { fieldManager: 'test-patch' });
  }

  async get(object: Obj): Promise<Obj> {
    return this.kube.get(await this.addressOf(object));
  }

  /** `find('ConfigMap', namespace, name)`, or with `apps/v1/Deployment` for another group. */
  find(kind: string, namespace: string | undefined, name: string): Promise<Obj> {
    return this.get({ ...splitKind(kind), metadata: { namespace, name } });
  }

  async list(kind: string, namespace?: string, labelSelector?: string): Promise<Obj[]> {
    return this.kube.list(await this.addressOf({ ...splitKind(kind), metadata: { namespace } }), { labelSelector });
  }

  /** Deletes an object and waits until it is gone. */
  async delete(object: Obj) {
    await this.kube.delete(await this.addressOf(object));
    await eventually(async () => {
      const live = await this.get(object);
      assert.ok(!live, `${object.metadata.name} is still there: ${JSON.stringify(live?.status)}`);
    });
  }

  async keyOf(resource: Obj) {
    const { type, namespace = '', name } = await this.addressOf(resource);
    return { type: typeName(type), namespace, name };
  }

  async record(resource: Obj): Promise<Obj> {
    return (await this.records.get(await this.keyOf(resource)))?.record;
  }

  /** Asks for a retry, without the cost of starting the command. */
  async retry(resource: Obj) {
    await this.records.annotate(await this.keyOf(resource), { retry: new Date().toISOString() });
  }

  /** What the release's record tells the watcher. */
  async published(resource: Obj): Promise<Obj> {
    return publishedIn((await this.records.get(await this.keyOf(resource)))!.metadata);
  }

  async condition(resource: Obj, type = 'Ready'): Promise<Obj> {
    return conditionsOf(await this.get(resource)).find((condition) => condition.type === type);
  }

  /** Waits until a pass over the resource's present generation has ended with a record that `accept` takes. */
  async settled(resource: Obj, accept: (record: Obj) => unknown, timeoutMs?: number): Promise<Obj> {
    const passEnds = (this.#passEnds ??= new PassEnds(this.kube));
    let nextEnd: Promise<void> | undefined;
    const check = async () => {
      nextEnd = passEnds.next(recordName(await this.keyOf(resource)));
      const { generation, uid } = (await this.get(resource)).metadata;
      const record = await this.record(resource);
      const isCurrent =
        record?.state.resource?.generation === generation && record.state.resource.uid === uid && !record.lock;
      assert.ok(isCurrent && accept(record), `${resource.metadata.name}: ${JSON.stringify(record?.verdict)}`);
      return record;
    };
    return eventually(check, timeoutMs, () => Promise.race([nextEnd, sleep(2000, undefined, { ref: false })]));
  }

  /** Resolves with the record. */
  ready(resource: Obj, revision?: number) {
    return this.settled(
      resource,
      ({ verdict, state }) => verdict.status === 'True' && (!revision || state.revisions[0].number === revision),
    );
  }

  /** Resolves with the failure, once it has the cause (and the kind) and nothing is in progress but a resumable step. */
  async failed(resource: Obj, cause: RegExp, kind?: string): Promise<Obj> {
    const accept = ({ state: { failure } }: Obj) =>
      failure && cause.test(failure.cause) && (!kind || failure.kind === kind);
    return (await this.settled(resource, accept)).state.failure;
  }

  /** Helm's revisions, oldest first, as `1:superseded`. */
  async history(namespace: string, name: string) {
    const secrets = await this.list('Secret', namespace, `owner=helm,name=${name}`);
    const labels = secrets.map(({ metadata }) => metadata.labels).sort((a, b) => a.version - b.version);
    return labels.map(({ version, status }) => `${version}:${status}`);
  }

  /** Runs a program against this cluster, and resolves with its exit code and output. */
  run(program: string, args: string[], input?: string) {
    const env = { KUBECONFIG: this.sandbox.kubeconfig, KUBECACHEDIR: `${this.sandbox.directory}/cache` };
    return run(program, args, { ...env, ...(program === 'helm' && quickHelm) }, input);
  }

  /** Runs Helm, which must succeed, and resolves with its output. */
  async helm(...args: string[]) {
    const { code, stdout, stderr } = await this.run('helm', args);
    assert.equal(code, 0, stderr);
    return stdout;
  }

  helmq(...args: string[]) {
    return this.run(process.execPath, [helmqBin, ...args]);
  }
}

function splitKind(kind: string) {
  const at = kind.lastIndexOf('/');
  return { apiVersion: at < 0 ? 'v1' : kind.slice(0, at), kind: kind.slice(at + 1) };
}

/** A cluster for the tests of a file, initialised and with helmq running unless `options` is false. */
export function useCluster(options: Options | false = {}, overrides: Partial<ControllerOptions> = {}) {
  const cluster = new TestCluster();
  before(async () => {
    await cluster.start();
    if (!options) return;
    await cluster.init(options);
    await cluster.runHelmq(options, overrides);
  });
  after(() => cluster.stop());
  return cluster;
}
